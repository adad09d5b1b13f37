package object

import (
	"context"
	"slices"

	"terraform.local/pve/proxmox/internal/contract"
	"terraform.local/pve/proxmox/internal/option"
)

// Managed lists the attributes that the last apply set to something other than
// their default. Deleting the line of one of them resets it.
type Managed []string

// managedBy returns what is managed once the configuration is applied.
func (r *Resource) managedBy(config option.Value) Managed {
	var managed Managed
	for _, f := range r.fields(config) {
		if r.resettable(f) && differs(f, config) {
			managed = append(managed, f.Path.String())
		}
	}
	return managed
}

// plan returns what the object will be after the apply, and the attributes
// whose change replaces it. It makes no request.
func (r *Resource) plan(prior, config option.Value, managed Managed) (planned option.Value, replace []option.Path) {
	planned = config
	for _, f := range r.fields(config) {
		v := r.planField(f, prior, config, managed)
		planned = planned.With(v, f.Path...)
		if (f.Row.Spec.Fixed || r.identifies(f) && !r.Renames) && !prior.IsNull() && !f.Row.Same(v, prior.Get(f.Path...)) {
			replace = append(replace, f.Path)
		}
	}
	if was := r.typeOf(prior); was != "" && was != r.typeOf(config) {
		replace = append(replace, option.Path{was})
	}
	return r.withImported(planned.With(r.ID(planned), ID), false), replace
}

func (r *Resource) planField(f option.Field, prior, config option.Value, managed Managed) option.Value {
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
	case isNew && (spec.Role == option.Output || r.isSingleton(config) || spec.Sticky && spec.Default.IsNull()):
		return option.Unknown()
	case isNew:
		return initial(f.Row)
	case !r.resettable(f) || !differs(f, prior):
		return had
	case r.Authoritative || slices.Contains(managed, f.Path.String()):
		return initial(f.Row)
	}
	for _, other := range r.exclusiveWith(f, config) {
		if config.Get(other.Path...).HasUnknown() {
			return option.Unknown()
		}
		if differs(other, config) {
			return initial(f.Row)
		}
	}
	return had
}

// planItems fills in the defaults of repeated blocks. A value that only changed its spelling keeps
// the old one. In a list, Terraform allows that only if the old value is from the block at the same position.
func planItems(row *option.Option, had, written option.Value) option.Value {
	switch {
	case !written.IsSet():
		return written
	case had.IsSet() && row.Same(had, written) && row.Type == option.TypeSet:
		return had
	}
	items, same := slices.Clone(written.Items()), sameBlockIn(row, had)
	for i, item := range items {
		if !item.IsSet() {
			continue
		}
		before := option.Null()
		if row.Type == option.TypeSet {
			before = same(item)
		} else if i < len(had.Items()) {
			before = had.Items()[i]
		}
		for _, field := range row.Fields() {
			v := initial(field)
			if !item.Get(field.Name).IsNull() {
				v = field.Keep(before.Get(field.Name), item.Get(field.Name))
			}
			items[i] = items[i].With(v, field.Name)
		}
	}
	return option.ListOf(items...)
}

// sameBlockIn returns a function that finds the first of the blocks that means the same as an item, or null.
func sameBlockIn(row *option.Option, blocks option.Value) func(item option.Value) option.Value {
	byMeaning := make(map[string]option.Value, len(blocks.Items()))
	for _, block := range slices.Backward(blocks.Items()) {
		if !block.HasUnknown() {
			byMeaning[row.Spec.Elem.Meaning(block)] = block
		}
	}
	return func(item option.Value) option.Value {
		if len(byMeaning) == 0 || item.HasUnknown() {
			return option.Null()
		}
		return byMeaning[row.Spec.Elem.Meaning(item)]
	}
}

// review checks a change against the cluster, unless it leaves the object as it is.
func (r *Resource) review(ctx context.Context, c *Cluster, change contract.Change) (problems contract.Problems) {
	settings := func(v option.Value) option.Value {
		return r.canonical(v.Without(Imported).Without(contract.TimeoutsBlock))
	}
	if settings(change.Planned).Equal(settings(change.Prior)) {
		return nil
	}
	for _, f := range r.fields(change.Planned) {
		v := change.Planned.Get(f.Path...)
		if f.Row.Spec.RootOnly && !c.IsRoot() && !change.Planned.IsNull() && !v.HasUnknown() && !f.Row.Same(v, change.Prior.Get(f.Path...)) {
			problems = append(problems, Refuse("only root can change "+f.Path.String(),
				"Proxmox allows this only to root@pam logged in with a password, never to an API token. Leave %s as it is, or set the provider's username and password.", f.Path)...)
		}
	}
	return slices.Concat(problems, r.ask(ctx, c, r.Review, change), r.ask(ctx, c, r.Precheck, change))
}

// ask calls a Review or a Precheck, which may be nil.
func (r *Resource) ask(ctx context.Context, c *Cluster, check func(context.Context, *Cluster, contract.Change) contract.Problems, change contract.Change) contract.Problems {
	if check == nil {
		return nil
	}
	change.Prior, change.Planned = r.canonical(change.Prior), r.canonical(change.Planned)
	return check(ctx, c, change)
}

// precheck returns what stops an apply before its first write.
func (r *Resource) precheck(ctx context.Context, c *Cluster, change contract.Change) error {
	if problems := r.ask(ctx, c, r.Precheck, change).Blocking(); len(problems) > 0 {
		return contract.Labelled(r.Label(change.Planned), problems)
	}
	return nil
}
