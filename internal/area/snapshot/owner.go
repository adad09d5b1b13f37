package snapshot

import (
	"context"
	"fmt"
	"slices"
	"strconv"

	"terraform.local/pve/proxmox/internal/contract"
	"terraform.local/pve/proxmox/internal/option"
	"terraform.local/pve/proxmox/internal/pve"
)

// isOurs tells the snapshot in state from a later one of its name. s may be nil.
func isOurs(ctx context.Context, req *request, g pve.Guest, s *pve.Snapshot) (bool, error) {
	switch created := req.Prior.Get("created_at"); {
	case s == nil:
		return false, nil
	case req.Private.Unproved:
		return wasTakenByUs(ctx, req.Client, g, s, req.Prior)
	default: // An import has no time yet.
		return created.IsNull() || createdAt(s).Equal(created), nil
	}
}

// mayChange is isOurs before a write. Another guest's snapshot may have the same name and even the same time.
func mayChange(ctx context.Context, req *request, g pve.Guest, s *pve.Snapshot) (bool, error) {
	if ours, err := isOurs(ctx, req, g, s); !ours || req.Private.Guest == nil {
		return ours, err
	}
	if now, err := identityOf(ctx, req.Client, g); err != nil || pve.SameGuest(now, req.Private.Guest) {
		return err == nil, err
	}
	// The guest's fingerprints may have been edited since. The snapshot has them as they were.
	var saved map[string]pve.Text
	err := req.Client.Get(ctx, g.Path("snapshot", s.Name, "config"), nil, &saved)
	config := map[string]string{}
	for key, text := range saved {
		config[key] = string(text)
	}
	return pve.SameGuest(pve.Identity(g.Type, config), req.Private.Guest), err
}

// wasTakenByUs reports whether a snapshot is the one that an unanswered request asked for: a task of this login took it, as described.
func wasTakenByUs(ctx context.Context, client *pve.Client, g pve.Guest, s *pve.Snapshot, want option.Value) (bool, error) {
	if !rows.Find("description").Same(want.Get("description"), option.Of(string(s.Description))) {
		return false, nil
	}
	tasks, err := client.OwnTasks(ctx, g.Node, map[pve.GuestType]string{pve.QEMU: "qmsnapshot", pve.LXC: "vzsnapshot"}[g.Type], strconv.Itoa(g.ID))
	return slices.ContainsFunc(tasks, func(task pve.OwnTask) bool { return task.Covers(int64(s.Time)) && (task.Succeeded() || s.State != "") }), err
}

func identityOf(ctx context.Context, client *pve.Client, g pve.Guest) ([]string, error) {
	config, err := client.GuestConfig(ctx, g)
	if err != nil {
		return nil, err
	}
	return pve.Identity(g.Type, config.Current), nil
}

// recordGuest records the guest that has the snapshot. It takes a request only for a state that names none.
func recordGuest(ctx context.Context, req *request, g pve.Guest) {
	if identity, managed := req.Plans.Identity(g.ID); managed {
		req.Private.Guest = identity
	} else if req.Private.Guest == nil {
		req.Private.Guest, _ = identityOf(ctx, req.Client, g) // The next refresh asks again.
	}
}

// isOtherGuest reports whether the guest is neither the one that was recorded, nor one that a resource of the run has put in its place.
func isOtherGuest(ctx context.Context, req *request, g pve.Guest) (bool, error) {
	if req.Private.Guest == nil {
		return false, nil
	}
	now, err := identityOf(ctx, req.Client, g)
	return err == nil && !pve.SameGuest(now, req.Private.Guest) && !isManaged(ctx, req, g, now), err
}

func isManaged(ctx context.Context, req *request, g pve.Guest, identity []string) bool {
	return req.Await(ctx, func() bool {
		ours, _ := req.Plans.Identity(g.ID)
		return pve.SameGuest(identity, ours)
	})
}

// expected notes, by a new snapshot's id, the pve.Identity of the guest that its plan was made for.
const expected contract.Note[[]string] = "snapshot-guest"

func expectGuest(req *request) {
	if identity, managed := req.Plans.Identity(req.Config.Get("vm_id").Int()); managed {
		expected.Put(req.Run, idOf(req.Config), identity)
	}
}

// plannedGuest returns the identity of the guest that is about to get a snapshot, unless it has taken the id since the plan.
func plannedGuest(ctx context.Context, req *request, g pve.Guest) ([]string, error) {
	now, err := identityOf(ctx, req.Client, g)
	if err != nil {
		return nil, err
	}
	want, found := expected.Get(req.Run, idOf(req.Planned))
	if expected.Drop(req.Run, idOf(req.Planned)); found && !pve.SameGuest(now, want) && !isManaged(ctx, req, g, now) {
		return nil, problem(contract.Error, req.Planned, "vm_id", "another guest has got the id since the plan", "No snapshot was taken. Plan again.")
	}
	return now, nil
}

func otherGuest(severity contract.Severity, state option.Value, outcome string) contract.Problems {
	return problem(severity, state, "vm_id", fmt.Sprintf("another guest has the id %s now", state.Get("vm_id").Text()),
		"The guest that it was taken of is gone, or its SMBIOS UUID or MAC addresses were changed by hand. "+outcome+
			" To take a snapshot of that guest, remove the resource with `state rm`, and apply again.")
}
