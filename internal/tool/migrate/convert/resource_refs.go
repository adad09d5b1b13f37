package convert

import (
	"cmp"
	"slices"

	"github.com/hashicorp/hcl/v2/hclsyntax"
)

// resourceRefs says which parts of a value are old resources, and which may differ after the switch. It is nil if none.
type resourceRefs struct {
	// The value itself is an instance of one of these blocks, or of the module.
	blocks []*oldBlock
	module *module
	// element covers every element of a collection, and fields those of an object with fixed keys.
	element *resourceRefs
	fields  map[string]*resourceRefs
	doubts  []Doubt
}

func collectionOf(element *resourceRefs) *resourceRefs {
	if element == nil {
		return nil
	}
	return &resourceRefs{element: element}
}

// instances wraps one instance in a collection, if the block has several.
func instances(block *hclsyntax.Block, one *resourceRefs) *resourceRefs {
	if isRepeated(block) {
		return collectionOf(one)
	}
	return one
}

func isRepeated(block *hclsyntax.Block) bool {
	return block.Body.Attributes["count"] != nil || block.Body.Attributes["for_each"] != nil
}

func (r *resourceRefs) isInstance() bool { return r != nil && r.blocks != nil }

func (r *resourceRefs) hasInstance() bool {
	return r != nil && (r.blocks != nil || r.element.hasInstance())
}

func (r *resourceRefs) elements() *resourceRefs {
	if r == nil {
		return nil
	}
	return r.element
}

// merge describes a value that is any one of these.
func (b *budget) merge(values ...*resourceRefs) *resourceRefs {
	values = distinct(values)
	if len(values) == 1 {
		return values[0]
	}
	if len(values) == 0 || !b.spend(len(values)) {
		return nil
	}
	merged, fields := &resourceRefs{}, map[string][]*resourceRefs{}
	var elements []*resourceRefs
	var doubts []Doubt
	for _, value := range values {
		merged.blocks, merged.module = append(merged.blocks, value.blocks...), cmp.Or(merged.module, value.module)
		elements, doubts = append(elements, value.element), append(doubts, value.doubts...)
		for name, field := range value.fields {
			fields[name] = append(fields[name], field)
		}
	}
	b.spend(len(fields) + len(merged.blocks))
	merged.blocks, merged.element = distinct(merged.blocks), b.merge(elements...)
	if !slices.ContainsFunc(values, func(value *resourceRefs) bool { return value.fields == nil }) {
		merged.fields = map[string]*resourceRefs{}
		for name, all := range fields {
			merged.fields[name] = b.merge(all...)
		}
	}
	return merged.with(doubts...)
}

// distinct returns those that are not nil, each once.
func distinct[T any](all []*T) (kept []*T) {
	seen := map[*T]bool{nil: true}
	for _, one := range all {
		if !seen[one] {
			kept, seen[one] = append(kept, one), true
		}
	}
	return kept
}

// refsOfCall describes a function's result, given its arguments merged. ok is false if the function may read a resource's attributes.
func refsOfCall(name string, all *resourceRefs) (result *resourceRefs, ok bool) {
	switch name {
	case "length", "keys", "can", "contains", "index":
		return nil, true
	case "try", "coalesce", "coalescelist", "concat", "tolist", "toset", "tomap", "slice", "reverse", "distinct", "sensitive", "nonsensitive":
		return all, true
	case "merge":
		return all, !all.isInstance()
	case "values", "zipmap":
		return collectionOf(all.elements()), !all.isInstance()
	case "flatten":
		for all.elements().elements() != nil && all.elements().fields == nil {
			all = all.elements().with(all.doubts...)
		}
		return all, true
	}
	return nil, !all.hasInstance()
}

// lookup describes one field, or with "" any element.
func (r *resourceRefs) lookup(name string) *resourceRefs {
	switch {
	case r == nil:
		return nil
	case r.module != nil:
		return r.module.refsOf("output." + name)
	case r.fields != nil && name != "":
		return r.fields[name]
	}
	return r.element
}
