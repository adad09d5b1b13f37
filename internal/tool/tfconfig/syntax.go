package tfconfig

import (
	"maps"
	"slices"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"
)

// Attributes returns a body's arguments in the order in which they are written.
func Attributes(body *hclsyntax.Body) []*hclsyntax.Attribute {
	return slices.SortedFunc(maps.Values(body.Attributes), func(a, b *hclsyntax.Attribute) int {
		return a.SrcRange.Start.Byte - b.SrcRange.Start.Byte
	})
}

// Argument returns the expression of a body's argument, or nil.
func Argument(body *hclsyntax.Body, name string) hclsyntax.Expression {
	if attribute := body.Attributes[name]; attribute != nil {
		return attribute.Expr
	}
	return nil
}

// Unparen returns the expression inside any parentheses.
func Unparen(e hclsyntax.Expression) hclsyntax.Expression {
	if wrapped, ok := e.(*hclsyntax.ParenthesesExpr); ok {
		return Unparen(wrapped.Expression)
	}
	return e
}

// Literal returns the text of a constant string or an object's bare key, or "".
func Literal(e hclsyntax.Expression) string {
	switch Unparen(e).(type) {
	case *hclsyntax.TemplateExpr, *hclsyntax.LiteralValueExpr, *hclsyntax.ObjectConsKeyExpr:
		if value, ok := Evaluate(e, nil); ok && value.Type() == cty.String && value.IsKnown() && !value.IsNull() {
			return value.AsString()
		}
	}
	return ""
}

// Field returns the expression under a key of an object constructor, or nil.
func Field(e hclsyntax.Expression, key string) hclsyntax.Expression {
	if object, ok := Unparen(e).(*hclsyntax.ObjectConsExpr); ok {
		for _, item := range object.Items {
			if Literal(item.KeyExpr) == key {
				return item.ValueExpr
			}
		}
	}
	return nil
}

// Names returns the names in a plain reference such as var.disks, or nil.
func Names(e hclsyntax.Expression) []string {
	if e == nil {
		return nil
	}
	traversal, diags := hcl.AbsTraversalForExpr(Unparen(e))
	if diags.HasErrors() {
		return nil
	}
	names := []string{traversal.RootName()}
	for _, step := range traversal[1:] {
		attribute, ok := step.(hcl.TraverseAttr)
		if !ok {
			return nil
		}
		names = append(names, attribute.Name)
	}
	return names
}

// Dynamic takes a dynamic block apart. ok is false for any other block, and for a malformed one.
func Dynamic(block *hclsyntax.Block) (iterator string, forEach hclsyntax.Expression, content *hclsyntax.Block, ok bool) {
	forEach = Argument(block.Body, "for_each")
	if block.Type != "dynamic" || len(block.Labels) != 1 || forEach == nil || len(block.Body.Blocks) != 1 {
		return "", nil, nil, false
	}
	iterator = block.Labels[0]
	if names := Names(Argument(block.Body, "iterator")); len(names) == 1 {
		iterator = names[0]
	}
	return iterator, forEach, block.Body.Blocks[0], true
}

// StepName returns the name in .name or ["name"], or "".
func StepName(step hcl.Traverser) string {
	switch step := step.(type) {
	case hcl.TraverseRoot:
		return step.Name
	case hcl.TraverseAttr:
		return step.Name
	case hcl.TraverseIndex:
		return Literal(&hclsyntax.LiteralValueExpr{Val: step.Key})
	}
	return ""
}
