package volume

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"terraform.local/pve/proxmox/internal/contract"
	"terraform.local/pve/proxmox/internal/engine/guest"
	"terraform.local/pve/proxmox/internal/option"
	"terraform.local/pve/proxmox/internal/pve"
)

// What a temporary owner takes: on itself, and on the storage of its template.
var (
	ownerPrivileges    = []pve.Privilege{pve.VMAllocate, pve.VMAudit, pve.ConfigDisk, pve.ConfigOptions, pve.VMPowerMgmt}
	templatePrivileges = []pve.Privilege{pve.DatastoreAllocateTemplate, pve.DatastoreAllocate}
)

func allows(permissions pve.Permissions, path string, privileges []pve.Privilege) bool {
	return !slices.ContainsFunc(privileges, func(p pve.Privilege) bool { return permissions.Allows(path, p) == pve.Denied })
}

func enumerate(privileges []pve.Privilege) string {
	return option.Enumerate(option.TextsOf(privileges...).Texts(), "and")
}

// ownerPool returns the pool in which the login may have a temporary owner. It is "" for a login that needs none.
func (m manager) ownerPool(ctx context.Context, id int) (pool string, allowed bool) {
	permissions, _ := m.Client.Permissions(ctx)
	pools := []string{""}
	for _, path := range slices.Sorted(maps.Keys(permissions)) {
		if pool, found := strings.CutPrefix(path, "/pool/"); found {
			pools = append(pools, pool)
		}
	}
	for _, pool := range pools {
		if !slices.ContainsFunc(ownerPrivileges, func(p pve.Privilege) bool {
			return permissions.AllowsInPool(fmt.Sprint("/vms/", id), pool, p) == pve.Denied
		}) {
			return pool, true
		}
	}
	return "", false
}

// check finds what would keep the owner from being created.
func (o owner) check(ctx context.Context, v option.Value) (problems contract.Problems) {
	const why = "Proxmox formats and grows a file system only for a container that owns it, so the provider makes one for a moment."
	add := func(missing contract.Ref, summary, way string) {
		lack := problem(contract.ErrorAtApply, v, "filesystem", summary, why+" "+way)
		lack.Missing = missing
		problems = append(problems, lack)
	}
	if storage, found, _ := o.Client.Storage(ctx, o.node, o.volume.Storage()); found && !storage.Holds(pve.ContentRootDir) {
		add(contract.Ref{Kind: contract.RefStorage, Name: storage.Name}, "storage "+storage.Name+` does not take "rootdir" content`,
			"Add that to the storage's content types, or choose another.")
	}
	if _, allowed := o.ownerPool(ctx, o.volume.Owner()); !allowed {
		add(contract.Ref{Kind: contract.RefACL}, "the login may not create its temporary owner",
			fmt.Sprintf("Grant %s %s on /vms, or on a pool.", o.Client.Identity(), enumerate(ownerPrivileges)))
	}
	if template, err := o.template(ctx); template == "" && err == nil {
		add(contract.Ref{}, "node "+o.node+" has no storage for the template of its temporary owner",
			fmt.Sprintf(`That takes a storage with "vztmpl" content, on which %s has %s.`, o.Client.Identity(), enumerate(templatePrivileges)))
	}
	return problems
}

// prepareOwner returns the owner for an update, on the node where the volume is mounted, and what stands in its way.
//
// For a stopped owner Proxmox runs e2fsck and resize2fs on the device, which is right only if nobody has it mounted. For one that runs, the
// kernel grows the mounted file system, which all containers of a node share.
func (m manager) prepareOwner(ctx context.Context, prior, planned option.Value) (o owner, problems contract.Problems) {
	o = m.ownerOf(prior)
	if size := planned.Get("size"); hasFileSystem(prior) && size.IsSet() && size.Size() <= prior.Get("current_size").Size() && size.Size() <= prior.Get("size").Size() {
		return o, nil
	}
	// What Proxmox has formatted refuses e2fsck under a mount that this login cannot see. Another file system may not.
	isRaw := o.volume.Format() == "raw"
	o.runs = isRaw && (!hasFileSystem(prior) || bareName(o.volume.FileName()) != ownerDisk)
	add := func(summary, way string) {
		problems = append(problems, problem(contract.ErrorAtApply, prior, "size", summary, way))
	}
	var holders []pve.Holder
	if err := pve.Retry(ctx, pve.RetryPolicy(), func() (err error) {
		holders, err = m.holders(ctx, o.node, o.volume)
		return err
	}); err != nil {
		add("it may be in use", err.Error())
	}
	for _, h := range holders {
		if h.Guest.Type == pve.QEMU {
			add(fmt.Sprintf("VM %d holds it in %s", h.Guest.ID, h.Key), "The node cannot mount a file system that a VM may be writing to. Detach it there first.")
			continue
		}
		if o.node = h.Guest.Node; !isRaw {
			continue
		}
		running, err := m.isRunning(ctx, h.Guest)
		o.runs = o.runs || running || err != nil || h.Config.Current[guest.KeyLock] != "" // A backup mounts a stopped container's volumes.
		if running && pve.ParseProps(h.Config.Current[h.Key]).Get("ro") == "1" {
			add(fmt.Sprintf("container %d has it mounted read-only", h.Guest.ID), "A file system cannot grow while it is read-only. Stop the container first.")
		}
	}
	if m.isTaken(ctx, o.volume.Owner()) {
		add(fmt.Sprintf("guest %d has its owner_id", o.volume.Owner()), "The provider needs that id for a moment. Give the guest another, by cloning it.")
	}
	return o, append(problems, o.check(ctx, prior)...)
}
