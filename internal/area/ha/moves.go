package ha

import (
	"context"
	"slices"

	"terraform.local/pve/proxmox/internal/contract"
	"terraform.local/pve/proxmox/internal/engine/guest"
	"terraform.local/pve/proxmox/internal/engine/object"
	"terraform.local/pve/proxmox/internal/option"
	"terraform.local/pve/proxmox/internal/pve"
)

// withMoves makes each plan of a rule or group, even one that changes nothing, known to the guests that the same plan moves.
func withMoves(r *object.Resource) *contract.Resource {
	return object.Extend(r, func(usual object.Handler) object.Handler { return moves{usual, r == Group} })
}

type moves struct {
	object.Handler
	isGroup bool
}

func (m moves) Plan(ctx context.Context, req *object.Request) (contract.Result, error) {
	result, err := m.Handler.Plan(ctx, req)
	if err != nil || req.Unknown || req.Prior.Or(req.Config).Get("name").IsUnknown() {
		return result, err
	}
	rule := m.named(req.Prior.Or(result.State))
	if !result.State.IsNull() && result.Replace == nil {
		m.describe(&rule, req.Prior, result.State)
		if m.isGroup {
			rule.Guests = groupMembers(ctx, req.Client, rule)
		}
	}
	result.Problems = append(result.Problems, guest.PlanHARule(req.Run, rule)...)
	return result, nil
}

func (m moves) Delete(ctx context.Context, req *object.Request) (contract.Problems, error) {
	warnings, err := m.Handler.Delete(ctx, req)
	if err == nil {
		guest.ForgetHARule(req.Run, m.named(req.Prior))
	}
	return warnings, err
}

func (m moves) named(state option.Value) pve.HARule {
	return pve.HARule{Name: state.Get("name").Text(), IsGroup: m.isGroup}
}

// describe fills in what the plan gives a rule or group. What is not known yet counts as unchanged.
func (m moves) describe(rule *pve.HARule, prior, planned option.Value) {
	get := func(path ...string) option.Value {
		if v := planned.Get(path...); !v.HasUnknown() {
			return v
		}
		return prior.Get(path...)
	}
	nodes := get("node_affinity", "nodes").Or(get("nodes"))
	rule.Nodes = map[string]int{}
	for _, node := range nodes.Names() {
		rule.Nodes[node] = nodes.Get(node).Int()
	}
	rule.Strict = get("node_affinity", "strict").Or(get("restricted")).Bool()
	rule.NoFailback = m.isGroup && !get("failback").Bool()
	if get("enabled").Bool() {
		for _, id := range get("vm_ids").Items() {
			rule.Guests = append(rule.Guests, id.Int())
		}
	}
}

// groupMembers returns the guests that are in a group now.
func groupMembers(ctx context.Context, client *pve.Client, group pve.HARule) []int {
	setup, _ := client.HASetup(ctx) // Without it, no guest's plan has met the group either.
	if at := slices.IndexFunc(setup.Rules, func(rule pve.HARule) bool { return rule.String() == group.String() }); at >= 0 {
		return setup.Rules[at].Guests
	}
	return nil
}
