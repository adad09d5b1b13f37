package core

import (
	"fmt"
	"time"

	"terraform.local/pve/proxmox/internal/pvesim/api"
)

// LockTimeout is how long PVE usually waits for a lock.
const LockTimeout = 10 * time.Second

// LockMode says whether others may hold a lock at the same time.
type LockMode bool

// The modes of a flock.
const (
	Exclusive LockMode = false
	Shared    LockMode = true
)

type fileLock struct {
	mode    LockMode
	holders int
	free    chan struct{}
}

// acquire takes a lock, waiting up to PVE's timeout. A worker may take a lock
// that it holds already. A nil release without an error means a timeout.
func (w *Worker) acquire(key string, mode LockMode, timeout time.Duration) (release func(), err error) {
	if w.held[key] {
		return func() {}, nil
	}
	deadline := time.Now().Add(w.Scaled(timeout))
	for waited := false; ; waited = true {
		lock := w.locks[key]
		if lock == nil {
			lock = &fileLock{mode: mode, free: make(chan struct{})}
			w.locks[key] = lock
		}
		if lock.holders == 0 || mode == Shared && lock.mode == Shared {
			lock.holders++
			w.held[key] = true
			return func() { w.release(key, lock) }, nil
		}
		if !waited {
			w.Logf("trying to acquire lock...")
		}
		if freed, err := w.Await(lock.free, time.Until(deadline)); !freed {
			return nil, err
		}
	}
}

func (w *Worker) release(key string, lock *fileLock) {
	delete(w.held, key)
	if lock.holders--; lock.holders == 0 {
		delete(w.locks, key)
		close(lock.free)
	}
}

// Flock takes a lock file on the worker's node. It scales timeout.
func (w *Worker) Flock(path string, mode LockMode, timeout time.Duration) (release func(), err error) {
	release, err = w.acquire(w.Node+":"+path, mode, timeout)
	switch {
	case err != nil:
		return nil, api.Failf("can't lock file '%s' - %v", path, err)
	case release == nil:
		return nil, api.Failf("can't lock file '%s' - got timeout", path)
	}
	return release, nil
}

// WithFlock runs fn holding a lock file.
func (w *Worker) WithFlock(path string, mode LockMode, timeout time.Duration, fn func() error) error {
	release, err := w.Flock(path, mode, timeout)
	if err != nil {
		return err
	}
	defer release()
	return fn()
}

// GuestLockFile is the lock file that guards a guest's configuration.
func GuestLockFile(kind GuestType, id int) string {
	if kind == LXC {
		return fmt.Sprintf("/run/lock/lxc/pve-config-%d.lock", id)
	}
	return fmt.Sprintf("/var/lock/qemu-server/lock-%d.conf", id)
}

// ClusterLock takes a cluster-wide lock, such as "file-user_cfg".
func (w *Worker) ClusterLock(name string) (release func(), err error) {
	if !w.Quorate() {
		_ = w.Sleep(w.Scaled(LockTimeout)) // It keeps trying for that long.
	}
	if !w.Quorate() {
		return nil, api.Failf("cfs-lock '%s' error: no quorum!", name)
	}
	if release, _ = w.acquire(name, Exclusive, LockTimeout); release == nil {
		return nil, api.Failf("cfs-lock '%s' error: got lock request timeout", name)
	}
	return release, nil
}

// WithClusterLock runs fn holding a cluster-wide lock.
func (w *Worker) WithClusterLock(name string, fn func() error) error {
	release, err := w.ClusterLock(name)
	if err != nil {
		return err
	}
	defer release()
	return fn()
}

// StorageLock takes the lock under which a storage's volumes are allocated and freed.
func (w *Worker) StorageLock(storage *Storage) (release func(), err error) {
	if storage.Shared() {
		return w.ClusterLock("storage-" + storage.ID)
	}
	return w.Flock("/var/lock/pve-manager/pve-storage-"+storage.ID, Exclusive, LockTimeout)
}

func (w *Worker) withStorageLock(storage *Storage, fn func() error) error {
	release, err := w.StorageLock(storage)
	if err != nil {
		return err
	}
	defer release()
	// An interrupted task must still be able to free what it allocated.
	_ = w.Sleep(w.Timing.Storage)
	return fn()
}
