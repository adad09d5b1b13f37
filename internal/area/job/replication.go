package job

import (
	"context"
	"errors"
	"fmt"

	"terraform.local/pve/proxmox/internal/engine/object"
	"terraform.local/pve/proxmox/internal/option"
	"terraform.local/pve/proxmox/internal/pve"
)

// Replication is a replication job.
var Replication = &object.Resource{
	Name: "replication_job", Noun: "Replication job", Identity: object.Joined("-", "vm_id", "number"), Guest: object.InGuest,
	Peers: object.PeersByID([]string{"replication"}, "id"),
	Doc: "Copies a guest's ZFS volumes to another node on a schedule. When the guest moves to the target, Proxmox turns the job round, which plans nothing. " +
		"Destroying the job has Proxmox remove the copies on the target, and waits for that, about a minute.",
	Store: replications{object.Endpoint{Path: "/cluster/replication", Param: "id"}},
	Rows: option.Rows{
		option.GuestID("vm_id").Required().Doc("The guest to replicate."),
		option.Int("number").Input().Range(0, 999999999).Default(option.Of(0)).Doc("Tells apart the jobs of one guest."),
		object.Node("target").Required().Fixed().Doc("The node to copy to."),
		schedule().Default(option.Of("*/15")),
		option.Float("rate").Min(1).Doc("The limit in MB/s."),
		object.Enabled().Doc("Whether the job runs."),
		object.Comment().Check(object.AtMost(4096)),
	},
}

type replications struct{ object.Endpoint }

func (r replications) Read(ctx context.Context, c *object.Cluster, job option.Value) (option.Config, error) {
	config, err := r.Endpoint.Read(ctx, c, job)
	switch {
	case err != nil:
		return nil, err
	case config["remove_job"] != "":
		return nil, pve.ErrGone
	case config["source"] != "" && config["source"] == job.Get("target").Text():
		config["target"] = config["source"]
	}
	return config, nil
}

func (r replications) Create(ctx context.Context, c *object.Cluster, edit object.Edit) (option.Config, error) {
	if err := r.awaitRemoval(ctx, c, edit.Object); err != nil {
		return nil, err
	}
	edit.Want["type"] = "local"
	return r.Endpoint.Create(ctx, c, edit)
}

func (r replications) Delete(ctx context.Context, c *object.Cluster, edit object.Edit) error {
	if err := r.Endpoint.Delete(ctx, c, edit); err != nil {
		return err
	}
	return r.awaitRemoval(ctx, c, edit.Object)
}

// awaitRemoval waits while the job is marked for removal: its id stays taken until the scheduler has cleaned up.
func (r replications) awaitRemoval(ctx context.Context, c *object.Cluster, job option.Value) error {
	err := pve.Poll(ctx, func() (bool, error) {
		config, err := r.Endpoint.Read(ctx, c, job)
		if errors.Is(err, pve.ErrGone) {
			return true, nil
		}
		return config["remove_job"] == "", err
	})
	if errors.Is(err, context.DeadlineExceeded) {
		return fmt.Errorf("Proxmox has not finished removing the job; see `pvesr status` on the guest's node, or drop it with `pvesr delete ID --force`: %w", err)
	}
	return err
}
