package file

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"terraform.local/pve/proxmox/internal/contract"
	"terraform.local/pve/proxmox/internal/option"
)

type request = contract.Request[record]

type handler struct{}

func (handler) Label(v option.Value) string { return model{v}.label() }

func (handler) Create(ctx context.Context, req *request) (contract.Result, error) {
	m := model{req.Planned}
	warnings, err := m.write(ctx, managerOf(req.Run), &req.Private, m.Get("overwrite").Bool())
	switch {
	case errors.Is(err, ErrExists):
		return contract.Result{}, contract.Problem{Summary: m.label() + " exists already", Detail: "This resource did not create it, and has left it as it is. " + m.waysAround()}
	case err != nil && !errors.Is(err, ErrMayBeStored): // In state, a file that arrives after all is not taken for a stranger's.
		return contract.Result{}, contract.Failed(m.label()+" cannot be stored", err)
	}
	m.settleRevision(req, req.Private)
	return contract.Result{State: m.Value, Problems: warnings}, contract.Failed(m.label()+" cannot be stored", err)
}

func (handler) Update(ctx context.Context, req *request) (result contract.Result, err error) {
	m, rec := model{req.Planned}, req.Private
	if m.Get("size_bytes").IsUnknown() {
		rec = record{}
		result.Problems, err = m.write(ctx, managerOf(req.Run), &rec, true)
	} else if rec.Key == "" {
		_, err = m.identify(ctx, &rec)
	}
	if err == nil {
		m.settleRevision(req, rec)
		result.State, req.Private = m.Value, rec
	}
	return result, err
}

// identify notes in the record, and in the revision, what the origin is now.
func (m *model) identify(ctx context.Context, rec *record) (Identity, error) {
	if !m.hasOrigin() {
		return Identity{}, nil
	}
	id, err := m.origin().Identify(ctx)
	rec.Key = id.Key
	if m.followsURL() {
		// The next plan warns of a server that cannot be followed.
		rec.Version, _ = m.origin().Version(ctx)
	}
	return id, err
}

// settleRevision fills in a revision that the plan left unknown.
func (m *model) settleRevision(req *request, rec record) {
	switch {
	case !m.Get("revision").IsUnknown():
	case req.Prior.IsNull():
		m.set("revision", rec.firstRevision(req.Run, *m))
	default:
		m.set("revision", rec.revision())
	}
	publishStored(req, *m)
}

// write stores the file and fills in what the plan left unknown.
func (m *model) write(ctx context.Context, files *Manager, rec *record, overwrite bool) (contract.Problems, error) {
	id, err := m.identify(ctx, rec)
	if err != nil {
		return nil, err
	}
	if m.Get("id").IsUnknown() {
		var t Target
		if t.Content, t.Name, err = m.origin().Resolve(ctx, m.text("name"), m.contentType()); err != nil {
			return nil, err
		}
		m.setTarget(t)
	}
	rec.Stamp, err = files.Put(ctx, m.origin(), id, m.target(), overwrite)
	m.set("size_bytes", option.Of(rec.Stamp.Size))
	m.set("disks", option.ListOf())
	if err != nil {
		return nil, err
	}
	return m.readDisks(ctx, files), nil
}

func (m *model) readDisks(ctx context.Context, files *Manager) contract.Problems {
	disks, err := files.Disks(ctx, m.target())
	m.set("disks", option.TextsOf(disks...))
	if err != nil {
		return contract.Problems{{Summary: m.label() + ": its disks cannot be listed", Detail: err.Error()}}
	}
	return nil
}

func (handler) Read(ctx context.Context, req *request) (result contract.Result, _ error) {
	m, rec, files := model{req.Prior}, &req.Private, managerOf(req.Run)
	stored, exists, err := files.Stat(ctx, m.target())
	if err != nil {
		return result, err
	}
	if !exists {
		rec.carry(req.Run, m, m.Get("revision"))
		return result, nil
	}
	files.Claim(ctx, m.target())
	if rec.Stamp == (Stamp{}) {
		rec.Stamp = stored
	}
	// A state from another provider says what the file was made from. A local source may have changed since.
	if rec.Key == "" && m.Get("source").IsNull() {
		_, _ = m.identify(ctx, rec) // The plan reports an origin that cannot be used.
	}
	rec.Drifted = !rec.Stamp.SameContent(stored)
	m.set("size_bytes", option.Of(stored.Size))
	if len(m.Get("disks").Items()) == 0 {
		result.Problems = m.readDisks(ctx, files)
	}
	m.setTarget(m.target())
	result.State = m.Value
	return result, nil
}

func (handler) Delete(ctx context.Context, req *request) (contract.Problems, error) {
	m, files := model{req.Prior}, managerOf(req.Run)
	if m.Get("keep_on_destroy").Bool() {
		files.Claim(ctx, m.target())
		return nil, nil
	}
	changed, err := files.Remove(ctx, m.target(), req.Private.Stamp)
	if changed {
		return contract.Problems{{Summary: m.label() + " was not deleted", Detail: "It has been written again since this resource stored it, so it may be somebody else's."}}, nil
	}
	return nil, err
}

// Import reads "node/storage:type/name". The node may be left out where that is not ambiguous.
func (handler) Import(ctx context.Context, run *contract.Run, id string) (option.Value, error) {
	id = strings.TrimSpace(id)
	if node, volume, _ := strings.Cut(id, "/"); !strings.Contains(node, ":") && volume != "" {
		t, err := TargetOf(node, volume)
		return imported(t).Value, err
	}
	cluster, err := run.Client.Resources(ctx)
	if err != nil {
		return option.Null(), err
	}
	for _, node := range cluster.Nodes {
		if t, err := TargetOf(node.Name, id); err != nil || len(cluster.Nodes) == 1 || managerOf(run).Shared(ctx, t) {
			return imported(t).Value, err
		}
	}
	return option.Null(), fmt.Errorf("each node has its own copy of that storage. Name the node, as in %q", "NODE/"+id)
}
