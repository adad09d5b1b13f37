package guest_test

import (
	"testing"

	"terraform.local/pve/proxmox/e2e/engine"
	"terraform.local/pve/proxmox/internal/area/container"
	"terraform.local/pve/proxmox/internal/area/vm"
	"terraform.local/pve/proxmox/internal/pve"
	"terraform.local/pve/proxmox/internal/pvesim"
)

func TestTheDiskFromAnImageBootsFirst(t *testing.T) {
	const disks = `{ virtio0 = { storage = "local-lvm", import_from = "local:import/tiny-linux.qcow2" }, scsi1 = { storage = "data", size = "9G" } }`
	for name, before := range map[string]bool{"new": false, "diskless": true} {
		r := engine.New(t, quickSim(t), vm.Kind{}, `
			running = false
			nics    = { net0 = { bridge = "vmbr0" } }`)
		if before {
			r.Converge()
		}
		r.Set("disks", disks).Set("efi_disk", "{}").Converge()
		if g := r.Server(); g.Config["boot"] != "order=virtio0;net0" || !before && r.State.Get("efi_disk", "storage").Text() != "local-lvm" {
			t.Errorf("%s: boot is %q, and the EFI disk %q", name, g.Config["boot"], g.Config["efidisk0"])
		}
	}
}

func TestFirmwareGoesWithTheBootDiskAndIsModern(t *testing.T) {
	r := engine.New(t, quickSim(t), vm.Kind{}, `
		running  = false
		disks    = { sata0 = { storage = "local-lvm", size = "8G" } }
		cdroms   = { ide2 = { file = "local:iso/tiny.iso" } }
		efi_disk = {}
		tpm      = {}`)
	r.Converge()
	expectDrive(t, r, "efidisk0", "local-lvm:vm-100-disk-0", "efitype=4m")
	expectDrive(t, r, "tpmstate0", "local-lvm:vm-100-disk-2", "version=v2.0")
}

func TestOldFirmwareStaysAsItIs(t *testing.T) {
	r := newVM(t).Set("running", "false").Set("efi_disk", `{ type = "2m" }`).Set("tpm", `{ version = "v1.2" }`)
	r.Converge()
	if plan := r.Set("efi_disk", "{}").Set("tpm", "{}").Plan(); plan.Action != engine.None {
		t.Fatalf("deleting the lines planned %s", engine.Show(plan.State.Get("efi_disk")))
	}
	byHand(t, r, "POST", "config", pvesim.Params{"delete": "efidisk0"})
	r.Converge()
	expectDrive(t, r, "efidisk0", "efitype=2m")
}

func TestANewMountIsBackedUp(t *testing.T) {
	r := engine.New(t, quickSim(t), container.Kind{}, liveGuests["container"].config)
	r.Root = true
	r.Set("mounts.mp0", `{ size = "1G", path = "/a" }`).Converge()
	byHand(t, r, "PUT", "config", pvesim.Params{"mp1": "local-lvm:1,mp=/b"})
	r.Set("mounts.mp1", `{ path = "/b" }`).Set("mounts.mp2", `{ size = "1G", path = "/c" }`).Set("mounts.mp3", `{ volume = "/mnt/data", path = "/d" }`)
	plan := r.Plan()
	r.PlanUnknown(plan, "mounts.mp3.volume")
	r.Apply(plan)
	for slot, want := range map[string]bool{"mp0": true, "mp1": false, "mp2": true, "mp3": false} {
		if drive := pve.ParseProps(r.Server().Config[slot]); (drive.Get("backup") == "1") != want {
			t.Errorf("%s is %s", slot, drive)
		}
	}
}
