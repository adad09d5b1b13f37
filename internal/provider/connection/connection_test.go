package connection

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"terraform.local/pve/proxmox/internal/pve"
)

func TestEachConnectionSharesOneValueOfAType(t *testing.T) {
	var first, second Connection
	counter := func() *atomic.Int32 { return new(atomic.Int32) }
	var wg sync.WaitGroup
	for range 20 {
		wg.Go(func() { Shared(&first, counter).Add(1) })
	}
	wg.Wait()
	if a, b := Shared(&first, counter).Load(), Shared(&second, counter).Load(); a != 20 || b != 0 {
		t.Errorf("got %d and %d, want 20 and 0", a, b)
	}
}

func TestAPlannedObjectOfUnknownNameCouldBeAny(t *testing.T) {
	var p Planned
	p.Add(Pool, "a")
	p.Add(File, "")
	got := fmt.Sprint(p.Has(Pool, "a"), p.Has(Pool, "b"), p.Has(Bridge, "a"), p.Has(File, "local:iso/x.iso"), p.HasAny(Pool), p.HasAny(ACL))
	if want := "true false false true true false"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestADiagnosticGivesTheWayOut(t *testing.T) {
	err := fmt.Errorf("gave up (%w): %w", context.DeadlineExceeded, &pve.Error{Message: "VM is locked", Advice: "Unlock it."})
	detail := Diagnostic("VM 100: cannot start", err).Detail()
	for _, part := range []string{"VM is locked", "Unlock it.", "timeouts"} {
		if !strings.Contains(detail, part) {
			t.Errorf("%q is missing from:\n%s", part, detail)
		}
	}
}
