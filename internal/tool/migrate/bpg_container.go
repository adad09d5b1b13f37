package migrate

import (
	"terraform.local/pve/proxmox/internal/tool/migrate/expr"
)

func bpgContainer() *mapping {
	hasNICs := func(s site) expr.Expr {
		return expr.Bool(s.isClone != expr.False || s.top().has("network_interface"))
	}
	return &mapping{from: bpgPrefix + "container", to: "proxmox_container", isClone: bpgIsClone, rules: list(
		bpgGuest(),
		obsolete("timeout_clone timeout_create timeout_delete timeout_start timeout_update", seeTimeouts),
		unmatched("idmap", "the lxc.idmap lines stay in the container's file, but a rebuilt container needs them added on the node"),
		arg("start_on_boot", "on_boot").or(expr.True),
		keep("unprivileged").orIf(fresh, expr.False),
		arg("environment_variables", "environment"),
		bpgContainerAddresses("ipv4"), bpgContainerAddresses("ipv6"), bpgWaitForIP(),
		block("console", "", renamed("enabled", "console", "tty_count", "tty", "type", "console_mode")),
		block("cpu", "",
			keep("cores").or("1"), arg("architecture", "arch"), arg("limit", "cpu_limit"),
			arg("units", "cpu_units").positive().or("1024").until("0.84.99"),
		).impliedIf(fresh),
		block("memory", "", arg("dedicated", "memory").orOnClone("512"), keep("swap").or("0")).impliedIf(fresh),
		block("operating_system", "", arg("template_file_id", "os_template").provided(fresh), arg("type", "os_type").orIf(fresh, `"unmanaged"`)),
		block("features", "features", same("fuse keyctl mknod mount nesting")),
		block("disk", "root_disk", same("mount_options quota"),
			arg("datastore_id", "storage").orIf(fresh, `"local"`), keep("size").gibibytes().orIf(fresh, "4"),
			keep("acl").onlyTrue(), keep("replicate").onlyTrue(), pathInDatastore(),
		).impliedIf(fresh),
		devices("mount_point", "mounts", numbered("mp"), same("path backup mount_options quota read_only replicate shared"),
			keep("volume").reads("@.volume_id").by(mountSource, "storage"),
			keep("size").nonEmpty().provided(func(s site) expr.Expr { return namesStorage(s.arg("volume")) }),
			keep("acl").onlyTrue(), pathInDatastore(),
		),
		devices("network_interface", "nics", numbered("net"), same("name host_managed"),
			arg("enabled", "").reads("true"), keep("bridge").or(`"vmbr0"`), keep("firewall").orOnClone(expr.False),
			arg("mac_address", "mac"), keep("mtu").positive(), arg("rate_limit", "rate"), arg("vlan_id", "vlan").positive(),
		).provided(enabled(expr.True)),
		devices("device_passthrough", "devices", numbered("dev"), same("path deny_write gid uid mode")),
		block("initialization", "", same("entrypoint"), renamed("hostname", "name"),
			bpgDNS(), bpgIPConfig("nics").amending().provided(hasNICs),
			block("user_account", "", arg("keys", "ssh_keys").provided(fresh), keep("password").nonEmpty().provided(fresh)),
		),
	)}
}

func pathInDatastore() *rule { return output("path_in_datastore", "@.volume_id") }
