package engine

import (
	"fmt"
	"regexp"
	"strings"

	"terraform.local/pve/proxmox/internal/pvesim"
)

var volumeKey = regexp.MustCompile(`^((ide|sata|scsi|virtio|mp|unused)\d+|rootfs|efidisk0|tpmstate0)$`)

// Volumes returns the volume under each key of a guest, with its pending changes made. Media are left out.
func Volumes(g pvesim.Guest) map[string]string {
	volumes := map[string]string{}
	for _, config := range []map[string]string{g.Config, g.Pending} {
		for key, text := range config {
			volume, _, _ := strings.Cut(text, ",")
			if delete(volumes, key); volumeKey.MatchString(key) && strings.Contains(volume, ":") && !strings.Contains(volume, ":iso/") {
				volumes[key] = volume
			}
		}
	}
	return volumes
}

// HoldsData reports whether a key of the guest is attached and holds more than cloud-init's settings.
func HoldsData(g pvesim.Guest, key string) bool {
	text := g.Config[key] + g.Pending[key]
	return !strings.HasPrefix(key, "unused") && !strings.Contains(text, "cloudinit") && !strings.Contains(text, "cidata")
}

// Mark writes a marker of its own into each attached volume that has none, and returns all markers by key.
func (r *Resource) Mark() map[string]string {
	r.t.Helper()
	g, markers := r.Server(), map[string]string{}
	for key, volume := range Volumes(g) {
		if !HoldsData(g, key) {
			continue
		}
		if markers[key] = r.Sim.Marker(volume); !strings.HasPrefix(markers[key], "data ") {
			markers[key] = fmt.Sprintf("data %s %d", volume, len(r.Sim.Tasks())+len(r.Sim.Requests()))
			if err := r.Sim.WriteMarker(volume, markers[key]); err != nil {
				r.t.Fatalf("marking %s: %v", volume, err)
			}
		}
	}
	return markers
}

// ExpectData expects each key to hold the volume with its marker.
func (r *Resource) ExpectData(markers map[string]string) {
	r.t.Helper()
	volumes := Volumes(r.Server())
	for key, marker := range markers {
		if got := r.Sim.Marker(volumes[key]); got != marker {
			r.t.Fatalf("%s holds %q with the data %q, want %q\nwrites: %v", key, volumes[key], got, marker, last(r.Sim.Writes(), 12))
		}
	}
}

// ExpectNoOrphans expects that every volume belongs to some guest's config, that none is attached twice, and that no upload is left.
func ExpectNoOrphans(t TB, sim *pvesim.Sim) {
	t.Helper()
	var configs string
	for _, g := range sim.Guests() {
		configs += fmt.Sprintln(g.Config, g.Pending)
		attached := map[string]string{}
		for key, volume := range Volumes(g) {
			if other := attached[volume]; other != "" {
				t.Fatalf("guest %d has %s in both %s and %s", g.ID, volume, key, other)
			}
			attached[volume] = key
			if _, found := sim.Volume(volume); !found {
				t.Fatalf("%s of guest %d names %s, which does not exist", key, g.ID, volume)
			}
		}
	}
	for _, volume := range sim.Volumes() {
		if (volume.Content == "images" || strings.Contains(volume.ID, "cidata")) && !strings.Contains(configs, volume.ID) {
			t.Fatalf("%s belongs to no guest\nguests: %s\nwrites: %v", volume.ID, configs, last(sim.Writes(), 12))
		}
	}
}
