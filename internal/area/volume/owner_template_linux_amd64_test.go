package volume

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"
)

func TestTheOwnersInitRunsUntilItIsKilled(t *testing.T) {
	path := filepath.Join(t.TempDir(), "init")
	program, err := idleProgram()
	if err == nil {
		err = os.WriteFile(path, program, 0o700)
	}
	if err != nil {
		t.Fatal(err)
	}
	ctx, cancel := context.WithTimeout(t.Context(), 300*time.Millisecond)
	defer cancel()
	if err := exec.CommandContext(ctx, path).Run(); err == nil || err.Error() != "signal: killed" {
		t.Fatalf("it ended with %v", err)
	}
}
