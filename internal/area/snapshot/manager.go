package snapshot

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"time"

	"terraform.local/pve/proxmox/internal/engine/guest"
	"terraform.local/pve/proxmox/internal/option"
	"terraform.local/pve/proxmox/internal/pve"
)

// Manager reads and changes snapshots.
type Manager struct{ Client *pve.Client }

// entry is a snapshot in a guest's list.
type entry struct {
	Name        string
	Description pve.Text
	SnapTime    pve.Int
	VMState     pve.Bool
	// SnapState is set while the snapshot is being taken or deleted, and if that failed half way.
	SnapState string
}

func (e entry) createdAt() option.Value {
	return option.Of(time.Unix(int64(e.SnapTime), 0).UTC().Format(time.RFC3339))
}

// is tells the snapshot in a state from a later one of its name, which may be another guest's.
func (e entry) is(state option.Value) bool {
	return state.Get("created_at").IsNull() || e.createdAt().Equal(state.Get("created_at"))
}

func (e entry) into(state option.Value) option.Value {
	description := Rows.Find("description").Keep(state.Get("description"), option.Of(strings.TrimRight(string(e.Description), "\n")))
	return state.With(description, "description").With(option.Of(bool(e.VMState)), "has_memory").With(e.createdAt(), "created_at")
}

func path(g pve.Guest, parts ...string) string {
	return pve.GuestPath(g.Node, g.Type, g.ID, append([]string{"snapshot"}, parts...)...)
}

func list(ctx context.Context, client *pve.Client, g pve.Guest) (map[string]entry, error) {
	var entries []entry
	err := client.Get(ctx, path(g), nil, &entries)
	byName := map[string]entry{}
	for _, e := range entries {
		byName[e.Name] = e
	}
	delete(byName, "current")
	return byName, err
}

// Holding returns the name of a snapshot of the guest that has the volume, or "".
func Holding(ctx context.Context, client *pve.Client, g pve.Guest, volume pve.VolumeID) (string, error) {
	entries, err := list(ctx, client, g)
	if errors.Is(err, pve.ErrGuestNotOnNode) {
		return "", nil
	}
	for name := range entries {
		var config map[string]pve.Text
		if err := client.Get(ctx, path(g, name, "config"), nil, &config); err != nil {
			return "", err
		}
		for key, text := range config {
			if key != guest.KeyDescription && guest.VolumeOf(guest.VolumeFirst(pve.ParseProps(string(text)))) == volume {
				return name, nil
			}
		}
	}
	return "", err
}

// find returns the guest wherever it is now, and its snapshot of that name, or nil. The error may be guest.ErrGone.
func (m Manager) find(ctx context.Context, v option.Value) (pve.Guest, *entry, error) {
	g, entries, err := m.findListed(ctx, v.Get("vm_id").Int())
	if errors.Is(err, pve.ErrGuestNotOnNode) || errors.Is(err, errUnlisted) {
		m.Client.Forget()
		g, entries, err = m.findListed(ctx, v.Get("vm_id").Int())
	}
	if e, found := entries[v.Get("name").Text()]; found {
		return g, &e, err
	}
	return g, nil, err
}

var errUnlisted = errors.New("a guest has that id, but the login cannot see it")

func (m Manager) findListed(ctx context.Context, id int) (pve.Guest, map[string]entry, error) {
	cluster, err := m.Client.Resources(ctx)
	if err != nil {
		return pve.Guest{}, nil, err
	}
	g, listed := cluster.Guest(id)
	if listed {
		entries, err := list(ctx, m.Client, g)
		return g, entries, err
	}
	switch free, err := m.Client.IDIsFree(ctx, id); {
	case err != nil:
		return g, nil, err
	case free:
		return g, nil, guest.ErrGone
	}
	return g, nil, fmt.Errorf("%w; grant %s %s on /vms/%d", errUnlisted, m.Client.Identity(), pve.VMAudit, id)
}

// change finds the guest anew before each try, and waits out locks and a task whose start went unanswered.
func (m Manager) change(ctx context.Context, v option.Value, limit string, try func(context.Context, pve.Guest, *entry) error) error {
	ctx, cancel := context.WithTimeout(ctx, v.Get("timeouts", limit).Duration(time.Hour))
	defer cancel()
	return pve.Retry(ctx, guest.Patience(), func() error {
		g, e, err := m.find(ctx, v)
		if err != nil {
			return err
		}
		if err = try(ctx, g, e); errors.Is(err, pve.ErrOutcomeUnknown) {
			_ = m.Client.WaitIdle(ctx, g.Node, g.ID) // The next look at the list tells what matters.
		}
		return err
	})
}

// Create takes a snapshot. It never takes over one that exists.
func (m Manager) Create(ctx context.Context, planned option.Value) (option.Value, error) {
	var sent bool
	state := option.Null()
	err := m.change(ctx, planned, "create", func(ctx context.Context, g pve.Guest, e *entry) (err error) {
		if e != nil && !sent {
			return problem(guest.Refusal, planned, "name", "it exists already",
				fmt.Sprintf("This resource did not take it, and has left it as it is. Choose another name, or import it with the id %q.", planned.Get("id").Text()))
		}
		if e == nil {
			err = m.take(ctx, g, planned)
			if sent = sent || err == nil || errors.Is(err, pve.ErrOutcomeUnknown); err != nil {
				return err
			}
			if _, e, err = m.find(ctx, planned); err != nil {
				return err
			}
		}
		if e == nil || e.SnapState != "" {
			return errors.New("Proxmox did not finish it; see the guest's tasks")
		}
		state = e.into(planned).With(planned.Get("description"), "description")
		return nil
	})
	return state, err
}

func (m Manager) take(ctx context.Context, g pve.Guest, v option.Value) error {
	params := pve.Params{}.Set("snapname", v.Get("name").Text()).SetNonEmpty("description", v.Get("description").Text())
	if v.Get("include_memory").Bool() {
		if g.Type == pve.LXC {
			return problem(guest.Refusal, v, "include_memory", "a container's memory cannot be saved", "Remove include_memory.")
		}
		params.SetBool("vmstate", true)
	}
	_, err := m.Client.Run(ctx, http.MethodPost, path(g), params)
	if err != nil && strings.Contains(err.Error(), "snapshot feature is not available") {
		return problem(guest.Refusal, v, "vm_id", "one of the guest's volumes cannot take snapshots",
			`That holds for a raw image on a file storage, for plain LVM and for a path on the node. Move such a disk to another storage, or give it format = "qcow2".`)
	}
	return err
}

// Refresh returns the state of a snapshot as it is now, and null if it is gone.
func (m Manager) Refresh(ctx context.Context, state option.Value) (option.Value, guest.Problems, error) {
	switch _, e, err := m.find(ctx, state); {
	case errors.Is(err, guest.ErrGone):
		return option.Null(), nil, nil
	case err != nil || e == nil:
		return option.Null(), nil, err
	case !e.is(state):
		return option.Null(), stranger(state), nil
	default:
		return e.into(state), nil, nil
	}
}

func stranger(state option.Value) guest.Problems {
	return problem(guest.Warning, state, "name", "it is gone, and another snapshot has its name", "That snapshot is left alone. To manage it instead, import it.")
}

// Update sets the description.
func (m Manager) Update(ctx context.Context, planned option.Value) error {
	return m.change(ctx, planned, "create", func(ctx context.Context, g pve.Guest, e *entry) error {
		text := planned.Get("description")
		switch {
		case e == nil || !e.is(planned):
			return errors.New("it no longer exists; plan again")
		case Rows.Find("description").Same(text, option.Of(string(e.Description))):
			return nil
		}
		return m.Client.Put(ctx, path(g, e.Name, "config"), pve.Params{}.Set("description", text.Text()), nil)
	})
}

// Delete removes the snapshot, unless it is gone or its name now belongs to another.
func (m Manager) Delete(ctx context.Context, state option.Value) (warnings guest.Problems, err error) {
	err = m.change(ctx, state, "delete", func(ctx context.Context, g pve.Guest, e *entry) (err error) {
		switch {
		case e == nil:
		case !e.is(state):
			warnings = stranger(state)
		default:
			_, err = m.Client.Run(ctx, http.MethodDelete, path(g, e.Name), nil)
		}
		return err
	})
	if errors.Is(err, guest.ErrGone) {
		return nil, nil
	}
	return warnings, err
}
