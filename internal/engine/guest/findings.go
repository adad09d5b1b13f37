package guest

import (
	"fmt"
	"slices"
	"strings"

	"terraform.local/pve/proxmox/internal/contract"
	"terraform.local/pve/proxmox/internal/option"
	"terraform.local/pve/proxmox/internal/pve"
)

// Findings are what a stage has to tell the user, and to have checked against the cluster.
type Findings struct {
	Actions  []Action
	Problems contract.Problems

	// sideEffects go into planned_actions too, but are no steps and need no permission.
	sideEffects []string
	// predictions turn the target into the config that Proxmox will report after the apply.
	predictions []func(outcome option.Config)
	needs       []Need
	refs        []ref
}

// join returns the findings of two stages, in order.
func (f Findings) join(later Findings) Findings {
	problems := slices.Clip(f.Problems)
	for _, p := range later.Problems {
		problems.Add(p)
	}
	return Findings{
		slices.Concat(f.Actions, later.Actions), problems, slices.Concat(f.sideEffects, later.sideEffects),
		slices.Concat(f.predictions, later.predictions), slices.Concat(f.needs, later.needs), slices.Concat(f.refs, later.refs),
	}
}

// Reporter collects the findings of one stage.
type Reporter struct {
	about *Comparison
	found Findings
}

// Warn adds a warning. The summary continues the guest's name.
func (r *Reporter) Warn(path option.Path, summary, detail string) {
	if !strings.HasPrefix(summary, ":") {
		summary = " " + summary
	}
	r.found.Problems.Add(contract.Problem{Path: path, Summary: r.about.Label() + summary, Detail: detail})
}

// WarnOfUpdate is Warn for what matters only to a guest that is in state.
func (r *Reporter) WarnOfUpdate(path option.Path, summary, detail string) {
	if r.about.Phase == Existing {
		r.Warn(path, summary, detail)
	}
}

// Refuse adds an error, unless an unread clone source may prove it wrong. The summary names the cause, and the detail the way out.
func (r *Reporter) Refuse(path option.Path, summary, detail string, args ...any) {
	if !r.about.cloneSourceUnread() {
		r.found.Problems.Add(contract.Problem{Severity: contract.Error, Path: path, Summary: r.about.Label() + ": " + summary, Detail: fmt.Sprintf(detail, args...)})
	}
}

func (r *Reporter) listAction(key ActionKey, format string, args ...any) {
	if r.about.Phase == Existing {
		r.found.Actions = include(r.found.Actions, Action{key, fmt.Sprintf(format, args...)})
	}
}

// ListSideEffect adds a line to planned_actions for something that is no step of its own.
func (r *Reporter) ListSideEffect(text string) {
	if r.about.Phase == Existing {
		r.found.sideEffects = include(r.found.sideEffects, text)
	}
}

// Predict adds a change that Proxmox or a step will make. The plan shows it, but no write sends it.
func (r *Reporter) Predict(edit func(outcome option.Config)) {
	r.found.predictions = append(r.found.predictions, edit)
}

// PredictGenerated says that Proxmox will fill in a key, or the sub-key, if the target lacks it.
func (r *Reporter) PredictGenerated(key string, sub ...string) {
	r.Predict(func(outcome option.Config) {
		if field := (option.Field{Key: key, Subs: sub}); field.Raw(outcome) == "" {
			field.Write(outcome, option.Unknown())
		}
	})
}

// Need is a privilege that a plan takes.
type Need struct {
	// For is the attribute that takes it.
	For option.Path
	// ACLPath is where it must be held. Empty stands for the guest itself.
	ACLPath string
	// AnyOf is empty if only root@pam will do. Instead then says what others can do.
	AnyOf   []pve.Privilege
	Instead string
	// Since is the first major version of Proxmox that asks for it, if not all do.
	Since int
}

// ref is an object that a plan uses.
type ref struct {
	kind option.Reference
	name string
	path option.Path
	// content and format are what a storage must take. size is what an image or volume must fit in.
	content pve.ContentType
	format  string
	size    option.Size
	count   int
}

// Need notes that one of the privileges must be held on the guest.
func (r *Reporter) Need(path option.Path, anyOf ...pve.Privilege) { r.NeedOn(path, "", anyOf...) }

// NeedOn notes that one of the privileges must be held on an ACL path.
func (r *Reporter) NeedOn(path option.Path, aclPath string, anyOf ...pve.Privilege) {
	if !option.HasUnknown(aclPath) {
		r.found.needs = append(r.found.needs, Need{For: path, ACLPath: aclPath, AnyOf: anyOf})
	}
}

// NeedSince is NeedOn for a privilege that Proxmox asks for only from a major version on.
func (r *Reporter) NeedSince(major int, path option.Path, aclPath string, privilege pve.Privilege) {
	r.found.needs = append(r.found.needs, Need{For: path, ACLPath: aclPath, AnyOf: []pve.Privilege{privilege}, Since: major})
}

// NeedRoot notes a change that only root@pam can make.
func (r *Reporter) NeedRoot(path option.Path, instead string) {
	r.found.needs = append(r.found.needs, Need{For: path, Instead: instead})
}

// NeedCPUs notes that the guest's node must have so many CPUs to run it.
func (r *Reporter) NeedCPUs(path option.Path, count int) {
	r.found.refs = append(r.found.refs, ref{kind: refCPUs, path: path, count: count})
}

// UseStorage notes a storage on which a volume will be allocated.
func (r *Reporter) UseStorage(path option.Path, storage, format string) {
	if storage != "" && !option.HasUnknown(storage) {
		r.found.refs = append(r.found.refs, ref{kind: contract.RefStorage, name: storage, path: path, content: r.about.traits.DiskContent, format: option.FromPlanned(format).Text()})
		r.NeedOn(path, "/storage/"+storage, pve.DatastoreAllocateSpace)
	}
}

// Use notes an object that must exist.
func (r *Reporter) Use(path option.Path, kind option.Reference, name string) {
	if name != "" && !option.HasUnknown(name) {
		r.found.refs = append(r.found.refs, ref{kind: kind, name: name, path: path})
	}
}

// Action is a step that interrupts the guest or touches a volume. An apply takes it only if the plan listed it.
type Action struct {
	Key ActionKey
	// Text is its line in planned_actions.
	Text string
}

// ActionKey is the same whenever an action is planned. It travels from plan to apply in private state.
type ActionKey struct {
	Kind ActionKind `json:"kind"`
	// What is the slot or volume concerned, and To where it goes.
	What string `json:"what,omitempty"`
	To   string `json:"to,omitempty"`
}

// ActionKind is what an action does.
type ActionKind string

// The kinds of action.
const (
	ActionRestart    ActionKind = "restart"
	ActionShutdown   ActionKind = "shutdown"
	ActionMigrate    ActionKind = "migrate"
	ActionTemplate   ActionKind = "template"
	ActionReattach   ActionKind = "reattach"
	ActionDetach     ActionKind = "detach"
	ActionDelete     ActionKind = "delete"
	ActionChangeSlot ActionKind = "change-slot"
	ActionMove       ActionKind = "move"
)
