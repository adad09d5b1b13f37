package migrate

import (
	"fmt"
	"slices"

	"terraform.local/pve/proxmox/internal/tool/migrate/expr"
)

func (s site) convertItems(rules ruleList) {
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
		if !s.shared {
			s.reportIfUnused()
		}
		for _, nested := range blocks {
			earlier[it.name] = append(earlier[it.name], nested)
			if nested.body != nil && nested.applied {
				inner := s.enter(nested)
				for _, inner.item = range nested.body.items {
					inner.reportIfUnused()
				}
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

func (s site) reportIfUnused() {
	if !s.item.used {
		s.item.used = true
		s.unconverted(fmt.Sprintf("is not known from %s %s; look for its like in the documentation of %s", s.peer.name, s.peer.covers, s.mapping.to))
	}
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

func (s site) fallbackOf(r *rule) (fallback, bool) {
	i := slices.IndexFunc(r.fallbacks, func(f fallback) bool { return s.version.within(f.since, f.until) })
	if i < 0 {
		return fallback{}, false
	}
	return r.fallbacks[i], true
}

// writeFallbacks writes the old defaults of what the body leaves out.
func (s site) writeFallbacks(rules ruleList) {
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
