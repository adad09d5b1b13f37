package convert

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"

	"terraform.local/pve/proxmox/internal/tool/tfconfig"
)

type rewriter struct{ draft }

func (m *module) rewrite(file *tfconfig.File) (draft, error) {
	w := &rewriter{draft{module: m, file: file}}
	w.requirements()
	for _, block := range file.Body.Blocks {
		if err := cmp.Or(w.block(block), m.run.err); err != nil {
			return draft{}, err
		}
	}
	return w.draft, nil
}

func (w *rewriter) block(block *hclsyntax.Block) error {
	if block.Type == "resource" && len(block.Labels) == 2 && w.removed[oldAddress(block)] != nil {
		w.remove(w.removed[oldAddress(block)])
		return nil
	}
	w.checkModulePath(block)
	w.checkDeferred(block)
	inner := append(w.run.referenceEdits(w.module, w.file, block), w.dependsOn(block)...)
	switch kind := fmt.Sprint(block.Type, len(block.Labels)); kind {
	case "resource2", "data2":
		inner = w.relayTriggers(block, inner)
		name, alias := tfconfig.ProviderOf(block)
		if p := w.peers[name]; p != nil && w.oldBlocks[oldAddress(block)] != nil {
			w.setProvider(&inner, block, providerReference(w.ourName, w.newAlias(name, alias)))
			return w.convertResource(block, inner)
		} else if p != nil {
			w.reportKept(block, p)
			w.setProvider(&inner, block, providerReference(w.keptName(name), alias))
		}
	case "provider1":
		if p := w.peers[block.Labels[0]]; p != nil {
			return w.convertProvider(block, p, inner)
		}
	case "module1":
		w.passProviders(block)
	case "mock_provider1", "override_resource0", "override_data0", "run1":
		if !w.migrated {
			w.checkMocks(block)
		}
	case "import0":
		w.importProvider(block)
	case "check1":
		for _, nested := range block.Body.Blocks {
			if nested.Type != "data" || len(nested.Labels) != 2 {
				continue
			}
			if name, _ := tfconfig.ProviderOf(nested); w.peers[name] != nil && !w.migrated {
				w.todoAbove(nested.Range(), "a data source inside a check is not converted; use its counterpart in the new provider")
			}
		}
	}
	w.edits = append(w.edits, inner...)
	return nil
}

// checkMocks marks the mocks in a test file, which are not converted.
func (w *rewriter) checkMocks(block *hclsyntax.Block) {
	switch block.Type {
	case "mock_provider":
		if p := w.peers[block.Labels[0]]; p != nil && w.stillNeeds[p] {
			w.todoAbove(block.Range(), "this mock is now the new provider's; add one for "+w.keptName(block.Labels[0])+", or the test reaches a real cluster")
		}
	case "mock_resource", "mock_data", "override_resource", "override_data":
		if w.run.firstMention(w.file.Text(block.Range())) >= 0 {
			w.todoAbove(block.Range(), "made-up values are not converted; give this block the new type and attributes")
		}
	}
	for _, nested := range block.Body.Blocks {
		w.checkMocks(nested)
	}
}

// todoAbove puts a comment for the user on the line above.
func (w *rewriter) todoAbove(at hcl.Range, text string) {
	w.edits.insert(at.Start.Byte, "# "+w.run.todo(w.file.Path, at.Start.Line, text)+"\n"+indentAt(w.file.Source, at.Start.Byte))
}

func (w *rewriter) reportKept(block *hclsyntax.Block, p *Peer) {
	advice := cmp.Or(p.Advice[strings.TrimPrefix(strings.TrimPrefix(block.Labels[0], p.TypePrefix), "proxmox_")], "it works as before")
	text := fmt.Sprintf("%s is not converted and stays with %s; %s", oldAddress(block), p.Source, advice)
	if w.migrated {
		w.run.note(w.file.Path, block.Range().Start.Line, text)
	} else {
		w.todoAbove(block.Range(), text)
	}
}

func (w *rewriter) setProvider(changes *edits, block *hclsyntax.Block, reference string) {
	if given := tfconfig.Argument(block.Body, "provider"); given != nil {
		if providerReference(tfconfig.ProviderReference(given)) != reference {
			changes.replace(tfconfig.WithoutKey(given).Range(), reference)
		}
	} else if reference != "proxmox" {
		w.addArgument(changes, block, "provider = "+reference)
	}
}

func (w *rewriter) addArgument(changes *edits, block *hclsyntax.Block, argument string) {
	at := block.OpenBraceRange.End.Byte
	if block.OpenBraceRange.End.Line == block.CloseBraceRange.Start.Line {
		if len(block.Body.Attributes) > 0 {
			argument += "\n "
		}
		changes.insert(at, "\n  "+argument)
		end := block.CloseBraceRange.Start.Byte
		changes.splice(end-len(indentAt(w.file.Source, end)), end, "\n")
	} else if rest := w.file.Source[at:]; strings.HasPrefix(rest, "\n") || strings.HasPrefix(rest, "\r\n") {
		changes.insert(at, "\n  "+argument+"\n")
	} else {
		changes.insert(at, "\n  "+argument+"\n\n ")
	}
}

// convert returns a block's new text, which is not formatted. inner converts the references in it.
func (w *rewriter) convert(b oldBlock, block *hclsyntax.Block, inner edits, header string) (string, error) {
	at := block.Range()
	source, err := tfconfig.Reparse(w.file.Path, inner.applyIn(w.file, at)+"\n")
	if err != nil {
		return "", cannotConvert(w.file.Path, at.Start.Line)
	}
	b.path, b.source, b.block, b.lineOffset = w.file.Path, source, source.Body.Blocks[0], at.Start.Line-1
	return header + " " + newConversion(&b).convert(), nil
}

func cannotConvert(path string, line int) error {
	return fmt.Errorf("%s:%d: the conversion of this block is not valid HCL, so no file was changed. Please report it; meanwhile, move the block's longest expressions into locals", path, line)
}

func (w *rewriter) convertResource(block *hclsyntax.Block, inner edits) error {
	b := w.oldBlocks[oldAddress(block)]
	if b.block == block {
		for _, r := range b.absorbs {
			inner.insert(block.CloseBraceRange.Start.Byte, r.asNested(w.module))
		}
	}
	text, err := w.convert(*b, block, inner, fmt.Sprintf("%s %q %q", block.Type, b.mapping.To, b.newName))
	if err != nil {
		return err
	}
	if b.block != block {
		w.todoAbove(block.Range(), "an override replaces a whole map such as disks or nics; check that those here are complete")
	} else {
		w.run.result.Converted++
	}
	w.converted = append(w.converted, convertedBlock{block.Range(), text})
	if b.block == block && block.Type == "resource" && b.newAddress() != oldAddress(block) {
		w.edits.insert(w.endOfLine(block), fmt.Sprintf("\n\nmoved {\n  from = %s\n  to   = %s\n}", oldAddress(block), b.newAddress()))
	}
	return nil
}

// endOfLine returns the position after a block and any line comment beside its closing brace.
func (w *rewriter) endOfLine(block *hclsyntax.Block) int {
	end := block.Range().End.Byte
	rest, _, _ := strings.Cut(w.file.Source[end:], "\n")
	if strings.Contains(rest, "/*") {
		return end
	}
	return end + len(strings.TrimSuffix(rest, "\r"))
}
