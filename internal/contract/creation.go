package contract

import (
	"context"

	"terraform.local/pve/proxmox/internal/option"
	"terraform.local/pve/proxmox/internal/pve"
)

// begun notes an object that a run was about to create, by its key. It holds that run's ID.
const begun Note[string] = "begun"

// Begin notes that the handler has found no object of this identity, and is about to create it. If the run is
// killed, or never learns what became of its request, WasBegun tells the next one that the object is its own.
func (req *Request[P]) Begin(object option.Value) {
	req.begun = req.resource.key(object)
	begun.Put(req.Run, req.begun, req.ID())
}

// WasBegun reports whether an earlier run began to create the object, and no state has had it since.
func (req *Request[P]) WasBegun(object option.Value) bool {
	key := req.resource.key(object)
	by, found := begun.Get(req.Run, key)
	if found && by != req.ID() {
		req.begun = key
	}
	return req.begun == key
}

// StayBegun keeps the note of Begin although the creation fails, because the object may be there.
func (req *Request[P]) StayBegun() { req.begun = "" }

// HandOver lets the next creation of an object, in this run or a later one, take up the one that is there.
// It takes the type's name without "proxmox_", and the id that imports the object.
func (r *Run) HandOver(typeName, id string) { begun.Put(r, typeName+" "+id, "") }

// AwaitsSuccessor reports whether HandOver has noted the object, and no creation has begun to take it up.
func (req *Request[P]) AwaitsSuccessor(object option.Value) bool {
	by, found := begun.Get(req.Run, req.resource.key(object))
	return found && by == ""
}

// IsHandedOver reports whether HandOver or Begin has noted the object, and no state has had it since.
func (r *Run) IsHandedOver(typeName, id string) bool {
	_, found := begun.Get(r, typeName+" "+id)
	return found
}

// endCreation drops the note of Begin once the CLI has the object, or there is known to be none.
func endCreation(ctx context.Context, run *Run, key string, state option.Value, err error) {
	switch {
	case key == "":
	case !state.IsNull():
		run.AtClose(func() { begun.Drop(run, key) })
	case ctx.Err() == nil && !pve.Transient(err):
		begun.Drop(run, key)
	}
}

// key names one object among those of all types.
func (r *Resource) key(object option.Value) string {
	return r.Name + " " + r.Identity.ImportID(object)
}

// noteInState records that a state has the object.
func (r *Resource) noteInState(run *Run, state option.Value) {
	if !state.IsNull() {
		run.Plans.note(inState, r.provided(state)...)
	}
}
