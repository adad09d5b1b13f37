package convert

import (
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"

	"terraform.local/pve/proxmox/internal/tool/migrate/expr"
	"terraform.local/pve/proxmox/internal/tool/tfconfig"
)

// An Item is an argument or a block of the old configuration.
type Item struct {
	Name   string
	line   int
	syntax hclsyntax.Node
	comments

	Value expr.Expr // of an argument

	body    *body // of a block
	clauses scope
	key     expr.Expr // of an element of a map

	// used means that a rule matched the name, applied that a rule converted the block.
	used, applied bool
}

// comments surround an item or a node.
type comments struct {
	blankAbove   bool
	above, below []string
	beside       string
}

type body struct {
	Items   []*Item
	closing []string
}

func (b *body) argument(name string) *Item {
	if i := slices.IndexFunc(b.Items, func(it *Item) bool { return it.Name == name && it.body == nil }); i >= 0 {
		return b.Items[i]
	}
	return nil
}

func (b *body) blocks(name string) []*Item {
	return slices.DeleteFunc(slices.Clone(b.Items), func(it *Item) bool { return it.Name != name || it.body == nil })
}

// An iterator is what the name of a dynamic block stands for in its content.
type iterator struct {
	name       string
	key, value expr.Expr
}

// reader turns one top-level block into items.
type reader struct {
	file   *tfconfig.File
	Facts  Facts
	unread []hcl.Range
	loops  int
}

func commentsIn(text string, start hcl.Pos) (ranges []hcl.Range) {
	tokens, _ := hclsyntax.LexConfig([]byte(text), "", start)
	for _, token := range tokens {
		if token.Type == hclsyntax.TokenComment {
			ranges = append(ranges, token.Range)
		}
	}
	return ranges
}

func commentTexts(text string) (texts []string) {
	for _, at := range commentsIn(text, hcl.InitialPos) {
		texts = append(texts, strings.TrimSpace(text[at.Start.Byte:at.End.Byte]))
	}
	return texts
}

func (r *reader) text(at hcl.Range) string { return unixLines(r.file.Text(at)) }

func unixLines(text string) string { return strings.ReplaceAll(text, "\r\n", "\n") }

// commentsBefore consumes the comments that start before the position.
func (r *reader) commentsBefore(end hcl.Pos) (texts []string) {
	for len(r.unread) > 0 && r.unread[0].Start.Byte < end.Byte {
		texts, r.unread = append(texts, strings.TrimSpace(r.text(r.unread[0]))), r.unread[1:]
	}
	return texts
}

func (r *reader) readBody(block *hclsyntax.Block, iterators []iterator) *body {
	var nodes []hclsyntax.Node
	for _, attribute := range block.Body.Attributes {
		nodes = append(nodes, attribute)
	}
	for _, nested := range block.Body.Blocks {
		nodes = append(nodes, nested)
	}
	slices.SortFunc(nodes, func(a, b hclsyntax.Node) int { return a.Range().Start.Byte - b.Range().Start.Byte })

	read, lastLine := &body{}, block.OpenBraceRange.End.Line
	for _, node := range nodes {
		at := node.Range()
		it := &Item{line: at.Start.Line, syntax: node}
		firstLine := at.Start.Line
		if len(r.unread) > 0 {
			firstLine = min(firstLine, r.unread[0].Start.Line)
		}
		it.blankAbove, it.above = firstLine > lastLine+1, r.commentsBefore(at.Start)
		switch node := node.(type) {
		case *hclsyntax.Attribute:
			it.Name, it.Value = node.Name, r.expression(node.Expr, iterators)
		case *hclsyntax.Block:
			r.readNested(it, node, iterators)
		}
		r.commentsBefore(at.End)
		if len(r.unread) > 0 && r.unread[0].Start.Line == at.End.Line && r.unread[0].Start.Byte < block.CloseBraceRange.Start.Byte {
			it.beside = r.commentsBefore(r.unread[0].End)[0]
		}
		read.Items, lastLine = append(read.Items, it), at.End.Line
	}
	read.closing = r.commentsBefore(block.CloseBraceRange.Start)
	return read
}

func (r *reader) readNested(it *Item, block *hclsyntax.Block, iterators []iterator) {
	it.Name = block.Type
	if name, forEach, content, ok := tfconfig.Dynamic(block); ok {
		var inner iterator
		it.Name = block.Labels[0]
		it.above = append(it.above, r.commentsBefore(forEach.Range().Start)...)
		it.clauses, inner = r.iterate(name, r.expression(forEach, iterators))
		block, iterators = content, append(slices.Clip(iterators), inner)
	}
	it.body = r.readBody(block, iterators)
}

// longestInlined is the length up to which an element is written in its iterator's place. Nested blocks could double it.
const longestInlined = 10_000

// iterate reads a for_each. The idiom `condition ? [value] : []` needs no loop.
func (r *reader) iterate(name string, over expr.Expr) (scope, iterator) {
	condition, yes, no, ok := over.Branches()
	if !ok {
		condition, yes, no = expr.True, over, "[]"
	}
	if items, ok := yes.Items(); ok && len(items) == 0 {
		condition, yes, no = expr.Not(condition), no, yes
	}
	none, isTuple := no.Items()
	if items, _ := yes.Items(); len(items) == 1 && len(items[0]) <= longestInlined && isTuple && len(none) == 0 {
		return scope{}.when(condition), iterator{name, "0", items[0]}
	}
	r.loops++
	loop := clause{forEach: over, iterator: name, id: r.loops, overList: r.Facts.isList(over)}
	return scope{loop}, iterator{name, loop.key(), loop.value()}
}

// expression returns an expression's text, with each iterator replaced by what it stands for.
func (r *reader) expression(e hclsyntax.Expression, iterators []iterator) expr.Expr {
	var changes edits
	for _, traversal := range e.Variables() {
		for _, it := range slices.Backward(iterators) {
			if it.name != traversal.RootName() {
				continue
			}
			at, value := traversal[0].SourceRange(), expr.Splice("{ key = @, value = @2 }", it.key, it.value)
			if len(traversal) > 1 {
				if part, ok := map[string]expr.Expr{"key": it.key, "value": it.value}[tfconfig.StepName(traversal[1])]; ok {
					at, value = hcl.RangeBetween(at, traversal[1].SourceRange()), part
				}
			}
			changes.replace(at, value.Operand())
			break
		}
	}
	return expr.Expr(unixLines(changes.applyIn(r.file, e.Range())))
}

// asBlocks reads an argument that holds objects as if they were nested blocks.
func (r *reader) asBlocks(it *Item, how *Rule) []*Item {
	block := func(clauses scope, key, object expr.Expr) *Item {
		if condition, yes, no, ok := object.Branches(); ok && no == expr.Null {
			clauses, object = clauses.when(condition), yes
		} else if how.nesting == oneObject && r.Facts.mayBeNull(object) {
			clauses = clauses.when(expr.Fill("@ != null", object))
		}
		return &Item{Name: it.Name, line: it.line, syntax: it.syntax, clauses: clauses, key: key, body: objectBody(it, object, how.Rules)}
	}
	var blocks []*Item
	items, isTuple := it.Value.Items()
	constructor, isObject := it.Value.Syntax().(*hclsyntax.ObjectConsExpr)
	switch {
	case it.Value == expr.Null:
	case how.nesting == oneObject:
		blocks = append(blocks, block(nil, "", it.Value))
	case isTuple:
		for _, object := range items {
			blocks = append(blocks, block(nil, "", object))
		}
	case isObject:
		for _, field := range constructor.Items {
			key := it.Value.Part(field.KeyExpr)
			if name := tfconfig.Literal(field.KeyExpr); name != "" {
				key = expr.Quote(name)
			}
			blocks = append(blocks, block(nil, key, it.Value.Part(field.ValueExpr)))
		}
	default:
		clauses, element := r.iterate(it.Name, it.Value)
		if r.Facts.mayBeNull(it.Value) {
			clauses = append(scope{}.when(expr.Fill("@ != null", it.Value)), clauses...)
		}
		blocks = append(blocks, block(clauses, element.key, element.value))
	}
	if blocks != nil {
		blocks[0].comments = it.comments
	}
	return blocks
}

// objectBody returns an object's fields as items. Unless it is a literal, each rule's field is read with try().
func objectBody(of *Item, object expr.Expr, rules Rules) *body {
	read := &body{}
	add := func(name string, value expr.Expr) {
		if read.argument(name) == nil {
			read.Items = append(read.Items, &Item{Name: name, line: of.line, Value: value})
		}
	}
	constructor, ok := object.Syntax().(*hclsyntax.ObjectConsExpr)
	if ok && !slices.ContainsFunc(constructor.Items, func(field hclsyntax.ObjectConsItem) bool { return tfconfig.Literal(field.KeyExpr) == "" }) {
		for _, field := range constructor.Items {
			add(tfconfig.Literal(field.KeyExpr), object.Part(field.ValueExpr))
		}
		return read
	}
	for _, r := range rules {
		if !r.ReadOnly {
			add(r.From, expr.Splice("try(@."+r.From+", null)", object))
		}
	}
	return read
}

func (it *Item) markDone() {
	if it.applied = true; it.body != nil {
		it.body.markUsed()
	}
}

func (b *body) markUsed() {
	for _, it := range b.Items {
		it.used = true
	}
}
