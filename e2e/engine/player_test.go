package engine_test

import (
	"context"
	"fmt"
	"maps"
	"runtime/debug"
	"slices"
	"strings"

	"terraform.local/pve/proxmox/e2e/engine"
	"terraform.local/pve/proxmox/internal/option"
	"terraform.local/pve/proxmox/internal/pvesim"
)

// A player takes one guest through a sequence, and checks after each apply that the promises were kept: no data is
// lost unless on_remove asked for it, nothing is replaced, orphaned or attached twice, the guest restarts at most once
// and only if announced, the plan was true, and the next one is empty.
type player struct {
	stage  stage
	r      *engine.Resource
	played sequence
	// edits are the steps since the last apply, and applied is the configuration before them.
	edits   sequence
	applied option.Value
	// want is what the next apply must leave, and had is what the last one left.
	want, had markers
	// volumes are the ids that the last apply left, by slot.
	volumes map[string]string
	// lastPath is the attribute edited last, which is also planned as unknown.
	lastPath string
	cleanups []func()
}

// markers stand for the data in the guest's volumes.
type markers struct {
	// inSlot has the marker that each slot must hold.
	inSlot map[string]string
	// kept has all markers that must be somewhere, attached or not.
	kept map[string]bool
}

func (m markers) clone() markers { return markers{maps.Clone(m.inSlot), maps.Clone(m.kept)} }

// A failure ends a sequence. It is not reported to the test at once, because rapid plays many that fail while it shrinks.
type failure struct{ error }

func (p *player) Helper()                           {}
func (p *player) Cleanup(f func())                  { p.cleanups = append(p.cleanups, f) }
func (p *player) Fatalf(format string, args ...any) { panic(failure{fmt.Errorf(format, args...)}) }

// play lets steps drive a new player, and then destroys the guest. It returns the steps up to the first failure.
func play(newStage func(*player) stage, steps func(*player)) (played sequence, err error) {
	p := &player{want: markers{kept: map[string]bool{}}}
	defer func() {
		switch cause := recover().(type) {
		case nil:
		case failure:
			err = cause
		default:
			err = fmt.Errorf("panic: %v\n%s", cause, debug.Stack())
		}
		for _, cleanup := range slices.Backward(p.cleanups) {
			cleanup()
		}
		played = p.played
	}()
	p.stage = newStage(p)
	steps(p)
	p.r.Set("protection", "false").Converge()
	if err := p.r.TryDestroy(context.Background()); err != nil {
		p.Fatalf("destroy: %v", err)
	}
	engine.ExpectNoOrphans(p, p.stage)
	return p.played, nil
}

func (p *player) do(s step) {
	if s.verb == verbApply || s.verb == verbRefused {
		if refusals := p.apply(); (refusals != nil) != (s.verb == verbRefused) {
			p.Fatalf("the sequence says %q, but the plan had the refusals %q", s.verb, refusals)
		}
		return
	}
	p.played, p.edits = append(p.played, s), append(p.edits, s)
	switch s.verb {
	case verbCreate, verbClone:
		p.create(s)
	case verbKill:
		p.kill(s.subject)
	case verbByHand:
		p.changeByHand(s)
	case verbSet:
		p.set(s.subject, s.value)
	case verbMove:
		p.moveDisk(s.subject, s.value)
	default:
		p.Fatalf("there is no step %q", s.verb)
	}
}

func (p *player) diskMap() string { return p.r.Kind.Traits().DiskMap }

// diskSlots are those that sequences use. A template has a disk in the first.
var diskSlots = map[string][]string{
	"vm":        {"scsi1", "scsi2", "virtio1", "sata0", "ide1", "scsi0"},
	"container": {"mp0", "mp1", "mp2", "mp3"},
}

func (p *player) create(s step) {
	k := kinds[s.subject]
	newResource := func(number int) *engine.Resource {
		r := p.stage.newResource(p, k.kind, p.stage.localize(k.base), number).Set("memory", "128")
		if s.subject == "container" {
			r.Set("root_disk.size", `"64M"`)
		}
		return r
	}
	p.r = newResource(0)
	if s.verb == verbClone {
		template := newResource(1).Set("template", "true").Set("memory", "112").Set("tags", `["t"]`)
		template.Set(p.diskMap()+"."+diskSlots[s.subject][0], p.stage.localize(s.value))
		if s.subject == "vm" {
			template.Set("cloud_init", `{ user = "template" }`)
		}
		template.Converge()
		p.r.Set("os_template", "null").Set("disks", "null").Set("root_disk", "null")
		p.r.Set("clone", fmt.Sprintf("{ vm_id = %d }", template.ID()))
	}
	p.r.Converge()
	p.stage.await(p)
	p.stage.noteGuests(p.played)
	p.settle()
}

// settle marks new volumes, and notes what the next edits start from.
func (p *player) settle() {
	p.want.inSlot = p.r.Mark()
	for _, marker := range p.want.inSlot {
		p.want.kept[marker] = true
	}
	p.edits, p.applied, p.had = nil, p.r.Config, p.want.clone()
	p.volumes = engine.Volumes(p.r.Server())
}

// volumeAt returns the key of the volume that an entry or block describes, or "" if the path is anything else.
func (p *player) volumeAt(path string) string {
	if slot, isDisk := strings.CutPrefix(path, p.diskMap()+"."); isDisk && !strings.Contains(slot, ".") {
		return slot
	}
	return map[string]string{"efi_disk": "efidisk0", "tpm": "tpmstate0", "root_disk": "rootfs"}[path]
}

func (p *player) set(path, value string) {
	if key := p.volumeAt(path); key != "" && value == "null" {
		if p.r.State.Get(p.diskMap(), key, "on_remove").Text() == "delete" {
			delete(p.want.kept, p.want.inSlot[key])
		}
		delete(p.want.inSlot, key)
	}
	p.lastPath = path
	p.r.Set(path, p.stage.localize(value))
}

func (p *player) moveDisk(from, to string) {
	disks, before := p.r.Config.Get(p.diskMap()), maps.Clone(p.want.inSlot)
	for _, slot := range disks.Names() {
		if source := disks.Get(slot, "moved_from").Text(); source == from || source == to {
			disks = disks.With(option.Null(), slot, "moved_from")
		}
	}
	moved := disks.Without(from).Without(to)
	delete(p.want.inSlot, from)
	delete(p.want.inSlot, to)
	for source, destination := range map[string]string{from: to, to: from} {
		if disks.Get(source).IsSet() {
			moved = moved.With(disks.Get(source).With(option.Of(source), "moved_from"), destination)
			if marker, marked := before[source]; marked {
				p.want.inSlot[destination] = marker
			}
		}
	}
	p.r.Config = p.r.Config.With(moved, p.diskMap())
}

// kill applies the edits in a run that is killed after some writes, and goes on without that run's notes. Edits that are refused are left to apply.
func (p *player) kill(writes string) {
	if _, err := p.r.TryPlan(); err == nil {
		killAfter(p.r, option.Of(writes).Int())
		p.r.Elsewhere().Plan()
	}
}

// apply applies the edits. If they are rightly refused, it applies the configuration without them and returns the refusals.
func (p *player) apply() []string {
	r, before := p.r, p.r.Server()
	p.played = append(p.played, step{verb: verbApply})
	earlier := len(p.stage.Writes())
	plan, err := r.TryPlan()
	if writes := p.stage.Writes()[earlier:]; len(writes) > 0 {
		p.Fatalf("a plan wrote %v", writes)
	}
	refusals := refusalsOf(plan, err)
	p.stage.note(p.played, "refusals", refusals...)
	if refusals != nil {
		p.expectRightful(refusals)
		p.played[len(p.played)-1].verb = verbRefused
		// Going back to what was applied must always work, or nobody could destroy the guest.
		r.Config, p.want = p.applied, p.had
		plan = r.Plan()
	}
	p.stage.note(p.played, "plan", append(plan.Actions(), string(plan.Action), plan.Problems.Error())...)
	if plan.Action == engine.Replace {
		p.Fatalf("the plan replaces the guest: %v", plan.Problems)
	}
	if plan.Action == engine.Update && !r.Config.Get(strings.Split(p.lastPath, ".")...).IsNull() {
		r.PlanUnknown(plan, p.lastPath)
	}
	r.Apply(plan)
	p.stage.await(p)
	p.stage.noteGuests(p.played)
	p.expectData()
	p.expectPower(before, plan)
	p.settle()
	return refusals
}

func (p *player) expectData() {
	p.r.ExpectData(p.want.inSlot)
	engine.ExpectNoOrphans(p, p.stage)
	lost := maps.Clone(p.want.kept)
	for _, volume := range p.stage.Volumes() {
		delete(lost, volume.Marker)
	}
	if len(lost) > 0 {
		p.Fatalf("%q is lost", slices.Sorted(maps.Keys(lost)))
	}
}

func (p *player) expectPower(before pvesim.Guest, plan engine.Plan) {
	r, after := p.r, p.r.Server()
	announced := plan.Action == engine.Update && plan.Says("Restart: ")
	switch boots := after.Boots - before.Boots; {
	case boots > 1, boots == 1 && before.Running && !announced:
		p.Fatalf("the guest booted %d times after the plan %q", boots, plan.Actions())
	case boots == 1 && before.Running && isFalse(r.Config.Get("allow_restart")):
		p.Fatalf("the guest restarted though allow_restart is false")
	case after.Running != r.State.Get("running").Bool(), boots > 0 && !after.Running:
		p.Fatalf("running is %v after %d boots, and the state has %s", after.Running, boots, engine.Show(r.State.Get("running")))
	}
}

func isFalse(v option.Value) bool { return v.Equal(option.Of(false)) }
