package migrate

import (
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/hashicorp/hcl/v2/hclsyntax"

	"terraform.local/pve/proxmox/internal/tool/migrate/expr"
)

// A chain is a value with steps after it, such as proxmox_vm_qemu.web[0].name.
type chain struct {
	*visitor
	start, end, line int
	// first is the number of edits from before the chain.
	first int
	steps []step
	only  string
}

// splatItem is the element that a splat's steps start from.
type splatItem struct {
	value *held
	// name is what the element is called if the splat has to become a for expression.
	name    string
	changed bool
}

// take returns the source in a range, with the edits from the first on, and drops those.
func (v *visitor) take(first, start, end int) expr.Expr {
	text := v.edits[first:].apply(v.file.Source, start, end)
	v.edits = v.edits[:first]
	return expr.Expr(text)
}

// unchain splits an expression into its steps and what they start from, which is nil for a name.
func (v *visitor) unchain(e hclsyntax.Expression) (base hclsyntax.Expression, steps []step) {
	for {
		switch link := e.(type) {
		case *hclsyntax.ScopeTraversalExpr:
			return nil, append(stepsOf(link.Traversal), steps...)
		case *hclsyntax.RelativeTraversalExpr:
			e, steps = link.Source, append(stepsOf(link.Traversal), steps...)
		case *hclsyntax.IndexExpr:
			key := sync.OnceValue(func() expr.Expr {
				first := len(v.edits)
				v.visit(link.Key)
				return v.take(first, link.Key.Range().Start.Byte, link.Key.Range().End.Byte)
			})
			e, steps = link.Collection, append([]step{{key: key, written: link.Key, end: link.BracketRange.End.Byte}}, steps...)
		default:
			return e, steps
		}
	}
}

// chain visits a reference. item is set for the steps of a splat.
func (v *visitor) chain(e hclsyntax.Expression, item *splatItem) *held {
	base, steps := v.unchain(e)
	c := &chain{visitor: v, start: e.Range().Start.Byte, end: e.Range().End.Byte, line: e.Range().Start.Line, first: len(v.edits), steps: steps, only: v.splatField}
	v.splatField = ""
	var value *held
	var end int
	switch base := base.(type) {
	case nil:
		value, end = c.root()
	case *hclsyntax.AnonSymbolExpr:
		value, c.start, end = item.value, base.Range().End.Byte, base.Range().End.Byte
	case *hclsyntax.SplatExpr:
		value, end, item = v.splat(base, item), base.Range().End.Byte, nil
	default:
		value, end = v.visit(base), base.Range().End.Byte
	}
	for len(c.steps) > 0 {
		next := c.steps[0]
		if value.isInstance() {
			subjects := value.subjects
			if value = nil; c.convert(subjects, end, item) {
				continue
			}
		}
		if next.written != nil {
			if key, at := next.key(), next.written.Range(); string(key) != v.file.Text(at) {
				v.edits.replace(at, string(key))
			}
		}
		value, end, c.steps = value.at(next.name), next.end, c.steps[1:]
	}
	return value
}

// root takes the steps that name something, and returns its value and where they end.
func (c *chain) root() (*held, int) {
	names := make([]string, 3)
	for i, s := range c.steps[:min(len(c.steps), len(names))] {
		names[i] = s.name
	}
	taken := func(n int, value *held) (*held, int) {
		n = min(n, len(c.steps))
		end := c.steps[n-1].end
		c.steps = c.steps[n:]
		return value, end
	}
	for _, b := range slices.Backward(c.bound) {
		if b.name == names[0] {
			return taken(1, b.value)
		}
	}
	length := 2
	switch names[0] {
	case "self":
		if len(c.block.Labels) == 2 && c.subjects[oldAddress(c.block)] != nil {
			return taken(1, &held{subjects: []*subject{c.subjects[oldAddress(c.block)]}})
		}
	case "each":
		if names[1] == "value" {
			return taken(2, c.run.argument(c.module, c.file, c.block, c.block.Body.Attributes["for_each"]).value.each())
		}
	case "var":
		return taken(2, c.variable(names[1]))
	case "local", "module", "output":
		return taken(2, c.valueOf(names[0]+"."+names[1]))
	case "data":
		length = 3
	}
	old := strings.Join(names[:length], ".")
	s := c.subjects[old]
	if s == nil {
		return taken(1, nil)
	}
	value, end := taken(length, instances(s.block, &held{subjects: []*subject{s}}))
	if s.newAddress() != old {
		c.edits.splice(c.start, end, s.newAddress())
	}
	if c.isTrigger && s.mapping.to != "proxmox_file" && (len(c.steps) == 0 || c.steps[len(c.steps)-1].name != "id") {
		c.flagAt(c.end, c.line, "the first apply updates "+s.newAddress()+" to record what it manages, which can set this off; take it out until after that apply")
	}
	return value, end
}

// convert converts the steps into an instance that ends at the position, and takes those that it has used.
func (c *chain) convert(subjects []*subject, end int, item *splatItem) bool {
	var results []expr.Expr
	var last *reference
	for _, s := range subjects {
		if s.read == nil {
			s.read = newConversion(s)
		}
		ref := &reference{conversion: s.read, steps: c.steps, only: c.only, inTry: c.inTry, isTrigger: c.isTrigger, inItself: c.block == s.block, inModule: c.module == s.module}
		if ref.resolve() && (last == nil || last.taken == ref.taken) && !slices.Contains(results, ref.result) {
			results, last = append(results, ref.result), ref
		}
	}
	if last == nil {
		c.flagAt(c.end, c.line, fmt.Sprintf("%s has nothing like this part of %s; see its attributes for another way", subjects[0].mapping.to, c.steps[0].name))
		return false
	}
	result, stop := results[0], c.steps[last.taken-1].end
	if len(results) > 1 {
		result = expr.Splice("try(@, @2)", results[0], results[1])
	}
	rest, isPath := strings.CutPrefix(string(result), string(instance))
	_, isTraversal := result.Syntax().(*hclsyntax.ScopeTraversalExpr)
	switch {
	case isPath && isTraversal && (item == nil || !strings.Contains(rest, "[")):
		if rest != c.file.Source[end:stop] {
			c.edits.splice(end, stop, rest)
		}
	case c.addressOnly:
		c.edits.splice(end, c.steps[len(c.steps)-1].end, "")
		c.run.inform(c.file.Path, c.line, "this now follows the whole resource, as "+c.steps[0].name+" is no single attribute any more")
		c.steps = nil
		return true
	default:
		owner := string(c.take(c.first, c.start, end))
		if item != nil {
			owner, item.changed = item.name+owner, true
		}
		text := expr.Expr(strings.ReplaceAll(string(result), string(instance), owner))
		c.edits.splice(c.start, stop, text.Operand())
	}
	if last.caveat != "" {
		c.run.inform(c.file.Path, c.line, last.caveat)
	}
	if last.advice != "" {
		c.flagAt(c.end, c.line, last.advice)
	}
	c.steps = c.steps[last.taken:]
	return true
}

// splat visits source[*].steps, which becomes a for expression if the steps become more than names.
func (v *visitor) splat(e *hclsyntax.SplatExpr, outer *splatItem) *held {
	first := len(v.edits)
	var source *held
	if base, steps := v.unchain(e.Source); base == nil || len(steps) > 0 || outer != nil {
		if _, each := v.unchain(e.Each); len(each) > 0 {
			v.splatField = each[0].name
		}
		source = v.chain(e.Source, outer)
	} else {
		source = v.visit(e.Source)
	}
	item, over := &splatItem{value: source.each(), name: "item"}, ""
	if source.isInstance() {
		item.value, over = source, "[*]"
	}
	inner := len(v.edits)
	result := collectionOf(v.chain(e.Each, item))
	if item.changed && outer == nil {
		each := v.take(inner, e.MarkerRange.End.Byte, e.Range().End.Byte)
		from := v.take(first, e.Range().Start.Byte, e.MarkerRange.Start.Byte)
		v.edits.replace(e.Range(), fmt.Sprintf("[for %s in %s%s : %s]", item.name, from, over, each))
	} else if item.changed {
		v.edits = v.edits[:inner]
		v.flagAt(e.Range().End.Byte, e.Range().Start.Line, "a splat within a splat is not converted; use a for expression and the new attribute")
	}
	return result
}
