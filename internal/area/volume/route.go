package volume

import (
	"context"
	"fmt"
	"net/http"
	"slices"

	"terraform.local/pve/proxmox/internal/engine/guest"
	"terraform.local/pve/proxmox/internal/pve"
)

// site is a storage as one node has it, and the format of a volume there.
type site struct {
	node    string
	storage pve.Storage
	format  string
}

func (s site) String() string { return s.storage.Name + " on " + s.node }

// leg is one copy that the owner makes: a migration, which keeps name and format, or a move to another storage of its node.
type leg struct {
	migrates bool
	to       site
}

// route is a volume's way. Its owner is created on start.
type route struct {
	start string
	legs  []leg
}

func (r route) migrates() bool {
	return slices.ContainsFunc(r.legs, func(l leg) bool { return l.migrates })
}

// canSend reports whether a migration takes a volume from one site to the other. It never converts.
func canSend(from, to site) bool {
	return from.format == to.format && !from.storage.Shared && !to.storage.Shared && guest.CanSend(from.format, from.storage, to.storage)
}

// findRoute returns the way with the fewest copies. The error says why there is none.
func (m manager) findRoute(ctx context.Context, from, to site) (route, error) {
	on := func(node string, s site) (site, bool) {
		storage, _, _ := m.Client.Storage(ctx, node, s.storage.Name)
		return site{node, storage, s.format}, storage.Active
	}
	if from.storage.Name == to.storage.Name && (from.node == to.node || from.storage.Shared) {
		return route{start: from.node}, nil
	}
	sourceThere, isThere := on(to.node, from)
	targetHere, isHere := on(from.node, to)
	switch {
	case from.node == to.node, to.storage.Shared && isHere:
		return route{from.node, []leg{{to: targetHere}}}, nil
	case from.storage.Shared && isThere:
		return route{to.node, []leg{{to: to}}}, nil
	case canSend(from, to):
		return route{from.node, []leg{{true, to}}}, nil
	case isThere && canSend(from, sourceThere):
		return route{from.node, []leg{{true, sourceThere}, {to: to}}}, nil
	case isHere && from.storage.Name != to.storage.Name && canSend(targetHere, to):
		return route{from.node, []leg{{to: targetHere}, {true, to}}}, nil
	}
	return route{}, fmt.Errorf("Proxmox cannot send a %s volume from %s (%s) to %s (%s). Move it to a storage that both nodes have first, as raw",
		from.format, from, from.storage.Type, to, to.storage.Type)
}

// travel has the owner make one copy, and free the original.
func (o *owner) travel(ctx context.Context, l leg) error {
	before, storage := place{o.node, o.volume}, l.to.storage.Name
	var err error
	switch {
	case l.migrates:
		if o.typ == pve.LXC { // Afterwards nothing would tell on which node it is.
			if err := o.deleteTemplate(ctx, o.node); err != nil {
				return err
			}
		}
		params := pve.Params{}.Set("target", l.to.node)
		if storage != o.volume.Storage() {
			params.Set(map[pve.GuestType]string{pve.QEMU: "targetstorage", pve.LXC: "target-storage"}[o.typ], storage)
		}
		_, err = o.Client.Run(ctx, http.MethodPost, o.path("migrate"), params)
	case o.typ == pve.QEMU:
		_, err = o.Client.Run(ctx, http.MethodPost, o.path("move_disk"), pve.Params{}.Set("disk", o.slot()).Set("storage", storage).Set("format", l.to.format).SetBool("delete", true))
	default:
		// The root disk goes first, so that the volume is the second disk there too, and nothing keeps the owner to the old storage.
		for _, key := range []string{guest.KeyRootDisk, o.slot()} {
			if err == nil {
				_, err = o.Client.Run(ctx, http.MethodPost, o.path("move_volume"), pve.Params{}.Set("volume", key).Set("storage", storage).SetBool("delete", true))
			}
		}
	}
	if err != nil {
		err = fmt.Errorf("copying it to %s failed: %w", l.to, err)
	}
	if failure := pve.Retry(ctx, pve.RetryPolicy(), func() error { return o.freeOriginal(ctx, before) }); err == nil {
		err = failure
	}
	return err
}

// freeOriginal finds the volume after a copy. Proxmox only logs it if it cannot free the original.
func (o *owner) freeOriginal(ctx context.Context, original place) error {
	if _, _, _, err := o.find(ctx); err != nil {
		return err
	}
	if same, err := o.isSame(ctx, original, place{o.node, o.volume}); same || err != nil {
		return err
	}
	if _, err := o.sizeOf(ctx, o.node, o.volume); err != nil {
		return err
	}
	_, exists, err := o.stat(ctx, original.Node, original.Volume)
	if exists {
		if err = o.Client.DeleteVolume(ctx, original.Node, original.Volume); err != nil {
			return fmt.Errorf("it has moved, but its original %s is left; delete that by hand: %w", original, err)
		}
	}
	return err
}
