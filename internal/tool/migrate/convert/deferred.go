package convert

import (
	"slices"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"

	"terraform.local/pve/proxmox/internal/tool/tfconfig"
)

// The CLI reads a data source only at the apply if a resource that it depends on has a change. The switch updates what it
// has moved, so such a data source is unknown in its plan, and that can replace the resources which use it.

const deferredTask = "the switch updates resources that this depends on, so its plan has the data that is read here as unknown, and may replace what uses that. " +
	"Apply the Proxmox resources first, with -target, as the guide to switching shows"

// checkDeferred marks a data source, or a call of a module that has one, if the switch defers it.
func (w *rewriter) checkDeferred(block *hclsyntax.Block) {
	waits := func() bool { return slices.ContainsFunc(dependencies(block), w.followsSwitch) }
	switch {
	case block.Type == "data" && len(block.Labels) == 2:
		reads := slices.ContainsFunc(referencesIn(block.Body), func(t hcl.Traversal) bool { return w.oldBlocks[addressOf(t)].isUpdated() })
		if (reads || waits()) && w.passesOn(block) {
			w.todoAbove(block.Range(), deferredTask)
		}
	case block.Type == "module" && len(block.Labels) == 1 && waits():
		call := w.declared["module."+block.Labels[0]].call
		tree := w.run.remote[call].tree
		if call.Child != nil {
			tree = call.Child.Tree()
		}
		if slices.ContainsFunc(tree, hasData) {
			w.todoAbove(block.Range(), deferredTask)
		}
	}
}

// isUpdated reports whether the switch plans an update of the block, which may be nil. A file is moved without one.
func (b *oldBlock) isUpdated() bool {
	return b != nil && b.block.Type == "resource" && b.mapping.To != "proxmox_file"
}

func hasData(m *tfconfig.Module) bool {
	for range m.Blocks("data") {
		return true
	}
	return false
}

func dependencies(block *hclsyntax.Block) []hcl.Traversal {
	if list := tfconfig.Argument(block.Body, "depends_on"); list != nil {
		return list.Variables()
	}
	return nil
}

// passesOn reports whether more than a root module's outputs read a data source.
func (m *module) passesOn(data *hclsyntax.Block) bool {
	if m.passedOn == nil {
		m.passedOn = map[string]bool{}
		for _, block := range m.Blocks("resource", "data", "locals", "module", "output") {
			for _, t := range referencesIn(block.Body) {
				if block.Type != "output" || len(m.Callers) > 0 {
					m.passedOn[addressOf(t)] = true
				}
			}
		}
	}
	return m.passedOn[oldAddress(data)]
}

// followsSwitch reports whether a reference leads, through any others, to a resource that the switch updates.
func (m *module) followsSwitch(reference hcl.Traversal) bool {
	address := addressOf(reference)
	if follows, known := m.followers[address]; known {
		return follows
	}
	defer m.run.leave()
	if !m.run.enter(reference.SourceRange()) {
		return false
	}
	if m.followers == nil {
		m.followers = map[string]bool{}
	}
	m.followers[address] = false // so that a cycle ends here
	m.followers[address] = m.oldBlocks[address].isUpdated() || m.declarationFollows(address)
	return m.followers[address]
}

func (m *module) declarationFollows(address string) bool {
	follows := func(block *hclsyntax.Block) bool {
		return slices.ContainsFunc(append(referencesIn(block.Body), dependencies(block)...), m.followsSwitch)
	}
	switch d := m.declared[address]; {
	case d.attribute != nil:
		return slices.ContainsFunc(d.attribute.Expr.Variables(), m.followsSwitch)
	case d.call != nil:
		return follows(d.call.Block) || d.call.Child != nil && slices.ContainsFunc(d.call.Child.Tree(), m.run.updatesIn)
	case d.block != nil:
		return follows(d.block)
	}
	return false
}

func (r *migration) updatesIn(m *tfconfig.Module) bool {
	for _, b := range r.modules[m].oldBlocks {
		if b.isUpdated() {
			return true
		}
	}
	return false
}
