package contract

import (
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
}

// DestroyHint ends an error that a destroy can meet too, because the CLI makes a normal plan first.
const DestroyHint = "\n\nIf this stands in the way of a destroy, run it with -refresh=false."

// Validate finds the mistakes that show in a configuration alone.
func (r *Resource) Validate(config option.Value) Problems {
	return r.validate(r.withEmptyBlocks(config))
}

// Read refreshes a state.
//
// If the node or the storage that has the object is offline, the state stays as it is, with a warning, so that the
// rest of the cluster can still be planned. Any other failure is an error, and so is that one just after an import.
func (r *Resource) Read(ctx context.Context, run *Run, state option.Value, private []byte) Reply {
	run.Plans.note(inState, r.provided(state)...)
	unchanged := Reply{Result{State: state}, private}
	if run.Unknown {
		return unchanged
	}
	result, save, err := r.run(ctx, opRead, run, Change{Prior: state}, private)
	switch wasRead := len(private) > 0 || r.WasRead != nil && r.WasRead(state); {
	case err == nil:
		return Reply{result, save()}
	case wasRead && errors.Is(err, pve.ErrOffline):
		if problem, summarized := errors.AsType[Problem](err); summarized {
			err = problem.Cause
		}
		unchanged.Problems = Problems{{Summary: r.label(state) + ": it could not be refreshed", Detail: err.Error() + "\n\nThe plan uses what was last seen of it."}}
	default:
		unchanged.Problems = r.explain(opRead, state, err)
	}
	return unchanged
}

// Plan plans a change, and records it for the resources that are planned later. A null config plans the destruction.
func (r *Resource) Plan(ctx context.Context, run *Run, config, prior option.Value, private []byte) Reply {
	run.Plans.note(inState, r.provided(prior)...)
	result, save, err := r.run(ctx, opPlan, run, Change{Prior: prior, Config: config}, private)
	if err != nil {
		return Reply{Result{Problems: r.explain(opPlan, config.Or(prior), err)}, private}
	}
	result.Problems = forPlan(result.Problems, &run.Plans, !prior.IsNull() && !config.IsNull())
	if config.IsNull() || len(result.Replace) > 0 {
		run.Plans.note(destroyed, r.provided(prior)...)
	}
	if config.IsNull() {
		return Reply{Result{Problems: result.Problems}, private}
	}
	if result.State = result.State.With(config.Get(TimeoutsBlock), TimeoutsBlock); !result.State.Equal(r.withEmptyBlocks(prior)) {
		run.Plans.note(written, r.provided(result.State)...)
		if !prior.IsNull() {
			private = save()
		}
	}
	return Reply{result, private}
}

// forPlan decides which of a handler's problems a plan shows, and how.
func forPlan(problems Problems, plans *Plans, blocksDestroy bool) (shown Problems) {
	problems = slices.DeleteFunc(slices.Clone(problems), func(p Problem) bool { return p.Missing.Kind != "" && plans.Writes(p.Missing) })
	refused := problems.HasError()
	for _, p := range problems {
		if p.Cause != nil {
			p.Detail, p.Cause = describeFailure(p.Cause), nil
		}
		switch {
		case p.Severity == Warning && refused:
			continue // What it warns of is not going to happen.
		case p.Severity == Error && blocksDestroy:
			p.Detail += DestroyHint
		case p.Severity == ErrorAtApply:
			p.Detail += "\n\nUnless that changes first, the apply stops before it writes anything for this resource."
		}
		shown = append(shown, p)
	}
	return shown
}

// Apply carries out a planned change: a creation, an update or a destruction.
func (r *Resource) Apply(ctx context.Context, run *Run, change Change, private []byte) Reply {
	op := opUpdate
	if change.Planned.IsNull() {
		op = opDelete
	} else if change.Prior.IsNull() {
		op = opCreate
	}
	result, save, err := r.run(ctx, op, run, change, private)
	result.Problems = append(result.Problems, r.explain(op, change.Planned.Or(change.Prior), err)...)
	if err != nil {
		result.State = result.State.Or(change.Prior)
	}
	if result.State.IsNull() {
		return Reply{Result: result}
	}
	return Reply{result, save()}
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
			result = result.explained("Cannot import "+r.TypeName(), fmt.Errorf("the identity names %s, of which %s = %s is no part; remove one of the attributes that name it", id, row.Name, row.Literal(given)))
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
	result, _, err := r.run(ctx, opRead, run, Change{Prior: found.State}, nil)
	if err == nil && result.State.IsNull() {
		err = pve.ErrGone
	}
	return result.explained(found.Label+": cannot read it", err)
}

// run calls the handler under the operation's timeout, and keeps write-only values out of its answer.
func (r *Resource) run(ctx context.Context, op operation, run *Run, change Change, private []byte) (Result, func() []byte, error) {
	if limit := r.Timeouts.of(op, change.Planned.Or(change.Prior)); limit > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, limit)
		defer cancel()
	}
	change = Change{Prior: r.withEmptyBlocks(change.Prior), Config: r.withEmptyBlocks(change.Config), Planned: r.withEmptyBlocks(change.Planned)}
	result, save, err := r.call(ctx, op, run, change, private)
	result.State = r.WithoutWriteOnly(result.State)
	return result, save, err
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
