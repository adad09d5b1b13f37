package guest

import (
	"strconv"

	"terraform.local/pve/proxmox/internal/pvesim/core"
)

// SnapshotTimes returns when each of a guest's snapshots was taken, in Unix time.
func SnapshotTimes(g *core.Guest) map[string]int {
	times := map[string]int{}
	for name, snapshot := range recordOf(g).file.Snapshots {
		times[name] = snapshot.Int("snaptime")
	}
	return times
}

// Backdate sets the times of those of the snapshots that the guest has.
func Backdate(g *core.Guest, times map[string]int) {
	for name, snapshot := range recordOf(g).file.Snapshots {
		if taken, ok := times[name]; ok {
			snapshot["snaptime"] = strconv.Itoa(taken)
		}
	}
}
