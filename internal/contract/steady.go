package contract

import (
	"slices"

	"terraform.local/pve/proxmox/internal/option"
)

// Steady names the attributes whose change replaces an object, and that are taken to be unchanged while they are not
// known. If one turns out to differ, the apply stops at that resource, and the next plan shows the replacement.
type Steady struct {
	Attributes []string
	// Output is planned as unknown meanwhile, so that the CLI plans the resource again when it applies.
	Output string
	// Unless reports whether a change is to be expected after all. It may be nil.
	Unless func(run *Run, prior option.Value) bool
}

// SteadyGuest is the Steady of an object that belongs to the guest in its vm_id. That id is expected to change
// if the run destroys the guest, or creates one whose id is not known yet.
func SteadyGuest() Steady {
	return Steady{Attributes: []string{"vm_id"}, Output: "id", Unless: func(run *Run, prior option.Value) bool {
		return run.Plans.Destroys(GuestRef(prior.Get("vm_id").Int())) || run.Plans.has(created, UnnumberedGuest)
	}}
}

// assumed notes, by key, an object whose plan took a value that was not known to be unchanged.
const assumed Note[bool] = "assumed"

// assumeSteady returns the configuration with the state's values for the steady attributes that are not known.
func (r *Resource) assumeSteady(run *Run, config, prior option.Value) (_ option.Value, assumes bool) {
	for _, name := range r.Steady.Attributes {
		if config.Get(name).IsUnknown() && prior.Get(name).IsSet() && (r.Steady.Unless == nil || !r.Steady.Unless(run, prior)) {
			config, assumes = config.With(prior.Get(name), name), true
		}
	}
	return config, assumes
}

// checkAssumption stops the CLI's second plan, at apply, if it would turn an update into a replacement.
func (r *Resource) checkAssumption(run *Run, c call, replace []option.Path) Problems {
	key := r.key(c.Prior)
	_, found := assumed.Get(run, key)
	assumed.Drop(run, key)
	at := slices.IndexFunc(replace, func(path option.Path) bool { return slices.Contains(r.Steady.Attributes, path.String()) })
	if !found || c.Refreshed || at < 0 {
		return nil
	}
	return Problems{{Severity: Error, Path: replace[at], Summary: r.label(c.Prior) + ": " + replace[at].String() + " has turned out to be another",
		Detail: "It was not known when the plan was made, so the plan showed no replacement, and this resource is left as it is. Plan again to see the replacement."}}
}
