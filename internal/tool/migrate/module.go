package migrate

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2/hclsyntax"

	"terraform.local/pve/proxmox/internal/tool/tfconfig"
	"terraform.local/pve/proxmox/internal/tool/tfschema"
)

// A module is a tfconfig.Module with what the migration has found out about it.
type module struct {
	*tfconfig.Module
	run   *run
	facts facts

	// peers holds the old providers by local name, and ours is the new one's.
	peers map[string]*peer
	ours  string
	// switched is set if the module requires the new provider already.
	switched bool
	// keeps holds the peers that this module or one below it still needs.
	keeps map[*peer]bool

	subjects map[string]*subject // by old address
	declared map[string]declaration
}

// A declaration is a local, an output or a module call.
type declaration struct {
	file      *tfconfig.File
	block     *hclsyntax.Block
	attribute *hclsyntax.Attribute
	call      *tfconfig.Call
}

// A subject is an old top-level block that is converted.
type subject struct {
	module  *module
	peer    *peer
	mapping *mapping
	version versions
	newName string

	path   string
	source *tfconfig.File
	block  *hclsyntax.Block
	// skipped is the number of lines of the file above source.
	skipped int

	read *conversion // for references to it
}

func address(blockType, typeName, name string) string {
	return strings.TrimPrefix(blockType+"."+typeName+"."+name, "resource.")
}

func oldAddress(block *hclsyntax.Block) string {
	return address(block.Type, block.Labels[0], block.Labels[1])
}

func (s *subject) newAddress() string { return address(s.block.Type, s.mapping.to, s.newName) }

func (s *subject) inform(line int, text string) { s.module.run.inform(s.path, s.skipped+line, text) }

func (s *subject) flag(line int, text string) string {
	return s.module.run.flag(s.path, s.skipped+line, text)
}

func newModule(of *tfconfig.Module, r *run) *module {
	m := &module{
		Module: of, run: r, facts: factsOf(of), ours: "proxmox",
		peers: map[string]*peer{}, keeps: map[*peer]bool{}, subjects: map[string]*subject{}, declared: map[string]declaration{},
	}
	for _, requirement := range of.Requirements {
		if requirement.Source == tfschema.Address {
			m.ours, m.switched = requirement.Name, true
		} else if i := slices.IndexFunc(r.knownPeers, func(p *peer) bool { return p.is(requirement.Source) }); i >= 0 {
			m.peers[requirement.Name] = r.knownPeers[i]
		}
	}
	if m.peers["proxmox"] == nil && of.SourceOf("proxmox") != tfschema.Address {
		if p := m.undeclaredPeer(); p != nil {
			m.peers["proxmox"] = p
		}
	}
	for file, block := range of.Blocks("locals", "output") {
		for name, attribute := range block.Body.Attributes {
			if block.Type == "locals" {
				m.declared["local."+name] = declaration{file: file, block: block, attribute: attribute}
			} else if name == "value" {
				m.declared["output."+block.Labels[0]] = declaration{file: file, block: block, attribute: attribute}
			}
		}
	}
	for _, call := range of.Calls {
		if name := "module." + call.Block.Labels[0]; m.declared[name].call == nil || call.Source != "" {
			m.declared[name] = declaration{call: call}
		}
	}
	return m
}

// undeclaredPeer recognises a fork, a mirror or a provider with no source by how it is used.
func (m *module) undeclaredPeer() *peer {
	uses := false
	for _, block := range m.Blocks("resource", "data", "provider") {
		name, _ := tfconfig.ProviderOf(block)
		if name != "proxmox" {
			continue
		}
		uses = true
		names := append(slices.Collect(maps.Keys(block.Body.Attributes)), block.Labels[0])
		for _, p := range m.run.knownPeers {
			if slices.ContainsFunc(names, p.owns.MatchString) {
				return p
			}
		}
	}
	if !uses {
		return nil
	}
	for _, call := range m.Callers {
		if parent := m.run.modules[call.Parent]; parent != nil && parent.peers["proxmox"] != nil {
			return parent.peers["proxmox"]
		}
	}
	return nil
}

// findSubjects decides what is converted, and under which name.
func (m *module) findSubjects() {
	taken := map[string]bool{}
	var found []*subject
	versionOf := map[*peer]versions{}
	for _, p := range m.peers {
		versionOf[p] = m.versionOf(p)
	}
	for file, block := range m.Blocks("resource", "data") {
		// A new address must not be one that another block has, or is moved from.
		taken[oldAddress(block)] = true
		name, _ := tfconfig.ProviderOf(block)
		p := m.peers[name]
		how := p.mapping(block.Type, block.Labels[0])
		if how == nil || how.single && isRepeated(block) {
			m.keep(p)
			continue
		}
		s := &subject{module: m, peer: p, mapping: how, version: versionOf[p], newName: block.Labels[1], path: file.Path, source: file, block: block}
		if earlier := m.subjects[oldAddress(block)]; earlier == nil || earlier.source.IsOverride() {
			m.subjects[oldAddress(block)] = s
		}
		found = append(found, s)
	}
	for _, s := range found {
		if old := oldAddress(s.block); m.subjects[old] == s && old != s.newAddress() {
			for n := 2; taken[s.newAddress()]; n++ {
				s.newName = fmt.Sprintf("%s_%d", s.block.Labels[1], n)
			}
			if taken[s.newAddress()] = true; s.newName != s.block.Labels[1] {
				s.inform(s.block.Range().Start.Line, fmt.Sprintf("%s is now %s, as its name is taken", old, s.newAddress()))
			}
		}
	}
	for _, call := range m.Calls {
		m.keep(m.peerOfRemote(call))
	}
}

func (m *module) keep(p *peer) {
	if p == nil || m.keeps[p] {
		return
	}
	m.keeps[p] = true
	for _, call := range m.Callers {
		m.run.modules[call.Parent].keep(p)
	}
}

// peerOfRemote returns the old provider that a module from elsewhere seems to use, or nil.
func (m *module) peerOfRemote(call *tfconfig.Call) *peer {
	if call.Child != nil || call.Source == "" {
		return nil
	}
	if passed, ok := tfconfig.Argument(call.Block.Body, "providers").(*hclsyntax.ObjectConsExpr); ok {
		for _, item := range passed.Items {
			if name, _ := tfconfig.ProviderReference(item.ValueExpr); m.peers[name] != nil {
				return m.peers[name]
			}
		}
		return nil
	}
	if source := strings.ToLower(call.Source); strings.Contains(source, "proxmox") || strings.Contains(source, "pve") {
		return m.peers[m.primary()]
	}
	return nil
}

// primary returns the local name of the old provider whose default configuration becomes the new one's.
func (m *module) primary() string {
	names := slices.Sorted(maps.Keys(m.peers))
	if m.peers["proxmox"] != nil || len(names) == 0 {
		return "proxmox"
	}
	return names[0]
}

// versionOf gathers what the module and its callers say about the peer's version.
func (m *module) versionOf(p *peer) (known versions) {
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

// oldName returns the local name under which an old provider stays.
func (m *module) oldName(name string) string {
	if name == m.ours && m.peers[name] != nil {
		return m.peers[name].localName()
	}
	return name
}

// newAlias returns the alias of the new provider's configuration that an old one becomes.
func (m *module) newAlias(name, alias string) string {
	if name == m.primary() || !m.configures(name) || m.switched {
		return alias
	}
	return strings.TrimSuffix(name+"_"+alias, "_")
}

func (m *module) configures(name string) bool {
	for _, block := range m.Blocks("provider") {
		if block.Labels[0] == name {
			return true
		}
	}
	return false
}

func providerReference(name, alias string) string { return strings.TrimSuffix(name+"."+alias, ".") }
