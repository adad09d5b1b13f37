package guest

import (
	"context"
	"errors"
	"slices"
	"sync"

	"golang.org/x/sync/errgroup"

	"terraform.local/pve/proxmox/internal/option"
	"terraform.local/pve/proxmox/internal/pve"
)

// List returns the guests of a type by id, with names and states that do not
// lag. Those on a node that is down are as the cluster last heard of them.
func List(ctx context.Context, client *pve.Client, typ pve.GuestType) ([]pve.Guest, error) {
	resources, err := client.Resources(ctx)
	if err != nil {
		return nil, err
	}
	byID := map[int]pve.Guest{}
	for _, row := range resources.Guests {
		if row.Type == typ {
			byID[row.ID] = row
		}
	}
	for _, node := range resources.Nodes {
		if !node.Online {
			continue
		}
		guests, err := client.NodeGuests(ctx, node.Name, typ)
		if err != nil && !isTransient(err) {
			return nil, err
		}
		for _, row := range guests {
			row.Pool, row.HAState = byID[row.ID].Pool, byID[row.ID].HAState
			byID[row.ID] = row
		}
	}
	guests := make([]pve.Guest, 0, len(byID))
	for _, row := range byID {
		guests = append(guests, row)
	}
	slices.SortFunc(guests, func(a, b pve.Guest) int { return a.ID - b.ID })
	return guests, nil
}

// Holder is a guest that has a volume attached.
type Holder struct {
	Guest pve.Guest
	Key   string
}

// Holders returns the guests that have a node's volume or file attached, or are
// about to. PVE keeps no index of that, so it takes a request for each guest.
func Holders(ctx context.Context, client *pve.Client, node string, volume pve.VolumeID) ([]Holder, error) {
	resources, err := client.Resources(ctx)
	if err != nil {
		return nil, err
	}
	storage, _, _ := client.Storage(ctx, node, volume.Storage())
	var mu sync.Mutex
	var holders []Holder
	var all errgroup.Group
	all.SetLimit(8)
	for _, row := range resources.Guests {
		if row.Node != node && !storage.Shared {
			continue
		}
		all.Go(func() error {
			key, err := keyHolding(ctx, client, row, volume)
			if key != "" {
				mu.Lock()
				defer mu.Unlock()
				holders = append(holders, Holder{row, key})
			}
			return err
		})
	}
	err = all.Wait()
	slices.SortFunc(holders, func(a, b Holder) int { return a.Guest.ID - b.Guest.ID })
	return holders, err
}

func keyHolding(ctx context.Context, client *pve.Client, guest pve.Guest, volume pve.VolumeID) (string, error) {
	var rows []struct {
		Key            string
		Value, Pending pve.Text
	}
	err := client.Get(ctx, pve.GuestPath(guest.Node, guest.Type, guest.ID, "pending"), nil, &rows)
	if errors.Is(err, pve.ErrGuestNotOnNode) {
		return "", nil
	}
	for _, row := range rows {
		for _, text := range []pve.Text{row.Value, row.Pending} {
			if pve.ParseProps(string(text)).Get("", "file", "volume") == string(volume) && option.Bus(row.Key) != "unused" && row.Key != KeyDescription {
				return row.Key, nil
			}
		}
	}
	return "", err
}
