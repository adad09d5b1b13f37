package firewall

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"terraform.local/pve/proxmox/internal/contract"
	"terraform.local/pve/proxmox/internal/engine/object"
	"terraform.local/pve/proxmox/internal/option"
	"terraform.local/pve/proxmox/internal/pve"
)

// Proxmox skips a rule or an entry that names what does not exist, so that a DROP lets its traffic pass.

// namesAt returns the IP sets and aliases that the firewall at path can name.
func namesAt(ctx context.Context, c *object.Cluster, in firewallID, path string) (parts []contract.Ref, err error) {
	rows, err := c.List(ctx, path+"/refs", nil)
	for _, row := range rows {
		kind := map[string]option.Reference{"ipset": setKind, "alias": aliasKind}[row["type"]]
		parts = append(parts, mention{kind, row["scope"], strings.ToLower(row["name"])}.meanings(in)...)
	}
	return parts, err
}

// existing returns the parts that an object can name, of the kind of m.
func existing(ctx context.Context, c *object.Cluster, v option.Value, m mention) (parts []contract.Ref, err error) {
	if m.kind == groupKind {
		groups, err := c.List(ctx, groupsPath, nil)
		for _, group := range groups {
			parts = append(parts, clusterID.part(groupKind, group["group"]))
		}
		return parts, err
	}
	if !idOf(v).isGuest() {
		return namesAt(ctx, c, clusterID, clusterPath)
	}
	path, err := "", pve.ErrGone
	if idOf(v).isKnown() {
		path, err = pathOf(ctx, c, v)
	}
	if errors.Is(err, pve.ErrGone) && m.scope == "dc" {
		return namesAt(ctx, c, clusterID, clusterPath)
	} else if err != nil {
		return nil, err
	}
	return namesAt(ctx, c, idOf(v), path)
}

// missingNames returns the names in an object's rules or entries that stand for nothing. It passes over those that
// the login cannot check, and those that a guest which is not made yet may get from its template.
func missingNames(ctx context.Context, c *object.Cluster, v option.Value) (missing []mention, _ error) {
	var there []contract.Ref
	read := map[bool]bool{} // by whether it is the groups
	for _, item := range itemsOf(v) {
		for _, m := range mentionsIn(item) {
			if m.mayBeSDN() || slices.Contains(missing, m) {
				continue
			}
			if !read[m.kind == groupKind] {
				parts, err := existing(ctx, c, v, m)
				if errors.Is(err, pve.ErrGone) || errors.Is(err, pve.ErrForbidden) {
					continue
				} else if err != nil {
					return nil, err
				}
				there, read[m.kind == groupKind] = append(there, parts...), true
			}
			if !slices.ContainsFunc(m.meanings(idOf(v)), func(part contract.Ref) bool { return slices.Contains(there, part) }) {
				missing = append(missing, m)
			}
		}
	}
	return missing, nil
}

func (m mention) isMissing(in firewallID) contract.Problem {
	noun := map[option.Reference]string{groupKind: "security group", setKind: "IP set", aliasKind: "alias"}[m.kind]
	problem := contract.Problem{
		Severity: contract.ErrorAtApply, Summary: fmt.Sprintf("there is no %s %q", noun, strings.TrimPrefix(m.scope+"/"+m.name, "/")),
		Detail: fmt.Sprintf("Proxmox skips a rule or an entry that names a missing %s. Correct the name, or create it. If this configuration creates it, refer to that resource's name.", noun),
	}
	if m.meanings(in) == nil {
		problem.Severity, problem.Detail = contract.Error, `Only a guest's own rules and IP sets can name something with "guest/". For the cluster's, write "dc/" or nothing.`
	}
	return problem
}

// reviewNames reports the names that neither the cluster has nor the run creates.
func reviewNames(ctx context.Context, c *object.Cluster, planned option.Value) (problems contract.Problems) {
	missing, _ := missingNames(ctx, c, planned) // The apply checks again.
	c.Session.Await(ctx, func() bool {
		missing = slices.DeleteFunc(missing, func(m mention) bool { return slices.ContainsFunc(m.meanings(idOf(planned)), c.Session.Plans.Writes) })
		return len(missing) == 0
	})
	for _, m := range missing {
		problems.Add(m.isMissing(idOf(planned)))
	}
	return problems
}

// checkNames stops a write unless all that it names is there, or the run's other resources bring it.
func checkNames(ctx context.Context, c *object.Cluster, kind option.Reference, v option.Value) (err error) {
	var missing []mention
	if c.Session.Await(ctx, func() bool {
		missing, err = missingNames(ctx, c, v)
		return len(missing) == 0
	}) {
		return err
	}
	var problems contract.Problems
	for _, m := range missing {
		problems.Add(about(refOf(kind, v), m.isMissing(idOf(v))))
	}
	return problems
}

// about puts a part's label before a problem's summary, as the engine does in a plan.
func about(part contract.Ref, problem contract.Problem) contract.Problem {
	problem.Summary = label(part) + ": " + problem.Summary
	return problem
}

// markSkipped puts Proxmox's objection to a rule or an entry in place of its comment, so that the plan shows it as drift.
func markSkipped(items []option.Config) []option.Config {
	for _, item := range items {
		if item["errors"] != "" && item["enable"] != "0" {
			item["comment"] = "Proxmox skips this: " + strings.Join(strings.Fields(item["errors"]), " ")
		}
	}
	return items
}
