package pvesim_test

import (
	"crypto/tls"
	"crypto/x509"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/luthermonson/go-proxmox"

	"terraform.local/pve/proxmox/internal/pvesim"
)

// An outside client shares no assumption with this project's own.
func TestGoProxmoxCreatesResizesAndDeletesAVM(t *testing.T) {
	sim, ctx := pvesim.Start(t, pvesim.Options{}), t.Context()
	trust := &tls.Config{RootCAs: x509.NewCertPool()}
	trust.RootCAs.AppendCertsFromPEM([]byte(sim.CACertificate()))
	id, secret, _ := strings.Cut(pvesim.Token, "=")
	client := proxmox.NewClient(sim.Endpoint()+"/api2/json", proxmox.WithAPIToken(id, secret),
		proxmox.WithHTTPClient(&http.Client{Transport: &http.Transport{TLSClientConfig: trust}}))
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	finish := func(task *proxmox.Task, err error) {
		t.Helper()
		must(err)
		if must(task.Wait(ctx, time.Millisecond, time.Minute)); !task.IsSuccessful {
			t.Fatalf("%s ended with %q", task.UPID, task.ExitStatus)
		}
	}

	node, err := client.Node(ctx, pvesim.FirstNode)
	must(err)
	finish(node.NewVirtualMachine(ctx, 100,
		proxmox.VirtualMachineOption{Name: "memory", Value: 1024}, proxmox.VirtualMachineOption{Name: "scsi0", Value: "local-lvm:8"}))
	vm, err := node.VirtualMachine(ctx, 100)
	must(err)
	finish(vm.Start(ctx))
	finish(vm.ResizeDisk(ctx, "scsi0", "+2G"))

	vm, err = node.VirtualMachine(ctx, 100)
	must(err)
	if disk := vm.VirtualMachineConfig.SCSIs["scsi0"]; !vm.IsRunning() || disk != "local-lvm:vm-100-disk-0,size=10G" {
		t.Fatalf("the VM is %s and has scsi0 %q", vm.Status, disk)
	}
	finish(vm.Stop(ctx))
	finish(vm.Delete(ctx, nil))
	if guests, disks := sim.Guests(), sim.Disks(); len(guests)+len(disks) > 0 {
		t.Fatalf("left behind: %v %v", guests, disks)
	}
}
