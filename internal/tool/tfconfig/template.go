package tfconfig

import (
	"cmp"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"
)

// Placeholder stands in an Outline for what is not known.
const Placeholder = "\uFFFC"

// ParseTemplate reads the text of a template, which starts at a place.
func ParseTemplate(text string, at hcl.Range) (hclsyntax.Expression, error) {
	if err := checkLimits(text, at, hclsyntax.LexTemplate); err != nil {
		return nil, err
	}
	template, diags := hclsyntax.ParseTemplate([]byte(text), at.Filename, at.Start)
	return template, syntaxError(diags)
}

// Outline returns what a template gives whatever its variables are, with each line in its place. Every branch and the
// body of every loop appear once. An interpolation becomes the Placeholder, or nothing if it is alone on its line.
func Outline(template string) string {
	tokens, _ := hclsyntax.LexTemplate([]byte(template), "", hcl.InitialPos)
	var outline strings.Builder
	depth := 0
	for _, token := range tokens {
		switch {
		case token.Type == hclsyntax.TokenTemplateInterp || token.Type == hclsyntax.TokenTemplateControl:
			if depth++; depth == 1 && token.Type == hclsyntax.TokenTemplateInterp {
				outline.WriteString(Placeholder)
			}
		case token.Type == hclsyntax.TokenTemplateSeqEnd:
			depth--
		case depth == 0:
			outline.Write(token.Bytes)
		default:
			outline.WriteString(strings.Repeat("\n", strings.Count(string(token.Bytes), "\n")))
		}
	}
	lines := strings.Split(outline.String(), "\n")
	for i, line := range lines {
		if strings.TrimSpace(line) == Placeholder {
			lines[i] = ""
		}
	}
	return strings.Join(lines, "\n")
}

func start(name string) hcl.Range { return hcl.Range{Filename: name, Start: hcl.InitialPos} }

func stringAt(text string, at hcl.Range) hclsyntax.Expression {
	return &hclsyntax.LiteralValueExpr{Val: cty.StringVal(text), SrcRange: at}
}

// embedded parses the code in strings, as JSON and the command line have it. It takes what is malformed for a plain
// string, which the CLI reports, and keeps the error for the first that is past a limit.
type embedded struct{ err error }

func (c *embedded) template(text string, at hcl.Range) hclsyntax.Expression {
	if strings.Contains(text, "{") {
		template, err := ParseTemplate(text, at)
		if err == nil {
			return template
		}
		if IsPastLimit(err) {
			c.err = cmp.Or(c.err, err)
		}
	}
	return stringAt(text, at)
}

func (c *embedded) expression(text string, at hcl.Range) hclsyntax.Expression {
	if err := checkLimits(text, at, hclsyntax.LexExpression); err != nil {
		c.err = cmp.Or(c.err, err)
	} else if e, diags := hclsyntax.ParseExpression([]byte(text), at.Filename, at.Start); !diags.HasErrors() {
		return e
	}
	return stringAt(text, at)
}
