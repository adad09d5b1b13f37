package core

import (
	"slices"
	"strings"

	"terraform.local/pve/proxmox/internal/pvesim/api"
)

func (v VolumeName) isQcow2OnLVM() bool { return v.Storage.Type == "lvm" && v.Format == "qcow2" }

// HidesSize reports whether the worker's node cannot read a volume's size: that of a qcow2 image
// on thick LVM is in its header, which takes an active logical volume. One counts as active while a
// guest that runs on the node has it. PVE also leaves a new one active until the first stop or reboot.
func (w *Worker) HidesSize(v *Volume) bool {
	if !v.isQcow2OnLVM() {
		return false
	}
	for _, g := range w.Guests {
		for key, value := range g.Config {
			if g.Running && g.Node == w.Node && !strings.HasPrefix(key, "unused") && slices.Contains(strings.Split(value, ","), v.ID) {
				return false
			}
		}
	}
	return true
}

// LogicalVolumeSize is that of the logical volume around a qcow2 image, which has room for all its tables.
func (v *Volume) LogicalVolumeSize() int64 {
	const cluster, tableBytesPerCluster, headerClusters = 64 * api.KiB, 10, 4
	return api.RoundUp(v.Size+v.Size/cluster*tableBytesPerCluster+headerClusters*cluster, v.Storage.rules().unit)
}
