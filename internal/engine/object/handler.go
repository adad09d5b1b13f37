package object

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"terraform.local/pve/proxmox/internal/contract"
	"terraform.local/pve/proxmox/internal/option"
	"terraform.local/pve/proxmox/internal/pve"
)

// PrivateKey names every object's entry in private state, which holds its Managed.
const PrivateKey = "managed"

// Resources returns the types of object as an Area lists them.
func Resources(types ...*Resource) (all []*contract.Resource) {
	for _, r := range types {
		all = append(all, contract.NewResource(contract.Definition{
			Schema: contract.Schema{Name: r.Name, Doc: r.Doc, Rows: r.allRows()},
			Remark: r.replaceRemark, Identity: r.identity(), PrivateKey: PrivateKey, Provides: r.provides,
			Upgraders: r.Upgraders, Peers: contract.Peers{Types: r.Peers.Types, Adopt: r.adopt},
			Timeouts: contract.Timeouts{
				Create: cmp.Or(r.Timeouts.Create, writeTimeout), Read: cmp.Or(r.Timeouts.Read, readTimeout),
				Update: cmp.Or(r.Timeouts.Update, writeTimeout), Delete: cmp.Or(r.Timeouts.Delete, writeTimeout),
			},
		}, handler{r}))
	}
	return all
}

const (
	readTimeout = 5 * time.Minute
	// writeTimeout allows for reloading the network of every node, and for the scheduler to remove a replication job.
	writeTimeout = 10 * time.Minute
)

// allRows adds the outputs that every object has.
func (r *Resource) allRows() option.Rows {
	rows := append(slices.Clone(r.Rows), option.String(ID).Output().Doc("The id, which also imports it: `"+r.Identity.Form+"`."))
	if r.tracksManaged() {
		rows = append(rows, option.Bool(Imported).Output().Doc("True from an import or a move until the next apply, which records the attributes that you manage."))
	}
	return rows
}

// withImported sets that attribute, if the type has it.
func (r *Resource) withImported(object option.Value, imported bool) option.Value {
	if !r.tracksManaged() {
		return object
	}
	return object.With(option.Of(imported), Imported)
}

func (r *Resource) replaceRemark(row *option.Option) string {
	if row.Spec.Fixed || slices.Contains(r.Identity.Names, row.Name) && r.Rows.Find(row.Name) == row {
		return "Changing it replaces the resource."
	}
	return ""
}

func (r *Resource) provides(state option.Value) []contract.Ref {
	if r.Provides == "" {
		return nil
	}
	row := cmp.Or(r.Rows.Find("name"), r.Rows.Find(r.Identity.Names[0]))
	return []contract.Ref{{Kind: r.Provides, Name: row.Encode(state.Get(row.Name))}}
}

// Peers says which resources of the Telmate and bpg providers a type of object takes over.
type Peers struct {
	// Types are their names without "proxmox_" and "virtual_environment_".
	Types []string
	// ID builds the import id from the old state.
	ID func(old contract.PeerState) string
	// Keep adds to the new state what Proxmox would not tell again. It may be nil.
	Keep func(old contract.PeerState, state option.Value) option.Value
}

// PeersByID returns Peers whose id is the first of the attributes that the old state has.
func PeersByID(types []string, attributes ...string) Peers {
	return Peers{Types: types, ID: func(old contract.PeerState) string { return old.Text(attributes...) }}
}

func (r *Resource) adopt(_ string, old contract.PeerState) (option.Value, error) {
	state, err := r.Import(r.Peers.ID(old))
	if err == nil && r.Peers.Keep != nil {
		state = r.Peers.Keep(old, state)
	}
	return state, err
}

type request = contract.Request[Managed]

// handler serves a type of object as a resource.
type handler struct{ *Resource }

func (h handler) Import(_ context.Context, _ *contract.Run, id string) (option.Value, error) {
	return h.Resource.Import(id)
}

func (h handler) Read(ctx context.Context, req *request) (contract.Result, error) {
	state, err := h.read(ctx, ClusterOf(req.Run), req.Prior)
	if errors.Is(err, pve.ErrGone) {
		return contract.Result{}, nil
	}
	// What is back at its default has nothing to be reset.
	set := h.managedBy(state)
	req.Private = slices.DeleteFunc(req.Private, func(path string) bool { return !slices.Contains(set, path) })
	return contract.Result{State: state}, err
}

func (h handler) Plan(ctx context.Context, req *request) (result contract.Result, _ error) {
	if !req.Config.IsNull() {
		result.State, result.Replace = h.plan(req.Prior, req.Config, req.Private)
	}
	if !req.Unknown {
		result.Problems = h.review(ctx, ClusterOf(req.Run), contract.Change{Prior: req.Prior, Config: req.Config, Planned: result.State})
	}
	for i, problem := range result.Problems {
		result.Problems[i].Summary = h.Label(result.State.Or(req.Prior)) + ": " + problem.Summary
	}
	return result, nil
}

func (h handler) Create(ctx context.Context, req *request) (contract.Result, error) {
	req.Private = h.managedBy(req.Config)
	return h.create(ctx, ClusterOf(req.Run), req.Change)
}

func (h handler) Update(ctx context.Context, req *request) (contract.Result, error) {
	result, err := h.update(ctx, ClusterOf(req.Run), req.Change)
	if err == nil { // Otherwise what was to be reset may not have been.
		req.Private = nil
	}
	req.Private = append(h.managedBy(req.Config), req.Private...)
	return result, err
}

func (h handler) Delete(ctx context.Context, req *request) (contract.Problems, error) {
	return h.delete(ctx, ClusterOf(req.Run), req.Prior, req.Private)
}

// Make creates an object that no state will hold, such as an ephemeral token. Beside an error, it returns what came to exist.
func (r *Resource) Make(ctx context.Context, c *Cluster, config option.Value) (option.Value, error) {
	planned, _ := r.plan(option.Null(), config, nil)
	result, err := r.create(ctx, c, contract.Change{Planned: planned, Config: config})
	return result.State, err
}

// Remove deletes an object that Make created.
func (r *Resource) Remove(ctx context.Context, c *Cluster, id string) error {
	object, err := r.Import(id)
	if err == nil {
		_, err = r.delete(ctx, c, object, nil)
	}
	return err
}
