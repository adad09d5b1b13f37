package file

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"terraform.local/pve/proxmox/internal/option"
	"terraform.local/pve/proxmox/internal/pve"
)

// An appliance is a container template in the list that each node gets from Proxmox and TurnKey. Only the node downloads one.

var (
	applianceScheme = regexp.MustCompile(`^(?i)appliance://`)
	applianceName   = regexp.MustCompile(`^[\w.+~-]+$`)
)

func (o Origin) isAppliance() bool { return applianceScheme.MatchString(o.URL) }

// appliance returns the template that an appliance:// URL names, or "".
func (o Origin) appliance() string {
	if !o.isAppliance() {
		return ""
	}
	return applianceScheme.ReplaceAllString(o.URL, "")
}

func (o Origin) checkAppliance() error {
	switch name := o.appliance(); {
	case !applianceName.MatchString(name) || !archiveSuffix.MatchString(name):
		return errors.New("appliance:// takes a template's whole name as `pveam available` shows it, such as debian-13-standard_13.1-2_amd64.tar.zst")
	case o.Checksum.Hex != "":
		return errors.New("the node checks an appliance against the checksum in its own list. Remove checksum")
	}
	return nil
}

func appliancesAt(node string) string { return pve.Path("nodes", node, "aplinfo") }

// unlisted is an appliance that a node's list lacks.
type unlisted struct{ error }

// locateAppliance returns the address and the checksum that a node's list has for an appliance.
func (m *Manager) locateAppliance(ctx context.Context, o Origin, node string) (Origin, error) {
	var listed []struct{ Template, Location, SHA512Sum, MD5Sum string }
	if err := m.client.Get(ctx, appliancesAt(node), nil, &listed); err != nil {
		return o, err
	}
	var similar []string
	family, _, _ := strings.Cut(o.appliance(), "_")
	for _, entry := range listed {
		switch {
		case entry.Template == o.appliance() && entry.SHA512Sum != "":
			return Origin{URL: entry.Location, Checksum: Checksum{"sha512", entry.SHA512Sum}}, nil
		case entry.Template == o.appliance():
			return Origin{URL: entry.Location, Checksum: Checksum{"md5", entry.MD5Sum}}, nil
		case strings.HasPrefix(entry.Template, family+"_"):
			similar = append(similar, entry.Template)
		}
	}
	hint := ""
	if slices.Sort(similar); similar != nil {
		hint = ", but " + option.Enumerate(similar, "and")
	}
	return o, unlisted{fmt.Errorf("node %s lists no appliance %s%s. On that node, `pveam update` renews the list and `pveam available` shows it", node, o.appliance(), hint)}
}

// probeAppliance fails only if the node's list is known to lack the appliance.
func (m *Manager) probeAppliance(ctx context.Context, o Origin, node string) error {
	_, err := m.locateAppliance(ctx, o, node)
	if missing, isMissing := errors.AsType[unlisted](err); isMissing {
		return missing
	}
	return nil
}
