package object_test

import (
	"context"
	"testing"
	"time"

	"github.com/hashicorp/terraform-plugin-go/tfprotov6"

	"terraform.local/pve/proxmox/internal/area/areatest"
	"terraform.local/pve/proxmox/internal/contract"
	"terraform.local/pve/proxmox/internal/engine/object"
	"terraform.local/pve/proxmox/internal/option"
	"terraform.local/pve/proxmox/internal/pvesim"
)

// snapshots is a collection below a node whose writes are tasks. Only reading one differs from the usual pattern.
type snapshots struct{ object.Endpoint }

func (snapshots) Read(ctx context.Context, c *object.Cluster, v option.Value) (option.Config, error) {
	return object.Endpoint{Path: "/nodes/{node}/qemu/100/snapshot/{name}", Name: "config"}.Read(ctx, c, v)
}

func snapshotOfVM(t *testing.T, upgraders ...contract.Upgrader) *areatest.Instance {
	r := areatest.New(t, pvesim.Options{Nodes: 2, TaskDuration: 50 * time.Millisecond}, areatest.AsToken, contract.Area{Resources: object.Resources(&object.Resource{
		Name: "mark", Noun: "Mark", Identity: object.Joined("/", "node", "name"), Upgraders: upgraders,
		Rows:  option.Rows{option.String("node").Required(), option.String("name").Required()},
		Store: snapshots{object.Endpoint{Path: "/nodes/{node}/qemu/100/snapshot", Param: "snapname", Name: "{name}"}},
	})})
	r.Admin("POST /nodes/pve2/qemu vmid=100")
	return r.Resource("mark")
}

func TestAWriteEndsWithItsTask(t *testing.T) {
	it, config := snapshotOfVM(t), areatest.Value(`{"node": "pve2", "name": "first"}`)
	it.Sim.FailTask("qmsnapshot", "no space left")
	it.Says(it.Apply(config), "ERROR", "Mark pve2/first: cannot create it", "no space left")
	it.Converge(config)
	it.Holds("/nodes/pve2/qemu/100/snapshot", `"name":"first"`)
	it.Sim.FailTask("qmdelsnapshot", "it is busy")
	it.Says(it.Destroy(), "ERROR", "it is busy")
	if it.Quiet(it.Destroy()); it.Look("/nodes/pve2/qemu/100/snapshot/first/config") != `"absent"` {
		t.Error("the destruction ended before its task")
	}
}

func TestATasksWarningsReachTheUser(t *testing.T) {
	it := snapshotOfVM(t)
	it.Sim.FailTask("qmdelsnapshot", "WARNINGS: 1")
	it.Converge(areatest.Value(`{"node": "pve2", "name": "first"}`))
	it.Says(it.Destroy(), "WARNING", "Mark pve2/first: its task ended with warnings")
}

func TestAValueInAPathStaysOneSegment(t *testing.T) {
	endpoint := object.Endpoint{Path: "/nodes/{node}/things", Name: "{name}"}
	if got, want := endpoint.At(areatest.Value(`{"node": "a/../{name}", "name": "b?c"}`)), "/nodes/a%2F..%2F%7Bname%7D/things/b%3Fc"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestEachOldStateRunsThroughTheUpgradersAfterIt(t *testing.T) {
	rename := func(from, to string) contract.Upgrader {
		return func(old option.Value) (option.Value, error) { return old.With(old.Get(from), to), nil }
	}
	it := snapshotOfVM(t, rename("host", "server"), rename("server", "node"))
	for _, server := range []tfprotov6.ProviderServer{it.Server, it.Server.FrameworkServer} {
		for version, attribute := range map[int64]string{100: "host", 101: "server", 102: "node"} {
			reply := it.UpgradeOn(server, version, `{"name": "first", "gone": [1], "`+attribute+`": "pve2"}`)
			it.Quiet(reply.Diags)
			it.Has(reply.State, `{"node": "pve2", "name": "first"}`)
		}
		it.Says(it.UpgradeOn(server, 103, `{}`).Diags, "ERROR")
		it.Says(it.UpgradeOn(server, 0, `{"id": "a"}`).Diags, "ERROR", "state rm")
	}
	it.Says(it.UpgradeOn(it.Server, 102, `{"name": ["first"]}`).Diags, "ERROR", "name holds a value of the wrong type")
}
