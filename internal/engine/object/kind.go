// Package object keeps the cluster's objects, such as users, storages and jobs,
// as configured. A kind of object is option rows plus a store; planning,
// reading, writing and resetting are the same for all of them.
package object

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"terraform.local/pve/proxmox/internal/option"
)

// The attributes that every kind gets.
const (
	// ID is the object's id, which is also what imports it.
	ID = "id"
	// Imported holds from an import to the next apply. A plan cannot save what
	// is managed, so this gives it the one change that leads to an apply.
	Imported = "newly_imported"
)

// ErrGone is how a store says that the object does not exist.
var ErrGone = errors.New("it does not exist")

// Kind describes one kind of object. Single blocks among its rows are its
// types: an object has exactly one, and PVE keeps its name under "type".
type Kind struct {
	// Name is the resource type without the provider's prefix, and Noun its name in messages.
	Name, Noun string
	Doc        string
	Rows       option.Rows
	Identity   Identity
	Store      Store

	// Narrow returns the rows of one object, where they depend on its identity or type.
	Narrow func(object option.Value) option.Rows
	// Rivals are pairs of attributes of which only one may differ from its
	// default. Writing one resets the other.
	Rivals [][2]string
	// Whole makes every attribute managed, written or not.
	Whole bool
	// Standing marks settings that exist as long as their owner does. Creating
	// the resource edits them.
	Standing bool
	// Taken reports whether creating a Standing object would overwrite someone's work.
	Taken func(edit Edit) bool
	// IfTaken names a way out other than importing it.
	IfTaken string

	// Check finds the mistakes that no single row can.
	Check func(config option.Value) []option.Fault
	// Review holds a planned change against the cluster.
	Review func(ctx context.Context, c *Cluster, change Change) []Finding
}

// Store is where PVE keeps the objects of a kind.
type Store interface {
	// Read returns an object's configuration, or ErrGone.
	Read(ctx context.Context, c *Cluster, object option.Value) (option.Config, error)
	// Create may return values that PVE tells only once.
	Create(ctx context.Context, c *Cluster, edit Edit) (option.Config, error)
	Update(ctx context.Context, c *Cluster, edit Edit) error
	// Delete gets an edit that resets what is managed, for what cannot be removed.
	Delete(ctx context.Context, c *Cluster, edit Edit) error
}

// Change is one object's way from state to plan. Prior is null for a new
// object, and Planned and Config for one that is to be destroyed.
type Change struct {
	Prior, Planned, Config option.Value
}

// Alters reports whether the plan gives the attribute a new value.
func (c Change) Alters(path ...string) bool {
	return !c.Planned.IsNull() && !c.Planned.Get(path...).Equal(c.Prior.Get(path...))
}

// Finding is a warning about a change, or with Refusal the reason why it cannot be made.
type Finding struct {
	// Summary follows the object's label.
	Summary, Detail string
	Refusal         bool
}

// Refuse returns the one finding that a change cannot be made.
func Refuse(summary, format string, args ...any) []Finding {
	return []Finding{{Summary: summary, Detail: fmt.Sprintf(format, args...), Refusal: true}}
}

// Table returns all rows of the resource.
func (k *Kind) Table() option.Rows {
	table := append(slices.Clone(k.Rows), option.String(ID).Output().Doc("The id, which also imports it: `"+k.Identity.Form+"`."))
	if k.remembers() {
		table = append(table, option.Bool(Imported).Output().Doc(
			"True from an import or a move until the next apply, which records the attributes that you manage."))
	}
	return table
}

// remembers reports whether it matters what an earlier configuration wrote.
func (k *Kind) remembers() bool {
	return !k.Whole && slices.ContainsFunc(option.Leaves(k.Rows, nil, ""), func(f option.Field) bool {
		return k.resettable(f) || f.Row.Spec.WriteOnly
	})
}

// Label names an object in messages.
func (k *Kind) Label(object option.Value) string {
	if id := k.ID(object); id.IsSet() {
		return k.Noun + " " + id.Text()
	}
	return k.Noun
}

// Types returns the names of the kind's type blocks.
func (k *Kind) Types() []string {
	var names []string
	for _, row := range k.Rows {
		if row.Kind == option.KindBlock {
			names = append(names, row.Name)
		}
	}
	return names
}

// TypeOf returns the name of the type block that the object has, or "".
func (k *Kind) TypeOf(object option.Value) string {
	for _, name := range k.Types() {
		if object.Get(name).IsSet() {
			return name
		}
	}
	return ""
}

func (k *Kind) rowsOf(object option.Value) option.Rows {
	rows := k.Rows
	if k.Narrow != nil {
		rows = k.Narrow(object)
	}
	return slices.DeleteFunc(slices.Clone(rows), func(row *option.Option) bool {
		return row.Kind == option.KindBlock && !object.Get(row.Name).IsSet()
	})
}

func (k *Kind) fields(object option.Value) []option.Field {
	return option.Leaves(k.rowsOf(object), nil, "")
}

func (k *Kind) identifies(f option.Field) bool {
	return slices.Contains(k.Identity.Names, f.Path.String())
}

// Replaces reports whether a change of the row replaces the object.
func (k *Kind) Replaces(row *option.Option) bool {
	return row.Spec.Fixed || slices.Contains(k.Identity.Names, row.Name) && k.Rows.Find(row.Name) == row
}

// stores reports whether the field is one of the object's settings in PVE.
func (k *Kind) stores(f option.Field) bool {
	return f.Row.Spec.Role == option.Stored && !k.identifies(f)
}

func (k *Kind) resettable(f option.Field) bool {
	return k.stores(f) && !f.Row.Spec.Required && !f.Row.Spec.Sticky && !f.Row.IsRepeated()
}

// start is the value of an attribute that nobody has set.
func start(row *option.Option) option.Value { return row.Spec.Initial.Or(row.Decode("")) }

// Validate checks what is known of a configuration.
func (k *Kind) Validate(config option.Value) []option.Fault {
	rows := k.rowsOf(config)
	faults := rows.Validate(config)
	if types := k.Types(); types != nil {
		faults = append(faults, ExactlyOne(config, types...)...)
	}
	for _, row := range k.Rows {
		if row.Kind != option.KindBlock && rows.Find(row.Name) == nil && config.Get(row.Name).IsSet() {
			faults = append(faults, Fault(row.Name, "does not exist at this level. %s", row.Spec.Doc)...)
		}
	}
	for _, f := range k.fields(config) {
		for _, rival := range k.rivalsOf(f, config) {
			if rival.Row.Name < f.Row.Name && differs(f, config) && differs(rival, config) {
				faults = append(faults, option.Fault{Path: f.Path, Text: "cannot be set together with " + rival.Row.Name + "; remove one of them"})
			}
		}
	}
	if len(faults) == 0 && k.Check != nil {
		return k.Check(config)
	}
	return faults
}

func (k *Kind) rivalsOf(f option.Field, object option.Value) []option.Field {
	var names []string
	for _, pair := range k.Rivals {
		if i := slices.Index(pair[:], f.Row.Name); i >= 0 {
			names = append(names, pair[1-i])
		}
	}
	if names == nil {
		return nil
	}
	return slices.DeleteFunc(k.fields(object), func(other option.Field) bool { return !slices.Contains(names, other.Row.Name) })
}

// differs reports whether the field is known to have another value than its default.
func differs(f option.Field, object option.Value) bool {
	v := object.Get(f.Path...)
	return !v.IsNull() && !v.HasUnknown() && !f.Row.Same(v, start(f.Row))
}

// Fault returns one mistake in the attribute at the dotted path.
func Fault(path, format string, args ...any) []option.Fault {
	return []option.Fault{{Path: strings.Split(path, "."), Text: fmt.Sprintf(format, args...)}}
}

// ExactlyOne demands one of the named attributes or blocks, and no more.
func ExactlyOne(config option.Value, names ...string) []option.Fault {
	written := slices.DeleteFunc(slices.Clone(names), func(name string) bool { return !config.Get(name).IsSet() })
	switch {
	case len(written) > 1:
		return Fault(written[1], "cannot be set together with %s; remove one of them", written[0])
	case !slices.ContainsFunc(names, func(name string) bool { return !config.Get(name).IsNull() }):
		return Fault(names[0], "or an alternative is required: write one of %s", option.Enumerate(names, "or"))
	}
	return nil
}

// Given reports whether a value is, or may turn out to be, more than nothing: not null, false or empty.
func Given(v option.Value) bool {
	return v.IsUnknown() || len(v.Items()) > 0 || v.Text() != "" && !v.Equal(option.Of(false))
}

// Requires demands that an attribute which is given comes with another.
func Requires(config option.Value, name, needed string) []option.Fault {
	if v := config.Get(name); !v.IsUnknown() && Given(v) && !Given(config.Get(needed)) {
		return Fault(name, "has no effect without %s; set that too, or remove it", needed)
	}
	return nil
}
