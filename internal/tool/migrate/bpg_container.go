package migrate

import (
	"slices"

	"terraform.local/pve/proxmox/internal/tool/migrate/expr"
)

func bpgContainer() *mapping {
	hasNICs := func(s site) expr.Expr {
		return boolean(s.isClone != expr.False || slices.ContainsFunc(s.old.items, func(it *item) bool { return it.name == "network_interface" }))
	}
	return &mapping{block: "resource", from: []string{bpgPrefix + "container"}, to: "proxmox_container", isClone: bpgIsClone, rules: slices.Concat(
		bpgGuest(),
		obsolete("timeout_clone timeout_create timeout_delete timeout_start timeout_update", seeTimeouts),
		unmatched("idmap", "the lxc.idmap lines stay in the container's file, but a rebuilt container needs them added on the node"),
		list(
			arg("start_on_boot", "on_boot").or(expr.True),
			arg("unprivileged", "unprivileged").orIf(fresh, expr.False),
			arg("environment_variables", "environment"),
			bpgContainerAddresses("ipv4"), bpgContainerAddresses("ipv6"), bpgWaitForIP(),
			block("console", "", renamed("enabled", "console", "tty_count", "tty", "type", "console_mode")),
			block("cpu", "", list(
				arg("cores", "cores").or("1"), arg("architecture", "arch"), arg("limit", "cpu_limit"),
				arg("units", "cpu_units").positive().or("1024").until("0.84.99"),
			)).impliedIf(fresh),
			block("memory", "", list(arg("dedicated", "memory").orOnClone("512"), arg("swap", "swap").or("0"))).impliedIf(fresh),
			block("operating_system", "", list(arg("template_file_id", "os_template").provided(fresh), arg("type", "os_type").orIf(fresh, `"unmanaged"`))),
			block("features", "features", same("fuse keyctl mknod mount nesting")),
			block("disk", "root_disk", same("mount_options quota"), list(
				arg("datastore_id", "storage").orIf(fresh, `"local"`), arg("size", "size").gibibytes().orIf(fresh, "4"),
				arg("acl", "acl").onlyTrue(), arg("replicate", "replicate").onlyTrue(), pathInDatastore(),
			)).impliedIf(fresh),
			devices("mount_point", "mounts", numbered("mp"), same("path backup mount_options quota read_only replicate shared"), list(
				arg("volume", "volume").reads("@.volume_id").by(mountSource, "storage"),
				arg("size", "size").nonEmpty().provided(func(s site) expr.Expr { return namesStorage(s.arg("volume")) }),
				arg("acl", "acl").onlyTrue(), pathInDatastore(),
			)),
			devices("network_interface", "nics", numbered("net"), same("name host_managed"), list(
				arg("enabled", "").reads("true"), arg("bridge", "bridge").or(`"vmbr0"`), arg("firewall", "firewall").orOnClone(expr.False),
				arg("mac_address", "mac"), arg("mtu", "mtu").positive(), arg("rate_limit", "rate"), arg("vlan_id", "vlan").positive(),
			)).provided(enabled("enabled", expr.True)),
			devices("device_passthrough", "devices", numbered("dev"), same("path deny_write gid uid mode")),
			block("initialization", "", same("entrypoint"), renamed("hostname", "name"), list(
				bpgDNS(), bpgIPConfig("nics").amending().provided(hasNICs),
				block("user_account", "", list(arg("keys", "ssh_keys").provided(fresh), arg("password", "password").nonEmpty().provided(fresh))),
			)),
		),
	)}
}

func pathInDatastore() *rule { return output("path_in_datastore", "@.volume_id") }
