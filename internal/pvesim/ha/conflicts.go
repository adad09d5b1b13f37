package ha

import (
	"maps"
	"slices"
)

func (r *rule) members() []string { return r.options.List("resources") }

func shared(a, b []string) []string {
	return slices.DeleteFunc(slices.Clone(a), func(sid string) bool { return !slices.Contains(b, sid) })
}

// feasibility collects, by rule, why the enabled rules cannot all be kept.
type feasibility struct {
	node, positive, negative []*rule
	problems                 map[string][]string
}

func (f *feasibility) blame(problem string, rules ...*rule) {
	for _, r := range rules {
		if !slices.Contains(f.problems[r.id], problem) {
			f.problems[r.id] = append(f.problems[r.id], problem)
		}
	}
}

// touching lists the rules that name one of the resources.
func touching(rules []*rule, sids []string) []*rule {
	return slices.DeleteFunc(slices.Clone(rules), func(r *rule) bool { return len(shared(r.members(), sids)) == 0 })
}

func (s *stack) conflicts(rules []*rule) map[string][]string {
	f := &feasibility{problems: map[string][]string{}}
	for _, r := range rules {
		switch {
		case r.options.Bool("disable"):
		case r.kind == nodeAffinity:
			f.node = append(f.node, r)
		case r.options["affinity"] == "positive":
			f.positive = append(f.positive, r)
		default:
			f.negative = append(f.negative, r)
		}
	}
	for _, r := range f.node {
		for _, sid := range r.members() {
			if len(touching(f.node, []string{sid})) > 1 {
				f.blame("resource '"+sid+"' is already used in another node affinity rule", r)
			}
		}
	}
	for _, r := range slices.Concat(f.positive, f.negative) {
		f.checkResourceRule(r)
	}
	for _, r := range f.negative {
		// PVE counts the nodes that the manager knows: none until it has woken up.
		if !s.active || len(r.members()) > len(s.cluster.Nodes) {
			f.blame("rule defines more resources than available nodes", r)
		}
		f.checkRoomToSeparate(r)
	}
	for _, r := range f.positive {
		f.checkTogether(r)
	}
	return f.problems
}

func (f *feasibility) checkResourceRule(r *rule) {
	if len(r.members()) < 2 {
		f.blame("rule is ineffective as there are less than two resources", r)
	}
	placed := touching(f.node, r.members())
	if slices.ContainsFunc(placed, func(other *rule) bool {
		return len(slices.Compact(slices.Sorted(maps.Values(priorities(other.options.List("nodes")))))) > 1
	}) {
		f.blame("resources are in node affinity rules with multiple priorities", r)
		f.blame("resources are in a resource affinity rule and cannot be in a node affinity rule with multiple priorities", placed...)
	}
}

func (f *feasibility) checkRoomToSeparate(r *rule) {
	placed, nodes, count := touching(f.node, r.members()), map[string]int{}, 0
	for _, other := range placed {
		maps.Copy(nodes, priorities(other.options.List("nodes")))
		count += len(shared(r.members(), other.members()))
	}
	if len(nodes) < count {
		f.blame("two or more resources are restricted to less nodes than available to the resources", r)
		f.blame("at least one resource is in a negative resource affinity rule and this rule would restrict these to less nodes than available to the resources", placed...)
	}
}

// checkTogether looks at all the resources that overlapping positive rules tie to those of r.
func (f *feasibility) checkTogether(r *rule) {
	together := r.members()
	for range f.positive {
		for _, other := range touching(f.positive, together) {
			together = slices.Compact(slices.Sorted(slices.Values(slices.Concat(together, other.members()))))
		}
	}
	for _, apart := range f.negative {
		if len(shared(together, apart.members())) > 1 {
			f.blame("rule shares two or more resources with a negative resource affinity rule", r)
			f.blame("rule shares two or more resources with a positive resource affinity rule", apart)
		}
	}
	if placed := touching(f.node, together); len(placed) > 1 {
		f.blame("resources are in multiple node affinity rules", r)
		f.blame("at least one resource is in a positive resource affinity rule and there are other resources in at least one other node affinity rule already", placed...)
	}
}
