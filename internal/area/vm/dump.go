package vm

import (
	"context"
	"fmt"
	"regexp"
	"strings"

	"go.yaml.in/yaml/v3"

	"terraform.local/pve/proxmox/internal/cloudinit"
	"terraform.local/pve/proxmox/internal/engine/guest"
	"terraform.local/pve/proxmox/internal/pve"
)

// dump returns a document that Proxmox would put on its own drive, whether the VM has one or not.
func dump(ctx context.Context, h *guest.Handle, document string) (text string, err error) {
	err = h.Client.Get(ctx, h.Path("cloudinit", "dump"), pve.Params{}.Set("type", document), &text)
	return text, err
}

// dumped returns the rest of the first line that starts with the word.
func dumped(text, word string) string {
	if match := regexp.MustCompile(`(?m)^ *` + word + ` (.*)$`).FindStringSubmatch(text); match != nil {
		return match[1]
	}
	return ""
}

// nodeResolver returns the DNS settings of Proxmox's drive. Asking the node for its own would take Sys.Audit.
func nodeResolver(ctx context.Context, h *guest.Handle) (cloudinit.Resolver, error) {
	text, err := dump(ctx, h, "network")
	if err != nil || !strings.HasPrefix(text, "version:") { // A config drive has Debian's notation.
		return cloudinit.Resolver{Servers: strings.Fields(dumped(text, "dns_nameservers")), Domains: strings.Fields(dumped(text, "dns_search"))}, err
	}
	var network struct {
		Config []struct{ Address, Search []string }
	}
	var resolver cloudinit.Resolver
	err = yaml.Unmarshal([]byte(text), &network)
	for _, entry := range network.Config {
		resolver.Servers, resolver.Domains = append(resolver.Servers, entry.Address...), append(resolver.Domains, entry.Search...)
	}
	return resolver, err
}

// storedPassword returns the password in the VM's config, which shows only stars for it.
func storedPassword(ctx context.Context, h *guest.Handle) (string, error) {
	text, err := dump(ctx, h, "user")
	password := dumped(text, "password:")
	if err == nil && strings.Trim(password, "*") == "" {
		err = fmt.Errorf("Proxmox shows the password that it inherits only to a login with %s; grant that, or set cloud_init.password", pve.ConfigCloudinit)
	}
	return password, err
}
