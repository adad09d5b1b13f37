package volume

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"terraform.local/pve/proxmox/internal/contract"
	"terraform.local/pve/proxmox/internal/engine/guest"
	"terraform.local/pve/proxmox/internal/option"
	"terraform.local/pve/proxmox/internal/pve"
)

func problem(severity contract.Severity, v option.Value, attribute, summary, detail string) contract.Problem {
	return contract.Problem{Severity: severity, Path: option.Path{attribute}, Summary: handler{}.Label(v) + ": " + summary, Detail: detail}
}

func (handler) Plan(ctx context.Context, req *request) (plan contract.Result, _ error) {
	switch {
	case req.Config.IsNull():
	case req.Prior.IsNull():
		plan.State, plan.Problems = manager{req.Client}.planCreate(ctx, req.Config)
	default:
		plan.State, plan.Problems = planUpdate(req.Config, req.Prior)
	}
	return plan, nil
}

// planCreate returns the state that a new volume will have. It skips the checks that the cluster cannot answer.
func (m manager) planCreate(ctx context.Context, want option.Value) (option.Value, contract.Problems) {
	plan := want.With(option.Unknown(), "id").With(option.Unknown(), "current_size").
		With(want.Get("owner_id").Or(option.Of(defaultOwner)), "owner_id").With(want.Get("format").Or(option.Unknown()), "format")
	var problems contract.Problems
	if owner := plan.Get("owner_id"); owner.IsSet() {
		if free, err := m.Client.IDIsFree(ctx, owner.Int()); err == nil && !free {
			problems = append(problems, problem(contract.Error, plan, "owner_id", "guest "+owner.Text()+" has its owner_id",
				"Destroying that guest would free the volume. Choose an id that no guest will ever have, or leave owner_id out."))
		}
	}
	node, name := want.Get("node"), want.Get("storage")
	if !node.IsSet() || !name.IsSet() {
		return plan, problems
	}
	if cluster, err := m.Client.Resources(ctx); err == nil && !slices.Contains(cluster.NodeNames(), node.Text()) {
		return plan, append(problems, problem(contract.Error, plan, "node", "the cluster has no node "+node.Text(), "Set node to "+option.Alternatives(cluster.NodeNames())+"."))
	}
	storage, found, err := m.Client.Storage(ctx, node.Text(), name.Text())
	if err != nil {
		return plan, problems
	}
	if !found || !storage.Enabled {
		missing := problem(contract.ErrorAtApply, plan, "storage", fmt.Sprintf("node %s has no storage %q", node.Text(), name.Text()),
			fmt.Sprintf("Or the login lacks %s on /storage/%s.", pve.DatastoreAllocateSpace, name.Text()))
		missing.Missing = contract.Ref{Kind: contract.RefStorage, Name: name.Text()}
		return plan, append(problems, missing)
	}
	plan = plan.With(want.Get("format").Or(option.Of(cmp.Or(storage.DefaultFormat, "raw"))), "format")
	if !plan.Without("id").Without("size").Without("current_size").HasUnknown() {
		plan = plan.With(option.Of(string(plannedID(storage, plan))), "id")
	}
	return plan, append(problems, m.checkStorage(ctx, storage, plan)...)
}

func (m manager) checkStorage(ctx context.Context, storage pve.Storage, plan option.Value) (problems contract.Problems) {
	if !storage.Holds(pve.ContentImages) {
		return contract.Problems{problem(contract.ErrorAtApply, plan, "storage", "storage "+storage.Name+` does not take "images" content`,
			"Add that to the storage's content types, or choose another.")}
	}
	if format := strings.ToLower(plan.Get("format").Text()); format != "" && len(storage.Formats) > 0 && !slices.Contains(storage.Formats, format) {
		problems = append(problems, problem(contract.Error, plan, "format", "storage "+storage.Name+" cannot hold it as "+format,
			"Set format to "+option.Alternatives(storage.Formats)+", or leave it out."))
	}
	permissions, _ := m.Client.Permissions(ctx)
	for _, privilege := range []pve.Privilege{pve.DatastoreAllocateSpace, pve.DatastoreAllocate} {
		if path := "/storage/" + storage.Name; permissions.Allows(path, privilege) == pve.Denied {
			lack := problem(contract.ErrorAtApply, plan, "storage", fmt.Sprintf("the login lacks %s on %s", privilege, path),
				fmt.Sprintf("Making, attaching and deleting a volume that no guest owns takes %s and %s. Grant them to %s.", pve.DatastoreAllocateSpace, pve.DatastoreAllocate, m.Client.Identity()))
			lack.Missing = contract.Ref{Kind: contract.RefACL}
			problems = append(problems, lack)
		}
	}
	return problems
}

// planUpdate returns the state after an edit, of which only growth is possible.
func planUpdate(want, prior option.Value) (option.Value, contract.Problems) {
	plan := prior
	var problems contract.Problems
	for _, row := range rows {
		switch was, now := prior.Get(row.Name), want.Get(row.Name); {
		case !row.Spec.Fixed || now.IsNull() || row.Same(was, now):
		case now.IsUnknown():
			plan = plan.With(now, row.Name)
		default:
			problems = append(problems, problem(contract.Error, prior, row.Name, fmt.Sprintf("%s cannot change from %s to %s", row.Name, was.Text(), now.Text()),
				"That would take a new, empty volume. Write the old value again; or declare a second proxmox_volume, copy the data, and remove this one."))
		}
	}
	size, have := want.Get("size"), prior.Get("current_size").Size()
	if !rows.Find("size").Same(size, prior.Get("size")) {
		plan = plan.With(size, "size").With(option.Unknown(), "current_size")
	}
	switch {
	case size.IsUnknown() || guest.Fits(have, size.Size()):
	case size.Size() > have:
		if idOf(prior).Format() == "vmdk" {
			problems = append(problems, problem(contract.Error, prior, "size", "it cannot grow", "Proxmox cannot resize a vmdk image. Declare a larger volume and copy the data."))
		}
	case size.Size() < prior.Get("size").Size():
		problems = append(problems, problem(contract.Error, prior, "size", fmt.Sprintf("it cannot shrink from %s to %s", have, size.Size()),
			fmt.Sprintf("Proxmox can only grow a disk. Set size to %q or more, or declare a smaller volume and copy the data.", have)))
	default:
		problems = append(problems, problem(contract.Warning, prior, "size", fmt.Sprintf("it is %s, not %s", have, size.Size()),
			fmt.Sprintf("It was grown outside this resource, and keeps its size. Set size to %q to match.", have)))
	}
	return plan, problems
}
