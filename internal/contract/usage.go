package contract

import (
	"context"
	"fmt"
	"slices"

	"terraform.local/pve/proxmox/internal/option"
	"terraform.local/pve/proxmox/internal/pve"
)

// User is something in the cluster that uses an object.
type User struct {
	// Ref is the first that the user's resource provides, if a resource can manage it.
	Ref Ref
	// Label names it and the place, as in "VM 120 (web) in scsi0".
	Label string
}

// GuestUsers turns the result of pve.Client.GuestsUsing into that of Usage.Users.
func GuestUsers(uses []pve.GuestUse, err error) (users []User, _ error) {
	for _, use := range uses {
		users = append(users, User{GuestRef(use.Guest.ID), use.String()})
	}
	return users, err
}

// Usage keeps the objects of a type from being removed while they are in use.
type Usage struct {
	// Users lists what uses an object now. successor is the configuration or the plan of what replaces it, or null.
	// What the login cannot see is left out.
	Users func(ctx context.Context, run *Run, state, successor option.Value) ([]User, error)
	// GoesFirst lets the object be destroyed under a user that the same plan changes to do without it.
	// The CLI destroys a resource before it updates those that referred to it.
	GoesFirst bool
	// Outlives reports whether the object's Ref can name something even after the removal, such as a file's copy on
	// another node. A plan that uses the Ref then counts only if Users lists it. It may be nil.
	Outlives func(ctx context.Context, run *Run, state option.Value) bool
	// AwaitsReplacedUsers lets the plan of its replacement pass with users that come later in the plan. Each must be replaced or destroyed.
	AwaitsReplacedUsers bool
	// Way completes the sentence "To remove it, first ...".
	Way string
}

// released notes, under releaseKey, that a plan changes a user to do without an object that it destroys.
const released Note[bool] = "released"

func releaseKey(plan string, object, user Ref) string {
	return fmt.Sprintf("%s %q %q", plan, object, user)
}

// contested notes, under releaseKey without a user, the users of an object that were not planned when its replacement was.
const contested Note[contest] = "contested"

type contest struct {
	Label, Way string
	Users      []User
}

// Blocked returns, in a destruction, why the plan's replacement of another object is bound to be refused later in the apply.
func (req *Request[P]) Blocked(object Ref) Problems {
	c, _ := contested.Get(req.Run, releaseKey(req.plan.Plan, object, Ref{}))
	users := slices.DeleteFunc(c.Users, func(user User) bool {
		_, planned := released.Get(req.Run, releaseKey(req.plan.Plan, object, user.Ref))
		return planned
	})
	if len(users) == 0 {
		return nil
	}
	return Problems{(&Usage{Way: c.Way}).inUse(Error, c.Label, users, "")}
}

// removal is an object that the plan destroys or replaces, with the users that it has now.
type removal struct {
	label string
	usage *Usage
	users []User
	// outlived is the result of Usage.Outlives.
	outlived bool
}

// spares reports whether a user whose plan names the object is not harmed by its removal.
func (gone removal) spares(user User) bool {
	return gone.outlived && !slices.ContainsFunc(gone.users, func(other User) bool { return other.Ref == user.Ref })
}

// planRename refuses an update that renames an object which a planned user goes on using by its old name.
func (r *Resource) planRename(run *Run, prior, planned option.Value) (problems Problems) {
	if r.Usage == nil {
		return nil
	}
	if was, is := r.provided(prior)[0], r.provided(planned)[0]; was != is && is.Name != "" {
		if keeping := run.Plans.noteRemoval(was, removal{label: r.label(prior), usage: r.Usage}); keeping != nil {
			problems.Add(r.Usage.inUse(Error, r.label(prior), keeping, ""))
		}
	}
	return problems
}

// planRemoval records that an object is to be destroyed or replaced, and holds that against its users.
func (r *Resource) planRemoval(ctx context.Context, run *Run, state, successor option.Value) (problems Problems) {
	refs, label := r.provided(state), r.label(state)
	if run.Plans.note(destroyed, refs...); successor.IsNull() && len(refs) > 0 {
		for object := range run.Plans.removalsUnder(refs[0]) {
			released.Put(run, releaseKey(run.ID(), object, refs[0]), true)
		}
	}
	if r.Usage == nil || run.Unknown {
		return nil
	}
	users, err := r.Usage.Users(ctx, run, state, successor)
	if err != nil {
		return Problems{{Severity: ErrorAtApply, Summary: label + ": cannot tell whether it is in use", Cause: err}}
	}
	// A user that the plan destroys or changes too may have its turn any moment.
	run.Await(ctx, func() bool {
		return !slices.ContainsFunc(users, func(user User) bool { return !run.Plans.IsPlanned(user.Ref) && !run.Plans.Destroys(user.Ref) })
	})
	stays := slices.Contains(r.provided(successor), refs[0])
	if stays && len(users) == 0 {
		return nil
	}
	gone := removal{label, r.Usage, users, r.Usage.Outlives != nil && r.Usage.Outlives(ctx, run, state)}
	keeping := slices.DeleteFunc(run.Plans.noteRemoval(refs[0], gone), gone.spares)
	var unplanned, lettingGo []User
	for _, user := range users {
		switch at := slices.IndexFunc(keeping, func(other User) bool { return other.Ref == user.Ref }); {
		case at >= 0:
			keeping[at] = user
		case run.Plans.Destroys(user.Ref):
		case !successor.IsNull() && !r.Usage.AwaitsReplacedUsers:
			keeping = append(keeping, user)
		case run.Plans.IsPlanned(user.Ref) && !run.Plans.Doubts(user.Ref):
			released.Put(run, releaseKey(run.ID(), refs[0], user.Ref), true)
			lettingGo = append(lettingGo, user)
		default:
			unplanned = append(unplanned, user)
		}
	}
	if unplanned != nil && r.Usage.AwaitsReplacedUsers {
		contested.Put(run, releaseKey(run.ID(), refs[0], Ref{}), contest{label, r.Usage.Way, unplanned})
	}
	switch {
	case len(keeping) > 0:
		problems.Add(r.Usage.inUse(Error, label, keeping, ""))
	case unplanned != nil && r.Usage.GoesFirst:
		problems.Add(r.Usage.inUse(ErrorAtApply, label, unplanned, " If this plan already does that, you can ignore this warning."))
	case !successor.IsNull(): // Each user's own plan decides.
	case !r.Usage.GoesFirst && len(unplanned)+len(lettingGo) > 0:
		problems.Add(r.Usage.inUse(ErrorAtApply, label, append(unplanned, lettingGo...), " If the configuration already does that, keep this resource for one more apply, and make this change in the next."))
	}
	return problems
}

func (u *Usage) inUse(severity Severity, label string, users []User, more string) Problem {
	const most = 20
	var names []string
	for _, user := range users[:min(len(users), most)] {
		names = append(names, user.Label)
	}
	if len(users) > most {
		names = append(names, fmt.Sprint(len(users)-most, " more"))
	}
	return Problem{Severity: severity, Summary: label + " is still in use", Detail: fmt.Sprintf(
		"It is used by %s. To remove, rename or replace it, first %s.%s If you only changed the resource's address in the configuration, add a moved block.", option.Enumerate(names, "and"), u.Way, more)}
}

// planUses records what a planned object goes on using, and refuses the plan if that destroys any of it.
func (r *Resource) planUses(run *Run, prior option.Value, plan Result) (problems Problems) {
	user := User{Ref{Name: r.label(plan.State)}, r.label(plan.State)}
	if refs := r.provided(prior.Or(plan.State)); len(refs) > 0 && refs[0].Name != "" {
		user.Ref = refs[0]
	}
	for object, gone := range run.Plans.noteUses(user, plan.Uses) {
		at := slices.IndexFunc(gone.users, func(other User) bool { return other.Ref == user.Ref })
		switch keeps := object.isAmong(plan.Uses); {
		case gone.spares(user):
		case keeps && at >= 0:
			problems.Add(gone.usage.inUse(Error, gone.label, gone.users[at:at+1], ""))
		case keeps:
			problems.Add(gone.usage.inUse(Error, gone.label, []User{user}, ""))
		case at >= 0 && !run.Plans.Doubts(user.Ref):
			released.Put(run, releaseKey(run.ID(), object, user.Ref), true)
		}
	}
	return problems
}

// checkUnused refuses to destroy an object that is in use. It returns the users that the plan changes to do without it.
func (r *Resource) checkUnused(ctx context.Context, run *Run, state option.Value, plan envelope) (lettingGo []User, err error) {
	if r.Usage == nil {
		return nil, nil
	}
	object := r.provided(state)[0]
	var others []User
	run.Await(ctx, func() bool {
		var users []User
		if others != nil {
			run.Client.Forget()
		}
		err = pve.Retry(ctx, pve.RetryPolicy(), func() (err error) {
			users, err = r.Usage.Users(ctx, run, state, plan.Successor)
			return err
		})
		lettingGo, others = nil, nil
		for _, user := range users {
			if _, planned := released.Get(run, releaseKey(plan.Plan, object, user.Ref)); planned && r.Usage.GoesFirst {
				lettingGo = append(lettingGo, user)
			} else {
				others = append(others, user)
			}
		}
		return err != nil || others == nil
	})
	switch {
	case err != nil:
		return nil, Failed(r.label(state)+": cannot tell whether it is in use", err)
	case others != nil:
		return nil, r.Usage.inUse(Error, r.label(state), others, " If the configuration already does that, keep this resource for one more apply, and make this change in the next. "+
			"Nothing was changed.")
	}
	return lettingGo, nil
}
