package main

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"terraform.local/pve/proxmox/internal/pvesim"
)

// workspace is a folder with a configuration, and its simulator. That runs in
// this process, so its CPU and memory are not counted.
type workspace struct {
	settings
	trial
	dir string
	sim *pvesim.Sim
	env []string
}

// newWorkspace returns a workspace to close, also beside an error.
func newWorkspace(s settings, t trial) (w *workspace, err error) {
	w = &workspace{settings: s, trial: t}
	if w.dir, err = os.MkdirTemp("", "bench-"); err != nil {
		return w, err
	}
	if t.scenario.name == mixed {
		s.sim.Nodes, s.sim.TimeScale = mixedNodes, mixedTimeScale
	}
	if w.sim, err = pvesim.New(s.sim); err != nil {
		return w, err
	}
	if err := errors.Join(w.sim.Listen("127.0.0.1:0"), t.provider.install(w.dir, t.scenario.config), w.makeTemplate()); err != nil {
		return w, err
	}
	id, secret, _ := strings.Cut(pvesim.Token, "=")
	w.env = append(slices.DeleteFunc(os.Environ(), func(v string) bool {
		return strings.HasPrefix(v, "PROXMOX_") || strings.HasPrefix(v, "PM_") || strings.HasPrefix(v, "TF_")
	}),
		"TF_CLI_CONFIG_FILE="+filepath.Join(w.dir, "cli.tfrc"), "TF_CLI_ARGS=-no-color", "TF_INPUT=0", "CHECKPOINT_DISABLE=1",
		fmt.Sprint("TF_VAR_size=", t.size), fmt.Sprint("TF_VAR_running=", w.runs()), fmt.Sprint("TF_VAR_agent=", s.agent || t.scenario.name == silent),
		"PROXMOX_VE_ENDPOINT="+w.sim.Endpoint(), "PROXMOX_VE_API_TOKEN="+pvesim.Token, "PROXMOX_VE_INSECURE=true",
		"PM_API_URL="+w.sim.Endpoint()+"/api2/json", "PM_API_TOKEN_ID="+id, "PM_API_TOKEN_SECRET="+secret)
	return w, nil
}

// runs reports whether the guests are started.
func (w *workspace) runs() bool {
	return w.scenario.name == silent || w.scenario.name != mixed && !w.stopped
}

func (w *workspace) makeTemplate() error {
	storage := "local-lvm"
	if len(w.sim.Nodes()) > 1 {
		storage = "shared"
	}
	_, created := w.sim.Call("POST", "/nodes/pve/qemu", pvesim.Params{
		"vmid": "900", "name": "template", "ostype": "l26", "scsihw": "virtio-scsi-single", "boot": "order=scsi0",
		"scsi0": storage + ":0,import-from=local:import/tiny-linux.qcow2", "ide2": storage + ":cloudinit", "net0": "virtio,bridge=vmbr0",
	})
	_, grown := w.sim.Call("PUT", "/nodes/pve/qemu/900/resize", pvesim.Params{"disk": "scsi0", "size": "4G"})
	_, converted := w.sim.Call("POST", "/nodes/pve/qemu/900/template", nil)
	return errors.Join(created, grown, converted)
}

func (w *workspace) close() {
	if w.sim != nil {
		w.sim.Close()
	}
	_ = os.RemoveAll(w.dir)
}
