package expr

import (
	"regexp"
	"strings"

	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"
)

// piece is a run of a string: fixed text, or else an interpolation.
type piece struct {
	text  string
	value Expr
}

// pieces splits a string template, or a call of format with plain verbs.
func (e Expr) pieces() []piece {
	if text, ok := e.Text(); ok {
		return []piece{{text: text}}
	}
	switch syntax := e.Syntax().(type) {
	case *hclsyntax.TemplateWrapExpr:
		return []piece{{value: e.Part(syntax.Wrapped)}}
	case *hclsyntax.TemplateExpr:
		if strings.Contains(string(e), "%{") {
			break
		}
		var all []piece
		for _, part := range syntax.Parts {
			if fixed, ok := part.(*hclsyntax.LiteralValueExpr); ok && fixed.Val.Type() == cty.String {
				all = append(all, piece{text: fixed.Val.AsString()})
			} else {
				all = append(all, piece{value: e.Part(part)})
			}
		}
		return all
	case *hclsyntax.FunctionCallExpr:
		if all := e.formatPieces(syntax); all != nil {
			return all
		}
	}
	return []piece{{value: e}}
}

var plainVerb = regexp.MustCompile(`%[sdv]`)

func (e Expr) formatPieces(call *hclsyntax.FunctionCallExpr) (all []piece) {
	if call.Name != "format" || call.ExpandFinal || len(call.Args) == 0 {
		return nil
	}
	format, ok := e.Part(call.Args[0]).Text()
	texts := plainVerb.Split(format, -1)
	if !ok || len(texts) != len(call.Args) || strings.Count(format, "%") != len(texts)-1 {
		return nil
	}
	for i, text := range texts {
		if i > 0 {
			all = append(all, piece{value: e.Part(call.Args[i])})
		}
		all = append(all, piece{text: text})
	}
	return all
}

// Join returns the string made of the values, as one template.
func Join(values ...Expr) Expr {
	var all []piece
	for _, value := range values {
		all = append(all, value.pieces()...)
	}
	return joinPieces(all)
}

func joinPieces(all []piece) Expr {
	var out, fixed strings.Builder
	var values []Expr
	flush := func() {
		quoted := Quote(fixed.String())
		out.WriteString(string(quoted[1 : len(quoted)-1]))
		fixed.Reset()
	}
	for _, p := range all {
		if p.value == "" {
			fixed.WriteString(p.text)
		} else if text, ok := Fill("tostring(@)", p.value).Text(); ok {
			fixed.WriteString(text)
		} else {
			flush()
			values = append(values, p.value)
			out.WriteString("${" + p.value.Inner() + "}")
		}
	}
	flush()
	if len(values) == 1 && out.String() == "${"+values[0].Inner()+"}" {
		return values[0]
	}
	return Expr(`"` + out.String() + `"`)
}

// Ends returns the fixed text with which a string starts, and that with which it ends.
func (e Expr) Ends() (prefix, suffix string) {
	all := e.pieces()
	return all[0].text, all[len(all)-1].text
}

// hidesItems matches an interpolation that may add its own key=value pairs.
var hidesItems = regexp.MustCompile(`"[^"]*,\s*\w+=`)

// Property returns the value of one key of a Proxmox property string, such as
// "ip=${var.address}/24,gw=192.0.2.1", and null if it has none.
func (e Expr) Property(key string) Expr {
	return e.Map(func(text Expr) Expr {
		if text == Null {
			return Null
		}
		items, ok := text.properties()
		if !ok {
			return Splice(`try(regex("(?:^|,) *`+key+`=([^,]+)", @)[0], null)`, text)
		}
		if value := joinPieces(items[key]); value != `""` {
			return value
		}
		return Null
	})
}

func (e Expr) properties() (items map[string][]piece, ok bool) {
	items = map[string][]piece{}
	key := ""
	for _, p := range e.pieces() {
		if p.value != "" {
			if key == "" || hidesItems.MatchString(string(p.value)) {
				return nil, false
			}
			items[key] = append(items[key], p)
			continue
		}
		for i, text := range strings.Split(p.text, ",") {
			if i > 0 || key == "" {
				key, text, _ = strings.Cut(text, "=")
				key = strings.TrimSpace(key)
			}
			items[key] = append(items[key], piece{text: strings.TrimSpace(text)})
		}
	}
	return items, true
}

// Segment returns one of the two parts of a string such as "vm:100" or "${var.id}-0", as a number if it is one.
func (e Expr) Segment(separator string, index int) Expr {
	parts := [][]piece{nil}
	for _, p := range e.pieces() {
		if p.value != "" {
			parts[len(parts)-1] = append(parts[len(parts)-1], p)
			continue
		}
		for i, text := range strings.Split(p.text, separator) {
			if i > 0 {
				parts = append(parts, nil)
			}
			parts[len(parts)-1] = append(parts[len(parts)-1], piece{text: text})
		}
	}
	if len(parts) != 2 {
		return Fill("split(@2, @)[@3]", e, Quote(separator), Number(index))
	}
	return joinPieces(parts[index]).Numeric()
}

// Numeric turns a constant string of digits into a number.
func (e Expr) Numeric() Expr {
	if text, ok := e.Text(); ok && text != "" && strings.Trim(text, "0123456789") == "" {
		return Fill("tonumber(@)", e)
	}
	return e
}

// IsString reports whether the expression is written as a string.
func (e Expr) IsString() bool {
	_, ok := e.Syntax().(*hclsyntax.TemplateExpr)
	return ok
}
