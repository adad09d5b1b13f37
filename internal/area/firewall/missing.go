package firewall

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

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
		if m := (mention{kind, row["scope"], row["name"]}); m.scope == "sdn" {
			parts = append(parts, m.asSDNSet())
		} else {
			parts = append(parts, m.meanings(in)...)
		}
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
	if errors.Is(err, pve.ErrGone) && (m.scope == "dc" || m.scope == "sdn") {
		return namesAt(ctx, c, clusterID, clusterPath)
	} else if err != nil {
		return nil, err
	}
	return namesAt(ctx, c, idOf(v), path)
}

// missingNames returns the names in an object's rules or entries that stand for nothing. It passes over those that
// the login cannot check, and those that a guest which is not made yet may get from its template.
func missingNames(ctx context.Context, c *object.Cluster, v option.Value) (missing []mention, _ error) {
	there, checked := map[contract.Ref]bool{}, map[mention]bool{}
	read := map[bool]bool{} // by whether it is the groups
	for _, item := range itemsOf(v) {
		for _, m := range mentionsIn(item) {
			if checked[m] {
				continue
			}
			if !read[m.kind == groupKind] {
				parts, err := existing(ctx, c, v, m)
				if errors.Is(err, pve.ErrGone) || errors.Is(err, pve.ErrForbidden) {
					continue
				} else if err != nil {
					return nil, err
				}
				for _, part := range parts {
					there[part] = true
				}
				read[m.kind == groupKind] = true
			}
			isThere := func(part contract.Ref) bool { return there[part] }
			if checked[m] = true; !slices.ContainsFunc(m.meanings(idOf(v)), isThere) && (!m.mayBeSDN() || !isThere(m.asSDNSet())) {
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
	if m.scope == "sdn" {
		problem.Detail = "For each vnet that is applied and that the login can see, " +
			"the SDN provides the IP sets VNET-all, VNET-gateway, VNET-no-gateway and VNET-dhcp. These names are case-sensitive."
	} else if m.meanings(in) == nil {
		problem.Severity, problem.Detail = contract.Error, `Only a guest's own rules and IP sets can use the prefix "guest/". `+
			`For an alias or IP set of the cluster, use "dc/" or no prefix.`
	}
	return problem
}

// badName is a problem with a name in a rule or an entry, and the objects by whose creation or change the run may solve it.
type badName struct {
	contract.Problem
	cures []contract.Ref
}

// badNames returns the names that stand for nothing, and the aliases that are of another IP version than the rest of their rule.
func badNames(ctx context.Context, c *object.Cluster, v option.Value) (bad []badName, _ error) {
	missing, err := missingNames(ctx, c, v)
	for _, m := range missing {
		bad = append(bad, badName{m.isMissing(idOf(v)), m.makers(idOf(v))})
	}
	for i, rule := range v.Get("rule").Items() {
		if aliases := clashingAliases(ctx, c, v, writtenRule{rule}); aliases != nil {
			bad = append(bad, badName{contract.Problem{Severity: contract.ErrorAtApply, Summary: fmt.Sprintf("rule.%d mixes IPv4 and IPv6", i),
				Detail: "The rule uses an alias whose IP version differs from that of its other address or its protocol. " +
					"Write a rule for each version, or put the addresses in an IP set."}, aliases})
		}
	}
	return bad, err
}

// clashingAliases returns what a rule's aliases can stand for, if they make it mix IP versions. It reads them only if they could.
func clashingAliases(ctx context.Context, c *object.Cluster, v option.Value, rule writtenRule) (parts []contract.Ref) {
	written, _ := rule.version()
	aliases := slices.DeleteFunc([]string{rule.text("source"), rule.text("destination")}, func(text string) bool {
		m, _ := parseMention(text)
		return m.kind != aliasKind
	})
	if written == option.AnyIP && len(aliases) < 2 {
		return nil
	}
	versions := map[option.IPVersion]bool{written: true}
	for _, text := range aliases {
		m, _ := parseMention(text)
		versions[versionOf(resolve(ctx, c, v, text).Addr())], parts = true, append(parts, m.meanings(idOf(v))...)
	}
	if versions[option.IPv4] && versions[option.IPv6] {
		return parts
	}
	return nil
}

// reviewNames reports the bad names that the run does not put right.
func reviewNames(ctx context.Context, c *object.Cluster, planned option.Value) (problems contract.Problems) {
	bad, _ := badNames(ctx, c, planned) // The apply checks again.
	c.Session.Await(ctx, func() bool {
		bad = slices.DeleteFunc(bad, func(name badName) bool { return slices.ContainsFunc(name.cures, c.Session.Plans.Writes) })
		return len(bad) == 0
	})
	for _, name := range bad {
		problems.Add(name.Problem)
	}
	return problems
}

// checkNames stops a write unless all that it names is sound, or the run's other resources make it so.
func checkNames(ctx context.Context, c *object.Cluster, kind option.Reference, v option.Value) (err error) {
	var bad []badName
	if c.Session.Await(ctx, func() bool {
		bad, err = badNames(ctx, c, v)
		return len(bad) == 0
	}) {
		return err
	}
	var problems contract.Problems
	for _, name := range bad {
		problems.Add(about(refOf(kind, v), name.Problem))
	}
	return problems
}

// spellSets puts in lower case the names such as "+Web-all" that look like the SDN's, and are not.
func spellSets(ctx context.Context, c *object.Cluster, v option.Value, rules []option.Config) {
	for _, rule := range rules {
		for _, key := range []string{"source", "dest"} {
			if m, _ := parseMention(rule[key]); m.mayBeSDN() && rule[key] != foldAddresses(rule[key]) {
				if there, _ := existing(ctx, c, v, m); !slices.Contains(there, m.asSDNSet()) { // After a failure Proxmox has the last word.
					rule[key] = foldAddresses(rule[key])
				}
			}
		}
	}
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

// objectToMissingGroups adds an objection to each rule that applies a group which is not there. Proxmox skips it without one.
func objectToMissingGroups(ctx context.Context, c *object.Cluster, rules []option.Config) error {
	for _, rule := range rules {
		if rule["type"] != "group" {
			continue
		}
		isItsGroup := func(group option.Config) bool { return group["group"] == rule["action"] }
		if groups, _ := readingsOf(c).recent(groupsPath); slices.ContainsFunc(groups, isItsGroup) {
			continue
		}
		groups, err := c.List(ctx, groupsPath, nil)
		if err != nil {
			return err
		}
		if readingsOf(c).Store(groupsPath, reading{groups, time.Now()}); !slices.ContainsFunc(groups, isItsGroup) {
			rule["errors"] = fmt.Sprintf("no such security group '%s'", rule["action"])
		}
	}
	return nil
}
