// Package engine plays the CLI's part for one guest, in process: refresh, plan,
// apply, state. A cycle costs milliseconds, so tests can run thousands of them.
// It holds the provider to the CLI's rules for plans and results, and to its own promises.
package engine

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"slices"
	"strings"
	"time"

	"terraform.local/pve/proxmox/internal/engine/guest"
	"terraform.local/pve/proxmox/internal/option"
	"terraform.local/pve/proxmox/internal/pve"
	"terraform.local/pve/proxmox/internal/pvesim"
)

// TB is what the engine needs of a test, rapid's included.
type TB interface {
	Helper()
	Cleanup(func())
	Fatalf(format string, args ...any)
}

// Resource is one guest in a configuration, with its state.
type Resource struct {
	Sim  *pvesim.Sim
	Kind guest.Kind
	// Config is the configuration, and State the state; null if there is none.
	Config, State option.Value
	// Root logs in as root@pam instead of with the token.
	Root bool

	// Run, if set, is the process that applies. By default each apply has its own.
	Run *guest.Run

	t       TB
	private []byte
	tainted bool
}

// New returns a resource with a configuration, as Parse reads it.
func New(t TB, sim *pvesim.Sim, kind guest.Kind, config string) *Resource {
	t.Helper()
	return &Resource{Sim: sim, Kind: kind, Config: Parse(t, config), t: t}
}

// Set changes an attribute, named by a dotted path, to an HCL expression. "null" deletes its line or entry.
func (r *Resource) Set(path, expression string) *Resource {
	r.t.Helper()
	r.Config = With(r.Config, path, Parse(r.t, "v = "+expression).Get("v"))
	return r
}

// With returns a configuration with a value at a dotted path. Null removes what is there.
func With(config option.Value, path string, v option.Value) option.Value {
	steps := strings.Split(path, ".")
	parent := steps[:len(steps)-1]
	switch {
	case !v.IsNull():
		return config.With(v, steps...)
	case config.Get(parent...).IsSet():
		return config.With(config.Get(parent...).Without(steps[len(steps)-1]), parent...)
	}
	return config
}

// ID returns the guest's id.
func (r *Resource) ID() int { return r.State.Get("vm_id").Int() }

// Server returns the guest as the simulator has it.
func (r *Resource) Server() pvesim.Guest {
	r.t.Helper()
	g, found := r.Sim.Guest(r.ID())
	if !found {
		r.t.Fatalf("there is no guest %d", r.ID())
	}
	return g
}

func (r *Resource) manager() guest.Manager { return guest.Manager{Run: r.NewRun(0), Kind: r.Kind} }

// NewRun stands for a new process of the provider.
func (r *Resource) NewRun(maxRestarts int) *guest.Run {
	config := pve.Config{Endpoint: r.Sim.Endpoint(), APIToken: pvesim.Token, Transport: r.Sim.Transport(), TaskPatience: 50 * time.Millisecond}
	if r.Root {
		config.APIToken, config.Username, config.Password = "", pvesim.RootUser, pvesim.RootPassword
	}
	client, err := pve.New(config)
	if err != nil {
		r.t.Fatalf("making a client: %v", err)
	}
	return guest.NewRun(client, maxRestarts)
}

func (r *Resource) record() guest.Record {
	var record guest.Record
	if r.private != nil {
		if err := json.Unmarshal(r.private, &record); err != nil {
			r.t.Fatalf("reading private state: %v", err)
		}
	}
	return record
}

func (r *Resource) save(result guest.Result) {
	if result.State.HasUnknown() {
		r.t.Fatalf("the state has unknown values: %s", Show(result.State))
	}
	r.State, r.private = result.State, nil
	if !result.State.IsNull() {
		r.private, _ = json.Marshal(result.Record) // It has no type that can fail.
	}
}

// Import forgets the state, and imports the guest with an id.
func (r *Resource) Import(id int) {
	r.State, r.private, r.tainted = option.ObjectOf(option.Fields{"vm_id": option.Of(id), "id": option.Of(id)}), nil, false
}

// Fork returns a copy with a state of its own, as a run that is about to be killed has.
func (r *Resource) Fork() *Resource {
	fork := *r
	return &fork
}

// Action is what a plan does.
type Action string

// The actions.
const (
	None    Action = "none"
	Create  Action = "create"
	Update  Action = "update"
	Replace Action = "replace"
)

// Plan is a plan that was not refused.
type Plan struct {
	guest.Proposal
	Action Action
}

// Actions returns planned_actions.
func (p Plan) Actions() []string { return p.State.Get("planned_actions").Texts() }

// Says reports whether an action or a warning has the text.
func (p Plan) Says(text string) bool {
	return strings.Contains(p.Problems.Error(), text) || slices.ContainsFunc(p.Actions(), func(a string) bool { return strings.Contains(a, text) })
}

// TryPlan validates, refreshes and plans. It returns a refusal as an error.
func (r *Resource) TryPlan() (Plan, error) {
	r.t.Helper()
	if faults := guest.Validate(r.Kind, r.Config); faults != nil {
		return Plan{}, faults[0]
	}
	m := r.manager()
	if !r.State.IsNull() {
		result, err := m.Refresh(context.Background(), r.State, r.record())
		if err != nil {
			return Plan{}, err
		}
		r.save(result)
	}
	return r.plan(m, r.Config)
}

func (r *Resource) plan(m guest.Manager, config option.Value) (Plan, error) {
	r.t.Helper()
	plan, prior := Plan{Action: Create}, option.Null()
	if !r.State.IsNull() {
		plan.Action = Replace
	}
	if !r.State.IsNull() && !r.tainted {
		var err error
		if plan.Proposal, err = m.PlanUpdate(context.Background(), config, r.State, r.record()); err != nil {
			return plan, err
		}
		if plan.Replace == nil {
			if plan.Action, prior = Update, r.State; plan.State.Equal(prior) {
				plan.Action = None
			}
		}
	}
	if prior.IsNull() {
		causes := plan.Problems
		plan.Proposal = m.PlanCreate(context.Background(), config, true)
		plan.Problems = append(causes, plan.Problems...)
	}
	if refusals := slices.DeleteFunc(slices.Clone(plan.Problems), func(p guest.Problem) bool { return p.Severity != guest.Refusal }); len(refusals) > 0 {
		return plan, refusals
	}
	if faults := invalidPlan(r.Kind.Traits().Rows, config, prior, plan.State, nil, option.Stored); faults != nil {
		r.t.Fatalf("the CLI would refuse this plan: %s", strings.Join(faults, "; "))
	}
	return plan, nil
}

// Plan is TryPlan for a plan that must succeed.
func (r *Resource) Plan() Plan {
	r.t.Helper()
	plan, err := r.TryPlan()
	if err != nil {
		r.t.Fatalf("plan: %v\nconfiguration: %s", err, Show(r.Config))
	}
	return plan
}

// PlanUnknown plans as if the values at the dotted paths were not known yet, and holds the real plan to what that one showed.
func (r *Resource) PlanUnknown(real Plan, paths ...string) Plan {
	r.t.Helper()
	config := r.Config
	for _, path := range paths {
		config = With(config, path, option.Unknown())
	}
	early, err := r.plan(r.manager(), config)
	if err != nil {
		r.t.Fatalf("plan with unknown %v: %v", paths, err)
	}
	if broken := Differences(early.State, real.State, nil); broken != nil && early.Action != Replace {
		r.t.Fatalf("with unknown %v, the final plan is inconsistent: %s", paths, strings.Join(broken, "; "))
	}
	return early
}

// TryApply applies a plan.
func (r *Resource) TryApply(ctx context.Context, plan Plan) error {
	r.t.Helper()
	m := r.manager()
	m.Run = cmp.Or(r.Run, m.Run)
	if plan.Action == Replace {
		if err := r.destroy(ctx, m); err != nil {
			return err
		}
	}
	var result guest.Result
	var err error
	switch plan.Action {
	case None:
		return nil
	case Update:
		result, err = m.Update(ctx, guest.Edit{Want: r.Config, Written: r.Config, Prior: r.State, Planned: plan.State, Record: r.record()})
	default:
		result, err = m.Create(ctx, r.Config, plan.State)
		r.tainted = err != nil
	}
	r.save(result)
	return err
}

// TryDestroy destroys the guest.
func (r *Resource) TryDestroy(ctx context.Context) error { return r.destroy(ctx, r.manager()) }

func (r *Resource) destroy(ctx context.Context, m guest.Manager) error {
	if r.State.IsNull() {
		return nil
	}
	if _, err := m.Delete(ctx, r.State, r.record()); err != nil {
		return err
	}
	r.State, r.private, r.tainted = option.Null(), nil, false
	return nil
}

// Converge plans and applies, which must succeed, and returns the plan.
func (r *Resource) Converge() Plan {
	r.t.Helper()
	plan := r.Plan()
	r.Apply(plan)
	return plan
}

func last[T any](list []T, n int) []T { return list[max(0, len(list)-n):] }

// Refused expects the plan to be refused with an error that has all the words.
func (r *Resource) Refused(words ...string) {
	r.t.Helper()
	_, err := r.TryPlan()
	if err == nil {
		err = errors.New("the plan succeeded")
	}
	for _, word := range words {
		if !strings.Contains(err.Error(), word) {
			r.t.Fatalf("want a refusal with %q, got: %v", word, err)
		}
	}
}
