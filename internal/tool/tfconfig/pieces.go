package tfconfig

import (
	"bytes"
	"maps"
	"slices"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
)

// A piece is a run of whole items at the start of what is left of a body, an object or a tuple. The parser holds all the
// tokens that it is given, so a large file is given to it in pieces.
type piece struct {
	container
	// owner is the offset of the bracket that the items are in, or -1.
	owner int
	start hcl.Pos
	end   int
}

// parseInPieces returns the file's body without its pieces, and hands each of these to a function.
func parseInPieces(path, text string, parsed func(owner int, items hclsyntax.Node)) (*hclsyntax.Body, error) {
	source := []byte(text)
	pieces, err := surveyFile(path, source)
	if err != nil {
		return nil, err
	}
	for _, p := range pieces {
		items, err := p.parse(path, source)
		if err != nil {
			return nil, err
		}
		parsed(p.owner, items)
		blank(source[p.start.Byte:p.end])
	}
	return parseBody(source, path, hcl.InitialPos)
}

func parseBody(source []byte, path string, start hcl.Pos) (*hclsyntax.Body, error) {
	file, diags := hclsyntax.ParseConfig(source, path, start)
	return file.Body.(*hclsyntax.Body), syntaxError(diags)
}

func (p piece) parse(path string, source []byte) (hclsyntax.Node, error) {
	items := source[p.start.Byte:p.end]
	if p.container == inBody {
		return parseBody(items, path, p.start)
	}
	brackets := []byte("{}")
	if p.container == inTuple {
		brackets = []byte("[]")
	}
	start := hcl.Pos{Line: p.start.Line, Column: p.start.Column - 1, Byte: p.start.Byte - 1}
	e, diags := hclsyntax.ParseExpression(slices.Concat(brackets[:1], items, brackets[1:]), path, start)
	return e, syntaxError(diags)
}

// blank overwrites a text with next to no tokens, and leaves what follows it on its line and at its offset.
func blank(text []byte) {
	last := bytes.LastIndexByte(text, '\n')
	lines := bytes.Repeat([]byte("\n"), bytes.Count(text[:max(last, 0)], []byte("\n")))
	if comment := slices.Concat([]byte("/*"), lines, []byte("*/")); len(comment) <= last {
		lines = comment
	}
	copy(text, bytes.Repeat([]byte(" "), len(text)))
	if last >= 0 {
		copy(text, lines)
		text[last] = '\n'
	}
}

// parsedPieces holds the items of pieces by their owner.
type parsedPieces map[int][]hclsyntax.Node

func (p parsedPieces) add(owner int, items hclsyntax.Node) { p[owner] = append(p[owner], items) }

// putInto puts the items back before those that were left in their owners.
func (p parsedPieces) putInto(root *hclsyntax.Body) {
	if len(p) == 0 {
		return
	}
	p.putIntoBody(root, -1)
	_ = hclsyntax.VisitAll(root, func(node hclsyntax.Node) hcl.Diagnostics {
		switch node := node.(type) {
		case *hclsyntax.Block:
			p.putIntoBody(node.Body, node.OpenBraceRange.Start.Byte)
		case *hclsyntax.ObjectConsExpr:
			var items []hclsyntax.ObjectConsItem
			for _, piece := range p[node.OpenRange.Start.Byte] {
				items = append(items, piece.(*hclsyntax.ObjectConsExpr).Items...)
			}
			node.Items = slices.Insert(node.Items, 0, items...)
		case *hclsyntax.TupleConsExpr:
			var items []hclsyntax.Expression
			for _, piece := range p[node.OpenRange.Start.Byte] {
				items = append(items, piece.(*hclsyntax.TupleConsExpr).Exprs...)
			}
			node.Exprs = slices.Insert(node.Exprs, 0, items...)
		}
		return nil
	})
}

// putIntoBody leaves it to the CLI to report an argument that two pieces set.
func (p parsedPieces) putIntoBody(body *hclsyntax.Body, owner int) {
	var blocks hclsyntax.Blocks
	for _, piece := range p[owner] {
		blocks = append(blocks, piece.(*hclsyntax.Body).Blocks...)
		maps.Copy(body.Attributes, piece.(*hclsyntax.Body).Attributes)
	}
	body.Blocks = slices.Insert(body.Blocks, 0, blocks...)
}
