package convert

import (
	"regexp"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2/hclsyntax"

	"terraform.local/pve/proxmox/internal/tool/migrate/expr"
	"terraform.local/pve/proxmox/internal/tool/tfconfig"
)

// neighbours holds what rules have asked about the other blocks of a module, so that each question takes one pass over it.
type neighbours struct {
	otherReaders map[attributeAs]readers
	givenTexts   map[argumentOf]map[string]int
	dependedOn   map[string]bool
}

type attributeAs struct{ name, newType string }

// readers describes the blocks that read an attribute: the addresses that resources name, and whether one is no resource.
type readers struct {
	addresses map[string]bool
	elsewhere bool
}

type argumentOf struct {
	mapping *Mapping
	name    string
}

// remembered returns the answer for a key, and works it out the first time.
func remembered[K comparable, V any](answers *map[K]V, key K, workOut func() V) V {
	if *answers == nil {
		*answers = map[K]V{}
	}
	answer, known := (*answers)[key]
	if !known {
		answer = workOut()
		(*answers)[key] = answer
	}
	return answer
}

// IsReadOnlyBy reports whether all that read an attribute of this name, in the resource's module, become the type.
func (r *Reference) IsReadOnlyBy(newType string) bool {
	m, name := r.module, r.Steps[0].Name
	others := remembered(&m.otherReaders, attributeAs{name, newType}, func() readers {
		found, reads := readers{addresses: map[string]bool{}}, regexp.MustCompile(`\.`+name+`\b`)
		for file, block := range m.Blocks("resource", "data", "output", "locals", "module") {
			switch {
			case !reads.MatchString(strings.ReplaceAll(file.Text(block.Range()), "count.index", "")):
			case block.Type != "resource":
				found.elsewhere = true
			case m.oldBlocks[oldAddress(block)] == nil || m.oldBlocks[oldAddress(block)].mapping.To != newType:
				for _, read := range append(referencesIn(block.Body), dependencies(block)...) {
					found.addresses[addressOf(read)] = true
				}
			}
		}
		return found
	})
	return r.InModule && !others.elsewhere && !others.addresses[oldAddress(r.block)]
}

// SharesArgument reports whether another block of the type, in the same module, has the argument and gives it the same text.
func (c Cursor) SharesArgument(name string) bool {
	text := func(b *oldBlock) string {
		if given := tfconfig.Argument(b.block.Body, name); given != nil {
			return b.source.Text(given.Range())
		}
		return ""
	}
	own := c.module.oldBlocks[oldAddress(c.block)]
	counts := remembered(&c.module.givenTexts, argumentOf{own.mapping, name}, func() map[string]int {
		counts := map[string]int{}
		for _, b := range c.module.oldBlocks {
			if b.mapping == own.mapping {
				counts[text(b)]++
			}
		}
		return counts
	})
	return counts[text(own)] > 1
}

// IsInDependsOn reports whether a depends_on in the module names the resource.
func (c Cursor) IsInDependsOn() bool {
	if c.module.dependedOn == nil {
		c.module.dependedOn = map[string]bool{}
		for _, block := range c.module.Blocks("resource", "module") {
			for _, named := range dependencies(block) {
				c.module.dependedOn[addressOf(named)] = true
			}
		}
	}
	return c.module.dependedOn[oldAddress(c.block)]
}

// A search is for a pattern in one block, or with nil in all that may read a reference.
type search struct {
	pattern *regexp.Regexp
	block   *hclsyntax.Block
}

// Mentions returns the matches of a pattern in the code that may read the reference: the block that it is in, or if that
// has none, the outputs, locals and other resources of all modules.
func (r *Reference) Mentions(pattern *regexp.Regexp) []string {
	run := r.module.run
	sorted := func(found []string) []string { return slices.Compact(slices.Sorted(slices.Values(found))) }
	if own := remembered(&run.mentions, search{pattern, r.user.block}, func() []string {
		return sorted(pattern.FindAllString(r.user.file.Text(r.user.block.Range()), -1))
	}); own != nil {
		return own
	}
	return remembered(&run.mentions, search{pattern: pattern}, func() (found []string) {
		for _, m := range run.modules {
			for file, block := range m.Blocks("output", "locals", "resource", "data") {
				if len(block.Labels) != 2 || m.oldBlocks[oldAddress(block)] == nil {
					found = append(found, pattern.FindAllString(file.Text(block.Range()), -1)...)
				}
			}
		}
		return sorted(found)
	})
}

// Companion returns the address of the first companion with the suffix, and whether the reference can use it.
func (r *Reference) Companion(typeName, suffix string) (expr.Expr, bool) {
	return expr.Expr(typeName + "." + r.companionName(typeName, suffix)), r.InModule && !r.inItself && !r.IsTrigger
}
