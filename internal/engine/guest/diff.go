package guest

import (
	"slices"

	"terraform.local/pve/proxmox/internal/option"
)

// Phase is how far a guest has come.
type Phase uint8

// The phases.
const (
	Existing   Phase = iota // is in state
	Creating                // exists in Proxmox, but its first apply is not finished
	NotCreated              // does not exist yet; Record.Seen is empty, or shows the clone's source
)

// Input is all that Diff looks at.
type Input struct {
	Kind  Kind
	Phase Phase
	// Want is the configuration, and Prior the state.
	Want, Prior option.Value
	// Record holds the guest as it was last read, in Seen.
	Record Record

	// Node is the node chosen for a guest that is new, or on none of its allowed nodes. It may be empty.
	Node string
	// Offline says that the guest's node did not answer the refresh, so that work which nobody asked for has to wait.
	Offline bool
	// Passage is empty unless the guest migrates.
	Passage Passage

	// Nonce is random text for salts. It is empty in a plan.
	Nonce string
	// Sent holds the keys that this apply has written.
	Sent map[string]bool
	// LacksSecrets says that Want has been through private state, which keeps none.
	LacksSecrets bool
	// NoRestart overrides allow_restart, because the plan listed no restart or the apply has made it.
	NoRestart bool
}

// targetNode returns the node that the guest is to be on, which is unknown if one has yet to be chosen.
func (in Input) targetNode() string {
	switch allowed, known := allowedNodes(in.Want); {
	case in.Node != "":
		return in.Node
	case known && len(allowed) == 1:
		return allowed[0]
	case !known, in.Phase == NotCreated, len(allowed) > 0 && !slices.Contains(allowed, in.Record.Seen.Node()):
		return option.Unknown().PlannedText()
	}
	return in.Record.Seen.Node()
}

// Delta is what it takes to bring a guest to its configuration.
type Delta struct {
	Comparison
	Findings
	// Steps can run in this order. An apply runs the first and compares again, so
	// a step that depends on the result of another is listed only once that has run.
	Steps []Step
	Power Power
	// Record is the input's, with the unfinished work that an apply must save before the first step.
	Record Record

	attributes attributes
	grown      []growStep
	// unrecorded is set by the plan of an update. See writtenLines.
	unrecorded []string
}

// Diff compares a configuration with a guest. It does no I/O, and leaves its input as it is.
func Diff(in Input) Delta {
	t := buildTarget(in)
	s := orderSteps(t, in.NoRestart)
	record := t.record
	record.DeleteAfterDetach, record.TempVolumes, record.HeldBySnapshot = s.deleteAfterDetach, s.tempVolumes, s.heldBySnapshot
	for _, key := range s.restoreAfter {
		record.RestoreAfter[key] = t.Target[key]
	}
	return Delta{t.Comparison, t.findings.join(s.findings), s.steps, s.power, record, t.attributes, t.requests.grows, nil}
}

// needsPreflight reports whether there is anything to check against the cluster.
func (d *Delta) needsPreflight() bool {
	return len(d.Steps) > 0 || slices.ContainsFunc(d.refs, func(r ref) bool { return r.kind == refSized || r.kind == refBackups })
}

// isDrift reports whether the configuration is the one last applied, so that any difference is somebody else's doing.
func (d *Delta) isDrift() bool {
	return d.Phase == Existing && d.Record.Managed && d.Record.Applied[""] == digests(d.traits.Rows, d.Want)[""]
}
