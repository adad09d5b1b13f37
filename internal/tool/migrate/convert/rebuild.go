package convert

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2/hclsyntax"

	"terraform.local/pve/proxmox/internal/tool/migrate/expr"
	"terraform.local/pve/proxmox/internal/tool/tfschema"
)

// resolve sets Result, and reports whether it could.
func (r *Reference) resolve() bool {
	places := r.locate(r.mapping.Rules, place{path: Instance, body: r.old, bodies: []*body{r.old}, shape: r.root.shape})
	for _, found := range places {
		if len(places) > 1 && r.isOtherVersion(found) {
			continue
		}
		if r.Used, r.holds = found.used, nil; found.rule.onReference != nil && found.rule.onReference(r) {
			return true
		}
		if r.Result = r.oldValue(found); r.Result == "" {
			continue
		}
		if r.holds = r.holds.with(found.doubts...); found.rule.caveat != "" {
			r.Doubt(OtherValue, found.rule.caveat)
		}
		if r.user.addressOnly {
			r.Result = onlyAttribute(r.Result, found.from)
		} else if found.rule.nesting == manyBlocks && !found.inside && strings.HasPrefix(string(r.Result), "[for") {
			// A tuple in place of a list would replace a terraform_data.
			r.Result = "tolist(" + r.Result + ")"
		}
		return true
	}
	// An argument that is gone still has the value that it was given.
	given, ok := r.GivenValue(r.Steps[0].Name)
	r.Result, r.Used, r.holds = given, 1, nil
	return ok
}

// isOtherVersion reports whether the rule is for an argument that another version of the peer has in place of a block.
func (r *Reference) isOtherVersion(at place) bool {
	return at.used == 1 && at.rule.nesting == notNested && (len(at.blocks()) > 0 || len(r.Steps) > 2)
}

// onlyAttribute returns the one attribute that a value is made of, for where only an address may stand.
func onlyAttribute(value expr.Expr, name string) expr.Expr {
	var read []expr.Expr
	for _, traversal := range value.Syntax().Variables() {
		read = append(read, value[traversal.SourceRange().Start.Byte:traversal.SourceRange().End.Byte])
	}
	if read = slices.Compact(read); len(read) == 1 {
		return read[0]
	} else if name == "id" {
		return Instance + ".id"
	}
	return value
}

// GivenValue returns an old argument's expression, and whether it is valid where the reference is.
func (r *Reference) GivenValue(name string) (expr.Expr, bool) {
	given := r.old.argument(name)
	if given == nil {
		return expr.Null, false
	}
	return given.Value, r.canRead(given.Value)
}

// canRead reports whether an expression of the old block can be copied to where the reference is. One that reads a
// converted resource cannot, because the copy would keep the old names.
func (r *Reference) canRead(given expr.Expr) bool {
	if strings.Contains(string(given), "pvetf__") || readsPeer.MatchString(string(given)) {
		return false
	}
	return given.IsConstant() || r.inItself || r.InModule && !PerInstance.MatchString(string(given))
}

var (
	// PerInstance matches a use of each or count.
	PerInstance = regexp.MustCompile(`\b(each|count)\.`)
	readsPeer   = regexp.MustCompile(`(^|[^.\w]|data\.|resource\.)proxmox_\w+\.`)
)

// inherited returns the doubt about devices that a clone has only from its template.
func (r *Reference) inherited(at place) []Doubt {
	if at.rule.nesting != manyBlocks || r.IsClone == expr.False || len(at.blocks()) > 0 || r.inIgnoreChanges {
		return nil
	}
	return []Doubt{{Text: fmt.Sprintf("%s holds only what the configuration names, and not what the clone inherits; name it there", at.rule.To)}}
}

// oldValue returns an expression that has the shape and the meaning of the old attribute, or "". It sets holds.
func (r *Reference) oldValue(at place) expr.Expr {
	r.holds = nil
	field := Attribute{Reference: r, at: at}
	if how := at.rule; how.Read != "" {
		field.Value = expr.Splice(how.Read, at.path, at.key, Instance)
		field.Path = onlyAttribute(field.Value, "")
	} else if at.inside {
		object := r.oldObject(at)
		// A reading is written for the list of blocks.
		if reading := r.mapping.Readings.of(at.from); reading != nil && object != "" {
			whole := r.holds
			r.holds = collectionOf(whole)
			reading(field)
			r.holds = whole
		}
		return object
	} else if own := at.target(how.To, r.root.shape); own.shape == nil {
		return ""
	} else if how.nesting != notNested {
		field.Value = r.oldList(at, own)
	} else if how.To != "" {
		field.Path, field.Value = own.path, wrapIf(how.toOld != "", how.toOld, own.path)
		if own.shape.Unreported && !field.Absent() && r.Top().Ignores(strings.Split(at.from, ".")...) && !r.user.addressOnly {
			return field.unrecorded()
		}
	}
	if reading := r.mapping.Readings.of(at.from); reading != nil && !r.user.addressOnly {
		return reading(field)
	}
	if at.optional && r.InTry && field.Path != "" && field.Value == field.Path && !r.user.addressOnly {
		// try() relies on the error of a missing block, which coalesce() gives for null.
		return expr.Splice("coalesce(@)", field.Path)
	}
	return field.Value
}

// unrecorded reads an attribute that stays null after the switch, because Proxmox does not report it and changes to it are ignored.
func (a Attribute) unrecorded() expr.Expr {
	if a.Path == Instance+".node" && a.root.shape.Find("current_node") != nil {
		return Instance + ".current_node"
	}
	a.Doubt(OtherValue, a.at.from+" is in ignore_changes, so the new resource never records it; read the value that it is given instead")
	return a.Value
}

// oldList rebuilds the list of a rule's blocks from their target.
func (r *Reference) oldList(at, own place) expr.Expr {
	how, blocks := at.rule, at.blocks()
	source, name := own.path, expr.Expr(how.From)
	own.bodies, own.optional = bodiesOf(blocks), false
	list, doubts := "[@]", r.inherited(at)
	switch {
	case how.To == "" && how.nesting == oneBlock:
		if len(blocks) == 0 {
			return "[]"
		}
		if len(blocks) < len(at.bodies) || slices.ContainsFunc(blocks, func(it *Item) bool { return len(it.clauses) > 0 }) {
			doubts = append(doubts, Doubt{Text: at.from + " now has an element even where there was no such block; read the new attributes"})
		}
	case how.To == "":
		list = "@"
	case how.Slot != nil && how.nesting == oneBlock:
		own.path, own.key, list = source+"["+how.Slot(Cursor{})+"]", how.Slot(Cursor{}), "try([@], [])"
	case own.shape.Form == tfschema.Map:
		own.path, own.key = name, name+"_key"
		slots, complete := r.slotsOf(at)
		if !complete {
			doubts = append(doubts, Doubt{Text: fmt.Sprintf("%s lacks the elements that are not in %s now; read the new attributes", at.from, how.To)})
		}
		switch {
		case slots == nil && len(blocks) > 0:
			doubts = append(doubts, Doubt{Kind: OtherOrder, Text: at.from + " is now in the order of the slots' names; go by slot"})
		case !slices.IsSorted(slots):
			own.path, list = source+"["+own.key+"]", fmt.Sprintf("[for %s in [%s] : @]", own.key, expr.List(slots, ", "))
		}
		if r.Several || !slices.ContainsFunc(blocks, func(it *Item) bool { return len(it.clauses) == 0 }) {
			source = "merge({}, " + source + ")" // it may be null
		}
		if own.path == name {
			list = fmt.Sprintf("[for %s, %s in %s : @]", own.key, name, source)
		}
	default:
		own.path, own.key = name, name+"_key"
		list = string(wrapIf(how.nesting == oneObject, "one(@)", expr.Expr(fmt.Sprintf("[for %s in %s[*] : @]", name, source))))
	}
	object := r.oldObject(own)
	if object == "" {
		return ""
	}
	if r.block.Type == "resource" && !(Attribute{Reference: r, at: at}).BlockHas(how.From) {
		r.holds = nil // there is no element to differ
	} else if how.nesting != oneObject {
		r.holds = collectionOf(r.holds)
	}
	r.holds = r.holds.with(doubts...)
	before, after, _ := strings.Cut(list, "@")
	return expr.Expr(before) + object + expr.Expr(after)
}

// slotsOf returns the slots of a rule's blocks in their old order. The list is empty if that is the order of the slots,
// and nil if it is not known. complete is false if some of the blocks went elsewhere.
func (r *Reference) slotsOf(at place) (slots []expr.Expr, complete bool) {
	slots, complete = []expr.Expr{}, true
	isShared := slices.ContainsFunc(r.mapping.Rules, func(other *Rule) bool { return other.From == at.from && other != at.rule })
	known, byPosition := true, true
	for i, it := range at.blocks() {
		position := expr.Number(i)
		if len(it.clauses) > 0 {
			position = "pvetf__position"
		}
		c := Cursor{conversion: r.conversion, Body: it.body, Key: position, Position: func() expr.Expr { return position }}
		if isShared && at.rule.when != nil && at.rule.when(c) != expr.True {
			complete = false
			continue
		}
		slot := at.rule.Slot(c)
		slots, known = append(slots, slot), known && len(it.clauses) == 0 && slot.IsConstant()
		byPosition = byPosition && (len(it.clauses) == 0 && slot.IsConstant() && strings.HasSuffix(string(slot), string(position)+`"`) || followsLoop.MatchString(string(slot)))
	}
	switch {
	case known:
		return slots, complete
	case byPosition:
		return []expr.Expr{}, complete
	}
	return nil, complete
}

var followsLoop = regexp.MustCompile(`^"[a-z]+\$\{pvetf__(position|\d+_key)\}"$`)

func wrapIf(wrap bool, template string, e expr.Expr) expr.Expr {
	if wrap && e != "" {
		return expr.Splice(template, e)
	}
	return e
}

// oldObject rebuilds one block with all of its fields. Those that nothing reads are removed later, by expr.Simplify.
func (r *Reference) oldObject(at place) expr.Expr {
	var fields []string
	holds := &resourceRefs{fields: map[string]*resourceRefs{}}
	at.optional = false
	for _, nested := range at.rule.Rules {
		if _, seen := holds.fields[nested.From]; seen || nested.From == "" {
			continue
		}
		value := r.oldValue(at.field(nested))
		if value == "" {
			continue
		}
		if nested.nesting == notNested && mayFail(value, nested) {
			value = expr.Splice("try(@, null)", value)
		}
		fields = append(fields, nested.From+" = "+string(value))
		holds.fields[nested.From], holds.element = r.holds, r.module.run.merge(holds.element, r.holds)
	}
	if fields == nil {
		return ""
	}
	r.holds = holds.with(Doubt{Kind: fewerFields, Text: at.from + " is rebuilt without some of its old fields; pick those that are needed"})
	return expr.Expr("{ " + strings.Join(fields, ", ") + " }")
}

// mayFail reports whether a field, such as a limit of a disk without limits, could fail the whole object.
func mayFail(value expr.Expr, how *Rule) bool {
	switch syntax := value.Syntax().(type) {
	case *hclsyntax.FunctionCallExpr:
		return syntax.Name != "try" && (!slices.Contains([]string{"coalesce", "lower"}, syntax.Name) || strings.Contains(how.To, "."))
	case *hclsyntax.ConditionalExpr:
		return strings.Contains(how.To, ".") || !strings.HasSuffix(string(value.Part(syntax.Condition)), " == null")
	case *hclsyntax.ScopeTraversalExpr, *hclsyntax.RelativeTraversalExpr:
		return strings.Contains(how.To, ".")
	}
	return !value.IsConstant()
}
