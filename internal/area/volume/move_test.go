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

const (
	addBtrfs = "POST /storage storage=butter type=btrfs path=/mnt/butter content=images,rootdir"
	// These two exist on one node each.
	addLeft  = "POST /storage storage=left type=zfspool pool=left content=images,rootdir nodes=pve"
	addRight = "POST /storage storage=right type=lvmthin vgname=right thinpool=data content=images,rootdir nodes=pve2"
)

var (
	inVM        = setup{kind: "vm", node: "pve", storage: "local-lvm"}
	inContainer = setup{kind: "container", node: "pve", storage: "local-lvm"}
	unattached  = setup{node: "pve", storage: "local-lvm"}
)

func TestAVolumeMovesWithItsData(t *testing.T) {
	tour := [][2]string{
		{"pve2", "local-lvm"}, {"pve2", "tank"}, {"pve", "data"}, {"pve", "shared"}, {"pve2", "shared"}, {"pve", "left"},
		{"pve2", "data"}, {"pve", "butter"}, {"pve2", "right"}, {"pve", "local-lvm"},
	}
	stopped := inVM
	stopped.inGuest = `, "running": false, "allow_restart": false`
	for name, s := range map[string]setup{"VM": inVM, "stopped VM": stopped, "container": inContainer, "unattached": unattached} {
		t.Run(name, func(t *testing.T) {
			p := newPair(t, s, addZFS, addBtrfs, addLeft, addRight)
			for _, stop := range tour {
				t.Log("to", stop)
				before, _ := p.Sim.Guest(guestID)
				next := s.on(stop[0], stop[1])
				plan := p.mustRun(next)
				p.expectSettled(next)
				after, _ := p.Sim.Guest(guestID)
				if announced := strings.Contains(areatest.Render(plan.guest.Diags), "will restart"); announced != (after.Shutdowns > before.Shutdowns) || after.Shutdowns > before.Shutdowns+1 {
					t.Errorf("it was shut down %d times after the plan:\n%s", after.Shutdowns-before.Shutdowns, areatest.Render(plan.diags))
				}
			}
		})
	}
}

func TestAMoveKeepsWhatTheGuestHadSet(t *testing.T) {
	s := inVM
	s.inGuest, s.inEntry = `, "protection": true`, `, "serial": "db"`
	p := newPair(t, s)
	g, _ := p.Sim.Guest(guestID)
	p.Admin("PUT /nodes/pve/qemu/100/config boot=order=scsi0;scsi1 scsi1="+g.Config["scsi1"]+",backup=0",
		"POST /nodes/pve/qemu/100/status/shutdown", "POST /nodes/pve/qemu/100/status/start")
	plan := p.mustRun(s.on("pve2", "local-lvm"))
	want := []string{"Restart: for moving scsi1", "Move scsi1 to local-lvm on pve2: it is detached while its proxmox_volume is copied", "Migrate: from pve to pve2, while it is off"}
	if got := plan.guest.State.Get("planned_actions").Texts(); !slices.Equal(got, want) {
		t.Errorf("planned_actions = %q", got)
	}
	p.Holds("/nodes/pve2/qemu/100/config", "order=scsi0;scsi1", "backup=0", "serial=db", `"protection":1`)
	p.mustRun(s.on("pve2", "data"))
	p.Holds("/nodes/pve2/qemu/100/config", "order=scsi0;scsi1", "backup=0", "serial=db", `"protection":1`)
	p.expectSettled(s.on("pve2", "data"))
}

func TestThePlanRefusesAMoveThatCannotWork(t *testing.T) {
	away := inVM.on("pve2", "local-lvm")
	with := func(s setup, edit func(*setup)) setup { edit(&s); return s }
	for name, c := range map[string]struct {
		from, to setup
		call     string
		words    []string
	}{
		"only the volume":   {inVM, with(away, func(s *setup) { s.guestNode = "pve" }), "", []string{"the guest does not go there", `Set node = "pve2" here too`}},
		"only the guest":    {inVM, with(inVM, func(s *setup) { s.guestNode = "pve2" }), "", []string{"scsi1 cannot leave pve", `Set node = "pve2" in its proxmox_volume`}},
		"no restart":        {inVM, with(away, func(s *setup) { s.inGuest = `, "allow_restart": false` }), "", []string{"needs the guest off"}},
		"entry's storage":   {inVM, with(inVM.on("pve", "data"), func(s *setup) { s.inEntry = `, "storage": "local-lvm"` }), "", []string{"names another storage"}},
		"snapshot":          {inVM, away, "POST /nodes/pve/qemu/100/snapshot snapname=keep", []string{"Snapshot keep of guest 100 holds it"}},
		"HA":                {inVM, inVM.on("pve", "shared"), "POST /cluster/ha/resources sid=vm:100", []string{"HA manages the guest"}},
		"protected by hand": {inVM, away, "PUT /nodes/pve/qemu/100/config protection=1", []string{"Write protection = true"}},
		"guest cannot go":   {inVM, away, "PUT /nodes/pve/qemu/100/config ide0=local:iso/tiny.iso,media=cdrom", []string{"ide0 keeps it from migrating"}},
		"id is taken":       {inVM, away, "POST /nodes/pve2/storage/local-lvm/content vmid=999999999 filename=vm-999999999-data size=1G", []string{"has a volume of that id already"}},
		"owner is taken":    {unattached, unattached.on("pve", "data"), "POST /nodes/pve2/qemu vmid=999999999", []string{"guest 999999999 has its owner_id"}},
		"no common stream":  {unattached.on("pve", "left"), unattached.on("pve2", "right"), "", []string{"cannot send a raw volume from left on pve (zfspool)"}},
		"no such storage":   {unattached, unattached.on("pve", "right"), "", []string{`node pve has no active storage "right"`}},
		"format": {with(unattached.on("pve", "data"), func(s *setup) { s.inVolume = `, "format": "qcow2"` }),
			with(unattached, func(s *setup) { s.inVolume = `, "format": "qcow2"` }), "", []string{"cannot hold it as qcow2"}},
	} {
		t.Run(name, func(t *testing.T) {
			p := newPair(t, c.from, addLeft, addRight)
			if c.call != "" {
				p.Admin(c.call)
			}
			p.Sim.Settle()
			p.WroteNothing(func() { p.Says(p.plan(c.to).diags, append(c.words, "ERROR")...) })
		})
	}
}

func TestAVolumeStaysUnlessItsGuestsPlanAnnouncedTheRestart(t *testing.T) {
	p, away := newPair(t, inVM), inVM.on("pve2", "local-lvm")
	p.plan(away) // What this one allowed must not outlast the next.
	alone := unattached.on("pve2", "local-lvm")
	plan := p.plan(alone)
	p.Says(plan.diags, "Guest 100 holds it, and must be off")
	p.WroteNothing(func() { p.Says(p.apply(t.Context(), alone, plan), "ERROR", "no plan of that guest allows the move") })

	away.inGuest = `, "running": false`
	p.Admin("POST /nodes/pve/qemu/100/status/shutdown")
	plan = p.plan(away)
	p.Admin("POST /nodes/pve/qemu/100/status/start")
	p.Says(p.apply(t.Context(), away, plan), "ERROR", "has been started since the plan")
	p.expectSettled(inVM)
}

func TestAFailedCopyGivesTheVolumeBackToItsGuest(t *testing.T) {
	for task, s := range map[string]setup{"qmigrate": inVM, "vzmigrate": inContainer} {
		t.Run(task, func(t *testing.T) {
			s.inGuest = `, "protection": true`
			p, away := newPair(t, s), s.on("pve2", "local-lvm")
			p.Sim.FailTask(task, "no space left")
			p.Says(p.apply(t.Context(), away, p.plan(away)), "ERROR", "copying it to local-lvm on pve2 failed", "no space left")
			p.expectSettled(s)
		})
	}
}

// Each write, and the request after it, meets each mishap. The next run goes on, or after a kill also back.
func TestAMoveIsFinishedAfterAnyMishap(t *testing.T) {
	for name, c := range map[string][2]setup{
		"VM, two copies": {inVM, inVM.on("pve2", "tank")},
		"container":      {inContainer, inContainer.on("pve2", "local-lvm")},
		"shared":         {unattached.on("pve", "shared"), unattached.on("pve2", "data")},
	} {
		t.Run(name, func(t *testing.T) {
			undisturbed := newPair(t, c[0], addZFS)
			plan := undisturbed.plan(c[1])
			undisturbed.Sim.ClearRequests()
			undisturbed.apply(t.Context(), c[1], plan)
			undisturbed.expectSettled(c[1])
			writes := undisturbed.Sim.Writes()
			for n, write := range writes {
				for _, mishap := range []string{"kill before", "kill after", "kill after, and go back", "refusal", "lost reply"} {
					t.Run(fmt.Sprint(mishap, " ", n, " ", write.Method, " ", write.Path), func(t *testing.T) { strike(newPair(t, c[0], addZFS), c[0], c[1], mishap, n) })
				}
			}
		})
	}
}

func strike(p *pair, from, to setup, mishap string, write int) {
	plan, run := p.plan(to), p
	ctx, cancel := context.WithCancel(p.t.Context())
	defer cancel()
	fault := pvesim.Fault{Match: pvesim.Request.IsWrite, Skip: write, Kind: pvesim.FailBefore, Message: mishap}
	if mishap == "lost reply" {
		fault.Kind, fault.Message = pvesim.DropAfter, ""
	} else if strings.HasPrefix(mishap, "kill") { // No state is saved, and no request gets through any more.
		doomed := *p
		run, fault.Do = &doomed, func() {
			cancel()
			p.Sim.Inject(pvesim.Fault{Kind: pvesim.FailBefore, Message: "killed", Times: pvesim.Always})
		}
		if mishap != "kill before" {
			fault.Kind = pvesim.FailAfter
		}
	}
	struck := p.Sim.Inject(fault)
	diags := run.apply(ctx, to, plan)
	hits := struck.Hits()
	p.Sim.ClearFaults()
	p.Sim.Settle()
	p.t.Logf("the first run says:\n%s", areatest.Render(diags))
	if hits != 1 || len(p.copies()) != 1 || mishap == "lost reply" && areatest.Failed(diags) {
		p.t.Fatalf("after %d faults the data is in %+v", hits, p.copies())
	}
	if strings.HasSuffix(mishap, "go back") {
		to = from
	}
	p.mustRun(to)
	p.expectSettled(to)
}

func TestADestroyFindsAVolumeThatAKilledRunHasMoved(t *testing.T) {
	p, away := newPair(t, unattached), unattached.on("pve", "data")
	p.Sim.Inject(pvesim.Fault{Kind: pvesim.FailBefore, Method: "PUT", Skip: 1, Message: "broken", Times: pvesim.Always})
	p.Says(p.apply(t.Context(), away, p.plan(away)), "ERROR", "may be left")
	p.Sim.ClearFaults()
	if all := p.copies(); len(all) != 1 || all[0].Storage != "data" {
		t.Fatalf("the data is in %+v", all)
	}
	if diags := p.vol.ApplyRun(t.Context(), p.vol.PlanRun(option.Null())); areatest.Failed(diags) || len(p.copies())+len(p.Sim.Guests()) > 0 {
		t.Fatalf("%+v is left: %s", p.copies(), areatest.Render(diags))
	}
}
