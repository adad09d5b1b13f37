package lint

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"
	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/function"
	"github.com/zclconf/go-cty/cty/function/stdlib"

	"terraform.local/pve/proxmox/internal/tool/tfconfig"
)

// maxStrings limits the strings that one expression is followed to, since they multiply.
const maxStrings = 10_000

// pathFunctions are those that people build the names of files with.
var pathFunctions = map[string]function.Function{
	"format": stdlib.FormatFunc, "lower": stdlib.LowerFunc, "upper": stdlib.UpperFunc, "replace": stdlib.ReplaceFunc,
	"trimprefix": stdlib.TrimPrefixFunc, "trimsuffix": stdlib.TrimSuffixFunc, "trimspace": stdlib.TrimSpaceFunc,
}

func (t *tracer) textsOf(values []*value) (texts []text) {
	t.depth++
	defer func() { t.depth-- }()
	for _, v := range values {
		if v.texts != nil && t.spend(1) {
			texts = append(texts, v.texts()...)
		}
	}
	if !t.spend(len(texts)) {
		return nil
	}
	return texts
}

// combinations returns each way to pick one string for each argument. One that is not known is the placeholder.
func (t *tracer) combinations(args [][]*value) [][]string {
	picks := [][]string{nil}
	for _, arg := range args {
		var choices []string
		for _, choice := range t.textsOf(arg) {
			choices = append(choices, choice.body)
		}
		if choices == nil {
			choices = []string{tfconfig.Placeholder}
		}
		slices.Sort(choices)
		choices = slices.Compact(choices)
		if len(picks)*len(choices) > maxStrings {
			return nil
		}
		var longer [][]string
		for _, pick := range picks {
			for _, choice := range choices {
				if t.spend(1 + len(pick)) {
					longer = append(longer, append(slices.Clip(pick), choice))
				}
			}
		}
		picks = longer
	}
	for _, pick := range picks {
		for _, choice := range pick {
			if !t.spend(len(choice) / 16) {
				return nil
			}
		}
	}
	return picks
}

func (t *tracer) template(e *hclsyntax.TemplateExpr, in *env) []*value {
	parts := t.traceEach(e.Parts, in)
	var encoded []*value
	for _, part := range t.union(parts...) {
		if part.encoded != nil {
			encoded = append(encoded, part)
		}
	}
	// Only "${jsonencode(x)}" with space around it is still that document.
	if len(slices.DeleteFunc(slices.Clone(e.Parts), isSpace)) > 1 {
		t.escape(encoded)
		encoded = nil
	}
	return append(encoded, stringOf(func() (texts []text) {
		for _, pick := range t.combinations(parts) {
			texts = append(texts, text{body: strings.Join(pick, ""), at: e.StartRange(), isOutline: len(parts) > 1})
		}
		return texts
	})...)
}

func isSpace(e hclsyntax.Expression) bool {
	_, isLiteral := e.(*hclsyntax.LiteralValueExpr)
	return isLiteral && strings.TrimSpace(tfconfig.Literal(e)) == ""
}

func (t *tracer) stringFunction(name string, args [][]*value) []*value {
	call, known := pathFunctions[name]
	if !known {
		return nil
	}
	return stringOf(func() (texts []text) {
		sources := t.textsOf(args[0])
		for _, pick := range t.combinations(args) {
			var arguments []cty.Value
			for _, body := range pick {
				arguments = append(arguments, cty.StringVal(body))
			}
			if !t.spend(tfconfig.ResultSize(name, arguments) / 16) {
				return nil
			}
			if result, err := call.Call(arguments); err == nil && sources != nil {
				texts = append(texts, text{body: result.AsString(), at: sources[0].at, isOutline: sources[0].isOutline})
			}
		}
		return texts
	})
}

func (t *tracer) fileset(dirs, patterns []*value) []*value {
	return stringOf(func() (names []text) {
		for _, pick := range t.combinations([][]*value{dirs, patterns}) {
			// The pattern may start with "..", which no fs.FS takes.
			base, pattern := doublestar.SplitPattern(pick[1])
			found, _ := doublestar.Glob(os.DirFS(t.root.Resolve(filepath.Join(pick[0], base))), pattern, doublestar.WithFilesOnly()) // The CLI reports a bad pattern.
			for _, name := range found {
				names = append(names, text{body: filepath.Join(base, name)})
			}
		}
		return names
	})
}

// read returns the texts of the files. A missing one is no fault, since the path may be that of a branch not taken.
func (t *tracer) read(paths []*value) (texts []text) {
	for _, pick := range t.combinations([][]*value{paths}) {
		path := t.root.Resolve(pick[0])
		if _, done := t.files[path]; !done {
			t.files[path] = nil
			if body, err := tfconfig.Read(path); err == nil && t.spend(len(body)/16) {
				t.files[path] = []text{{body: body, at: hcl.Range{Filename: path, Start: hcl.InitialPos}}}
			} else if err != nil && !errors.Is(err, fs.ErrNotExist) {
				t.unread = append(t.unread, err)
			}
		}
		texts = append(texts, t.files[path]...)
	}
	return texts
}

// render follows templatefile: into the template for what it reads, and on as its outline.
func (t *tracer) render(paths, variables []*value) []*value {
	var files []text
	read := t.read(paths)
	results := stringOf(func() (outlines []text) {
		for _, file := range files {
			outlines = append(outlines, text{body: tfconfig.Outline(file.body), at: file.at, isOutline: true})
		}
		return outlines
	})
	if len(read) == 0 {
		t.escape(variables)
	}
	for _, file := range read {
		if !t.spend(len(file.body) / 4) {
			return nil
		}
		template, err := tfconfig.ParseTemplate(file.body, file.at)
		if tfconfig.IsPastLimit(err) {
			t.unread = append(t.unread, err)
		} else {
			files = append(files, file)
		}
		if err != nil {
			t.escape(variables)
			continue
		}
		for _, result := range t.trace(template, &env{variables: variables}) {
			if result.encoded != nil {
				results = append(results, result)
			}
		}
	}
	return results
}

func (t *tracer) decode(values []*value, isJSON bool) []*value {
	var decoded [][]*value
	for _, v := range values {
		decoded = append(decoded, v.encoded)
	}
	for _, source := range t.textsOf(values) {
		if _, done := t.documents[source]; !done && t.spend(len(source.body)/16) {
			decode := tfconfig.DecodeYAML
			if isJSON && !source.isOutline { // An outline has bare placeholders and spare commas, which YAML takes.
				decode = tfconfig.DecodeJSON
			}
			document, err := decode(source.body, source.at)
			if err != nil {
				t.unread, document = append(t.unread, err), nil
			}
			t.documents[source] = t.trace(document, &env{isOutline: source.isOutline})
		}
		decoded = append(decoded, t.documents[source])
	}
	return t.union(decoded...)
}
