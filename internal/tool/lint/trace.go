package lint

import (
	"slices"
	"sync"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"

	"terraform.local/pve/proxmox/internal/tool/tfconfig"
)

// A value is an object or a collection that an expression may give, traced back to where its names are written.
type value struct {
	fields []field
	// element gives the elements that have no fixed name. It may be nil.
	element func() []*value
}

type field struct {
	name  string
	at    hcl.Range
	value func() []*value
	// external marks a name written outside the resource, where other code may use it too.
	external bool
}

// An env says what the names in an expression stand for.
type env struct {
	module *tfconfig.Module
	block  *hclsyntax.Block // the enclosing resource or module call, if any
	name   string
	bound  []*value
	outer  *env
}

func (e *env) with(name string, bound []*value) *env {
	return &env{module: e.module, block: e.block, name: name, bound: bound, outer: e}
}

func (e *env) isExternal() bool { return e.block == nil || e.block.Type == "module" }

func iteration(elements []*value) []*value {
	return []*value{{fields: []field{{name: "value", value: func() []*value { return elements }}}}}
}

// tracer follows expressions through locals, variables and for expressions.
type tracer struct {
	declared map[*tfconfig.Module]map[string]func() []*value
	traced   map[hclsyntax.Expression][]*value
	// read holds every name that some expression reads from an object.
	read map[string]bool
}

func newTracer(modules []*tfconfig.Module) *tracer {
	t := &tracer{declared: map[*tfconfig.Module]map[string]func() []*value{}, traced: map[hclsyntax.Expression][]*value{}, read: map[string]bool{}}
	for _, module := range modules {
		names := map[string]func() []*value{}
		t.declared[module] = names
		for _, block := range module.Blocks("locals") {
			for name, local := range block.Body.Attributes {
				names["local."+name] = func() []*value { return t.trace(local.Expr, &env{module: module}) }
			}
		}
		for _, block := range module.Blocks("variable") {
			names["var."+block.Labels[0]] = func() []*value { return t.variable(module, block) }
		}
		for _, file := range module.Files {
			_ = hclsyntax.VisitAll(file.Body, t.noteReads) // noteReads never fails
		}
	}
	return t
}

func (t *tracer) noteReads(node hclsyntax.Node) hcl.Diagnostics {
	var steps hcl.Traversal
	switch node := node.(type) {
	case *hclsyntax.ScopeTraversalExpr:
		steps = node.Traversal[1:]
		if root := node.Traversal.RootName(); (root == "var" || root == "local") && len(steps) > 0 {
			steps = steps[1:]
		}
	case *hclsyntax.RelativeTraversalExpr:
		steps = node.Traversal
	case *hclsyntax.FunctionCallExpr:
		if node.Name == "lookup" && len(node.Args) > 1 {
			t.read[tfconfig.Literal(node.Args[1])] = true
		}
	}
	for _, step := range steps {
		t.read[tfconfig.StepName(step)] = true
	}
	return nil
}

// isReadElsewhere reports whether other code reads a name that the provider does not know.
func (t *tracer) isReadElsewhere(f field) bool { return f.external && t.read[f.name] }

// variable returns the values that a variable's type, default and callers describe.
func (t *tracer) variable(module *tfconfig.Module, block *hclsyntax.Block) []*value {
	in := &env{module: module}
	values := t.trace(tfconfig.Argument(block.Body, "default"), in)
	for _, call := range module.Callers {
		values = slices.Concat(values, t.trace(tfconfig.Argument(call.Block.Body, block.Labels[0]), &env{module: call.Parent, block: call.Block}))
	}
	return slices.Concat(t.fromType(tfconfig.Argument(block.Body, "type")), values)
}

func (t *tracer) fromType(constraint hclsyntax.Expression) []*value {
	call, ok := constraint.(*hclsyntax.FunctionCallExpr)
	if !ok || len(call.Args) == 0 {
		return nil
	}
	switch object, _ := call.Args[0].(*hclsyntax.ObjectConsExpr); {
	case call.Name == "optional":
		return t.fromType(call.Args[0])
	case call.Name == "object" && object != nil:
		return []*value{objectOf(object, true, t.fromType)}
	}
	return []*value{{element: sync.OnceValue(func() []*value { return t.fromType(call.Args[0]) })}}
}

func objectOf(e *hclsyntax.ObjectConsExpr, external bool, trace func(hclsyntax.Expression) []*value) *value {
	object := &value{}
	var unnamed []hclsyntax.Expression
	for _, item := range e.Items {
		if name := tfconfig.Literal(item.KeyExpr); name != "" {
			object.fields = append(object.fields, field{name, item.KeyExpr.Range(), func() []*value { return trace(item.ValueExpr) }, external})
		} else {
			unnamed = append(unnamed, item.ValueExpr)
		}
	}
	object.element = func() []*value { return traceAll(unnamed, trace) }
	return object
}

func traceAll(all []hclsyntax.Expression, trace func(hclsyntax.Expression) []*value) (values []*value) {
	for _, e := range all {
		values = append(values, trace(e)...)
	}
	return distinct(values)
}

func distinct(values []*value) []*value {
	seen := map[*value]bool{}
	return slices.DeleteFunc(values, func(v *value) bool {
		repeated := seen[v]
		seen[v] = true
		return repeated
	})
}

// trace returns the objects and collections that an expression may give.
func (t *tracer) trace(e hclsyntax.Expression, in *env) []*value {
	if values, done := t.traced[e]; done || e == nil {
		return values
	}
	t.traced[e] = nil // a cycle ends here
	t.traced[e] = t.follow(tfconfig.Unparen(e), in)
	return t.traced[e]
}

func (t *tracer) follow(e hclsyntax.Expression, in *env) []*value {
	here := func(e hclsyntax.Expression) []*value { return t.trace(e, in) }
	switch e := e.(type) {
	case *hclsyntax.ObjectConsExpr:
		return []*value{objectOf(e, in.isExternal(), here)}
	case *hclsyntax.TupleConsExpr:
		return []*value{{element: func() []*value { return traceAll(e.Exprs, here) }}}
	case *hclsyntax.ConditionalExpr:
		return traceAll([]hclsyntax.Expression{e.TrueResult, e.FalseResult}, here)
	case *hclsyntax.ForExpr:
		inner := in.with(e.KeyVar, nil).with(e.ValVar, t.elements(here(e.CollExpr)))
		return []*value{{element: func() []*value { return t.trace(e.ValExpr, inner) }}}
	case *hclsyntax.FunctionCallExpr:
		return t.call(e, here)
	case *hclsyntax.IndexExpr:
		return t.elements(here(e.Collection))
	case *hclsyntax.RelativeTraversalExpr:
		return t.traverse(here(e.Source), e.Traversal)
	case *hclsyntax.ScopeTraversalExpr:
		return t.reference(e.Traversal, in)
	}
	return nil
}

func (t *tracer) call(e *hclsyntax.FunctionCallExpr, here func(hclsyntax.Expression) []*value) []*value {
	if len(e.Args) == 0 {
		return nil
	}
	last := here(e.Args[len(e.Args)-1])
	if e.ExpandFinal {
		last = t.elements(last)
	}
	all := distinct(slices.Concat(traceAll(e.Args[:len(e.Args)-1], here), last))
	switch e.Name {
	case "merge", "try", "coalesce", "concat", "tomap", "tolist", "toset", "sensitive", "nonsensitive":
		return all
	case "zipmap", "values":
		return []*value{{element: func() []*value { return t.elements(last) }}}
	case "one", "element":
		return t.elements(here(e.Args[0]))
	case "lookup":
		if len(e.Args) < 2 {
			return nil
		}
		return slices.Concat(t.lookup(here(e.Args[0]), tfconfig.Literal(e.Args[1])), traceAll(e.Args[2:], here))
	}
	return nil
}

func (t *tracer) reference(traversal hcl.Traversal, in *env) []*value {
	root := traversal.RootName()
	for scope := in; scope != nil; scope = scope.outer {
		if scope.name == root {
			return t.traverse(scope.bound, traversal[1:])
		}
	}
	if root == "each" && in.block != nil {
		// Other code may read the names in for_each too, so they count as external.
		over := t.trace(tfconfig.Argument(in.block.Body, "for_each"), &env{module: in.module})
		return t.traverse(iteration(t.elements(over)), traversal[1:])
	}
	if len(traversal) > 1 {
		if declared := t.declared[in.module][root+"."+tfconfig.StepName(traversal[1])]; declared != nil {
			return t.traverse(declared(), traversal[2:])
		}
	}
	return nil
}

func (t *tracer) traverse(values []*value, steps hcl.Traversal) []*value {
	for _, step := range steps {
		values = t.lookup(values, tfconfig.StepName(step))
	}
	return values
}

func (t *tracer) elements(values []*value) []*value { return t.lookup(values, "") }

// lookup returns what the values hold under a name, or with "" under any.
func (t *tracer) lookup(values []*value, name string) (found []*value) {
	for _, v := range values {
		for _, f := range v.fields {
			if name == "" || f.name == name {
				found = append(found, f.value()...)
			}
		}
		if v.element != nil {
			found = append(found, v.element()...)
		}
	}
	return distinct(found)
}
