package migrate

import (
	"fmt"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"

	"terraform.local/pve/proxmox/internal/tool/migrate/expr"
	"terraform.local/pve/proxmox/internal/tool/tfschema"
)

// A site is a place in the old block, and the place in the new one that it is written to.
type site struct {
	*conversion
	item     *item
	body     *body
	at       *node
	scope    scope
	key      expr.Expr
	position func() expr.Expr
	// shared is set if another rule may yet convert the same block.
	shared bool
}

func (c *conversion) top() site {
	return site{conversion: c, item: &item{line: c.block.Range().Start.Line}, body: c.old, at: c.root}
}

func (s site) enter(it *item) site {
	s.item, s.body = it, it.body
	for _, c := range it.clauses {
		s.scope = s.scope.within(c)
	}
	if it.key != "" {
		s.key = it.key
	}
	return s
}

func (s site) only(condition expr.Expr) site {
	s.scope = s.scope.only(condition)
	return s
}

// arg returns an argument of the body, or null.
func (s site) arg(name string) expr.Expr {
	if it := s.body.argument(name); it != nil {
		return it.value
	}
	return expr.Null
}

func (s site) argOr(name string, byDefault expr.Expr) expr.Expr {
	return s.orElse(s.arg(name), byDefault, expr.True)
}

func (s site) has(name string) bool {
	return slices.ContainsFunc(s.body.items, func(it *item) bool { return it.name == name })
}

// reach returns the node at a path. If the provider has none, it reports the item.
func (s site) reach(path string) *node {
	at := s.at
	if rest, fromRoot := strings.CutPrefix(path, "/"); fromRoot {
		at, path = s.root, rest
	}
	names := strings.Split(path, ".")
	if shape := at.shape.Find(names...); shape == nil || shape.ReadOnly {
		s.unconverted(fmt.Sprintf("has no counterpart, as %s has no %s; set it in Proxmox, where the provider leaves it alone", s.mapping.to, path))
		return nil
	}
	for _, name := range names {
		at = at.child(name)
		at.filled = append(at.filled, s.scope)
	}
	return at
}

// set writes a value, unless an earlier one is not null.
func (s site) set(path string, value expr.Expr) {
	if value == expr.Null || s.scope.never() {
		return
	}
	if target := s.reach(path); target != nil {
		target.options = append(target.options, option{value, s.scope, s.facts.mayBeNull(value)})
		s.remark(target)
	}
}

// setEntry writes a value under a key of a plain map.
func (s site) setEntry(path, key string, value expr.Expr) {
	if isZero(value) {
		return
	}
	if target := s.reach(path); target != nil {
		entry := &node{name: key, options: []option{{value: value, scope: s.scope}}}
		target.form, target.children = tfschema.Object, append(target.children, entry)
		s.remark(entry)
	}
}

// pin makes the block at the path exist here, and nowhere else that is not pinned.
func (s site) pin(path string) {
	if s.scope.never() {
		return
	}
	if target := s.reach(path); target != nil {
		target.opened = append(target.opened, s.scope)
		s.remark(target)
	}
}

// element moves the site into a new element of the map at the path.
func (s site) element(path string, key expr.Expr) (site, bool) {
	ok := !s.scope.never() && s.open(&rule{to: path, slot: fixed(key)})
	return s, ok
}

// open moves the site into the block or the new element that the rule names.
func (s *site) open(r *rule) bool {
	if r.slot != nil {
		if s.key = r.slot(*s); s.key == expr.Null {
			s.unconverted("does not say which slot it is in; add it to " + strings.TrimPrefix(r.to, "/") + " under its slot")
			return false
		}
	}
	target := s.reach(r.to)
	if target == nil {
		return false
	}
	if target.form == tfschema.Map || target.form == tfschema.List || target.form == tfschema.Blocks {
		element := &node{shape: target.shape, form: tfschema.Object, amends: r.amends}
		if r.slot != nil {
			element.key = s.key
		}
		if target.children == nil {
			target.gap, s.waiting.gap = target.gap || s.waiting.gap, false
		}
		target.children, target = append(target.children, element), element
	}
	target.opened = append(target.opened, s.scope)
	s.remark(target)
	s.at = target
	return true
}

func (s site) dropped(reason string) {
	s.note("left out " + s.item.name + ": " + reason)
}

// unconverted keeps the item as a comment. An empty value says nothing, so nothing is lost with it.
func (s site) unconverted(advice string) {
	s.item.skip()
	if _, isBlock := s.item.syntax.(*hclsyntax.Block); !isBlock && s.item.body == nil && isZero(s.item.value) {
		s.dropped("it is empty, and has no counterpart")
		return
	}
	if s.item.syntax == nil && s.item.value == "" {
		return
	}
	s.waiting.above = append(s.waiting.above, "# "+s.flag(s.item.line, s.item.name+" "+advice))
	text := s.item.name + " = " + string(s.item.value)
	if s.item.syntax != nil {
		at := s.item.syntax.Range()
		text = strings.ReplaceAll(s.text(at), "\n"+indentAt(s.source.Source, at.Start.Byte), "\n")
	}
	for line := range strings.SplitSeq(text, "\n") {
		s.waiting.above = append(s.waiting.above, strings.TrimRight("# "+line, " "))
	}
}

func isZero(e expr.Expr) bool {
	value, ok := e.Constant()
	if !ok {
		return false
	}
	return value.IsNull() || slices.ContainsFunc([]cty.Value{cty.False, cty.Zero, cty.StringVal(""), cty.EmptyTupleVal}, value.RawEquals)
}

// isSet is the condition that a string argument is neither null nor empty.
func (s site) isSet(name string) expr.Expr { return s.facts.isSet(s.arg(name)) }

// flagOr reads a boolean argument, which may be written as a string.
func (s site) flagOr(name string, byDefault expr.Expr) expr.Expr {
	return s.argOr(name, byDefault).Map(func(e expr.Expr) expr.Expr {
		if e.IsConstant() {
			return expr.Fill("tobool(@)", e)
		}
		return e
	})
}

// nested returns a cursor inside each nested block of the name.
func (s site) nested(name string) (all []site) {
	for _, it := range s.body.blocks(name) {
		all = append(all, s.enter(it))
	}
	return all
}

// isDynamic and inLoop report whether the block has a for_each, and whether that may give several.
func (s site) isDynamic() bool { return len(s.item.clauses) > 0 }
func (s site) inLoop() bool    { return s.item.clauses.hasLoop() }

// asMap returns a map with an entry for each instance of the block.
func (s site) asMap(key, value expr.Expr) expr.Expr {
	return s.item.clauses.gather(asMap, keyText(key, s.inLoop()), value)
}

// anyBlockHas reports whether a converted block of the type, in any module, contains the text.
func (s site) anyBlockHas(oldType, text string) bool {
	for _, m := range s.module.run.modules {
		for _, b := range m.subjects {
			if b.block.Labels[0] == oldType && strings.Contains(b.source.Text(b.block.Range()), text) {
				return true
			}
		}
	}
	return false
}

// ifSet limits what is written to when the current argument is neither null nor empty.
func (s site) ifSet() site { return s.only(s.facts.isSet(s.item.value)) }

// wrote reports whether the new block has something at a path.
func (s site) wrote(path ...string) bool {
	at := s.root
	for _, name := range path {
		if at = at.find(name); at == nil {
			return false
		}
	}
	return true
}

// note adds a line to the report that needs no action.
func (s site) note(text string) { s.inform(s.item.line, text) }

// todoAbove puts a comment for the user above a top-level attribute that is already written.
func (s site) todoAbove(name, text string) {
	at := s.root.find(name)
	at.above = append(at.above, "# "+s.flag(s.item.line, text))
}
