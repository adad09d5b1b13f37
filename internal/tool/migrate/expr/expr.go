// Package expr builds HCL expressions as text. It evaluates constants at once, so one template serves literals and
// variables.
package expr

import (
	"fmt"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/ext/tryfunc"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/hashicorp/hcl/v2/hclwrite"
	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/function"
	"github.com/zclconf/go-cty/cty/function/stdlib"

	"terraform.local/pve/proxmox/internal/tool/tfconfig"
)

// Expr is the source text of an expression.
type Expr string

// The constants.
const (
	Null  Expr = "null"
	True  Expr = "true"
	False Expr = "false"
)

// Quote returns a string literal.
func Quote(text string) Expr { return literal(cty.StringVal(text)) }

// Number returns a number literal.
func Number(n int) Expr { return literal(cty.NumberIntVal(int64(n))) }

// Bool returns true or false.
func Bool(b bool) Expr { return Expr(fmt.Sprint(b)) }

// List joins expressions with a separator.
func List(items []Expr, separator Expr) Expr {
	texts := make([]string, len(items))
	for i, item := range items {
		texts[i] = string(item)
	}
	return Expr(strings.Join(texts, string(separator)))
}

func literal(value cty.Value) Expr { return Expr(hclwrite.TokensForValue(value).Bytes()) }

// Syntax parses the expression, without the parentheses around it. Ranges refer to its text.
func (e Expr) Syntax() hclsyntax.Expression { return tfconfig.Unparen(e.parse()) }

func (e Expr) parse() hclsyntax.Expression {
	parsed, diags := hclsyntax.ParseExpression([]byte(e+"\n"), "", hcl.InitialPos)
	if diags.HasErrors() {
		return &hclsyntax.AnonSymbolExpr{}
	}
	return parsed
}

// Part returns the text of a part of the expression's Syntax.
func (e Expr) Part(part hclsyntax.Expression) Expr {
	return e[part.Range().Start.Byte:min(part.Range().End.Byte, len(e))]
}

// Constant returns the value of an expression that has no reference and no call, and is cheap to work out.
func (e Expr) Constant() (cty.Value, bool) {
	parsed := e.parse()
	if len(parsed.Variables()) > 0 {
		return cty.NilVal, false
	}
	value, ok := tfconfig.Evaluate(parsed, nil)
	return value, ok && value.IsWhollyKnown()
}

// evaluate is for a rule's own template around constants, whose cost the rule knows.
func (e Expr) evaluate() (cty.Value, bool) {
	parsed := e.parse()
	if len(parsed.Variables()) > 0 {
		return cty.NilVal, false
	}
	value, diags := parsed.Value(functions)
	return value, !diags.HasErrors() && value.IsWhollyKnown()
}

// Text returns the value of a constant string.
func (e Expr) Text() (string, bool) {
	if value, ok := e.Constant(); ok && !value.IsNull() && value.Type() == cty.String {
		return value.AsString(), true
	}
	return "", false
}

// IsConstant reports whether Constant has a value.
func (e Expr) IsConstant() bool {
	_, ok := e.Constant()
	return ok
}

// Fill puts the arguments into a template, the first for each @ and the others
// for @2 to @9. If all are constant, the result is its value.
func Fill(template string, args ...Expr) Expr {
	filled := Splice(template, args...)
	for _, arg := range args {
		if !arg.IsConstant() {
			return filled
		}
	}
	if value, ok := filled.evaluate(); ok {
		return literal(value)
	}
	return filled
}

// Splice is Fill without the evaluation.
func Splice(template string, args ...Expr) Expr {
	var out strings.Builder
	for {
		before, after, found := strings.Cut(template, "@")
		if out.WriteString(before); !found {
			return Expr(out.String())
		}
		arg := args[0]
		if after != "" && after[0] >= '2' && after[0] <= '9' {
			arg, after = args[after[0]-'1'], after[1:]
		}
		if needsNoParens(out.String(), after) {
			out.WriteString(arg.Inner())
		} else {
			out.WriteString(arg.operand(strings.HasPrefix(after, ".") || strings.HasPrefix(after, "[")))
		}
		template = after
	}
}

// needsNoParens reports whether any expression can stand between the texts without parentheses.
func needsNoParens(before, after string) bool {
	before, after = strings.TrimRight(before, " "), strings.TrimLeft(after, " ")
	opens := before == "" || strings.ContainsAny(before[len(before)-1:], "([{,") || strings.HasSuffix(before, " =") || strings.HasSuffix(before, " in")
	closes := after == "" || strings.ContainsAny(after[:1], ")]},") || after[0] == ':' && strings.HasSuffix(before, " in")
	return opens && closes
}

// Inner returns the text to put between brackets. The end of a heredoc needs a line of its own.
func (e Expr) Inner() string {
	if strings.Contains(string(e), "<<") {
		tokens, _ := hclsyntax.LexExpression([]byte(e+"\n"), "", hcl.InitialPos)
		if n := len(tokens); n >= 3 && tokens[n-3].Type == hclsyntax.TokenCHeredoc {
			return string(e) + "\n"
		}
	}
	return string(e)
}

// Operand returns the text to put beside an operator.
func (e Expr) Operand() string { return e.operand(false) }

// Traversed returns the text to put before a name or an index.
func (e Expr) Traversed() string { return e.operand(true) }

func (e Expr) operand(traversed bool) string {
	loose := false
	switch e.parse().(type) {
	case *hclsyntax.ConditionalExpr, *hclsyntax.BinaryOpExpr:
		loose = true
	case *hclsyntax.UnaryOpExpr, *hclsyntax.SplatExpr:
		loose = traversed
	}
	if inner := e.Inner(); loose || inner != string(e) {
		return "(" + inner + ")"
	}
	return string(e)
}

// Branches takes a conditional apart.
func (e Expr) Branches() (condition, yes, no Expr, ok bool) {
	if strings.Contains(string(e), "?") { // saves parsing most expressions
		if c, ok := e.Syntax().(*hclsyntax.ConditionalExpr); ok {
			return e.Part(c.Condition), e.Part(c.TrueResult), e.Part(c.FalseResult), true
		}
	}
	return "", "", "", false
}

// Items takes a tuple constructor apart.
func (e Expr) Items() (items []Expr, ok bool) {
	tuple, ok := e.Syntax().(*hclsyntax.TupleConsExpr)
	if ok {
		for _, item := range tuple.Exprs {
			items = append(items, e.Part(item))
		}
	}
	return items, ok
}

// If returns a conditional, or something shorter that means the same.
func If(condition, yes, no Expr) Expr {
	switch {
	case condition == True || yes == no:
		return yes
	case condition == False:
		return no
	case yes == True && no == False:
		return condition
	case yes == False && no == True:
		return Not(condition)
	}
	if negation, ok := condition.Syntax().(*hclsyntax.UnaryOpExpr); ok && negation.Op == hclsyntax.OpLogicalNot {
		return If(condition.Part(tfconfig.Unparen(negation.Val)), no, yes)
	}
	// Drop a nested conditional that repeats the condition.
	if again, inner, _, ok := yes.Branches(); ok && again == condition {
		yes = inner
	}
	if again, _, inner, ok := no.Branches(); ok && again == condition {
		no = inner
	}
	return Expr(fmt.Sprintf("%s ? %s : %s", condition.branch(), yes.branch(), no.branch()))
}

func (e Expr) branch() string {
	if _, ok := e.parse().(*hclsyntax.BinaryOpExpr); ok && !strings.Contains(string(e), "\n") {
		return string(e)
	}
	return e.Operand()
}

// Not negates a condition.
func Not(condition Expr) Expr {
	switch syntax := condition.Syntax().(type) {
	case *hclsyntax.UnaryOpExpr:
		if syntax.Op == hclsyntax.OpLogicalNot {
			return condition.Part(syntax.Val)
		}
	case *hclsyntax.BinaryOpExpr:
		if opposite, ok := map[*hclsyntax.Operation]string{hclsyntax.OpEqual: "@ != @2", hclsyntax.OpNotEqual: "@ == @2"}[syntax.Op]; ok {
			return Fill(opposite, condition.Part(syntax.LHS), condition.Part(syntax.RHS))
		}
	}
	return Fill("!@", condition)
}

// Sum adds numbers.
func Sum(a, b Expr) Expr {
	switch {
	case a == "0":
		return b
	case b == "0":
		return a
	case a.IsConstant() && b.IsConstant():
		return Fill("@ + @2", a, b)
	}
	return Expr(a.branch() + " + " + b.Operand())
}

// maxBranchDepth keeps Map fast on a long chain of conditionals.
const maxBranchDepth = 6

// Map applies a function to each result of a conditional, or else to the expression.
func (e Expr) Map(f func(Expr) Expr) Expr { return e.mapWithin(maxBranchDepth, f) }

func (e Expr) mapWithin(depth int, f func(Expr) Expr) Expr {
	if condition, yes, no, ok := e.Branches(); ok && depth > 0 {
		return If(condition, yes.mapWithin(depth-1, f), no.mapWithin(depth-1, f))
	}
	return f(e)
}

// Any reports whether the test holds for a result of a conditional, or else for the expression.
func (e Expr) Any(test func(Expr) bool) (found bool) {
	e.Map(func(result Expr) Expr {
		found = found || test(result)
		return Null
	})
	return found
}

// functions are those of Terraform's that Fill can evaluate.
var functions = &hcl.EvalContext{Functions: map[string]function.Function{
	"can": tryfunc.CanFunc, "try": tryfunc.TryFunc,
	"coalesce": stdlib.CoalesceFunc, "compact": stdlib.CompactFunc, "concat": stdlib.ConcatFunc, "contains": stdlib.ContainsFunc,
	"flatten": stdlib.FlattenFunc, "join": stdlib.JoinFunc, "length": stdlib.LengthFunc,
	"range": stdlib.RangeFunc, "regex": stdlib.RegexFunc, "regexall": stdlib.RegexAllFunc, "split": stdlib.SplitFunc,
	"trimprefix": stdlib.TrimPrefixFunc, "trimspace": stdlib.TrimSpaceFunc,
	"tobool": stdlib.MakeToFunc(cty.Bool), "tonumber": stdlib.MakeToFunc(cty.Number), "tostring": stdlib.MakeToFunc(cty.String),
}}
