package convert

import (
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"

	"terraform.local/pve/proxmox/internal/tool/migrate/expr"
	"terraform.local/pve/proxmox/internal/tool/tfconfig"
)

// lineWidth is the column beyond which a line that the conversion wrote is broken.
const lineWidth = 120

// A tidier makes the expressions that the conversion wrote easy to read. It changes no value, and nothing that the user wrote.
type tidier struct {
	*module
	old    *tfconfig.File
	layout layout
	// written holds each block and expression of the old file, without its white space.
	written map[string]bool
	// arguments holds the names of the old resources' own arguments, by their values in the same form.
	arguments map[string]string
	// sections holds the new text. Only one of them is parsed at a time.
	sections []string
	crlf     bool
	// json holds the text of the module's JSON files.
	json map[string]string
}

// tidy returns the new text of a file with its expressions simplified, those that repeat named, and long ones broken.
func (m *module) tidy(old *tfconfig.File, was layout, source string) string {
	t := &tidier{
		module: m, old: old, layout: was, written: map[string]bool{}, arguments: map[string]string{},
		sections: tfconfig.Sections(source), crlf: hasCRLF(source),
	}
	for _, text := range was.sections {
		if file := parseSection(text); file != nil {
			for _, block := range file.Body.Blocks {
				t.learn(file, block)
			}
		}
	}
	t.editNew(t.simplify)
	t.nameRepeats()
	t.editNew(t.breakLines)
	return strings.Join(t.sections, "")
}

// learn records what the user wrote in a block. Each part is cut from one squeezed text, so nesting costs no memory.
func (t *tidier) learn(file *tfconfig.File, block *hclsyntax.Block) {
	text, start := file.Text(block.Range()), block.Range().Start.Byte
	whole, offsets := squeezed(text), make([]int, len(text)+1)
	for i := 0; i < len(text); {
		r, size := utf8.DecodeRuneInString(text[i:])
		if offsets[i+size] = offsets[i]; !unicode.IsSpace(r) {
			offsets[i+size] += size
		}
		i += size
	}
	cut := func(e hclsyntax.Expression) string {
		from := offsets[e.Range().Start.Byte-start]
		return whole[from:max(from, offsets[e.Range().End.Byte-start])]
	}
	t.written[whole] = true
	eachArgument(block, nil, func(attribute *hclsyntax.Attribute, around []*hclsyntax.Block) {
		if value := cut(attribute.Expr); len(around) == 1 && block.Type == "resource" && !t.written[value] {
			t.arguments[value] = attribute.Name
		} else {
			delete(t.arguments, value) // the user repeats it too
		}
		expr.Walk(attribute.Expr, func(part hclsyntax.Expression, _ []hclsyntax.Expression) bool {
			t.written[cut(part)] = true
			return true
		})
	})
}

// parseSection returns nil for a section that is large, or is not valid, which is reported later.
func parseSection(text string) *tfconfig.File {
	if !isLarge(text) {
		if file, err := tfconfig.Reparse("", text); err == nil {
			return file
		}
	}
	return nil
}

func (t *tidier) edit(section int, changes edits) {
	if changes != nil {
		t.sections[section] = changes.applyWithLineEnds(t.sections[section], t.crlf)
	}
}

// editNew applies a step to each section that the old file does not have.
func (t *tidier) editNew(step func(*tfconfig.File) edits) {
	for i, text := range t.sections {
		if t.layout.has[text] {
			continue
		}
		if file := parseSection(text); file != nil {
			t.edit(i, step(file))
		}
	}
}

func squeezed(text string) string { return strings.Join(strings.Fields(text), "") }

func (t *tidier) byUser(e expr.Expr) bool { return t.written[squeezed(string(e))] }

// eachArgument visits the arguments of a block and of those in it, each with the blocks around it.
func eachArgument(block *hclsyntax.Block, around []*hclsyntax.Block, visit func(*hclsyntax.Attribute, []*hclsyntax.Block)) {
	around = append(around, block)
	for _, attribute := range tfconfig.Attributes(block.Body) {
		visit(attribute, around)
	}
	for _, nested := range block.Body.Blocks {
		eachArgument(nested, around, visit)
	}
}

// rewritten returns the edits that put each new value in a block through a function.
func (t *tidier) rewritten(file *tfconfig.File, block *hclsyntax.Block, rewrite func(expr.Expr, hcl.Range) expr.Expr) (changes edits) {
	eachArgument(block, nil, func(attribute *hclsyntax.Attribute, _ []*hclsyntax.Block) {
		at := attribute.Expr.Range()
		if value := expr.Expr(unixLines(file.Text(at))); !t.byUser(value) {
			if result := rewrite(value, at); result != value {
				changes.replace(at, string(result))
			}
		}
	})
	return changes
}

func (t *tidier) simplify(file *tfconfig.File) (changes edits) {
	for _, block := range file.Body.Blocks {
		changes = append(changes, t.rewritten(file, block, func(value expr.Expr, _ hcl.Range) expr.Expr { return value.Simplify(t.byUser) })...)
	}
	return changes
}

// breakLines also keeps a formatted file formatted.
func (t *tidier) breakLines(file *tfconfig.File) (changes edits) {
	for _, block := range file.Body.Blocks {
		text := unixLines(file.Text(block.Range()))
		if t.byUser(expr.Expr(text)) {
			continue
		}
		aligned := text
		if t.layout.isFormatted {
			aligned = formatted(text)
		}
		if broken := t.broken(aligned); broken != text {
			changes.replace(block.Range(), broken)
		}
	}
	return changes
}

// broken breaks a block's lines one level at a time, because formatting moves the columns.
func (t *tidier) broken(text string) string {
	for hasLongLine(text) {
		file, err := tfconfig.Reparse("", text+"\n")
		if err != nil {
			return text
		}
		block := file.Body.Blocks[0]
		breaks := t.rewritten(file, block, func(value expr.Expr, at hcl.Range) expr.Expr {
			return value.Break(at.Start.Column-1, lineWidth, t.byUser)
		})
		if breaks == nil {
			return text
		}
		// A block on one line cannot hold a value of several lines.
		eachArgument(block, nil, func(_ *hclsyntax.Attribute, around []*hclsyntax.Block) {
			if in := around[len(around)-1]; in.OpenBraceRange.End.Line == in.CloseBraceRange.Start.Line && in.CloseBraceRange.End.Column > lineWidth {
				breaks.insert(in.OpenBraceRange.End.Byte, "\n")
				breaks.insert(in.CloseBraceRange.Start.Byte, "\n")
			}
		})
		text = strings.TrimSuffix(formatted(breaks.apply(file.Source, 0, len(file.Source))), "\n")
	}
	return text
}

func hasLongLine(text string) bool {
	for line := range strings.Lines(text) {
		if len(line) > lineWidth {
			return true
		}
	}
	return false
}
