package tfconfig

import (
	"fmt"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"
	"go.yaml.in/yaml/v3"
)

// DecodeYAML returns a document as the expression that would give the same value, with the places of its names.
// Every scalar becomes a string. An alias shares the expression of its anchor, so the result is no larger than the text.
func DecodeYAML(text string, at hcl.Range) (hclsyntax.Expression, error) {
	if len(text) > maxTextSize {
		return nil, PastLimit(at, "the YAML is larger than 1 MB; split it into several files")
	}
	var document yaml.Node
	if err := yaml.Unmarshal([]byte(text), &document); err != nil {
		return nil, fmt.Errorf("%s is not valid YAML: %w", at.Filename, err)
	}
	if len(document.Content) == 0 {
		return nil, nil
	}
	return yamlDocument{at, map[*yaml.Node]hclsyntax.Expression{}}.convert(document.Content[0]), nil
}

type yamlDocument struct {
	at      hcl.Range
	anchors map[*yaml.Node]hclsyntax.Expression
}

func (d yamlDocument) convert(node *yaml.Node) (e hclsyntax.Expression) {
	at := hcl.Range{Filename: d.at.Filename, Start: hcl.Pos{Line: d.at.Start.Line + node.Line - 1, Column: node.Column}}
	switch {
	case d.anchors[node.Alias] != nil:
		e = d.anchors[node.Alias]
	case node.Kind == yaml.MappingNode:
		e = d.mapping(node, at)
	case node.Kind == yaml.SequenceNode:
		list := &hclsyntax.TupleConsExpr{SrcRange: at}
		for _, item := range node.Content {
			list.Exprs = append(list.Exprs, d.convert(item))
		}
		e = list
	case node.Kind == yaml.ScalarNode && node.Tag != "!!null":
		e = stringAt(node.Value, at)
	default:
		e = &hclsyntax.LiteralValueExpr{Val: cty.NullVal(cty.DynamicPseudoType), SrcRange: at}
	}
	if node.Anchor != "" {
		d.anchors[node] = e
	}
	return e
}

func (d yamlDocument) mapping(node *yaml.Node, at hcl.Range) hclsyntax.Expression {
	object := &hclsyntax.ObjectConsExpr{SrcRange: at}
	var merged []hclsyntax.Expression
	for i := 0; i+1 < len(node.Content); i += 2 {
		key, value := d.convert(node.Content[i]), d.convert(node.Content[i+1])
		if node.Content[i].Tag != "!!merge" {
			object.Items = append(object.Items, hclsyntax.ObjectConsItem{KeyExpr: key, ValueExpr: value})
		} else if list, ok := value.(*hclsyntax.TupleConsExpr); ok {
			merged = append(merged, list.Exprs...)
		} else {
			merged = append(merged, value)
		}
	}
	if merged == nil {
		return object
	}
	return &hclsyntax.FunctionCallExpr{Name: "merge", Args: append(merged, object)}
}
