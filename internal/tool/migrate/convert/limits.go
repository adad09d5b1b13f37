package convert

import (
	"github.com/hashicorp/hcl/v2"

	"terraform.local/pve/proxmox/internal/tool/tfconfig"
)

// The limits of a conversion, beyond those of reading. The guide to switching lists them.
const (
	// maxBlockSize is that of the largest block that is converted. In a larger one of another kind only references change.
	maxBlockSize = 500_000
	// maxSteps bounds the work on values that hold several old resources, which can double with each local.
	maxSteps = 2_000_000
	// maxChain bounds the expressions that lead from one to the next, and maxNesting the collections around an old resource.
	maxChain   = 20_000
	maxNesting = 200
)

func isLarge(text string) bool { return len(text) > maxBlockSize }

// A budget ends the search for references where a configuration is past the limits.
type budget struct {
	steps, depth int
	// at is the expression that was begun last, and err says why the search gave up.
	at  hcl.Range
	err error
}

// spend reports whether the work may go on.
func (b *budget) spend(steps int) bool {
	if b.steps += steps; b.err == nil && (b.steps > maxSteps || b.depth > maxChain) {
		b.err = tfconfig.PastLimit(b.at, "following the old resources takes over %d steps, or a chain of over %d expressions, so no file was changed; "+
			"let the locals that lead here hold attributes instead of whole resources, or shorten their chain", maxSteps, maxChain)
	}
	return b.err == nil
}

// enter begins an expression that another leads to, and reports whether the work may go on. leave has to follow.
func (b *budget) enter(at hcl.Range) bool {
	b.at, b.depth = at, b.depth+1
	return b.spend(0)
}

func (b *budget) leave() { b.depth-- }

func (b *budget) checkNesting(value *resourceRefs, at hcl.Range) {
	for range maxNesting {
		value = value.elements()
	}
	if value.elements() != nil && b.err == nil {
		b.err = tfconfig.PastLimit(at, "this value nests an old resource more than %d deep, so no file was changed; flatten it", maxNesting)
	}
}
