package convert

import (
	"fmt"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"

	"terraform.local/pve/proxmox/internal/tool/migrate/expr"
	"terraform.local/pve/proxmox/internal/tool/tfconfig"
)

// A Removal says how an old type that needs no resource here leaves the configuration and the state.
type Removal struct {
	From   string // the names of the old type, separated by spaces
	Reason string
	// Owner is the argument with the id of the resource that takes its place, where it becomes a nested block of the type As.
	Owner, As string
}

// A removedBlock is an old resource that a Removal applies to.
type removedBlock struct {
	Removal
	peer  *Peer
	file  *tfconfig.File
	block *hclsyntax.Block
	owner *oldBlock
}

// findRemovals picks the resources that can go because nothing reads them. Their peer stays for one more apply, as the
// CLI cannot forget a resource without its provider.
func (m *module) findRemovals() {
	var read map[string]bool
	for file, block := range m.Blocks("resource") {
		name, _ := tfconfig.ProviderOf(block)
		p := m.peers[name]
		if p == nil || m.migrated || file.IsOverride() || slices.ContainsFunc(block.Body.Blocks, isProvisioner) {
			continue
		}
		i := slices.IndexFunc(p.Removals, func(r Removal) bool { return slices.Contains(strings.Fields(r.From), block.Labels[0]) })
		if i < 0 {
			continue
		}
		if read == nil {
			read = m.readResources()
		}
		r := &removedBlock{Removal: p.Removals[i], peer: p, file: file, block: block}
		if r.owner = m.ownerOf(r); read[oldAddress(block)] || r.owner == nil && r.Owner != "" {
			continue
		}
		if m.removed[oldAddress(block)] = r; r.owner != nil {
			r.owner.absorbs = append(r.owner.absorbs, r)
		}
	}
}

func isProvisioner(block *hclsyntax.Block) bool { return block.Type == "provisioner" }

// addressOf returns the TYPE.NAME or data.TYPE.NAME that a reference starts with.
func addressOf(traversal hcl.Traversal) string {
	if traversal.RootName() == "resource" {
		traversal = traversal[1:]
	}
	var names []string
	for _, step := range traversal {
		if names = append(names, tfconfig.StepName(step)); len(names) == 3 || len(names) == 2 && names[0] != "data" {
			return strings.Join(names, ".")
		}
	}
	return ""
}

// referencesIn returns the references in a body, except those of depends_on.
func referencesIn(body *hclsyntax.Body) (all []hcl.Traversal) {
	for _, attribute := range tfconfig.Attributes(body) {
		if attribute.Name != "depends_on" {
			all = append(all, attribute.Expr.Variables()...)
		}
	}
	for _, nested := range body.Blocks {
		all = append(all, referencesIn(nested.Body)...)
	}
	return all
}

func (m *module) readResources() map[string]bool {
	read := map[string]bool{}
	for _, file := range slices.Concat(m.Files, m.Tests) {
		for _, traversal := range referencesIn(file.Body) {
			read[addressOf(traversal)] = true
		}
	}
	return read
}

// ownerOf returns the resource that a block can be merged into: a single one, or one that repeats in step with it.
func (m *module) ownerOf(r *removedBlock) *oldBlock {
	id := tfconfig.Argument(r.block.Body, r.Owner)
	if id == nil || len(id.Variables()) == 0 {
		return nil
	}
	address := addressOf(id.Variables()[0])
	owner := m.oldBlocks[address]
	if owner == nil {
		return nil
	}
	index := ""
	for meta, key := range instanceKeys {
		if theirs, ours := tfconfig.Argument(owner.block.Body, meta), tfconfig.Argument(r.block.Body, meta); theirs != nil {
			if index = key; ours == nil || r.file.Text(ours.Range()) != owner.source.Text(theirs.Range()) {
				return nil
			}
		}
	}
	uses := slices.DeleteFunc(referencesIn(r.block.Body), func(t hcl.Traversal) bool { return addressOf(t) != address })
	if len(uses) > 1 || strings.TrimPrefix(r.file.Text(id.Range()), "resource.") != address+index+".id" {
		return nil
	}
	return owner
}

// remove writes the block that takes a resource out of the state and leaves Proxmox alone.
func (w *rewriter) remove(r *removedBlock) {
	reason := r.Reason
	if r.owner != nil {
		reason += " " + r.owner.newAddress()
	}
	w.run.note(w.file.Path, r.block.Range().Start.Line, fmt.Sprintf("removed %s: %s. %s stays required until the first apply has taken it out of the state",
		oldAddress(r.block), reason, r.peer.Source))
	w.edits.replace(r.block.Range(), fmt.Sprintf("# Delete this block after the first apply, and the %s provider with the last of its kind.\n"+
		"removed {\n  from = %s\n\n  lifecycle {\n    destroy = false\n  }\n}", r.peer.localName(), oldAddress(r.block)))
}

// asNested returns the resource as a nested block of its owner.
func (r *removedBlock) asNested(m *module) string {
	whole := m.run.referenceEdits(m, r.file, r.block).applyIn(r.file, r.block.Range())
	file, err := tfconfig.Reparse("", whole+"\n")
	if err != nil {
		return whole // The owner's conversion then fails with its line.
	}
	body, repeats := file.Body.Blocks[0].Body, isRepeated(r.block) && !isRepeated(r.owner.block)
	var changes edits
	var over expr.Expr
	for _, attribute := range tfconfig.Attributes(body) {
		value := expr.Expr(file.Text(attribute.Expr.Range()))
		switch {
		case attribute.Name == "count":
			over = expr.Splice("range(@)", value)
		case attribute.Name == "for_each":
			over = value
		case repeats && attribute.Name != r.Owner && !slices.Contains(metaArguments, attribute.Name):
			key, element := expr.Expr(r.As+".key"), expr.Expr(r.As+".value")
			changes.replace(attribute.Expr.Range(), string(rebind(value, map[string]expr.Expr{"each.key": key, "each.value": element, "count.index": element})))
		}
		if attribute.Name == r.Owner || slices.Contains(metaArguments, attribute.Name) {
			changes.replace(withoutItem(file.Source, attribute.Range()), "")
		}
	}
	for _, nested := range body.Blocks {
		if nested.Type == "lifecycle" || nested.Type == "timeouts" {
			changes.replace(nested.Range(), "")
		}
	}
	content := changes.applyIn(file, body.Range())
	if repeats {
		return fmt.Sprintf("\ndynamic %q {\nfor_each = %s\ncontent %s\n}\n", r.As, over, content)
	}
	return "\n" + r.As + " " + content + "\n"
}

// hidOnlyAbsorbed reports whether all the nested blocks of the type were resources of their own, whose edits took effect.
func (c *conversion) hidOnlyAbsorbed(blockType string) bool {
	return len(c.absorbs) > 0 && c.absorbs[0].As == blockType && len(c.old.blocks(blockType)) == len(c.absorbs)
}

// dependsOn puts, in the place of each removed resource in a block's depends_on, what that resource waited for.
func (w *rewriter) dependsOn(block *hclsyntax.Block) (changes edits) {
	list, ok := tfconfig.Argument(block.Body, "depends_on").(*hclsyntax.TupleConsExpr)
	if !ok || len(w.removed) == 0 {
		return nil
	}
	seen, left := map[string]bool{}, len(list.Exprs)
	if len(block.Labels) == 2 {
		seen[oldAddress(block)] = true
	}
	for _, traversal := range list.Variables() {
		seen[addressOf(traversal)] = w.removed[addressOf(traversal)] == nil
	}
	for _, entry := range list.Exprs {
		for _, traversal := range entry.Variables() {
			if w.removed[addressOf(traversal)] == nil {
				continue
			}
			if awaited := w.awaited(traversal, seen); awaited != nil {
				changes.replace(entry.Range(), strings.Join(awaited, ", "))
			} else {
				changes.replace(withoutItem(w.file.Source, entry.Range()), "")
				left--
			}
		}
	}
	if left == 0 && changes != nil {
		changes = nil
		changes.replace(withoutItem(w.file.Source, block.Body.Attributes["depends_on"].Range()), "")
	}
	return changes
}

// awaited returns the new addresses that stand for an entry of depends_on, leaving out those that were seen.
func (m *module) awaited(entry hcl.Traversal, seen map[string]bool) (addresses []string) {
	address := addressOf(entry)
	r := m.removed[address]
	if r != nil && r.owner != nil {
		address, r = oldAddress(r.owner.block), nil
	}
	if seen[address] || PerInstance.MatchString(address) {
		return nil
	}
	if seen[address] = true; m.oldBlocks[address] != nil {
		return []string{m.oldBlocks[address].newAddress()}
	} else if r == nil {
		return []string{address}
	}
	lists := []hclsyntax.Expression{tfconfig.Argument(r.block.Body, "depends_on")}
	for _, nested := range r.block.Body.Blocks {
		lists = append(lists, tfconfig.Argument(nested.Body, "replace_triggered_by"))
	}
	for _, list := range slices.DeleteFunc(lists, func(e hclsyntax.Expression) bool { return e == nil }) {
		for _, traversal := range list.Variables() {
			addresses = append(addresses, m.awaited(traversal, seen)...)
		}
	}
	return addresses
}
