package convert

import (
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2/hclsyntax"

	"terraform.local/pve/proxmox/internal/tool/migrate/expr"
)

// Readings says how the peer spelled attributes in its state, where the rules alone would read back something else.
// Each key holds dotted old paths, separated by spaces. "*.name" is that name in any block.
type Readings map[string]Reading

// A Reading returns the old value of an attribute.
type Reading func(Attribute) expr.Expr

func (all Readings) of(path string) Reading {
	for paths, reading := range all {
		for candidate := range strings.FieldsSeq(paths) {
			if suffix, anywhere := strings.CutPrefix(candidate, "*"); candidate == path || anywhere && strings.HasSuffix(path, suffix) {
				return reading
			}
		}
	}
	return nil
}

// An Attribute is an old attribute that a reference reads.
type Attribute struct {
	*Reference
	// Value is what the rule reads back, and Path the new attribute. Either may be "".
	Value, Path expr.Expr
	at          place
}

// Is returns the attribute with another value.
func (a Attribute) Is(value expr.Expr) Attribute {
	a.Value = value
	return a
}

// Absent reports whether the old configuration leaves the attribute out.
func (a Attribute) Absent() bool { return !a.BlockHas(a.at.rule.From) }

// BlockHas reports whether a block that the attribute may be in has something of the name.
func (a Attribute) BlockHas(name string) bool {
	return a.Several || slices.ContainsFunc(a.at.bodies, func(b *body) bool { return Cursor{Body: b}.Has(name) })
}

// Present reports whether the old configuration always gives a value.
func (a Attribute) Present() bool {
	return !a.Several && len(a.at.bodies) > 0 && !slices.ContainsFunc(a.at.bodies, func(b *body) bool {
		return a.Facts.mayBeNull(Cursor{Body: b}.Arg(a.at.rule.From))
	})
}

// Written returns the expression in the old configuration, or "" if several blocks disagree.
func (a Attribute) Written() (written expr.Expr) {
	for i, b := range a.at.bodies {
		value := Cursor{Body: b}.Arg(a.at.rule.From)
		if a.Several || i > 0 && value != written {
			return ""
		}
		written = value
	}
	return written
}

// Given returns what Written does, and whether that is valid where the reference is.
func (a Attribute) Given() (expr.Expr, bool) {
	given := a.Written()
	return given, given != "" && a.canRead(given)
}

// AllGiven returns the list of the attribute's values in the one top-level block of a name, which may be dynamic, and
// whether that is valid where the reference is.
func (a Attribute) AllGiven(block string) (expr.Expr, bool) {
	blocks := a.old.blocks(block)
	if len(blocks) != 1 || a.Several {
		return "", false
	}
	all := blocks[0].clauses.listOf(Cursor{Body: blocks[0].body}.Arg(a.at.rule.From))
	return all, a.canRead(all)
}

// Ignored reports whether ignore_changes may cover the attribute, so that it can differ from the configuration.
func (a Attribute) Ignored() bool {
	name, _, _ := strings.Cut(a.at.from, ".")
	return a.Top().Ignores(name)
}

// OrElse returns the attribute's value, or another where the new attribute is null.
func (a Attribute) OrElse(unset expr.Expr) expr.Expr {
	switch {
	case a.Present() && (a.at.rule.toNew == "" || a.Value != a.Path):
		return a.Value
	case strings.Contains(strings.TrimPrefix(a.at.rule.To, "/"), "."):
		// The object that it is in may be null too.
		if a.Value == a.Path && unset != expr.Null {
			return expr.Splice("try(coalesce(@), @2)", a.Path, unset)
		}
		return expr.Splice("try(@, @2)", a.Value, unset)
	case unset == expr.Null:
		return a.Value
	case a.Value == a.Path && unset != `""` && unset != "[]" && unset != "{}":
		return expr.Splice("coalesce(@, @2)", a.Path, unset)
	}
	return expr.If(a.Path+" == null", unset, a.Value)
}

// NullAs reads null as the value that the peer had for an argument that is left out.
func NullAs(unset expr.Expr) Reading { return func(a Attribute) expr.Expr { return a.OrElse(unset) } }

// LeftOutAs is NullAs for an attribute that is not null when it is left out, because it reports what Proxmox assumes.
func LeftOutAs(unset expr.Expr) Reading {
	return func(a Attribute) expr.Expr {
		given, ok := a.Given()
		switch {
		case a.Absent():
			return unset
		case a.Present():
		case ok:
			return expr.If(expr.Fill("@ == null", given), unset, a.Value)
		default:
			a.Doubt(OtherValue, a.at.from+" was "+string(unset)+" where it is not set, and is now what Proxmox assumes")
		}
		return a.Value
	}
}

// AsGiven is for an argument whose spelling the new attribute does not keep. It repeats the old expression.
func AsGiven(unset expr.Expr) Reading {
	return func(a Attribute) expr.Expr {
		given, ok := a.Given()
		switch {
		case a.Absent():
			return unset
		case !ok || a.Ignored():
			a.Doubt(OtherValue, a.at.from+" is rebuilt from the new attribute, which may spell it differently")
			return a.Value
		}
		return expr.If(a.Facts.IsNotNull(given), given, unset)
	}
}

// OnlyIfGiven is for an attribute that the peer filled in by itself, in a way that depends on its version or on the guest.
func OnlyIfGiven(a Attribute) expr.Expr {
	if a.Absent() {
		a.Doubt(OtherValue, "the configuration does not set "+a.at.from+", and what "+a.peer.Name+" filled in is not known")
	}
	return a.Value
}

// AllFields is for a block whose rules rebuild every field that it had.
func AllFields(a Attribute) expr.Expr {
	if a.holds != nil && a.holds.element != nil {
		a.holds.element.doubts = a.holds.element.own(fewerFields)
	}
	return a.Value
}

// InSlotOrder returns the attribute for blocks that the peer listed by slot, in whatever order they were written.
func (a Attribute) InSlotOrder() Attribute {
	if a.holds != nil {
		a.holds.doubts = a.holds.own(OtherOrder)
	}
	return a
}

// Doubt records how the result can differ from the old value.
func (r *Reference) Doubt(kind DoubtKind, text string) {
	r.holds = r.holds.with(Doubt{Kind: kind, Text: text})
}

// DoubtNames records that the result holds names, which are guessed to start with the prefix.
func (r *Reference) DoubtNames(prefix, text string) {
	r.holds = r.holds.with(Doubt{Kind: GuessedNames, Text: text, Prefix: prefix})
}

// InProvisioner reports whether the reference is in a provisioner or its connection, which the switch does not run.
func (r *Reference) InProvisioner() bool {
	return slices.ContainsFunc(r.user.block.Body.Blocks, func(b *hclsyntax.Block) bool {
		return (b.Type == "provisioner" || b.Type == "connection") && b.Range().ContainsOffset(r.Steps[0].end-1)
	})
}
