package convert

import (
	"maps"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2/hclsyntax"

	"terraform.local/pve/proxmox/internal/tool/tfconfig"
	"terraform.local/pve/proxmox/internal/tool/tfschema"
)

type module struct {
	*tfconfig.Module
	run   *migration
	facts Facts
	neighbours

	// peers holds the old providers by local name.
	peers   map[string]*Peer
	ourName string
	// migrated is set if the module requires the new provider already.
	migrated   bool
	stillNeeds map[*Peer]bool
	// defaults holds the peers that it uses without an alias.
	defaults map[*Peer]bool

	oldBlocks map[string]*oldBlock // by old address
	removed   map[string]*removedBlock
	declared  map[string]declaration
	// outputs holds the keys of those in declared, in order, and localCalls the module blocks whose module is converted too.
	outputs    []string
	localCalls map[*hclsyntax.Block]bool
	// numbers holds, for a local's name that was wanted, the number that it got last.
	numbers map[string]int
	// passedOn and followers hold the answers of passesOn and followsSwitch, by address.
	passedOn, followers map[string]bool
}

// A declaration is a local, an output, a module call, a resource or a data source.
type declaration struct {
	file      *tfconfig.File
	block     *hclsyntax.Block
	attribute *hclsyntax.Attribute
	call      *tfconfig.Call
}

func newModule(of *tfconfig.Module, r *migration) *module {
	m := &module{
		Module: of, run: r, facts: factsOf(of), ourName: "proxmox",
		peers: map[string]*Peer{}, stillNeeds: map[*Peer]bool{}, oldBlocks: map[string]*oldBlock{}, declared: map[string]declaration{},
		numbers: map[string]int{}, localCalls: map[*hclsyntax.Block]bool{},
	}
	for _, requirement := range of.Requirements {
		if tfschema.IsOurs(requirement.Source) {
			m.ourName, m.migrated = requirement.Name, true
		} else if i := slices.IndexFunc(r.knownPeers, func(p *Peer) bool { return p.is(requirement.Source) }); i >= 0 {
			m.peers[requirement.Name] = r.knownPeers[i]
		}
	}
	names := []string{"proxmox"}
	for _, requirement := range of.Requirements {
		if strings.HasSuffix(requirement.Source, "/proxmox") {
			names = append(names, requirement.Name)
		}
	}
	for _, name := range names {
		if m.peers[name] == nil && (!tfschema.IsOurs(of.SourceOf(name)) || m.isLate()) {
			if p := m.undeclaredPeer(name); p != nil {
				m.peers[name] = p
			}
		}
	}
	if !m.migrated {
		m.ourName = m.chooseName()
	}
	for _, file := range of.Files {
		if file.Heredoc != nil {
			for _, name := range file.Heredoc.Strings {
				m.facts[name] = fact{neverNull: true}
			}
		}
	}
	for file, block := range of.Blocks("locals", "output") {
		for name, attribute := range block.Body.Attributes {
			if block.Type == "locals" {
				m.declared["local."+name] = declaration{file: file, block: block, attribute: attribute}
			} else if name == "value" {
				m.outputs = append(m.outputs, "output."+block.Labels[0])
				m.declared["output."+block.Labels[0]] = declaration{file: file, block: block, attribute: attribute}
			}
		}
	}
	slices.Sort(m.outputs)
	for file, block := range of.Blocks("resource", "data") {
		m.declared[oldAddress(block)] = declaration{file: file, block: block}
	}
	for _, call := range of.Calls {
		m.localCalls[call.Block] = call.Child != nil
		if name := "module." + call.Block.Labels[0]; m.declared[name].call == nil || call.Source != "" {
			m.declared[name] = declaration{call: call}
		}
	}
	return m
}

// undeclaredPeer recognises a peer by its type names, for a fork, a mirror or a provider without a source.
func (m *module) undeclaredPeer(localName string) *Peer {
	uses := false
	for _, block := range m.Blocks("resource", "data", "provider") {
		name, _ := tfconfig.ProviderOf(block)
		if name != localName {
			continue
		}
		uses = true
		names := append(slices.Collect(maps.Keys(block.Body.Attributes)), block.Labels[0])
		for _, p := range m.run.knownPeers {
			if slices.ContainsFunc(names, p.OwnNames.MatchString) {
				return p
			}
		}
	}
	if !uses {
		return nil
	}
	for _, call := range m.Callers {
		if parent := m.run.modules[call.Parent]; parent != nil && parent.peers[localName] != nil {
			return parent.peers[localName]
		}
	}
	return nil
}

func (m *module) keepPeer(p *Peer) {
	if p == nil || m.stillNeeds[p] {
		return
	}
	m.stillNeeds[p] = true
	for _, call := range m.Callers {
		m.run.modules[call.Parent].keepPeer(p)
	}
	for _, other := range m.sharing() {
		other.keepPeer(p)
	}
}

// versionOf gathers what the module and its callers say about the peer's version.
func (m *module) versionOf(p *Peer) (known versions) {
	seen := map[*tfconfig.Module]bool{}
	for queue := []*tfconfig.Module{m.Module}; len(queue) > 0; queue = queue[1:] {
		if seen[queue[0]] {
			continue
		}
		seen[queue[0]] = true
		for source, locked := range queue[0].LockedVersions() {
			if p.is(source) && len(queue[0].Callers) == 0 {
				return versions{}.narrowed(locked)
			}
		}
		for _, requirement := range queue[0].Requirements {
			if p.is(requirement.Source) {
				known = known.narrowed(requirement.Version)
			}
		}
		for _, call := range queue[0].Callers {
			queue = append(queue, call.Parent)
		}
	}
	return known
}
