package guest

import (
	"cmp"
	"context"
	"slices"

	"terraform.local/pve/proxmox/internal/contract"
	"terraform.local/pve/proxmox/internal/option"
	"terraform.local/pve/proxmox/internal/pve"
)

// chooseNode returns the allowed node with the most free memory for which try finds no blocking problem.
// One in HA maintenance comes last. If there is none, it returns the problems of the one that came closest.
// memory, in bytes, is counted against the node for the rest of the run.
func (m Manager) chooseNode(ctx context.Context, want option.Value, memory int64, try func(node string) contract.Problems) (string, contract.Problems) {
	candidates, _ := allowedNodes(want)
	// preferred is 0 for a node that is offline, 1 for one in maintenance, and 2 for the rest.
	free, preferred := map[string]int64{}, map[string]int{}
	if len(candidates) != 1 {
		resources, err := m.client.Resources(pve.Stale(ctx))
		if err != nil {
			return "", contract.Problems{{Severity: contract.ErrorAtApply, Summary: m.Kind.Traits().LabelOf(want) + ": cannot choose a node", Detail: err.Error() + ". " + pve.Advice(err)}}
		}
		if len(candidates) == 0 {
			candidates = resources.NodeNames()
		}
		for _, node := range resources.Nodes {
			if node.Online { // The run's first figure counts, because later ones would count its own guests twice.
				free[node.Name] = getOrSet(m.shared, m.free, node.Name, node.MaxMem-node.Mem)
				preferred[node.Name] = 1 + option.Of(!node.Maintenance).Int()
			}
		}
	}
	var closest contract.Problems
	for len(candidates) > 0 {
		// The memory is booked before the node is tried, so that guests which choose at the same time spread out.
		m.mu.Lock()
		node := slices.MinFunc(candidates, func(a, b string) int {
			return cmp.Or(preferred[b]-preferred[a], cmp.Compare(free[b]-m.placed[b], free[a]-m.placed[a]), cmp.Compare(a, b))
		})
		m.placed[node] += memory
		m.mu.Unlock()
		problems := try(node)
		if len(problems.Blocking()) == 0 {
			return node, problems
		}
		m.mu.Lock()
		m.placed[node] -= memory
		m.mu.Unlock()
		if _, online := free[node]; closest == nil || online && len(problems.Blocking()) < len(closest.Blocking()) {
			closest = problems
		}
		candidates = slices.DeleteFunc(candidates, func(name string) bool { return name == node })
	}
	if closest == nil {
		closest = contract.Problems{{Severity: contract.ErrorAtApply, Summary: m.Kind.Traits().LabelOf(want) + ": the cluster lists no node", Detail: "Set node."}}
	}
	return "", closest
}

// chooseNewNode chooses the node for a guest that is on none of its allowed nodes.
func (m Manager) chooseNewNode(ctx context.Context, in Input, planning bool) (string, contract.Problems) {
	if _, known := allowedNodes(in.Want); !known {
		return "", nil
	}
	var memory int64
	if !planning {
		memory = memoryOf(in.Want.Get("memory").Or(in.Prior.Get("memory")))
	}
	return m.chooseNode(ctx, in.Want, memory, func(node string) contract.Problems {
		in.Node = node
		d := m.diff(ctx, in)
		return append(d.Problems.Blocking(), m.preflight(ctx, d, planning)...)
	})
}

// memoryOf converts a value of the memory attribute to bytes.
func memoryOf(mebibytes option.Value) int64 {
	return int64(cmp.Or(mebibytes.Int(), 512)) * int64(option.MiB)
}

// allowedNodes returns the nodes that a configuration allows, and none if any will do.
func allowedNodes(want option.Value) (nodes []string, known bool) {
	node, set := want.Get("node"), want.Get("nodes")
	if node.Text() != "" {
		return []string{node.Text()}, true
	}
	return slices.Sorted(slices.Values(set.Texts())), !node.IsUnknown() && !set.HasUnknown()
}
