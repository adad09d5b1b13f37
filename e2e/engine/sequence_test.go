package engine_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// A sequence is the life of one guest. As text it has one step on each line, and comments that start with #.
type sequence []step

// A step is a verb, its subject and a value, which is the rest of the line.
type step struct {
	verb           verb
	subject, value string
}

type verb string

const (
	// "create vm" or "create container" starts a sequence.
	verbCreate verb = "create"
	// "clone vm DISK" starts one with a clone, of a template that has DISK in scsi1 or mp0.
	verbClone verb = "clone"
	// "by-hand grow scsi1 1G" changes the guest behind the provider's back. See changesByHand.
	verbByHand verb = "by-hand"
	// "set disks.scsi1.size "2G"" edits the configuration. The value is HCL, and null deletes the line or entry.
	verbSet verb = "set"
	// "move scsi1 scsi2" moves a disk's entry to another slot with moved_from, or swaps it with the one there.
	verbMove verb = "move"
	// "kill 2" applies in a run that is killed after its second write. The next step is the apply that must finish the job.
	verbKill verb = "kill"
	// "apply" plans and applies, which must succeed.
	verbApply verb = "apply"
	// "refused" expects the plan to be refused. Then it takes back the edits since the last apply, and applies.
	verbRefused verb = "refused"
)

func (s sequence) String() string {
	var text strings.Builder
	for _, step := range s {
		text.WriteString(strings.TrimSpace(string(step.verb)+" "+step.subject+" "+step.value) + "\n")
	}
	return text.String()
}

func parseSequence(text string) sequence {
	var s sequence
	for line := range strings.Lines(text) {
		if line = strings.TrimSpace(line); line != "" && !strings.HasPrefix(line, "#") {
			word, rest, _ := strings.Cut(line, " ")
			subject, value, _ := strings.Cut(rest, " ")
			s = append(s, step{verb(word), subject, value})
		}
	}
	return s
}

func readSequence(t *testing.T, file string) sequence {
	t.Helper()
	text, err := os.ReadFile(file)
	if err != nil {
		t.Fatal(err)
	}
	return parseSequence(string(text))
}

func (s sequence) play(p *player) {
	for _, next := range s {
		p.do(next)
	}
}

// The hard sequences once broke a promise, and are too rare for a short random run to find again.
func TestHardSequencesKeepThePromises(t *testing.T) {
	files, err := filepath.Glob("testdata/sequences/*.txt")
	if err != nil || len(files) == 0 {
		t.Fatalf("found no sequences: %v", err)
	}
	for _, file := range files {
		t.Run(strings.TrimSuffix(filepath.Base(file), ".txt"), func(t *testing.T) {
			t.Parallel()
			played, err := play(newInProcess, readSequence(t, file).play)
			if err != nil {
				t.Fatalf("%v\n\nafter:\n%s", err, played)
			}
		})
	}
}
