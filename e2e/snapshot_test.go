package e2e

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"terraform.local/pve/proxmox/e2e/harness"
	"terraform.local/pve/proxmox/internal/pvesim"
)

const goodSnapshot = "proxmox_snapshot.good"

func snapshotOf(name string, offset int, body string) string {
	return fmt.Sprintf("resource \"proxmox_snapshot\" %q {\n  vm_id = local.id + %d\n  name = %[1]q\n%[3]s\n}\n", name, offset, body)
}

// expectSnapshots expects exactly these "name: description".
func expectSnapshots(t *testing.T, g harness.Guest, want ...string) {
	t.Helper()
	var got []string
	for _, s := range g.Get("/snapshot").List("") {
		if s.Get("name") != "current" {
			got = append(got, strings.TrimSpace(s.Get("name")+": "+s.Get("description")))
		}
	}
	if slices.Sort(got); !slices.Equal(got, want) {
		t.Fatalf("guest %d has the snapshots %q, want %q", g.ID, got, want)
	}
}

func TestAccSnapshotIsTakenDescribedImportedAndDeleted(t *testing.T) {
	e := harness.New(t)
	vm := e.CreateVM(e.ID, "scsi0="+e.DirStorage+":1,format=qcow2")
	vm.Post("/snapshot", "snapname=theirs")
	e.Config(snapshotOf("good", 0, `description = "größe: 1\nsecond line\n"`) + snapshotOf("other", 0, "")).Converge()
	expectSnapshots(t, vm, "good: größe: 1\nsecond line", "other:", "theirs:")
	taken := e.State(goodSnapshot)

	e.Config(snapshotOf("good", 0, "")).Apply().ExpectActions(harness.Actions{goodSnapshot: harness.Update, "proxmox_snapshot.other": harness.Delete})
	expectSnapshots(t, vm, "good:", "theirs:")

	e.LoseState()
	e.Import(goodSnapshot, fmt.Sprint(e.ID, "/good"))
	e.State(goodSnapshot).ExpectSame(taken, "id", "created_at")
	e.ExpectEmptyPlan()
	e.Destroy()
	expectSnapshots(t, vm, "theirs:")
}

func TestSnapshotsFollowAVMAndAContainerThatMoved(t *testing.T) {
	e := harness.NewWith(t, pvesim.Options{Nodes: 2})
	vm, container := e.CreateVM(e.ID, "scsi0=shared:1,format=qcow2"), e.Guest(e.ID+1)
	vm.Post("/status/start")
	e.API.Post("/nodes/pve/lxc", fmt.Sprint("vmid=", container.ID), "ostemplate=local:vztmpl/tiny-ct.tar.gz", "rootfs=local-lvm:1", "unprivileged=1")
	e.Config(snapshotOf("good", 0, "include_memory = true") + snapshotOf("box", 1, `description = "one"`)).Apply()
	e.State(goodSnapshot).Expect("has_memory=true")

	vm.Post("/migrate", "target=pve2", "online=1")
	e.API.Delete(container.Path() + "/snapshot/box")
	container.Post("/migrate", "target=pve2")
	e.Edit("include_memory = true", "include_memory = true\ndescription = \"moved\"").Converge().
		ExpectActions(harness.Actions{goodSnapshot: harness.Update, "proxmox_snapshot.box": harness.Create})
	expectSnapshots(t, vm, "good: moved")
	expectSnapshots(t, container, "box: one")

	container.Remove()
	e.Destroy("-refresh=false")
	expectSnapshots(t, vm)
}

func TestAStrangersSnapshotIsLeftAlone(t *testing.T) {
	e := harness.New(t)
	vm := e.CreateVM(e.ID, "scsi0=local-lvm:1")
	e.Config(snapshotOf("good", 0, "")).Apply()
	taken := e.State(goodSnapshot).Get("created_at")
	e.Eventually("a later second", func() bool { return time.Now().UTC().Format(time.RFC3339) > taken })
	e.API.Delete(vm.Path() + "/snapshot/good")
	vm.Post("/snapshot", "snapname=good", "description=theirs")

	e.Plan().ExpectWarning("another snapshot has its name")
	e.Destroy("-refresh=false").ExpectWarning("left alone").ExpectNoWrites()
	e.ApplyFails("exists already", "import").ExpectNoWrites()
	expectSnapshots(t, vm, "good: theirs")
}

func TestSnapshotOutlastsALockAndALostReply(t *testing.T) {
	e := harness.New(t)
	vm := e.CreateVM(e.ID, "scsi0=local-lvm:1")
	e.CreateVM(e.ID+1, "scsi0=data:1,format=raw")
	path := fmt.Sprint(e.ID, "/snapshot")
	e.Sim().Inject(pvesim.Fault{Kind: pvesim.FailBefore, Method: "POST", Path: path, Message: "VM is locked (backup)"})
	e.Sim().Inject(pvesim.Fault{Kind: pvesim.DropAfter, Method: "POST", Path: path})
	e.Config(snapshotOf("good", 0, "")+snapshotOf("raw", 1, "")).ApplyFails("cannot take snapshots", "qcow2")
	expectSnapshots(t, vm, "good:")
	if got := e.Addresses(); !slices.Equal(got, []string{goodSnapshot}) {
		t.Fatalf("state holds %q", got)
	}
}

func TestAccASnapshotIsTakenAgainOfItsReplacedGuest(t *testing.T) {
	e := harness.New(t)
	e.Config(stoppedVM(`disks = { scsi0 = { storage = local.dir_storage, size = "1G", format = "qcow2" } }`) +
		strings.Replace(snapshotOf("good", 0, ""), "local.id + 0", web+".vm_id", 1)).Apply()
	e.Converge("-replace=" + web).ExpectActions(harness.Actions{web: harness.Replace, goodSnapshot: harness.Replace}).ExpectWarning("it will be deleted")
	expectSnapshots(t, e.Guest(e.ID), "good:")
}

func TestASnapshotIsNotLostToANewLabel(t *testing.T) {
	e := harness.New(t)
	e.Config(stoppedVM(fromImage) + strings.Replace(snapshotOf("good", 0, ""), "local.id + 0", web+".vm_id", 1)).Apply()
	e.Edit(`"proxmox_snapshot" "good"`, `"proxmox_snapshot" "better"`).ApplyFails("would be deleted and taken again", "moved {").ExpectNoWrites()

	// It goes with its guest anyway.
	e.Converge("-replace=" + web)
	expectSnapshots(t, e.Guest(e.ID), "good:")
}
