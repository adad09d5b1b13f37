package areatest

import (
	"cmp"
	"net/http"
	"slices"
	"strings"
	"testing"

	"terraform.local/pve/proxmox/internal/contract"
	"terraform.local/pve/proxmox/internal/option"
	"terraform.local/pve/proxmox/internal/pvesim"
)

// Life is one test case: a resource's way from its creation to its destruction, on three nodes.
type Life struct {
	// Name is the type without "proxmox_", and after a slash what sets this case apart.
	Name string
	// Version and Login default to Proxmox VE 9 and a token.
	Version int
	Login   string
	// Setup holds the calls that prepare the cluster.
	Setup []string
	// Least is the smallest configuration, in JSON. More is laid over it to set all else.
	Least, More string
	ID          string
	// At is where the server shows the object, and Facts are parts of that answer under the full configuration.
	At    string
	Facts []string
	// Edit and Remove are the calls that change and delete the object by hand. Only RunObjects makes them.
	Edit, Remove []string
	// RepairWarning is a part of the warning with which the plan repairs Edit. Without it that plan is quiet.
	RepairWarning string
	// Node is the node that has the object, if that is not the first one. The case then takes it down.
	Node string
	// Stays says that destroying the resource leaves the server as it is, because Proxmox has nothing to go back to.
	Stays bool
	// Restores says that destroying the resource goes back to what its creation or its import found.
	Restores bool
}

// Calls lists the calls of a Life.
func Calls(calls ...string) []string { return calls }

// Facts splits the facts of a Life at " | ".
func Facts(text string) []string { return strings.Split(text, " | ") }

// Retention sets every count of backups to keep, as storages and backup jobs spell them.
const Retention = `"keep_last": 1, "keep_hourly": 2, "keep_daily": 3, "keep_weekly": 4, "keep_monthly": 5, "keep_yearly": 6`

func (l Life) typeName() string {
	name, _, _ := strings.Cut(l.Name, "/")
	return name
}

// full lays More over Least, and inside single blocks attribute by attribute.
func (l Life) full(rows option.Rows) option.Value {
	full, more := Value(l.Least), Value(l.More)
	for _, name := range more.Names() {
		if rows.Find(name).Type != option.TypeBlock {
			full = full.With(more.Get(name), name)
			continue
		}
		for _, inner := range more.Get(name).Names() {
			full = full.With(more.Get(name, inner), name, inner)
		}
	}
	return full
}

func (l Life) start(t *testing.T, via path) *Instance {
	r := New(t, pvesim.Options{Nodes: 3, Version: l.Version}, cmp.Or(l.Login, AsToken))
	r.path = via
	r.Admin(l.Setup...)
	return r.Resource(l.typeName())
}

// Run holds each of an area's resources to the rules that all resources share, on both of the provider's paths and under faults. It fails for a resource that has no case.
func Run(t *testing.T, area contract.Area, lives []Life) {
	for _, resource := range area.Resources {
		if !slices.ContainsFunc(lives, func(l Life) bool { return l.typeName() == resource.Name }) {
			t.Errorf("%s has no case", resource.TypeName())
		}
	}
	for _, l := range lives {
		t.Run(l.Name+"/direct", func(t *testing.T) { l.followSharedRules(l.start(t, direct)) })
		t.Run(l.Name+"/framework", func(t *testing.T) { l.followSharedRules(l.start(t, framework)) })
	}
	t.Run("faults", func(t *testing.T) {
		t.Parallel()
		sweep(t, area, lives)
	})
}

func (l Life) followSharedRules(it *Instance) {
	t, full := it.t, l.full(it.Type.Rows)
	for _, name := range full.Names() {
		if diags := it.Validate(full.With(option.Unknown(), name)); len(diags) > 0 {
			t.Errorf("with an unknown %s: %s", name, Render(diags))
		}
	}
	absent := it.Look(l.At)
	it.Converge(Value(l.Least))
	if id := it.State.Get("id").Text(); id != l.ID && it.State.Get("node").Text()+"/"+id != l.ID { // A file's and a volume's import id starts with the node.
		t.Fatalf("the id is %q, not %q", id, l.ID)
	}
	it.Converge(full)
	it.Holds(l.At, l.Facts...)
	it.WroteNothing(func() { it.Converge(full.With(option.Of("7m"), contract.TimeoutsBlock, "delete")) })

	byID, byIdentity := it.Resource(l.typeName()), it.Resource(l.typeName())
	it.Quiet(byID.Import(l.ID))
	it.Quiet(byIdentity.ImportByIdentity(it.Identity))
	if !byIdentity.State.Equal(byID.State) || byID.State.IsNull() {
		t.Fatalf("the identity %s imports\n%s\nand the id\n%s", Show(it.Identity), Show(byIdentity.State), Show(byID.State))
	}
	l.failToRefresh(it)

	l.destroy(it, absent)
}

// destroy expects the server to be as it was before the creation, or for a case that Stays, as it is.
func (l Life) destroy(it *Instance, want string) {
	if l.Stays {
		want = it.Look(l.At)
	}
	if diags := it.Destroy(); Failed(diags) || !it.State.IsNull() {
		it.t.Fatalf("it was not destroyed: %s", Render(diags))
	}
	l.expect(it, "after destroying it", want)
}

// failToRefresh expects an error where the login is refused or the endpoint has no quorum, and a warning where the object's node is out of reach. None may lose the state.
func (l Life) failToRefresh(it *Instance) {
	before, login := it.State, cmp.Or(l.Login, AsToken)
	it.Connect(login)
	it.Sim.Inject(pvesim.Fault{Kind: pvesim.FailBefore, Method: http.MethodGet, Times: pvesim.Always, Status: http.StatusForbidden, Message: "Permission check failed"})
	it.Says(it.Refresh(), "ERROR", "cannot read it", "Permission check failed")
	it.Sim.ClearFaults()

	it.SetNodeState(pvesim.FirstNode, pvesim.NodeCutOff)
	it.Connect(login)
	it.Says(it.Refresh(), "ERROR", "has no quorum")
	it.Says(it.Resource(l.typeName()).Import(l.ID), "ERROR", "has no quorum")
	it.SetNodeState(pvesim.FirstNode, pvesim.NodeUp)

	if l.Node != "" {
		for _, state := range []pvesim.NodeState{pvesim.NodeWithoutCorosync, pvesim.NodeDying, pvesim.NodeDown} {
			it.SetNodeState(l.Node, state)
			it.Connect(login)
			diags := it.Refresh()
			if it.Says(diags, "WARNING", "could not be refreshed"); Failed(diags) {
				it.t.Fatalf("a node that is %s fails the refresh: %s", state, Render(diags))
			}
		}
		it.Says(it.Resource(l.typeName()).Import(l.ID), "ERROR")
		it.SetNodeState(l.Node, pvesim.NodeUp)
	}
	if it.Connect(login); !it.State.Equal(before) {
		it.t.Fatalf("a refresh that failed turned\n%s\ninto\n%s", Show(before), Show(it.State))
	}
}

func (l Life) expect(it *Instance, when, want string) {
	it.t.Helper()
	if got := it.Look(l.At); got != want {
		it.t.Fatalf("%s the server has\n%s\nand not\n%s", when, got, want)
	}
}

// Move is the state that another provider has of a Life's object.
type Move struct {
	// Life is the case's name, and From the other provider's type.
	Life, From string
	// State holds the old attributes that name the object, in JSON without the braces.
	State string
	// Keeps holds attributes that the new state must have, in JSON. It may be empty.
	Keeps string
}

// RunMoves expects each state to be taken over without a write. It fails for a resource that takes other providers' states, and has no Move.
func RunMoves(t *testing.T, area contract.Area, lives []Life, moves []Move) {
	tested := map[string]bool{}
	for _, move := range moves {
		l := lives[slices.IndexFunc(lives, func(l Life) bool { return l.Name == move.Life })]
		tested[l.typeName()] = true
		t.Run(l.Name, func(t *testing.T) {
			made := l.start(t, direct) // A creation that is planned twice looks like two resources.
			full, it := l.full(made.Type.Rows), made.Resource(l.typeName())
			made.Converge(full)
			made.path = both
			it.Quiet(it.TakeOver(move.From, `{"later_addition": {"a": [1, null]}, `+move.State+`}`))
			it.WroteNothing(func() { it.Converge(full) })
			it.Has(it.State, cmp.Or(move.Keeps, "{}"))
		})
	}
	for _, resource := range area.Resources {
		if len(resource.Peers.Types) > 0 && !tested[resource.Name] {
			t.Errorf("no state is moved to %s", resource.TypeName())
		}
	}
}
