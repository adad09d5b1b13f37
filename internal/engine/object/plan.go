package object

import (
	"context"
	"slices"

	"terraform.local/pve/proxmox/internal/option"
)

// Managed lists the attributes that the last apply set to something other than
// their default. Deleting the line of one of them resets it.
type Managed []string

// ManagedBy returns what is managed once the configuration is applied.
func (k *Kind) ManagedBy(config option.Value) Managed {
	var managed Managed
	for _, f := range k.fields(config) {
		if k.resettable(f) && differs(f, config) {
			managed = append(managed, f.Path.String())
		}
	}
	return managed
}

// StillManaged leaves out what is back at its default, and so has nothing to be reset.
func (k *Kind) StillManaged(managed Managed, state option.Value) Managed {
	set := k.ManagedBy(state)
	return slices.DeleteFunc(slices.Clone(managed), func(path string) bool { return !slices.Contains(set, path) })
}

// Plan returns what the object will be after the apply, and the attributes
// whose change replaces it. It makes no request.
func (k *Kind) Plan(prior, config option.Value, managed Managed) (planned option.Value, replace []option.Path) {
	planned = config
	for _, f := range k.fields(config) {
		v := k.planField(f, prior, config, managed)
		planned = planned.With(v, f.Path...)
		if (f.Row.Spec.Fixed || k.identifies(f)) && !prior.IsNull() && !f.Row.Same(v, prior.Get(f.Path...)) {
			replace = append(replace, f.Path)
		}
	}
	if was := k.TypeOf(prior); was != "" && was != k.TypeOf(config) {
		replace = append(replace, option.Path{was})
	}
	return planned.With(k.ID(planned), ID).With(option.Of(false), Imported), replace
}

func (k *Kind) planField(f option.Field, prior, config option.Value, managed Managed) option.Value {
	spec, written, had := f.Row.Spec, config.Get(f.Path...), prior.Get(f.Path...)
	switch isNew := prior.IsNull(); {
	case spec.WriteOnly:
		return option.Null()
	case f.Row.IsRepeated():
		return planItems(f.Row, had, written)
	case !written.IsNull():
		return f.Row.Keep(had, written)
	case spec.Role == option.Input:
		return spec.Default
	case isNew && (spec.Role == option.Output || k.Standing || spec.Sticky && spec.Default.IsNull()):
		return option.Unknown()
	case isNew:
		return start(f.Row)
	case !k.resettable(f) || !differs(f, prior):
		return had
	case k.Whole || slices.Contains(managed, f.Path.String()):
		return start(f.Row)
	}
	for _, rival := range k.rivalsOf(f, config) {
		if config.Get(rival.Path...).HasUnknown() {
			return option.Unknown()
		}
		if differs(rival, config) {
			return start(f.Row)
		}
	}
	return had
}

// planItems fills in the defaults of repeated blocks. Terraform lets a block of
// a list keep only the spelling of the one that had its position.
func planItems(row *option.Option, had, written option.Value) option.Value {
	switch {
	case !written.IsSet():
		return written
	case had.IsSet() && row.Same(had, written) && row.Kind == option.KindSet:
		return had
	}
	items := slices.Clone(written.Items())
	for i, item := range items {
		if !item.IsSet() {
			continue
		}
		before := option.Null()
		if row.Kind == option.KindSet {
			before = twin(row, had, item)
		} else if i < len(had.Items()) {
			before = had.Items()[i]
		}
		for _, field := range row.Fields() {
			v := start(field)
			if !item.Get(field.Name).IsNull() {
				v = field.Keep(before.Get(field.Name), item.Get(field.Name))
			}
			items[i] = items[i].With(v, field.Name)
		}
	}
	return option.ListOf(items...)
}

// twin returns the block among blocks that means the same as item, or null.
func twin(row *option.Option, blocks, item option.Value) option.Value {
	for _, other := range blocks.Items() {
		if row.Spec.Elem.Same(other, item) {
			return other
		}
	}
	return option.Null()
}

// Findings holds a change against the cluster. One that changes nothing has none.
func (k *Kind) Findings(ctx context.Context, c *Cluster, change Change) []Finding {
	if change.Planned.With(option.Null(), Imported).Equal(change.Prior.With(option.Null(), Imported)) {
		return nil
	}
	var findings []Finding
	for _, f := range k.fields(change.Planned) {
		v := change.Planned.Get(f.Path...)
		if f.Row.Spec.RootOnly && !c.IsRoot() && !change.Planned.IsNull() && !v.HasUnknown() && !f.Row.Same(v, change.Prior.Get(f.Path...)) {
			findings = append(findings, Refuse("only root can change "+f.Path.String(),
				"Proxmox allows this only to root@pam logged in with a password, never to an API token. Leave %s as it is, or set the provider's username and password.", f.Path)...)
		}
	}
	if k.Review != nil {
		change.Prior, change.Planned = k.canonical(change.Prior), k.canonical(change.Planned)
		findings = append(findings, k.Review(ctx, c, change)...)
	}
	return findings
}
