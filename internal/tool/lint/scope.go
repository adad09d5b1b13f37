package lint

import (
	"path/filepath"
	"slices"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"

	"terraform.local/pve/proxmox/internal/tool/tfconfig"
)

// A scope holds what a module declares, by references such as "local.disks".
type scope map[string]func() []*value

// An env says what the names in an expression stand for.
type env struct {
	// module is nil in a file of data and in a template, which has variables instead.
	module    *tfconfig.Module
	variables []*value
	isOutline bool

	// The name, or the item of a splat, is bound to values. outer has the bindings around it.
	name  string
	item  *hclsyntax.AnonSymbolExpr
	bound []*value
	outer *env
}

func (e *env) with(name string, bound []*value) *env {
	return &env{module: e.module, variables: e.variables, name: name, bound: bound, outer: e}
}

func (e *env) withItem(item *hclsyntax.AnonSymbolExpr, bound []*value) *env {
	inner := e.with("", bound)
	inner.item = item
	return inner
}

// find returns the innermost binding that matches, or nil.
func (e *env) find(matches func(*env) bool) *env {
	for e != nil && !matches(e) {
		e = e.outer
	}
	return e
}

// inside returns the env of a top-level block's arguments.
func (t *tracer) inside(module *tfconfig.Module, block *hclsyntax.Block) *env {
	in, over := &env{module: module}, tfconfig.Argument(block.Body, "for_each")
	if over == nil {
		return in
	}
	return in.with("each", t.iterator(over, in))
}

// iterator returns the value of each, or that of a dynamic block's iterator.
func (t *tracer) iterator(over hclsyntax.Expression, in *env) []*value {
	var elements []*value
	return []*value{{fields: map[string]*field{
		"key": {value: func() []*value { return t.keys(t.trace(over, in)) }},
		"value": {value: func() []*value {
			if elements == nil {
				elements = t.elements(t.trace(over, in), true)
			}
			return elements
		}},
	}}}
}

func (t *tracer) reference(traversal hcl.Traversal, in *env) []*value {
	root := traversal.RootName()
	if binding := in.find(func(e *env) bool { return e.name == root }); binding != nil {
		return t.traverse(binding.bound, traversal[1:])
	}
	if in.module == nil {
		return t.traverse(in.variables, traversal)
	}
	if len(traversal) < 2 {
		return nil
	}
	var values []*value
	if declared := t.scopes[in.module][root+"."+tfconfig.StepName(traversal[1])]; declared != nil {
		values = declared()
	}
	return t.traverse(values, traversal[2:])
}

func (t *tracer) declare(module *tfconfig.Module, workspace string) scope {
	dir := module.Dir
	if relative, err := filepath.Rel(t.root.Dir, dir); err == nil {
		dir = relative
	}
	names := scope{}
	for name, body := range map[string]string{"path.module": dir, "path.root": ".", "path.cwd": ".", "terraform.workspace": workspace, "tofu.workspace": workspace} {
		names[name] = func() []*value { return constant(body, hcl.Range{}) }
	}
	for _, block := range module.Blocks("locals") {
		for name, local := range block.Body.Attributes {
			names["local."+name] = func() []*value { return t.trace(local.Expr, &env{module: module}) }
		}
	}
	for _, block := range module.Blocks("variable") {
		var values []*value
		names["var."+block.Labels[0]] = func() []*value {
			if values == nil {
				values = append([]*value{}, t.variable(module, block)...)
			}
			return values
		}
	}
	for _, call := range module.Calls {
		if call.Child != nil {
			names["module."+call.Block.Labels[0]] = func() []*value { return t.outputs(call) }
		}
	}
	return names
}

// variable returns what a variable's type describes, and what it is given.
func (t *tracer) variable(module *tfconfig.Module, block *hclsyntax.Block) []*value {
	name, data := block.Labels[0], &env{}
	values := [][]*value{t.fromType(tfconfig.Argument(block.Body, "type"))}
	// A null takes the default's place, unless the variable is not nullable.
	takesDefault := tfconfig.Argument(block.Body, "nullable") != nil
	if module == t.root {
		values = append(values, t.trace(t.inputs[name], data))
		takesDefault = takesDefault || t.inputs[name] == nil
	}
	for _, call := range module.Callers {
		argument := tfconfig.Argument(call.Block.Body, name)
		values = append(values, t.trace(argument, t.inside(call.Parent, call.Block)))
		takesDefault = takesDefault || argument == nil
	}
	if takesDefault {
		values = append(values, t.trace(tfconfig.Argument(block.Body, "default"), data))
	}
	return t.union(values...)
}

func (t *tracer) fromType(constraint hclsyntax.Expression) []*value {
	call, ok := constraint.(*hclsyntax.FunctionCallExpr)
	if !ok || len(call.Args) == 0 {
		return nil
	}
	switch object, _ := call.Args[0].(*hclsyntax.ObjectConsExpr); {
	case call.Name == "optional":
		return slices.Concat(t.fromType(call.Args[0]), t.union(t.traceEach(call.Args[1:], &env{})...))
	case call.Name == "object" && object != nil:
		for _, item := range object.Items {
			if optional, ok := item.ValueExpr.(*hclsyntax.FunctionCallExpr); ok && len(optional.Args) > 1 {
				t.defaulted[tfconfig.Literal(item.KeyExpr)] = true
			}
		}
		return t.object(object, &env{}, t.fromType)
	case call.Name == "map":
		return mapOf(t.fromType(call.Args[0]))
	}
	return listOf(t.fromType(call.Args[0]))
}

// outputs traces each only when it is read, because one may depend on a module that another feeds.
func (t *tracer) outputs(call *tfconfig.Call) []*value {
	object := &value{fields: map[string]*field{}}
	for _, block := range call.Child.Blocks("output") {
		object.fields[block.Labels[0]] = &field{at: block.TypeRange, read: true, value: func() []*value {
			return t.trace(tfconfig.Argument(block.Body, "value"), &env{module: call.Child})
		}}
	}
	t.spend(len(object.fields))
	if arguments := call.Block.Body.Attributes; arguments["for_each"] != nil || arguments["count"] != nil {
		return []*value{{elements: []*value{object}, isList: arguments["count"] != nil}}
	}
	return []*value{object}
}
