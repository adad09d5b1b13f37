package vm

import (
	"fmt"
	"strings"

	"terraform.local/pve/proxmox/internal/cloudinit"
	"terraform.local/pve/proxmox/internal/engine/guest"
	"terraform.local/pve/proxmox/internal/option"
	"terraform.local/pve/proxmox/internal/pve"
)

var snippetNames = []string{"user_data_file", "vendor_data_file", "network_data_file", "meta_data_file"}

func cloudInitBlock() *option.Option {
	setting := func(row *option.Option, key string) *option.Option {
		return row.Key(key).Live().Needs(pve.ConfigCloudinit)
	}
	snippet := func(part string) *option.Option {
		return setting(guest.Snippet(part+"_data_file", part+".yaml"), "cicustom").Sub(part)
	}
	inline := func(name string, check func(string) error) *option.Option {
		return option.String(name).Input().Excludes(snippetNames...).Check(func(v option.Value) error {
			if err := check(v.Text()); err != nil {
				return fmt.Errorf("is not valid: %w", err)
			}
			return nil
		})
	}
	return option.Block("cloud_init",
		guest.ConfigID("storage").Derive(cloudInitStorage).Sticky().Doc("The drive's storage. By default that of the existing drive, else the boot disk's."),
		option.String("slot").Derive(cloudInitSlot).Sticky().Check(checkCloudInitSlot).
			Doc("The drive's slot. By default that of the existing drive, else a free one: `virtio15` for inline data. Only inline data can be in a `virtio` slot."),
		setting(option.String("user"), "ciuser").Pattern(`\S(.*\S)?`, "a user name on one line").Triggers(guest.TriggerUserData).Doc("The user to set up, instead of the image's own."),
		option.String("password").Input().Sensitive().Excludes("password_wo").Triggers(guest.TriggerUserData).
			Doc("The user's password, or a crypt hash of it. It is kept in state, and sent only when it changes. A clone has its template's by default."),
		option.String("password_wo").WriteOnly().Doc("Like `password`, but never in plan or state. Takes OpenTofu or Terraform 1.11."),
		option.Int("password_wo_version").Input().Triggers(guest.TriggerUserData).Doc("Change this number to send `password_wo` again."),
		setting(guest.SSHKeys("ssh_keys"), "sshkeys").Coded(encodeKeys, decodeKeys).Fold(foldKeys).Triggers(guest.TriggerUserData).
			Doc("Public keys that may log in as the user. An item may hold several lines. A removed key stops working only with inline data."),
		setting(option.List("dns_servers", option.Address("", option.AnyIP)).Joined(" "), "nameserver").Doc("DNS servers. By default a static address gets the node's, and DHCP brings its own."),
		setting(option.String("dns_domain").Normalize(strings.TrimSpace), "searchdomain").Pattern(`.*`, "one line").Doc("The DNS search domain. By default a static address gets the node's."),
		setting(option.Bool("upgrade").Default(on), "ciupgrade").Triggers(guest.TriggerUserData).Doc("Upgrades the packages at first boot."),
		setting(option.Enum("type", "nocloud", "configdrive2", "opennebula"), "citype").Doc("The drive's layout. By default `configdrive2` for Windows, else `nocloud`."),
		setting(option.Slots("ip_configs", guest.NICSlots,
			option.CIDR("ipv4", option.IPv4, "dhcp").Sub("ip").Live().Doc("`dhcp`, or an address with its prefix length."),
			option.Address("gateway4", option.IPv4).Sub("gw").Live().Doc("The IPv4 gateway."),
			option.CIDR("ipv6", option.IPv6, "dhcp", "auto").Sub("ip6").Live().Doc("`auto`, `dhcp`, or an address with its prefix length."),
			option.Address("gateway6", option.IPv6).Sub("gw6").Live().Doc("The IPv6 gateway."),
		), "ipconfig").MayBeEmpty().Doc("Addresses by NIC slot. If no NIC has any, the first uses DHCP."),
		inline("user_data", cloudinit.CheckUserData).Triggers(guest.TriggerUserData).
			Doc("User data: cloud-config, a script, a MIME message or a Talos configuration. It reaches the guest byte for byte, with no snippet and no SSH, and the other settings take effect beside it."),
		inline("user_data_wo", cloudinit.CheckSecretUserData).WriteOnly().
			Doc("Like `user_data`, but never in plan or state, for secrets such as join tokens. An edit is sent only when `user_data_wo_version` changes, or when the image is rebuilt for another reason. "+
				"Takes OpenTofu or Terraform 1.11."),
		option.Int("user_data_wo_version").Input().Excludes(append([]string{"user_data"}, snippetNames...)...).Triggers(guest.TriggerUserData).
			Doc("Required with `user_data_wo`. Change this number to send that again."),
		inline("vendor_data", cloudinit.CheckUserData).Triggers(guest.TriggerUserData).Doc("Vendor data, delivered like `user_data`."),
		inline("network_data", cloudinit.CheckNetworkData).Excludes(append([]string{"ip_configs"}, snippetNames...)...).
			Doc("A network configuration, delivered like `user_data`. It replaces `ip_configs` and the DNS settings."),
		option.Bool("rerun_on_change").Input().
			Doc("With inline data, gives the guest a new instance id at each edit, so that it runs first boot again at its next boot. By cloud-init's defaults that makes new SSH host keys."),
		snippet("user").Triggers(guest.TriggerUserData).Doc("A snippet that replaces the generated user data, and with it `user`, `password`, `ssh_keys` and the hostname."),
		snippet("vendor").Triggers(guest.TriggerUserData).Doc("A snippet of vendor data, which adds to the user data."),
		snippet("network").Doc("A snippet that replaces `ip_configs` and the DNS settings."),
		snippet("meta").Doc("A snippet that replaces the generated meta data, and so fixes the instance id."),
	).Triggers(guest.TriggerUserData).
		Doc("First-boot settings for cloud-init. An edit is made in place, and reaches the guest at its next boot. Deleting the block removes the drive and its settings.")
}

func checkCloudInitSlot(v option.Value) error {
	if !inFamilies(diskSlots, v.Text()) {
		return fmt.Errorf("must be a drive's slot such as \"ide2\", not %q", v.Text())
	}
	return nil
}

func encodeKeys(v option.Value) string { return option.Escape(strings.Join(guest.KeyLines(v), "\n")) }

func decodeKeys(text string) option.Value {
	return option.TextsOf(guest.KeyLines(option.TextsOf(option.Unescape(text)))...)
}

func foldKeys(text string) string { return guest.FoldKeys(option.Unescape(text)) }
