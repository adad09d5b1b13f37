package object

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"

	"terraform.local/pve/proxmox/internal/contract"
	"terraform.local/pve/proxmox/internal/option"
	"terraform.local/pve/proxmox/internal/pve"
)

// private is an object's private state.
type private struct {
	Managed Managed `json:"managed,omitempty"`
	// Guest is the pve.Identity of the guest that the object belongs to.
	Guest []string `json:"guest,omitempty"`
}

// UnmarshalJSON also reads the form of release 0.1.0, which is Managed alone.
func (p *private) UnmarshalJSON(data []byte) error {
	type fields private
	if data[0] == '[' {
		return json.Unmarshal(data, &p.Managed)
	}
	return json.Unmarshal(data, (*fields)(p))
}

// InGuest is the Guest of an object that names it in vm_id.
func InGuest(object option.Value) int { return object.Get("vm_id").Int() }

func (r *Resource) guestOf(object option.Value) int {
	if r.Guest == nil {
		return 0
	}
	return r.Guest(r.canonical(object))
}

// errOtherGuest says that the object's guest is gone, and that its id is another's.
var errOtherGuest = errors.New("another guest has the id")

// checkGuest makes sure that the guest with the object's id is still the object's own, and records which one that is.
// It passes if the object belongs to no guest, or no guest has the id.
func (h handler) checkGuest(ctx context.Context, req *request, object option.Value) error {
	id := h.guestOf(object)
	if id == 0 {
		return nil
	}
	now, managed := req.Plans.Identity(id)
	if req.Private.Guest == nil && !managed && !req.Prior.IsNull() && req.Plans.IsTakenOver(id) {
		req.Private.Guest = []string{"gone"} // Release 0.1.0 did not record which guest it was.
	}
	if !managed {
		err := pve.Retry(ctx, pve.RetryPolicy(), func() (err error) {
			now, err = req.Client.GuestIdentity(ctx, id)
			return err
		})
		switch {
		case errors.Is(err, pve.ErrGone):
			req.Private.Guest = nil
			return nil
		case err != nil && req.Private.Guest == nil:
			return nil // There is nothing to compare with.
		case err != nil:
			return fmt.Errorf("cannot tell whether guest %d is still the guest that this resource was created for: %w", id, err)
		}
	}
	// The guest's own resource may have replaced it, which keeps all that belongs to it.
	if req.Private.Guest != nil && !pve.SameGuest(now, req.Private.Guest) && !req.Await(ctx, func() bool {
		ours, _ := req.Plans.Identity(id)
		return pve.SameGuest(now, ours)
	}) {
		return errOtherGuest
	}
	req.Private.Guest = now
	return nil
}

// otherGuest explains errOtherGuest.
func (h handler) otherGuest(severity contract.Severity, object option.Value, outcome string) contract.Problems {
	return contract.Problems{{Severity: severity, Summary: fmt.Sprintf("%s: another guest has the id %d now", h.Label(object), h.guestOf(object)),
		Detail: "The guest that this resource was created for is gone, or its SMBIOS UUID or MAC addresses were changed by hand. " + outcome}}
}

const adoptOtherGuest = "To use this resource for the new guest, remove it with `state rm`, and then import it or apply again."
