package qemu

import (
	"cmp"
	"time"

	"terraform.local/pve/proxmox/internal/pvesim/api"
	"terraform.local/pve/proxmox/internal/pvesim/core"
	"terraform.local/pve/proxmox/internal/pvesim/guest"
)

// askConfig is the timeout of a shutdown that leaves it to the option startup.
const askConfig = -1

func powerRoutes(rt *core.Router) {
	const status = path + "/status"
	timeout, mayPower := api.Int().Min(0), guest.On("VM.PowerMgmt")
	post := func(verb string, params api.Schema, handle func(v vm, p api.Params) (any, error)) {
		if verb != "reboot" {
			params = params.With(api.Schema{"skiplock": flag})
		}
		rt.Post(status+"/"+verb, mayPower, params, unopened(handle))
	}
	guest.Index(rt, status, "subdir", "current", "start", "stop", "reset", "shutdown", "suspend", "reboot")
	rt.Get(status+"/current", guest.On("VM.Audit"), nil, opened(vm.currentStatus))
	rootsOnly := api.Schema{
		"force-cpu": text, "migratedfrom": api.Node(), "migration_network": text.Format(api.CIDR), "migration_type": choice("secure insecure"),
		"nets-host-mtu": text, "stateuri": text.MaxLen(128), "targetstorage": guest.StorageMapParam, "with-conntrack-state": flag, "skiplock": flag,
	}
	post("start", rootsOnly.With(api.Schema{"timeout": timeout, "machine": text.Props(machineKeys)}), func(v vm, p api.Params) (any, error) {
		if err := guest.First(v.RootOnly(p, guest.Keys(rootsOnly)...), v.CheckQuorum()); err != nil {
			return nil, err
		}
		return v.ForkStart(p.Bool("skiplock")).UPID, nil
	})
	post("stop", api.Schema{"timeout": timeout, "keepActive": flag, "migratedfrom": api.Node(), "overrule-shutdown": flag},
		func(v vm, p api.Params) (any, error) { return v.ForkStop(guest.Stop{}, p) })
	post("shutdown", api.Schema{"timeout": timeout, "keepActive": flag, "forceStop": flag}, func(v vm, p api.Params) (any, error) {
		how := guest.Stop{Clean: true, Timeout: p.IntOr("timeout", askConfig), Force: p.Bool("forceStop")}
		if v.isPaused() {
			if how.Timeout = 0; !how.Force {
				return nil, api.Failf("VM is paused - cannot shutdown")
			}
		}
		return v.ForkStop(how, p)
	})
	post("reboot", api.Schema{"timeout": timeout}, vm.reboot)
	post("reset", nil, func(v vm, p api.Params) (any, error) { return v.whileRunning("qmreset", p, vm.reset) })
	post("suspend", api.Schema{"todisk": flag, "statestorage": api.Storage().Requires("todisk")}, vm.suspend)
	post("resume", api.Schema{"nocheck": flag}, func(v vm, p api.Params) (any, error) {
		if v.Load() == nil && v.Config["lock"] == "suspended" {
			return v.task("qmresume", func(v vm) error { return v.Kind.Start(v.Handle) })
		}
		return v.whileRunning("qmresume", p, func(v vm) error {
			v.Life().Paused = false
			return nil
		})
	})
	rt.Put(path+"/sendkey", guest.On("VM.Console"), api.Schema{"key": text.Required(), "skiplock": flag},
		unopened(func(v vm, _ api.Params) (any, error) { return nil, v.checkRunning() }))
}

func (v vm) isPaused() bool { return v.Load() == nil && v.Life().Paused }

func (v vm) checkRunning() error {
	if v.Load() != nil {
		return v.NotOnNode()
	}
	return guest.FailIf(!v.IsRunning(), "VM %d not running", v.ID)
}

// whileRunning forks work on a VM that must be running and not locked.
func (v vm) whileRunning(taskType string, p api.Params, work func(v vm) error) (any, error) {
	if err := guest.First(v.RootOnly(p, "skiplock", "nocheck"), v.checkRunning()); err != nil {
		return nil, err
	}
	return v.task(taskType, func(v vm) error {
		if err := v.CheckLock(); err != nil && !p.Bool("skiplock") {
			return err
		}
		return guest.Steps(v.checkRunning, func() error { return work(v) })
	})
}

// reset restarts the system inside the same QEMU, so nothing that is pending applies.
func (v vm) reset() error {
	life := v.Life()
	life.Boots++
	life.Up = time.Now().Add(v.Scaled(bootTime))
	return nil
}

// reboot only shuts down. Root starts the VM again a moment later, in a task of its own.
func (v vm) reboot(p api.Params) (any, error) {
	if v.isPaused() {
		return nil, api.Failf("VM is paused - cannot shutdown")
	}
	return v.whileRunning("qmreboot", p, func(v vm) error {
		err := v.Kind.Stop(v.Handle, guest.Stop{Clean: true, Timeout: p.IntOr("timeout", askConfig)})
		if err == nil {
			v.After(v.Scaled(time.Second), func() { v.asRoot().ForkStart(false) })
		}
		return err
	})
}

func (v vm) asRoot() *guest.Handle {
	return guest.For(v.Cluster.Worker(v.Node, core.Root), kind{}, v.ID)
}

func (v vm) suspend(p api.Params) (any, error) {
	if !p.Bool("todisk") {
		return v.whileRunning("qmpause", p, func(v vm) error {
			v.Life().Paused = true
			return nil
		})
	}
	err := v.checkRunning()
	storage := p.Or("statestorage", v.stateStorage())
	if err := guest.First(err, guest.FailIf(v.UnderHA(), "Cannot suspend HA managed VM to disk"), v.Need("VM.Config.Disk"), v.NeedSpace(storage)); err != nil {
		return nil, err
	}
	return v.whileRunning("qmsuspend", p, func(v vm) error {
		if err := v.saveMemory(storage, "suspend-"+time.Now().Format(time.DateOnly), v.Config); err != nil {
			return err
		}
		guest.PowerOff(v.Entry, true)
		v.Config["lock"] = "suspended"
		return v.Save()
	})
}

// Stop powers the VM off and applies what is pending.
func (kind) Stop(h *guest.Handle, how guest.Stop) error {
	v := vm{h}
	if how.Clean {
		if how.Timeout == askConfig {
			how.Timeout = cmp.Or(guest.ReadProps(v.Config["startup"], "order").Int("down"), guest.ShutdownTimeout)
		}
		if agentEnabled(v.Config) && !v.Life().HasSystem && how.Timeout > 0 {
			v.Note(v.pingAgent())
		}
		off, err := v.AwaitShutdown(how.Wait())
		if err := guest.First(err, guest.FailIf(!off && !how.Force, "VM quit/powerdown failed - got timeout")); err != nil {
			return err
		}
	}
	if v.Entry.Running {
		guest.PowerOff(v.Entry, false)
		v.cleanUpLater()
	}
	if v.HasPending() {
		v.Note(v.applyPending())
	}
	return nil
}

// cleanUpLater is the node's reaction to QEMU's sudden exit. If the VM runs
// again by then, it holds the flock for half a minute, waiting for it to end.
func (v vm) cleanUpLater() {
	const patience = 30
	if v.Timing.Cleanup <= 0 {
		return
	}
	root := v.asRoot()
	v.After(v.Timing.Cleanup, func() {
		_ = root.Flocked(core.Exclusive, time.Minute, func() (err error) {
			for waited := 0; waited < patience && root.IsRunning() && err == nil; waited++ {
				err = root.Sleep(root.Scaled(time.Second))
			}
			return err
		})
	})
}
