package guest

import (
	"cmp"
	"strconv"
	"strings"
	"time"

	"terraform.local/pve/proxmox/internal/pvesim/api"
	"terraform.local/pve/proxmox/internal/pvesim/core"
)

// ShutdownTimeout is how long PVE waits for a shutdown unless told otherwise.
const ShutdownTimeout = 60

// Stop says how to power a guest off.
type Stop struct {
	// Clean asks the system to shut down, and waits Timeout seconds for it.
	Clean   bool
	Timeout int
	// Force cuts the power when that time is over.
	Force bool
}

// Wait is the timeout as a duration.
func (s Stop) Wait() time.Duration { return time.Duration(s.Timeout) * time.Second }

// UnderHA reports whether power and migration requests go to the HA manager.
func (h *Handle) UnderHA() bool { return h.Hooks.HA.Managed(h.ID) }

// requestHA forks the task that passes "start" or "stop" to the HA manager. A stop has a timeout in seconds.
func (h *Handle) requestHA(verb string, timeout int) *core.Task {
	state, command := "started", "set "+h.resourceID()+" --state started"
	if verb == "stop" {
		state, command = "stopped", "crm-command stop "+h.resourceID()+" "+strconv.Itoa(timeout)
	}
	return h.Spawn("ha"+verb, func(h *Handle) error {
		h.Logf("Requesting HA %s for %s %d", verb, h.Noun(), h.ID)
		if verb == "stop" {
			LifeOf(h.Guests[h.ID]).HAStop = &Stop{Clean: timeout > 0, Timeout: timeout, Force: true}
		}
		return h.haCommand(command, h.Hooks.HA.Request(h.ID, state))
	})
}

func (h *Handle) resourceID() string { return strings.ToLower(h.Noun()) + ":" + strconv.Itoa(h.ID) }

// haCommand words a refusal as PVE does, which runs ha-manager: the cause is only in the log.
func (h *Handle) haCommand(arguments string, err error) error {
	h.Note(err)
	return FailIf(err != nil, "command 'ha-manager %s' failed: exit code 255", arguments)
}

// ForkStart starts the guest in a task, through HA if that manages it.
func (h *Handle) ForkStart(skipLock bool) *core.Task {
	if h.UnderHA() {
		return h.requestHA("start", 0)
	}
	return h.forkStart(skipLock)
}

func (h *Handle) forkStart(skipLock bool) *core.Task {
	return h.SpawnLocked(h.TaskType("start"), func(h *Handle) error {
		if h.IsTemplate() {
			return api.Failf("you can't start a %s if it's a template", h.pick("vm", "CT"))
		}
		if err := h.CheckLock(); err != nil && !skipLock && h.Config["lock"] != h.pick("suspended", "mounted") {
			return err
		}
		if h.IsRunning() {
			return api.Failf("%s %d already running", h.Noun(), h.ID)
		}
		return h.Kind.Start(h)
	})
}

// ForkStop powers the guest off in a task, through HA if that manages it.
func (h *Handle) ForkStop(how Stop, p api.Params) (any, error) {
	if err := h.RootOnly(p, "skiplock", "keepActive", "migratedfrom"); err != nil {
		return nil, err
	}
	switch {
	case !h.UnderHA():
		return h.forkStop(how, p).UPID, nil
	case p.Bool("overrule-shutdown"):
		return nil, api.BadParamf("overrule-shutdown", "Not applicable for HA resources.")
	}
	if how.Clean {
		return h.requestHA("stop", p.IntOr("timeout", ShutdownTimeout)).UPID, nil
	}
	return h.requestHA("stop", 0).UPID, nil
}

func (h *Handle) forkStop(how Stop, p api.Params) *core.Task {
	verb := "stop"
	if how.Clean {
		verb = "shutdown"
	}
	return h.Spawn(h.TaskType(verb), func(h *Handle) error {
		if p.Bool("overrule-shutdown") {
			h.abortShutdowns()
		}
		return h.Flocked(core.Exclusive, core.LockTimeout, func() error {
			if _, exists := h.Guests[h.ID]; exists && h.Load() == nil && !h.IsRunning() {
				return nil
			}
			if h.Entry == nil {
				return h.NotOnNode()
			}
			if err := h.CheckLock(); err != nil && !p.Bool("skiplock") {
				return err
			}
			return h.Kind.Stop(h, how)
		})
	})
}

// NotOnNode is how PVE reports a missing guest when it looks for its process.
func (h *Handle) NotOnNode() error {
	return api.Failf("unable to find configuration file for %s %d on node '%s'", h.Noun(), h.ID, h.Node)
}

func (h *Handle) abortShutdowns() {
	for _, task := range h.Tasks {
		mine := task.User == h.User || strings.HasPrefix(task.User, h.User+"!")
		if task.Type == h.TaskType("shutdown") && task.ID == strconv.Itoa(h.ID) && (mine || h.Can("/nodes/"+h.Node, "Sys.Modify")) {
			task.Interrupt()
		}
	}
}

// finishCreate does what start and ha-managed ask of a create. It does not wait for the start.
func (h *Handle) finishCreate(p api.Params) {
	if p.Bool("ha-managed") {
		state := "stopped"
		if p.Bool("start") {
			state = "started"
		}
		h.Note(h.Hooks.HA.Add(h.Entry, state))
	}
	if p.Bool("start") {
		h.ForkStart(false)
	}
}

// Driver is how the rest of the cluster acts on guests of one kind.
type Driver struct {
	Kind
	cluster *core.Cluster
}

// Setup makes a cluster know a kind of guest.
func Setup(c *core.Cluster, kind Kind) { c.Hooks.Drivers[kind.Type()] = Driver{kind, c} }

// Stats is what the status loop reports.
func (d Driver) Stats(g *core.Guest) core.GuestStats { return d.Kind.Stats(d.cluster, g) }

// Start forks the guest's start task.
func (d Driver) Start(w *core.Worker, g *core.Guest) *core.Task {
	return For(w, d.Kind, g.ID).forkStart(false)
}

// Stop forks a shutdown that ends by force, after the time that the request to HA named.
func (d Driver) Stop(w *core.Worker, g *core.Guest) *core.Task {
	how := *cmp.Or(LifeOf(g).HAStop, &Stop{Clean: true, Timeout: ShutdownTimeout, Force: true})
	LifeOf(g).HAStop = nil
	return For(w, d.Kind, g.ID).forkStop(how, nil)
}

// Migrate forks a migration as the HA manager does: live or with a restart, and with no storage map.
func (d Driver) Migrate(w *core.Worker, g *core.Guest, target string) *core.Task {
	return For(w, d.Kind, g.ID).forkMigration(Migration{Target: target, Params: api.Params{
		"online": strconv.Itoa(api.Flag(g.Type == core.QEMU)), "restart": "1", "with-local-disks": "1", "force": "1",
	}})
}

// PowerLost ends the guest's run.
func (Driver) PowerLost(_ *core.Cluster, g *core.Guest) { PowerOff(g, false) }
