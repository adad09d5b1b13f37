package convert

import (
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"

	"terraform.local/pve/proxmox/internal/tool/tfconfig"
)

// A visitor converts the references in an expression. It also finds which old resources the value holds, so that
// references through locals, variables and outputs are converted too.
type visitor struct {
	*module
	file  *tfconfig.File
	block *hclsyntax.Block // top-level
	edits edits

	bound []binding
	// enclosed is an expression whose place takes a conditional without parentheses.
	enclosed hclsyntax.Expression
	// addressOnly is set where Terraform takes only an address, as in depends_on.
	addressOnly, isTrigger, inTry bool
}

type binding struct {
	name  string
	value *resourceRefs
}

type visitResult struct {
	value *resourceRefs
	edits edits
}

// visitArgument visits an argument of a top-level block once, however often its value is asked for.
func (r *migration) visitArgument(m *module, file *tfconfig.File, block *hclsyntax.Block, attribute *hclsyntax.Attribute) *visitResult {
	if attribute == nil {
		return &visitResult{}
	}
	if r.visited[attribute] == nil {
		// Entered first, so that a cycle ends here.
		r.visited[attribute] = &visitResult{}
		v := &visitor{module: m, file: file, block: block}
		value := v.attribute(block.Type, attribute)
		r.checkNesting(value, attribute.Range())
		r.visited[attribute] = &visitResult{value, v.edits}
	}
	return r.visited[attribute]
}

// referenceEdits returns the edits that convert the references in a top-level block.
func (r *migration) referenceEdits(m *module, file *tfconfig.File, block *hclsyntax.Block) edits {
	if slices.Contains([]string{"terraform", "variable", "moved", "removed"}, block.Type) {
		return nil
	}
	if block.Type == "run" && slices.ContainsFunc(block.Body.Blocks, func(b *hclsyntax.Block) bool { return b.Type == "module" }) {
		return nil // it tests another module
	}
	v := &visitor{module: m, file: file, block: block}
	for _, attribute := range tfconfig.Attributes(block.Body) {
		v.edits = append(v.edits, r.visitArgument(m, file, block, attribute).edits...)
	}
	v.nested(block.Body)
	return v.edits
}

func (v *visitor) nested(body *hclsyntax.Body) {
	for _, block := range body.Blocks {
		outer := v.bound
		name, forEach, _, isDynamic := tfconfig.Dynamic(block)
		for _, attribute := range tfconfig.Attributes(block.Body) {
			if value := v.attribute(block.Type, attribute); isDynamic && attribute.Expr == forEach {
				v.bound = append(slices.Clip(outer), binding{name, &resourceRefs{fields: map[string]*resourceRefs{"value": value.each()}}})
			}
		}
		v.nested(block.Body)
		v.bound = outer
	}
}

func (v *visitor) attribute(blockType string, attribute *hclsyntax.Attribute) *resourceRefs {
	v.addressOnly, v.isTrigger = false, attribute.Name == "replace_triggered_by"
	switch name := attribute.Name; {
	case blockType == "locals":
	case name == "ignore_changes" && blockType == "lifecycle", name == "providers" && blockType == "module":
		return nil
	case name == "providers" && blockType == "run", name == "provider" && blockType == v.block.Type, name == "alias" && blockType == "provider":
		return nil
	case name == "depends_on", name == "expect_failures", name == "target" && strings.HasPrefix(blockType, "override_"), name == "replace_triggered_by", name == "to" && blockType == "import":
		v.addressOnly = true
	}
	value := v.visitEnclosed(attribute.Expr)
	v.reportDoubts(blockType, attribute, value)
	return value
}

func (v *visitor) visitEnclosed(e hclsyntax.Expression) *resourceRefs {
	v.enclosed = e
	return v.visit(e)
}

func (v *visitor) visitAll(all ...hclsyntax.Expression) *resourceRefs {
	var found []*resourceRefs
	for _, e := range all {
		found = append(found, v.visitEnclosed(e))
	}
	return v.run.merge(found...)
}

func (v *visitor) visit(e hclsyntax.Expression) *resourceRefs {
	if e == nil {
		return nil
	}
	defer v.run.leave()
	if !v.run.enter(e.Range()) {
		return nil
	}
	switch e := e.(type) {
	case *hclsyntax.ScopeTraversalExpr, *hclsyntax.RelativeTraversalExpr, *hclsyntax.IndexExpr, *hclsyntax.SplatExpr:
		return v.chain(e, nil)
	case *hclsyntax.ParenthesesExpr:
		return v.visitEnclosed(e.Expression)
	case *hclsyntax.TemplateWrapExpr:
		return v.visitEnclosed(e.Wrapped)
	case *hclsyntax.ConditionalExpr:
		condition := v.visit(e.Condition)
		return v.run.merge(v.visit(e.TrueResult), v.visit(e.FalseResult)).with(condition.allDoubts()...)
	case *hclsyntax.TupleConsExpr:
		return collectionOf(v.visitAll(e.Exprs...))
	case *hclsyntax.ObjectConsExpr:
		return v.object(e)
	case *hclsyntax.ForExpr:
		return v.forExpression(e)
	case *hclsyntax.FunctionCallExpr:
		return v.call(e)
	case *hclsyntax.TemplateExpr:
		return doubted(v.visitAll(e.Parts...).allDoubts()...)
	case *hclsyntax.TemplateJoinExpr:
		return doubted(v.visit(e.Tuple).allDoubts()...)
	case *hclsyntax.BinaryOpExpr:
		return v.operation(e)
	case *hclsyntax.UnaryOpExpr:
		return v.visit(e.Val)
	case *hclsyntax.ObjectConsKeyExpr:
		if tfconfig.Literal(e) == "" {
			return v.visit(e.Wrapped)
		}
	}
	return nil
}

func (v *visitor) operation(e *hclsyntax.BinaryOpExpr) *resourceRefs {
	doubts := v.run.merge(v.visit(e.LHS), v.visit(e.RHS)).allDoubts()
	if e.Op.Type == cty.Bool {
		// A comparison asks whether something is there, as in length(list) > 1 and vm != null.
		doubts = slices.DeleteFunc(without(doubts, ShorterList, fewerFields), func(d Doubt) bool { return d == wholeResource })
	}
	return doubted(fitting(doubts, literals(e.LHS, e.RHS)...)...)
}

func (v *visitor) object(e *hclsyntax.ObjectConsExpr) *resourceRefs {
	object, fixed := &resourceRefs{fields: map[string]*resourceRefs{}}, true
	var values []*resourceRefs
	for _, item := range e.Items {
		object.doubts = append(object.doubts, v.visit(item.KeyExpr).allDoubts()...)
		name, value := tfconfig.Literal(item.KeyExpr), v.visitEnclosed(item.ValueExpr)
		object.fields[name], values, fixed = value, append(values, value), fixed && name != ""
	}
	if object.element = v.run.merge(values...); !fixed || object.element == nil {
		return collectionOf(object.element).with(object.doubts...)
	}
	return object
}

func (v *visitor) forExpression(e *hclsyntax.ForExpr) *resourceRefs {
	outer, over := v.bound, v.visit(e.CollExpr)
	v.bound = append(slices.Clip(outer), binding{e.KeyVar, over.keys()}, binding{e.ValVar, over.each()})
	doubts := slices.Concat(over.own(GuessedNames), v.visit(e.KeyExpr).allDoubts())
	result := collectionOf(v.visitEnclosed(e.ValExpr))
	doubts = append(doubts, v.visit(e.CondExpr).allDoubts()...)
	if v.bound = outer; e.Group {
		result = collectionOf(result)
	}
	if selects(e.CondExpr) {
		doubts = without(doubts, ShorterList)
	}
	if e.KeyExpr != nil {
		doubts = without(doubts, OtherOrder)
	}
	return result.with(doubts...)
}

func (v *visitor) call(e *hclsyntax.FunctionCallExpr) *resourceRefs {
	outer := v.inTry
	v.inTry = outer || e.Name == "try" || e.Name == "can"
	args := make([]*resourceRefs, len(e.Args))
	for i, arg := range e.Args {
		if args[i] = v.visitEnclosed(arg); e.ExpandFinal && i == len(args)-1 {
			args[i] = args[i].elements().with(args[i].own()...)
		}
	}
	v.inTry = outer
	switch picks := len(args) > 0 && !args[0].isInstance(); {
	case picks && e.Name == "one":
		return args[0].each()
	case picks && len(args) > 1 && (e.Name == "element" || e.Name == "lookup"):
		picked := v.pick(args[0], tfconfig.Literal(e.Args[1]), e.Args[1]).with(args[1].allDoubts()...)
		if len(args) > 2 {
			return v.run.merge(picked, args[2])
		}
		return picked
	}
	result, ok := refsOfCall(e.Name, v.run.merge(args...))
	if !ok {
		v.todoAt(e.OpenParenRange.End.Byte, e.Range().Start.Line, e.Name+" gets a whole resource, whose attributes have new names; check what is read from it")
	}
	return result.with(doubtsOfCall(e, args, result != nil || e.Name == "zipmap")...)
}

func (v *visitor) todoAt(at, line int, text string) {
	v.edits.insert(at, " /* "+v.run.todo(v.file.Path, line, text)+" */")
}

// variable describes what the module's callers pass for a variable.
func (v *visitor) variable(name string) *resourceRefs {
	var passed []*resourceRefs
	for _, call := range v.Callers {
		passed = append(passed, v.run.visitArgument(v.run.modules[call.Parent], call.File, call.Block, call.Block.Body.Attributes[name]).value)
	}
	return v.run.merge(passed...)
}

func (m *module) refsOf(name string) *resourceRefs {
	d := m.declared[name]
	if d.call == nil {
		return m.run.visitArgument(m, d.file, d.block, d.attribute).value
	}
	if child := m.run.modules[d.call.Child]; child != nil {
		return instances(d.call.Block, &resourceRefs{module: child})
	}
	return nil
}
