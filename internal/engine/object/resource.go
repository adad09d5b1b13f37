// Package object is the engine of the cluster's objects, such as users, storages and jobs. A type of object
// is option rows plus a store; planning, reading, writing and resetting are the same for all of them.
package object

import (
	"context"
	"fmt"
	"slices"

	"terraform.local/pve/proxmox/internal/contract"
	"terraform.local/pve/proxmox/internal/option"
)

// The attributes that every object has.
const (
	// ID is the object's id, which is also what imports it.
	ID = "id"
	// Imported is true from an import to the next apply. Terraform saves the list of managed attributes
	// only with an apply, and turning this off is the change that makes the first plan lead to one.
	Imported = "newly_imported"
)

// Resource describes one type of object. Each single block among its rows stands for one of
// Proxmox's own types, such as a storage's "nfs": an object has exactly one, kept under the key "type".
type Resource struct {
	// Name is the resource type without "proxmox_", and Noun its name in messages.
	Name, Noun string
	Doc        string
	Rows       option.Rows
	Identity   Identity
	Store      Store

	// All that follows is optional.

	// List finds the objects that could be imported.
	List Lister
	// RowsFor returns the rows of one object, where they depend on its identity or type.
	RowsFor func(object option.Value) option.Rows
	// MutuallyExclusive are pairs of attributes of which only one may differ from its default. Writing one resets the other.
	MutuallyExclusive [][2]string
	// Authoritative resets every attribute that the configuration leaves out, not only those that it once wrote.
	Authoritative bool
	// Singleton marks settings that exist as long as their owner does. Creating the resource edits them.
	Singleton bool
	// BuiltIn selects the objects that are a Singleton, where the others of the type are not.
	BuiltIn func(object option.Value) bool
	// Taken reports whether creating a Singleton would overwrite someone's work, and IfTaken names a way out other than importing it.
	Taken   func(c *Cluster, edit Edit) bool
	IfTaken string

	// Renames makes a change of the identity an update. Its Edit has the old identity in Was, and what that object has in Have.
	Renames bool
	// Lasting keeps an object that is replaced under its own identity, because deleting it would take others along.
	// A creation that takes an object up always calls Store.Update, with a null Was and with the secrets.
	Lasting bool
	// Guest returns the id of the guest that the object belongs to, or 0. Another guest with that id is left alone.
	Guest func(object option.Value) int

	// Check finds the mistakes that no single row can.
	Check func(config option.Value) contract.Problems
	// Review checks a planned change against the cluster. The object's label is put before each summary.
	Review func(ctx context.Context, c *Cluster, change contract.Change) contract.Problems
	// Precheck is a Review that runs again before a creation or an update writes. Then an ErrorAtApply stops it too.
	Precheck func(ctx context.Context, c *Cluster, change contract.Change) contract.Problems

	// Provides is what other resources need the object as. They name it by its "name", or else by the first part of its identity.
	Provides option.Reference
	// Ref comes before that, or takes its place, where the name is not enough.
	Ref func(object option.Value) contract.Ref
	// Usage keeps the object from being removed while it is in use, and Uses names the objects that it needs itself.
	// They get it with its identity spelled as PVE does, and each takes Provides or Ref.
	Usage *contract.Usage
	Uses  func(object option.Value) []contract.Ref
	// Timeouts replaces the defaults that it sets.
	Timeouts  contract.Timeouts
	Upgraders []contract.Upgrader
	Peers     Peers
}

// Store is where PVE keeps the objects of a type.
type Store interface {
	// Read returns an object's configuration, or pve.ErrGone.
	Read(ctx context.Context, c *Cluster, object option.Value) (option.Config, error)
	// Create may return values that PVE tells only once.
	Create(ctx context.Context, c *Cluster, edit Edit) (option.Config, error)
	Update(ctx context.Context, c *Cluster, edit Edit) error
	// Delete gets an edit that resets the managed attributes. A Singleton, which cannot be removed, applies it instead.
	Delete(ctx context.Context, c *Cluster, edit Edit) error
}

// Refuse returns the error of a Review. The summary names the cause, and the format the way out.
func Refuse(summary, format string, args ...any) contract.Problems {
	return contract.Problems{{Severity: contract.Error, Summary: summary, Detail: fmt.Sprintf(format, args...)}}
}

func (r *Resource) isSingleton(object option.Value) bool {
	return r.Singleton || r.BuiltIn != nil && r.BuiltIn(object)
}

// tracksManaged reports whether the type needs to know which attributes an earlier configuration wrote.
func (r *Resource) tracksManaged() bool {
	return !r.Authoritative && slices.ContainsFunc(option.Leaves(r.Rows, nil, ""), func(f option.Field) bool {
		return r.resettable(f) || f.Row.Spec.WriteOnly
	})
}

// Label names an object in messages.
func (r *Resource) Label(object option.Value) string {
	if id := r.ID(object); id.IsSet() {
		return r.Noun + " " + id.Text()
	}
	return r.Noun
}

// typeBlocks returns the names of the type blocks.
func (r *Resource) typeBlocks() []string {
	var names []string
	for _, row := range r.Rows {
		if row.Type == option.TypeBlock {
			names = append(names, row.Name)
		}
	}
	return names
}

// typeOf returns the name of the type block that the object has, or "".
func (r *Resource) typeOf(object option.Value) string { return object.FirstSet(r.typeBlocks()) }

func (r *Resource) rowsOf(object option.Value) option.Rows {
	rows := r.Rows
	if r.RowsFor != nil {
		rows = r.RowsFor(object)
	}
	return slices.DeleteFunc(slices.Clone(rows), func(row *option.Option) bool {
		return row.Type == option.TypeBlock && !object.Get(row.Name).IsSet()
	})
}

func (r *Resource) fields(object option.Value) []option.Field {
	return option.Leaves(r.rowsOf(object), nil, "")
}

func (r *Resource) identifies(f option.Field) bool {
	return slices.Contains(r.Identity.Names, f.Path.String())
}

// stores reports whether the field is one of the object's settings in PVE.
func (r *Resource) stores(f option.Field) bool {
	return f.Row.Spec.Role == option.Stored && !r.identifies(f)
}

func (r *Resource) resettable(f option.Field) bool {
	return r.stores(f) && !f.Row.Spec.Required && !f.Row.Spec.Sticky && !f.Row.IsRepeated()
}

// initial is the value of an attribute that nobody has set.
func initial(row *option.Option) option.Value { return row.Spec.Initial.Or(row.Decode("")) }
