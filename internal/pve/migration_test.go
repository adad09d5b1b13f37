package pve_test

import (
	"strings"
	"testing"

	"terraform.local/pve/proxmox/internal/pve"
	"terraform.local/pve/proxmox/internal/pvesim"
)

func TestAFailedMigrationsErrorLeadsWithItsCause(t *testing.T) {
	const path = "/nodes/pve/qemu/100"
	live := pve.Params{}.SetBool("online", true).SetBool("with-local-disks", true)
	for cause, c := range map[string]struct {
		drive   string
		request pve.Params
	}{
		"can't migrate local disk 'local:iso/tiny.iso': local cdrom image":                                      {"local:iso/tiny.iso,media=cdrom", live},
		"[pve2] VM 100 qmp command 'block-export-add' failed - Cannot export read-only node as writable":        {"local-lvm:1,ro=1", live},
		"storage migration for 'data:100/vm-100-cloudinit.qcow2' to storage 'local-lvm' failed - unsupported f": {"data:cloudinit", pve.Params{}.SetBool("online", true).Set("targetstorage", "local-lvm")},
		"storage migration for 'local-lvm:vm-100-cloudinit' to storage 'local-lvm' failed; volume ":             {"local-lvm:cloudinit", live},
	} {
		sim := pvesim.Start(t, pvesim.Options{Nodes: 2})
		client := newClient(t, pve.Config{Endpoint: sim.Endpoint(), APIToken: pvesim.Token, CACertificate: sim.CACertificate()})
		sim.MustCall(t, "POST", "/nodes/pve/qemu", pvesim.Params{"vmid": "100", "scsi1": c.drive})
		sim.MustCall(t, "POST", path+"/status/start", nil)
		sim.MustCall(t, "POST", "/nodes/pve2/storage/local-lvm/content", pvesim.Params{"vmid": "100", "filename": "vm-100-cloudinit", "size": "4M"})
		if _, err := client.Run(t.Context(), "POST", path+"/migrate", c.request.Set("target", "pve2")); err == nil || !strings.HasPrefix(err.Error(), "task qmigrate 100 on pve: "+cause) {
			t.Errorf("got %v, want it to start with %s", err, cause)
		}
	}
}
