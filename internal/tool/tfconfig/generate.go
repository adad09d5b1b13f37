package tfconfig

import (
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
)

// A Heredoc is the contents of one of Terragrunt's generate blocks. Its File has the text that Terragrunt would write,
// on the lines that it has in Host, with a name in the place of each interpolation.
type Heredoc struct {
	Host  *File
	Block *hclsyntax.Block
	// At is the range of the heredoc's lines in Host.
	At hcl.Range
	// Strings are the names that stand for interpolations inside a string. Their values are strings.
	Strings []string

	name, indent   string
	interpolations []string
}

const standIn = "pvetf_generated_"

var (
	// standIns matches a name with the braces that it has in a string, or else a sign that Terragrunt would interpret.
	standIns = regexp.MustCompile(`\$\{` + standIn + `(\d+)_\}|` + standIn + `(\d+)_|\$\{|%\{`)
	// opaque matches an interpolation that may stand for whole blocks.
	opaque    = regexp.MustCompile(`(?m)^\s*\$\{.*\}\s*$`)
	unescaper = strings.NewReplacer("$${", "${", "%%{", "%{")
)

// generate adds the file that a generate block writes.
func (u *unit) generate(c *config, block *hclsyntax.Block) {
	name, known := c.text(Argument(block.Body, "path"))
	contents := Argument(block.Body, "contents")
	if contents == nil || known && !endsIn(strings.TrimSuffix(name, ".json"), ".tf", ".tofu") {
		return
	}
	if mode, _ := c.text(Argument(block.Body, "if_exists")); strings.HasPrefix(mode, "overwrite") {
		u.overwrites = append(u.overwrites, filepath.Clean(name))
	}
	h := &Heredoc{Host: c.file, Block: block, name: name}
	if file := h.parse(contents); file != nil {
		u.added = append(u.added, file)
		return
	}
	text, known := c.text(contents)
	if _, isTemplate := contents.(*hclsyntax.TemplateExpr); !known && isTemplate && !opaque.MatchString(c.file.Text(contents.Range())) {
		text = c.file.Text(contents.Range())
	}
	u.gap(c.file, block.Range(), text, "pvetf converts contents only if it is a heredoc whose interpolations stand for single values. "+
		"If this one writes a Proxmox provider or required_providers, convert it by hand")
}

// parse returns the generated file, or nil if its structure depends on what Terragrunt fills in.
func (h *Heredoc) parse(contents hclsyntax.Expression) *File {
	whole := contents.Range()
	source := h.Host.Text(whole)
	first, last := strings.Index(source, "\n")+1, strings.LastIndex(strings.TrimRight(source, "\r\n"), "\n")+1
	if !strings.HasPrefix(source, "<<") || first > last {
		return nil
	}
	h.At = hcl.Range{Start: hcl.Pos{Line: whole.Start.Line + 1, Byte: whole.Start.Byte + first}, End: hcl.Pos{Byte: whole.Start.Byte + last}}
	text, ok := h.withStandIns(strings.ReplaceAll(source[first:last], "\r\n", "\n"))
	if !ok {
		return nil
	}
	file, err := Parse(h.Host.Path, h.padding()+h.quoteStandIns(h.dedent(text)))
	if err != nil {
		return nil
	}
	file.Heredoc = h
	return file
}

func (h *Heredoc) padding() string { return strings.Repeat("\n", h.At.Start.Line-1) }

func (h *Heredoc) withStandIns(template string) (string, bool) {
	var text strings.Builder
	tokens, _ := hclsyntax.LexTemplate([]byte(template), "", hcl.InitialPos) // The host file has been parsed.
	depth, from := 0, 0
	for _, token := range tokens {
		switch {
		case token.Type == hclsyntax.TokenTemplateControl && depth == 0:
			return "", false
		case token.Type == hclsyntax.TokenTemplateInterp || token.Type == hclsyntax.TokenTemplateControl:
			if depth++; depth == 1 {
				from = token.Range.Start.Byte
			}
		case token.Type == hclsyntax.TokenTemplateSeqEnd:
			if depth--; depth == 0 {
				fmt.Fprintf(&text, "%s%d_", standIn, len(h.interpolations))
				h.interpolations = append(h.interpolations, template[from:token.Range.End.Byte])
			}
		case depth == 0:
			text.WriteString(unescaper.Replace(string(token.Bytes)))
		}
	}
	return text.String(), true
}

// quoteStandIns interpolates the names that are inside strings, so that nothing takes them for the value.
func (h *Heredoc) quoteStandIns(text string) string {
	tokens, _ := hclsyntax.LexConfig([]byte(text), "", hcl.InitialPos) // Parse reports what is wrong.
	var quoted strings.Builder
	from := 0
	for _, token := range tokens {
		if token.Type == hclsyntax.TokenQuotedLit || token.Type == hclsyntax.TokenStringLit {
			quoted.WriteString(text[from:token.Range.Start.Byte] + standIns.ReplaceAllStringFunc(string(token.Bytes), func(name string) string {
				if !strings.HasPrefix(name, standIn) {
					return name
				}
				h.Strings = append(h.Strings, name)
				return "${" + name + "}"
			}))
			from = token.Range.End.Byte
		}
	}
	return quoted.String() + text[from:]
}

// dedent removes the indentation that all lines share.
func (h *Heredoc) dedent(text string) string {
	var indents []string
	for line := range strings.Lines(text) {
		if rest := strings.TrimLeft(line, " \t"); rest != "\n" {
			indents = append(indents, line[:len(line)-len(rest)])
		}
	}
	if indents != nil {
		h.indent = slices.MinFunc(indents, func(a, b string) int { return len(a) - len(b) })
	}
	return strings.ReplaceAll("\n"+text, "\n"+h.indent, "\n")[1:]
}

// Template returns the lines that generate a new text of the file.
func (h *Heredoc) Template(text string) string {
	var lines strings.Builder
	for line := range strings.Lines(strings.Replace(text, h.padding(), "", 1)) {
		if strings.TrimSpace(line) != "" {
			lines.WriteString(h.indent)
		}
		lines.WriteString(line)
	}
	return standIns.ReplaceAllStringFunc(lines.String(), func(found string) string {
		match := standIns.FindStringSubmatch(found)
		number, err := strconv.Atoi(match[1] + match[2])
		if err != nil || number >= len(h.interpolations) {
			return found[:1] + found
		}
		inBraces, isString := match[1] != "", slices.Contains(h.Strings, fmt.Sprintf("%s%d_", standIn, number))
		switch original := h.interpolations[number]; {
		case inBraces == isString:
			return original
		case isString:
			return `"` + original + `"`
		default:
			return "$${" + original + "}"
		}
	})
}
