package tfconfig

import (
	"math"
	"regexp"
	"strconv"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"
)

// maxWork bounds the steps and bytes of one evaluation.
const maxWork = 1 << 20

// Evaluate returns an expression's value, if it has one and that is sure to be cheap. A few nested loops can give more
// than fits in memory. The context may be nil, and its functions have to bound their own results.
func Evaluate(e hclsyntax.Expression, ctx *hcl.EvalContext) (cty.Value, bool) {
	if work, _ := estimate(e, ctx); work > maxWork {
		return cty.NilVal, false
	}
	value, diags := e.Value(ctx)
	return value, !diags.HasErrors()
}

// estimate returns a bound on an evaluation's work, and the size of the expression with the values that it reads.
func estimate(e hclsyntax.Expression, ctx *hcl.EvalContext) (work float64, size int) {
	loops, operators := 0.0, 0.0
	_ = hclsyntax.VisitAll(e, func(node hclsyntax.Node) hcl.Diagnostics {
		size++
		switch node := node.(type) {
		case *hclsyntax.LiteralValueExpr:
			size += sizeOf(node.Val)
		case *hclsyntax.ScopeTraversalExpr:
			if ctx != nil && size <= maxWork {
				value, _ := node.Traversal.TraverseAbs(ctx) // Evaluating it reports the error.
				size += sizeOf(value)
			}
		case *hclsyntax.ForExpr, *hclsyntax.SplatExpr:
			loops++
		case *hclsyntax.ConditionalExpr, *hclsyntax.BinaryOpExpr:
			operators = 0.5 // Unifying two long tuples, or writing out a product, is slower than linear too.
		}
		return nil
	})
	return math.Pow(float64(size), 1+max(loops, operators)), size
}

// sizeOf returns about how long a value is when it is written out.
func sizeOf(value cty.Value) int {
	size := 1
	switch {
	case !value.IsKnown() || value.IsNull():
	case value.Type() == cty.String:
		size += len(value.AsString())
	case value.Type() == cty.Number:
		exponent := value.AsBigFloat().MantExp(nil)
		size += max(exponent, -exponent) / 3
	case value.CanIterateElements():
		for key, element := range value.Elements() {
			size += sizeOf(key) + sizeOf(element)
		}
	}
	return size
}

var formatVerb = regexp.MustCompile(`%[-+# 0]*(\d*)\.?(\d*)`)

// ResultSize returns about how long the result of a string function can be, so that a caller can decline to run it.
func ResultSize(function string, args []cty.Value) (size int) {
	var texts []string
	for _, arg := range args {
		if size += sizeOf(arg); arg.Type() == cty.String && arg.IsKnown() && !arg.IsNull() {
			texts = append(texts, arg.AsString())
		} else {
			texts = append(texts, "")
		}
	}
	total := float64(size)
	switch {
	case function == "replace" && len(args) == 3:
		total += float64(strings.Count(texts[0], texts[1])) * float64(sizeOf(args[2]))
	case function == "format" && len(args) > 0:
		for _, verb := range formatVerb.FindAllStringSubmatch(texts[0], -1) {
			width, _ := strconv.ParseFloat(verb[1], 64) // It is 0 if there is none.
			precision, _ := strconv.ParseFloat(verb[2], 64)
			total += width + precision + float64(size-len(texts[0]))
		}
	}
	return int(min(total, math.MaxInt32))
}
