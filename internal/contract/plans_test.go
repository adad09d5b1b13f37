package contract

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"terraform.local/pve/proxmox/internal/pve"
)

func TestEachRunSharesOneValueOfAType(t *testing.T) {
	var first, second Run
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
	var p Plans
	p.note(written, Ref{RefPool, "a"}, Ref{Kind: RefFile})
	p.note(inState, Ref{RefBridge, "a"}, Ref{RefACL, "/"})
	got := fmt.Sprint(p.Writes(Ref{RefPool, "a"}), p.Writes(Ref{RefPool, "b"}), p.Writes(Ref{RefBridge, "a"}), p.Writes(Ref{RefFile, "local:iso/x.iso"}),
		p.Writes(Ref{Kind: RefPool}), p.Writes(Ref{Kind: RefACL}))
	if want := "true false false true true false"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestADiagnosticGivesTheWayOut(t *testing.T) {
	err := fmt.Errorf("gave up (%w): %w", context.DeadlineExceeded, &pve.Error{Message: "VM is locked", Advice: "Unlock it."})
	detail := explain("VM 100: cannot start", err)[0].Detail
	for _, part := range []string{"VM is locked", "Unlock it.", "timeouts"} {
		if !strings.Contains(detail, part) {
			t.Errorf("%q is missing from:\n%s", part, detail)
		}
	}
}

func TestAPlanMeetsOnlyTheRemovalsThatConcernIt(t *testing.T) {
	var p Plans
	pool := func(i int) Ref { return Ref{RefPool, fmt.Sprint("pool", i)} }
	for i := range 100 {
		p.noteRemoval(pool(i), removal{users: []User{{Ref: GuestRef(i)}}})
	}
	p.noteRemoval(InterfaceRef("pve", "vmbr1"), removal{})
	p.noteRemoval(InterfaceRef("pve", "vmbr2"), removal{})
	met := p.noteUses(User{Ref: GuestRef(1)}, []Ref{pool(2), InterfaceRef(EveryNode, "vmbr1"), InterfaceRef("pve2", "vmbr2")})
	for _, object := range []Ref{pool(1), pool(2), InterfaceRef("pve", "vmbr1")} {
		if _, found := met[object]; !found {
			t.Errorf("%v is missing", object)
		}
	}
	if len(met) != 3 {
		t.Errorf("it meets %d removals, want 3", len(met))
	}
}

func TestARemovalMeetsTheUsersWhoseLatestPlanKeepsTheObject(t *testing.T) {
	var p Plans
	bridge := InterfaceRef("pve", "vmbr1")
	for id, uses := range [][]Ref{{bridge, InterfaceRef(EveryNode, "vmbr1")}, {InterfaceRef(EveryNode, "vmbr1")}, {InterfaceRef("pve2", "vmbr1")}, {bridge}} {
		p.noteUses(User{GuestRef(id), fmt.Sprint(id)}, uses)
	}
	p.noteUses(User{GuestRef(3), "3"}, nil)
	if got := p.noteRemoval(bridge, removal{}); len(got) != 2 || got[0].Label != "0" || got[1].Label != "1" {
		t.Errorf("got %v, want the guests 0 and 1", got)
	}
}
