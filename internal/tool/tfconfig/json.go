package tfconfig

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"iter"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	hcljson "github.com/hashicorp/hcl/v2/json"
	"github.com/zclconf/go-cty/cty"
)

// DecodeJSON returns a document as the expression that would give the same value, with the places of its names.
func DecodeJSON(text string, at hcl.Range) (hclsyntax.Expression, error) {
	document, err := parseJSON(text, at)
	if err != nil {
		return nil, err
	}
	return fromJSON(document, stringAt), nil
}

func readJSON(path string) (hcl.Expression, error) {
	text, err := Read(path)
	if err != nil {
		return nil, err
	}
	return parseJSON(text, start(path))
}

func parseJSON(text string, at hcl.Range) (hcl.Expression, error) {
	source := []byte(strings.TrimPrefix(text, "\uFEFF"))
	// Only the standard parser limits nesting.
	if err := json.Unmarshal(source, new(json.RawMessage)); err != nil {
		return nil, fmt.Errorf("%s is not valid JSON: %w", at.Filename, err)
	}
	if err := checkJSONLimits(source, at); err != nil {
		return nil, err
	}
	document, diags := hcljson.ParseExpressionWithStartPos(source, at.Filename, at.Start)
	return document, syntaxError(diags)
}

// checkJSONLimits goes over a valid document.
func checkJSONLimits(source []byte, at hcl.Range) (err error) {
	decoder := json.NewDecoder(bytes.NewReader(source))
	decoder.UseNumber()
	for values := 1; err == nil; values++ {
		from := decoder.InputOffset()
		token, end := decoder.Token()
		at.Start.Line += bytes.Count(source[from:decoder.InputOffset()], []byte("\n"))
		switch number, isNumber := token.(json.Number); {
		case end != nil:
			return nil //nolint:nilerr // The document is valid, so this is its end.
		case values > maxJSONValues:
			err = PastLimit(at, "the JSON has more than %d names, values and brackets; split it into several files", maxJSONValues)
		case isNumber:
			err = checkNumber(number.String(), at)
		}
	}
	return err
}

// members yields the members of an object, or of each object in a list, without comments.
func members(e hcl.Expression) iter.Seq2[string, hcl.KeyValuePair] {
	return func(yield func(string, hcl.KeyValuePair) bool) {
		for _, object := range oneOrMany(e) {
			pairs, _ := hcl.ExprMap(object)
			for _, pair := range pairs {
				if key, _ := pair.Key.Value(nil); key.AsString() != "//" && !yield(key.AsString(), pair) {
					return
				}
			}
		}
	}
}

func oneOrMany(e hcl.Expression) []hcl.Expression {
	if e == nil {
		return nil
	}
	if items, diags := hcl.ExprList(e); !diags.HasErrors() {
		return items
	}
	return []hcl.Expression{e}
}

// fromJSON converts a value. What a string means depends on where it is, so ofString converts those.
func fromJSON(e hcl.Expression, ofString func(string, hcl.Range) hclsyntax.Expression) hclsyntax.Expression {
	if items, diags := hcl.ExprList(e); !diags.HasErrors() {
		list := &hclsyntax.TupleConsExpr{SrcRange: e.Range()}
		for _, item := range items {
			list.Exprs = append(list.Exprs, fromJSON(item, ofString))
		}
		return list
	}
	if _, diags := hcl.ExprMap(e); !diags.HasErrors() {
		object := &hclsyntax.ObjectConsExpr{SrcRange: e.Range()}
		for _, pair := range members(e) {
			object.Items = append(object.Items, hclsyntax.ObjectConsItem{KeyExpr: fromJSON(pair.Key, ofString), ValueExpr: fromJSON(pair.Value, ofString)})
		}
		return object
	}
	value, _ := e.Value(nil) // Without a context, a string is not a template.
	if value.Type() == cty.String {
		return ofString(value.AsString(), e.Range())
	}
	return &hclsyntax.LiteralValueExpr{Val: value, SrcRange: e.Range()}
}

// parseJSONFile reads a .tf.json file as if it had the native syntax. The result has no Source.
// A provider's own blocks become arguments, because only its schema tells the two apart.
func parseJSONFile(path string) (*File, error) {
	document, err := readJSON(path)
	file, code := &File{Path: path, Body: &hclsyntax.Body{}}, &embedded{}
	for name, pair := range members(document) {
		file.Body.Blocks = append(file.Body.Blocks, code.jsonBlocks(name, nil, labelCounts[name], pair.Value)...)
	}
	return file, cmp.Or(err, code.err)
}

func (c *embedded) jsonBlocks(blockType string, labels []string, labelCount int, e hcl.Expression) (blocks hclsyntax.Blocks) {
	if len(labels) < labelCount {
		for label, pair := range members(e) {
			blocks = append(blocks, c.jsonBlocks(blockType, append(labels[:len(labels):len(labels)], label), labelCount, pair.Value)...)
		}
		return blocks
	}
	for _, object := range oneOrMany(e) {
		body := &hclsyntax.Body{Attributes: hclsyntax.Attributes{}}
		for name, pair := range members(object) {
			ofString := c.template
			switch blockType + "." + name {
			case "resource.dynamic", "data.dynamic", "content.dynamic":
				body.Blocks = append(body.Blocks, c.jsonBlocks(name, nil, 1, pair.Value)...)
				continue
			case "dynamic.content", "terraform.required_providers":
				body.Blocks = append(body.Blocks, c.jsonBlocks(name, nil, 0, pair.Value)...)
				continue
			case "variable.type", "dynamic.iterator":
				ofString = c.expression
			case "variable.default":
				ofString = stringAt
			}
			body.Attributes[name] = &hclsyntax.Attribute{Name: name, Expr: fromJSON(pair.Value, ofString), SrcRange: pair.Key.Range()}
		}
		blocks = append(blocks, &hclsyntax.Block{Type: blockType, Labels: labels, Body: body, TypeRange: object.StartRange()})
	}
	return blocks
}
