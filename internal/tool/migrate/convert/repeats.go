package convert

import (
	"cmp"
	"regexp"
	"slices"
	"sort"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"

	"terraform.local/pve/proxmox/internal/tool/migrate/expr"
	"terraform.local/pve/proxmox/internal/tool/tfconfig"
)

// A local is worth its name if it saves this many characters, over all copies but one.
const (
	leastSaved     = 55
	shortestNamed  = 40
	shortestRegexp = 16
)

// A repeat is an expression that the conversion wrote, with its copies.
type repeat struct {
	value expr.Expr
	// of is the block whose each or count the value reads, if it does.
	of repeatedBlock
	// argument is the old argument whose whole value this is, if there is one.
	argument string
}

// A position is an offset in a section.
type position struct{ section, offset int }

// A repeatedBlock is a block's position, with its count or for_each.
type repeatedBlock struct {
	position
	count, forEach expr.Expr
}

type copyOf struct {
	start, end int
	// above is the place for a local above its top-level block.
	above position
	// argument is the name that the value is written under.
	argument string
	// always is set if the copy is evaluated whenever the local would be.
	always bool
}

// nameRepeats moves each long expression that occurs several times into a local, above the first block that has it.
func (t *tidier) nameRepeats() {
	if t.old.IsOverride() || slices.Contains(t.Tests, t.old) {
		return
	}
	repeats, copies := t.findRepeats()
	// The longest come first, and take the shorter ones in them along.
	slices.SortStableFunc(repeats, func(a, b repeat) int { return len(b.value) - len(a.value) })
	var taken map[int][]bool
	changes, locals := map[int]edits{}, map[position][]string{}
	for _, r := range repeats {
		free := slices.DeleteFunc(copies[r], func(c copyOf) bool { return taken[c.above.section] != nil && taken[c.above.section][c.start] })
		if len(free) < 2 {
			continue
		}
		saved, isRegexp := (len(free)-1)*len(r.value), r.value.IsConstant()
		if isRegexp && len(free) < 3 || !isRegexp && saved < leastSaved ||
			!cannotFail(r.value.Syntax()) && !slices.ContainsFunc(free, func(c copyOf) bool { return c.always }) {
			continue
		}
		name := t.freeName(nameOf(r, free))
		value, use := r.asLocal()
		for _, c := range free {
			section := c.above.section
			changes[section] = append(changes[section], edit{c.start, c.end, "local." + name + use})
			marks := remembered(&taken, section, func() []bool { return make([]bool, len(t.sections[section])) })
			for i := c.start; i < c.end; i++ {
				marks[i] = true
			}
		}
		locals[free[0].above] = append(locals[free[0].above], name+" = "+string(value))
	}
	for at, lines := range locals {
		slices.Sort(lines)
		changes[at.section] = append(changes[at.section], edit{at.offset, at.offset, formatted("locals {\n" + strings.Join(lines, "\n") + "\n}\n\n")})
	}
	for section, all := range changes {
		t.edit(section, all)
	}
}

// aboveComments returns the start of the comment lines that belong to a block, or else of the block.
func aboveComments(source string, block *hclsyntax.Block) int {
	start := block.Range().Start.Byte
	for strings.HasSuffix(source[:start], "\n") {
		above := strings.LastIndexByte(source[:start-1], '\n') + 1
		if line := source[above:start]; !strings.HasPrefix(line, "#") && !strings.HasPrefix(line, "//") {
			break
		}
		start = above
	}
	return start
}

func (t *tidier) findRepeats() (repeats []repeat, copies map[repeat][]copyOf) {
	copies = map[repeat][]copyOf{}
	for section, text := range t.sections {
		file := parseSection(text)
		if file == nil {
			continue
		}
		for _, top := range file.Body.Blocks {
			if slices.Contains([]string{"resource", "data", "output", "locals", "module"}, top.Type) {
				t.eachCopy(file, top, position{section, aboveComments(file.Source, top)}, func(r repeat, c copyOf) {
					if copies[r] == nil {
						repeats = append(repeats, r)
					}
					copies[r] = append(copies[r], c)
				})
			}
		}
	}
	return repeats, copies
}

// eachCopy visits the expressions of a top-level block that a local could stand for.
func (t *tidier) eachCopy(file *tfconfig.File, top *hclsyntax.Block, above position, visit func(repeat, copyOf)) {
	given := func(name string) expr.Expr {
		if e := tfconfig.Argument(top.Body, name); e != nil {
			return expr.Expr(unixLines(file.Text(e.Range())))
		}
		return ""
	}
	own := repeatedBlock{above, given("count"), given("for_each")}
	eachArgument(top, nil, func(attribute *hclsyntax.Attribute, blocks []*hclsyntax.Block) {
		if slices.ContainsFunc(blocks, func(b *hclsyntax.Block) bool { return slices.Contains(metaBlocks, b.Type) }) {
			return
		}
		expr.Walk(attribute.Expr, func(part hclsyntax.Expression, around []hclsyntax.Expression) bool {
			if _, isLeaf := part.(*hclsyntax.AnonSymbolExpr); isLeaf {
				return false
			}
			r := repeat{value: expr.Expr(unixLines(file.Text(part.Range())))}
			// An old argument that was taken apart is copied into each part.
			byUser := t.byUser(r.value)
			if r.argument = t.arguments[squeezed(string(r.value))]; byUser && r.argument == "" || !isWorthAName(r.value, part, around) {
				return !byUser
			}
			for _, read := range part.Variables() {
				if name := read.RootName(); (name == "each" || name == "count") && isRepeated(top) {
					r.of = own
				} else if isBound(name, around, blocks) {
					return !byUser
				}
			}
			at := part.Range()
			if parentheses, ok := last(around).(*hclsyntax.ParenthesesExpr); ok {
				if _, isKey := last(around[:len(around)-1]).(*hclsyntax.ObjectConsKeyExpr); !isKey {
					at = parentheses.Range()
				}
			}
			always := (r.of == own || !isRepeated(top)) && (byUser || isAlwaysEvaluated(at, around, blocks))
			visit(r, copyOf{at.Start.Byte, at.End.Byte, above, argumentAt(at, around, attribute), always})
			return !byUser
		})
	})
}

func last(all []hclsyntax.Expression) hclsyntax.Expression {
	if len(all) == 0 {
		return nil
	}
	return all[len(all)-1]
}

func isWorthAName(text expr.Expr, part hclsyntax.Expression, around []hclsyntax.Expression) bool {
	if len(text) < shortestRegexp || strings.Contains(string(text), "\n") || strings.Contains(string(text), "/*") || slices.ContainsFunc(around, hasDirective) {
		return false
	}
	isConstant := func() bool { return len(part.Variables()) == 0 && text.IsConstant() } // most are spared the parsing
	switch part.(type) {
	case *hclsyntax.TemplateExpr:
		if !isConstant() {
			return len(text) >= shortestNamed && text[0] == '"'
		}
		call, ok := last(around).(*hclsyntax.FunctionCallExpr)
		return ok && strings.HasPrefix(call.Name, "regex") && call.Args[0] == part
	case *hclsyntax.FunctionCallExpr, *hclsyntax.ForExpr, *hclsyntax.ConditionalExpr, *hclsyntax.BinaryOpExpr:
		return len(text) >= shortestNamed && !isConstant()
	}
	return false
}

// hasDirective reports whether a string may have %{if} or %{for}, whose parts are no expressions as text.
func hasDirective(e hclsyntax.Expression) bool {
	template, ok := e.(*hclsyntax.TemplateExpr)
	return ok && slices.ContainsFunc(template.Parts, func(part hclsyntax.Expression) bool {
		switch part.(type) {
		case *hclsyntax.ConditionalExpr, *hclsyntax.TemplateJoinExpr:
			return true
		}
		return false
	})
}

// isBound reports whether a name means something only inside the loops and blocks.
func isBound(name string, around []hclsyntax.Expression, blocks []*hclsyntax.Block) bool {
	return name == "self" || name == "each" || name == "count" || slices.ContainsFunc(around, func(e hclsyntax.Expression) bool {
		loop, ok := e.(*hclsyntax.ForExpr)
		return ok && (loop.KeyVar == name || loop.ValVar == name)
	}) || slices.ContainsFunc(blocks, func(b *hclsyntax.Block) bool {
		iterator, _, _, _ := tfconfig.Dynamic(b)
		return iterator == name
	})
}

// isAlwaysEvaluated reports whether no condition, loop or try() shields a place from errors.
func isAlwaysEvaluated(at hcl.Range, around []hclsyntax.Expression, blocks []*hclsyntax.Block) bool {
	within := func(e hclsyntax.Expression) bool { return e.Range().ContainsOffset(at.Start.Byte) }
	return !slices.ContainsFunc(blocks, func(b *hclsyntax.Block) bool { return b.Type == "content" }) &&
		!slices.ContainsFunc(around, func(e hclsyntax.Expression) bool {
			switch e := e.(type) {
			case *hclsyntax.ConditionalExpr:
				return !within(e.Condition)
			case *hclsyntax.ForExpr:
				return !within(e.CollExpr)
			case *hclsyntax.BinaryOpExpr:
				return !within(e.LHS)
			case *hclsyntax.SplatExpr:
				return !within(e.Source)
			case *hclsyntax.FunctionCallExpr:
				return e.Name == "try" || e.Name == "can"
			}
			return false
		})
}

// cannotFail reports whether an expression has a value whatever the variables hold.
func cannotFail(e hclsyntax.Expression) bool {
	switch e := tfconfig.Unparen(e).(type) {
	case *hclsyntax.LiteralValueExpr:
		return true
	case *hclsyntax.TemplateExpr:
		return len(e.Variables()) == 0
	case *hclsyntax.ScopeTraversalExpr:
		return len(e.Traversal) == 2 && (e.Traversal.RootName() == "var" || e.Traversal.RootName() == "local")
	case *hclsyntax.FunctionCallExpr:
		return e.Name == "can" || e.Name == "try" && len(e.Args) > 0 && cannotFail(last(e.Args))
	case *hclsyntax.BinaryOpExpr:
		_, joinsTests := tfconfig.Unparen(e.LHS).(*hclsyntax.BinaryOpExpr)
		_, withTest := tfconfig.Unparen(e.RHS).(*hclsyntax.BinaryOpExpr)
		return (e.Op == hclsyntax.OpEqual || e.Op == hclsyntax.OpNotEqual || joinsTests && withTest) && cannotFail(e.LHS) && cannotFail(e.RHS)
	}
	return false
}

// argumentAt returns the name of the innermost field or argument around a place.
func argumentAt(at hcl.Range, around []hclsyntax.Expression, attribute *hclsyntax.Attribute) string {
	name := attribute.Name
	for _, e := range around {
		if object, ok := e.(*hclsyntax.ObjectConsExpr); ok {
			i := sort.Search(len(object.Items), func(i int) bool { return object.Items[i].ValueExpr.Range().End.Byte > at.Start.Byte })
			if i < len(object.Items) && object.Items[i].ValueExpr.Range().ContainsOffset(at.Start.Byte) {
				name = cmp.Or(tfconfig.Literal(object.Items[i].KeyExpr), name)
			}
		}
	}
	return name
}

// asLocal returns the local's value, and what follows its name where it is used. A value that differs by instance is
// a map or a list.
func (r repeat) asLocal() (value expr.Expr, use string) {
	if r.of == (repeatedBlock{}) {
		return r.value, ""
	}
	value = rebind(r.value, map[string]expr.Expr{"each.key": "each_key", "each.value": "each_value", "count.index": "count_index"})
	if r.of.count != "" {
		return expr.Splice("[for count_index in range(@) : ", r.of.count) + value + "]", "[count.index]"
	}
	return expr.Splice("{ for each_key, each_value in @ : each_key => ", r.of.forEach) + value + " }", "[each.key]"
}

var notInName = regexp.MustCompile(`[^A-Za-z0-9_]+`)

// nameOf names a repeat after the most specific thing that it reads.
func nameOf(r repeat, copies []copyOf) string {
	if r.argument != "" {
		return r.argument
	}
	if r.value.IsConstant() {
		if slices.ContainsFunc(copies, func(c copyOf) bool { return c.argument != copies[0].argument }) {
			return "shared_pattern"
		}
		return notInName.ReplaceAllString(copies[0].argument, "_") + "_pattern"
	}
	var words []string
	for _, read := range r.value.Syntax().Variables() {
		var names []string
		for _, step := range read[1:] {
			if name := tfconfig.StepName(step); !slices.Contains([]string{"", "value", "this"}, name) && !strings.HasPrefix(name, "proxmox_") {
				names = append(names, name)
			}
		}
		if len(names) >= len(words) {
			words = names
		}
	}
	name := cmp.Or(strings.Join(words[max(len(words)-2, 0):], "_"), copies[0].argument)
	switch text := string(r.value); {
	case strings.HasSuffix(strings.TrimSuffix(text, " : false"), ` != ""`):
		name += "_is_set"
	case strings.HasPrefix(text, "one("):
		name = "one_of_" + name
	}
	return strings.ToLower(notInName.ReplaceAllString(name, "_"))
}

// freeName returns a name that no local of the module has, and reserves it.
func (t *tidier) freeName(wanted string) string {
	name, number := numberedFrom(wanted, t.numbers[wanted], func(name string) bool {
		_, declared := t.declared["local."+name]
		return declared || slices.ContainsFunc(t.JSONFiles, func(path string) bool {
			return strings.Contains(remembered(&t.json, path, func() string {
				text, _ := tfconfig.Read(path) // it has been read before
				return text
			}), `"`+name+`"`)
		})
	})
	t.numbers[wanted] = number
	t.declared["local."+name] = declaration{}
	return name
}
