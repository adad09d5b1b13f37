package volume_test

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"

	"terraform.local/pve/proxmox/internal/area/areatest"
	"terraform.local/pve/proxmox/internal/option"
	"terraform.local/pve/proxmox/internal/pvesim"
)

const guestID = 100

// setup is a configuration of a volume and, unless kind is "", the guest that refers to it.
type setup struct {
	kind, node, storage string
	// guestNode defaults to node. The others are further attributes in JSON, each with a leading comma.
	guestNode, inVolume, inGuest, inEntry string
}

func (s setup) on(node, storage string) setup {
	s.node, s.storage = node, storage
	return s
}

func (s setup) slot() string { return map[string]string{"vm": "scsi1", "container": "mp0"}[s.kind] }

func (s setup) volume() option.Value {
	if s.kind == "container" {
		s.inVolume += `, "filesystem": true`
	}
	return areatest.Value(fmt.Sprintf(`{"node": %q, "storage": %q, "name": "data", "size": "1G" %s}`, s.node, s.storage, s.inVolume))
}

func (s setup) guest(volume option.Value) option.Value {
	id := `"?"`
	if volume.Get("id").IsSet() {
		id = fmt.Sprintf("%q", volume.Get("id").Text())
	}
	devices := fmt.Sprintf(`"disks": {"scsi0": {"storage": "local-lvm", "import_from": "local:import/tiny-linux.qcow2"}, "scsi1": {"volume": %s %s}}`, id, s.inEntry)
	if s.kind == "container" {
		devices = fmt.Sprintf(`"os_template": "local:vztmpl/tiny-ct.tar.gz", "root_disk": {"storage": "local-lvm", "size": "1G"}, "mounts": {"mp0": {"volume": %s, "path": "/data" %s}}`, id, s.inEntry)
	}
	if s.guestNode == "" {
		s.guestNode = s.node
	}
	return areatest.Value(fmt.Sprintf(`{"vm_id": %d, "name": "db", "node": %q, "wait_for": "none", %s %s}`, guestID, s.guestNode, devices, s.inGuest))
}

// pair plays the CLI for a volume and its guest.
type pair struct {
	*areatest.Rig
	t          *testing.T
	vol, guest areatest.Instance
}

// newPair applies a setup on two nodes, and writes to the volume.
func newPair(t *testing.T, s setup, calls ...string) *pair {
	r := areatest.New(t, pvesim.Options{Nodes: 2, ListLag: pvesim.NoLag}, areatest.AsToken)
	r.Admin(calls...)
	p := &pair{Rig: r, t: t, vol: *r.Resource("volume")}
	if s.kind != "" {
		p.guest = *r.Resource(s.kind)
	}
	p.mustRun(s)
	areatest.Must(0, r.Sim.WriteMarker(p.vol.State.Get("id").Text(), "precious"))
	return p
}

type pairPlan struct {
	vol, guest areatest.Plan
	diags      areatest.Diagnostics
}

func (p *pair) plan(s setup) (plan pairPlan) {
	p.Connect(areatest.AsToken)
	if plan.vol = p.vol.Plan(s.volume()); s.kind != "" && !areatest.Failed(plan.vol.Diags) {
		plan.guest = p.guest.Plan(s.guest(plan.vol.State))
	}
	plan.diags = slices.Concat(plan.vol.Diags, plan.guest.Diags)
	return plan
}

// apply plans each resource once more before it applies it, as the CLI does.
func (p *pair) apply(ctx context.Context, s setup, plan pairPlan) areatest.Diagnostics {
	p.Connect(areatest.AsToken)
	step := func(it *areatest.Instance, first areatest.Plan, config option.Value) areatest.Diagnostics {
		if first.State.Equal(it.State) {
			return nil
		}
		second := areatest.Plan{Reply: it.PlanOn(p.Server, config), Config: config}
		if !areatest.Failed(second.Diags) && !first.State.Fill(second.State).Equal(second.State) {
			p.t.Errorf("the second plan differs from the first:\n%s\n%s", areatest.Show(first.State), areatest.Show(second.State))
		}
		return it.CarryOut(ctx, second)
	}
	diags := step(&p.vol, plan.vol, s.volume())
	if s.kind == "" || areatest.Failed(diags) {
		return diags
	}
	return append(diags, step(&p.guest, plan.guest, s.guest(p.vol.State))...)
}

// mustRun plans and applies, and returns the plan.
func (p *pair) mustRun(s setup) pairPlan {
	p.t.Helper()
	plan := p.plan(s)
	if areatest.Failed(plan.diags) {
		p.t.Fatalf("the plan fails:\n%s", areatest.Render(plan.diags))
	}
	if diags := p.apply(p.t.Context(), s, plan); areatest.Failed(diags) {
		p.t.Fatalf("the apply fails:\n%s\nrequests: %v", areatest.Render(diags), p.Sim.Writes())
	}
	return plan
}

// copies returns the volumes that have the data.
func (p *pair) copies() []pvesim.Volume {
	return slices.DeleteFunc(p.Sim.Volumes(), func(v pvesim.Volume) bool { return v.Marker != "precious" })
}

// expectSettled expects the only copy of the data where the setup has it, in its running guest, with nothing left over and an empty plan.
func (p *pair) expectSettled(s setup) {
	p.t.Helper()
	id, owner := p.vol.State.Get("id").Text(), p.vol.State.Get("owner_id")
	if all := p.copies(); len(all) != 1 || all[0].ID != id || all[0].Storage != s.storage || all[0].Node != s.node && all[0].Node != "" {
		p.t.Fatalf("the data is in %+v, and the state has %s", all, id)
	}
	for _, v := range p.Sim.Volumes() {
		if v.Marker != "precious" && strings.Contains(v.ID, owner.Text()) {
			p.t.Errorf("%s is left on %s", v.ID, v.Node)
		}
	}
	if _, exists := p.Sim.Guest(owner.Int()); exists {
		p.t.Errorf("guest %d is left", owner.Int())
	}
	if g, _ := p.Sim.Guest(guestID); s.kind != "" && (g.Running == strings.Contains(s.inGuest, `"running": false`) || g.Node != s.node || g.Kills > 0 ||
		!strings.HasPrefix(g.Config[s.slot()], id+",") || g.Config["description"]+g.Config["unused0"] != "") {
		p.t.Errorf("the guest is %+v", g)
	}
	next := p.plan(s)
	if p.Quiet(next.diags); !next.vol.State.Equal(p.vol.State) || s.kind != "" && !next.guest.State.Equal(p.guest.State) {
		p.t.Errorf("the next plan is not empty:\n%s\n%s", next.vol.Reply, next.guest.Reply)
	}
}
