package ha

import (
	"maps"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"terraform.local/pve/proxmox/internal/pvesim/api"
	"terraform.local/pve/proxmox/internal/pvesim/core"
)

var (
	ruleBasics = api.Schema{
		"resources": api.String().List(api.Matching(`[a-z]+:\S+`, "value does not look like a valid ha resource id")).Required(),
		"comment":   comment, "disable": api.Bool(),
	}
	ruleOptions = map[string]api.Schema{
		nodeAffinity:     ruleBasics.With(api.Schema{"nodes": nodeList.Required(), "strict": api.Bool()}),
		resourceAffinity: ruleBasics.With(api.Schema{"affinity": api.Enum("positive", "negative").Required()}),
	}
)

func ruleRoutes(rt *core.Router) {
	const all, one = "/cluster/ha/rules", "/cluster/ha/rules/{rule}"
	kind := api.Enum(nodeAffinity, resourceAffinity)
	name := api.Schema{"rule": api.String().Format(api.ConfigID).Required()}
	common := name.With(api.Schema{"type": kind.Required()})
	rt.Get(all, mayRead, api.Schema{"type": kind, "resource": api.String()}, listRules)
	rt.Get(one, mayRead, name, func(r *core.Request) (any, error) {
		s := stackOf(r.Cluster)
		if i := s.ruleIndex(r.Params["rule"]); i >= 0 {
			return s.describeRule(i), nil
		}
		return nil, api.Failf("no such ha rule '%s'", r.Params["rule"])
	})
	rt.Add(core.Route{
		Method: http.MethodPost, Path: all, Allow: mayWrite, Handle: createRule,
		ParamsFor: func(_ *core.Cluster, input api.Input) api.Schema {
			kind, _ := input["type"].(string)
			return common.With(ruleOptions[kind].Variant(kind))
		},
	}, core.Route{
		Method: http.MethodPut, Path: one, Allow: mayWrite, Handle: updateRule,
		ParamsFor: func(_ *core.Cluster, input api.Input) api.Schema {
			kind, _ := input["type"].(string)
			return common.With(editParams, ruleOptions[kind].Optional().Variant(kind))
		},
	})
	rt.Delete(one, mayWrite, name, func(r *core.Request) (any, error) {
		return locked(r, "delete ha rule failed", func(s *stack) error {
			s.rules = slices.DeleteFunc(s.rules, func(old *rule) bool { return old.id == r.Params["rule"] })
			return nil
		})
	})
}

// newRule puts the options in the form in which they are read back.
func newRule(id, kind string, options api.Params) *rule {
	options["resources"] = strings.Join(slices.Compact(slices.Sorted(slices.Values(options.List("resources")))), ",")
	if kind == nodeAffinity {
		byNode := priorities(options.List("nodes"))
		nodes := slices.Sorted(maps.Keys(byNode))
		for i, node := range nodes {
			if byNode[node] != 0 {
				nodes[i] += ":" + strconv.Itoa(byNode[node])
			}
		}
		options["nodes"] = strings.Join(nodes, ",")
	}
	if options.Has("comment") {
		// PVE decodes the comment twice, which breaks what is not ASCII.
		options["comment"] = strings.Map(func(c rune) rune {
			if c > unicode.MaxASCII {
				return unicode.ReplacementChar
			}
			return c
		}, options["comment"])
	}
	return &rule{id: id, kind: kind, options: options}
}

func (s *stack) ruleIndex(id string) int {
	return slices.IndexFunc(s.rules, func(r *rule) bool { return r.id == id })
}

func (s *stack) ruleDigest() string {
	sections := map[string]api.Params{}
	for _, r := range s.rules {
		sections[r.id] = r.options
	}
	return digestOf(sections)
}

func (s *stack) describeRule(i int) api.Object {
	r := s.rules[i]
	row := ruleOptions[r.kind].JSON(r.options)
	row["rule"], row["type"], row["order"], row["digest"] = r.id, r.kind, i+1, s.ruleDigest()
	if problems := s.conflicts(s.rules)[r.id]; problems != nil {
		row["errors"] = api.Object{"resources": problems}
	}
	return row
}

func listRules(r *core.Request) (any, error) {
	s, rows := stackOf(r.Cluster), []api.Object{}
	for i, rule := range s.rules {
		if r.Params.Or("type", rule.kind) == rule.kind && (!r.Params.Has("resource") || slices.Contains(rule.members(), r.Params["resource"])) {
			rows = append(rows, s.describeRule(i))
		}
	}
	return rows, nil
}

func createRule(r *core.Request) (any, error) {
	if err := r.CheckQuorum(); err != nil {
		return nil, err
	}
	return locked(r, "create ha rule failed", func(s *stack) error {
		if s.ruleIndex(r.Params["rule"]) >= 0 {
			return api.Failf("HA rule '%s' already defined", r.Params["rule"])
		}
		return s.saveRule(append(slices.Clone(s.rules), &rule{}), len(s.rules), r.Params)
	})
}

func updateRule(r *core.Request) (any, error) {
	return locked(r, "update HA rules failed", func(s *stack) error {
		i := s.ruleIndex(r.Params["rule"])
		switch err := core.CheckDigest(r.Params["digest"], s.ruleDigest()); {
		case err != nil:
			return err
		case i < 0:
			return api.Failf("HA rule '%s' does not exist", r.Params["rule"])
		case s.rules[i].kind != r.Params["type"]:
			return api.Failf("unexpected property 'type'")
		}
		return s.saveRule(slices.Clone(s.rules), i, r.Params)
	})
}

// saveRule applies a request to rules[i], and keeps the list if that rule is feasible.
func (s *stack) saveRule(rules []*rule, i int, params api.Params) error {
	// Sending disable=0 does not enable a rule: only deleting the option does.
	if !params.Bool("disable") {
		delete(params, "disable")
	}
	if err := s.checkReferences(params); err != nil {
		return err
	}
	id, kind := params["rule"], params["type"]
	options, err := merged(rules[i].options, params, ruleOptions[kind])
	if err != nil {
		return err
	}
	rules[i] = newRule(id, kind, options)
	if problems := s.conflicts(rules)[id]; problems != nil {
		return &api.Error{Status: http.StatusBadRequest, Message: "Rule '" + id + "' is invalid.\n", Params: map[string]string{"resources": strings.Join(problems, ", ")}}
	}
	s.rules = rules
	return nil
}

func (s *stack) checkReferences(params api.Params) error {
	sids, nodes := params.List("resources"), slices.Sorted(maps.Keys(priorities(params.List("nodes"))))
	switch {
	case params.Has("resources") && len(sids) == 0:
		return api.Failf("no resources were specified")
	case params.Has("nodes") && len(nodes) == 0:
		return api.Failf("no nodes were specified")
	}
	slices.Sort(sids)
	if unmanaged := slices.DeleteFunc(sids, func(sid string) bool { return s.find(sid) != nil }); len(unmanaged) > 0 {
		return api.Failf("cannot use unmanaged resource(s) %s.", strings.Join(unmanaged, ", "))
	}
	if missing := slices.DeleteFunc(nodes, func(node string) bool { return s.cluster.FindNode(node) != nil }); len(missing) > 0 {
		return api.Failf("cannot use non-existent node(s) %s.", strings.Join(missing, ", "))
	}
	return nil
}
