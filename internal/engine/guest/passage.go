package guest

import (
	"context"
	"fmt"
	"slices"

	"terraform.local/pve/proxmox/internal/contract"
	"terraform.local/pve/proxmox/internal/option"
	"terraform.local/pve/proxmox/internal/pve"
)

// Passage is what a migration depends on besides the guest's own config. What the login cannot read is left empty.
type Passage struct {
	// From and To are the storages of the two nodes. While the other node is not known, To is From.
	From, To map[string]pve.Storage
	// Snapshots holds the configs of the snapshots that have local volumes, by name.
	Snapshots map[string]option.Config
	// Chained lists the storages that keep each snapshot in a volume of its own.
	Chained []string
	// Replicas lists the nodes that the guest is replicated to.
	Replicas []string
}

// diff is Diff with the facts of the cluster that a migration depends on.
func (m Manager) diff(ctx context.Context, in Input) Delta {
	if from, to := in.Record.Seen.Node(), in.targetNode(); from != "" && from != to {
		in.Passage = m.readPassage(ctx, in, to)
	}
	return Diff(in)
}

func (m Manager) readPassage(ctx context.Context, in Input, to string) Passage {
	seen := in.Record.Seen
	p := Passage{From: m.enabledStorages(ctx, seen.Node())}
	if p.To = m.enabledStorages(ctx, to); p.To == nil {
		p.To = p.From
	}
	if in.Phase != Existing {
		return p
	}
	if p.Snapshots = m.localSnapshots(ctx, seen, p.To); len(p.Snapshots) > 0 {
		chained, _ := list(ctx, m.client, "/storage", func(storage option.Config) bool { return storage["snapshot-as-volume-chain"] == "1" })
		for _, storage := range chained {
			p.Chained = append(p.Chained, storage["storage"])
		}
	}
	jobs, _ := m.replicationJobs(ctx, seen.ID())
	for _, job := range jobs {
		p.Replicas = append(p.Replicas, job["target"])
	}
	return p
}

func (m Manager) enabledStorages(ctx context.Context, node string) map[string]pve.Storage {
	if option.HasUnknown(node) {
		return nil
	}
	storages, err := m.client.Storages(pve.Stale(ctx), node)
	if err != nil {
		return nil
	}
	enabled := map[string]pve.Storage{}
	for _, storage := range storages {
		if storage.Enabled {
			enabled[storage.Name] = storage
		}
	}
	return enabled
}

// SnapshotRef names a snapshot among the objects of a run. id is the guest's id, a slash and the name.
func SnapshotRef(id string) contract.Ref { return contract.Ref{Kind: "snapshot", Name: id} }

// localSnapshots leaves out those that the plan deletes, as the CLI does that before it updates their guest.
func (m Manager) localSnapshots(ctx context.Context, seen Observed, there map[string]pve.Storage) map[string]option.Config {
	configs := map[string]option.Config{}
	snapshots, _ := m.client.Snapshots(ctx, pve.Guest{ID: seen.ID(), Node: seen.Node(), Type: m.Kind.Traits().Type})
	for _, snapshot := range snapshots {
		var stored entries
		if m.client.Get(ctx, pve.GuestPath(seen.Node(), m.Kind.Traits().Type, seen.ID(), "snapshot", snapshot.Name, "config"), nil, &stored) != nil {
			continue
		}
		config := stored.config()
		m.normalize(config, seen.ID())
		if slices.ContainsFunc(config.Keys(), func(key string) bool {
			storage := VolumeOf(config[key]).Storage()
			return m.Kind.Traits().namesVolume(key) && storage != "" && !there[storage].Shared
		}) {
			configs[snapshot.Name] = config
		}
	}
	if !m.applying {
		m.run.Await(ctx, func() bool {
			for name := range configs {
				if m.plans.Destroys(SnapshotRef(fmt.Sprint(seen.ID(), "/", name))) {
					delete(configs, name)
				}
			}
			return len(configs) == 0
		})
	}
	return configs
}

// namesVolume reports whether a key holds a drive, a detached volume or saved memory.
func (t *Traits) namesVolume(key string) bool {
	return t.IsDrive(key) || option.Bus(key) == "unused" || key == keyMemoryState
}
