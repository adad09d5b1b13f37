package lint

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"

	"terraform.local/pve/proxmox/internal/tool/tfconfig"
)

// Past these limits a check gives up. A guest with a few devices takes about 50 steps.
const (
	maxSteps = 10_000_000
	maxDepth = 20_000
)

// A tracer finds what expressions may give, and on the way which fields they read. It takes every branch, and follows each
// expression once for all instances, so its work does not grow with for_each.
type tracer struct {
	root   *tfconfig.Module
	inputs map[string]hclsyntax.Expression
	scopes map[*tfconfig.Module]scope
	// traced is nil for an expression that is being traced.
	traced    map[hclsyntax.Expression][]*value
	files     map[string][]text
	documents map[text][]*value

	// readUntraced holds the names that are read from an object which could not be traced.
	readUntraced map[string]bool
	// defaulted holds the names that a variable's type gives a default.
	defaulted map[string]bool
	// looped says that an expression led back to itself, as when one call of a module feeds another. Some reads are then untraced.
	looped bool

	steps, depth int
	// at is the expression that was begun last.
	at hcl.Range
	// unread says why files were passed over, and err why the check gave up.
	unread []error
	err    error
}

func newTracer(modules []*tfconfig.Module, dataDir string, command tfconfig.Command) *tracer {
	t := &tracer{
		root: modules[0], scopes: map[*tfconfig.Module]scope{}, traced: map[hclsyntax.Expression][]*value{},
		files: map[string][]text{}, documents: map[text][]*value{}, readUntraced: map[string]bool{}, defaulted: map[string]bool{},
	}
	t.inputs, t.unread = command.Inputs(t.root)
	// Without an input, a default or an earlier value would be blamed for what it does not cause.
	if i := slices.IndexFunc(t.unread, tfconfig.IsPastLimit); i >= 0 {
		t.err = t.unread[i]
	}
	workspace := t.root.Workspace(dataDir)
	for _, module := range modules {
		t.scopes[module] = t.declare(module, workspace)
	}
	return t
}

// spend reports whether the work may go on.
func (t *tracer) spend(steps int) bool {
	if t.steps += steps; t.err == nil && (t.steps > maxSteps || t.depth > maxDepth) {
		t.err = tfconfig.PastLimit(t.at, "the configuration is too large to check: it takes over %d steps, or a chain of over %d expressions; "+
			"simplify what leads here, or split it into several root modules", maxSteps, maxDepth)
	}
	return t.err == nil
}

func (t *tracer) trace(e hclsyntax.Expression, in *env) []*value {
	if values, begun := t.traced[e]; begun || e == nil || !t.spend(1) {
		t.looped = t.looped || begun && values == nil
		return values
	}
	t.traced[e], t.at = nil, cmp.Or(e.Range(), t.at)
	t.depth++
	values := t.follow(tfconfig.Unparen(e), in)
	t.depth--
	if values == nil {
		values = []*value{}
	}
	t.traced[e] = values
	return values
}

func (t *tracer) traceEach(all []hclsyntax.Expression, in *env) (values [][]*value) {
	for _, e := range all {
		values = append(values, t.trace(e, in))
	}
	return values
}

func (t *tracer) follow(e hclsyntax.Expression, in *env) []*value {
	switch e := e.(type) {
	case *hclsyntax.LiteralValueExpr:
		if !e.Val.IsNull() {
			return constant(constantOf(e), e.SrcRange)
		}
	case *hclsyntax.ObjectConsExpr:
		return t.object(e, in, func(e hclsyntax.Expression) []*value { return t.trace(e, in) })
	case *hclsyntax.TupleConsExpr:
		return listOf(t.union(t.traceEach(e.Exprs, in)...))
	case *hclsyntax.ConditionalExpr:
		t.trace(e.Condition, in)
		return t.union(t.trace(e.TrueResult, in), t.trace(e.FalseResult, in))
	case *hclsyntax.ForExpr:
		return t.loop(e, in)
	case *hclsyntax.FunctionCallExpr:
		return t.call(e, in)
	case *hclsyntax.IndexExpr:
		t.trace(e.Key, in)
		return t.lookup(t.trace(e.Collection, in), tfconfig.Literal(e.Key))
	case *hclsyntax.SplatExpr:
		return listOf(t.trace(e.Each, in.withItem(e.Item, t.splatted(t.trace(e.Source, in)))))
	case *hclsyntax.AnonSymbolExpr:
		return in.find(func(scope *env) bool { return scope.item == e }).bound
	case *hclsyntax.RelativeTraversalExpr:
		return t.traverse(t.trace(e.Source, in), e.Traversal)
	case *hclsyntax.ScopeTraversalExpr:
		return t.reference(e.Traversal, in)
	case *hclsyntax.TemplateExpr:
		return t.template(e, in)
	case *hclsyntax.TemplateWrapExpr:
		return t.trace(e.Wrapped, in)
	case *hclsyntax.TemplateJoinExpr:
		t.escape(t.trace(e.Tuple, in))
	case *hclsyntax.ObjectConsKeyExpr:
		t.trace(e.Wrapped, in)
	case *hclsyntax.UnaryOpExpr:
		t.trace(e.Val, in)
	case *hclsyntax.BinaryOpExpr:
		t.trace(e.LHS, in)
		t.trace(e.RHS, in)
	}
	return nil
}

// constantOf returns a string or number that is written as such, or "".
func constantOf(e hclsyntax.Expression) string {
	if literal, ok := e.(*hclsyntax.LiteralValueExpr); ok && literal.Val.Type() == cty.Number {
		number, _ := literal.Val.AsBigFloat().Float64()
		return fmt.Sprint(number)
	}
	return tfconfig.Literal(e)
}

func (t *tracer) object(e *hclsyntax.ObjectConsExpr, in *env, trace func(hclsyntax.Expression) []*value) []*value {
	object := &value{fields: map[string]*field{}}
	var unnamed [][]*value
	for _, item := range e.Items {
		values, name := trace(item.ValueExpr), tfconfig.Literal(item.KeyExpr)
		if name == "" || strings.Contains(name, tfconfig.Placeholder) {
			t.trace(item.KeyExpr, in)
			unnamed = append(unnamed, values)
			continue
		}
		if earlier := object.fields[name]; earlier != nil && in.isOutline { // Each branch of a template may have the name.
			values = t.union(earlier.value(), values)
		}
		object.fields[name] = &field{at: item.KeyExpr.Range(), value: func() []*value { return values }, constant: constantOf(item.ValueExpr)}
	}
	object.elements, object.merged = t.union(unnamed...), in.isOutline || unnamed != nil
	return []*value{object}
}

func (t *tracer) loop(e *hclsyntax.ForExpr, in *env) []*value {
	over := t.trace(e.CollExpr, in)
	keeps := keepsNames(e)
	inner := in.with(e.KeyVar, t.keys(over)).with(e.ValVar, t.elements(over, !keeps))
	t.trace(e.KeyExpr, inner)
	t.trace(e.CondExpr, inner)
	results := t.trace(e.ValExpr, inner)
	switch {
	case keeps:
		return over
	case e.KeyExpr == nil:
		return listOf(results)
	case e.Group:
		return mapOf(listOf(results))
	}
	return mapOf(results)
}

// keepsNames recognises { for k, v in x : k => v if ... }, with a condition that does not pick by name.
func keepsNames(e *hclsyntax.ForExpr) bool {
	isKey := func(reference hcl.Traversal) bool { return reference.RootName() == e.KeyVar }
	return slices.Equal(tfconfig.Names(e.KeyExpr), []string{e.KeyVar}) && slices.Equal(tfconfig.Names(e.ValExpr), []string{e.ValVar}) &&
		!e.Group && (e.CondExpr == nil || !slices.ContainsFunc(e.CondExpr.Variables(), isKey))
}

// splatted returns the items of x[*], which takes any other value for a list of one.
func (t *tracer) splatted(values []*value) []*value {
	var items [][]*value
	for _, v := range values {
		if items = append(items, v.elements); !v.isList {
			items = append(items, []*value{v})
		}
	}
	return t.union(items...)
}

func (t *tracer) traverse(values []*value, steps hcl.Traversal) []*value {
	for _, step := range steps {
		values = t.lookup(values, tfconfig.StepName(step))
	}
	return values
}

// call follows the functions that pass objects on, and those that lead to a file. What any other is given escapes.
func (t *tracer) call(e *hclsyntax.FunctionCallExpr, in *env) []*value {
	args := t.traceEach(e.Args, in)
	if len(args) == 0 {
		return nil
	}
	last := len(args) - 1
	if e.ExpandFinal {
		args[last] = t.elements(args[last], true)
	}
	all := t.union(args...)
	switch name := strings.TrimPrefix(e.Name, "core::"); name {
	case "merge":
		for _, object := range all {
			object.merged = true
		}
		return all
	case "try", "coalesce", "coalescelist", "concat", "setunion", "tomap", "tolist", "toset", "tostring", "sensitive", "nonsensitive", "ephemeralasnull":
		return all
	case "distinct", "compact", "reverse", "slice", "sort", "abspath":
		return args[0]
	case "flatten":
		return listOf(t.flatten(all))
	case "setproduct":
		return listOf(listOf(t.elements(all, true)))
	case "zipmap":
		return mapOf(t.elements(args[last], true))
	case "values":
		return listOf(t.elements(all, true))
	case "keys":
		t.elements(all, true)
		return listOf(t.keys(all))
	case "one", "element":
		return t.elements(args[0], true)
	case "lookup":
		return t.union(t.lookup(args[0], tfconfig.Literal(e.Args[min(1, last)])), t.union(args[min(2, len(args)):]...))
	case "length", "can", "contains", "index":
		return nil
	case "jsonencode", "yamlencode":
		return []*value{{encoded: all}}
	case "jsondecode", "yamldecode":
		return t.decode(all, name == "jsondecode")
	case "file":
		return stringOf(func() []text { return t.read(all) })
	case "templatefile":
		return t.render(args[0], args[last])
	case "fileset":
		return listOf(t.fileset(args[0], args[last]))
	default:
		t.escape(all)
		return t.stringFunction(name, args)
	}
}
