package adopt

import (
	"context"
	"fmt"
	"slices"
	"strconv"

	"terraform.local/pve/proxmox/internal/area/container"
	"terraform.local/pve/proxmox/internal/area/vm"
	"terraform.local/pve/proxmox/internal/contract"
	"terraform.local/pve/proxmox/internal/engine/guest"
	"terraform.local/pve/proxmox/internal/option"
	"terraform.local/pve/proxmox/internal/pve"
)

// findGuests returns the selected guests, by id.
func findGuests(ctx context.Context, run *contract.Run, areas []contract.Area, selection Selection) ([]*candidate, error) {
	filter := option.ObjectOf(option.Fields{"pool": option.OrNull(selection.Pool), "tags": option.TextsOf(selection.Tags...)})
	var found []*candidate
	for _, kind := range []guest.Kind{vm.Kind{}, container.Kind{}} {
		guests, err := guest.Select(ctx, run.Client, kind, filter)
		if err != nil {
			return nil, fmt.Errorf("cannot list the guests: %w", err)
		}
		resource := resourceNamed(areas, kind.Traits().TypeName())
		for _, g := range guests {
			if len(selection.IDs) == 0 || slices.Contains(selection.IDs, g.ID) {
				found = append(found, &candidate{resource: resource, id: strconv.Itoa(g.ID), guest: g.ID, isGuest: true, read: guestReader(guest.NewManager(run, kind), g)})
			}
		}
	}
	for _, id := range selection.IDs {
		if !slices.ContainsFunc(found, func(c *candidate) bool { return c.guest == id }) {
			return nil, fmt.Errorf("there is no guest %d%s, or the login lacks %s on it", id, selection.filters(), pve.VMAudit)
		}
	}
	if found == nil && selection.picksGuests() {
		return nil, fmt.Errorf("there is no guest%s, or the login lacks %s on them (and for a pool, Pool.Audit)", selection.filters(), pve.VMAudit)
	}
	slices.SortFunc(found, func(a, b *candidate) int { return a.guest - b.guest })
	return found, nil
}

func resourceNamed(areas []contract.Area, name string) *contract.Resource {
	for _, area := range areas {
		if at := slices.IndexFunc(area.Resources, func(r *contract.Resource) bool { return r.Name == name }); at >= 0 {
			return area.Resources[at]
		}
	}
	return nil
}

func guestReader(m guest.Manager, g pve.Guest) reader {
	return func(ctx context.Context) (option.Value, contract.Problems, error) {
		result, err := m.Inspect(ctx, g.ID)
		// A written power state would be enforced against whoever starts or stops the guest.
		state := result.State.Without("running")
		// Pinning a guest that HA places would fight it.
		if g.HAState == "" {
			state = state.With(state.Get("current_node"), "node")
		}
		return state, result.Warnings, err
	}
}

func (s Selection) filters() (text string) {
	if s.Pool != "" {
		text = " in the pool " + s.Pool
	}
	if len(s.Tags) > 0 {
		text += " tagged " + option.Enumerate(s.Tags, "and")
	}
	return text
}
