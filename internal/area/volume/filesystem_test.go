package volume_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"terraform.local/pve/proxmox/internal/area/areatest"
	"terraform.local/pve/proxmox/internal/area/volume"
	"terraform.local/pve/proxmox/internal/option"
	"terraform.local/pve/proxmox/internal/pvesim"
)

const (
	// dataID must never change: a run finds the volume of a killed one by it.
	dataID     = "local-lvm:vm-986600209-disk-1"
	ownerID    = 986600209
	makeUser   = "POST /nodes/pve/lxc vmid=101 ostemplate=local:vztmpl/tiny-ct.tar.gz rootfs=local-lvm:1"
	startUser  = "POST /nodes/pve/lxc/101/status/start"
	addZFS     = "POST /storage storage=tank type=zfspool pool=rpool/data content=images,rootdir"
	everything = "/nodes/pve/storage/local-lvm/content & /nodes/pve/storage/local/content & /nodes/pve/lxc"
)

func fileSystem(storage, size string) option.Value {
	return areatest.Value(fmt.Sprintf(`{"node": "pve", "storage": %q, "name": "data", "size": %q, "filesystem": true}`, storage, size))
}

func mount(id string) string { return "PUT /nodes/pve/lxc/101/config mp0=" + id + ",mp=/data" }

// expectWhole expects a file system that fills its volume and suits an unprivileged container, and no trace of its owner.
func expectWhole(t *testing.T, it *areatest.Instance, size option.Size) {
	t.Helper()
	id := it.State.Get("id").Text()
	if got, want := it.Sim.FileSystem(id), (pvesim.FileSystem{Size: int64(size), RootUID: 100000}); got != want {
		t.Errorf("%s has %+v, not %+v", id, got, want)
	}
	owner := it.State.Get("owner_id")
	for _, v := range it.Sim.Volumes() {
		if v.ID != id && strings.Contains(v.ID, owner.Text()) {
			t.Errorf("%s is left", v.ID)
		}
	}
	if _, exists := it.Sim.Guest(owner.Int()); exists {
		t.Errorf("guest %d is left", owner.Int())
	}
}

func TestLivesOfAFileSystem(t *testing.T) {
	areatest.Run(t, volume.Area(), []areatest.Life{{
		Name: "volume/file system", ID: "pve/" + dataID, At: everything,
		Least: `{"node": "pve", "storage": "local-lvm", "name": "data", "size": "1G", "filesystem": true}`, More: `{"size": "2G"}`,
		Facts: areatest.Facts(`"volid":"` + dataID + `" | "size":2147483648`),
	}})
}

func TestAFileSystemGrowsWhileItIsMounted(t *testing.T) {
	for _, storage := range []string{"local-lvm", "data", "tank"} {
		t.Run(storage, func(t *testing.T) {
			r := areatest.Simple(t)
			r.Admin(addZFS, makeUser, startUser)
			it := r.Resource("volume")
			it.Converge(fileSystem(storage, "1G"))
			expectWhole(t, it, option.GiB)
			id := it.State.Get("id").Text()
			r.Admin(mount(id))
			areatest.Must(0, r.Sim.WriteMarker(id, "kept"))

			writes := r.Writes(func() { it.Converge(fileSystem(storage, "3G")) })
			expectWhole(t, it, 3*option.GiB)
			if r.Sim.Marker(id) != "kept" || slices.ContainsFunc(writes, func(w string) bool { return strings.Contains(w, "/101/") }) {
				t.Errorf("it lost the data, or touched the container: %q", writes)
			}

			imported := r.Resource("volume")
			r.Quiet(imported.Import(id))
			imported.Settled(fileSystem(storage, "3G"))
		})
	}
}

func TestAFileSystemGrowsOnTheNodeThatHasItMounted(t *testing.T) {
	r := areatest.New(t, pvesim.Options{Nodes: 2}, areatest.AsToken)
	r.Admin("POST /storage storage=ceph type=rbd pool=rbd content=images,rootdir", areatest.MakeContainer)
	it := r.Resource("volume")
	it.Converge(fileSystem("ceph", "1G"))
	r.Admin("PUT /nodes/pve2/lxc/101/config mp0="+it.State.Get("id").Text()+",mp=/data", "POST /nodes/pve2/lxc/101/status/start")
	r.Connect(areatest.AsToken)
	it.Converge(fileSystem("ceph", "2G"))
	expectWhole(t, it, 2*option.GiB)
}

func TestAFileSystemThatLagsBehindItsVolumeFailsTheApply(t *testing.T) {
	r := areatest.Simple(t)
	it := r.Resource("volume")
	it.Converge(fileSystem("local-lvm", "1G"))
	r.Admin(makeUser, mount(dataID)+",ro=1")
	r.Sim.Inject(pvesim.Fault{Path: "/resize", Do: func() { r.Admin(startUser) }})
	r.Connect(areatest.AsToken)
	r.Says(it.Apply(fileSystem("local-lvm", "2G")), "ERROR", "but not its file system", "resize2fs")
	r.WroteNothing(func() {
		r.Says(it.Apply(fileSystem("local-lvm", "2G")), "ERROR", "container 101 has it mounted read-only")
	})

	r.Admin("POST /nodes/pve/lxc/101/status/stop")
	r.Quiet(it.Apply(fileSystem("local-lvm", "2G")))
	expectWhole(t, it, 2*option.GiB+4*option.MiB)
}

func TestALeftOwnerIsProtectedAndThenRemoved(t *testing.T) {
	for name, next := range map[string]option.Value{"growth taken back": fileSystem("local-lvm", "1G"), "destroy": option.Null()} {
		t.Run(name, func(t *testing.T) {
			r := areatest.Simple(t)
			it := r.Resource("volume")
			before := r.Look(everything)
			it.Converge(fileSystem("local-lvm", "1G"))
			r.Sim.Inject(pvesim.Fault{Kind: pvesim.FailBefore, Method: "PUT", Skip: 1, Message: "broken", Times: pvesim.Always})
			r.Says(it.Apply(fileSystem("local-lvm", "2G")), "ERROR", "may be left until the next apply")
			r.Sim.ClearFaults()
			if _, err := r.Try(fmt.Sprintf("DELETE /nodes/pve/lxc/%d force=1", ownerID)); err == nil {
				t.Fatal("the owner was destroyed by hand")
			}
			if diags := it.ApplyRun(t.Context(), it.PlanRun(next)); areatest.Failed(diags) {
				t.Fatal(areatest.Render(diags))
			}
			if !next.IsNull() {
				expectWhole(t, it, option.GiB)
			} else if after := r.Look(everything); after != before {
				t.Errorf("the server has\n%s\nand not\n%s", after, before)
			}
		})
	}
}

func TestAnotherGuestWithTheOwnersIDIsNeverTouched(t *testing.T) {
	r := areatest.Simple(t)
	it := r.Resource("volume")
	it.Converge(fileSystem("local-lvm", "1G"))
	squat := func() { r.Admin(strings.Replace(makeUser, "101", fmt.Sprint(ownerID), 1)) }
	r.Sim.Inject(pvesim.Fault{Path: "/upload", Do: squat})
	r.Says(it.Apply(fileSystem("local-lvm", "2G")), "ERROR", "already exists")
	r.Holds(fmt.Sprintf("/nodes/pve/lxc/%d/config", ownerID), "rootfs")
	r.Connect(areatest.AsToken)
	r.WroteNothing(func() { r.Says(it.Apply(fileSystem("local-lvm", "2G")), "ERROR", "has its owner_id") })
}

func TestAFileSystemIsDeclaredOnlyIfThereIsOne(t *testing.T) {
	r := areatest.Simple(t)
	it, plain := r.Resource("volume"), fileSystem("local-lvm", "1G").Without("filesystem")
	it.Converge(plain)
	id := it.State.Get("id").Text()
	r.Says(it.Apply(fileSystem("local-lvm", "1G")), "will not be formatted", "ERROR", "cannot be mounted")
	it.Settled(plain)

	areatest.Must(0, r.Sim.WriteMarker(id, "formatted by hand"))
	r.Admin(makeUser, mount(id), startUser)
	r.Connect(areatest.AsToken)
	r.Says(it.Plan(plain.With(option.Of("2G"), "size")).Diags, "ERROR", "Add filesystem = true")
	if diags := it.Apply(fileSystem("local-lvm", "2G")); areatest.Failed(diags) || r.Sim.FileSystem(id).Size != int64(2*option.GiB) {
		t.Fatalf("it has %+v: %s", r.Sim.FileSystem(id), areatest.Render(diags))
	}
	it.Settled(fileSystem("local-lvm", "2G"))
}

func TestASubvolOfTheFirstReleaseStaysAndGrows(t *testing.T) {
	const id = "tank:subvol-999999999-data"
	r := areatest.Simple(t)
	r.Admin(addZFS, "POST /nodes/pve/storage/tank/content vmid=999999999 filename=subvol-999999999-data format=subvol size=1G", makeUser, mount(id), startUser)
	config := areatest.Value(`{"node": "pve", "storage": "tank", "name": "data", "size": "1G", "format": "subvol"}`)
	it := r.Resource("volume")
	r.WroteNothing(func() { r.Says(it.Apply(config), "ERROR", "exists already", id) })

	r.Quiet(it.Import(id))
	it.State = it.State.With(option.Null(), "filesystem") // as release 0.1.0 left it
	it.Settled(config)
	it.Converge(config.With(option.Of("2G"), "size"))
	r.Holds("/nodes/pve/storage/tank/content", id, `"size":2147483648`)
}

func TestALoginThatHasOnlyAPoolMakesAndGrowsAFileSystem(t *testing.T) {
	r := areatest.Simple(t)
	r.Admin("POST /pools poolid=team", "POST /access/users userid=team@pve password=long-enough",
		"POST /access/roles roleid=Store privs=Datastore.Allocate,Datastore.AllocateSpace,Datastore.AllocateTemplate", "PUT /access/acl path=/storage users=team@pve roles=Store")
	const login = `"username": "team@pve", "password": "long-enough"`
	r.Connect(login)
	it := r.Resource("volume")
	r.WroteNothing(func() { r.Says(it.Apply(fileSystem("local-lvm", "1G")), "ERROR", "may not create its temporary owner") })

	r.Admin("POST /access/roles roleid=Own privs=VM.Allocate,VM.Audit,VM.Config.Disk,VM.Config.Options,VM.PowerMgmt", "PUT /access/acl path=/pool/team users=team@pve roles=Own")
	r.Connect(login)
	it.Converge(fileSystem("local-lvm", "1G"))
	it.Converge(fileSystem("local-lvm", "2G"))
	expectWhole(t, it, 2*option.GiB)
}

func TestThePlanRefusesAFileSystemThatCannotBeMade(t *testing.T) {
	r := areatest.Simple(t)
	r.Admin(addZFS, "POST /nodes/pve/storage/local-lvm/content vmid=500 filename=vm-500-disk-0 size=1G")
	const start = `{"node": "pve", "name": "data", "size": "1G", `
	r.Refuses("volume", start+`"storage": "data", "filesystem": true, "format": "qcow2"}`, "cannot hold a file system as qcow2")
	r.Refuses("volume", start+`"storage": "data", "format": "subvol"}`, "cannot hold a file system as subvol")
	r.Refuses("volume", start+`"storage": "tank", "filesystem": false, "format": "subvol"}`, "a subvol is a file system")
	r.Refuses("volume", start+`"storage": "local-lvm", "filesystem": true, "owner_id": 500}`, "vm-500-disk-0 has its owner_id")
	r.Quiet(r.Resource("volume").Plan(fileSystem("tank", "1G")).Diags)
	r.Refuses("volume", start+`"storage": "tank", "filesystem": true}`, "another resource of this plan creates it too")
}

// The fault sweep has no container that mounts the volume, so its owner never runs.
func TestGrowthUnderAMountIsFinishedAfterAnyFailedWrite(t *testing.T) {
	for _, call := range []string{"/status/start", "/config", "/resize", "/status/stop"} {
		for _, status := range []int{0, 500} { // a lost reply, and a failure that ends the apply
			t.Run(fmt.Sprint(call, status), func(t *testing.T) {
				r := areatest.Simple(t)
				it, grown := r.Resource("volume"), fileSystem("local-lvm", "2G")
				it.Converge(fileSystem("local-lvm", "1G"))
				r.Admin(makeUser, mount(dataID), startUser)
				fault := r.Sim.Inject(pvesim.Fault{Kind: pvesim.FailAfter, Path: call, Status: status, Match: pvesim.Request.IsWrite})
				if diags := it.ApplyRun(t.Context(), it.PlanRun(grown)); fault.Hits() != 1 || status == 0 && areatest.Failed(diags) {
					t.Fatalf("after %d faults: %s", fault.Hits(), areatest.Render(diags))
				}
				if diags := it.ApplyRun(t.Context(), it.PlanRun(grown)); areatest.Failed(diags) || !it.PlanRun(grown).IsEmpty() {
					t.Fatalf("the next run does not finish it: %s", areatest.Render(diags))
				}
				expectWhole(t, it, 2*option.GiB)
			})
		}
	}
}

func TestAFileSystemThatLaggedInAKilledRunCatchesUp(t *testing.T) {
	r := areatest.Simple(t)
	it := r.Resource("volume")
	it.Converge(fileSystem("local-lvm", "1G"))
	r.Admin(makeUser, mount(dataID))
	r.Sim.Inject(pvesim.Fault{Path: "/resize", Do: func() { r.Admin(startUser) }})
	r.Connect(areatest.AsToken)
	killed := *it
	r.Says(killed.Apply(fileSystem("local-lvm", "2G")), "but not its file system")

	r.Quiet(it.Apply(fileSystem("local-lvm", "2G")))
	expectWhole(t, it, 2*option.GiB+4*option.MiB)
}
