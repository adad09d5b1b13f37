package guest

import (
	"context"
	"strings"

	"terraform.local/pve/proxmox/internal/contract"
	"terraform.local/pve/proxmox/internal/option"
	"terraform.local/pve/proxmox/internal/pve"
)

// A container's raw lines are options like any other, except that a request of their own reads them and the Kind writes them.
const (
	// KeyIDMap has the values of the lxc.idmap lines, and KeyRawLines the other lines in whole, with a line break between two.
	KeyIDMap    = "lxc.idmap"
	KeyRawLines = "lxc"
	// KeyImageLines repeats Notes.ImageLines, which decides what a container's raw lines must be.
	KeyImageLines = ":image-lxc"
)

// isParameter reports whether a request can set a key.
func isParameter(key string) bool { return isOption(key) && key != KeyIDMap && key != KeyRawLines }

// PutRawLines stores a container's lines in its config.
func PutRawLines(config option.Config, lines pve.RawLines) {
	var ranges, others []string
	for _, line := range lines {
		if value, isRange := strings.CutPrefix(line, KeyIDMap+": "); isRange {
			ranges = append(ranges, value)
		} else {
			others = append(others, line)
		}
	}
	config.Put(KeyIDMap, strings.Join(ranges, "\n"))
	config.Put(KeyRawLines, strings.Join(others, "\n"))
}

// withRawLines completes the reading of a container. That takes a request only if its file has changed since the last reading.
func (m Manager) withRawLines(ctx context.Context, now, last Observed) (Observed, error) {
	if m.Kind.Traits().Type != pve.LXC {
		return now, nil
	}
	if now.RawDigest = last.RawDigest; now.Digest == last.RawDigest {
		now.Current.Put(KeyIDMap, last.Current[KeyIDMap])
		now.Current.Put(KeyRawLines, last.Current[KeyRawLines])
		return now, nil
	}
	lines, digest, err := m.client.RawLines(ctx, pve.Guest{ID: now.ID(), Node: now.Node(), Type: pve.LXC})
	PutRawLines(now.Current, lines)
	now.RawDigest = digest
	return now, err
}

// PreflightKind is a Kind with checks of its own, for any plan that has steps.
type PreflightKind interface {
	Preflight(ctx context.Context, p *Preflight, c *Comparison)
}

// ProviderRun returns the run that makes the checks.
func (p *Preflight) ProviderRun() *contract.Run { return p.m.run }

// ProviderRun returns the run that works on the guest.
func (h *Handle) ProviderRun() *contract.Run { return h.run }
