package engine

import (
	"cmp"
	"crypto/rand"
	"fmt"
	"regexp"
	"slices"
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

// find returns the volume with an id that a guest can reach from its node.
func find(volumes []pvesim.Volume, g pvesim.Guest, id string) (pvesim.Volume, bool) {
	i := slices.IndexFunc(volumes, func(v pvesim.Volume) bool { return v.ID == id && (v.Node == "" || v.Node == g.Node) })
	if i < 0 {
		return pvesim.Volume{}, false
	}
	return volumes[i], true
}

// Mark writes a marker of its own into each attached volume that has none, and returns all markers by key.
func (r *Resource) Mark() map[string]string {
	r.t.Helper()
	g, stored, markers := r.Server(), r.cluster.Volumes(), map[string]string{}
	for key, id := range Volumes(g) {
		if !HoldsData(g, key) {
			continue
		}
		volume, _ := find(stored, g, id)
		if markers[key] = volume.Marker; !strings.HasPrefix(markers[key], "data ") {
			markers[key] = fmt.Sprintf("data %s %.6s", id, rand.Text())
			if err := r.cluster.WriteMarker(id, markers[key]); err != nil {
				r.t.Fatalf("marking %s: %v", id, err)
			}
		}
	}
	return markers
}

// ExpectData expects each key to hold the volume with its marker.
func (r *Resource) ExpectData(markers map[string]string) {
	r.t.Helper()
	g, stored := r.Server(), r.cluster.Volumes()
	for key, marker := range markers {
		id := Volumes(g)[key]
		if got, _ := find(stored, g, id); got.Marker != marker {
			r.t.Fatalf("%s holds %q with the data %q, want %q\nwrites: %v", key, id, got.Marker, marker, last(r.cluster.Writes(), 12))
		}
	}
}

// ExpectNoOrphans expects that every volume belongs to the config of some guest that can reach it, that none is attached
// twice, and that no upload is left.
func ExpectNoOrphans(t TB, cluster Cluster) {
	t.Helper()
	// configs has those of each node's guests, and all of them under "".
	configs, stored := map[string]string{}, cluster.Volumes()
	for _, g := range cluster.Guests() {
		configs[""] += fmt.Sprintln(g.Node, g.Config, g.Pending)
		configs[g.Node] += fmt.Sprintln(g.Config, g.Pending)
		attached := map[string]string{}
		for key, volume := range Volumes(g) {
			if other := attached[volume]; other != "" {
				t.Fatalf("guest %d has %s in both %s and %s", g.ID, volume, key, other)
			}
			attached[volume] = key
			if _, found := find(stored, g, volume); !found {
				t.Fatalf("%s of guest %d names %s, which does not exist on %s", key, g.ID, volume, g.Node)
			}
		}
	}
	for _, volume := range stored {
		if (volume.Content == "images" || strings.Contains(volume.ID, "cidata")) && !strings.Contains(configs[volume.Node], volume.ID) {
			t.Fatalf("%s (%s) belongs to no guest\nguests: %s\nwrites: %v", volume.ID, cmp.Or(volume.Node, "shared"), configs[""], last(cluster.Writes(), 12))
		}
	}
}
