package contract

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"terraform.local/pve/proxmox/internal/option"
)

// Definition holds the constant facts of a type of resource.
type Definition struct {
	Schema
	// Remark returns a sentence to add to a row's description, or "". It may be nil.
	Remark   func(row *option.Option) string
	Identity Identity
	Timeouts Timeouts
	// PrivateKey names the handler's entry in private state. It can never change, because releases have stored it.
	PrivateKey string
	// Upgraders lead from each released schema version to the next, starting at FirstVersion.
	Upgraders []Upgrader
	// Peers takes over the states of other providers. It may be empty.
	Peers Peers
	// Provides names the objects that a state or a plan stands for, if other resources can depend on them. It may be nil.
	Provides func(state option.Value) []Ref
	// Usage keeps an object from being removed while the first of those is in use. It may be nil.
	Usage *Usage
	// Steady may be empty.
	Steady Steady
	// Resembles reports whether a configuration could be that of a tainted object. By default their identities must be equal.
	Resembles func(config, state option.Value) bool
	// WasRead tells a state that a refresh or an apply has filled in from one that was just imported.
	// It is needed only where a release left the private state empty.
	WasRead func(state option.Value) bool
	// Search serves `terraform query`. It may be nil.
	Search *Search
	Inventory
}

// Inventory is what `pvetf adopt` needs of a type. Each part may be nil.
type Inventory struct {
	// List returns the import ids of the objects that the cluster has.
	List func(ctx context.Context, run *Run) ([]string, error)
	// Guest returns the id of the guest that an object belongs to, or 0.
	Guest func(state option.Value) int
	// IsUntouched reports whether an object is one that every cluster has, with nothing set in it.
	IsUntouched func(state option.Value) bool
}

// ErrUnknownType is how a read fails if Proxmox has the object in a form that the resource does not know.
var ErrUnknownType = errors.New("it has the type")

// Identity is the attributes that name an object, by which it can be imported too.
type Identity struct {
	// Rows are named as the attributes of the state that hold their values. An import may leave out those that are not required.
	Rows option.Rows
	// ImportID spells an identity as Handler.Import takes it.
	ImportID func(identity option.Value) string
}

// Search finds the objects that a type of resource could import.
type Search struct {
	Doc     string
	Filters option.Rows
	Find    func(ctx context.Context, run *Run, filters option.Value) ([]Found, error)
}

// Found is one result of a Search.
type Found struct {
	Label string
	// State is as an import would leave it.
	State option.Value
}

// Handler is the behaviour of a type of resource. P is what it remembers in private state, as JSON
// that every later release must read: add fields to it, and never change one.
//
// An error is shown under a summary such as "Pool web: cannot create it", unless it is a Problem or Problems.
// The context ends with the resource's timeout, or when the user interrupts the run.
type Handler[P any] interface {
	// Label names the object in messages. It gets a configuration, a plan or a state.
	Label(v option.Value) string
	// Validate finds the mistakes that show in a configuration alone, of which any part may be unknown.
	Validate(config option.Value) Problems
	// Import returns as much of a state as an id tells. Read follows.
	Import(ctx context.Context, run *Run, id string) (option.Value, error)
	// Read returns the state as it is now, which is null if the object is proved to be gone.
	Read(ctx context.Context, req *Request[P]) (Result, error)
	// Plan returns the state that the apply will lead to. It is called for a destruction too.
	Plan(ctx context.Context, req *Request[P]) (Result, error)
	// Create returns, also beside an error, the state of whatever has come to exist.
	Create(ctx context.Context, req *Request[P]) (Result, error)
	// Update may return a null state beside an error, which keeps the prior one.
	Update(ctx context.Context, req *Request[P]) (Result, error)
	// Delete returns only warnings. That the object is gone already is no error.
	Delete(ctx context.Context, req *Request[P]) (Problems, error)
}

// Change is one resource's way from its state to its configuration.
type Change struct {
	// Prior is null for a new object. Config and Planned are null for one that is destroyed, and in a refresh.
	Prior, Config option.Value
	// Planned is what the plan returned, and so null while that is being made.
	Planned option.Value
}

// Alters reports whether the plan gives the attribute a new value.
func (c Change) Alters(path ...string) bool {
	return !c.Planned.IsNull() && !c.Planned.Get(path...).Equal(c.Prior.Get(path...))
}

// Request is one call to a handler.
type Request[P any] struct {
	*Run
	call
	// Private is the handler's to edit. It is saved after a refresh that succeeds, after an apply even if that
	// fails, and after the plan of an update, for its apply. Where Replaces is set, it is that object's.
	Private P

	resource *Resource
	// begun is the key of the object that the handler has begun to create.
	begun string
}

// call is what a request has for every type of resource.
type call struct {
	Change
	// Replaces is set in the plan of a creation that is the second half of a replacement. It is the old object's state.
	// That plan follows the one that returned Replace, if any did, and the CLI then drops its warnings.
	Replaces option.Value
	// Successor is set in a destruction that a creation is to follow. It is the new configuration as it was
	// planned, so parts of it may be unknown, and it has no secrets.
	Successor option.Value
	// LettingGo has, in a destruction, the users that are still there, and that the plan changes to do without the object.
	LettingGo []User
	// Refreshed is set in a plan that follows this run's refresh of the object, and so is not the CLI's second plan, at apply.
	Refreshed bool

	private []byte
	plan    envelope
}

// Resource is a type of resource, ready to be served. Its methods answer the CLI's calls.
type Resource struct {
	Definition
	label    func(option.Value) string
	validate func(option.Value) Problems
	fromID   func(context.Context, *Run, string) (option.Value, error)
	// handle runs one of the handler's operations. save returns the private state as the handler left it.
	handle func(ctx context.Context, op operation, run *Run, c call) (result Result, save func() []byte, err error)
}

// operation completes the summary "cannot ... it".
type operation string

const (
	opRead   operation = "read"
	opPlan   operation = "plan"
	opCreate operation = "create"
	opUpdate operation = "update"
	opDelete operation = "destroy"
)

// NewResource joins a definition and its handler. It adds the timeouts block, unless the rows have their own.
func NewResource[P any](definition Definition, handler Handler[P]) *Resource {
	r := &Resource{Definition: definition, label: handler.Label, validate: handler.Validate, fromID: handler.Import}
	if r.Rows.Find(TimeoutsBlock) == nil {
		timeouts := option.Rows{r.Timeouts.Block()}
		r.Rows = slices.Concat(r.Rows, timeouts)
		r.validate = func(config option.Value) Problems {
			return append(handler.Validate(config), Validate(timeouts, config)...)
		}
	}
	r.handle = func(ctx context.Context, op operation, run *Run, c call) (result Result, save func() []byte, err error) {
		req := &Request[P]{Run: run, call: c, resource: r}
		if len(c.private) > 0 {
			if err := json.Unmarshal(c.private, &req.Private); err != nil {
				return result, func() []byte { return c.private }, fmt.Errorf("its private state cannot be read: %w. Remove the resource with `state rm` and import it again; that changes nothing in Proxmox", err)
			}
		}
		switch op {
		case opRead:
			result, err = handler.Read(ctx, req)
		case opPlan:
			result, err = handler.Plan(ctx, req)
		case opCreate:
			result, err = handler.Create(ctx, req)
			endCreation(ctx, run, req.begun, result.State, err)
		case opUpdate:
			result, err = handler.Update(ctx, req)
		case opDelete:
			result.Problems, err = handler.Delete(ctx, req)
		}
		return result, func() []byte {
			data, _ := json.Marshal(req.Private) // It is plain data, which always encodes.
			return data
		}, err
	}
	return r
}

// Describe returns a row's description in the documentation.
func (r *Resource) Describe(row *option.Option) string {
	if r.Remark == nil || r.Remark(row) == "" {
		return row.Describe()
	}
	return row.Describe() + " " + r.Remark(row)
}
