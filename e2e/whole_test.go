package e2e

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"terraform.local/pve/proxmox/e2e/harness"
	"terraform.local/pve/proxmox/internal/pvesim"
)

var (
	sequences = flag.Int("sequences", 4, "how many sequences TestRandomConfigurations plays")
	firstSeed = flag.Int("first-seed", 1, "the seed of its first sequence")
)

const stepsInASequence = 5

// Order, taint, -replace and moved blocks are the CLI's, so these sequences go through it. The seed decides
// the steps. The order in which the CLI takes unrelated resources, and so the moment of a kill, differs from run to run.
func TestRandomConfigurationsKeepThePromises(t *testing.T) {
	t.Parallel()
	for seed := *firstSeed; seed < *firstSeed+*sequences; seed++ {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			w := &world{t: t, e: harness.New(t), Rand: rand.New(rand.NewPCG(uint64(seed), 0)), byHand: map[string]bool{}}
			defer func() {
				if t.Failed() {
					t.Logf("the steps:\n%s", strings.Join(w.story, "\n"))
				}
			}()
			w.e.Sim().SetBehaviour(pvesim.EveryGuest, pvesim.Behaviour{System: pvesim.SystemAlways})
			w.e.API.Post("/access/groups", "groupid=others")
			w.addVolume()
			w.addGuest()
			w.addGuest()
			w.apply()
			for range stepsInASequence {
				w.step()
			}
		})
	}
}

// A world is one sequence: our configuration, and what a second party has on the same cluster.
type world struct {
	*rand.Rand
	t *testing.T
	e *harness.Env
	design
	// replace has the addresses that the next apply is told to replace.
	replace []string
	// theirs are the ids of the second party's guests, and byHand the names of our guests to which it has added an alias and an ACL entry.
	theirs []int
	byHand map[string]bool
	count  int
	story  []string
}

func (w *world) tell(format string, args ...any) {
	w.story = append(w.story, fmt.Sprintf(format, args...))
}

func (w *world) oneIn(n int) bool { return w.IntN(n) == 0 }

func (w *world) next() int {
	w.count++
	return w.count
}

func (w *world) anyGuest() *guestDesign { return &w.guests[w.IntN(len(w.guests))] }

func (w *world) step() {
	w.design = w.clone()
	if w.oneIn(2) {
		pick(w, w.theyMakeAGuest, w.theyMakeAGuest, w.theyDeleteAGuest, w.theyTakeOverAnID, w.theyTakeOverAnID, w.theyAddToOurGuest, w.theyAddToOurGuest)()
	} else if w.oneIn(3) {
		pick(w, w.tryAMisspelledSource, w.tryToFreeAnAttachedVolume, w.tryToFreeABorrowedDisk)()
	}
	for range 1 + w.IntN(3) {
		pick(w, w.addGuest, w.addGuest, w.removeGuest, w.editGuest, w.editGuest, w.editSurroundings, w.editSurroundings, w.addVolume, w.removeVolume, w.newImage, w.newISO)()
	}
	pick(w, w.renameGuest, w.renameVolume, w.replaceGuest, w.replaceGuest, w.taintGuest, func() {}, func() {})()
	w.apply()
}

func pick[T any](w *world, choices ...T) T { return choices[w.IntN(len(choices))] }

func (w *world) addGuest() {
	n := w.next()
	g := guestDesign{
		label: fmt.Sprint("g", n), name: fmt.Sprint("ours-", n), isVM: !w.oneIn(3), id: pick(w, 0, 500+n), cores: 1, running: w.oneIn(2),
		followsImage: w.oneIn(2), disk: w.IntN(2), hasISO: w.oneIn(2), userData: w.IntN(2), port: pick(w, 0, 22, 80), acl: w.oneIn(2), ha: w.oneIn(2), job: w.oneIn(2),
	}
	if w.oneIn(2) {
		g.volume = w.freeVolume(g)
	}
	w.guests = append(w.guests, g)
	w.tell("add %+v", g)
}

// freeVolume returns a volume that the guest could attach, or "". One that another guest still holds on the server is not free.
func (w *world) freeVolume(g guestDesign) string {
	for _, v := range w.volumes {
		if g.isVM && !slices.ContainsFunc(w.guests, func(other guestDesign) bool { return other.volume == v.name }) && !w.isAttached(volumeID(v.name)) {
			return v.name
		}
	}
	return ""
}

func (w *world) removeGuest() {
	if at := w.IntN(len(w.guests)); len(w.guests) > 1 {
		w.tell("remove %s", w.guests[at].name)
		delete(w.byHand, w.guests[at].name)
		w.guests = slices.Delete(w.guests, at, at+1)
	}
}

func (w *world) editGuest() {
	g := w.anyGuest()
	pick(w,
		func() { g.cores = 3 - g.cores },
		func() { g.disk++ },
		func() { g.userData++ },
		func() { g.hasISO = !g.hasISO },
		func() { g.volume = pick(w, "", w.freeVolume(*g)) },
	)()
	w.tell("edit %+v", *g)
}

func (w *world) editSurroundings() {
	g := w.anyGuest()
	pick(w, func() { g.port = pick(w, 0, 22, 443) }, func() { g.acl = !g.acl }, func() { g.ha = !g.ha }, func() { g.job = !g.job })()
	w.tell("edit %+v", *g)
}

func (w *world) addVolume() {
	name := fmt.Sprint("v", w.next())
	w.volumes = append(w.volumes, volumeDesign{name, name})
	w.tell("add the volume %s", name)
}

func (w *world) removeVolume() {
	if len(w.volumes) == 0 {
		return
	}
	for i := range w.guests {
		if w.guests[i].volume == w.volumes[0].name {
			w.guests[i].volume = ""
		}
	}
	w.tell("remove the volume %s", w.volumes[0].name)
	w.volumes = w.volumes[1:]
}

func (w *world) newImage() {
	w.image++
	w.tell("give the image new content")
}

func (w *world) newISO() {
	w.iso++
	w.tell("switch to %s", w.isoFile())
}

// renameGuest changes the labels of a guest's resources. Without moved blocks that destroys the guest and makes another.
func (w *world) renameGuest() {
	g, moves := w.anyGuest(), !w.oneIn(3)
	old := g.addresses()
	g.label = fmt.Sprint("g", w.next())
	for i, address := range g.addresses() {
		if moves {
			w.moved = append(w.moved, [2]string{old[i], address})
		} else {
			delete(w.byHand, g.name)
		}
	}
	w.tell("rename %s to %s, with moved blocks: %t", old[0], g.label, moves)
}

func (w *world) renameVolume() {
	if len(w.volumes) > 0 {
		v := &w.volumes[0]
		old := v.address()
		v.label = fmt.Sprint("v", w.next())
		w.moved = append(w.moved, [2]string{old, v.address()})
		w.tell("move %s to %s", old, v.label)
	}
}

func (w *world) replaceGuest() {
	w.replace = []string{"-replace=" + w.anyGuest().address()}
	w.tell("%s", w.replace[0])
}

func (w *world) taintGuest() {
	if g := w.anyGuest(); slices.Contains(w.e.Addresses(), g.address()) {
		w.e.Run("taint", g.address()).ExpectSuccess()
		w.tell("taint %s", g.address())
	}
}

func (w *world) write() {
	w.e.WriteFile("disk.raw", w.imageData())
	w.e.WriteFile(w.isoFile(), fmt.Sprint("ISO image ", w.iso))
	w.e.Config(w.String())
}

func (w *world) imageData() string { return fmt.Sprintf("%-1024d", w.image) }

// apply applies the design, now and then after a run that is killed, and checks the promises.
func (w *world) apply() {
	w.write()
	before, said := w.observe(), ""
	// Under -replace the CLI prints no warnings, and a run that is killed has not printed them yet.
	kills := w.oneIn(3)
	if kills || w.replace != nil {
		plan := w.e.Plan(w.replace...)
		if said = plan.Text; w.replace != nil {
			said += plan.Rendered().Text
		}
	}
	if kills {
		w.applyUntilKilled()
		w.replace = nil
	}
	said += strings.Join(w.e.Apply(w.replace...).Warnings(), "\n")
	w.replace = nil
	w.e.ExpectEmptyPlan()
	w.expectNothingLost(before, said)
	w.expectTheDesign()
	w.tell("applied")
}

// applyUntilKilled kills an apply at one of its writes, which may or may not reach the server.
func (w *world) applyUntilKilled() {
	var left atomic.Int32
	left.Store(1 + w.Int32N(12))
	arrives := w.oneIn(2)
	gate := w.e.HoldIf(func(r harness.Request) bool { return len(harness.Requests{r}.Writes()) > 0 && left.Add(-1) == 0 })
	apply := w.e.StartApply(w.replace...)
	request, held := gate.WaitOrEnd(apply)
	if !held {
		left.Store(0)
		apply.Wait().ExpectSuccess()
		return
	}
	apply.Kill()
	w.tell("kill at %s %s, which arrives: %t", request.Method, request.Path, arrives)
	if arrives {
		gate.Release()
	} else {
		gate.Drop()
	}
	w.e.AwaitQuiet()
}

// expectRefusal tries an edit that must be refused, and goes back to the design as it was.
func (w *world) expectRefusal(edit func(), args []string, words ...string) {
	kept, before := w.design, w.observe()
	w.design = w.clone()
	edit()
	w.write()
	w.e.StartApply(args...).Wait().ExpectError(words...)
	w.design = kept
	w.expectNothingLost(before, "")
}

func (w *world) tryAMisspelledSource() {
	at := w.IntN(len(w.guests))
	w.tell("misspell the source of %s", w.guests[at].name)
	w.expectRefusal(func() { w.guests[at].misspelled = true }, []string{"-replace=" + w.guests[at].address()}, "misspelled")
}

func (w *world) tryToFreeAnAttachedVolume() {
	at := slices.IndexFunc(w.volumes, func(v volumeDesign) bool { return w.isAttached(volumeID(v.name)) })
	if at < 0 {
		return
	}
	w.tell("try to free the volume %s", w.volumes[at].name)
	if w.oneIn(2) {
		w.expectRefusal(func() { w.volumes[at].label += "_renamed" }, nil, "moved")
	} else {
		w.expectRefusal(func() { w.volumes = slices.Delete(w.volumes, at, at+1) }, nil, "still in use")
	}
}

func (w *world) tryToFreeABorrowedDisk() {
	g := w.anyGuest()
	if !g.isVM {
		return
	}
	w.theyMakeAGuest()
	borrower := w.e.Guest(w.theirs[len(w.theirs)-1])
	borrower.Set("scsi5=" + w.onServer(*g).Volume("scsi0"))
	w.tell("they attach the disk of %s, which is then to be replaced", g.name)
	w.expectRefusal(func() {}, []string{"-replace=" + g.address()}, "still in use", "theirs")
	borrower.Set("delete=scsi5")
}

func (w *world) theyMakeAGuest() { w.theyMake(w.e.API.Get("/cluster/nextid").Int("")) }

// theyMake gives their guest the same surroundings as ours could have, so that only its identity tells it apart.
func (w *world) theyMake(id int) {
	g := w.e.CreateVM(id, fmt.Sprint("name=theirs-", id), "scsi0="+w.e.Storage+":1")
	g.Put("/firewall/options", "enable=1")
	g.Post("/firewall/rules", "type=in", "action=ACCEPT", "proto=tcp", "dport=22", "enable=1")
	w.e.API.Post("/cluster/ha/resources", fmt.Sprint("sid=vm:", id), "state=stopped", "max_restart=2")
	w.e.API.Put("/access/acl", fmt.Sprint("path=/vms/", id), "roles=PVEVMUser", "groups=team")
	w.e.Sim().Settle()
	w.theirs = append(w.theirs, id)
	w.tell("they make guest %d", id)
}

func (w *world) theyDelete(g harness.Guest) {
	if g.Status().Get("status") == "running" {
		g.Post("/status/stop")
		w.e.Sim().Settle()
	}
	w.e.API.Delete(g.Path(), "purge=1")
	w.tell("they delete guest %d", g.ID)
}

func (w *world) theyDeleteAGuest() {
	if len(w.theirs) > 0 {
		w.theyDelete(w.e.Guest(w.theirs[0]))
		w.theirs = w.theirs[1:]
	}
}

// theyTakeOverAnID deletes one of our guests. If the provider chose its id, a guest of theirs gets it.
func (w *world) theyTakeOverAnID() {
	g := w.anyGuest()
	ours := w.onServer(*g)
	w.theyDelete(ours)
	if delete(w.byHand, g.name); g.id == 0 {
		w.theyMake(ours.ID)
	}
}

func (w *world) theyAddToOurGuest() {
	g := w.anyGuest()
	if w.byHand[g.name] {
		return
	}
	ours := w.onServer(*g)
	w.e.API.Post("/cluster/backup", fmt.Sprint("id=theirs-", w.next()), "schedule=03:00", fmt.Sprint("vmid=", ours.ID))
	if g.isVM && !ours.Config().Has("scsi9") {
		ours.Post("/config", "scsi9="+w.e.Storage+":3")
	}
	if g.id != 0 {
		ours.Post("/firewall/aliases", "name=office", "cidr=192.0.2.7")
		w.e.API.Put("/access/acl", fmt.Sprint("path=/vms/", ours.ID), "roles=PVEAuditor", "groups=others")
		w.byHand[g.name] = true
	}
	w.tell("they add to %s", g.name)
}
