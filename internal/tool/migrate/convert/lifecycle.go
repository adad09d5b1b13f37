package convert

import (
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"

	"terraform.local/pve/proxmox/internal/tool/migrate/expr"
	"terraform.local/pve/proxmox/internal/tool/tfconfig"
)

var (
	metaArguments = []string{"count", "for_each", "provider", "depends_on", "alias"}
	metaBlocks    = []string{"lifecycle", "provisioner", "connection"}
)

// copyMeta copies the item if it is a meta-argument, such as count or lifecycle.
func (c Cursor) copyMeta() bool {
	block, isBlock := c.Item.syntax.(*hclsyntax.Block)
	if !isBlock && !slices.Contains(metaArguments, c.Item.Name) || isBlock && !slices.Contains(metaBlocks, block.Type) {
		return false
	}
	copied := &node{verbatim: c.text(c.Item.syntax.Range())}
	if isBlock || c.Item.Name == "depends_on" {
		copied.name = c.Item.Name // groupDefaults keeps named copies last
	}
	c.root.children = append(c.root.children, copied)
	c.attachComments(copied)
	return true
}

// ignoreChanges converts the entries of ignore_changes one by one, so that the comments between them stay.
func (c Cursor) ignoreChanges(lifecycle *hclsyntax.Block) (changes edits) {
	ignored, added := tfconfig.Argument(lifecycle.Body, "ignore_changes"), c.AlsoIgnore
	entries, ok := ignored.(*hclsyntax.TupleConsExpr)
	if ignored == nil && added != nil {
		changes.insert(lifecycle.OpenBraceRange.End.Byte, "\n"+ignoring(added))
		if lifecycle.OpenBraceRange.End.Line == lifecycle.CloseBraceRange.Start.Line {
			changes.insert(lifecycle.OpenBraceRange.End.Byte, "\n")
			changes.insert(lifecycle.CloseBraceRange.Start.Byte, "\n")
		}
	}
	if !ok {
		return changes
	}
	seen := map[string]bool{}
	for _, path := range added {
		seen[path] = true
		separator := ""
		if len(entries.Exprs) > 0 && entries.Exprs[0].Range().Start.Line > entries.OpenRange.End.Line {
			separator = "\n"
		}
		changes.insert(entries.OpenRange.End.Byte, separator+path+",")
	}
	for _, entry := range entries.Exprs {
		at := entry.Range()
		old := c.text(at)
		if quoted := tfconfig.Literal(entry); quoted != "" {
			old = quoted
		}
		traversal, diags := hclsyntax.ParseTraversalAbs([]byte(old), "", hcl.InitialPos)
		if diags.HasErrors() {
			traversal, _ = hcl.AbsTraversalForExpr(expr.Expr(old).Syntax())
		}
		paths := c.ignoredPaths(traversal)
		if paths == nil {
			c.note(at.Start.Line, "left "+old+" out of ignore_changes: the provider does not manage it")
		}
		paths = slices.DeleteFunc(paths, func(path string) bool {
			repeated := seen[path]
			seen[path] = true
			return repeated
		})
		if len(paths) == 0 {
			at = withoutItem(c.source.Source, at)
		}
		changes.replace(at, strings.Join(paths, ", "))
	}
	return changes
}

func ignoring(paths []string) string { return "ignore_changes = [" + strings.Join(paths, ", ") + "]" }

// finishLifecycle converts ignore_changes, and adds AlsoIgnore to it.
func (c Cursor) finishLifecycle() {
	if old := c.old.blocks("lifecycle"); len(old) > 0 && c.root.find("lifecycle") != nil {
		if block, ok := old[0].syntax.(*hclsyntax.Block); ok && block.Type == "lifecycle" {
			c.root.find("lifecycle").verbatim = unixLines(c.ignoreChanges(block).applyIn(c.source, block.Range()))
		}
	} else if c.AlsoIgnore != nil {
		c.root.children = append(c.root.children, &node{name: "lifecycle", verbatim: "lifecycle {\n" + ignoring(c.AlsoIgnore) + "\n}"})
	}
}

// withoutItem returns the range to delete for a list item: with its comma, and its line if it is alone there.
func withoutItem(source string, at hcl.Range) hcl.Range {
	rest := strings.TrimLeft(strings.TrimPrefix(strings.TrimLeft(source[at.End.Byte:], " \t"), ","), " \t")
	start := at.Start.Byte - len(indentAt(source, at.Start.Byte))
	if next := strings.TrimPrefix(rest, "\r"); source[start-1] == '\n' && strings.HasPrefix(next, "\n") {
		at.Start.Byte, rest = start, next[1:]
	}
	at.End.Byte = len(source) - len(rest)
	return at
}

func (c *conversion) ignoredPaths(old hcl.Traversal) []string {
	ref := &Reference{conversion: c, Steps: stepsOf(old), inIgnoreChanges: true}
	var paths []string
	for _, found := range ref.locate(c.mapping.Rules, place{body: c.old, shape: c.root.shape}) {
		paths = append(paths, found.paths(c.root.shape)...)
	}
	// Leave out a path whose parent is ignored too.
	return slices.DeleteFunc(slices.Clone(paths), func(path string) bool {
		return slices.ContainsFunc(paths, func(other string) bool {
			return strings.HasPrefix(path, other+".") || strings.HasPrefix(path, other+"[")
		})
	})
}
