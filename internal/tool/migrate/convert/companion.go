package convert

import (
	"fmt"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"

	"terraform.local/pve/proxmox/internal/tool/migrate/expr"
	"terraform.local/pve/proxmox/internal/tool/tfconfig"
	"terraform.local/pve/proxmox/internal/tool/tfschema"
)

// A companion is a resource of its own for what was an argument or a nested block of an old resource, its owner.
type companion struct {
	typeName, name string
	root           *node
	scope          scope
	isData         bool
	// shared is set if all instances of the owner have this one in common.
	shared bool
}

// Owner stands in a companion for the instance of the converted resource that it belongs to.
const Owner expr.Expr = "pvetf__owner"

// Generate returns a cursor that writes a companion, named after its owner and the suffix. It has one instance for each
// instance of the owner and each repetition of the current block, where the cursor's conditions hold. Inside a loop it
// can have only attributes, and no blocks.
func (c Cursor) Generate(typeName, suffix string) (Cursor, bool) {
	switch {
	case c.scope.impossible():
		return c, false
	case c.source.IsOverride() || c.Ignores(c.Item.Name):
		c.CommentOut("is now a " + typeName + ", which cannot be overridden or ignored from here; to manage it, write one with overwrite = true")
		return c, false
	}
	c.target, c.inCompanion = c.addCompanion(typeName, suffix, tfschema.Of("resource", typeName)).root, true
	return c, true
}

// GenerateShared is Generate for one companion that all instances of a repeated owner share. Owner stands for all of them.
func (c Cursor) GenerateShared(typeName, suffix string) (Cursor, bool) {
	c, ok := c.Generate(typeName, suffix)
	if ok {
		c.companions[len(c.companions)-1].shared = true
	}
	return c, ok
}

// Lookup is Generate for a data source that the owner reads. It also returns the address of the owner's own instance.
func (c Cursor) Lookup(typeName, suffix string) (Cursor, expr.Expr, bool) {
	if c.source.IsOverride() {
		c.CommentOut("is now looked up with " + typeName + ", which cannot be overridden from here; override that data source")
		return c, expr.Null, false
	}
	g := c.addCompanion(typeName, suffix, tfschema.Of("data", typeName))
	g.isData, c.target, c.inCompanion = true, g.root, true
	return c, expr.Expr(address("data", typeName, g.name) + c.ownInstance()), true
}

// addCompanion also moves the item's comments to it.
func (c Cursor) addCompanion(typeName, suffix string, shape *tfschema.Shape) *companion {
	g := &companion{typeName: typeName, name: c.companionName(typeName, suffix), scope: c.scope, root: &node{shape: shape, form: tfschema.Block}}
	c.companions = append(c.companions, g)
	earlier := min(c.earlierComments, len(c.pending.above))
	g.root.above = slices.Concat(c.pending.above[earlier:], slices.DeleteFunc([]string{c.pending.beside}, isEmpty))
	c.pending.above, c.pending.beside = c.pending.above[:earlier], ""
	return g
}

// companionName reserves a name for the owner's next companion. A reference that asks, earlier or later, gets the first.
func (c *conversion) companionName(typeName, suffix string) string {
	ownedBy := " of " + oldAddress(c.block)
	name := numbered(c.newName+"_"+suffix, func(name string) bool {
		at := typeName + "." + name
		isWritten := slices.ContainsFunc(c.companions, func(g *companion) bool { return g.typeName == typeName && g.name == name })
		return c.taken[at] && (!c.taken[at+ownedBy] || isWritten)
	})
	c.taken[typeName+"."+name], c.taken[typeName+"."+name+ownedBy] = true, true
	return name
}

// freeName takes a name for a new resource.
func freeName(taken map[string]bool, typeName, wanted string) string {
	name := numbered(wanted, func(name string) bool { return taken[typeName+"."+name] })
	taken[typeName+"."+name] = true
	return name
}

// numbered returns the name that is wanted, with a number if it is in use.
func numbered(wanted string, isTaken func(name string) bool) string {
	name, _ := numberedFrom(wanted, 0, isTaken)
	return name
}

// numberedFrom is numbered where the numbers up to one are known to be in use. It also returns the number that it took.
func numberedFrom(wanted string, used int, isTaken func(name string) bool) (string, int) {
	for n := used + 1; ; n++ {
		name := fmt.Sprintf("%s_%d", wanted, n)
		if n == 1 {
			name = wanted
		}
		if !isTaken(name) {
			return name, n
		}
	}
}

// instanceKeys holds, for each way to repeat a resource, the index that selects the current instance.
var instanceKeys = map[string]string{"count": "[count.index]", "for_each": "[each.key]"}

// ownInstance returns the index that selects the current instance of a resource that repeats as the old block does.
func (c *conversion) ownInstance() string {
	for meta, key := range instanceKeys {
		if c.old.argument(meta) != nil {
			return key
		}
	}
	return ""
}

func (c *conversion) companionText(g *companion) string {
	owner := c.newAddress() + c.ownInstance()
	if g.shared {
		owner = c.newAddress()
	}
	g.root.mapValues(func(value expr.Expr) expr.Expr {
		return expr.Expr(strings.ReplaceAll(string(value), string(Owner), owner))
	})
	meta := slices.DeleteFunc([]string{c.repetition(g)}, isEmpty)
	if provider := c.old.argument("provider"); provider != nil && strings.HasPrefix(g.typeName, "proxmox_") {
		meta = append(meta, "provider = "+string(provider.Value))
	}
	if len(meta) > 0 && len(g.root.children) > 0 {
		g.root.children[0].blankAbove = true
		g.root.children = slices.Insert(g.root.children, 0, &node{verbatim: strings.Join(meta, "\n")})
	}
	blockType := "resource"
	if g.isData {
		blockType = "data"
	}
	return g.root.around(fmt.Sprintf("%s %q %q %s", blockType, g.typeName, g.name, g.root.braces(g.scope)))
}

func isEmpty(line string) bool { return line == "" }

// repetition returns the companion's count or for_each, or "". It adapts the companion's values to that.
func (c *conversion) repetition(g *companion) string {
	if g.shared {
		return "count = " + string(g.scope.when(expr.Expr("length("+c.newAddress()+") > 0")).count())
	}
	count, forEach := c.Top().Arg("count"), c.Top().Arg("for_each")
	c.loops++
	instance := clause{forEach: forEach, iterator: "instance", id: c.loops}
	if count != expr.Null {
		instance.forEach, instance.iterator = expr.Splice("range(@)", count), "index"
	}
	inLoop := func(e expr.Expr) expr.Expr {
		return rebind(e, map[string]expr.Expr{"each.key": instance.key(), "each.value": instance.value(), "count.index": instance.value()})
	}
	key, clauses := instance.key(), slices.Clone(g.scope)
	if count != expr.Null {
		key = instance.value()
	}
	for i, each := range clauses {
		clauses[i].when, clauses[i].forEach = inLoop(each.when), inLoop(each.forEach)
	}
	perInstance := !slices.Equal(clauses, g.scope)
	if instance.forEach != expr.Null {
		clauses = append(scope{instance}, clauses...)
	}
	switch {
	case g.scope.hasLoop():
		return "for_each = " + string(g.flattened(clauses, key, inLoop))
	case forEach != expr.Null && len(g.scope) == 0:
		return "for_each = " + string(forEach)
	case forEach != expr.Null || perInstance:
		g.root.mapValues(func(value expr.Expr) expr.Expr {
			return rebind(value, map[string]expr.Expr{"count.index": "each.value"})
		})
		return "for_each = " + string(clauses.collect(asMap, string(key), instance.value()))
	case count != expr.Null:
		return "count = " + string(expr.If(g.scope.condition(), count, "0"))
	case len(g.scope) > 0:
		return "count = " + string(g.scope.count())
	}
	return ""
}

// flattened returns a map with an object for each repetition of the clauses, and makes the companion read its values from
// that. The keys are positions, because a value may be unknown until the apply.
func (g *companion) flattened(clauses scope, ownerKey expr.Expr, inLoop func(expr.Expr) expr.Expr) expr.Expr {
	var fields []string
	for _, child := range g.root.children {
		if value := inLoop(firstNonNull(child.candidates, g.scope)); strings.Contains(string(value), "pvetf__") {
			fields = append(fields, child.name+" = "+value.Inner())
			child.candidates = []candidate{{value: expr.Expr("each.value." + child.name)}}
		}
	}
	var key []expr.Expr
	if len(clauses) > len(g.scope) {
		key = append(key, `"-"`, ownerKey)
	}
	for _, each := range g.scope {
		if each.isLoop() {
			key = append(key, `"-"`, each.position())
		}
	}
	return clauses.collect(asMap, expr.Join(key[1:]...).Operand(), expr.Expr("{\n"+strings.Join(fields, "\n")+"\n}"))
}

func (n *node) mapValues(f func(expr.Expr) expr.Expr) {
	for i := range n.candidates {
		n.candidates[i].value = f(n.candidates[i].value)
	}
	for _, child := range n.children {
		child.mapValues(f)
	}
}

// rebind replaces references that start with two given names, such as each.key.
func rebind(e expr.Expr, values map[string]expr.Expr) expr.Expr {
	var changes edits
	for _, traversal := range e.Syntax().Variables() {
		if len(traversal) < 2 {
			continue
		}
		if value, found := values[traversal.RootName()+"."+tfconfig.StepName(traversal[1])]; found {
			changes.replace(hcl.RangeBetween(traversal[0].SourceRange(), traversal[1].SourceRange()), string(value))
		}
	}
	return expr.Expr(changes.apply(string(e), 0, len(e)))
}

// ReplaceOnChange makes a change of the value replace the resource, through a terraform_data that holds it.
func (c Cursor) ReplaceOnChange(value expr.Expr) {
	g := c.addCompanion("terraform_data", "recreate", &tfschema.Shape{Fields: map[string]*tfschema.Shape{"input": {}}})
	g.root.child("input").candidates = []candidate{{value: value}}
	c.alsoTriggers = append(c.alsoTriggers, g.typeName+"."+g.name+c.ownInstance())
}
