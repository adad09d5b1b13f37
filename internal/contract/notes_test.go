package contract

import (
	"os"
	"path/filepath"
	"testing"
	"time"
)

const greeting Note[string] = "greeting"

func TestANoteReachesTheNextRunUntilItIsDroppedOrOld(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "notes")
	next := func() *Run { return &Run{Notes: Notebook{Dir: dir}} }
	if _, found := greeting.Get(next(), "a"); found {
		t.Fatal("an empty notebook has a note")
	}
	if _, err := os.Stat(dir); err == nil {
		t.Error("reading made the folder")
	}
	for _, key := range []string{"kept", "dropped", "old", "../../other"} {
		greeting.Put(next(), key, "hello")
	}
	greeting.Drop(next(), "dropped")
	if err := os.Chtimes(filepath.Join(dir, greeting.fileName("old")), time.Time{}, time.Now().Add(-noteLifetime-time.Hour)); err != nil {
		t.Fatal(err)
	}
	for key, want := range map[string]string{"kept": "hello", "dropped": "", "old": "", "../../other": "hello"} {
		if got, _ := greeting.Get(next(), key); got != want {
			t.Errorf("%s: got %q, want %q", key, got, want)
		}
	}
	if files, _ := os.ReadDir(dir); len(files) != 2 {
		t.Errorf("the folder has %v", files)
	}
}

func TestANoteThatCannotBeWrittenStillServesItsRun(t *testing.T) {
	run := &Run{Notes: Notebook{Dir: filepath.Join(os.DevNull, "notes")}}
	greeting.Put(run, "a", "hello")
	if got, _ := greeting.Get(run, "a"); got != "hello" {
		t.Errorf("got %q", got)
	}
}
