package file

import (
	"cmp"
	"context"
	"slices"

	"terraform.local/pve/proxmox/internal/contract"
	"terraform.local/pve/proxmox/internal/pve"
)

// The tasks that store a file.
const (
	taskDownload = "download"
	taskPull     = "ociregistrypull"
	taskUpload   = "imgcopy"
)

// trace shows that a file is a resource's own although its state does not stand for it: one that
// it had before, or one that it began to store without learning what came of it.
type trace struct {
	Node string `json:"node"`
	ID   string `json:"id"`
	// Kept is the stamp of a file that is known to be the resource's own.
	Kept Stamp `json:"kept,omitzero"`

	// The rest describes a transfer. Revision follows from its origin, and Before is the file that was there.
	Revision string `json:"revision,omitempty"`
	Before   Stamp  `json:"before,omitzero"`
	// Task is the type of its task. It is empty for SFTP, and once the transfer has ended.
	Task string `json:"task,omitempty"`
	// Sent is what is known of the new file: nothing if the node fetches it, and its time only at the end.
	Sent Stamp `json:"sent,omitzero"`

	// Unused is set by a refresh that found no guest to use a former file.
	Unused bool `json:"unused,omitempty"`
	// CutShort is set by one that found it in use, after a run was killed that may have been about to change that.
	CutShort bool `json:"cut_short,omitempty"`
}

func traceOf(t Target, kept Stamp) trace { return trace{Node: t.Node, ID: string(t.ID()), Kept: kept} }

func (tr trace) target() Target { return targetAt(tr.Node, tr.ID) }

// traces notes them by Manager.key, for the run after a kill, and for the second half of a replacement.
const traces contract.Note[trace] = "file"

// finding is what is stored under a name, and whose it is.
type finding struct {
	stamp  Stamp
	exists bool
	// ours holds for a file that the trace accounts for, and arrived for one that its transfer stored.
	ours, arrived bool
	// running has the transfer's tasks that have yet to end.
	running []pve.UPID
}

// examine holds what is stored against a trace, which may be empty.
func (m *Manager) examine(ctx context.Context, t Target, tr trace) (f finding, err error) {
	tasks, err := m.tasksOf(ctx, t, tr)
	if err != nil {
		return f, err
	}
	for _, task := range tasks {
		if task.Running() {
			f.running = append(f.running, task.UPID)
		}
	}
	if f.stamp, f.exists, err = m.Stat(ctx, t); err != nil || !f.exists {
		return f, err
	}
	f.arrived = tr.brought(f.stamp, tasks)
	f.ours = f.arrived || tr.Kept != Stamp{} && tr.Kept.sameFile(f.stamp)
	return f, nil
}

// brought reports whether a stored file is that of the trace's transfer.
func (tr trace) brought(stored Stamp, tasks []pve.OwnTask) bool {
	switch {
	case tr.Sent.Changed != 0:
		return tr.Sent.sameFile(stored)
	case tr.Revision == "" || tr.Before.sameFile(stored):
		return false
	case tr.Task == "":
		return tr.Sent.SameContent(stored)
	}
	return (tr.Task != taskUpload || tr.Sent.SameContent(stored)) && slices.ContainsFunc(tasks, func(task pve.OwnTask) bool {
		return task.Succeeded() && task.UPID.ID != trialOf(tr.target()).Name && task.Covers(stored.Changed)
	})
}

// settle is examine once the transfer has ended. With stop, it ends a download. An upload's copy would leave half a file.
func (m *Manager) settle(ctx context.Context, t Target, tr trace, stop bool) (f finding, err error) {
	m.client.Forget()
	err = pve.Poll(ctx, func() (bool, error) {
		f, err = m.examine(ctx, t, tr)
		for _, task := range f.running {
			if stop && task.Type != taskUpload {
				_ = m.client.StopTask(ctx, task) // It may have ended.
			}
		}
		return f.running == nil, err
	})
	return f, err
}

// tasksOf lists the login's tasks that may be the trace's transfer.
func (m *Manager) tasksOf(ctx context.Context, t Target, tr trace) (all []pve.OwnTask, _ error) {
	if tr.Task == "" {
		return nil, nil
	}
	defer m.client.Forget() // A task that has just ended has changed the storage's list.
	nodes, ids := []string{tr.Node}, []string{t.Name, trialOf(t).Name}
	if tr.Task == taskUpload { // It names no file, and runs on whichever node took the request.
		cluster, err := m.client.Resources(ctx)
		if err != nil {
			return nil, err
		}
		nodes, ids = cluster.OnlineNodeNames(), []string{""}
	}
	for _, node := range nodes {
		tasks, err := m.client.OwnTasks(ctx, node, tr.Task, ids...)
		if err != nil {
			return nil, err
		}
		all = append(all, tasks...)
	}
	return all, nil
}

// remember puts the traces of a private state among the notes, where a note is the newer of the two.
func (m *Manager) remember(ctx context.Context, rec record) {
	for _, tr := range rec.Traces {
		if _, found := m.trace(ctx, tr.target()); !found {
			traces.Put(m.run, m.key(ctx, tr.target()), tr)
		}
	}
}

func (m *Manager) trace(ctx context.Context, t Target) (trace, bool) {
	return traces.Get(m.run, m.key(ctx, t))
}

// without returns the record's traces of all files but one.
func (r record) without(t Target) []trace {
	return slices.DeleteFunc(slices.Clone(r.Traces), func(tr trace) bool { return tr.target() == t })
}

// awaits reports whether the record is of a creation that failed, so that only a trace can show the file to be its own.
func (r record) awaits(t Target) bool { return r.Stamp == Stamp{} && len(r.without(t)) < len(r.Traces) }

// traceFor returns all that shows the file in a state to be its own.
func (m *Manager) traceFor(ctx context.Context, t Target, rec record) trace {
	m.remember(ctx, rec)
	tr, found := m.trace(ctx, t)
	if !found {
		tr = traceOf(t, Stamp{})
	}
	tr.Kept = cmp.Or(rec.Stamp, tr.Kept)
	return tr
}

// lastTrace is traceFor for a file that the resource gives up. One that no refresh has stamped is taken as it is.
func (m *Manager) lastTrace(ctx context.Context, t Target, rec record) (tr trace, err error) {
	if tr = m.traceFor(ctx, t, rec); tr.Kept == (Stamp{}) && !rec.awaits(t) {
		tr.Kept, _, err = m.Stat(ctx, t)
	}
	return tr, err
}
