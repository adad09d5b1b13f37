package object

import (
	"fmt"
	"net/netip"
	"regexp"
	"strings"

	"terraform.local/pve/proxmox/internal/option"
)

var dnsName = regexp.MustCompile(`^([a-zA-Z0-9]([a-zA-Z0-9-]*[a-zA-Z0-9])?\.)*[a-zA-Z0-9]([a-zA-Z0-9-]*[a-zA-Z0-9])?$`)

// Host declares the DNS name or the IP address of a server.
func Host(name string) *option.Option {
	row := option.String(name).Normalize(func(text string) string { return strings.Trim(strings.TrimSpace(text), "[]") }).Fold(strings.ToLower)
	return row.Check(func(v option.Value) error {
		text := row.Encode(v)
		if _, err := netip.ParseAddr(text); err == nil || dnsName.MatchString(text) || text == "" && !row.Spec.Required {
			return nil
		}
		return fmt.Errorf("must be a host name or an IP address, without a scheme or a port, not %q", v.Text())
	})
}
