package tfconfig

import (
	"cmp"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/convert"
	"github.com/zclconf/go-cty/cty/function"
	"github.com/zclconf/go-cty/cty/function/stdlib"
)

// A config is a file of Terragrunt as one unit sees it. It evaluates what paths are made of, and runs no command.
type config struct {
	file *File
	// unitDir and parentDir are absolute. parentDir holds the included file.
	unitDir, parentDir string
	included           map[string]cty.Value

	declared hclsyntax.Attributes
	// locals holds those that were asked for. One that cannot be worked out is unknown.
	locals map[string]cty.Value
	known  map[string]function.Function
	// spent is the size of all that was read and built. Past maxBuilt nothing more is worked out.
	spent, depth int
}

// These bound the work on locals that double or form a chain.
const (
	maxBuilt      = 4 << 20
	maxLocalChain = 1000
)

func newConfig(unitDir string, file *File) *config {
	c := &config{file: file, unitDir: absolute(unitDir), parentDir: absolute(filepath.Dir(file.Path)), included: map[string]cty.Value{}, declared: hclsyntax.Attributes{}}
	for _, block := range blocksOf(file, "locals") {
		maps.Copy(c.declared, block.Body.Attributes)
	}
	c.forget()
	return c
}

func (c *config) forget() { c.locals, c.known = map[string]cty.Value{}, c.functions() }

// include makes an included file known under its label.
func (c *config) include(label string, parent *config) {
	if len(c.included) == 0 {
		c.parentDir = parent.parentDir
	}
	c.included[label] = cty.ObjectVal(map[string]cty.Value{"locals": parent.localsNamed(slices.Sorted(maps.Keys(parent.declared)))})
	c.forget()
}

// text returns the value of an expression, if it is a string that can be worked out.
func (c *config) text(e hclsyntax.Expression) (text string, known bool) {
	if e == nil {
		return "", false
	}
	value := c.value(e)
	if value.Type() != cty.String || !value.IsKnown() || value.IsNull() {
		return "", false
	}
	return value.AsString(), true
}

func (c *config) spend(size int) bool {
	c.spent += size
	return c.spent <= maxBuilt
}

func (c *config) value(e hclsyntax.Expression) cty.Value {
	var names []string
	for _, read := range e.Variables() {
		switch {
		case read.RootName() != "local":
		case len(read) > 1:
			names = append(names, StepName(read[1]))
		case c.spend(len(c.declared)):
			names = append(names, slices.Sorted(maps.Keys(c.declared))...)
		}
	}
	scope := &hcl.EvalContext{Functions: c.known, Variables: map[string]cty.Value{"include": cty.ObjectVal(c.included), "local": c.localsNamed(names)}}
	if _, size := estimate(e, scope); c.spend(size) {
		if value, ok := Evaluate(e, scope); ok && c.spend(sizeOf(value)) {
			return value
		}
	}
	return cty.DynamicVal
}

func (c *config) localsNamed(names []string) cty.Value {
	values := map[string]cty.Value{}
	for _, name := range names {
		if _, begun := c.locals[name]; !begun {
			c.locals[name] = cty.DynamicVal // so that a cycle ends here
			if c.depth++; c.declared[name] != nil && c.depth <= maxLocalChain && c.spend(1) {
				c.locals[name] = c.value(c.declared[name].Expr)
			}
			c.depth--
		}
		values[name] = c.locals[name]
	}
	return cty.ObjectVal(values)
}

// metered counts a function's result before it is built.
func (c *config) metered(name string, f function.Function) function.Function {
	return function.New(&function.Spec{
		VarParam: &function.Parameter{Type: cty.DynamicPseudoType}, Type: function.StaticReturnType(cty.String),
		Impl: func(args []cty.Value, _ cty.Type) (cty.Value, error) {
			if !c.spend(ResultSize(name, args)) {
				return cty.UnknownVal(cty.String), nil
			}
			for i := range min(len(args), len(f.Params())) {
				if converted, err := convert.Convert(args[i], f.Params()[i].Type); err == nil {
					args[i] = converted
				}
			}
			return f.Call(args)
		},
	})
}

func (c *config) functions() map[string]function.Function {
	repository := filepath.Dir(findAbove(c.unitDir, ".git"))
	if _, err := os.Stat(filepath.Join(c.unitDir, ".git")); err == nil {
		repository = c.unitDir
	}
	inRepository := func(path string) string {
		if !filepath.IsAbs(repository) {
			return ""
		}
		return path
	}
	all := map[string]function.Function{
		"format": c.metered("format", stdlib.FormatFunc), "replace": c.metered("replace", stdlib.ReplaceFunc), "lower": stdlib.LowerFunc,
		"dirname":  pathFunction(func(path, _ string) string { return filepath.Dir(path) }),
		"basename": pathFunction(func(path, _ string) string { return filepath.Base(path) }),
		"get_env":  pathFunction(func(name, fallback string) string { return cmp.Or(os.Getenv(name), fallback) }),
		"find_in_parent_folders": pathFunction(func(name, fallback string) string {
			return cmp.Or(findAbove(c.unitDir, cmp.Or(name, unitFile)), fallback)
		}),
	}
	for name, path := range map[string]string{
		"get_terragrunt_dir":          c.unitDir,
		"get_original_terragrunt_dir": c.unitDir,
		"get_parent_terragrunt_dir":   c.parentDir,
		"path_relative_to_include":    Relative(c.parentDir, c.unitDir),
		"path_relative_from_include":  Relative(c.unitDir, c.parentDir),
		"get_repo_root":               inRepository(repository),
		"get_path_to_repo_root":       inRepository(Relative(c.unitDir, repository)),
		"get_path_from_repo_root":     inRepository(Relative(repository, c.unitDir)),
	} {
		all[name] = pathFunction(func(string, string) string { return path })
	}
	return all
}

// pathFunction makes a function of up to two strings. Its result is unknown where the path is "".
func pathFunction(path func(first, second string) string) function.Function {
	return function.New(&function.Spec{
		VarParam: &function.Parameter{Type: cty.String}, Type: function.StaticReturnType(cty.String),
		Impl: func(args []cty.Value, _ cty.Type) (cty.Value, error) {
			args = append(args, cty.StringVal(""), cty.StringVal(""))
			if result := path(args[0].AsString(), args[1].AsString()); result != "" {
				return cty.StringVal(filepath.ToSlash(result)), nil
			}
			return cty.UnknownVal(cty.String), nil
		},
	})
}

// findAbove returns the path of a name in the nearest directory above dir that has it, or "".
func findAbove(dir, name string) string {
	for dir != filepath.Dir(dir) {
		dir = filepath.Dir(dir)
		if _, err := os.Stat(filepath.Join(dir, name)); err == nil {
			return filepath.Join(dir, name)
		}
	}
	return ""
}
