package convert

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"

	"terraform.local/pve/proxmox/internal/tool/tfconfig"
	"terraform.local/pve/proxmox/internal/tool/tfschema"
)

// requirements puts the new provider in the place of the old ones in required_providers.
func (w *rewriter) requirements() {
	w.checkCLI()
	w.checkJSONCalls()
	w.checkLate()
	if !w.migrated && !w.namesProvider() {
		return
	}
	declared, written := false, w.migrated
	for _, requirement := range w.Requirements {
		p := w.peers[requirement.Name]
		if declared = declared || p != nil; p == nil || requirement.File != w.file || w.migrated && !w.releases(p) {
			continue
		}
		at := requirement.Attribute.Range()
		entries := commentTexts(w.file.Text(at))
		if !written {
			written, entries = true, append(entries, w.ourRequirement())
		}
		if entries = append(entries, w.oldRequirement(p, requirement)...); entries == nil {
			w.edits.replace(withoutItem(w.file.Source, at), "")
			continue
		}
		w.edits.replace(at, indented(strings.Join(entries, "\n"), indentAt(w.file.Source, at.Start.Byte)))
		if w.followsBrace(at) {
			w.edits.insert(at.Start.Byte, "\n")
			w.edits.insert(at.End.Byte, "\n")
		}
	}
	if !w.migrated {
		if w.ourName != "proxmox" && w.isFirstFile() {
			w.run.note(w.file.Path, 1, fmt.Sprintf("the new provider's local name in this module is %q, because \"proxmox\" has to stay free for another provider", w.ourName))
		}
		if !declared {
			w.addRequirements()
		}
		w.addEmptyProviders()
		w.renameInTests()
	}
}

func (w *rewriter) isFirstFile() bool { return len(w.Files) > 0 && w.file == w.Files[0] }

// renameInTests gives a mock the new provider's name and alias, or the test would reach a real cluster.
func (w *rewriter) renameInTests() {
	for _, block := range w.file.Body.Blocks {
		if block.Type == "mock_provider" && len(block.Labels) == 1 && w.peers[block.Labels[0]] != nil {
			w.edits.replace(block.LabelRanges[0], strconv.Quote(w.ourName))
			w.renameAlias(&w.edits, block)
		}
		if block.Type == "run" && slices.ContainsFunc(passedBy(block), func(item hclsyntax.ObjectConsItem) bool {
			return w.isRenamed(item.KeyExpr) || w.isRenamed(item.ValueExpr)
		}) {
			w.todoAbove(block.Range(), "the providers that this run passes have new names; take them from the converted provider blocks")
		}
	}
}

func (w *rewriter) isRenamed(reference hclsyntax.Expression) bool {
	name, alias := tfconfig.ProviderReference(reference)
	return w.peers[name] != nil && (name != w.ourName || w.newAlias(name, alias) != alias)
}

// renameAlias gives the block of a peer its new alias, if that differs.
func (w *rewriter) renameAlias(changes *edits, block *hclsyntax.Block) {
	given := tfconfig.Argument(block.Body, "alias")
	alias := w.newAlias(block.Labels[0], tfconfig.Literal(given))
	if alias == tfconfig.Literal(given) {
		return
	}
	w.run.note(w.file.Path, block.Range().Start.Line, fmt.Sprintf("two providers became one, so this configuration now has the alias %q", alias))
	if given != nil {
		changes.replace(given.Range(), strconv.Quote(alias))
	} else {
		w.addArgument(changes, block, fmt.Sprintf("alias = %q", alias))
	}
}

// oldRequirement returns the lines that keep a peer required, if it has to be.
func (w *rewriter) oldRequirement(p *Peer, old tfconfig.Requirement) []string {
	name, source := w.keptName(old.Name), cmp.Or(old.Source, p.Source)
	if w.stillNeeds[p] {
		version := quoted(old.Version)
		if old.Attribute != nil && tfconfig.Field(old.Attribute.Expr, "version") != nil {
			version = w.file.Text(tfconfig.Field(old.Attribute.Expr, "version").Range()) // Terragrunt may fill it in.
		}
		return []string{requirementText(name, source, version, aliasesOf(old))}
	}
	locked, line := w.lockedRC(p), 1
	if locked == "" {
		return nil
	}
	if old.Attribute != nil {
		line = old.Attribute.Range().Start.Line
	}
	// The state needs the peer until the first apply, and init installs a release candidate only if it is pinned.
	w.run.note(w.file.Path, line, p.Source+" stays required until the first apply, because the lock file holds a release candidate of it")
	return []string{"# Delete this entry after the first apply.", requirementText(name, source, quoted(locked), nil)}
}

func quoted(text string) string {
	if text == "" {
		return ""
	}
	return strconv.Quote(text)
}

// lockedRC returns the peer's version in the module's lock file, if it is a release candidate.
func (m *module) lockedRC(p *Peer) string {
	for source, locked := range m.LockedVersions() {
		if p.is(source) && strings.Contains(locked, "-") {
			return locked
		}
	}
	return ""
}

// followsBrace detects a block on one line, which has to be split before it can hold a second argument.
func (w *rewriter) followsBrace(at hcl.Range) bool {
	return strings.HasSuffix(strings.TrimRight(w.file.Source[:at.Start.Byte], " \t"), "{")
}

func indented(text, indent string) string {
	return strings.ReplaceAll(formatted(text), "\n", "\n"+indent)
}

func aliasesOf(requirement tfconfig.Requirement) (aliases []string) {
	if requirement.Attribute == nil {
		return nil
	}
	if declared, ok := tfconfig.Field(requirement.Attribute.Expr, "configuration_aliases").(*hclsyntax.TupleConsExpr); ok {
		for _, reference := range declared.Exprs {
			if _, alias := tfconfig.ProviderReference(reference); alias != "" {
				aliases = append(aliases, alias)
			}
		}
	}
	return aliases
}

func requirementText(name, source, version string, aliases []string) string {
	text := fmt.Sprintf("%s = {\nsource = %q\n", name, source)
	if version != "" {
		text += "version = " + version + "\n"
	}
	if aliases != nil {
		text += "configuration_aliases = [" + name + "." + strings.Join(aliases, ", "+name+".") + "]\n"
	}
	return text + "}"
}

// ourRequirement returns the new provider's entry, followed by those of the peers that the module did not declare.
func (w *rewriter) ourRequirement() string {
	var aliases []string
	if len(w.Callers) > 0 {
		aliases = w.newAliases()
	}
	for _, requirement := range w.Requirements {
		for _, alias := range aliasesOf(requirement) {
			if p := w.peers[requirement.Name]; p != nil && !slices.Contains(aliases, w.aliasFor(p, alias)) {
				aliases = append(aliases, w.aliasFor(p, alias))
			}
		}
	}
	entries := []string{requirementText(w.ourName, tfschema.Address, quoted(ourConstraint(tfschema.Version)), aliases)}
	for _, p := range w.allPeers() {
		names := w.namesOf(p)
		declared := slices.ContainsFunc(w.Requirements, func(requirement tfconfig.Requirement) bool { return w.peers[requirement.Name] == p })
		if !declared && (len(names) > 0 || !w.stillNeeds[p]) {
			entries = append(entries, w.oldRequirement(p, tfconfig.Requirement{Name: append(names, p.localName())[0]})...)
		}
	}
	return strings.Join(entries, "\n")
}

// ourConstraint allows a release and the later ones, up to the next major version.
func ourConstraint(release string) string {
	parsed := parseVersion(release)
	switch {
	case parsed == nil:
		return ""
	case parsed.Prerelease() != "": // The CLI installs one only by its exact name.
		return parsed.String()
	}
	return fmt.Sprintf("~> %d.%d", parsed.Segments()[0], parsed.Segments()[1])
}

// addRequirements declares the providers in a module that relied on their implied source, or only handed them down.
func (w *rewriter) addRequirements() {
	for file, settings := range w.Blocks("terraform") {
		for _, block := range settings.Body.Blocks {
			if block.Type != "required_providers" || file.IsOverride() {
				continue
			}
			if at := block.OpenBraceRange.End.Byte; file == w.file {
				indent := indentAt(file.Source, block.Range().Start.Byte)
				w.edits.insert(at, "\n  "+indent+indented(w.ourRequirement(), indent+"  "))
				if block.CloseBraceRange.Start.Line == block.OpenBraceRange.Start.Line || len(block.Body.Attributes) > 0 && w.followsBrace(tfconfig.Attributes(block.Body)[0].Range()) {
					w.edits.insert(at, "\n  "+indent)
					w.edits.insert(block.CloseBraceRange.Start.Byte, "\n"+indent)
				}
			}
			return
		}
	}
	if w.isFirstFile() {
		w.edits.insert(0, indented("terraform {\nrequired_providers {\n"+w.ourRequirement()+"\n}\n}\n\n", ""))
	}
}

// convertProvider converts a provider block, and keeps the old one too if something needs it.
func (w *rewriter) convertProvider(block *hclsyntax.Block, p *Peer, inner edits) error {
	name, given := block.Labels[0], tfconfig.Argument(block.Body, "alias")
	at, old, alias := block.Range(), slices.Clone(inner), w.aliasFor(p, tfconfig.Literal(given))
	switch {
	case w.migrated && !w.releases(p):
		w.edits = append(w.edits, inner...)
		return nil
	case w.migrated && w.configures(w.ourName, alias):
		w.edits.splice(len(strings.TrimRight(w.file.Source[:at.Start.Byte], "\r\n")), at.End.Byte, "")
		return nil
	}
	if clash := w.sharedEnvironment(p, block); clash != "" && !w.file.IsOverride() {
		w.todoAbove(at, clash)
	}
	w.renameAlias(&inner, block)
	b := oldBlock{module: w.module, peer: p, mapping: p.Mapping("provider", "proxmox"), Version: w.versionOf(p)}
	text, err := w.convert(b, block, inner, fmt.Sprintf("provider %q", w.ourName))
	if err != nil {
		return err
	}
	if text = formatted(text); w.stillNeeds[p] {
		old.replace(block.LabelRanges[0], fmt.Sprintf("%q", w.keptName(name)))
		text += "\n\n" + old.applyIn(w.file, at)
	}
	w.edits.replace(at, text)
	return nil
}

func (w *rewriter) importProvider(block *hclsyntax.Block) {
	name, alias := tfconfig.ProviderReference(tfconfig.Argument(block.Body, "provider"))
	target := tfconfig.Argument(block.Body, "to")
	if w.peers[name] == nil || target == nil || len(target.Variables()) == 0 {
		return
	}
	reference := providerReference(w.keptName(name), alias)
	if w.oldBlocks[addressOf(target.Variables()[0])] != nil {
		reference = providerReference(w.ourName, w.newAlias(name, alias))
	}
	w.setProvider(&w.edits, block, reference)
}
