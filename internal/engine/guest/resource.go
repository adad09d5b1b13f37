package guest

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"terraform.local/pve/proxmox/internal/contract"
	"terraform.local/pve/proxmox/internal/option"
	"terraform.local/pve/proxmox/internal/pve"
)

var timeouts = contract.Timeouts{Create: time.Hour, Read: 5 * time.Minute, Update: time.Hour, Delete: 20 * time.Minute}

// NewArea returns the resource of a kind of guest, and its two data sources. peerTypes are the other providers' types that it takes over.
func NewArea(kind Kind, doc string, peerTypes ...string) contract.Area {
	traits, limits := kind.Traits(), timeouts
	limits.Delete = 0 // Its default depends on whether the guest is backed up, so Manager.delete applies it.
	resource := contract.NewResource(contract.Definition{
		Schema: contract.Schema{Name: traits.TypeName(), Doc: doc, Rows: traits.Rows},
		Remark: traits.restartRemark, Timeouts: limits, PrivateKey: "guest", Provides: provides, Search: search(kind),
		Usage: usage(kind), Resembles: resembles,
		Steady: contract.Steady{Attributes: steadyAttributes(traits), Output: "planned_actions", More: unsettledSources(traits)},
		// The node is left out, because a guest can move.
		Identity: contract.Identity{
			Rows:     option.Rows{option.GuestID("vm_id").Required().Doc("The guest's id.")},
			ImportID: func(identity option.Value) string { return identity.Get("vm_id").Text() },
		},
		Peers: contract.Peers{Types: peerTypes, Adopt: func(_ string, old contract.PeerState) (option.Value, error) {
			id, err := old.GuestID()
			return imported(id), err
		}},
	}, handler{kind, &writtenLines{}})
	return contract.Area{Resources: []*contract.Resource{resource}, DataSources: []*contract.DataSource{oneGuest(kind), manyGuests(kind)}}
}

// TypeName returns the name of the kind's resource, without "proxmox_".
func (t *Traits) TypeName() string { return strings.ToLower(t.Noun) }

// restartRemark says when the change of a row reaches a running guest.
func (t *Traits) restartRemark(row *option.Option) string {
	isInputWithIt := func(group *option.Option) bool {
		return group.Spec.Role == option.Input && group.IsGroup() && slices.Contains(group.Fields(), row)
	}
	switch spec := row.Spec; {
	case spec.Role != option.Stored || row.IsGroup() || spec.Derive != nil || spec.Plug == option.Live || spec.Fixed || row.Name == "vm_id",
		slices.ContainsFunc(t.Rows, isInputWithIt):
		return ""
	case spec.Plug == "":
		return "A change takes a restart."
	}
	return "A change takes a restart unless `hotplug` has `" + string(row.Spec.Plug) + "`."
}

// steadyAttributes are those that Proxmox cannot change in place.
func steadyAttributes(traits *Traits) []string {
	names := []string{"vm_id"}
	for _, row := range traits.Rows {
		if row.Spec.Fixed {
			names = append(names, row.Name)
		}
	}
	return names
}

// provides leaves out an id or a name that is not known, which would pass for every clone's source.
func provides(state option.Value) (refs []contract.Ref) {
	if id := state.Get("vm_id").Int(); id != 0 {
		refs = append(refs, contract.GuestRef(id))
	} else {
		refs = append(refs, contract.UnnumberedGuest)
	}
	if name := state.Get("name").Text(); name != "" {
		refs = append(refs, contract.Ref{Kind: contract.RefGuestName, Name: name})
	}
	return refs
}

// private is a guest's private state.
type private struct {
	Record
	// Want carries the configuration, without secrets, from a plan to its apply. The CLI
	// applies ignore_changes to the configuration for a plan, but not for an apply.
	Want option.Value `json:"want,omitzero"`
	// Permitted carries the plan's actions to its apply, which takes no others.
	Permitted []ActionKey `json:"permitted,omitempty"`
}

type request = contract.Request[private]

// handler serves a kind of guest as a resource.
type handler struct {
	kind  Kind
	lines *writtenLines
}

func (h handler) Label(v option.Value) string { return h.kind.Traits().LabelOf(v) }

func (h handler) Validate(config option.Value) contract.Problems {
	h.lines.note(h.kind.Traits().Rows, config)
	return validate(h.kind, config)
}

// imported returns the state of a guest of which only the id is known.
// A refresh fills in the rest, and the next apply records what is managed.
func imported(id int) option.Value {
	return option.ObjectOf(option.Fields{"vm_id": option.Of(id), "id": option.Of(id)})
}

var importID = regexp.MustCompile(`^(?:[^/]+/(?:(qemu|lxc)/)?)?([1-9]\d{2,8})$`)

// Import reads "120", "pve/120" or "pve/qemu/120". It ignores the node, as the guest may have moved.
func (h handler) Import(_ context.Context, _ *contract.Run, text string) (option.Value, error) {
	traits := h.kind.Traits()
	match := importID.FindStringSubmatch(strings.ToLower(strings.TrimSpace(text)))
	if match == nil {
		return option.Null(), fmt.Errorf(`%q is not a guest's id; write "120", "pve/120" or "pve/%s/120"`, text, traits.Type)
	}
	if match[1] != "" && match[1] != string(traits.Type) {
		return option.Null(), fmt.Errorf("%q does not name a %s; use the other resource type", text, traits.Word)
	}
	id, err := strconv.Atoi(match[2])
	return imported(id), err
}

func (h handler) Read(ctx context.Context, req *request) (contract.Result, error) {
	m := NewManager(req.Run, h.kind)
	m.firstRefresh.Do(func() { notBack.Drop(m.run, "") })
	result, err := m.Refresh(ctx, req.Prior, req.Private.Record)
	if !result.State.IsNull() {
		m.noteInState(req.Prior.Get("vm_id").Int())
	}
	return h.keep(req, result), err
}

func (h handler) Plan(ctx context.Context, req *request) (contract.Result, error) {
	result, err := h.plan(ctx, req)
	plannedGuestsOf(req.Run).note(result.State)
	return result, err
}

func (h handler) plan(ctx context.Context, req *request) (contract.Result, error) {
	m := NewManager(req.Run, h.kind)
	m.noteInState(req.Prior.Get("vm_id").Int())
	switch {
	case req.Config.IsNull():
		return contract.Result{Problems: append(m.planDestruction(req.Prior, req.Config, req.Private.Record, ""), m.checkBackup(ctx, req.Prior, req.Config)...)}, nil
	case !req.Replaces.IsNull():
		// An unknown id is what sets off the triggers that follow a rebuild. vm_id stays known.
		result := m.planSuccessor(ctx, req.Config, req.Replaces, req.Private.Record)
		if !result.State.IsNull() {
			result.State = result.State.With(option.Unknown(), "id")
		}
		return result, nil
	case req.Prior.IsNull():
		return m.planCreate(ctx, req.Config), nil
	default:
		m.noteUnappliedBackup(req.Config, req.Prior)
		req.Private.Want = h.kind.Traits().Rows.Omit(req.Config, func(row *option.Option) bool { return row.Spec.Sensitive })
		result, permitted, err := m.planWithVolumeMoves(ctx, req, h.lines)
		req.Private.Permitted = permitted
		return result, err
	}
}

func (h handler) Create(ctx context.Context, req *request) (contract.Result, error) {
	result, err := NewManager(req.Run, h.kind).Create(ctx, req.Config, req.Planned)
	return h.keep(req, result), err
}

func (h handler) Update(ctx context.Context, req *request) (contract.Result, error) {
	result, err := NewManager(req.Run, h.kind).update(ctx, req.Change, req.Private)
	return h.keep(req, result), err
}

func (h handler) Delete(ctx context.Context, req *request) (contract.Problems, error) {
	req.Plans.SetIdentity(req.Prior.Get("vm_id").Int(), nil)
	return NewManager(req.Run, h.kind).delete(ctx, req)
}

// keep saves a result's record in private state, and returns the rest.
func (h handler) keep(req *request, result Result) contract.Result {
	if !result.State.IsNull() && result.Record.KnownSince != 0 {
		req.Plans.SetIdentity(result.Record.Seen.ID(), pve.Identity(h.kind.Traits().Type, result.Record.Seen.Current))
	}
	req.Private = private{Record: result.Record}
	return contract.Result{State: result.State, Problems: result.Warnings}
}
