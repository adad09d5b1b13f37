package migrate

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

// A step is one .name or [key] of a reference.
type step struct {
	name string
	// key returns the text of an index, with its own references converted. It is nil for a name.
	key func() expr.Expr
	// written is the index as it stands, if it is an expression.
	written hclsyntax.Expression
	end     int
}

func stepsOf(traversal hcl.Traversal) (steps []step) {
	for _, traverser := range traversal {
		s := step{name: tfconfig.StepName(traverser), end: traverser.SourceRange().End.Byte}
		if index, ok := traverser.(hcl.TraverseIndex); ok {
			s.key = func() expr.Expr { return expr.Expr(hclwrite.TokensForValue(index.Key).Bytes()) }
		}
		steps = append(steps, s)
	}
	return steps
}

// A reference is a way into an old resource, and what it becomes.
type reference struct {
	*conversion
	steps []step
	// inPath is set in ignore_changes, which takes no expression; inTry where an error is caught.
	inPath, inTry bool
	// inItself and inModule say where the reference stands, seen from the resource.
	inItself, inModule bool
	// only is the one field that is read from the elements of the result, if that is known.
	only      string
	isTrigger bool // in replace_triggered_by

	// result has instance in the place of the resource, and stands for the first taken steps.
	result         expr.Expr
	taken          int
	caveat, advice string
}

// instance stands for the resource in a converted reference.
const instance expr.Expr = "pvetf__instance"

// A place is where in the new resource an old block or argument has gone.
type place struct {
	rule *rule
	// path leads to the rule's enclosing target, or if inside, to the rule's own.
	path   expr.Expr
	shape  *tfschema.Shape
	key    expr.Expr
	body   *body
	inside bool
	taken  int
}

func (p place) target(to string, root *tfschema.Shape) place {
	if rest, fromRoot := strings.CutPrefix(to, "/"); fromRoot || p.path == "" {
		p.path, p.shape, to = instance, root, rest
	}
	if to != "" {
		p.path, p.shape = p.path+"."+expr.Expr(to), p.shape.Find(strings.Split(to, ".")...)
	}
	return p
}

// locate follows the steps through the rules as far as they lead. Several rules may share a name.
func (r *reference) locate(rules ruleList, at place) (found []place) {
	if at.taken >= len(r.steps) {
		return nil
	}
	for _, candidate := range rules {
		if candidate.from == r.steps[at.taken].name {
			next := at
			next.rule, next.inside, next.taken = candidate, false, at.taken+1
			found = append(found, r.descend(next)...)
		}
	}
	return found
}

func (r *reference) descend(at place) []place {
	how := at.rule
	if how.nesting == notNested || how.read != "" {
		return []place{at}
	}
	blocks := at.body.blocks(how.from)
	inner, position := at.target(how.to, r.root.shape), expr.Expr("0")
	if how.nesting != oneObject {
		if at.taken == len(r.steps) || r.steps[at.taken].key == nil && how.nesting == oneBlock {
			if r.inPath && !r.isUsed(how, blocks) {
				return nil
			}
			return []place{at}
		}
		if position = expr.Quote(r.steps[at.taken].name); r.steps[at.taken].key != nil {
			position = r.steps[at.taken].key()
		}
		inner.taken++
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
	if inner.shape != nil && how.to != "" && !r.enterElement(&inner, position) {
		return []place{at}
	}
	if inner.inside = true; inner.taken == len(r.steps) || r.steps[inner.taken].name == "" {
		return []place{inner}
	}
	return r.locate(how.rules, inner)
}

// isUsed reports whether a rule that holds for only some blocks of its name may hold for one of these.
func (r *reference) isUsed(how *rule, blocks []*item) bool {
	if len(blocks) == 0 {
		blocks = []*item{{body: &body{}}}
	}
	return how.when == nil || slices.ContainsFunc(blocks, func(it *item) bool {
		return how.when(site{conversion: r.conversion, body: it.body}) != expr.False
	})
}

// enterElement goes on to the element of a map or list that the old block at the position became.
func (r *reference) enterElement(at *place, position expr.Expr) bool {
	switch at.shape.Form {
	case tfschema.List, tfschema.Blocks:
		at.path += "[" + position + "]"
	case tfschema.Map:
		at.key = at.rule.slot(site{conversion: r.conversion, body: at.body, key: position, position: func() expr.Expr { return position }})
		switch {
		case at.key != expr.Null && (at.key.IsConstant() || !position.IsConstant()):
			at.path += "[" + at.key + "]"
		case r.inPath:
			return false
		default:
			at.key = "keys(" + at.path + ")[" + position + "]"
			at.path = "values(" + at.path + ")[" + position + "]"
			r.caveat = "the position now counts in the order of the slots' names; better use the slot as the key"
		}
	}
	return true
}

// paths returns the attributes that the place covers, as ignore_changes names them.
func (p place) paths(root *tfschema.Shape) (paths []string) {
	add := func(at place) {
		if at.shape != nil && !at.shape.ReadOnly {
			paths = append(paths, strings.TrimPrefix(string(at.path), string(instance)+"."))
		}
	}
	own := p
	if !p.inside {
		own = p.target(p.rule.to, root)
	}
	if p.rule.to != "" {
		if !p.inside && p.rule.slot != nil && p.rule.nesting == oneBlock {
			own.path += "[" + p.rule.slot(site{}) + "]"
		}
		if !p.rule.amends {
			add(own)
		}
	}
	for _, also := range p.rule.also {
		add(p.target(also, root))
	}
	for _, nested := range p.rule.rules {
		if p.rule.to == "" || p.inside && p.rule.amends || strings.HasPrefix(nested.to, "/") {
			own.rule, own.inside = nested, false
			paths = append(paths, own.paths(root)...)
		}
	}
	return paths
}

// resolve converts the reference, or reports that it cannot.
func (r *reference) resolve() bool {
	for _, found := range r.locate(r.mapping.rules, place{path: instance, body: r.old, shape: r.root.shape}) {
		if r.taken = found.taken; found.rule.idiom != nil && found.rule.idiom(r) {
			return true
		}
		if r.result = r.oldValue(found); r.result != "" {
			if found.rule.caveat != "" {
				r.caveat = found.rule.caveat
			}
			return true
		}
	}
	// An argument that is gone still has the value that it was given.
	given, ok := r.givenValue(r.steps[0].name)
	r.result, r.taken = given, 1
	return ok
}

// givenValue returns the expression of an old argument, if it means the same where the reference stands.
func (r *reference) givenValue(name string) (expr.Expr, bool) {
	given := r.old.argument(name)
	if given == nil {
		return expr.Null, false
	}
	return given.value, given.value.IsConstant() || r.inItself || r.inModule && !perInstance.MatchString(string(given.value))
}

var perInstance = regexp.MustCompile(`\b(each|count)\.`)

// oldValue returns an expression that has the shape and the meaning of the old attribute, or "".
func (r *reference) oldValue(at place) expr.Expr {
	how := at.rule
	if how.read != "" {
		return expr.Splice(how.read, at.path, at.key, instance)
	}
	if at.inside {
		return r.oldObject(at)
	}
	own := at.target(how.to, r.root.shape)
	switch {
	case own.shape == nil || how.nesting == notNested && how.to == "":
		return ""
	case how.nesting == notNested && how.back != "":
		return expr.Splice(how.back, own.path)
	case how.nesting == notNested:
		return own.path
	case how.to == "":
		return wrapIf(how.nesting == oneBlock, "[@]", r.oldObject(own))
	}
	source, name := own.path, expr.Expr(how.from)
	if own.path, own.key = name, name+"_key"; how.slot != nil && how.nesting == oneBlock {
		own.path, own.key = source+"["+how.slot(site{})+"]", how.slot(site{})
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

func (r *reference) oldObject(at place) expr.Expr {
	var fields []string
	seen, only := map[string]bool{}, ""
	if at.taken == len(r.steps) {
		only, r.only = r.only, ""
	}
	for _, nested := range at.rule.rules {
		if nested.from == "" || seen[nested.from] || only != "" && nested.from != only {
			continue
		}
		field := at
		field.rule, field.inside = nested, false
		value := r.oldValue(field)
		// One field that cannot be had, such as a limit of a disk without limits, must not fail them all.
		if _, isPlain := value.Syntax().(*hclsyntax.ScopeTraversalExpr); value != "" && nested.nesting == notNested && (!isPlain || strings.Contains(nested.to, ".")) {
			value = expr.Splice("try(@, null)", value)
		}
		if value != "" {
			fields, seen[nested.from] = append(fields, nested.from+" = "+string(value)), true
		}
	}
	if fields == nil {
		return ""
	}
	r.caveat = "the old shape of " + at.rule.from + " is rebuilt here; better read the new attributes"
	return expr.Expr("{ " + strings.Join(fields, ", ") + " }")
}
