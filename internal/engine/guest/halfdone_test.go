package guest_test

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	"terraform.local/pve/proxmox/internal/area/areatest"
	"terraform.local/pve/proxmox/internal/option"
	"terraform.local/pve/proxmox/internal/pvesim"
)

// halfDone is a guest on the first of three nodes, whose writes lose quorum on their way.
type halfDone struct {
	*areatest.Instance
	t *testing.T
	// form takes the size of the first disk, and more disks. second is one of those.
	form, second string
	// allocates is the method of the request that adds a disk.
	allocates string
}

func eachKindLosingQuorum(t *testing.T, test func(g halfDone)) {
	for kind, g := range map[string]halfDone{
		"vm": {
			form:   `{"vm_id": 100, "node": "pve", "running": false, "disks": {"scsi0": {"storage": "local-lvm", "size": %q} %s}}`,
			second: `, "scsi1": {"storage": "local-lvm", "size": "1G"}`, allocates: http.MethodPost,
		},
		"container": {
			form:   `{"vm_id": 100, "node": "pve", "running": false, "os_template": "local:vztmpl/tiny-ct.tar.gz", "root_disk": {"storage": "local-lvm", "size": %q} %s}`,
			second: `, "mounts": {"mp0": {"storage": "local-lvm", "size": "1G", "path": "/data"}}`, allocates: http.MethodPut,
		},
	} {
		t.Run(kind, func(t *testing.T) {
			g.t, g.Instance = t, areatest.New(t, pvesim.Options{Nodes: 3}, areatest.AsToken).Resource(kind)
			g.Converge(g.config("128M", ""))
			test(g)
		})
	}
}

func (g halfDone) config(size, more string) option.Value {
	return areatest.Value(fmt.Sprintf(g.form, size, more))
}

// fail applies a configuration while quorum goes during a request, and brings quorum back for a new run.
func (g halfDone) fail(config option.Value, method, path string) {
	g.t.Helper()
	g.CutOffDuring(method, path)
	g.Says(g.Apply(config), "ERROR", "quorum")
	g.SetNodeState("pve", pvesim.NodeUp)
	g.Connect(areatest.AsToken)
}

func (g halfDone) expectDisks(want ...string) {
	g.t.Helper()
	var got []string
	for _, disk := range g.Sim.Disks() {
		got = append(got, strings.TrimPrefix(disk.ID, "local-lvm:vm-100-"))
	}
	if !slices.Equal(got, want) {
		g.t.Fatalf("the volumes are %v, not %v", got, want)
	}
}

const firstDisk, secondDisk = "local-lvm:vm-100-disk-0", "local-lvm:vm-100-disk-1"

func TestAResizeThatWasNotSavedConverges(t *testing.T) {
	for _, size := range []string{"256M", "254M"} { // LVM rounds the second up.
		t.Run(size, func(t *testing.T) {
			eachKindLosingQuorum(t, func(g halfDone) {
				areatest.Must(0, g.Sim.WriteMarker(firstDisk, "data"))
				g.fail(g.config(size, ""), http.MethodPut, "/resize")
				g.Converge(g.config(size, ""))
				if g.Sim.Marker(firstDisk) != "data" {
					g.t.Error("the disk has lost its data")
				}
				if fs := g.Sim.FileSystem(firstDisk); g.Type.Name == "container" && fs.Size < int64(256*option.MiB) {
					g.t.Errorf("the file system has not grown: %+v", fs)
				}
			})
		})
	}
}

func TestADiskThatWasNotSavedIsFreed(t *testing.T) {
	for name, finish := range map[string]func(g halfDone){
		"before it is made again": func(g halfDone) {
			g.Says(g.Apply(g.config("128M", g.second)), "WARNING", secondDisk+" was deleted")
			g.Settled(g.config("128M", g.second))
			g.expectDisks("disk-0", "disk-1")
		},
		"with its guest": func(g halfDone) {
			g.Destroy()
			g.expectDisks()
		},
		"unless another guest has it": func(g halfDone) {
			g.Admin("POST /nodes/pve/qemu vmid=101 scsi0=" + secondDisk)
			g.Converge(g.config("128M", g.second))
			g.expectDisks("disk-0", "disk-1", "disk-2")
		},
		"unless another volume has its name": func(g halfDone) {
			g.Admin("DELETE /nodes/pve/storage/local-lvm/content/"+secondDisk, "POST /nodes/pve/storage/local-lvm/content vmid=100 filename=vm-100-disk-1 size=2G")
			g.Converge(g.config("128M", g.second))
			g.expectDisks("disk-0", "disk-1", "disk-2")
		},
	} {
		t.Run(name, func(t *testing.T) {
			eachKindLosingQuorum(t, func(g halfDone) {
				g.fail(g.config("128M", g.second), g.allocates, "/config")
				g.expectDisks("disk-0", "disk-1")
				finish(g)
			})
		})
	}
}

func TestAGuestThatADestroyLeftWithoutDisksIsReportedAndThenDestroyed(t *testing.T) {
	for name, destroy := range map[string]func(g halfDone){
		"by an apply, long ago": func(g halfDone) {
			g.fail(option.Null(), http.MethodDelete, "/100")
			g.Admin("POST /nodes/pve/qemu vmid=101")
			g.Admin(slices.Repeat([]string{"POST /nodes/pve/qemu/101/config cores=2"}, 50)...) // The cluster's list of tasks forgets it.
		},
		"by something that kept no record": func(g halfDone) {
			private := g.Private
			g.fail(option.Null(), http.MethodDelete, "/100")
			g.Private = private
		},
	} {
		t.Run(name, func(t *testing.T) {
			eachKindLosingQuorum(t, func(g halfDone) {
				destroy(g)
				g.Says(g.Plan(g.config("128M", "")).Diags, "WARNING", "has lost its disks", firstDisk, "-replace")
				g.Destroy()
				if _, exists := g.Sim.Guest(100); exists || !g.State.IsNull() {
					g.t.Error("the second destroy has not finished the job")
				}
			})
		})
	}
}
