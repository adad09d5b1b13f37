package contract

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"terraform.local/pve/proxmox/internal/option"
	"terraform.local/pve/proxmox/internal/pve"
)

// Reply answers one of the CLI's calls. Its problems are ready to print, each with its Detail. Only an Error fails the call.
type Reply struct {
	Result
	// Private is the handler's entry in private state.
	Private []byte
	// Unrefreshed is set in the plan of an update that follows no refresh, as the CLI's second plan, at apply, does not.
	Unrefreshed bool
}

// DestroyHint ends an error that a destroy can meet too, because the CLI makes a normal plan first.
const DestroyHint = "\n\nIf this error blocks a destroy, run the destroy with -refresh=false."

// Validate finds the mistakes that show in a configuration alone.
func (r *Resource) Validate(config option.Value) Problems {
	return r.validate(r.withEmptyBlocks(config))
}

// Read refreshes a state.
//
// If the node or the storage that has the object is offline, the state stays as it is, with a warning, so that the
// rest of the cluster can still be planned. Any other failure is an error, and so is that one just after an import.
func (r *Resource) Read(ctx context.Context, run *Run, state option.Value, private []byte) Reply {
	defer run.activity.enter()()
	reply := r.refresh(ctx, run, state, private)
	if !reply.State.IsNull() {
		r.noteRefreshed(run, known{reply.State, reply.Private})
	}
	return reply
}

func (r *Resource) refresh(ctx context.Context, run *Run, state option.Value, private []byte) Reply {
	r.noteInState(run, state)
	unchanged := Reply{Result: Result{State: state}, Private: private}
	if run.Unknown {
		return unchanged
	}
	result, save, err := r.run(ctx, opRead, run, call{Change: Change{Prior: state}, private: private})
	switch wasRead := len(private) > 0 || r.WasRead != nil && r.WasRead(state); {
	case err == nil:
		if !result.State.IsNull() && !result.Unread {
			begun.Drop(run, r.key(state))
		}
		return Reply{Result: result, Private: save()}
	case wasRead && errors.Is(err, pve.ErrOffline):
		if problem, summarized := errors.AsType[Problem](err); summarized {
			err = problem.Cause
		}
		unchanged.Problems = Problems{{Summary: r.label(state) + ": it could not be refreshed", Detail: err.Error() + "\n\n" +
			"The plan uses the values from the last successful refresh."}}
	default:
		unchanged.Problems = r.explain(opRead, state, err)
	}
	return unchanged
}

// Plan plans a change, and records it for the resources that are planned later. A null config plans the destruction.
func (r *Resource) Plan(ctx context.Context, run *Run, config, prior option.Value, private []byte) Reply {
	defer run.activity.enter()()
	if prior.IsNull() {
		return r.planCreation(ctx, run, config, open(private))
	}
	r.noteInState(run, prior)
	private = open(private).entryOf(r.key(prior))
	refreshed := r.notePlanned(run, prior)
	if config.IsNull() {
		r.noteLeaving(run, prior)
		// Terraform refreshes an orphan only after this plan, whose private state the destruction gets. If the refresh fails, that one says why.
		// Without private state a refresh would take whatever it finds for the resource's own.
		if !refreshed && !run.DestroysAfterRefresh && len(private) > 0 {
			if now := r.refresh(ctx, run, prior, private); !now.State.IsNull() {
				prior, private = now.State, now.Private
			}
		}
	}
	config, steady := r.assumeSteady(run, config, prior)
	c := call{Change: Change{Prior: prior, Config: config}, Refreshed: refreshed, private: private}
	result, save, err := r.run(ctx, opPlan, run, c)
	if err != nil {
		return Reply{Result: Result{Problems: r.explain(opPlan, config.Or(prior), err)}, Private: private}
	}
	if result.Problems = append(result.Problems, r.checkAssumption(run, c, result.Replace)...); steady != nil {
		assumed.Put(run, r.key(prior), steady)
		result.State = result.State.With(option.Unknown(), r.Steady.Output)
	}
	switch result.Problems, _ = run.Plans.withoutMissing(result.Problems); {
	case config.IsNull():
		result = Result{Problems: append(result.Problems, r.planRemoval(ctx, run, prior, config)...)}
	case len(result.Replace) > 0: // The CLI plans it once more, as a creation.
		result.State = result.State.With(config.Get(TimeoutsBlock), TimeoutsBlock)
	default:
		if result.State = result.State.With(config.Get(TimeoutsBlock), TimeoutsBlock); !result.State.Equal(r.withEmptyBlocks(prior)) {
			run.Plans.note(written, r.provided(result.State)...)
			private = save()
		}
		if len(result.Problems.Blocking()) > 0 {
			run.Plans.note(doubted, r.provided(result.State)...)
		}
		result.Problems = slices.Concat(result.Problems, r.planRename(run, prior, result.State), r.planUses(run, prior, result))
	}
	result.Problems = forPlan(result.Problems, !config.IsNull())
	r.notePlanned(run, prior)
	return Reply{Result: result, Private: envelope{Plan: run.ID(), Key: r.key(prior), Private: private}.seal(), Unrefreshed: !refreshed && !config.IsNull()}
}

// forPlan decides which of a handler's problems a plan shows, and how.
func forPlan(problems Problems, blocksDestroy bool) (shown Problems) {
	refused := problems.HasError()
	for _, p := range problems {
		switch p = p.spelledOut(); {
		case p.Severity == Warning && refused:
			continue // What it warns of is not going to happen.
		case p.Severity == Error && blocksDestroy:
			p.Detail += DestroyHint
		case p.Severity == ErrorAtApply:
			p.Detail += "\n\nIf the problem is still there at apply time, the apply stops before it writes anything for this resource."
		}
		shown = append(shown, p)
	}
	return shown
}

// Apply carries out a planned change: a creation, an update or a destruction.
func (r *Resource) Apply(ctx context.Context, run *Run, change Change, private []byte) Reply {
	defer run.activity.enter()()
	defer run.followUps.call(ctx, r.provided(change.Prior))
	plan := open(private)
	op, c := opCreate, call{Change: change, plan: plan}
	if !change.Prior.IsNull() {
		op, c.private = opUpdate, plan.entryOf(r.key(change.Prior))
	}
	if change.Planned.IsNull() {
		var err error
		if c.LettingGo, err = r.checkUnused(ctx, run, change.Prior, plan); err != nil {
			return Reply{Result: Result{State: change.Prior, Problems: r.explain(opDelete, change.Prior, err)}, Private: c.private}
		}
		op, c.Successor = opDelete, r.withEmptyBlocks(plan.Successor)
	}
	result, save, err := r.run(ctx, op, run, c)
	result.Problems = append(result.Problems, r.explain(op, change.Planned.Or(change.Prior), err)...)
	if err != nil {
		result.State = result.State.Or(change.Prior)
	}
	if result.State.IsNull() {
		return Reply{Result: result}
	}
	return Reply{Result: result, Private: save()}
}

// Import returns the state of an object of which only the id is known yet. Read follows.
func (r *Resource) Import(ctx context.Context, run *Run, id string) Result {
	state, err := r.fromID(ctx, run, id)
	return Result{State: state}.explained("Cannot import "+r.TypeName(), err)
}

// ImportByIdentity is Import for an identity in place of an id.
func (r *Resource) ImportByIdentity(ctx context.Context, run *Run, identity option.Value) Result {
	if problems := Validate(r.Identity.Rows, identity); problems != nil {
		return Result{Problems: problems}
	}
	id := r.Identity.ImportID(identity)
	result := r.Import(ctx, run, id)
	for _, row := range r.Identity.Rows {
		if given := identity.Get(row.Name); given.IsSet() && !result.Problems.HasError() && !row.Same(given, result.State.Get(row.Name)) {
			result = result.explained("Cannot import "+r.TypeName(), fmt.Errorf("the identity refers to %s, which does not have %s = %s; remove one of the identity's attributes", id, row.Name, row.Literal(given)))
		}
	}
	return result
}

// Find answers `terraform query`.
func (r *Resource) Find(ctx context.Context, run *Run, filters option.Value) ([]Found, Problems) {
	found, err := r.Search.Find(ctx, run, filters)
	return found, explain("Cannot list "+r.TypeName(), err)
}

// Inspect reads an object that Find returned, and that no resource need manage.
func (r *Resource) Inspect(ctx context.Context, run *Run, found Found) Result {
	result, err := r.ReadUnmanaged(ctx, run, found.State)
	return result.explained(found.Label+": cannot read it", err)
}

// ReadUnmanaged completes a state that is as an import leaves it. Its error can be pve.ErrGone.
func (r *Resource) ReadUnmanaged(ctx context.Context, run *Run, imported option.Value) (Result, error) {
	result, _, err := r.run(ctx, opRead, run, call{Change: Change{Prior: imported}})
	if err == nil && result.State.IsNull() {
		err = pve.ErrGone
	}
	return result, err
}

// run calls the handler under the operation's timeout, and keeps write-only values out of its answer.
func (r *Resource) run(ctx context.Context, op operation, run *Run, c call) (Result, func() []byte, error) {
	if limit := r.Timeouts.of(op, c.Planned.Or(c.Prior)); limit > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, limit)
		defer cancel()
	}
	c.Change = Change{Prior: r.withEmptyBlocks(c.Prior), Config: r.withEmptyBlocks(c.Config), Planned: r.withEmptyBlocks(c.Planned)}
	result, save, err := r.handleWithQuorum(ctx, op, run, c)
	result.State = r.WithoutWriteOnly(result.State)
	return result, save, err
}

// handleWithQuorum lets no object leave the state on the word of a node without quorum.
func (r *Resource) handleWithQuorum(ctx context.Context, op operation, run *Run, c call) (result Result, save func() []byte, err error) {
	switch op {
	case opRead:
		unconfirmed := run.Client.ConfirmGone(ctx, func() bool {
			result, save, err = r.handle(ctx, op, run, c)
			return err == nil && result.State.IsNull()
		})
		return result, save, cmp.Or(err, unconfirmed)
	case opDelete:
		// The check comes first, because a destruction can take the login's rights with it.
		if err := run.Client.RequireQuorum(ctx); err != nil {
			return result, func() []byte { return c.private }, err
		}
	case opPlan, opCreate, opUpdate:
	}
	return r.handle(ctx, op, run, c)
}

// WithoutWriteOnly returns a value with its write-only attributes made null.
func (r *Resource) WithoutWriteOnly(v option.Value) option.Value {
	return r.Rows.Omit(v, func(row *option.Option) bool { return row.Spec.WriteOnly })
}

// withEmptyBlocks makes a repeated block that is not written an empty list, where the framework hands it over as null.
func (r *Resource) withEmptyBlocks(v option.Value) option.Value {
	for _, row := range r.Rows {
		if v.IsSet() && row.IsRepeated() && v.Get(row.Name).IsNull() {
			v = v.With(option.ListOf(), row.Name)
		}
	}
	return v
}

func (r *Resource) explain(op operation, subject option.Value, err error) Problems {
	if err == nil {
		return nil
	}
	return explain(fmt.Sprintf("%s: cannot %s it", r.label(subject), op), err)
}

func (r *Resource) provided(state option.Value) []Ref {
	if r.Provides == nil || state.IsNull() {
		return nil
	}
	return r.Provides(state)
}
