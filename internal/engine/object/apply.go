package object

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"terraform.local/pve/proxmox/internal/contract"
	"terraform.local/pve/proxmox/internal/option"
	"terraform.local/pve/proxmox/internal/pve"
)

// read returns the object as it is now, spelled as in prior, or pve.ErrGone.
func (r *Resource) read(ctx context.Context, c *Cluster, prior option.Value) (option.Value, error) {
	config, err := r.Store.Read(ctx, c, r.canonical(prior))
	if err != nil {
		return option.Null(), err
	}
	return r.decode(config, prior)
}

// readAfterWrite is read, and bears a broken connection.
func (r *Resource) readAfterWrite(ctx context.Context, c *Cluster, prior option.Value) (object option.Value, err error) {
	err = r.retryFromRead(ctx, c, prior, func(have option.Config) (err error) {
		object, err = r.decode(have, prior)
		return err
	})
	return object, err
}

func (r *Resource) decode(config option.Config, prior option.Value) (option.Value, error) {
	object := prior
	if types, name := r.typeBlocks(), strings.ReplaceAll(config["type"], "-", "_"); types != nil {
		if !slices.Contains(types, name) {
			return option.Null(), fmt.Errorf("%w %q, but this resource supports only %s", contract.ErrUnknownType, config["type"], option.Alternatives(types))
		}
		for _, other := range types {
			object = object.Without(other)
		}
		object = object.With(prior.Get(name).Or(option.ObjectOf(nil)), name)
	}
	for _, f := range r.fields(object) {
		had, fresh := prior.Get(f.Path...), f.Read(config)
		switch spec := f.Row.Spec; {
		case spec.Role == option.Input && (spec.Derive == nil || had.IsNull()) || r.identifies(f):
			continue
		case spec.Sensitive && fresh.IsNull() && had.IsSet():
			// PVE shows a secret only when it makes it.
			continue
		case f.Row.IsRepeated():
			items, same := slices.Clone(fresh.Items()), sameBlockIn(f.Row, had)
			for i, item := range items {
				items[i] = same(item).Or(item)
			}
			fresh = option.ListOf(items...)
		}
		object = object.With(f.Row.Keep(had, fresh), f.Path...)
	}
	return object.With(r.ID(object), ID), nil
}

// journal is the part of a contract.Request that carries a creation past a kill.
type journal interface {
	Begin(object option.Value)
	WasBegun(object option.Value) bool
	StayBegun()
}

// create makes the object, or finishes the one that an earlier run began. After an error, State holds what came to exist.
func (r *Resource) create(ctx context.Context, c *Cluster, change contract.Change, notes journal) (contract.Result, error) {
	var err error
	var resumes bool
	var have option.Config
	// What is in the way may belong to a resource that this run is about to destroy, or to hand over.
	if !c.Session.Await(ctx, func() bool {
		err = r.retryFromRead(ctx, c, change.Planned, func(now option.Config) error { have = now; return nil })
		resumes = notes.WasBegun(change.Planned)
		return err != nil || resumes || r.isSingleton(change.Planned) && (r.Taken == nil || !r.Taken(c, r.edit(have, change)))
	}) {
		if ctx.Err() == nil && r.mayTakeOver(change.Planned) {
			return r.takeOver(ctx, c, change, have)
		}
		return contract.Result{}, cmp.Or(ctx.Err(), r.exists(change.Planned))
	}
	wasAbsent := errors.Is(err, pve.ErrGone)
	if resumes && err != nil && !wasAbsent {
		notes.StayBegun()
	}
	switch {
	case err == nil && r.showsSecretOnce(change.Planned):
		if _, err := r.delete(ctx, c, change.Planned, change.Config, nil); err != nil {
			return contract.Result{}, err
		}
		wasAbsent = true
	case err == nil:
		notes.Begin(change.Planned)
		result, err := r.update(ctx, c, change)
		// What was handed over may have been removed meanwhile.
		if wasAbsent = r.Lasting && result.State.IsNull() && errors.Is(err, pve.ErrGone); wasAbsent {
			break
		}
		if resumes && err != nil {
			notes.StayBegun()
		}
		return result, err
	case r.isSingleton(change.Planned) || !wasAbsent && !errors.Is(err, pve.ErrForbidden):
		return contract.Result{}, err
	}
	if wasAbsent {
		notes.Begin(change.Planned)
	}
	var result contract.Result
	again := pve.RetryPolicy()
	err = pve.Retry(ctx, func(err error) bool {
		// Whose object it is cannot be told if the login could not see that there was none.
		return result.State.IsNull() && (wasAbsent || pve.Contended(err)) && again(err)
	}, func() (err error) {
		result, err = r.tryCreate(ctx, c, change, notes, wasAbsent)
		return err
	})
	return result, err
}

// tryCreate sends the creation once.
func (r *Resource) tryCreate(ctx context.Context, c *Cluster, change contract.Change, notes journal, wasAbsent bool) (contract.Result, error) {
	edit := r.edit(nil, change)
	shownOnce, err := r.Store.Create(ctx, c, edit)
	switch {
	case err == nil:
		return r.readBack(ctx, c, change, edit, shownOnce)
	case errors.Is(err, pve.ErrAlreadyExists) && !wasAbsent:
		return contract.Result{}, r.exists(change.Planned)
	case errors.Is(err, pve.ErrAlreadyExists) || !wasAbsent || pve.Contended(err):
		return contract.Result{}, err
	}
	return r.afterFailedCreate(ctx, c, change, notes, err)
}

// showsSecretOnce reports whether only the reply to the object's creation has one of its attributes.
func (r *Resource) showsSecretOnce(object option.Value) bool {
	return slices.ContainsFunc(r.fields(object), func(f option.Field) bool { return f.Row.Spec.Role == option.Output && f.Row.Spec.Sensitive })
}

// exists refuses to take over an object that was there before.
func (r *Resource) exists(planned option.Value) error {
	return contract.Problem{Summary: r.Label(planned) + ": already there", Detail: strings.TrimSpace(fmt.Sprintf(
		"This already exists in Proxmox. To manage it with this configuration, import it:\n\n  import {\n    to = proxmox_%s.NAME\n    id = %q\n  }\n\n%s",
		r.Name, planned.Get(ID).Text(), r.IfTaken))}
}

// afterFailedCreate reads what a failed creation left behind, so that it enters the state. If only a connection
// broke, it finishes the creation as an update, or removes an object whose secret was in the lost reply.
func (r *Resource) afterFailedCreate(ctx context.Context, c *Cluster, change contract.Change, notes journal, cause error) (contract.Result, error) {
	cleanup, cancel := pve.CleanupContext(ctx)
	defer cancel()
	left, err := r.readAfterWrite(cleanup, c, change.Planned)
	switch _, unapplied := errors.AsType[commitError](cause); {
	case errors.Is(err, pve.ErrGone):
		return contract.Result{}, cause
	case err != nil:
		notes.StayBegun()
		return contract.Result{}, cause
	case unapplied || ctx.Err() != nil || !pve.Transient(cause):
		return contract.Result{State: left}, cause
	case r.showsSecretOnce(left):
		if _, err := r.delete(ctx, c, left, change.Config, nil); err != nil {
			return contract.Result{State: left}, errors.Join(cause, err)
		}
		return contract.Result{}, cause
	}
	result, err := r.update(ctx, c, change)
	if err != nil {
		return contract.Result{State: left}, err
	}
	return result, nil
}

// update sends what differs between the plan and the object as it is now.
func (r *Resource) update(ctx context.Context, c *Cluster, change contract.Change) (contract.Result, error) {
	var edit Edit
	write := func(have option.Config) error {
		if edit = r.edit(have, change); len(edit.Changed()) > 0 || r.isRenamed(change) || r.takesUp(change) {
			return r.Store.Update(ctx, c, edit)
		}
		return nil
	}
	err := pve.ErrGone
	if r.isRenamed(change) {
		err = r.retryFromRead(ctx, c, change.Prior, write)
	}
	if errors.Is(err, pve.ErrGone) { // It has its new name already, if it was to get one.
		change.Prior = r.withIdentityOf(change.Prior, change.Planned)
		err = r.retryFromRead(ctx, c, change.Planned, write)
	}
	if err != nil {
		return contract.Result{Problems: r.warningsOf(edit)}, err
	}
	return r.readBack(ctx, c, change, edit, nil)
}

// delete removes the object. That it is gone already is no error.
func (r *Resource) delete(ctx context.Context, c *Cluster, prior, successor option.Value, managed Managed) (contract.Problems, error) {
	var edit Edit
	err := r.retryFromRead(ctx, c, prior, func(have option.Config) error {
		edit = Edit{Object: r.canonical(prior), Successor: r.canonical(successor), Have: have, Want: have.Clone(), warnings: new(contract.Problems)}
		for _, f := range r.fields(prior) {
			if slices.Contains(managed, f.Path.String()) || f.Row.IsRepeated() {
				f.Write(edit.Want, f.Row.Spec.Initial)
			}
		}
		return r.Store.Delete(ctx, c, edit)
	})
	if errors.Is(err, pve.ErrGone) {
		err = nil
	}
	return r.warningsOf(edit), err
}

func (r *Resource) warningsOf(edit Edit) contract.Problems {
	if edit.warnings == nil {
		return nil
	}
	return contract.Labelled(r.Label(edit.Object), *edit.warnings)
}

// retryFromRead runs write on a fresh read. Every try starts from what is there, so
// one whose outcome was unknown may be followed by another.
func (r *Resource) retryFromRead(ctx context.Context, c *Cluster, object option.Value, write func(have option.Config) error) error {
	policy := pve.RetryPolicy()
	again := func(err error) bool {
		// Reading the object does not show whether a staged edit took effect.
		_, unapplied := errors.AsType[commitError](err)
		return policy(err) && (!unapplied || pve.Contended(err))
	}
	return pve.Retry(ctx, again, func() error {
		have, err := r.Store.Read(ctx, c, r.canonical(object))
		if err != nil {
			return err
		}
		return write(have.Clone())
	})
}

// readBack fills in the values that the plan left unknown, and warns where Proxmox stored something
// else than it was given. shownOnce holds what only the reply to the creation had, such as a token's secret.
func (r *Resource) readBack(ctx context.Context, c *Cluster, change contract.Change, edit Edit, shownOnce option.Config) (contract.Result, error) {
	cleanup, cancel := pve.CleanupContext(ctx)
	defer cancel()
	state := change.Planned
	for _, f := range r.fields(state) {
		if shownOnce[f.Key] != "" {
			state = state.With(f.Read(shownOnce), f.Path...)
		}
	}
	fresh, err := r.readAfterWrite(cleanup, c, state)
	result := contract.Result{State: state.Fill(fresh), Problems: r.warningsOf(edit)}
	if err != nil {
		return result, fmt.Errorf("reading it back: %w", err)
	}
	for _, f := range r.fields(state) {
		if written := change.Config.Get(f.Path...); r.stores(f) && written.IsSet() && !f.Row.Same(written, fresh.Get(f.Path...)) {
			result.Problems = append(result.Problems, contract.Problem{
				Summary: r.Label(state) + ": Proxmox did not keep " + f.Path.String() + " as written",
				Detail:  fmt.Sprintf("Proxmox stored %q instead, so the next plan will show a change.", f.Row.Encode(fresh.Get(f.Path...))),
			})
		}
	}
	return result, nil
}
