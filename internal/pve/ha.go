package pve

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
)

// Affinity is what an HA rule says of its guests among each other.
type Affinity string

// The affinities. A rule about nodes has none.
const (
	Together Affinity = "positive"
	Apart    Affinity = "negative"
)

// HARule is an HA rule, or a group of Proxmox VE 8. Notes hold it as JSON.
type HARule struct {
	Name    string `json:"name"`
	IsGroup bool   `json:"is_group,omitempty"`
	// Guests are ids. A rule that is not in force has none.
	Guests   []int    `json:"guests,omitempty"`
	Affinity Affinity `json:"affinity,omitempty"`
	// Nodes has the priority of each.
	Nodes  map[string]int `json:"nodes,omitempty"`
	Strict bool           `json:"strict,omitempty"`
	// NoFailback is a group's. Under a rule, each guest has its own.
	NoFailback bool `json:"no_failback,omitempty"`

	digest string
}

func (r HARule) String() string {
	if r.IsGroup {
		return fmt.Sprintf("HA group %q", r.Name)
	}
	return fmt.Sprintf("HA rule %q", r.Name)
}

// HasAny reports whether the rule is about one of the guests.
func (r HARule) HasAny(ids []int) bool {
	return slices.ContainsFunc(r.Guests, func(id int) bool { return slices.Contains(ids, id) })
}

// Keeps reports whether HA leaves a running guest of the rule on a node, while it may use the available ones.
func (r HARule) Keeps(node string, failback bool, available []string) bool {
	priority, listed := r.Nodes[node]
	switch top, hasChoice := r.topPriority(available); {
	case !hasChoice:
		return true
	case failback && !r.NoFailback:
		return listed && priority >= top
	}
	return listed || !r.Strict
}

func (r HARule) topPriority(available []string) (top int, found bool) {
	for _, node := range available {
		if priority, listed := r.Nodes[node]; listed {
			top, found = max(top, priority), true
		}
	}
	return top, found
}

// ParseHANodes reads nodes with their priorities, as in "pve:2,pve2".
func ParseHANodes(text string) map[string]int {
	nodes := map[string]int{}
	for _, item := range SplitList(text) {
		node, priority, _ := strings.Cut(item, ":")
		nodes[node], _ = strconv.Atoi(priority) // None is 0.
	}
	return nodes
}

// HASetup is what decides where HA keeps guests.
type HASetup struct {
	Rules []HARule
	// NoFailback has the guests that do not move to a node of higher priority.
	NoFailback map[int]bool
}

// Companions returns a guest, and after it all that HA keeps together with it.
func (s HASetup) Companions(id int) []int {
	ids := []int{id}
	for i := 0; i < len(ids); i++ {
		for _, rule := range s.Rules {
			if rule.Affinity == Together && slices.Contains(rule.Guests, ids[i]) {
				ids = append(ids, slices.DeleteFunc(slices.Clone(rule.Guests), func(other int) bool { return slices.Contains(ids, other) })...)
			}
		}
	}
	return ids
}

// haRow is an entry of HA's resources, rules or groups.
type haRow struct {
	SID, Rule, Group, Nodes, Failback, Errors Text
	Resources                                 List
	Affinity                                  Affinity
	Strict, Restricted, NoFailback, Disable   Bool
	State, Digest                             string
}

func guestOfService(sid string) int {
	id, _ := strconv.Atoi(sid[strings.IndexByte(sid, ':')+1:]) // What is no guest has the id 0.
	return id
}

// HASetup returns the rules and groups with the guests that HA is in charge of, cached. It takes Sys.Audit on /.
func (c *Client) HASetup(ctx context.Context) (HASetup, error) {
	return cached(ctx, c, "ha", aboutSetup, func(ctx context.Context) (HASetup, error) {
		var resources, rules, groups []haRow
		setup, managed, members := HASetup{NoFailback: map[int]bool{}}, map[string]bool{}, map[Text][]int{}
		if err := c.Get(ctx, "/cluster/ha/resources", nil, &resources); err != nil {
			return setup, err
		}
		for _, row := range resources {
			id := guestOfService(string(row.SID))
			if managed[string(row.SID)], setup.NoFailback[id] = row.State != "ignored", row.Failback == "0"; row.Group != "" {
				members[row.Group] = append(members[row.Group], id)
			}
		}
		if err := c.Get(ctx, "/cluster/ha/rules", nil, &rules); err != nil && !errors.Is(err, ErrNotImplemented) {
			return setup, err
		}
		if len(members) > 0 { // Once no guest has a group, Proxmox VE 9 refuses to list them.
			if err := c.Get(ctx, "/cluster/ha/groups", nil, &groups); err != nil {
				return setup, err
			}
		}
		for _, row := range slices.Concat(rules, groups) {
			rule := HARule{
				Name: string(row.Rule + row.Group), IsGroup: row.Group != "", Guests: members[row.Group], Affinity: row.Affinity,
				Nodes: ParseHANodes(string(row.Nodes)), Strict: bool(row.Strict || row.Restricted), NoFailback: bool(row.NoFailback), digest: row.Digest,
			}
			for _, sid := range row.Resources {
				if managed[sid] && !bool(row.Disable) && row.Errors == "" {
					rule.Guests = append(rule.Guests, guestOfService(sid))
				}
			}
			setup.Rules = append(setup.Rules, rule)
		}
		return setup, nil
	})
}

// AdmitNode adds a node to a rule of HASetup, with the best priority among the available ones. So HA
// leaves a guest there, and has no cause to move any. It fails if a rule has changed since it was read.
func (c *Client) AdmitNode(ctx context.Context, rule HARule, node string, available []string) error {
	nodes := maps.Clone(rule.Nodes)
	nodes[node], _ = rule.topPriority(available)
	var items []string
	for _, name := range slices.Sorted(maps.Keys(nodes)) {
		items = append(items, fmt.Sprintf("%s:%d", name, nodes[name]))
	}
	params := Params{}.SetList("nodes", items...).SetNonEmpty("digest", rule.digest)
	if rule.IsGroup {
		return c.Put(ctx, Path("cluster", "ha", "groups", rule.Name), params, nil)
	}
	return c.Put(ctx, Path("cluster", "ha", "rules", rule.Name), params.Set("type", "node-affinity"), nil)
}
