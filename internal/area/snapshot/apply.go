package snapshot

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"terraform.local/pve/proxmox/internal/contract"
	"terraform.local/pve/proxmox/internal/option"
	"terraform.local/pve/proxmox/internal/pve"
)

func createdAt(s *pve.Snapshot) option.Value {
	return option.Of(time.Unix(int64(s.Time), 0).UTC().Format(time.RFC3339))
}

// isOurs tells the snapshot in a state from a later one of its name, which may be another guest's.
func isOurs(s *pve.Snapshot, state option.Value) bool {
	return state.Get("created_at").IsNull() || createdAt(s).Equal(state.Get("created_at"))
}

// observe returns the state with what Proxmox reports of the snapshot.
func observe(s *pve.Snapshot, state option.Value) option.Value {
	description := rows.Find("description").Keep(state.Get("description"), option.Of(strings.TrimRight(string(s.Description), "\n")))
	return state.With(description, "description").With(option.Of(bool(s.HasMemory)), "has_memory").With(createdAt(s), "created_at")
}

// find returns the guest wherever it is now, and its snapshot of that name, or nil. The error may be pve.ErrGone.
func find(ctx context.Context, client *pve.Client, v option.Value) (guest pve.Guest, found *pve.Snapshot, err error) {
	err = client.ReadGuest(ctx, v.Get("vm_id").Int(), func(g pve.Guest) error {
		all, err := client.Snapshots(ctx, g)
		if i := slices.IndexFunc(all, func(s pve.Snapshot) bool { return s.Name == v.Get("name").Text() }); i >= 0 {
			found = &all[i]
		}
		guest = g
		return err
	})
	return guest, found, err
}

// change finds the guest anew before each try, and waits out locks and a task whose start went unanswered.
func change(ctx context.Context, client *pve.Client, v option.Value, try func(pve.Guest, *pve.Snapshot) error) error {
	return pve.Retry(ctx, pve.RetryPolicy(), func() error {
		g, s, err := find(ctx, client, v)
		if err != nil {
			return err
		}
		if err = try(g, s); errors.Is(err, pve.ErrOutcomeUnknown) {
			_ = client.WaitIdle(ctx, g.Node, g.ID) // The next look at the list tells what matters.
		}
		return err
	})
}

// Create takes a snapshot. It never takes over one that exists.
func (handler) Create(ctx context.Context, req *request) (result contract.Result, err error) {
	planned := req.Planned
	req.Private = described(!req.Config.Get("description").IsNull())
	var sent bool
	err = change(ctx, req.Client, planned, func(g pve.Guest, s *pve.Snapshot) (err error) {
		if s != nil && !sent {
			return problem(contract.Error, planned, "name", "it exists already",
				fmt.Sprintf("This resource did not take it, and has left it as it is. Choose another name, or import it with the id %q.", planned.Get("id").Text()))
		}
		if s == nil {
			err = take(ctx, req.Client, g, planned)
			if sent = sent || err == nil || errors.Is(err, pve.ErrOutcomeUnknown); err != nil {
				return err
			}
			if _, s, err = find(ctx, req.Client, planned); err != nil {
				return err
			}
		}
		if s == nil || s.State != "" {
			return errors.New("Proxmox did not finish it; see the guest's tasks")
		}
		result.State = observe(s, planned).With(planned.Get("description"), "description")
		return nil
	})
	return result, err
}

func take(ctx context.Context, client *pve.Client, g pve.Guest, v option.Value) error {
	params := pve.Params{}.Set("snapname", v.Get("name").Text()).SetNonEmpty("description", v.Get("description").Text())
	if v.Get("include_memory").Bool() {
		if g.Type == pve.LXC {
			return problem(contract.Error, v, "include_memory", "a container's memory cannot be saved", "Remove include_memory.")
		}
		params.SetBool("vmstate", true)
	}
	_, err := client.Run(ctx, http.MethodPost, g.Path("snapshot"), params)
	if err != nil && strings.Contains(err.Error(), "snapshot feature is not available") {
		return problem(contract.Error, v, "vm_id", "one of the guest's volumes cannot take snapshots",
			`That holds for a raw image on a file storage, for plain LVM and for a path on the node. Move such a disk to another storage, or give it format = "qcow2".`)
	}
	return err
}

func (handler) Read(ctx context.Context, req *request) (contract.Result, error) {
	switch _, s, err := find(ctx, req.Client, req.Prior); {
	case errors.Is(err, pve.ErrGone):
		return contract.Result{}, nil
	case err != nil || s == nil:
		return contract.Result{}, err
	case !isOurs(s, req.Prior):
		return contract.Result{Problems: stranger(req.Prior)}, nil
	default:
		return contract.Result{State: observe(s, req.Prior)}, nil
	}
}

func stranger(state option.Value) contract.Problems {
	return problem(contract.Warning, state, "name", "it is gone, and another snapshot has its name", "That snapshot is left alone. To manage it instead, import it.")
}

// Update sets the description.
func (handler) Update(ctx context.Context, req *request) (contract.Result, error) {
	err := change(ctx, req.Client, req.Planned, func(g pve.Guest, s *pve.Snapshot) error {
		text := req.Planned.Get("description")
		switch {
		case s == nil || !isOurs(s, req.Planned):
			return errors.New("it no longer exists; plan again")
		case rows.Find("description").Same(text, option.Of(string(s.Description))):
			return nil
		}
		return req.Client.Put(ctx, g.Path("snapshot", s.Name, "config"), pve.Params{}.Set("description", text.Text()), nil)
	})
	if err != nil {
		return contract.Result{}, err
	}
	req.Private = described(!req.Config.Get("description").IsNull())
	return contract.Result{State: req.Planned}, nil
}

// Delete removes the snapshot, unless it is gone or its name now belongs to another.
func (handler) Delete(ctx context.Context, req *request) (warnings contract.Problems, err error) {
	err = change(ctx, req.Client, req.Prior, func(g pve.Guest, s *pve.Snapshot) (err error) {
		switch {
		case s == nil:
		case !isOurs(s, req.Prior):
			warnings = stranger(req.Prior)
		default:
			_, err = req.Client.Run(ctx, http.MethodDelete, g.Path("snapshot", s.Name), nil)
		}
		return err
	})
	if errors.Is(err, pve.ErrGone) {
		return nil, nil
	}
	return warnings, err
}
