package guest_test

import (
	"encoding/json"
	"strings"
	"testing"
	"time"

	"terraform.local/pve/proxmox/e2e/engine"
	"terraform.local/pve/proxmox/internal/area/container"
	"terraform.local/pve/proxmox/internal/area/vm"
	"terraform.local/pve/proxmox/internal/engine/guest"
	"terraform.local/pve/proxmox/internal/pvesim"
)

// liveGuests boot and answer in the simulator. needsRestart is a number that cannot change while they run.
var liveGuests = map[string]struct {
	kind                 guest.Kind
	config, needsRestart string
}{
	"vm": {vm.Kind{}, `
		agent = true
		disks = { scsi0 = { storage = "local-lvm", import_from = "local:import/tiny-linux.qcow2" } }
		nics  = { net0 = { bridge = "vmbr0" } }`, "cores"},
	"container": {container.Kind{}, `
		os_template = "local:vztmpl/tiny-ct.tar.gz"
		tty         = 1
		root_disk   = { storage = "local-lvm", size = "1G" }
		nics        = { net0 = { bridge = "vmbr0", ipv4 = "192.0.2.7/24" } }`, "tty"},
}

const timeScale = 0.0002

func scaled(d time.Duration) time.Duration { return time.Duration(float64(d) * timeScale) }

func quickSim(t *testing.T) *pvesim.Sim {
	return pvesim.InProcess(t, pvesim.Options{TimeScale: timeScale})
}

func newVM(t *testing.T) *engine.Resource {
	return engine.New(t, quickSim(t), vm.Kind{}, liveGuests["vm"].config)
}

// foreignVolume makes a blank volume that belongs to no guest.
func foreignVolume(t *testing.T, sim *pvesim.Sim, name string) (id string) {
	t.Helper()
	reply := sim.MustCall(t, "POST", "/nodes/pve/storage/local-lvm/content", pvesim.Params{"vmid": "9999", "filename": "vm-9999-" + name, "size": "1G"})
	if err := json.Unmarshal(reply, &id); err != nil {
		t.Fatal(err)
	}
	return id
}

// expectFailure expects the plan to pass, and its apply to fail with all the words.
func expectFailure(t *testing.T, r *engine.Resource, words ...string) {
	t.Helper()
	err := r.TryApply(t.Context(), r.Plan())
	for _, word := range words {
		if err == nil || !strings.Contains(err.Error(), word) {
			t.Fatalf("want a failure with %q, got: %v", word, err)
		}
	}
}
