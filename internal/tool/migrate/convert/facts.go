package convert

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2/hclsyntax"

	"terraform.local/pve/proxmox/internal/tool/migrate/expr"
	"terraform.local/pve/proxmox/internal/tool/tfconfig"
)

// Facts is what declarations reveal about each "var.x" and "local.x". It avoids needless null checks in the output.
type Facts map[string]fact

type fact struct{ neverNull, neverEmpty, optional, mayBeZero, list bool }

func factsOf(module *tfconfig.Module) Facts {
	known := Facts{"count.index": {neverNull: true}, "each.key": {neverNull: true}}
	isLibrary, assigned := len(module.Callers) == 0 && !isRoot(module), rootValues(module)
	for file, block := range module.Blocks("variable") {
		text := func(name string) expr.Expr {
			if e := tfconfig.Argument(block.Body, name); e != nil {
				return expr.Expr(file.Text(e.Range()))
			}
			return ""
		}
		given := append(assigned[block.Labels[0]], text("default"))
		getsNull := slices.ContainsFunc(module.Callers, func(call *tfconfig.Call) bool {
			given := tfconfig.Argument(call.Block.Body, block.Labels[0])
			return given != nil && (isLarge(call.File.Text(given.Range())) || Facts{}.mayBeNull(expr.Expr(call.File.Text(given.Range()))))
		})
		nullable := text("nullable") != expr.False
		optional := nullable && (isLibrary || slices.Contains(given, expr.Null))
		known["var."+block.Labels[0]] = fact{
			neverNull:  !optional && !(nullable && getsNull),
			neverEmpty: !isLibrary && !slices.Contains(given, `""`) && len(module.Callers) == 0,
			mayBeZero:  isLibrary || slices.Contains(given, "0") || slices.Contains(given, "-1"),
			optional:   optional,
			list:       strings.HasPrefix(string(text("type")), "list"),
		}
	}
	for file, block := range module.Blocks("locals") {
		for _, local := range tfconfig.Attributes(block.Body) {
			if value := expr.Expr(file.Text(local.Expr.Range())); !isLarge(string(value)) {
				known["local."+local.Name] = fact{neverNull: !known.mayBeNull(value), list: known.isList(value)}
			}
		}
	}
	return known
}

// isRoot tells a root module from one whose callers are elsewhere, and may pass anything that its variables allow.
func isRoot(module *tfconfig.Module) bool {
	for _, block := range module.Blocks("provider", "terraform") {
		if block.Type == "provider" || slices.ContainsFunc(block.Body.Blocks, func(b *hclsyntax.Block) bool { return b.Type == "backend" || b.Type == "cloud" }) {
			return true
		}
	}
	return false
}

// rootValues returns what the .tfvars files beside a module assign to each variable.
func rootValues(module *tfconfig.Module) map[string][]expr.Expr {
	values := map[string][]expr.Expr{}
	paths, _ := fs.Glob(os.DirFS(module.Dir), "*.tfvars")
	for _, path := range paths {
		// A file that cannot be parsed is not in use.
		text, _ := tfconfig.Read(filepath.Join(module.Dir, path))
		if file, err := tfconfig.Parse(path, text); err == nil {
			for name, attribute := range file.Body.Attributes {
				values[name] = append(values[name], expr.Expr(file.Text(attribute.Expr.Range())))
			}
		}
	}
	return values
}

var (
	nullFunctions = strings.Fields("try lookup one element jsondecode yamldecode sensitive nonsensitive tostring tonumber tobool tolist toset tomap")
	listFunctions = strings.Fields("concat flatten range values keys split sort tolist slice distinct compact reverse coalescelist")
)

func (f Facts) about(e hclsyntax.Expression) fact { return f[strings.Join(tfconfig.Names(e), ".")] }

func (f Facts) mayBeNull(e expr.Expr) bool {
	return e.Any(func(result expr.Expr) bool {
		switch syntax := result.Syntax().(type) {
		case *hclsyntax.LiteralValueExpr:
			return syntax.Val.IsNull()
		case *hclsyntax.TemplateExpr, *hclsyntax.TupleConsExpr, *hclsyntax.ObjectConsExpr, *hclsyntax.ForExpr,
			*hclsyntax.BinaryOpExpr, *hclsyntax.UnaryOpExpr, *hclsyntax.SplatExpr:
			return false
		case *hclsyntax.FunctionCallExpr:
			return slices.Contains(nullFunctions, syntax.Name)
		case *hclsyntax.TemplateWrapExpr:
			return f.mayBeNull(result.Part(syntax.Wrapped))
		case *hclsyntax.ScopeTraversalExpr:
			root := syntax.Traversal.RootName()
			isLoopKey := strings.HasPrefix(root, "pvetf__") && !strings.HasSuffix(root, "_value")
			return !isLoopKey && !f.about(syntax).neverNull
		}
		return true
	})
}

// IsOptional reports whether the value has a null branch, or is a variable that is, or may well be, given null.
func (f Facts) IsOptional(e expr.Expr) bool {
	return e.Any(func(result expr.Expr) bool { return result == expr.Null || f.about(result.Syntax()).optional })
}

// IsNotNull is the condition that a value is not null.
func (f Facts) IsNotNull(e expr.Expr) expr.Expr {
	return e.Map(func(result expr.Expr) expr.Expr {
		if !f.mayBeNull(result) {
			return expr.True
		}
		return expr.Fill("@ != null", result)
	})
}

func (f Facts) isList(e expr.Expr) bool {
	return !e.Any(func(result expr.Expr) bool {
		switch syntax := result.Syntax().(type) {
		case *hclsyntax.TupleConsExpr:
			return false
		case *hclsyntax.ForExpr:
			return syntax.KeyExpr != nil
		case *hclsyntax.FunctionCallExpr:
			return !slices.Contains(listFunctions, syntax.Name)
		default:
			return !f.about(syntax).list
		}
	})
}

// IsSet is the condition that a string is neither null nor empty. The peers treat both as unset.
func (f Facts) IsSet(e expr.Expr) expr.Expr {
	return e.Map(func(result expr.Expr) expr.Expr {
		prefix, suffix := result.Ends()
		switch about := f.about(result.Syntax()); {
		case prefix+suffix != "", about.neverNull && about.neverEmpty:
			return expr.True
		case f.mayBeNull(result):
			return expr.Fill(`@ != null && @ != ""`, result)
		}
		return expr.Fill(`@ != ""`, result)
	})
}

const emptyIsNull = `@ == "" ? null : @`

// Apply puts a value through a template. A null stays null, unless the template is a comparison.
func (f Facts) Apply(template string, e expr.Expr) expr.Expr {
	if template == "" {
		return e
	}
	if template == emptyIsNull {
		return e.Map(func(result expr.Expr) expr.Expr {
			if f.IsSet(result) == expr.True {
				return result
			}
			return expr.Fill(template, result)
		})
	}
	compares := strings.HasPrefix(template, "@ == ") || strings.HasPrefix(template, "@ != ")
	apply := func(result expr.Expr) expr.Expr {
		switch {
		case result == expr.Null:
			return expr.Null
		case compares || !f.mayBeNull(result):
			return expr.Fill(template, result)
		}
		return expr.If(expr.Fill("@ == null", result), expr.Null, expr.Fill(template, result))
	}
	// The idiom `x != null ? x : y` has already ruled out a null x.
	if condition, yes, no, ok := e.Branches(); ok && condition == expr.Splice("@ != null", yes) {
		return expr.If(condition, expr.Fill(template, yes), no.Map(apply))
	}
	return e.Map(apply)
}
