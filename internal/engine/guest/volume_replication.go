package guest

import (
	"cmp"
	"context"
	"fmt"
	"regexp"
	"slices"

	"terraform.local/pve/proxmox/internal/contract"
	"terraform.local/pve/proxmox/internal/option"
	"terraform.local/pve/proxmox/internal/pve"
)

// Replication passes over a volume that does not bear the guest's id, and does not say so. No job can copy such a
// volume, as a job belongs to a guest. So a replicated guest may have one only if its entry says that it is left out.

var dataSlot = regexp.MustCompile(`^(scsi|virtio|sata|ide|mp)\d+$`)

// isSkipped reports whether a drive is to be replicated, and would not be.
func isSkipped(ctx context.Context, client *pve.Client, id int, node, drive string) bool {
	props := pve.ParseProps(drive)
	volume := pve.VolumeID(props.Get("", "file", "volume"))
	if volume.Owner() == 0 || volume.Owner() == id || props.Get("media") == "cdrom" || slices.Contains([]string{"0", "no", "off", "false"}, props.Get("replicate")) {
		return false
	}
	storage, _, _ := client.Storage(ctx, node, volume.Storage())
	return !storage.Shared
}

// SkippedByReplication returns the slots whose volumes a job would pass over. What the run has planned for the guest counts as done.
func SkippedByReplication(ctx context.Context, run *contract.Run, id int) (slots []string, err error) {
	var node string
	drives := option.Config{}
	err = run.Client.ReadGuest(ctx, id, func(g pve.Guest) error {
		config, err := run.Client.GuestConfig(ctx, g)
		node, drives = g.Node, Observed{Current: config.Current, Pending: config.Pending, Removing: config.Removing}.Effective()
		return err
	})
	if planned, found := plannedGuestsOf(run).find(id); found {
		node, drives, err = cmp.Or(planned.node, node), planned.drives, nil
	}
	for _, key := range drives.Keys() {
		if dataSlot.MatchString(key) && node != "" && isSkipped(ctx, run.Client, id, node, drives[key]) {
			slots = append(slots, key)
		}
	}
	return slots, err
}

// replicable refuses to give a replicated guest a volume that its job would pass over.
func (p *Preflight) replicable(ctx context.Context, key string) {
	id := cmp.Or(p.m.predecessor, p.d.Seen.ID())
	if p.d.Phase == NotCreated && p.m.predecessor == 0 || !isSkipped(ctx, p.Client, id, p.Node, p.d.Target[key]) {
		return
	}
	jobs, _ := p.m.replicationJobs(ctx, id)
	if i := slices.IndexFunc(jobs, func(job option.Config) bool { return job["remove_job"] == "" }); i >= 0 {
		p.add(contract.Error, option.Path{p.d.traits.DiskMap, key}, fmt.Sprintf("replication job %s would leave out %s", jobs[i]["id"], key), SkippedAdvice(key))
	}
}

// SkippedAdvice is the way out for slots that replication would leave out.
func SkippedAdvice(slots ...string) string {
	return fmt.Sprintf("Proxmox replicates only a guest's own volumes, so after a failover the guest would lack %s. "+
		"Put the data on one of the guest's own disks, or put the proxmox_volume on shared storage. If you need no replica, write replicate = false in %[1]s.", option.Enumerate(slots, "and"))
}
