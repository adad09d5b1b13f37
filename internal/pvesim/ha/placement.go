package ha

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"terraform.local/pve/proxmox/internal/pvesim/api"
)

// The types of rule.
const (
	nodeAffinity     = "node-affinity"
	resourceAffinity = "resource-affinity"
)

type rule struct {
	id, kind string
	options  api.Params
}

func (r *rule) covers(res *resource) bool {
	return !r.options.Bool("disable") && slices.Contains(r.members(), res.sid())
}

// preference is where a group or a node affinity rule wants a resource.
type preference struct {
	priorities       map[string]int
	strict, failback bool
}

// priorities reads "a:2,b".
func priorities(list []string) map[string]int {
	byNode := map[string]int{}
	for _, entry := range list {
		node, priority, _ := strings.Cut(entry, ":")
		byNode[node], _ = strconv.Atoi(priority)
	}
	return byNode
}

func (s *stack) preferenceOf(res *resource) preference {
	if group := s.groups[res.options["group"]]; group != nil {
		return preference{priorities(group.List("nodes")), group.Bool("restricted"), !group.Bool("nofailback")}
	}
	for _, r := range s.rules {
		if r.kind == nodeAffinity && r.covers(res) {
			return preference{priorities(r.options.List("nodes")), r.options.Bool("strict"), res.options.BoolOr("failback", true)}
		}
	}
	return preference{failback: res.options.BoolOr("failback", true)}
}

// partners lists the other managed resources that share a rule of that affinity with res.
func (s *stack) partners(res *resource, affinity string) (others []*resource) {
	for _, r := range s.rules {
		if r.kind != resourceAffinity || r.options["affinity"] != affinity || !r.covers(res) {
			continue
		}
		for _, other := range s.sorted() {
			if other != res && r.covers(other) && s.Managed(other.guest.ID) {
				others = append(others, other)
			}
		}
	}
	return others
}

// headingFor returns the node that a resource is on, or is being moved to.
func (s *stack) headingFor(res *resource) string {
	if svc := s.services[res.sid()]; svc != nil {
		return cmp.Or(svc.target, res.guest.Node)
	}
	return res.guest.Node
}

// blockers lists the resources that must be apart from res, and rest on the node.
func (s *stack) blockers(res *resource, node string) (others []*resource) {
	for _, other := range s.partners(res, "negative") {
		if s.stateOf(other) != "" && other.guest.Node == node && s.headingFor(other) == node {
			others = append(others, other)
		}
	}
	return others
}

// isAvailable reports whether the manager puts guests on a node.
func (s *stack) isAvailable(name string) bool {
	node := s.cluster.FindNode(name)
	return node != nil && node.IsMember() && !node.Maintenance
}

func (s *stack) mayRunOn(res *resource, name string) bool {
	wish := s.preferenceOf(res)
	_, listed := wish.priorities[name]
	// Of two that must be apart, the one with the lower id may stay.
	apart := slices.ContainsFunc(s.partners(res, "negative"), func(other *resource) bool {
		return s.headingFor(other) == name && (name != res.guest.Node || other.guest.ID < res.guest.ID)
	})
	return s.isAvailable(name) && (listed || !wish.strict) && !apart
}

// place returns the node on which a resource should be, or "" if none will do.
func (s *stack) place(res *resource) string {
	for _, other := range s.partners(res, "positive") {
		if other.guest.ID < res.guest.ID && s.mayRunOn(res, s.headingFor(other)) {
			return s.headingFor(other)
		}
	}
	wish, current := s.preferenceOf(res), res.guest.Node
	if !wish.failback && s.mayRunOn(res, current) {
		return current
	}
	rank := func(node string) []int {
		priority, listed := wish.priorities[node]
		return []int{api.Flag(listed), priority, api.Flag(node == s.services[res.sid()].fallback), api.Flag(node == current), -s.load(node)}
	}
	best := ""
	for _, node := range s.cluster.Nodes {
		if s.mayRunOn(res, node.Name) && (best == "" || slices.Compare(rank(node.Name), rank(best)) > 0) {
			best = node.Name
		}
	}
	return best
}

func (s *stack) load(node string) (count int) {
	for _, res := range s.resources {
		count += api.Flag(res.guest.Node == node)
	}
	return count
}

// remove forgets a resource. With purge it leaves its rules too, and rules left empty go.
func (s *stack) remove(id int, purge bool) {
	res := s.resources[id]
	delete(s.resources, id)
	if res == nil || !purge {
		return
	}
	s.rules = slices.DeleteFunc(s.rules, func(r *rule) bool {
		rest := slices.DeleteFunc(r.members(), func(sid string) bool { return sid == res.sid() })
		r.options["resources"] = strings.Join(rest, ",")
		return len(rest) == 0
	})
}
