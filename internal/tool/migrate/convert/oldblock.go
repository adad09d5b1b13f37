package convert

import (
	"fmt"
	"strings"

	"github.com/hashicorp/hcl/v2/hclsyntax"

	"terraform.local/pve/proxmox/internal/tool/tfconfig"
)

// An oldBlock is a resource, data or provider block to convert.
type oldBlock struct {
	module  *module
	peer    *Peer
	mapping *Mapping
	Version versions
	newName string
	// taken holds the addresses that are in use in the module.
	taken map[string]bool

	path   string
	source *tfconfig.File
	block  *hclsyntax.Block
	// lineOffset is the number of lines of the file above source.
	lineOffset int

	// absorbs holds the resources that become nested blocks of this one.
	absorbs []*removedBlock
}

func address(blockType, typeName, name string) string {
	return strings.TrimPrefix(blockType+"."+typeName+"."+name, "resource.")
}

func oldAddress(block *hclsyntax.Block) string {
	return address(block.Type, block.Labels[0], block.Labels[1])
}

func (b *oldBlock) newAddress() string { return address(b.block.Type, b.mapping.To, b.newName) }

func (b *oldBlock) note(line int, text string) { b.module.run.note(b.path, b.lineOffset+line, text) }

func (b *oldBlock) todo(line int, text string) string {
	return b.module.run.todo(b.path, b.lineOffset+line, text)
}

// maxParsed is how many old blocks are kept as items, which are a third as large as their syntax.
const maxParsed = 1000

// parsed returns the block as references to it see it.
func (b *oldBlock) parsed() *conversion {
	run := b.module.run
	if len(run.parsed) > maxParsed {
		clear(run.parsed)
	}
	return remembered(&run.parsed, b, func() *conversion { return newConversion(b) })
}

// findOldBlocks decides what is converted, and under which name.
func (m *module) findOldBlocks() error {
	taken := map[string]bool{}
	var found []*oldBlock
	versionOf := map[*Peer]versions{}
	for _, p := range m.peers {
		versionOf[p] = m.versionOf(p)
	}
	for file, block := range m.Blocks("resource", "data") {
		// A new address must not be one that another block has, or is moved from.
		taken[oldAddress(block)] = true
		name, _ := tfconfig.ProviderOf(block)
		p := m.peers[name]
		how := p.Mapping(block.Type, block.Labels[0])
		if how == nil {
			m.keepPeer(p)
			continue
		}
		if isLarge(file.Text(block.Range())) {
			return tfconfig.PastLimit(block.TypeRange, "this block is larger than 500 kB, so no file was changed; move its data into locals")
		}
		b := &oldBlock{module: m, peer: p, mapping: how, Version: versionOf[p], newName: block.Labels[1], taken: taken, path: file.Path, source: file, block: block}
		if earlier := m.oldBlocks[oldAddress(block)]; earlier == nil || earlier.source.IsOverride() {
			m.oldBlocks[oldAddress(block)] = b
		}
		found = append(found, b)
	}
	for _, b := range found {
		if old := oldAddress(b.block); m.oldBlocks[old] == b && old != b.newAddress() {
			if b.newName = freeName(taken, strings.TrimSuffix(b.newAddress(), "."+b.newName), b.newName); b.newName != b.block.Labels[1] {
				b.note(b.block.Range().Start.Line, fmt.Sprintf("%s is now %s, as its name is taken", old, b.newAddress()))
			}
		}
	}
	m.removed = map[string]*removedBlock{}
	m.findRemovals()
	return nil
}
