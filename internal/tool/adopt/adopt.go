// Package adopt writes configuration and import blocks for guests that exist already.
package adopt

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2/hclwrite"
	"golang.org/x/sync/errgroup"

	"terraform.local/pve/proxmox/internal/area/container"
	"terraform.local/pve/proxmox/internal/area/vm"
	"terraform.local/pve/proxmox/internal/contract"
	"terraform.local/pve/proxmox/internal/engine/guest"
	"terraform.local/pve/proxmox/internal/option"
	"terraform.local/pve/proxmox/internal/pve"
)

// Selection says which guests to adopt: those that match all that it has.
type Selection struct {
	IDs  []int
	Pool string
	Tags []string
}

// A candidate is a selected guest and what was read of it.
type candidate struct {
	pve.Guest
	kind   guest.Kind
	result guest.Result
	err    error
}

// parallelReads is how many guests are read at once.
const parallelReads = 8

// Configuration returns the configuration of the selected guests, and warnings about them.
// Beside an error, it is that of the guests that could be read.
func Configuration(ctx context.Context, client *pve.Client, selection Selection) (text string, warnings []string, err error) {
	candidates, err := find(ctx, client, selection)
	if err != nil {
		return "", nil, err
	}
	var reads errgroup.Group
	reads.SetLimit(parallelReads)
	run := &contract.Run{Client: client}
	for _, c := range candidates {
		reads.Go(func() error {
			c.result, c.err = guest.NewManager(run, c.kind).Inspect(ctx, c.ID)
			return nil
		})
	}
	err = reads.Wait()
	var blocks []string
	taken := map[string]bool{}
	for _, c := range candidates {
		for _, warning := range c.result.Warnings {
			warnings = append(warnings, warning.Error())
		}
		if err = errors.Join(err, c.err); c.err == nil {
			blocks = append(blocks, c.blocks(taken))
		}
	}
	return string(hclwrite.Format([]byte(strings.Join(blocks, "\n")))), warnings, err
}

func find(ctx context.Context, client *pve.Client, selection Selection) ([]*candidate, error) {
	filter := option.ObjectOf(option.Fields{"pool": option.OrNull(selection.Pool), "tags": option.TextsOf(selection.Tags...)})
	var found []*candidate
	for _, kind := range []guest.Kind{vm.Kind{}, container.Kind{}} {
		guests, err := guest.Select(ctx, client, kind, filter)
		if err != nil {
			return nil, fmt.Errorf("cannot list the guests: %w", err)
		}
		for _, g := range guests {
			if len(selection.IDs) == 0 || slices.Contains(selection.IDs, g.ID) {
				found = append(found, &candidate{Guest: g, kind: kind})
			}
		}
	}
	for _, id := range selection.IDs {
		if !slices.ContainsFunc(found, func(c *candidate) bool { return c.ID == id }) {
			return nil, fmt.Errorf("there is no guest %d%s, or the login lacks %s on it", id, selection.filters(), pve.VMAudit)
		}
	}
	if found == nil {
		return nil, fmt.Errorf("there is no guest%s, or the login lacks %s on them (and for a pool, Pool.Audit)", selection.filters(), pve.VMAudit)
	}
	slices.SortFunc(found, func(a, b *candidate) int { return a.ID - b.ID })
	return found, nil
}

func (s Selection) filters() (text string) {
	if s.Pool != "" {
		text = " in the pool " + s.Pool
	}
	if len(s.Tags) > 0 {
		text += " tagged " + option.Enumerate(s.Tags, "and")
	}
	return text
}

var notInName = regexp.MustCompile(`[^a-z0-9]+`)

// blocks returns the guest's import block and resource, under a name that is not taken.
func (c *candidate) blocks(taken map[string]bool) string {
	typeName := "proxmox_" + c.kind.Traits().TypeName()
	name := strings.Trim(notInName.ReplaceAllString(strings.ToLower(c.result.State.Get("name").Text()), "_"), "_")
	if name == "" {
		name = fmt.Sprint(c.ID)
	}
	if name[0] <= '9' {
		name = "guest_" + name
	}
	for taken[typeName+"."+name] {
		name = fmt.Sprintf("%s_%d", name, c.ID)
	}
	taken[typeName+"."+name] = true
	return fmt.Sprintf("import {\nto = %s.%s\nid = \"%d\"\n}\n\nresource %q %q %s\n", typeName, name, c.ID, typeName, name, c.body())
}
