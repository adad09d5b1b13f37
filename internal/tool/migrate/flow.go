package migrate

import (
	"maps"
	"slices"

	"github.com/hashicorp/hcl/v2/hclsyntax"
)

// held says where in a value old resources are. It is nil if there are none.
type held struct {
	// subjects is set if the value is an instance of one of them.
	subjects []*subject
	// module is set if the value is an instance of that module.
	module *module
	// element covers every element of a collection, and fields those of an object with fixed keys.
	element *held
	fields  map[string]*held
}

func collectionOf(element *held) *held {
	if element == nil {
		return nil
	}
	return &held{element: element}
}

// instances wraps one instance in a collection, if the block has several.
func instances(block *hclsyntax.Block, one *held) *held {
	if isRepeated(block) {
		return collectionOf(one)
	}
	return one
}

func isRepeated(block *hclsyntax.Block) bool {
	return block.Body.Attributes["count"] != nil || block.Body.Attributes["for_each"] != nil
}

func (h *held) isInstance() bool { return h != nil && h.subjects != nil }

func (h *held) hasInstance() bool { return h != nil && (h.subjects != nil || h.element.hasInstance()) }

func (h *held) each() *held {
	if h == nil {
		return nil
	}
	return h.element
}

// either returns what a value holds that is one of the two.
func either(a, b *held) *held {
	if a == nil || a == b {
		return b
	}
	if b == nil {
		return a
	}
	both := &held{subjects: slices.Clone(a.subjects), module: a.module, element: either(a.element, b.element)}
	for _, s := range b.subjects {
		// One of each type is enough to convert a reference.
		if !slices.ContainsFunc(both.subjects, func(other *subject) bool { return other.mapping == s.mapping }) {
			both.subjects = append(both.subjects, s)
		}
	}
	if a.module == nil {
		both.module = b.module
	}
	if a.fields != nil && b.fields != nil {
		both.fields = maps.Clone(a.fields)
		for name, field := range b.fields {
			both.fields[name] = either(both.fields[name], field)
		}
	}
	return both
}

// throughFunction returns what a call's result holds. ok is false if the function may look into a resource.
func throughFunction(name string, args []*held) (result *held, ok bool) {
	var all *held
	for _, arg := range args {
		all = either(all, arg)
	}
	switch name {
	case "length", "keys", "can", "contains", "index":
		return nil, true
	case "try", "coalesce", "coalescelist", "concat", "tolist", "toset", "tomap", "slice", "reverse", "distinct", "sensitive", "nonsensitive":
		return all, true
	case "merge":
		return all, !all.isInstance()
	case "values", "zipmap":
		return collectionOf(all.each()), !all.isInstance()
	case "one", "element":
		return all.each(), true
	case "lookup":
		if len(args) == 3 {
			return either(args[0].each(), args[2]), !args[0].isInstance()
		}
		return all.each(), !all.isInstance()
	case "flatten":
		for all.each().each() != nil && all.each().fields == nil {
			all = all.each()
		}
		return all, true
	}
	return nil, !all.hasInstance()
}

// at returns what the element or field of the name holds; "" stands for any.
func (h *held) at(name string) *held {
	switch {
	case h == nil:
		return nil
	case h.module != nil:
		return h.module.valueOf("output." + name)
	case h.fields != nil && name != "":
		return h.fields[name]
	}
	return h.element
}
