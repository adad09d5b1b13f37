package qemu

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"terraform.local/pve/proxmox/internal/pvesim/api"
	"terraform.local/pve/proxmox/internal/pvesim/core"
	"terraform.local/pve/proxmox/internal/pvesim/guest"
)

// Stats is what the status loop reports of a VM.
func (kind) Stats(c *core.Cluster, g *core.Guest) core.GuestStats {
	stats := core.GuestStats{
		Name:      g.Config.Or("name", fmt.Sprintf("VM %d", g.ID)),
		CPUs:      float64(g.Config.IntOr("vcpus", min(maxCPUs(g.Config), c.FindNode(g.Node).CPUs))),
		MaxMemory: int64(memoryMiB(g.Config["memory"])) * api.MiB,
	}
	for _, key := range slices.Backward(bootDevices(g.Config)) {
		if d := guest.ReadDisk(key, g.Config[key]); isDrive(key) && g.Config.Has(key) && !d.IsCDROM() {
			stats.MaxDisk = d.Size()
		}
	}
	return stats
}

// Status adds what only VMs report. With full it asks QEMU too.
func (kind) Status(h *guest.Handle, status api.Object, full bool) {
	if h.Version >= core.PVE9 {
		status["memhost"] = status["mem"]
	}
	if h.Config.Bool("balloon") {
		status["balloon_min"], status["shares"] = int64(h.Config.Int("balloon"))*api.MiB, h.Config.IntOr("shares", 1000)
	}
	if len(guest.KeysOf(h.Config, "serial")) > 0 {
		status["serial"] = 1
	}
	if !full {
		return
	}
	if status["qmpstatus"] = status["status"]; h.Entry.Running {
		vm{h}.askQEMU(status)
	}
}

func (v vm) askQEMU(status api.Object) {
	life := v.Life()
	if life.Paused {
		status["qmpstatus"] = "paused"
	}
	status["running-qemu"], status["running-machine"] = emulators[v.Version].version, v.runningMachine(life.Booted)
	status["diskread"], status["diskwrite"] = 0, 0
	if memory := int64(memoryMiB(v.Config["memory"])) * api.MiB; life.Booted.BoolOr("balloon", true) {
		info := api.Object{"actual": memory, "max_mem": memory}
		if life.HasSystem && !time.Now().Before(life.Up) {
			info = zeros("major_page_faults minor_page_faults mem_swapped_in mem_swapped_out", info)
			info["total_mem"], info["free_mem"], info["last_update"], status["freemem"] = memory, memory/2, time.Now().Unix(), memory/2
		}
		status["balloon"], status["ballooninfo"] = memory, info
	}
	nics, drives := api.Object{}, api.Object{}
	for _, key := range guest.KeysOf(v.Config, "net") {
		nics[fmt.Sprintf("tap%di%s", v.ID, key[len("net"):])], status["nics"] = zeros("netin netout", api.Object{}), nics
	}
	for _, d := range v.Disks(v.Config) {
		figures := blockStatistics()
		if volume := v.FindVolume(d.Volume); volume != nil && volume.Origin != "" {
			figures["idle_time_ns"] = time.Since(v.Entry.Started).Nanoseconds()
		}
		drives[d.Key], status["blockstat"] = figures, drives
	}
}

func zeros(names string, object api.Object) api.Object {
	for name := range strings.FieldsSeq(names) {
		object[name] = 0
	}
	return object
}

func blockStatistics() api.Object {
	figures := zeros("wr_highest_offset", api.Object{"account_failed": true, "account_invalid": true, "timed_stats": []int{}})
	for operation := range strings.FieldsSeq("rd wr unmap zone_append flush") {
		zeros(fmt.Sprintf("%[1]s_operations %[1]s_total_time_ns failed_%[1]s_operations invalid_%[1]s_operations", operation), figures)
		if operation != "flush" {
			zeros(operation+"_bytes "+operation+"_merged", figures)
		}
	}
	return figures
}

func (v vm) currentStatus(api.Params) (any, error) {
	status := v.CurrentStatus()
	if v.Config.Has("vga") {
		vga := guest.ReadProps(v.Config["vga"], "type")
		if strings.HasPrefix(vga["type"], "virtio") || strings.HasPrefix(vga["type"], "qxl") {
			status["spice"] = 1
		}
		if status["clipboard"] = nil; vga.Has("clipboard") {
			status["clipboard"] = vga["clipboard"]
		}
	}
	if agentEnabled(v.Config) {
		status["agent"] = 1
	}
	return status, nil
}
