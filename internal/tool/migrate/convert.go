package migrate

import (
	"fmt"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"

	"terraform.local/pve/proxmox/internal/tool/migrate/expr"
	"terraform.local/pve/proxmox/internal/tool/tfschema"
)

// conversion turns one old top-level block into a new one.
type conversion struct {
	*reader
	*subject
	old     *body
	root    *node
	isClone expr.Expr
	// unenforced holds what is to be added to ignore_changes.
	unenforced []string

	// waiting holds remarks until the next node is written, and last is the latest one.
	waiting remarks
	last    *node
}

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

// newConversion reads the subject's block.
func newConversion(of *subject) *conversion {
	c := &conversion{subject: of, reader: newReader(of.source, of.block, of.module.facts), isClone: expr.False}
	c.old = c.reader.body(of.block, nil)
	c.root = &node{shape: tfschema.Of(of.mapping.block, of.mapping.to), form: tfschema.Block}
	if of.mapping.isClone != nil {
		c.isClone = of.mapping.isClone(c.top())
	}
	return c
}

// run returns the new block's braces and what is between them.
func (c *conversion) run() string {
	top := c.top()
	top.convertItems(c.mapping.rules)
	if c.mapping.after != nil {
		c.mapping.after(top)
	}
	top.finishLifecycle()
	if closing := append(c.waiting.above, c.old.closing...); closing != nil {
		c.root.children = append(c.root.children, &node{verbatim: strings.Join(closing, "\n"), remarks: remarks{gap: c.waiting.gap}})
	}
	c.waiting = remarks{}
	if !c.source.IsOverride() {
		written := len(c.root.children)
		top.writeFallbacks(c.mapping.rules)
		c.groupDefaults(written)
	}
	return c.withLostComments(c.root.braces(nil))
}

// groupDefaults heads the nodes from the index on, and moves them above lifecycle and the like.
func (c *conversion) groupDefaults(from int) {
	children := c.root.children
	if from == len(children) {
		return
	}
	children[from].gap, children[from].above = true, []string{"# " + c.peer.name + "'s defaults, so that a rebuild gives the same."}
	meta := from
	for meta > 0 && children[meta-1].verbatim != "" && children[meta-1].name != "" {
		meta--
		children[meta].gap = true
	}
	c.root.children = slices.Concat(children[:meta], children[from:], children[meta:from])
}

// withLostComments adds the comments that were inside an expression which has been worked out.
func (c *conversion) withLostComments(text string) string {
	kept := map[string]bool{}
	for _, at := range commentsIn(text, hcl.InitialPos) {
		kept[strings.TrimSpace(text[at.Start.Byte:at.End.Byte])] = true
	}
	var lost []string
	for _, at := range commentsIn(c.source.Text(c.block.Range()), c.block.Range().Start) {
		if comment := strings.TrimSpace(c.text(at)); !kept[comment] && !strings.Contains(text, comment) {
			lost = append(lost, comment)
		}
	}
	if lost == nil {
		return text
	}
	return strings.TrimRight(strings.TrimSuffix(text, "}"), "\n") + "\n" + strings.Join(lost, "\n") + "\n}"
}

func (s site) convertItems(rules []*rule) {
	earlier := map[string][]*item{}
	for _, it := range s.body.items {
		s.item = it
		s.waiting.gap = s.waiting.gap || it.gap
		s.waiting.above, s.waiting.beside = append(s.waiting.above, it.above...), it.beside
		// A block that several rules convert has its comments once.
		it.remarks = remarks{}
		if s.body == s.old && s.copyMeta() {
			it.used = true
			continue
		}
		blocks := []*item{it}
		for _, r := range rules {
			switch {
			case r.from != it.name || r.readOnly:
				continue
			case r.nesting != notNested && it.body == nil && (it.used || it.value.IsString()):
				// An argument and a block share the name in different versions.
				continue
			case r.nesting != notNested:
				if blocks[0].body == nil {
					blocks = s.asBlocks(it, r)
				}
				for i, nested := range blocks {
					s.convertBlock(r, nested, func() expr.Expr { return positionOf(nested, slices.Concat(earlier[it.name], blocks[:i])) })
				}
			case it.body != nil && r.advice == "" && r.obsolete == "":
				continue
			default:
				s.convertArgument(r)
			}
			if it.used = true; blocks == nil {
				break
			}
		}
		if !it.used && !s.shared {
			s.reportUnknown()
		}
		for _, nested := range blocks {
			earlier[it.name] = append(earlier[it.name], nested)
			if nested.body != nil && nested.applied {
				s.enter(nested).reportUnused()
			} else if nested.body != nil {
				s.dropped("it is turned off")
			}
		}
		if s.waiting.beside != "" {
			s.waiting.above, s.waiting.beside = append(s.waiting.above, s.waiting.beside), ""
		}
	}
}

// positionOf returns the position that a block has among those of its name.
func positionOf(it *item, earlier []*item) expr.Expr {
	fixed, variable := 0, expr.Expr("0")
	for _, other := range earlier {
		if len(other.clauses) == 0 {
			fixed++
		} else {
			variable = expr.Sum(variable, other.clauses.size())
		}
	}
	if i := slices.IndexFunc(it.clauses, clause.isLoop); i >= 0 {
		variable = expr.Sum(variable, it.clauses[i].position())
	}
	return expr.Sum(variable, expr.Number(fixed))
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

func (s site) reportUnused() {
	for _, it := range s.body.items {
		if s.item = it; !it.used {
			s.reportUnknown()
		}
	}
}

func (s site) reportUnknown() {
	s.item.used = true
	s.unconverted(fmt.Sprintf("is not known from %s %s; look for its like in the documentation of %s", s.peer.name, s.peer.covers, s.mapping.to))
}

func (s site) convertBlock(r *rule, it *item, position func() expr.Expr) {
	s = s.enter(it)
	if s.position, s.shared = position, s.shared || r.when != nil; r.when != nil {
		s = s.only(r.when(s))
	}
	if s.scope.never() {
		return
	}
	if it.applied = true; r.lenient {
		it.body.useAll()
	}
	if r.custom != nil {
		for _, inner := range it.body.items {
			inner.used = slices.ContainsFunc(r.rules, func(known *rule) bool { return known.from == inner.name })
			s.waiting.above = append(s.waiting.above, inner.above...)
			if inner.beside != "" {
				s.waiting.above = append(s.waiting.above, inner.beside)
			}
		}
		r.custom(s)
		return
	}
	if r.to != "" && !s.open(r) {
		it.body.useAll()
		return
	}
	before := s.last
	s.convertItems(r.rules)
	s.writeFallbacks(r.rules)
	// The comments at the end of the block go below the last thing that came of it.
	if s.waiting.above = append(s.waiting.above, it.body.closing...); s.last != before {
		s.last.below, s.waiting.above = append(s.last.below, s.waiting.above...), nil
	}
}

// skip marks what is in a block as dealt with.
func (it *item) skip() {
	if it.applied = true; it.body != nil {
		it.body.useAll()
	}
}

func (b *body) useAll() {
	for _, it := range b.items {
		it.used = true
	}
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

func (s site) convertArgument(r *rule) {
	switch {
	case r.obsolete != "":
		s.dropped(r.obsolete)
		s.item.skip()
		return
	case r.advice != "":
		s.unconverted("has no counterpart; " + r.advice)
		return
	}
	value := s.item.value
	if f, ok := s.fallbackOf(r); ok && (s.facts.isOftenNull(value) || !f.likeOurs && s.facts.mayBeNull(value)) {
		value = s.orElse(value, f.value, f.on(s))
	}
	s.convertValue(r, value)
}

// orElse puts a default in the place of null, under a condition.
func (s site) orElse(value, byDefault, condition expr.Expr) expr.Expr {
	return expr.If(condition, value.Map(func(result expr.Expr) expr.Expr {
		switch {
		case result == expr.Null:
			return byDefault
		case !s.facts.mayBeNull(result):
			return result
		}
		return expr.Splice("coalesce(@, @2)", result, byDefault)
	}), value)
}

func (s site) convertValue(r *rule, value expr.Expr) {
	if r.when != nil {
		s = s.only(r.when(s))
	}
	switch {
	case s.scope.never():
		if s.item.syntax != nil && !isZero(value) {
			s.dropped("beside the other arguments it says nothing that " + s.mapping.to + " needs")
		}
	case r.custom != nil:
		it := *s.item
		it.value, s.item = value, &it
		r.custom(s)
	case r.to != "":
		s.set(r.to, s.facts.through(r.via, value))
	}
}

func (s site) fallbackOf(r *rule) (fallback, bool) {
	i := slices.IndexFunc(r.fallbacks, func(f fallback) bool { return s.version.within(f.since, f.until) })
	if i < 0 {
		return fallback{}, false
	}
	return r.fallbacks[i], true
}

// writeFallbacks writes the old defaults of what the body leaves out.
func (s site) writeFallbacks(rules []*rule) {
	for _, r := range rules {
		present := slices.ContainsFunc(s.body.items, func(it *item) bool {
			return it.name == r.from && len(it.clauses) == 0 && (it.body != nil || r.implied == nil)
		})
		s.item = &item{name: r.from, line: s.item.line, body: &body{}}
		if f, ok := s.fallbackOf(r); ok && !present {
			// A default only fills in for an argument that another rule writes to the same place.
			if written := s.at.find(r.to); written == nil || !written.isAlwaysSet(s.scope, f.likeOurs) {
				s.only(f.on(s)).convertValue(r, f.value)
			}
		} else if r.implied != nil && !present {
			s.only(r.implied(s)).convertBlock(r, s.item, nil)
		}
	}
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
	ok := !s.scope.never() && s.open(&rule{to: path, slot: func(site) expr.Expr { return key }})
	return s, ok
}

// remark gives the waiting remarks to a node.
func (c *conversion) remark(n *node) {
	n.gap, n.above = n.gap || c.waiting.gap, append(n.above, c.waiting.above...)
	if n.beside == "" {
		n.beside = c.waiting.beside
	} else if c.waiting.beside != "" {
		n.above = append(n.above, c.waiting.beside)
	}
	c.waiting, c.last = remarks{}, n
}

func (s site) dropped(reason string) {
	s.inform(s.item.line, fmt.Sprintf("left out %s: %s", s.item.name, reason))
}

// needsHand leaves a comment that the report points to.
func (s site) needsHand(text string) {
	comment := s.flag(s.item.line, text)
	s.waiting.above = append(s.waiting.above, "# "+comment)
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
	s.needsHand(s.item.name + " " + advice)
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
