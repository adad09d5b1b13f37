package firewall

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"terraform.local/pve/proxmox/internal/contract"
	"terraform.local/pve/proxmox/internal/engine/object"
	"terraform.local/pve/proxmox/internal/option"
	"terraform.local/pve/proxmox/internal/pve"
)

// Proxmox renames a group with no gap: it saves a copy, points the rules of the cluster, the nodes and the guests at
// it, and then removes the original. It edits the shared files, so no other node need be up.
//
// The rules that name an IP set or an alias do not follow its rename. So a new name replaces those, unless they are in use.

func isRenamed(was, is option.Value) bool {
	return !was.IsNull() && !is.IsNull() && is.Get("name").IsSet() && refOf(groupKind, was) != refOf(groupKind, is)
}

func hasGroup(ctx context.Context, c *object.Cluster, name string) (bool, error) {
	_, err := c.Find(ctx, groupsPath, nil, option.Config{"group": name})
	return err == nil, ignoring(err, pve.ErrGone)
}

// againstRename returns what stands in the way of a rename, if anything does.
func againstRename(ctx context.Context, c *object.Cluster, from, to string) (contract.Problems, error) {
	vnets := &search{c: c, target: clusterID.part(groupKind, from)}
	if err := vnets.inVnets(ctx); err != nil {
		return nil, err
	} else if vnets.found != nil {
		return contract.Problems{{Severity: contract.ErrorAtApply, Summary: "a vnet's rules would not follow the rename", Detail: fmt.Sprintf(
			"%s is used by %s. Create the new group beside it, change those rules, and then remove the old group.", from, vnets.found[0])}}, nil
	}
	if taken, err := hasGroup(ctx, c, to); err != nil || !taken || c.Session.IsHandedOver(groupType, to) {
		return nil, err
	}
	return contract.Problems{{Severity: contract.ErrorAtApply, Summary: "already there", Detail: fmt.Sprintf(
		"%s cannot be renamed to %s, because another group has that name. Choose another name, or remove that group first.", from, to)}}, nil
}

func reviewRename(ctx context.Context, c *object.Cluster, change contract.Change) contract.Problems {
	if !isRenamed(change.Prior, change.Planned) {
		return nil
	}
	problems, _ := againstRename(ctx, c, change.Prior.Get("name").Text(), change.Planned.Get("name").Text()) // The apply checks again.
	if c.Session.Await(ctx, func() bool { return problems == nil || c.Session.Plans.Destroys(refOf(groupKind, change.Planned)) }) {
		return nil
	}
	return problems
}

// checkRename waits for the run's other resources to clear the way.
func checkRename(ctx context.Context, c *object.Cluster, from, to string) (err error) {
	var problems contract.Problems
	if c.Session.Await(ctx, func() bool {
		problems, err = againstRename(ctx, c, from, to)
		return problems == nil
	}) {
		return err
	}
	return about(clusterID.part(groupKind, to), problems[0])
}

// renameGroup follows checkRename, so a group that has the new name is the copy of a rename that was cut short.
func renameGroup(ctx context.Context, c *object.Cluster, was option.Value, to string) error {
	from := was.Get("name").Text()
	copied, err := hasGroup(ctx, c, to)
	if err != nil {
		return err
	} else if copied {
		return finishRename(ctx, c, was, to)
	}
	// If the reply never comes, the next run finds the old name gone, and takes up the new one.
	c.Session.HandOver(groupType, to)
	return c.Post(ctx, groupsPath, pve.Params{}.Set("group", to).Set("rename", from), nil)
}

// finishRename does the rest of what Proxmox began.
func finishRename(ctx context.Context, c *object.Cluster, was option.Value, to string) error {
	from := was.Get("name").Text()
	original, err := readRules(ctx, c, groupsPath+pve.Path(from))
	duplicate, again := readRules(ctx, c, groupsPath+pve.Path(to))
	if err = cmp.Or(err, again); err != nil {
		return err
	}
	if !slices.EqualFunc(original, duplicate, identical) {
		return fmt.Errorf("%s cannot be renamed, because a group %s with other rules already exists; remove one of them", from, to)
	}
	readingsOf(c).Clear()
	users, err := searchFor(ctx, c, groupKind, was)
	for _, use := range users.found {
		for i := 0; err == nil && i < len(use.items); i++ {
			// Each write changes the digest, so the list is read again.
			var rule option.Config
			if rule, err = c.Find(ctx, use.path, nil, option.Config{"type": "group", "action": from}); err == nil {
				err = c.Put(ctx, use.path+"/"+rule["pos"], pve.Params{}.Set("action", to).Set("digest", rule["digest"]), nil)
			}
			err = ignoring(err, pve.ErrGone)
		}
	}
	if err != nil {
		return err
	}
	return removeGroup(ctx, c, groupsPath+pve.Path(from))
}
