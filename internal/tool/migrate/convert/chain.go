package convert

import (
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/hashicorp/hcl/v2/hclsyntax"

	"terraform.local/pve/proxmox/internal/tool/migrate/expr"
)

// A chain is a value followed by steps, such as TYPE.web[0].name.
type chain struct {
	*visitor
	start, end, line int
	// firstEdit is the index of the first edit inside the chain.
	firstEdit int
	steps     []Step
	// isEnclosed is set if the chain can become a conditional without parentheses.
	isEnclosed bool
}

// splatItem is the element that a splat's steps start from.
type splatItem struct {
	value *resourceRefs
	// name is what the element is called if the splat has to become a for expression.
	name    string
	changed bool
}

// takeText returns source[start:end] with the edits from index first on applied, and removes those edits.
func (v *visitor) takeText(first, start, end int) expr.Expr {
	text := v.edits[first:].apply(v.file.Source, start, end)
	v.edits = v.edits[:first]
	return expr.Expr(text)
}

// splitSteps splits an expression into its steps and what they start from, which is nil for a name.
func (v *visitor) splitSteps(e hclsyntax.Expression) (base hclsyntax.Expression, steps []Step) {
	for {
		switch link := e.(type) {
		case *hclsyntax.ScopeTraversalExpr:
			return nil, append(stepsOf(link.Traversal), steps...)
		case *hclsyntax.RelativeTraversalExpr:
			e, steps = link.Source, append(stepsOf(link.Traversal), steps...)
		case *hclsyntax.IndexExpr:
			var doubts []Doubt
			key := sync.OnceValue(func() expr.Expr {
				first := len(v.edits)
				doubts = v.visitEnclosed(link.Key).allDoubts()
				return v.takeText(first, link.Key.Range().Start.Byte, link.Key.Range().End.Byte)
			})
			step := Step{Key: key, Index: link.Key, end: link.BracketRange.End.Byte, doubts: func() []Doubt { return doubts }}
			e, steps = link.Collection, append([]Step{step}, steps...)
		default:
			return e, steps
		}
	}
}

// chain visits a reference. item is set for the steps of a splat.
func (v *visitor) chain(e hclsyntax.Expression, item *splatItem) *resourceRefs {
	base, steps := v.splitSteps(e)
	c := &chain{visitor: v, start: e.Range().Start.Byte, end: e.Range().End.Byte, line: e.Range().Start.Line, firstEdit: len(v.edits), steps: steps, isEnclosed: v.enclosed == e}
	var value *resourceRefs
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
			holds, ok := c.convert(value.blocks, end, item)
			if value = holds.with(value.doubts...); ok {
				continue
			}
		}
		index, doubts := next.literal, []Doubt(nil)
		if next.Index != nil {
			if key, at := next.Key(), next.Index.Range(); string(key) != v.file.Text(at) {
				v.edits.replace(at, string(key))
			}
			index, doubts = next.Index, next.doubts()
		}
		value, end, c.steps = v.pick(value, next.Name, index).with(doubts...), next.end, c.steps[1:]
	}
	return value
}

// root consumes the steps that name a resource, variable or the like. It returns what that holds, and its end.
func (c *chain) root() (*resourceRefs, int) {
	names := make([]string, 3)
	for i, s := range c.steps[:min(len(c.steps), len(names))] {
		names[i] = s.Name
	}
	taken := func(n int, value *resourceRefs) (*resourceRefs, int) {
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
	first, length := 0, 2
	switch names[0] {
	case "self":
		if len(c.block.Labels) == 2 && c.oldBlocks[oldAddress(c.block)] != nil {
			return taken(1, &resourceRefs{blocks: []*oldBlock{c.oldBlocks[oldAddress(c.block)]}})
		}
	case "each":
		if names[1] == "value" {
			return taken(2, c.run.visitArgument(c.module, c.file, c.block, c.block.Body.Attributes["for_each"]).value.each())
		}
	case "var":
		return taken(2, c.variable(names[1]))
	case "local", "module", "output":
		return taken(2, c.refsOf(names[0]+"."+names[1]))
	case "data":
		length = 3
	case "resource":
		first, length = 1, 3
	}
	old := strings.Join(names[first:length], ".")
	b := c.oldBlocks[old]
	if b == nil {
		return taken(1, nil)
	}
	value, end := taken(length, instances(b.block, &resourceRefs{blocks: []*oldBlock{b}}))
	if b.newAddress() != old {
		c.edits.splice(c.start, end, strings.Repeat("resource.", first)+b.newAddress())
	}
	return value, end
}

// resolveAll returns a result for each type among the blocks. agree is false if blocks of one type need different ones.
func (c *chain) resolveAll(blocks []*oldBlock, several bool) (results []expr.Expr, last *Reference, holds *resourceRefs, agree bool) {
	byType, agree := map[*Mapping]expr.Expr{}, true
	var held []*resourceRefs
	for _, b := range blocks {
		if len(blocks) > 1 && !c.run.spend(1) {
			break
		}
		ref := &Reference{
			conversion: b.parsed(), Steps: c.steps, user: c.visitor, Several: several,
			InTry: c.inTry, IsTrigger: c.isTrigger, inItself: c.block == b.block, InModule: c.module == b.module,
		}
		if !ref.resolve() {
			continue
		}
		held = append(held, ref.holds)
		if earlier, seen := byType[b.mapping]; seen {
			agree = agree && earlier == ref.Result
		} else if byType[b.mapping] = ref.Result; (last == nil || last.Used == ref.Used) && !slices.Contains(results, ref.Result) {
			results, last = append(results, ref.Result), ref
		}
	}
	return results, last, c.run.merge(held...), agree
}

// convert rewrites the steps after a resource instance, which ends at offset end, and consumes them. It returns
// the doubts about the result.
func (c *chain) convert(blocks []*oldBlock, end int, item *splatItem) (holds *resourceRefs, ok bool) {
	results, last, holds, agree := c.resolveAll(blocks, false)
	if !agree {
		results, last, holds, agree = c.resolveAll(blocks, true)
	}
	if !agree {
		holds = holds.with(Doubt{Text: c.steps[0].Name + " is read from resources that need different expressions for it; read each on its own"})
	}
	if last == nil {
		c.todoAt(c.end, c.line, fmt.Sprintf("%s has nothing like this part of %s; see its attributes for another way", blocks[0].mapping.To, c.steps[0].Name))
		return nil, false
	}
	result, stop := results[0], c.steps[last.Used-1].end
	if len(results) > 1 {
		result = expr.Splice("try(@, @2)", results[0], results[1])
	}
	rest, isPath := strings.CutPrefix(string(result), string(Instance))
	_, isTraversal := result.Syntax().(*hclsyntax.ScopeTraversalExpr)
	switch {
	case isPath && isTraversal && (item == nil || !strings.Contains(rest, "[")):
		if rest != c.file.Source[end:stop] {
			c.edits.splice(end, stop, rest)
		}
	case c.addressOnly:
		c.edits.splice(end, c.steps[len(c.steps)-1].end, "")
		if c.isTrigger {
			c.todoAt(c.end, c.line, c.steps[0].Name+" is no single attribute any more, so this follows the whole resource, which the first apply updates; name the new attributes")
		}
		c.steps = nil
		return nil, true
	default:
		owner := string(c.takeText(c.firstEdit, c.start, end))
		if item != nil {
			owner, item.changed = item.name+owner, true
		}
		text := expr.Expr(strings.ReplaceAll(string(result), string(Instance), owner))
		if last.Used < len(c.steps) {
			text = expr.Expr(text.Traversed())
		} else if !c.isEnclosed {
			text = expr.Expr(text.Operand())
		}
		c.edits.splice(c.start, stop, string(text))
	}
	if last.Caveat != "" {
		c.run.note(c.file.Path, c.line, last.Caveat)
	}
	if last.Advice != "" {
		c.todoAt(c.end, c.line, last.Advice)
	}
	c.steps = c.steps[last.Used:]
	return holds, true
}

// splat visits source[*].steps, which becomes a for expression if the steps become more than names.
func (v *visitor) splat(e *hclsyntax.SplatExpr, outer *splatItem) *resourceRefs {
	first := len(v.edits)
	var source *resourceRefs
	if base, steps := v.splitSteps(e.Source); base == nil || len(steps) > 0 || outer != nil {
		source = v.chain(e.Source, outer)
	} else {
		source = v.visit(e.Source)
	}
	item, over := &splatItem{value: source.each(), name: "item"}, ""
	if source.isInstance() {
		item.value, over = source, "[*]"
	}
	inner := len(v.edits)
	v.enclosed = e.Each
	result := collectionOf(v.chain(e.Each, item)).with(source.own(GuessedNames, fewerFields)...)
	if item.changed && outer == nil {
		each := v.takeText(inner, e.MarkerRange.End.Byte, e.Range().End.Byte)
		from := v.takeText(first, e.Range().Start.Byte, e.MarkerRange.Start.Byte)
		v.edits.replace(e.Range(), fmt.Sprintf("[for %s in %s%s : %s]", item.name, from, over, each))
	} else if item.changed {
		v.edits = v.edits[:inner]
		v.todoAt(e.Range().End.Byte, e.Range().Start.Line, "a splat within a splat is not converted; use a for expression and the new attribute")
	}
	return result
}
