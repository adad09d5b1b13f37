package convert

import (
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"

	"terraform.local/pve/proxmox/internal/tool/tfconfig"
)

// A Doubt is a way in which a converted reference can differ from the old value. It travels with the value until an
// expression makes it harmless. Where it reaches an output or a resource, the user has to look.
type Doubt struct {
	Kind DoubtKind
	Text string
	// Prefix is what the names start with, for GuessedNames.
	Prefix string
	// inKeys is set if the guessed names are the keys of a map, and not its elements.
	inKeys bool
}

// DoubtKind says what differs, and so which uses of the value are safe.
type DoubtKind uint8

const (
	// OtherValue has no safe use.
	OtherValue DoubtKind = iota
	// ShorterList lacks elements at its end. It is safe to pick one of the others.
	ShorterList
	// OtherOrder is safe to count, to sort and to make a map of.
	OtherOrder
	// GuessedNames is safe to compare with a name that fits the guess.
	GuessedNames
	// fewerFields is an object from which it is safe to read the fields that it has.
	fewerFields
)

// with returns the value with more doubts about it as a whole.
func (r *resourceRefs) with(doubts ...Doubt) *resourceRefs {
	if len(doubts) == 0 {
		return r
	}
	var more resourceRefs
	if r != nil {
		more = *r
	}
	more.doubts = slices.Clip(more.doubts)
	for _, doubt := range doubts {
		if !slices.Contains(more.doubts, doubt) {
			more.doubts = append(more.doubts, doubt)
		}
	}
	return &more
}

func doubted(doubts ...Doubt) *resourceRefs { return (*resourceRefs)(nil).with(doubts...) }

// own returns the doubts about the value as a whole, except those of some kinds.
func (r *resourceRefs) own(except ...DoubtKind) []Doubt {
	if r == nil {
		return nil
	}
	return without(r.doubts, except...)
}

func without(doubts []Doubt, kinds ...DoubtKind) []Doubt {
	return slices.DeleteFunc(slices.Clone(doubts), func(d Doubt) bool { return slices.Contains(kinds, d.Kind) })
}

// each describes any one element.
func (r *resourceRefs) each() *resourceRefs {
	return r.elements().with(slices.DeleteFunc(r.own(ShorterList, OtherOrder, fewerFields), func(d Doubt) bool { return d.inKeys })...)
}

// keys describes any one key.
func (r *resourceRefs) keys() *resourceRefs {
	return doubted(slices.DeleteFunc(r.own(), func(d Doubt) bool { return !d.inKeys })...)
}

// allDoubts returns the doubts about the value and its parts.
func (r *resourceRefs) allDoubts() []Doubt { return r.doubtsBeyond(map[*module]bool{}) }

// doubtsBeyond enters each module once, since several outputs may hold it, or one of its own.
func (r *resourceRefs) doubtsBeyond(entered map[*module]bool) []Doubt {
	if r == nil {
		return nil
	}
	all := slices.Clip(r.element.doubtsBeyond(entered))
	if r.module != nil && !entered[r.module] {
		entered[r.module] = true
		for _, name := range r.module.outputs {
			all = append(all, r.module.refsOf(name).doubtsBeyond(entered)...)
		}
	}
	if r.isInstance() {
		all = append(all, wholeResource)
	}
	return r.with(all...).doubts
}

var wholeResource = Doubt{Text: "it holds a whole resource, whose attributes have new names; pick the attributes that are needed"}

// pick describes the element or field that an index selects. The index is nil for a name.
func (v *visitor) pick(from *resourceRefs, name string, index hclsyntax.Expression) *resourceRefs {
	if from == nil {
		return nil
	}
	var safe []DoubtKind
	if _, isField := from.fields[name]; isField {
		safe = append(safe, fewerFields)
	}
	if name != "" || v.picksEarly(index) {
		safe = append(safe, ShorterList)
	}
	doubts := fitting(from.own(safe...), name)
	for i := range doubts {
		if doubts[i].Kind != GuessedNames {
			doubts[i].Kind = OtherValue // it may be another element, so no later use is safe
		}
	}
	return from.lookup(name).with(doubts...)
}

// picksEarly reports whether an index is that of the loopback interface, of the first NIC, or of something searched for.
func (v *visitor) picksEarly(index hclsyntax.Expression) bool {
	switch index := tfconfig.Unparen(index).(type) {
	case *hclsyntax.LiteralValueExpr:
		return index.Val.RawEquals(cty.Zero) || index.Val.RawEquals(cty.NumberIntVal(1))
	case *hclsyntax.FunctionCallExpr:
		return index.Name == "index"
	case *hclsyntax.ScopeTraversalExpr:
		return slices.ContainsFunc(v.bound, func(b binding) bool { return b.name == index.Traversal.RootName() })
	}
	return false
}

// fitting drops the doubts about names that one of the texts bears out.
func fitting(doubts []Doubt, texts ...string) []Doubt {
	return slices.DeleteFunc(doubts, func(d Doubt) bool {
		return d.Kind == GuessedNames && slices.ContainsFunc(texts, func(text string) bool {
			return text == "lo" || text != "" && (strings.Contains(text, d.Prefix) || strings.HasPrefix(d.Prefix, text))
		})
	})
}

func literals(all ...hclsyntax.Expression) (texts []string) {
	for _, e := range all {
		texts = append(texts, tfconfig.Literal(e))
	}
	return texts
}

// selects reports whether a condition says which elements are wanted, and not only which are not.
func selects(condition hclsyntax.Expression) bool {
	switch e := tfconfig.Unparen(condition).(type) {
	case *hclsyntax.BinaryOpExpr:
		return e.Op == hclsyntax.OpEqual || e.Op == hclsyntax.OpLogicalAnd && (selects(e.LHS) || selects(e.RHS)) ||
			e.Op == hclsyntax.OpLogicalOr && selects(e.LHS) && selects(e.RHS)
	case *hclsyntax.FunctionCallExpr:
		return slices.Contains([]string{"startswith", "strcontains", "cidrcontains", "contains", "can"}, e.Name)
	}
	return false
}

// doubtsOfCall returns the doubts about a function's result as a whole.
func doubtsOfCall(call *hclsyntax.FunctionCallExpr, args []*resourceRefs, keepsParts bool) (doubts []Doubt) {
	for _, arg := range args {
		switch {
		case call.Name == "length":
			doubts = append(doubts, arg.own(OtherOrder, GuessedNames, fewerFields)...)
		case keepsParts, call.Name == "keys":
			doubts = append(doubts, arg.own()...)
		default:
			doubts = append(doubts, arg.allDoubts()...)
		}
	}
	switch call.Name {
	case "index":
		doubts = without(doubts, ShorterList)
	case "can", "contains":
		doubts = without(doubts, ShorterList, OtherOrder, fewerFields)
	case "zipmap", "keys":
		for i := range doubts {
			doubts[i].inKeys = doubts[i].Kind == GuessedNames && call.Name == "zipmap"
		}
	case "sort", "sum", "min", "max":
		doubts = without(doubts, OtherOrder)
	}
	// The call itself is marked if it reads a whole resource.
	doubts = slices.DeleteFunc(doubts, func(d Doubt) bool { return d == wholeResource })
	if keepsParts {
		return doubts
	}
	return fitting(doubts, literals(call.Args...)...)
}

// reportDoubts marks an argument whose value may change, unless the argument only passes the value on.
func (v *visitor) reportDoubts(blockType string, attribute *hclsyntax.Attribute, value *resourceRefs) {
	var doubts []Doubt
	switch {
	case v.addressOnly, blockType == "locals", blockType == "output" && len(v.Callers) > 0:
	case attribute.Name == "for_each":
		doubts = value.own(OtherOrder)
	case blockType == "module" && attribute.Name != "count" && v.localCalls[v.block]:
	case blockType == "provisioner", blockType == "connection":
		// These do not run in the switch.
		doubts = without(value.allDoubts(), ShorterList)
	default:
		doubts = value.allDoubts()
	}
	at := attribute.Range().Start
	indent := indentAt(v.file.Source, at.Byte)
	for _, doubt := range doubts {
		text := "this value can change in the switch: " + doubt.Text
		if strings.HasSuffix(v.file.Source[:at.Byte-len(indent)], "\n") {
			v.edits.insert(at.Byte, "# "+v.run.todo(v.file.Path, at.Line, text)+"\n"+indent)
		} else {
			v.todoAt(attribute.Range().End.Byte, at.Line, text)
		}
	}
}
