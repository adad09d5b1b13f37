package migrate

import (
	"slices"
	"strings"

	"terraform.local/pve/proxmox/internal/tool/migrate/expr"
	"terraform.local/pve/proxmox/internal/tool/tfschema"
)

// conversion turns one old top-level block into a new one.
type conversion struct {
	*reader
	*subject
	old     *body
	root    *node
	isClone expr.Expr
	// unenforced holds what is to be added to ignore_changes.
	unenforced []string

	// waiting holds remarks until the next node is written, and last is the latest one.
	waiting remarks
	last    *node
}

// newConversion reads the subject's block.
func newConversion(of *subject) *conversion {
	read := &reader{file: of.source, facts: of.module.facts, comments: commentsIn(of.source.Text(of.block.Range()), of.block.Range().Start)}
	c := &conversion{subject: of, reader: read, isClone: expr.False}
	c.old = c.reader.body(of.block, nil)
	c.root = &node{shape: tfschema.Of(of.block.Type, of.mapping.to), form: tfschema.Block}
	if of.mapping.isClone != nil {
		c.isClone = of.mapping.isClone(c.top())
	}
	return c
}

// run returns the new block's braces and what is between them.
func (c *conversion) run() string {
	top := c.top()
	top.convertItems(c.mapping.rules)
	if c.mapping.after != nil {
		c.mapping.after(top)
	}
	top.finishLifecycle()
	if closing := append(c.waiting.above, c.old.closing...); closing != nil {
		c.root.children = append(c.root.children, &node{verbatim: strings.Join(closing, "\n"), remarks: remarks{gap: c.waiting.gap}})
	}
	c.waiting = remarks{}
	if !c.source.IsOverride() {
		written := len(c.root.children)
		top.writeFallbacks(c.mapping.rules)
		c.groupDefaults(written)
	}
	return c.withLostComments(c.root.braces(nil))
}

// groupDefaults heads the nodes from the index on, and moves them above lifecycle and the like.
func (c *conversion) groupDefaults(from int) {
	children := c.root.children
	if from == len(children) {
		return
	}
	children[from].gap, children[from].above = true, []string{"# " + c.peer.name + "'s defaults, so that a rebuild gives the same."}
	meta := from
	for meta > 0 && children[meta-1].verbatim != "" && children[meta-1].name != "" {
		meta--
		children[meta].gap = true
	}
	c.root.children = slices.Concat(children[:meta], children[from:], children[meta:from])
}

// withLostComments adds the comments that were inside an expression which has been worked out.
func (c *conversion) withLostComments(text string) string {
	kept := map[string]bool{}
	for _, comment := range commentTexts(text) {
		kept[comment] = true
	}
	var lost []string
	for _, comment := range commentTexts(c.text(c.block.Range())) {
		if !kept[comment] && !strings.Contains(text, comment) {
			lost = append(lost, comment)
		}
	}
	if lost == nil {
		return text
	}
	return strings.TrimRight(strings.TrimSuffix(text, "}"), "\n") + "\n" + strings.Join(lost, "\n") + "\n}"
}

// remark gives the waiting remarks to a node.
func (c *conversion) remark(n *node) {
	n.gap, n.above = n.gap || c.waiting.gap, append(n.above, c.waiting.above...)
	if n.beside == "" {
		n.beside = c.waiting.beside
	} else if c.waiting.beside != "" {
		n.above = append(n.above, c.waiting.beside)
	}
	c.waiting, c.last = remarks{}, n
}
