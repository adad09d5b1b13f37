package guest

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"terraform.local/pve/proxmox/internal/contract"
	"terraform.local/pve/proxmox/internal/option"
)

// Phase is how far a guest has come.
type Phase uint8

const (
	// Existing guests are in state.
	Existing Phase = iota
	// Creating guests exist, but their creation is not finished.
	Creating
	// NotCreated guests are yet to be created. Their snapshot is empty, or that of the clone's source.
	NotCreated
)

// Input is all that Diff looks at.
type Input struct {
	Kind  Kind
	Phase Phase
	// Want is the configuration, and Prior the state.
	Want, Prior option.Value
	// Record holds the guest's snapshot, as Seen.
	Record Record

	// Node is the node chosen for a guest that is not on one of its nodes. Empty leaves that open.
	Node string
	// Shared has the storages of the node that a migration leads to, and is true for those that all nodes see.
	Shared map[string]bool

	// Nonce is random text for salts. It is empty in a plan.
	Nonce string
	// Sent holds the keys that this apply has written.
	Sent map[string]bool
	// NoRestart forbids a restart whatever allow_restart says, because none was planned or one has happened.
	NoRestart bool
}

// Action is a step that planned_actions must list before an apply may take it.
type Action struct {
	// Head is the same whenever the step is planned. Tail adds the particulars.
	Head, Tail string
}

func (a Action) String() string {
	if a.Tail == "" {
		return a.Head
	}
	return a.Head + ": " + a.Tail
}

// In reports whether a value of planned_actions lists the action.
func (a Action) In(planned []string) bool {
	return slices.ContainsFunc(planned, func(text string) bool { return text == a.Head || strings.HasPrefix(text, a.Head+": ") })
}

// Draft is a plan in the making. A Kind edits its Target and adds to it through its methods.
type Draft struct {
	Input
	// Current is in effect. Base is what the guest would come to without this plan, and Target with it.
	Current, Base, Target option.Config
	// DevicesUnknown says that the configuration's devices are not all known yet.
	DevicesUnknown bool
	// Renamed maps the old key of each disk that begins to change its slot to the new one.
	Renamed map[string]string

	traits    *Traits
	effective option.Config
	// config is Want as it was written.
	config option.Value
	// prior is Prior where it tells what the last apply managed, and null after an import.
	prior option.Value
	// predictions edits turn Target into the config that PVE will report.
	predictions []func(option.Config)
	written     []string
	// managed holds the keys in which the configuration differs from Current.
	managed map[string]bool
	// keepPrior holds the attributes that stay as the state has them, though the configuration differs.
	keepPrior   map[string]bool
	blockers    map[string][]string
	last        map[string]bool
	names       map[string]string
	interim     option.Config
	sideEffects []Action
	moves       []Move
	grows       []Grow
	extra       [positions][]Step
	// restartFor names what takes a restart, and offFor what can only be done while the guest is off.
	restartFor, offFor []string
	// offFirst says that one of offFor comes before the options are sent.
	offFirst bool
	starts   bool

	Plan
}

// Plan is what Diff found.
type Plan struct {
	// Steps can run in this order. An apply runs the first and compares again, so
	// a step that depends on the result of another is listed only once that has run.
	Steps    []Step
	Actions  []Action
	Problems contract.Problems
	// Restart is the entry of Actions that restarts the guest, if there is one.
	Restart *Action

	needs []Need
	refs  []ref
}

// Diff compares what the configuration wants with what the guest has.
func Diff(in Input) *Draft {
	config := in.Want
	in.Record, in.Want = in.Record.clone(), withoutBlanks(in.Kind.Traits().Rows, config)
	d := &Draft{
		config: config,
		Input:  in, traits: in.Kind.Traits(), Current: in.Record.Seen.Current, effective: in.Record.Seen.Effective(),
		Renamed: map[string]string{}, managed: map[string]bool{}, keepPrior: map[string]bool{}, blockers: map[string][]string{}, interim: option.Config{}, names: map[string]string{}, last: map[string]bool{},
	}
	if in.Record.Managed {
		d.prior = in.Prior
	}
	d.buildTarget()
	d.order()
	return d
}

// Label names the guest.
func (d *Draft) Label() string {
	name := d.Want.Get("name").Text()
	if d.Phase == NotCreated {
		return d.traits.Label(d.Want.Get("vm_id").Int(), name)
	}
	return d.traits.Label(d.Record.Seen.ID(), cmp.Or(name, d.effective[d.traits.NameKey]))
}

// LastApplied returns what the last apply managed at a path, and null after an import.
func (d *Draft) LastApplied(path ...string) option.Value { return d.prior.Get(path...) }

// IsAdopted reports whether this is the first plan after an import or a move from another provider.
func (d *Draft) IsAdopted() bool { return d.Phase == Existing && !d.Record.Managed }

// IsFresh reports whether the guest is yet to be created, and not as a clone.
func (d *Draft) IsFresh() bool { return d.Phase == NotCreated && d.Want.Get("clone").IsNull() }

// cloneSourceUnread reports whether the guest is to be cloned from a source that has not been read.
func (d *Draft) cloneSourceUnread() bool {
	return d.Phase == NotCreated && !d.IsFresh() && d.Record.CloneSource == nil
}

// IsRunning reports whether the guest runs now.
func (d *Draft) IsRunning() bool { return d.Phase != NotCreated && isRunning(d.Current) }

// WillRun reports whether the guest is known to be running after the plan.
func (d *Draft) WillRun() bool {
	return isRunning(d.Target) && !option.HasUnknown(d.Target[KeyRunning]+d.Target[KeyTemplate])
}

// Changes reports whether the plan writes any of the keys.
func (d *Draft) Changes(keys ...string) bool {
	return slices.ContainsFunc(keys, func(key string) bool { return !d.traits.layout.same(key, d.effective[key], d.Target[key]) })
}

// Keys returns every key that the guest has or will have.
func (d *Draft) Keys() []string {
	all := d.Current.Clone()
	for _, config := range []option.Config{d.effective, d.Target} {
		for key := range config {
			all[key] = ""
		}
	}
	return all.Keys()
}

// WarnOfUpdate adds a warning about an existing guest. The summary continues the guest's name.
func (d *Draft) WarnOfUpdate(path option.Path, summary, detail string) {
	if d.Phase == Existing {
		d.Warn(path, summary, detail)
	}
}

// Warn is Warn for a guest in any phase.
func (d *Draft) Warn(path option.Path, summary, detail string) {
	if !strings.HasPrefix(summary, ":") {
		summary = " " + summary
	}
	d.Problems.Add(contract.Problem{Severity: contract.Warning, Path: path, Summary: d.Label() + summary, Detail: detail})
}

// Refuse adds a refusal. The summary names the cause, and the detail the way out.
func (d *Draft) Refuse(path option.Path, summary, detail string, args ...any) {
	if d.cloneSourceUnread() {
		return
	}
	d.Problems.Add(contract.Problem{Severity: contract.Error, Path: path, Summary: d.Label() + ": " + summary, Detail: fmt.Sprintf(detail, args...)})
}

// listAction lists an action in planned_actions.
func (d *Draft) listAction(head, tail string) {
	if d.Phase == Existing {
		d.Actions = include(d.Actions, Action{head, tail})
	}
}

// ListSideEffect lists in planned_actions something that is no step of its own, and so needs no permission at apply.
func (d *Draft) ListSideEffect(head, tail string) {
	if d.Phase == Existing {
		d.sideEffects = include(d.sideEffects, Action{head, tail})
	}
}

// Predict adds a change that PVE or a step will make, which the plan shows but no update sends.
func (d *Draft) Predict(edit func(outcome option.Config)) {
	d.predictions = append(d.predictions, edit)
}

// PredictGenerated says that PVE will fill in a key, or the sub-key, if the target lacks it.
func (d *Draft) PredictGenerated(key string, sub ...string) {
	d.Predict(func(outcome option.Config) {
		if field := (option.Field{Key: key, Subs: sub}); field.Raw(outcome) == "" {
			field.Write(outcome, option.Unknown())
		}
	})
}

// RestoreAfter remembers the target's value of a key, so that it is restored if one of the steps disturbs it.
func (d *Draft) RestoreAfter(key string) { d.Record.RestoreAfter[key] = d.Target[key] }

// WriteAfter holds a key back until the guest no longer has what is under vacated. That may be the same key.
func (d *Draft) WriteAfter(key, vacated string) {
	if _, present := d.Current[vacated]; present {
		d.blockers[key] = include(d.blockers[key], vacated)
	}
}

// WriteLast has a key sent after all other steps.
func (d *Draft) WriteLast(key string) { d.last[key] = true }

// DescribeKey says how messages call a key that no attribute stands for.
func (d *Draft) DescribeKey(key, name string) { d.names[key] = name }

// WriteFirst has a key take another value on the way to its target.
func (d *Draft) WriteFirst(key, text string) { d.interim[key] = text }

// MarkWritten notes that an attribute is written, so that WasWritten is true for it after the apply.
func (d *Draft) MarkWritten(path option.Path) { d.written = append(d.written, path.String()) }

// WasWritten reports whether an attribute is to be reset if its line is gone.
func (d *Draft) WasWritten(path option.Path) bool {
	return slices.Contains(d.Record.Written, path.String())
}

func isWritten(config option.Value, path string) bool {
	return !config.Get(strings.Split(path, ".")...).IsNull()
}

// RestartFor notes a reason to restart the guest, if it runs.
func (d *Draft) RestartFor(reason string) { d.restartFor = include(d.restartFor, reason) }

// needOff notes what can only be done while the guest is off. first says that it comes before the options are sent.
func (d *Draft) needOff(what string, first bool) {
	d.offFor, d.offFirst = include(d.offFor, what), d.offFirst || first
}

// Position is a place in the order of steps.
type Position uint8

// The stages at which a Kind can add steps.
const (
	// AfterWrite is after the options are sent, and before any restart.
	AfterWrite Position = iota
	// WhileRunning is near the end, and only for a guest that runs throughout.
	WhileRunning
	positions
)

// AddStep adds a step of the Kind's own.
func (d *Draft) AddStep(at Position, step Step) { d.extra[at] = append(d.extra[at], step) }

// HasSteps reports whether the Kind has added a step at a stage.
func (d *Draft) HasSteps(at Position) bool { return len(d.extra[at]) > 0 }

func (d *Draft) outcome() option.Config {
	outcome := d.Target.Clone()
	for _, edit := range d.predictions {
		edit(outcome)
	}
	return outcome
}
