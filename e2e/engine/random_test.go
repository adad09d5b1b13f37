package engine_test

import (
	"context"
	"flag"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"terraform.local/pve/proxmox/e2e/engine"
	"terraform.local/pve/proxmox/internal/option"
	"terraform.local/pve/proxmox/internal/pvesim"
)

var (
	sequences = flag.Int("sequences", 128, "how many sequences of random edits to run")
	firstSeed = flag.Int("seed", 1, "the seed of the first sequence")
)

// hardSeeds reach rare meetings of migrations, slot moves, pending changes and protection, and always run.
var hardSeeds = []int{
	477, 931, 1603, 1757, 2836, 3374, 3563, 3694, 3860, 3981, 4064, 4138, 4641, 4864, 4914,
	5578, 5723, 5811, 5861, 5866, 5980, 6389, 7561, 8115, 8416, 8575, 8583, 8635, 9808,
}

// A sequence is six applies, each after a few edits of the configuration and of the guest behind its back.
const appliesPerSequence = 6

// Whatever the edits, every plan is either refused or true: no data is lost unless on_remove asked for it, nothing is
// replaced, orphaned or attached twice, the guest restarts at most once and only if announced, and the next plan is empty.
func TestRandomEditsKeepThePromises(t *testing.T) {
	seeds := slices.Clone(hardSeeds)
	for seed := *firstSeed; seed < *firstSeed+*sequences; seed++ {
		seeds = append(seeds, seed)
	}
	for _, seed := range slices.Compact(slices.Sorted(slices.Values(seeds))) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			t.Parallel()
			dice := rapid.SliceOfN(rapid.Uint64(), 400, 400).Example(seed)
			s := &sequence{t: t, dice: dice, salt: uint64(seed), isVM: seed%3 != 0}
			s.run()
		})
	}
}

// sequence draws from dice, so that a failure shows its seed and repeats with -args -seed=N -sequences=1.
type sequence struct {
	t    *testing.T
	dice []uint64
	salt uint64
	isVM bool
	r    *engine.Resource
	// data is the marker that each slot must hold. kept are all markers that must be somewhere.
	data, kept map[string]string
	log        []string
	// lastPath is the attribute edited last, which is also planned as unknown.
	lastPath string
}

func (s *sequence) roll(n int) int {
	// rapid favours small and extreme numbers, which a choice among edits should not.
	s.salt = (s.salt^s.dice[0])*0x9E3779B97F4A7C15 + 1
	s.dice = append(s.dice[1:], s.dice[0])
	return int((s.salt >> 33) % uint64(n))
}

func (s *sequence) pick(choices ...string) string { return choices[s.roll(len(choices))] }

func (s *sequence) Helper()          { s.t.Helper() }
func (s *sequence) Cleanup(f func()) { s.t.Cleanup(f) }
func (s *sequence) Fatalf(format string, args ...any) {
	s.t.Helper()
	s.t.Fatalf("%s\nafter: %s", fmt.Sprintf(format, args...), strings.Join(s.log, "; "))
}

func (s *sequence) set(path, value string) {
	s.log = append(s.log, path+" = "+value)
	s.lastPath = path
	s.r.Set(path, value)
}

func (s *sequence) run() {
	sim, k := quick(s, 2), kinds["container"]
	if s.isVM {
		k = kinds["vm"]
	}
	sim.SetBehaviour(pvesim.EveryGuest, pvesim.Behaviour{System: pvesim.SystemAlways})
	if err := sim.PutFile("", "shared:iso/tiny.iso", []byte("image")); err != nil {
		s.Fatalf("%v", err)
	}
	sim.MustCall(s, "POST", "/pools", pvesim.Params{"poolid": "one"})
	s.r, s.kept = engine.New(s, sim, k.kind, k.base), map[string]string{}
	if s.roll(3) == 0 {
		template := engine.New(s, sim, k.kind, k.base).Set("template", "true").Set("memory", "2048").Set("tags", `["t"]`)
		template.Set(s.diskMap()+"."+s.slots()[0], s.newDisk(s.slots()[0]))
		if s.isVM {
			template.Set("cloud_init", `{ user = "template" }`)
		}
		template.Converge()
		s.r.Set("os_template", "null").Set("disks", "null").Set("root_disk", "null")
		s.set("clone", fmt.Sprintf("{ vm_id = %d }", template.ID()))
	}
	s.r.Converge()
	for range appliesPerSequence {
		s.round()
	}
	s.r.Set("protection", "false")
	if plan, err := s.r.TryPlan(); err == nil && len(plan.Problems.Blocking()) == 0 {
		s.r.Apply(plan)
		if err := s.r.TryDestroy(context.Background()); err != nil {
			s.Fatalf("destroy: %v", err)
		}
	}
	engine.ExpectNoOrphans(s, sim)
}

func (s *sequence) round() {
	r := s.r
	s.data = r.Mark()
	for _, marker := range s.data {
		s.kept[marker] = marker
	}
	if s.roll(3) == 0 {
		s.meddle()
	}
	applied, data, kept := r.Config, maps.Clone(s.data), maps.Clone(s.kept)
	touched := map[string]bool{}
	for range 1 + s.roll(3) {
		s.edit(touched)
	}
	before := r.Server()
	r.Sim.ClearRequests()
	plan, err := r.TryPlan()
	if err != nil || len(plan.Problems.Blocking()) > 0 {
		s.log = append(s.log, fmt.Sprintf("REFUSED (%.70s)", fmt.Sprint(err, plan.Problems.Blocking())))
		if writes := r.Sim.Writes(); len(writes) > 0 {
			s.Fatalf("a plan wrote %v", writes)
		}
		// Going back to what was applied must always plan, or nobody could destroy the guest.
		r.Config, s.data, s.kept = applied, data, kept
		if plan = r.Plan(); len(plan.Problems.Blocking()) > 0 {
			return
		}
	}
	s.log = append(s.log, "APPLY")
	if plan.Action == engine.Replace {
		s.Fatalf("the plan replaces the guest: %v", plan.Problems)
	}
	if path := s.lastPath; plan.Action == engine.Update && !r.Config.Get(strings.Split(path, ".")...).IsNull() && path != "clone" {
		r.PlanUnknown(plan, path)
	}
	r.Apply(plan)
	s.check(before, plan)
}

func (s *sequence) check(before pvesim.Guest, plan engine.Plan) {
	r, after := s.r, s.r.Server()
	r.ExpectData(s.data)
	engine.ExpectNoOrphans(s, r.Sim)
	var markers []string
	for _, volume := range r.Sim.Disks() {
		markers = append(markers, volume.Marker)
	}
	for marker := range s.kept {
		if !slices.Contains(markers, marker) {
			s.Fatalf("%q is lost", marker)
		}
	}
	announced := plan.Action == engine.Update && plan.Says("Restart: ")
	switch boots := after.Boots - before.Boots; {
	case boots > 1, boots == 1 && before.Running && !announced:
		s.Fatalf("the guest booted %d times after the plan %q", boots, plan.Actions())
	case boots == 1 && before.Running && r.Config.Get("allow_restart").Text() == "0":
		s.Fatalf("the guest restarted though allow_restart is false")
	case after.Running != r.State.Get("running").Bool(), boots > 0 && !after.Running:
		s.Fatalf("running is %v after %d boots, and the state has %s", after.Running, boots, engine.Show(r.State.Get("running")))
	}
}

func (s *sequence) diskMap() string { return s.r.Kind.Traits().DiskMap }

func (s *sequence) slots() []string {
	if s.isVM {
		return []string{"scsi1", "scsi2", "virtio1", "sata0", "ide1", "scsi0"}
	}
	return []string{"mp0", "mp1", "mp2", "mp3"}
}

func (s *sequence) storage() string { return s.pick(`"local-lvm"`, `"data"`, `"shared"`) }

func (s *sequence) newDisk(slot string) string {
	extra := s.pick("", "", `, on_remove = "delete"`)
	if !s.isVM {
		extra += fmt.Sprintf(`, path = "/mnt/%s-%d"`, slot, s.roll(1e6))
	} else if s.roll(4) == 0 {
		extra += ", import_from = " + image
	}
	return fmt.Sprintf(`{ storage = %s, size = "%dG"%s }`, s.storage(), 1+s.roll(3), extra)
}

// edit changes the configuration, and what is expected of the data. Each slot is touched once between applies.
func (s *sequence) edit(touched map[string]bool) {
	if s.roll(2) == 0 {
		choices := commonEdits
		if s.roll(2) == 0 {
			if choices = containerEdits; s.isVM {
				choices = vmEdits
			}
		}
		edit := choices[s.roll(len(choices))]
		value := s.pick(append(edit[1:len(edit):len(edit)], "null")...)
		if key, isBlock := map[string]string{"efi_disk": "efidisk0", "tpm": "tpmstate0"}[edit[0]]; isBlock && value == "null" {
			delete(s.data, key)
		}
		s.set(edit[0], value)
		return
	}
	slot, other := s.pick(s.slots()...), s.pick(s.slots()...)
	if touched[slot] || touched[other] {
		return
	}
	touched[slot], touched[other] = true, true
	path, entry := s.diskMap()+"."+slot, s.r.Config.Get(s.diskMap(), slot)
	_, occupied := s.data[slot]
	switch choice := s.roll(8); {
	case entry.IsNull() && occupied:
		s.set(path, "{}")
	case entry.IsNull():
		s.set(path, s.newDisk(slot))
	case choice == 0:
		if s.r.State.Get(s.diskMap(), slot, "on_remove").Text() == "delete" {
			delete(s.kept, s.data[slot])
		}
		delete(s.data, slot)
		s.set(path, "null")
	case choice <= 2 && other != slot:
		s.moveDisk(slot, other)
	case choice <= 4:
		s.set(path+".size", fmt.Sprintf(`"%dM"`, int(s.r.State.Get(s.diskMap(), slot, "size").Size()/option.MiB)+512*(s.roll(6)-1)))
	case choice == 5:
		s.set(path+".storage", s.storage())
	case s.isVM:
		s.set(path+"."+s.pick("discard", "backup"), s.pick("true", "false", "null"))
	default:
		s.set(path+"."+s.pick("read_only", "backup"), s.pick("true", "false", "null"))
	}
}

// moveDisk moves a disk to another slot, or swaps it with the one there.
func (s *sequence) moveDisk(from, to string) {
	disks := s.r.Config.Get(s.diskMap())
	if _, inherited := s.data[to]; inherited && disks.Get(to).IsNull() || disks.Get(to, "moved_from").Text() == from || disks.Get(from, "moved_from").Text() == to {
		return
	}
	s.log = append(s.log, "move "+from+" to "+to)
	data := maps.Clone(s.data)
	for _, slot := range disks.Names() {
		if source := disks.Get(slot, "moved_from").Text(); source == from || source == to {
			disks = disks.With(option.Null(), slot, "moved_from")
		}
	}
	moved := disks.Without(from).Without(to)
	delete(s.data, from)
	delete(s.data, to)
	for source, destination := range map[string]string{from: to, to: from} {
		if disks.Get(source).IsSet() {
			moved = moved.With(disks.Get(source).With(option.Of(source), "moved_from"), destination)
			if marker, marked := data[source]; marked {
				s.data[destination] = marker
			}
		}
	}
	s.r.Config = s.r.Config.With(moved, s.diskMap())
}

// Each edit is an attribute and its values.
var (
	commonEdits = [][]string{
		{"cores", "2", "3"}, {"memory", "1024", "1536"}, {"description", `"a"`, `"b\n"`}, {"tags", `["a"]`, `["B", "a"]`}, {"name", `"a"`, `"b"`},
		{"running", "true", "false"}, {"allow_restart", "true", "false"}, {"protection", "true", "false", "false"}, {"pool", `"one"`, `""`},
		{"node", `"pve"`, `"pve2"`}, {"nics.net1", `{ bridge = "vmbr1" }`, `{ bridge = "vmbr0", mtu = 1400 }`}, {"nics.net0.vlan", "10", "20"},
	}
	vmEdits = [][]string{
		{"agent", "true", "false"}, {"hotplug", `["network"]`, `["disk", "network"]`}, {"cdroms.ide0", "{}", `{ file = "shared:iso/tiny.iso" }`},
		{"cdroms.scsi9", "{}"}, {"efi_disk", "{}", `{ storage = "data" }`}, {"tpm", "{}", `{ storage = "data" }`}, {"boot_order", `["net0"]`, `["scsi0", "net0"]`},
		{"cloud_init", `{ user = "a" }`, `{ password = "secret" }`, `{ slot = "scsi8" }`, `{ storage = "data" }`, `{ ip_configs = { net0 = { ipv4 = "192.0.2.9/24" } } }`},
		{"cloud_init", `{ user_data = "#!/bin/sh\n" }`, `{ user_data = "#cloud-config\n{}\n", user = "b" }`, `{ user_data = "#!/bin/sh\n", slot = "ide2" }`},
		{"serial_ports.serial0", "{}"}, {"vga", `{ type = "qxl" }`},
	}
	containerEdits = [][]string{
		{"swap", "0", "256"}, {"features", "{ nesting = true }"}, {"dns_servers", `["192.0.2.1"]`}, {"nics.net0.ipv4", `"dhcp"`, `"192.0.2.9/24"`},
		{"root_disk.storage", `"data"`, `"local-lvm"`}, {"root_disk.size", `"2G"`, `"3G"`},
	}
)

// meddle changes the guest as an admin would.
func (s *sequence) meddle() {
	g := s.r.Server()
	path := fmt.Sprintf("/nodes/%s/%s/%d", g.Node, g.Type, g.ID)
	slot := s.pick(s.slots()...)
	calls := []struct {
		method, path string
		params       pvesim.Params
	}{
		{"PUT", "/config", pvesim.Params{"memory": "768", "description": "by hand"}},
		{"PUT", "/config", pvesim.Params{"cores": "4", "tags": "hand"}},
		{"PUT", "/config", pvesim.Params{"delete": "net1"}},
		{"POST", "/status/shutdown", nil},
		{"POST", "/status/start", nil},
		{"PUT", "/resize", pvesim.Params{"disk": slot, "size": "+1G"}},
		{"PUT", "/config", pvesim.Params{"delete": slot}},
		{"POST", "/migrate", pvesim.Params{"target": map[string]string{"pve": "pve2", "pve2": "pve"}[g.Node]}},
	}
	call := calls[s.roll(len(calls))]
	// PVE itself mishandles a volume that is changed under a pending entry.
	if _, pending := g.Pending[slot]; pending || call.params["delete"] == slot && s.r.Config.Get(s.diskMap(), slot).IsNull() {
		return
	}
	_, err := s.r.Sim.Call(call.method, path+call.path, call.params)
	s.r.Sim.WaitForTasks()
	s.log = append(s.log, fmt.Sprintf("BY HAND %s %v (%v)", call.path, call.params, err != nil))
}
