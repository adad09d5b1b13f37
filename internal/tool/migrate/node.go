package migrate

import (
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2/hclsyntax"

	"terraform.local/pve/proxmox/internal/tool/migrate/expr"
	"terraform.local/pve/proxmox/internal/tool/tfschema"
)

// A node is a part of the new configuration.
type node struct {
	name  string
	shape *tfschema.Shape
	form  tfschema.Form
	remarks

	// verbatim is the text of something that is copied as it is.
	verbatim string
	// options are a value's candidates; the first that is not null counts.
	options []option

	children []*node
	// opened holds the scopes of the old blocks that ask for this one. With none,
	// it exists wherever something is written into it, which is in filled.
	opened, filled []scope

	key expr.Expr // of an element of a map
	// amends marks an element that only adds to another with its key.
	amends bool
}

type option struct {
	value     expr.Expr
	scope     scope
	mayBeNull bool
}

// child returns the node of the name, which it creates if need be.
func (n *node) child(name string) *node {
	if found := n.find(name); found != nil {
		return found
	}
	shape := n.shape.Find(name)
	made := &node{name: name, shape: shape, form: shape.Form}
	n.children = append(n.children, made)
	return made
}

func (n *node) find(name string) *node {
	if i := slices.IndexFunc(n.children, func(c *node) bool { return c.name == name }); i >= 0 {
		return n.children[i]
	}
	return nil
}

// isAlwaysSet reports whether the value is written throughout the scope, and not null unless that does not matter.
func (n *node) isAlwaysSet(within scope, orNull bool) bool {
	return slices.ContainsFunc(n.options, func(o option) bool { return len(o.scope.beyond(within)) == 0 && (orNull || !o.mayBeNull) })
}

func (n *node) scope() scope {
	if len(n.opened) > 0 {
		return union(n.opened)
	}
	return union(n.filled)
}

// text returns the node as a line of a body that exists in the outer scope.
func (n *node) text(outer scope) string {
	switch {
	case n.verbatim != "":
		return n.verbatim
	case n.form == tfschema.Block:
		inner := n.scope()
		return inner.beyond(outer).block(n.name, n.braces(slices.Concat(outer, inner)))
	case n.form == tfschema.Blocks:
		blocks := make([]string, len(n.children))
		for i, element := range n.children {
			element.name, element.form = n.name, tfschema.Block
			blocks[i] = element.remarked(element.text(outer))
		}
		return strings.Join(blocks, "\n\n")
	case n.options != nil:
		return n.name + " = " + string(choose(n.options, outer))
	case n.form == tfschema.Object:
		inner := n.scope()
		return n.name + " = " + string(choose([]option{{value: expr.Expr(n.braces(slices.Concat(outer, inner))), scope: inner}}, outer))
	}
	return n.name + " = " + string(n.elements(outer))
}

func choose(options []option, outer scope) expr.Expr {
	result := expr.Null
	for _, o := range slices.Backward(options) {
		clauses, value := o.scope.beyond(outer), o.value
		if clauses.hasLoop() {
			clauses, value, o.mayBeNull = nil, expr.Splice("one(@)", clauses.listOf(value)), true
		}
		if o.mayBeNull && result != expr.Null {
			value = expr.If(expr.Fill("@ != null", value), value, result)
		}
		for _, c := range slices.Backward(clauses) {
			value = expr.If(c.when, value, result)
		}
		result = value
	}
	return result
}

// braces returns the children between braces. Those that take several lines are set apart.
func (n *node) braces(within scope) string {
	var lines []string
	apart := false
	for _, child := range n.children {
		text := child.text(within)
		long := strings.Contains(text, "\n") && n.form == tfschema.Block && child.options == nil
		if len(lines) > 0 && (child.gap || long || apart) {
			lines = append(lines, "")
		}
		lines, apart = append(lines, child.remarked(text)), long
	}
	if lines == nil {
		return "{}"
	}
	return "{\n" + strings.Join(lines, "\n") + "\n}"
}

func (r remarks) remarked(text string) string {
	if r.beside != "" && expr.Expr(text).Inner() == text {
		text += " " + r.beside
	} else if r.beside != "" {
		text = r.beside + "\n" + text
	}
	return strings.Join(slices.Concat(r.above, []string{text}, r.below), "\n")
}

// elements returns a map or a list.
func (n *node) elements(outer scope) expr.Expr {
	var whole, amendments []*node
	for _, element := range n.children {
		if element.amends {
			amendments = append(amendments, element)
		} else {
			whole = append(whole, element)
		}
	}
	if whole == nil {
		return n.gather(amendments, outer)
	}
	if amendments = amend(whole, amendments); len(amendments) == 0 {
		return n.gather(whole, outer)
	}
	return expr.Splice("{\nfor slot, device in @ : slot => merge(device, try(@2[slot], {}))\n}", n.gather(whole, outer), n.gather(amendments, outer))
}

// amend moves each amendment into the element with its key, and returns those for which none is known.
func amend(elements, amendments []*node) (left []*node) {
	for _, amendment := range amendments {
		i := slices.IndexFunc(elements, func(e *node) bool { return e.key == amendment.key && !e.scope().hasLoop() })
		if i < 0 || amendment.scope().hasLoop() {
			left = append(left, amendment)
			continue
		}
		elements[i].above = append(elements[i].above, amendment.above...)
		elements[i].below = append(elements[i].below, amendment.below...)
		elements[i].children = append(elements[i].children, amendment.children...)
	}
	return left
}

// gather writes runs of unconditional elements as constructors, and joins them with the rest.
func (n *node) gather(elements []*node, outer scope) expr.Expr {
	as, join := asMap, "merge"
	if n.form == tfschema.List {
		as, join = asList, "concat"
	}
	var parts []*node
	var run []string
	constructor := func() string { return as.open[:1] + "\n" + strings.Join(run, "\n") + "\n" + as.close[len(as.close)-1:] }
	endRun := func() {
		if run != nil {
			parts, run = append(parts, &node{verbatim: constructor()}), nil
		}
	}
	for _, element := range elements {
		inner := element.scope()
		object, clauses := element.braces(slices.Concat(outer, inner)), inner.beyond(outer)
		key := keyText(element.key, clauses.hasLoop())
		switch {
		case len(clauses) > 0:
			endRun()
			parts = append(parts, &node{verbatim: string(clauses.gather(as, key, expr.Expr(object))), remarks: element.remarks})
		case as == asList:
			run = append(run, element.remarked(object+","))
		default:
			run = append(run, element.remarked(key+" = "+object))
		}
	}
	if endRun(); len(parts) == 1 {
		n.above, n.below = append(n.above, parts[0].above...), append(n.below, parts[0].below...)
		if parts[0].beside != "" {
			n.above = append(n.above, parts[0].beside)
		}
		return expr.Expr(parts[0].verbatim)
	}
	lines := make([]string, len(parts))
	for i, part := range parts {
		lines[i] = part.remarked(part.verbatim + ",")
	}
	return expr.Expr(join + "(\n" + strings.Join(lines, "\n") + "\n)")
}

func keyText(key expr.Expr, inLoop bool) string {
	if key == "" || inLoop {
		return key.Operand()
	}
	if name, ok := key.Text(); ok && hclsyntax.ValidIdentifier(name) {
		return name
	}
	if key.IsString() && key[0] == '"' {
		return string(key)
	}
	return "(" + key.Inner() + ")"
}
