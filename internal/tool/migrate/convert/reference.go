package convert

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/hashicorp/hcl/v2/hclwrite"

	"terraform.local/pve/proxmox/internal/tool/migrate/expr"
	"terraform.local/pve/proxmox/internal/tool/tfconfig"
	"terraform.local/pve/proxmox/internal/tool/tfschema"
)

// A Step is one .name or [key] of a reference.
type Step struct {
	Name string
	// Key returns an index with its references converted. It is nil for a name.
	Key func() expr.Expr
	// Index is the original index, unless it is a literal.
	Index hclsyntax.Expression
	end   int
}

func stepsOf(traversal hcl.Traversal) (steps []Step) {
	for _, traverser := range traversal {
		s := Step{Name: tfconfig.StepName(traverser), end: traverser.SourceRange().End.Byte}
		if index, ok := traverser.(hcl.TraverseIndex); ok {
			s.Key = func() expr.Expr { return expr.Expr(hclwrite.TokensForValue(index.Key).Bytes()) }
		}
		steps = append(steps, s)
	}
	return steps
}

// A Reference reads an attribute of an old resource. resolve converts it.
type Reference struct {
	*conversion
	Steps []Step
	// ignore_changes takes only paths. InTry is set inside try() and can().
	inIgnoreChanges, InTry bool
	// These say whether the reference is in the resource's own block, and in its module.
	inItself, InModule bool
	// onlyField is the one field that is read from the elements of the result, if that is known.
	onlyField string
	IsTrigger bool // in replace_triggered_by

	// Result replaces the resource, which it calls Instance, and the first Used steps.
	Result         expr.Expr
	Used           int
	Caveat, Advice string
}

// Instance stands for the resource in a converted reference.
const Instance expr.Expr = "pvetf__instance"

// A place is where an old block or argument is in the new resource.
type place struct {
	rule *Rule
	// path leads to the rule's enclosing target, or if inside, to the rule's own.
	path   expr.Expr
	shape  *tfschema.Shape
	key    expr.Expr
	body   *body
	inside bool
	used   int
}

func (p place) target(to string, root *tfschema.Shape) place {
	if rest, fromRoot := strings.CutPrefix(to, "/"); fromRoot || p.path == "" {
		p.path, p.shape, to = Instance, root, rest
	}
	if to != "" {
		p.path, p.shape = p.path+"."+expr.Expr(to), p.shape.Find(strings.Split(to, ".")...)
	}
	return p
}

// locate follows the steps through the rules as far as they lead. Several rules may share a name.
func (r *Reference) locate(rules Rules, at place) (found []place) {
	if at.used >= len(r.Steps) {
		return nil
	}
	for _, candidate := range rules {
		if candidate.From == r.Steps[at.used].Name {
			next := at
			next.rule, next.inside, next.used = candidate, false, at.used+1
			found = append(found, r.descend(next)...)
		}
	}
	return found
}

func (r *Reference) descend(at place) []place {
	how := at.rule
	if how.nesting == notNested || how.Read != "" {
		return []place{at}
	}
	blocks := at.body.blocks(how.From)
	inner, position := at.target(how.To, r.root.shape), expr.Expr("0")
	if how.nesting != oneObject {
		if at.used == len(r.Steps) || r.Steps[at.used].Key == nil && how.nesting == oneBlock {
			if r.inIgnoreChanges && !r.isUsed(how, blocks) {
				return nil
			}
			return []place{at}
		}
		if position = expr.Quote(r.Steps[at.used].Name); r.Steps[at.used].Key != nil {
			position = r.Steps[at.used].Key()
		}
		inner.used++
	}
	inner.body = &body{}
	for i, it := range blocks {
		if len(it.clauses) > 0 && how.nesting == manyBlocks {
			break
		}
		if expr.Number(i) == position {
			inner.body = it.body
			if !r.isUsed(how, blocks[i:i+1]) {
				return nil
			}
		}
	}
	if inner.shape != nil && how.To != "" && !r.enterElement(&inner, position) {
		return []place{at}
	}
	if inner.inside = true; inner.used == len(r.Steps) || r.Steps[inner.used].Name == "" {
		return []place{inner}
	}
	return r.locate(how.Rules, inner)
}

// isUsed reports whether a conditional rule can apply to one of the blocks.
func (r *Reference) isUsed(how *Rule, blocks []*Item) bool {
	if len(blocks) == 0 {
		blocks = []*Item{{body: &body{}}}
	}
	return how.when == nil || slices.ContainsFunc(blocks, func(it *Item) bool {
		return how.when(Cursor{conversion: r.conversion, Body: it.body}) != expr.False
	})
}

// enterElement moves to the map or list element that an old block became.
func (r *Reference) enterElement(at *place, position expr.Expr) bool {
	switch at.shape.Form {
	case tfschema.List, tfschema.Blocks:
		at.path += "[" + position + "]"
	case tfschema.Map:
		at.key = at.rule.Slot(Cursor{conversion: r.conversion, Body: at.body, Key: position, Position: func() expr.Expr { return position }})
		switch {
		case at.key != expr.Null && (at.key.IsConstant() || !position.IsConstant()):
			at.path += "[" + at.key + "]"
		case r.inIgnoreChanges:
			return false
		default:
			at.key = "keys(" + at.path + ")[" + position + "]"
			at.path = "values(" + at.path + ")[" + position + "]"
			r.Caveat = "the position now counts in the order of the slots' names; better use the slot as the key"
		}
	}
	return true
}

// paths returns the attributes that the place covers, as ignore_changes names them.
func (p place) paths(root *tfschema.Shape) (paths []string) {
	add := func(at place) {
		if at.shape != nil && !at.shape.ReadOnly {
			paths = append(paths, strings.TrimPrefix(string(at.path), string(Instance)+"."))
		}
	}
	own := p
	if !p.inside {
		own = p.target(p.rule.To, root)
	}
	if p.rule.To != "" {
		if !p.inside && p.rule.Slot != nil && p.rule.nesting == oneBlock {
			own.path += "[" + p.rule.Slot(Cursor{}) + "]"
		}
		if !p.rule.amends {
			add(own)
		}
	}
	for _, also := range p.rule.alsoWrites {
		add(p.target(also, root))
	}
	for _, nested := range p.rule.Rules {
		if p.rule.To == "" || p.inside && p.rule.amends || strings.HasPrefix(nested.To, "/") {
			own.rule, own.inside = nested, false
			paths = append(paths, own.paths(root)...)
		}
	}
	return paths
}

// resolve sets Result, and reports whether it could.
func (r *Reference) resolve() bool {
	for _, found := range r.locate(r.mapping.Rules, place{path: Instance, body: r.old, shape: r.root.shape}) {
		if r.Used = found.used; found.rule.onReference != nil && found.rule.onReference(r) {
			return true
		}
		if r.Result = r.oldValue(found); r.Result != "" {
			if found.rule.caveat != "" {
				r.Caveat = found.rule.caveat
			}
			return true
		}
	}
	// An argument that is gone still has the value that it was given.
	given, ok := r.GivenValue(r.Steps[0].Name)
	r.Result, r.Used = given, 1
	return ok
}

// GivenValue returns an old argument's expression, and whether it is valid where the reference is.
func (r *Reference) GivenValue(name string) (expr.Expr, bool) {
	given := r.old.argument(name)
	if given == nil {
		return expr.Null, false
	}
	return given.Value, given.Value.IsConstant() || r.inItself || r.InModule && !PerInstance.MatchString(string(given.Value))
}

// PerInstance matches a use of each or count.
var PerInstance = regexp.MustCompile(`\b(each|count)\.`)

// oldValue returns an expression that has the shape and the meaning of the old attribute, or "".
func (r *Reference) oldValue(at place) expr.Expr {
	how := at.rule
	if how.Read != "" {
		return expr.Splice(how.Read, at.path, at.key, Instance)
	}
	if at.inside {
		return r.oldObject(at)
	}
	own := at.target(how.To, r.root.shape)
	switch {
	case own.shape == nil || how.nesting == notNested && how.To == "":
		return ""
	case how.nesting == notNested && how.toOld != "":
		return expr.Splice(how.toOld, own.path)
	case how.nesting == notNested:
		return own.path
	case how.To == "":
		return wrapIf(how.nesting == oneBlock, "[@]", r.oldObject(own))
	}
	source, name := own.path, expr.Expr(how.From)
	if own.path, own.key = name, name+"_key"; how.Slot != nil && how.nesting == oneBlock {
		own.path, own.key = source+"["+how.Slot(Cursor{})+"]", how.Slot(Cursor{})
		return wrapIf(true, "try([@], [])", r.oldObject(own))
	}
	object := r.oldObject(own)
	switch {
	case object == "":
		return ""
	case own.shape.Form == tfschema.Map:
		return expr.Expr(fmt.Sprintf("[for %s, %s in merge({}, %s) : %s]", own.key, name, source, object))
	}
	return wrapIf(how.nesting == oneObject, "one(@)", expr.Expr(fmt.Sprintf("[for %s in %s[*] : %s]", name, source, object)))
}

func wrapIf(wrap bool, template string, e expr.Expr) expr.Expr {
	if wrap && e != "" {
		return expr.Splice(template, e)
	}
	return e
}

func (r *Reference) oldObject(at place) expr.Expr {
	var fields []string
	seen, only := map[string]bool{}, ""
	if at.used == len(r.Steps) {
		only, r.onlyField = r.onlyField, ""
	}
	for _, nested := range at.rule.Rules {
		if nested.From == "" || seen[nested.From] || only != "" && nested.From != only {
			continue
		}
		field := at
		field.rule, field.inside = nested, false
		value := r.oldValue(field)
		// A missing field, such as a limit of a disk without limits, must not fail the whole object.
		if _, isPlain := value.Syntax().(*hclsyntax.ScopeTraversalExpr); value != "" && nested.nesting == notNested && (!isPlain || strings.Contains(nested.To, ".")) {
			value = expr.Splice("try(@, null)", value)
		}
		if value != "" {
			fields, seen[nested.From] = append(fields, nested.From+" = "+string(value)), true
		}
	}
	if fields == nil {
		return ""
	}
	r.Caveat = "the old shape of " + at.rule.From + " is rebuilt here; better read the new attributes"
	return expr.Expr("{ " + strings.Join(fields, ", ") + " }")
}
