package firewall

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"
	"sync/atomic"

	"terraform.local/pve/proxmox/internal/contract"
	"terraform.local/pve/proxmox/internal/engine/object"
	"terraform.local/pve/proxmox/internal/option"
	"terraform.local/pve/proxmox/internal/pve"
)

// runEdits is what a run plans and writes in the cluster's and the nodes' firewalls.
type runEdits struct {
	// mu also lets one check and its writes run at a time: two edits that are each safe may not be so together.
	mu      sync.Mutex
	planned parts
	// unsure is set if a planned edit is not known in full.
	unsure bool
	// version counts the plans and the writes, so that a resource that waits looks again only after one.
	version atomic.Int64
}

func editsOf(c *object.Cluster) *runEdits {
	return contract.Shared(c.Session, func() *runEdits { return &runEdits{planned: parts{}} })
}

// await is contract.Run.Await for a condition that only these edits can bring about. It holds mu while it asks.
func (e *runEdits) await(ctx context.Context, c *object.Cluster, holds func() bool) bool {
	asked := int64(-1)
	return c.Session.Await(ctx, func() bool {
		e.mu.Lock()
		defer e.mu.Unlock()
		last := asked
		asked = e.version.Load()
		return asked != last && holds()
	})
}

// stateSafety is safety for the firewalls as a whole.
type stateSafety func(state parts, by swap) bool

// guarded runs write if the edits leave the provider's requests a way through, or once the run's other resources have made one.
// write can ask whether the same holds for a state that it passes through.
func guarded(ctx context.Context, c *object.Cluster, kind option.Reference, v option.Value, edits parts, write func(isSafe stateSafety) error) (err error) {
	if !idOf(v).guardsNodes() {
		return write(func(parts, swap) bool { return true })
	}
	run := editsOf(c)
	run.await(ctx, c, func() bool {
		s := newSurvey(ctx, c)
		if h := s.cut(edits); h != nil {
			err = about(refOf(kind, v), h.lockout(c, contract.Error))
			return false
		}
		if err = ignoring(s.err, pve.ErrForbidden); err == nil {
			defer run.version.Add(1)
			failed := s.err
			err = write(func(state parts, by swap) bool {
				return !s.mayCut(by) || s.cut(state) == nil && s.err == failed //nolint:errorlint // It is the same failure, or a new one.
			})
		}
		return true
	})
	return err
}

// reviewLockout refuses a change that blocks the provider's requests even together with all else that the run plans.
func reviewLockout(ctx context.Context, c *object.Cluster, kind option.Reference, change contract.Change) contract.Problems {
	run := editsOf(c)
	mine, known := plannedParts(ctx, c, kind, change)
	if known && len(mine) == 0 {
		return nil
	}
	run.mu.Lock()
	maps.Copy(run.planned, mine)
	run.unsure = run.unsure || !known
	run.version.Add(1)
	run.mu.Unlock()

	var cut *hop
	var severity contract.Severity
	if run.await(ctx, c, func() bool {
		others, s := maps.Clone(run.planned), newSurvey(ctx, c)
		maps.DeleteFunc(others, func(part contract.Ref, _ []option.Config) bool { _, isMine := mine[part]; return isMine })
		if severity = contract.Error; run.unsure {
			severity = contract.ErrorAtApply
		}
		// A change that has no share in it must not wait: the rule that puts it right may depend on this one.
		cut = s.cut(run.planned)
		return cut == nil || s.cut(others) != nil && s.cut(mine) == nil
	}) {
		return nil
	}
	return contract.Problems{cut.lockout(c, severity)}
}

// plannedParts returns what a change does to the cluster's and the nodes' firewalls, and whether that is certain.
func plannedParts(ctx context.Context, c *object.Cluster, kind option.Reference, change contract.Change) (edits parts, known bool) {
	edits, known = parts{}, true
	if !change.Prior.IsNull() && idOf(change.Prior).guardsNodes() {
		// Options that are given up are reset only where the resource wrote them.
		edits[refOf(kind, change.Prior)], known = nil, kind != optionsKind || idOf(change.Prior) == idOf(change.Planned) && !change.Planned.IsNull()
	}
	v, part := change.Planned, refOf(kind, change.Planned)
	if v.IsNull() || !idOf(v).guardsNodes() {
		return edits, known
	}
	items := itemsOf(v)
	switch kind {
	case aliasKind:
		items = []option.Config{{"cidr": network(v.Get("cidr").Text())}}
	case optionsKind:
		options := newSurvey(ctx, c).now.one(part).Clone()
		for _, f := range option.Leaves(optionsAt[levelOf(v)], nil, "") {
			if f.Row.Spec.Role == option.Stored && v.Get(f.Path...).IsSet() {
				f.Write(options, v.Get(f.Path...))
			}
		}
		items = []option.Config{options}
	}
	if part.Name == "" || slices.ContainsFunc([]string{"rule", "entry", "cidr", "enabled", "policy_in", "policy_out"}, func(name string) bool { return change.Config.Get(name).HasUnknown() }) {
		return nil, false
	}
	if edits[part] = items; kind == groupKind && !change.Prior.IsNull() {
		edits[refOf(kind, change.Prior)] = items // The rules that apply it follow a rename.
	}
	return edits, known
}

func (h hop) lockout(c *object.Cluster, severity contract.Severity) contract.Problem {
	const order = "If another resource adds a rule that allows this traffic, make this resource depend on it, or apply it first."
	allow := fmt.Sprintf(`Allow the traffic with a rule such as { direction = %q, action = "ACCEPT", protocol = "tcp", destination_port = "%d" }, `+
		`above any rule that drops it, and keep the address out of the IP set "blacklist". %s`, h.direction, h.toPort, order)
	problem := contract.Problem{Severity: severity, Summary: "this would lock the provider out"}
	switch stated := c.ClientAddress(); {
	case h.relayTo != "":
		problem.Summary += " of node " + h.relayTo
		problem.Detail = fmt.Sprintf("The endpoint forwards requests for node %s from %s to %s, port %d. "+
			"Node %s would drop them, so the provider could not undo the change. %s",
			h.relayTo, h.from, h.to, h.toPort, h.at.name, allow)
	case h.from.IsValid():
		problem.Detail = fmt.Sprintf("Node %s would drop the provider's connections from %s to %s, port %d. "+
			"%s If the node sees them come from another address, set the provider's client_address to that address.",
			h.at.name, h.from, h.to, h.toPort, allow)
	default:
		why := "a router, a proxy or a tunnel may change the address that its connections come from"
		if stated.IsValid() {
			why = fmt.Sprintf("the firewall already blocks its client_address, %s", stated)
		}
		problem.Summary = "this could lock the provider out"
		problem.Detail = fmt.Sprintf("Node %s would start to drop connections to port %d from some addresses. "+
			"The provider cannot tell whether its own address is among them, because %s. Set the provider's client_address, or PROXMOX_VE_CLIENT_ADDRESS, "+
			"to the address that /var/log/pveproxy/access.log on the node shows for its requests. "+
			"If the change blocks that address too, add a rule that accepts it. %s", h.at.name, h.toPort, why, order)
	}
	return problem
}
