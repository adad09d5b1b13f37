package volume_test

import (
	"testing"

	"terraform.local/pve/proxmox/internal/area/areatest"
	"terraform.local/pve/proxmox/internal/option"
	"terraform.local/pve/proxmox/internal/pvesim"
)

func disk(storage, size string) option.Value { return fileSystem(storage, size).Without("filesystem") }

// expectOnly expects the volume at its size, with no guest and no other disk beside it.
func expectOnly(t *testing.T, it *areatest.Instance, size option.Size) {
	t.Helper()
	if all := it.Sim.Disks(); len(all) != 1 || all[0].ID != it.State.Get("id").Text() || all[0].Size != int64(size) || len(it.Sim.Guests()) > 0 {
		t.Errorf("the server has %+v and %+v", all, it.Sim.Guests())
	}
}

func TestAnUnattachedVolumeGrowsAtOnce(t *testing.T) {
	for _, storage := range []string{"local-lvm", "data", "tank", "butter"} {
		for kind, config := range map[string]func(string, string) option.Value{"disk": disk, "file system": fileSystem} {
			t.Run(storage+" "+kind, func(t *testing.T) {
				r := areatest.Simple(t)
				r.Admin(addZFS, addBtrfs)
				it := r.Resource("volume")
				it.Converge(config(storage, "1G"))
				it.Converge(config(storage, "3G"))
				expectOnly(t, it, 3*option.GiB)
			})
		}
	}
}

func TestAVolumeThatBtrfsDoesNotListIsKeptAndGrown(t *testing.T) {
	r := areatest.Simple(t)
	r.Admin(addBtrfs)
	it := r.Resource("volume")
	for _, size := range []string{"1G", "3G"} {
		it.Converge(disk("butter", size).With(option.Of("pg.data"), "name"))
	}
	expectOnly(t, it, 3*option.GiB)
}

func TestThePlanRefusesASubvolOnBtrfs(t *testing.T) {
	r := areatest.Simple(t)
	r.Admin(addBtrfs)
	r.Refuses("volume", `{"node": "pve", "storage": "butter", "name": "data", "size": "1G", "format": "subvol"}`, "cannot hold a file system as subvol")
}

func TestAGrowthThatTheFirstReleaseNotedIsMade(t *testing.T) {
	for name, size := range map[string]string{"still to be made": "1G", "made, and the note left": "3G"} {
		t.Run(name, func(t *testing.T) {
			r := areatest.Simple(t)
			it := r.Resource("volume")
			it.Converge(disk("local-lvm", size))
			r.Admin("POST /nodes/pve/storage/local-lvm/content vmid=999999999 filename=vm-999999999-data.grow-to-3G size=1M")
			it.State = it.State.With(option.Of("3G"), "size")
			r.Says(it.ApplyRun(t.Context(), it.PlanRun(disk("local-lvm", "3G"))), "grow-to-3G will be deleted")
			expectOnly(t, it, 3*option.GiB)
			it.Settled(disk("local-lvm", "3G"))
		})
	}
}

func TestADiskGrowsThoughAChangeOfItsSlotIsPending(t *testing.T) {
	const id = "local-lvm:vm-999999999-data"
	for name, c := range map[string][2]string{"option": {"scsi1=" + id, "scsi1=" + id + ",ssd=1"}, "attachment": {"cores=1", "sata1=" + id}} {
		t.Run(name, func(t *testing.T) {
			r := areatest.Simple(t)
			it := r.Resource("volume")
			it.Converge(disk("local-lvm", "1G"))
			r.Admin(areatest.MakeVM+" "+c[0], "POST /nodes/pve/qemu/100/status/start", "PUT /nodes/pve/qemu/100/config "+c[1])
			r.Connect(areatest.AsToken)
			it.Converge(disk("local-lvm", "2G"))
			r.Admin("POST /nodes/pve/qemu/100/status/stop", "POST /nodes/pve/qemu/100/status/start")
			r.Holds("/nodes/pve/qemu/100/config", id+",size=2G")
		})
	}
}

// The login has the roles of the permissions guide of release 0.1.0, and what a volume took then.
func TestALoginThatHasOnlyAPoolGrowsAndMovesADisk(t *testing.T) {
	r := areatest.New(t, pvesim.Options{Nodes: 2}, areatest.AsToken)
	r.Admin("POST /pools poolid=team", "POST /access/users userid=team@pve password=long-enough", "PUT /access/acl path=/storage/local-lvm users=team@pve roles=PVEDatastoreAdmin")
	const login = `"username": "team@pve", "password": "long-enough"`
	r.Connect(login)
	it := r.Resource("volume")
	it.Converge(disk("local-lvm", "1G"))
	r.WroteNothing(func() { r.Says(it.Apply(disk("local-lvm", "2G")), "ERROR", "may not create its temporary owner") })

	r.Admin("POST /access/roles roleid=TerraformGuests privs=VM.Allocate,VM.Audit,VM.Clone,VM.Migrate,VM.PowerMgmt,VM.GuestAgent.Audit,VM.Config.CDROM,"+
		"VM.Config.Cloudinit,VM.Config.CPU,VM.Config.Disk,VM.Config.HWType,VM.Config.Memory,VM.Config.Network,VM.Config.Options,Pool.Audit",
		"PUT /access/acl path=/pool/team users=team@pve roles=TerraformGuests")
	r.Connect(login)
	it.Converge(disk("local-lvm", "2G"))
	if diags := it.Apply(disk("local-lvm", "3G").With(option.Of("pve2"), "node")); areatest.Failed(diags) {
		t.Fatal(areatest.Render(diags))
	}
	expectOnly(t, it, 3*option.GiB)
	r.Holds("/nodes/pve2/storage/local-lvm/content", "vm-999999999-data")
}
