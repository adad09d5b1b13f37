package guest_test

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"terraform.local/pve/proxmox/e2e/engine"
	"terraform.local/pve/proxmox/internal/area/container"
	"terraform.local/pve/proxmox/internal/area/vm"
	"terraform.local/pve/proxmox/internal/contract"
	"terraform.local/pve/proxmox/internal/engine/guest"
	"terraform.local/pve/proxmox/internal/option"
)

// fixture is a configuration, and the running guest that it led to.
type fixture struct {
	kind   guest.Kind
	config string
	server option.Config
}

var (
	web = fixture{vm.Kind{}, `
		name   = "web"
		node   = "pve"
		cores  = 2
		nics   = { net0 = { bridge = "vmbr0" } }
		disks  = { scsi0 = { storage = "lvm", size = "8G" }, scsi1 = { storage = "lvm", size = "2G" } }`,
		option.Config{
			":id": "100", ":node": "pve", ":running": "1", "name": "web", "cores": "2", "boot": "order=scsi0",
			"net0":  "model=virtio,macaddr=BC:24:11:00:00:01,bridge=vmbr0",
			"scsi0": "lvm:vm-100-disk-0,size=8G", "scsi1": "lvm:vm-100-disk-1,size=2G",
		},
	}
	db = fixture{container.Kind{}, `
		name        = "db"
		node        = "pve"
		os_template = "local:vztmpl/debian.tar.zst"
		root_disk   = { storage = "lvm", size = "4G" }
		mounts      = { mp0 = { storage = "lvm", size = "2G", path = "/data" } }`,
		option.Config{
			":id": "200", ":node": "pve", ":running": "1", "hostname": "db", "unprivileged": "1",
			"rootfs": "lvm:vm-200-disk-0,size=4G", "mp0": "lvm:vm-200-disk-1,mp=/data,size=2G",
		},
	}
)

// edits are HCL expressions by dotted path. "null" deletes a line, and "?" makes it unknown.
type edits map[string]string

func (e edits) on(t testing.TB, config option.Value) option.Value {
	for _, path := range slices.Sorted(maps.Keys(e)) {
		v := option.Unknown()
		if e[path] != "?" {
			v = engine.Parse(t, "v = "+e[path]).Get("v")
		}
		config = engine.With(config, path, v)
	}
	return config
}

// diffCase is an input of Diff, and all that must come of it.
type diffCase struct {
	guest fixture
	// applied and server amend the fixture's last apply. "" in server deletes a key.
	applied edits
	server  option.Config
	// edit is the change to plan, and input amends the rest of the input.
	edit  edits
	input func(*guest.Input)

	steps []string
	power guest.Power
	// actions are "key => text", and problems are "severity: summary".
	actions, problems []string
	// record has the new JSON of each field of the record that changes.
	record map[string]string
	// planned has values of the planned state, as in edit.
	planned edits
}

func (c diffCase) build(t testing.TB) guest.Input {
	applied, server := c.applied.on(t, engine.Parse(t, c.guest.config)), c.guest.server.Clone()
	for key, text := range c.server {
		server.Put(key, text)
	}
	in := guest.Input{Kind: c.guest.kind, Want: c.edit.on(t, applied)}
	in.Prior, in.Record = guest.AfterApply(in.Kind, applied, guest.Observed{Current: server})
	if c.input != nil {
		c.input(&in)
	}
	return in
}

// run checks each case, and that the stages change nothing that they read and answer the same twice.
func run(t *testing.T, cases map[string]diffCase) {
	for name, c := range cases {
		t.Run(name, func(t *testing.T) {
			in := c.build(t)
			input := fmt.Sprintf("%#v", in)
			d := guest.Diff(in)
			delta := fmt.Sprintf("%#v", d)
			plan := guest.Propose(d)
			c.check(t, in, d, plan)

			expect(t, "the input after Diff", fmt.Sprintf("%#v", in), input)
			expect(t, "the delta after Propose", fmt.Sprintf("%#v", d), delta)
			before, after := guest.TargetAroundSteps(in)
			expect(t, "the target after the steps", after, before)
			again := guest.Diff(in)
			expect(t, "a second delta", fmt.Sprintf("%#v", again), delta)
			expect(t, "a second plan", guest.Propose(again), plan)
		})
	}
}

func (c diffCase) check(t *testing.T, in guest.Input, d guest.Delta, plan guest.Plan) {
	var actions, problems []string
	for _, action := range d.Actions {
		key := strings.Fields(fmt.Sprint(action.Key.Kind, " ", action.Key.What, " ", action.Key.To))
		actions = append(actions, strings.Join(key, " ")+" => "+action.Text)
	}
	for _, p := range plan.Problems {
		problems = append(problems, map[contract.Severity]string{contract.Warning: "warning", contract.Error: "error"}[p.Severity]+": "+p.Summary)
	}
	expect(t, "steps", fmt.Sprintf("%q", d.Steps), fmt.Sprintf("%q", c.steps))
	expect(t, "power", d.Power, c.power)
	expect(t, "actions", fmt.Sprintf("%q", actions), fmt.Sprintf("%q", c.actions))
	expect(t, "problems", fmt.Sprintf("%q", problems), fmt.Sprintf("%q", c.problems))
	expect(t, "changes of the record", changedFields(t, in.Record, d.Record), c.record)
	for path := range c.planned {
		steps := strings.Split(path, ".")
		expect(t, "planned "+path, engine.Show(plan.State.Get(steps...)), engine.Show(c.planned.on(t, option.Null()).Get(steps...)))
	}

	var permitted []guest.ActionKey
	if listed := plan.State.Get("planned_actions"); !listed.IsUnknown() {
		for _, action := range d.Actions {
			permitted = append(permitted, action.Key)
			expect(t, "planned_actions has "+action.Text, listed.Has(action.Text), true)
		}
	}
	expect(t, "permitted actions", plan.Permitted, permitted)
}

// changedFields returns the JSON of each field that differs, and "" for one that is gone.
func changedFields(t *testing.T, before, after guest.Record) map[string]string {
	old, now := fieldsOf(t, before), fieldsOf(t, after)
	changed := map[string]string{}
	for _, fields := range []map[string]json.RawMessage{old, now} {
		for name := range fields {
			if string(old[name]) != string(now[name]) {
				changed[name] = string(now[name])
			}
		}
	}
	return changed
}

func fieldsOf(t *testing.T, v any) (fields map[string]json.RawMessage) {
	data, err := json.Marshal(v)
	if err == nil {
		err = json.Unmarshal(data, &fields)
	}
	if err != nil {
		t.Fatal(err)
	}
	return fields
}

func expect(t *testing.T, what string, got, want any) {
	t.Helper()
	if got, want := fmt.Sprint(got), fmt.Sprint(want); got != want {
		t.Errorf("%s:\n got %s\nwant %s", what, got, want)
	}
}
