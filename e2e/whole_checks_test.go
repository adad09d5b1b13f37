package e2e

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"terraform.local/pve/proxmox/e2e/harness"
	"terraform.local/pve/proxmox/internal/pvesim"
)

// An observation is what a run must not lose or change.
type observation struct {
	// data has the id of each volume by the marker in it.
	data map[string]string
	// foreign describes the second party's guests and backup jobs.
	foreign string
}

// observe writes a marker into each volume that has none, except cloud-init data.
func (w *world) observe() observation {
	sim := w.e.Sim()
	sim.Settle()
	o := observation{data: map[string]string{}}
	for _, disk := range sim.Disks() {
		if slices.ContainsFunc(w.drives(), func(drive string) bool {
			return strings.HasPrefix(drive, disk.ID+",") && strings.Contains(drive, "serial=cidata")
		}) {
			continue
		}
		if disk.Marker == "" {
			disk.Marker = fmt.Sprint("data ", len(w.story), " ", disk.ID)
			check(w.t, sim.WriteMarker(disk.ID, disk.Marker))
		}
		o.data[disk.Marker] = disk.ID
	}
	for _, id := range w.theirs {
		g, exists := sim.Guest(id)
		if !exists {
			w.t.Fatalf("their guest %d is gone", id)
		}
		o.foreign += fmt.Sprintln(g)
		for line := range strings.Lines(surroundingsOf(w.e, w.e.Guest(id))) {
			if !strings.HasPrefix(line, "/cluster/backup") {
				o.foreign += line
			}
		}
	}
	for _, job := range w.e.API.Get("/cluster/backup").List("") {
		if strings.HasPrefix(job.Get("id"), "theirs") {
			o.foreign += fmt.Sprintln(job.Get("id"), job.Get("vmid"))
		}
	}
	return o
}

// drives returns the values in all guests' configs, each with a comma at its end.
func (w *world) drives() (values []string) {
	for _, g := range w.e.Sim().Guests() {
		for _, section := range []map[string]string{g.Config, g.Pending} {
			for _, text := range section {
				values = append(values, text+",")
			}
		}
	}
	return values
}

func (w *world) isAttached(volume string) bool {
	return slices.ContainsFunc(w.drives(), func(drive string) bool { return strings.HasPrefix(drive, volume+",") })
}

// expectNothingLost takes what the plans said, which must name each volume whose data is gone.
func (w *world) expectNothingLost(before observation, said string) {
	w.t.Helper()
	after := w.observe()
	for marker, volume := range before.data {
		if after.data[marker] == "" && (!strings.Contains(said, volume) || strings.Contains(said, volume+" keeps its data")) {
			w.t.Fatalf("the data in %s is gone, and the plan did not say so:\n%s", volume, said)
		}
	}
	if after.foreign != before.foreign {
		w.t.Fatalf("the second party had\n%s\nand has\n%s", before.foreign, after.foreign)
	}
}

func (w *world) onServer(g guestDesign) harness.Guest {
	w.t.Helper()
	named := slices.DeleteFunc(w.e.Sim().Guests(), func(other pvesim.Guest) bool { return other.Config["name"]+other.Config["hostname"] != g.name })
	if len(named) != 1 {
		w.t.Fatalf("%d guests are named %s", len(named), g.name)
	}
	return w.e.Guest(named[0].ID)
}

func (w *world) expectEqual(what, got, want string) {
	w.t.Helper()
	if got != want {
		w.t.Fatalf("%s is %q on the server, want %q", what, got, want)
	}
}

// expectTheDesign compares the server with the configuration, and looks for anything that is left over.
func (w *world) expectTheDesign() {
	w.t.Helper()
	sim := w.e.Sim()
	for _, g := range w.guests {
		w.expectGuest(g)
	}
	w.expectEqual("the number of guests", strconv.Itoa(len(sim.Guests())), strconv.Itoa(len(w.guests)+len(w.theirs)))
	left := []string{"local:import/disk.raw", "local:iso/" + w.isoFile()}
	for _, v := range w.volumes {
		left = append(left, volumeID(v.name))
	}
	for _, volume := range sim.Volumes() {
		isOurs := volume.Content == "images" || strings.Contains(volume.ID, "cidata") || strings.Contains(volume.ID, "tools-") || strings.Contains(volume.ID, "disk.raw")
		if at := slices.Index(left, volume.ID); at >= 0 {
			left = slices.Delete(left, at, at+1)
		} else if isOurs && (volume.Owner == 999999999 || !w.isAttached(volume.ID)) {
			w.t.Fatalf("%s is left over", volume.ID)
		}
	}
	w.expectEqual("what is missing", strings.Join(left, " "), "")
}

func (w *world) expectGuest(g guestDesign) {
	w.t.Helper()
	api := w.onServer(g)
	got, _ := w.e.Sim().Guest(api.ID)
	volumeIn := func(slot string) string { return strings.Split(got.Config[slot], ",")[0] }
	when := func(condition bool, text string) string { return map[bool]string{true: text}[condition] }
	expect := func(what, got, want string) {
		w.t.Helper()
		w.expectEqual(what+" of "+g.name, got, want)
	}
	expect("the id", strconv.Itoa(got.ID), strconv.Itoa(cmp.Or(g.id, got.ID)))
	expect("cores", cmp.Or(got.Config["cores"], "1"), strconv.Itoa(g.cores))
	expect("power, pending changes and notes", fmt.Sprint(got.Running, len(got.Pending), got.Config["description"]), fmt.Sprint(g.running, 0, ""))
	second, _ := w.e.Sim().Volume(volumeIn("scsi1") + volumeIn("mp0"))
	expect("the second disk's size", fmt.Sprint(second.Size), fmt.Sprint(g.disk*harness.GiB))
	if boot, _ := w.e.Sim().Volume(volumeIn("scsi0")); g.isVM {
		expect("the volume", volumeIn("scsi2"), when(g.volume != "", volumeID(g.volume)))
		expect("the ISO image", volumeIn("ide0"), when(g.hasISO, "local:iso/"+w.isoFile()))
		expect("the image", when(g.followsImage, boot.Origin), when(g.followsImage, fmt.Sprintf("%x", sha256.Sum256([]byte(w.imageData())))))
	}

	has := surroundingsOf(w.e, api)
	for text, wanted := range map[string]bool{
		"firewall/options enable=1": g.port != 0, "firewall/rules": g.port != 0, fmt.Sprintf("dport=%d ", g.port): g.port != 0,
		"ugid=team": g.acl, "/cluster/ha/resources max_restart=2": g.ha, "id=" + g.name + " ": g.job,
		"name=office": w.byHand[g.name], "ugid=others": w.byHand[g.name],
	} {
		if strings.Contains(has, text) != wanted {
			w.t.Fatalf("%s is to have %q: %t. It has:\n%s", g.name, text, wanted, has)
		}
	}
}
