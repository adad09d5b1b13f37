package e2e

import (
	"fmt"
	"strconv"
	"strings"
	"testing"

	"terraform.local/pve/proxmox/e2e/harness"
)

// web is the address of the VM that webVM declares.
const web = "proxmox_vm.web"

// Public keys whose private halves were thrown away.
const (
	firstKey  = "ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIN6Vqp2eay5iUX6/7/qQl5M1qDrnrzBrkL63pPTuOkG2 ops1@example.com"
	secondKey = "ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAINmoQF1w2wIad8CqMRk5UZzFixSFlOaViSNEkGd1QZgQ ops2@example.com"
)

// namedVM declares a VM with the id local.id + offset.
func namedVM(name string, offset int, body string) string {
	return fmt.Sprintf("resource \"proxmox_vm\" %q {\n  vm_id = local.id + %d\n  name = %[1]q\n  node = local.node\n%[3]s\n}\n", name, offset, body)
}

// webVM declares the VM that most tests are about. Its id is e.ID.
func webVM(body string) string { return namedVM("web", 0, body) }

// stoppedVM is a webVM that never runs.
func stoppedVM(body string) string { return webVM("running = false\n" + body) }

// cloneOfGolden makes a VM a full clone of the template that goldenTemplate made.
const cloneOfGolden = "clone { vm_id = local.id + 9 }\n"

// runningVM is a webVM cloned from goldenTemplate, and has booted when the apply ends.
func runningVM(body string) string { return webVM(cloneOfGolden + "wait_for = \"agent\"\n" + body) }

// goldenTemplate makes a bootable template by hand: a 4G scsi0, a NIC, the agent, and any further params.
func goldenTemplate(e *harness.Env, params ...string) harness.Guest {
	g := e.CreateVM(e.ID+9, "name=golden-"+strconv.Itoa(e.ID), "agent=1", "ostype=l26", "scsihw=virtio-scsi-single",
		"scsi0="+e.Storage+":0,import-from="+e.Image, "net0=virtio,bridge="+e.Bridge, "boot=order=scsi0")
	g.Put("/resize", "disk=scsi0", "size=4G")
	if len(params) > 0 {
		g.Post("/config", params...)
	}
	g.Post("/template")
	return g
}

// box is the address of the container that boxContainer declares.
const box = "proxmox_container.box"

// namedContainer declares a container with the id local.id + offset.
func namedContainer(name string, offset int, body string) string {
	return strings.Replace(namedVM(name, offset, body), "proxmox_vm", "proxmox_container", 1)
}

// fromArchive makes a container from the template archive, with a 2G root disk.
const fromArchive = "os_template = local.os_template\nroot_disk {\n  storage = local.storage\n  size = \"2G\"\n}\n"

// boxContainer declares the container that stands beside webVM. Its id is e.ID + 1.
func boxContainer(body string) string { return namedContainer("box", 1, fromArchive+body) }

// goldenContainer makes a container template by hand, with the id e.ID + 8.
func goldenContainer(e *harness.Env, params ...string) harness.Guest {
	g := e.CreateContainer(e.ID+8, append(params, "hostname=golden-ct-"+strconv.Itoa(e.ID))...)
	g.Post("/template")
	return g
}

// cloneOfGoldenContainer makes a container a full clone of the template that goldenContainer made.
const cloneOfGoldenContainer = "clone { vm_id = local.id + 8 }\n"

// bothUpdated is a plan that changes webVM and boxContainer in place.
var bothUpdated = harness.Actions{web: harness.Update, box: harness.Update}

// check fails a test on an error of the simulator's own methods.
func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
