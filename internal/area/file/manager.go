package file

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"terraform.local/pve/proxmox/internal/contract"
	"terraform.local/pve/proxmox/internal/pve"
	"terraform.local/pve/proxmox/internal/sshfile"
)

// ErrExists is a file in the way that is not ours to overwrite.
var ErrExists = errors.New("a file of that name exists already, and this resource did not create it")

// ErrMayBeStored is a transfer whose end could not be learnt.
var ErrMayBeStored = errors.New("the file may be stored all the same")

// Stamp tells one stored file from a later one of the same name. The zero value
// stands for a file that has not been looked at yet.
type Stamp struct {
	Size    int64 `json:"size"`
	Changed int64 `json:"changed"`
	// SHA256 is known only for a snippet that was read over SFTP.
	SHA256 string `json:"sha256,omitempty"`
}

// SameContent reports whether nothing shows that the bytes differ.
func (s Stamp) SameContent(other Stamp) bool {
	return s.Size == other.Size && (s.SHA256 == other.SHA256 || s.SHA256 == "" || other.SHA256 == "")
}

// sameFile also asks that it was not written again. The API and SFTP report
// different times, which cannot be compared.
func (s Stamp) sameFile(other Stamp) bool {
	return s.SameContent(other) && (s.Changed == other.Changed || (s.SHA256 == "") != (other.SHA256 == ""))
}

// Manager stores and removes files for one run of the provider.
type Manager struct {
	client *pve.Client
	ssh    *sshfile.Pool // nil unless configured
	seen   sync.Map      // Target to *history
}

// history is what this run knows of one stored name. With create_before_destroy
// a file's old and new resource share it, and nothing else connects the two.
type history struct {
	sync.Mutex
	claimed bool // a resource in state stands for it
	written bool // this run stored it
}

// managerOf returns the run's one manager. Without SSH it cannot write snippets.
func managerOf(run *contract.Run) *Manager {
	return contract.Shared(run, func() *Manager {
		if run.SSH == nil {
			return &Manager{client: run.Client}
		}
		return &Manager{client: run.Client, ssh: sshfile.NewPool(*run.SSH)}
	})
}

// lock returns the target's history, locked.
func (m *Manager) lock(ctx context.Context, t Target) *history {
	if m.Shared(ctx, t) {
		t.Node = ""
	}
	entry, _ := m.seen.LoadOrStore(t, &history{})
	h, _ := entry.(*history)
	h.Lock()
	return h
}

// Shared reports whether every node sees the same file under the target's id.
func (m *Manager) Shared(ctx context.Context, t Target) bool {
	storage, _, err := m.client.Storage(ctx, t.Node, t.Storage)
	return err == nil && storage.Shared
}

// Claim records that the file belongs to a resource in state, so that the
// resource's replacement may overwrite it.
func (m *Manager) Claim(ctx context.Context, t Target) {
	h := m.lock(ctx, t)
	defer h.Unlock()
	h.claimed = true
}

// Taken reports whether a file that no resource has claimed is in the way.
func (m *Manager) Taken(ctx context.Context, t Target) (bool, error) {
	h := m.lock(ctx, t)
	defer h.Unlock()
	if h.claimed {
		return false, nil
	}
	_, found, err := m.Stat(ctx, t)
	return found, err
}

// Stat looks at a stored file.
func (m *Manager) Stat(ctx context.Context, t Target) (Stamp, bool, error) {
	if m.overSFTP(t) {
		return m.statSnippet(ctx, t)
	}
	volume, found, err := m.client.Volume(ctx, t.Node, t.ID(), t.Content)
	if errors.Is(err, pve.ErrNotFound) {
		return Stamp{}, false, nil
	}
	if err == nil && !found && t.Content == pve.ContentSnippets {
		// The API hides snippets from those who may not delete them.
		if held, _ := m.client.Permissions(ctx); held.Allows("/storage/"+t.Storage, "Datastore.Allocate") != pve.Allowed {
			err = fmt.Errorf("seeing snippets needs Datastore.Allocate on /storage/%s, or the provider's ssh block", t.Storage)
		}
	}
	return Stamp{Size: volume.Size, Changed: volume.Created}, found, err
}

// Put stores the file that o.Identify described as id. Unless overwrite is set,
// it refuses with ErrExists to replace one that is not claimed. A failed
// transfer leaves the old file as it was.
func (m *Manager) Put(ctx context.Context, o Origin, id Identity, t Target, overwrite bool) (Stamp, error) {
	m.client.Forget()
	if err := m.CheckTarget(ctx, o, t); err != nil {
		return Stamp{}, err
	}
	h := m.lock(ctx, t)
	defer h.Unlock()
	_, exists, err := m.Stat(ctx, t)
	if err != nil {
		return Stamp{}, err
	}
	if exists && !overwrite && (!h.claimed || h.written) {
		return Stamp{}, ErrExists
	}
	err = m.transfer(ctx, o, id, t, exists)
	switch failure, _ := errors.AsType[*pve.Error](err); {
	case errors.Is(err, pve.ErrAlreadyExists):
		return Stamp{}, ErrExists
	case errors.Is(err, pve.ErrOutcomeUnknown) && !failure.Task.IsZero():
		return Stamp{}, errors.Join(err, ErrMayBeStored)
	case err != nil:
		return Stamp{}, err
	}
	h.written = true
	ctx, cancel := pve.CleanupContext(ctx)
	defer cancel()
	// The file is stored, so this is no failure: the next refresh stamps it.
	stamp, _, _ := m.Stat(ctx, t)
	return stamp, nil
}

// Remove deletes the file that has the stamp. One that somebody has written
// since is theirs: it stays, and changed is true.
func (m *Manager) Remove(ctx context.Context, t Target, ours Stamp) (changed bool, err error) {
	h := m.lock(ctx, t)
	defer h.Unlock()
	if h.written {
		return false, nil
	}
	m.client.Forget()
	stored, exists, err := m.Stat(ctx, t)
	switch {
	case err != nil || !exists:
		return false, err
	case ours != Stamp{} && !ours.sameFile(stored):
		// If this is half of a replacement, the user has asked for a new copy.
		h.claimed = true
		return true, nil
	case m.overSFTP(t):
		return false, m.removeSnippet(ctx, t)
	}
	return false, m.client.DeleteVolume(ctx, t.Node, t.ID())
}
