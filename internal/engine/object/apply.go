package object

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"terraform.local/pve/proxmox/internal/option"
	"terraform.local/pve/proxmox/internal/pve"
)

// ErrExists is how Create says that the object was there before.
var ErrExists = errors.New("it already exists")

const (
	// lockPatience is how long a write keeps trying while others hold its lock.
	lockPatience = 2 * time.Minute
	// cleanUpTime is what an interrupted run still spends on leaving things in order.
	cleanUpTime = 20 * time.Second
)

// Read returns the object as it is now, spelled as in prior, or ErrGone.
func (k *Kind) Read(ctx context.Context, c *Cluster, prior option.Value) (option.Value, error) {
	config, err := k.Store.Read(ctx, c, k.canonical(prior))
	if err != nil {
		return option.Null(), err
	}
	return k.decode(config, prior)
}

func (k *Kind) decode(config option.Config, prior option.Value) (option.Value, error) {
	object := prior
	if types, name := k.Types(), strings.ReplaceAll(config["type"], "-", "_"); types != nil {
		if !slices.Contains(types, name) {
			return option.Null(), fmt.Errorf("it has the type %q, and this resource knows only %s", config["type"], option.Alternatives(types))
		}
		for _, other := range types {
			object = object.Without(other)
		}
		object = object.With(prior.Get(name).Or(option.ObjectOf(nil)), name)
	}
	for _, f := range k.fields(object) {
		had, fresh := prior.Get(f.Path...), f.Read(config)
		switch spec := f.Row.Spec; {
		case spec.Role == option.Input || k.identifies(f):
			continue
		case spec.Sensitive && fresh.IsNull() && had.IsSet():
			// PVE shows a secret only when it makes it.
			continue
		case f.Row.IsRepeated():
			items := slices.Clone(fresh.Items())
			for i, item := range items {
				items[i] = twin(f.Row, had, item).Or(item)
			}
			fresh = option.ListOf(items...)
		}
		object = object.With(f.Row.Keep(had, fresh), f.Path...)
	}
	return object.With(k.ID(object), ID), nil
}

// Outcome is what a write left behind.
type Outcome struct {
	// State is null if there is no object to remember.
	State    option.Value
	Warnings []Finding
}

// Create makes the object. After an error, State holds what came to exist.
func (k *Kind) Create(ctx context.Context, c *Cluster, change Change) (Outcome, error) {
	have, err := k.Store.Read(ctx, c, k.canonical(change.Planned))
	wasAbsent := errors.Is(err, ErrGone)
	switch {
	case err == nil && (!k.Standing || k.Taken != nil && k.Taken(k.edit(have.Clone(), change))):
		return Outcome{}, ErrExists
	case err == nil:
		return k.Update(ctx, c, change)
	case k.Standing || !wasAbsent && !errors.Is(err, pve.ErrForbidden):
		return Outcome{}, err
	}
	var told option.Config
	err = Patiently(ctx, pve.Contended, func() (err error) {
		told, err = k.Store.Create(ctx, c, k.edit(nil, change))
		return err
	})
	switch {
	case err == nil:
		return k.outcome(ctx, c, change, told)
	case errors.Is(err, pve.ErrAlreadyExists) && !wasAbsent:
		return Outcome{}, ErrExists
	case errors.Is(err, pve.ErrAlreadyExists) || !wasAbsent:
		return Outcome{}, err
	}
	return k.salvage(ctx, c, change, err)
}

// salvage finds out what a failed create left, so that nothing is orphaned.
func (k *Kind) salvage(ctx context.Context, c *Cluster, change Change, cause error) (Outcome, error) {
	lasting, cancel := Lasting(ctx)
	defer cancel()
	left, err := k.Read(lasting, c, change.Planned)
	if err != nil {
		return Outcome{}, cause
	}
	lostSecret := slices.ContainsFunc(k.fields(left), func(f option.Field) bool { return f.Row.Spec.Role == option.Output && f.Row.Spec.Sensitive })
	if _, unapplied := errors.AsType[commitError](cause); unapplied || lostSecret || ctx.Err() != nil || !errors.Is(cause, pve.ErrOutcomeUnknown) {
		return Outcome{State: left}, cause
	}
	outcome, err := k.Update(ctx, c, change)
	if err != nil {
		return Outcome{State: left}, err
	}
	return outcome, nil
}

// Update sends what differs between the plan and the object as it is now.
func (k *Kind) Update(ctx context.Context, c *Cluster, change Change) (Outcome, error) {
	err := k.editing(ctx, c, change.Planned, func(have option.Config) error {
		if edit := k.edit(have, change); len(edit.Changed()) > 0 {
			return k.Store.Update(ctx, c, edit)
		}
		return nil
	})
	if err != nil {
		return Outcome{State: change.Prior}, err
	}
	return k.outcome(ctx, c, change, nil)
}

// Delete removes the object. That it is gone already is no error.
func (k *Kind) Delete(ctx context.Context, c *Cluster, prior option.Value, managed Managed) error {
	err := k.editing(ctx, c, prior, func(have option.Config) error {
		edit := Edit{Object: k.canonical(prior), Have: have, Want: have.Clone()}
		for _, f := range k.fields(prior) {
			if slices.Contains(managed, f.Path.String()) || f.Row.IsRepeated() {
				f.Write(edit.Want, f.Row.Spec.Initial)
			}
		}
		return k.Store.Delete(ctx, c, edit)
	})
	if errors.Is(err, ErrGone) {
		return nil
	}
	return err
}

// editing runs write on a fresh read. Every try starts from what is there, so
// one whose outcome was unknown may be followed by another.
func (k *Kind) editing(ctx context.Context, c *Cluster, object option.Value, write func(have option.Config) error) error {
	unanswered := 0
	again := func(err error) bool {
		if _, unapplied := errors.AsType[commitError](err); !unapplied && errors.Is(err, pve.ErrOutcomeUnknown) {
			unanswered++
			return unanswered < 3
		}
		return pve.Contended(err) || errors.Is(err, pve.ErrDigestMismatch)
	}
	return Patiently(ctx, again, func() error {
		have, err := k.Store.Read(ctx, c, k.canonical(object))
		if err != nil {
			return err
		}
		return write(have.Clone())
	})
}

// outcome reads back what the plan left open, and notices where PVE stored
// something else than it was given.
func (k *Kind) outcome(ctx context.Context, c *Cluster, change Change, told option.Config) (Outcome, error) {
	lasting, cancel := Lasting(ctx)
	defer cancel()
	state := change.Planned
	for _, f := range k.fields(state) {
		if told[f.Key] != "" {
			state = state.With(f.Read(told), f.Path...)
		}
	}
	fresh, err := k.Read(lasting, c, state)
	outcome := Outcome{State: state.Fill(fresh)}
	if err != nil {
		return outcome, fmt.Errorf("reading it back: %w", err)
	}
	for _, f := range k.fields(state) {
		if written := change.Config.Get(f.Path...); k.stores(f) && written.IsSet() && !f.Row.Same(written, fresh.Get(f.Path...)) {
			outcome.Warnings = append(outcome.Warnings, Finding{
				Summary: "Proxmox did not keep " + f.Path.String() + " as written",
				Detail:  fmt.Sprintf("It now has %q, so the next plan will show a change.", f.Row.Encode(fresh.Get(f.Path...))),
			})
		}
	}
	return outcome, nil
}

// Patiently is pve.Retry with a limit, after which the last failure stands.
func Patiently(ctx context.Context, retryable func(error) bool, try func() error) error {
	limit := time.Now().Add(lockPatience)
	return pve.Retry(ctx, func(err error) bool { return retryable(err) && time.Now().Before(limit) }, try)
}

// Lasting returns a context that outlives an interruption for a short while.
func Lasting(ctx context.Context) (context.Context, context.CancelFunc) {
	lasting, cancel := context.WithCancel(context.WithoutCancel(ctx))
	stop := context.AfterFunc(ctx, func() { time.AfterFunc(cleanUpTime, cancel) })
	return lasting, func() {
		stop()
		cancel()
	}
}
