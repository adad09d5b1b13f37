package guest

import (
	"errors"
	"maps"
	"strconv"
	"time"

	"terraform.local/pve/proxmox/internal/pvesim/api"
	"terraform.local/pve/proxmox/internal/pvesim/core"
)

// Kind is what sets VMs and containers apart. Start and Stop run with the guest's flock held.
type Kind interface {
	Type() core.GuestType
	// Slots lists the keys that hold disks, in PVE's order, without unusedN.
	Slots() []string
	// Options declares the keys of the configuration.
	Options() api.Schema
	// Tidy turns a section into what PVE reads after it has written it.
	Tidy(section api.Params, pending bool) error
	Stats(c *core.Cluster, g *core.Guest) core.GuestStats
	// Status adds the kind's own figures to a guest's status.
	Status(h *Handle, status api.Object, full bool)
	Start(h *Handle) error
	Stop(h *Handle, how Stop) error
	Migrate(h *Handle, m Migration) error
}

// record is a core.Guest's Detail.
type record struct {
	file File
	life Life
}

func recordOf(g *core.Guest) *record {
	stored, _ := g.Detail.(*record)
	return stored
}

// Stored returns a copy of a guest's file.
func Stored(g *core.Guest) File { return recordOf(g).file.clone() }

// Handle is a worker's view of one guest. Like PVE it edits a copy of the
// file, so a change that is not saved is lost.
type Handle struct {
	*core.Worker
	File
	Kind Kind
	ID   int
	// Entry is nil until the file is loaded.
	Entry *core.Guest
}

// For returns a handle that has not loaded the file.
func For(w *core.Worker, kind Kind, id int) *Handle {
	return &Handle{Worker: w, Kind: kind, ID: id, File: NewFile(api.Params{})}
}

// Opened makes a handler that first loads the request's guest.
func Opened(kind Kind, handle func(h *Handle, p api.Params) (any, error)) core.Handler {
	return func(r *core.Request) (any, error) {
		h := For(r.Worker, kind, r.VMID())
		if err := h.Load(); err != nil {
			return nil, err
		}
		return handle(h, r.Params)
	}
}

// Unopened makes a handler for the request's guest, which need not exist. It gets the other parameters.
func Unopened(kind Kind, handle func(h *Handle, p api.Params) (any, error)) core.Handler {
	return func(r *core.Request) (any, error) {
		h := For(r.Worker, kind, r.VMID())
		delete(r.Params, "node")
		delete(r.Params, "vmid")
		return handle(h, r.Params)
	}
}

// Other returns a handle for another guest of the same kind.
func (h *Handle) Other(id int) *Handle { return For(h.Worker, h.Kind, id) }

// Load reads the file afresh.
func (h *Handle) Load() (err error) {
	if h.Entry, err = h.Guest(h.Kind.Type(), h.ID); err == nil {
		h.File = Stored(h.Entry)
	}
	return err
}

// LoadUnlocked is Load, and fails if the configuration has a lock.
func (h *Handle) LoadUnlocked() error {
	if err := h.Load(); err != nil {
		return err
	}
	return h.CheckLock()
}

// Save writes the file.
func (h *Handle) Save() error {
	if err := h.checkConfigWritable(); err != nil {
		return err
	}
	for i, section := range h.Sections() {
		if err := h.Kind.Tidy(section, i == 1); err != nil {
			return err
		}
	}
	attached := h.Disks(h.Config)
	if h.Kind.Type() == core.QEMU {
		attached = append(attached, h.Disks(h.Pending)...)
	}
	maps.DeleteFunc(h.Config, func(key, value string) bool { return IsUnused(key) && Holds(attached, value) })
	stored := recordOf(h.Entry)
	stored.file = h.clone()
	h.Entry.Config = stored.file.Config
	return nil
}

func (h *Handle) checkConfigWritable() error {
	return FailIf(!h.Quorate(), "unable to open file '/etc/pve/nodes/%s/%s/%d.conf.tmp.1000' - Permission denied", h.Node, h.pick("qemu-server", "lxc"), h.ID)
}

// Register makes the guest exist, with the handle's file.
func (h *Handle) Register() error {
	if err := h.CheckUnusedID(h.ID); err != nil {
		return err
	}
	h.Entry = &core.Guest{ID: h.ID, Type: h.Kind.Type(), Node: h.Node, Detail: &record{}}
	if err := h.Save(); err != nil {
		return err
	}
	h.Guests[h.ID] = h.Entry
	return nil
}

// Claim takes an id with a configuration that holds only the lock "create".
func (h *Handle) Claim() error {
	const wait = 5 * time.Second
	h.File = NewFile(api.Params{"lock": "create"})
	return h.Flocked(core.Exclusive, wait, h.Register)
}

// Abandon removes the configuration of a guest that was never finished. ACLs stay.
func (h *Handle) Abandon() {
	if g := h.Guests[h.ID]; g != nil && g == h.Entry {
		for _, hook := range h.Hooks.GuestRemoved {
			hook(g, false)
		}
		delete(h.Guests, h.ID)
	}
}

func (h *Handle) pick(vm, container string) string {
	if h.Kind.Type() == core.LXC {
		return container
	}
	return vm
}

// Noun is "VM" or "CT".
func (h *Handle) Noun() string { return h.pick("VM", "CT") }

// TaskType names a task of this kind of guest, such as qmstart or vzstart.
func (h *Handle) TaskType(verb string) string { return h.pick("qm", "vz") + verb }

// IsRunning reports whether the guest runs on the worker's node. It needs no Load.
func (h *Handle) IsRunning() bool {
	g, err := h.Guest(h.Kind.Type(), h.ID)
	return err == nil && g.Running
}

// CheckLock fails if the configuration has a lock.
func (h *Handle) CheckLock() error {
	if h.Config.Bool("lock") {
		return api.Failf("%s is locked (%s)", h.Noun(), h.Config["lock"])
	}
	return nil
}

// Flocked runs fn holding the guest's flock.
func (h *Handle) Flocked(mode core.LockMode, timeout time.Duration, fn func() error) error {
	return h.WithFlock(core.GuestLockFile(h.Kind.Type(), h.ID), mode, timeout, fn)
}

// Locked runs fn holding the guest's flock, on a fresh copy of the file.
func (h *Handle) Locked(fn func() error) error {
	return h.Flocked(core.Exclusive, core.LockTimeout, func() error {
		if err := h.Load(); err != nil {
			return err
		}
		return fn()
	})
}

// SetLock writes a lock into the configuration, unless there is one.
func (h *Handle) SetLock(lock string) error {
	return h.Locked(func() error {
		if err := h.CheckLock(); err != nil {
			return err
		}
		h.Config["lock"] = lock
		return h.Save()
	})
}

// RemoveLock takes the lock out of the configuration.
func (h *Handle) RemoveLock() error {
	return h.Locked(func() error {
		delete(h.Config, "lock")
		return h.Save()
	})
}

// Spawn forks a task for the guest. Its handle has not loaded the file.
func (h *Handle) Spawn(taskType string, work func(h *Handle) error) *core.Task {
	return h.SpawnAs(taskType, strconv.Itoa(h.ID), work)
}

// SpawnAs is Spawn for a task whose id is not just the guest's.
func (h *Handle) SpawnAs(taskType, id string, work func(h *Handle) error) *core.Task {
	return h.Fork(taskType, id, func(w *core.Worker) error {
		if !w.FindNode(w.Node).Online {
			return core.ErrInterrupted
		}
		return work(For(w, h.Kind, h.ID))
	})
}

// SpawnLocked is Spawn for work that runs under Locked.
func (h *Handle) SpawnLocked(taskType string, work func(h *Handle) error) *core.Task {
	return h.Spawn(taskType, func(h *Handle) error { return h.Locked(func() error { return work(h) }) })
}

// SpawnHolding is Spawn for a handler that has set a lock in the configuration. The lock goes when the task
// ends, however that comes about, and undo runs if it has failed.
func (h *Handle) SpawnHolding(taskType string, work func(h *Handle) error, undo func()) *core.Task {
	task := h.Spawn(taskType, work)
	task.Finally = func() {
		if delete(h.Entry.Config, "lock"); task.Err != nil && undo != nil {
			undo()
		}
	}
	return task
}

// Need fails unless the caller has all the privileges on the guest.
func (h *Handle) Need(privileges ...string) error {
	return h.Check(core.GuestPath(h.ID), privileges...)
}

// NeedSpace fails unless the caller may allocate on a storage.
func (h *Handle) NeedSpace(storage string) error {
	return h.Check("/storage/"+storage, "Datastore.AllocateSpace")
}

// RootOnly fails if anyone but root sent one of the parameters.
func (h *Handle) RootOnly(p api.Params, names ...string) error {
	for _, name := range names {
		if p.Bool(name) && !h.IsRoot() {
			return api.BadParamf(name, "Only root may use this option.")
		}
	}
	return nil
}

// Note logs a failure that PVE prints and then ignores.
func (h *Handle) Note(err error) {
	if err != nil {
		h.Logf("%v", err)
	}
}

// Steps runs the steps until one fails.
func Steps(steps ...func() error) error {
	for _, step := range steps {
		if err := step(); err != nil {
			return err
		}
	}
	return nil
}

// First returns the first error. It suits checks that have no effects.
func First(errs ...error) error {
	for _, err := range errs {
		if err != nil {
			return err
		}
	}
	return nil
}

// FailIf is a plain failure if bad, else nil.
func FailIf(bad bool, format string, args ...any) error {
	if bad {
		return api.Failf(format, args...)
	}
	return nil
}

// Each applies fn to the items until it fails.
func Each[T any](items []T, fn func(T) error) error {
	for _, item := range items {
		if err := fn(item); err != nil {
			return err
		}
	}
	return nil
}

// On is the declared permission for privileges on the request's guest. One of them is enough.
func On(privileges ...string) core.Permission { return core.NeedAny("/vms/{vmid}", privileges...) }

// Problems is the 400 for the keys that could not be applied, or nil if there are none.
func Problems(reasons map[string]string) error {
	if len(reasons) == 0 {
		return nil
	}
	return api.BadParams(reasons)
}

// ErrStaysPending says that a change cannot be made while the guest runs. It is no failure.
var ErrStaysPending = errors.New("the change stays pending")

// Pluggable is nil if a change can be made while the guest runs, else ErrStaysPending.
func Pluggable(ok bool) error {
	if ok {
		return nil
	}
	return ErrStaysPending
}
