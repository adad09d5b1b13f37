package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"terraform.local/pve/proxmox/internal/pvesim"
)

// workspace is a folder with a configuration, and its simulator. That runs in
// this process, so its CPU and memory are not counted.
type workspace struct {
	settings
	dir string
	sim *pvesim.Sim
	env []string
}

// measurement is what one command cost.
type measurement struct {
	requests, writes int
	wall, cpu        time.Duration
	memory           peaks
	// changes says that a plan was not empty.
	changes bool
}

// newWorkspace returns a workspace to close, also beside an error.
func newWorkspace(s settings, t trial) (w *workspace, err error) {
	w = &workspace{settings: s}
	if w.dir, err = os.MkdirTemp("", "bench-"); err != nil {
		return w, err
	}
	if w.sim, err = pvesim.New(s.sim); err != nil {
		return w, err
	}
	if err := errors.Join(w.sim.Listen("127.0.0.1:0"), t.provider.install(w.dir), w.makeTemplate()); err != nil {
		return w, err
	}
	id, secret, _ := strings.Cut(pvesim.Token, "=")
	w.env = append(slices.DeleteFunc(os.Environ(), func(v string) bool {
		return strings.HasPrefix(v, "PROXMOX_") || strings.HasPrefix(v, "PM_") || strings.HasPrefix(v, "TF_")
	}),
		"TF_CLI_CONFIG_FILE="+filepath.Join(w.dir, "cli.tfrc"), "TF_CLI_ARGS=-no-color", "TF_INPUT=0", "CHECKPOINT_DISABLE=1",
		fmt.Sprint("TF_VAR_size=", t.size), fmt.Sprint("TF_VAR_running=", t.runs(s)), fmt.Sprint("TF_VAR_agent=", s.agent || t.scenario == silent),
		"PROXMOX_VE_ENDPOINT="+w.sim.Endpoint(), "PROXMOX_VE_API_TOKEN="+pvesim.Token, "PROXMOX_VE_INSECURE=true",
		"PM_API_URL="+w.sim.Endpoint()+"/api2/json", "PM_API_TOKEN_ID="+id, "PM_API_TOKEN_SECRET="+secret)
	return w, nil
}

func (w *workspace) makeTemplate() error {
	_, created := w.sim.Call("POST", "/nodes/pve/qemu", pvesim.Params{
		"vmid": "900", "name": "template", "ostype": "l26", "scsihw": "virtio-scsi-single", "boot": "order=scsi0",
		"scsi0": "local-lvm:0,import-from=local:import/tiny-linux.qcow2", "ide2": "local-lvm:cloudinit", "net0": "virtio,bridge=vmbr0",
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

// measure runs the CLI. Its CPU time includes that of the providers, for which it waits.
func (w *workspace) measure(ctx context.Context, args ...string) (m measurement, err error) {
	ctx, cancel := context.WithTimeout(ctx, w.timeout)
	defer cancel()
	var output strings.Builder
	cmd := exec.CommandContext(ctx, w.cli, args...)
	cmd.Dir, cmd.Env, cmd.Stdout, cmd.Stderr = w.dir, w.env, &output, &output
	cmd.Cancel = func() error {
		for _, provider := range children(cmd.Process.Pid) { // They would outlive a killed CLI.
			if process, err := os.FindProcess(provider); err == nil {
				_ = process.Kill()
			}
		}
		return cmd.Process.Kill()
	}
	w.sim.Settle()
	w.sim.RefreshList()
	w.sim.ClearRequests()
	start := time.Now()
	if err := cmd.Start(); err != nil {
		return m, err
	}
	stop := watchMemory(cmd.Process.Pid)
	err = cmd.Wait()
	m = measurement{
		wall: time.Since(start), memory: stop(), cpu: cmd.ProcessState.UserTime() + cmd.ProcessState.SystemTime(),
		requests: len(w.sim.Requests()), writes: len(w.sim.Writes()), changes: args[0] == "plan" && cmd.ProcessState.ExitCode() == 2,
	}
	const most = 2000
	switch tail := output.String()[max(0, output.Len()-most):]; {
	case m.changes:
		log.Print("The plan is not empty. It ends:\n", tail)
	case err != nil:
		return m, fmt.Errorf("%w\n%s", errors.Join(err, ctx.Err()), tail)
	}
	return m, nil
}
