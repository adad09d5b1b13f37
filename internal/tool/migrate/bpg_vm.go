package migrate

import (
	"slices"

	"terraform.local/pve/proxmox/internal/tool/migrate/expr"
)

const (
	seeTimeouts = "see the timeouts block"
	onDestroy   = "a destroy stops the guest, and removes it from jobs with only its own disks"
)

// bpgGuest returns what bpg's VMs and containers share.
func bpgGuest() []*rule {
	return slices.Concat(same("description tags template protection"), list(
		arg("node_name", "node"),
		guestID("vm_id"),
		arg("pool_id", "pool").nonEmpty(),
		arg("hook_script_file_id", "hook_script"),
		arg("started", "running").provided(func(s site) expr.Expr { return expr.Not(s.argOr("template", expr.False).Map(asBool)) }),
		output("id", "@.id"),
		block("clone", "clone", same("vm_id full"), list(arg("datastore_id", "storage").nonEmpty()),
			obsolete("node_name", "the source's node is found"), obsolete("retries", "a clone is retried by itself")),
		block("startup", "", list(
			arg("order", "startup.order").notNegative(),
			arg("up_delay", "startup.up_delay").notNegative(),
			arg("down_delay", "startup.down_delay").notNegative(),
		)),
	))
}

func bpgVM() *mapping {
	return &mapping{block: "resource", from: []string{bpgPrefix + "vm"}, to: "proxmox_vm", isClone: bpgIsClone, after: pruneBootOrder, rules: slices.Concat(
		bpgGuest(),
		same("name acpi bios boot_order machine"),
		list(
			arg("on_boot", "on_boot").or(expr.True),
			arg("scsi_hardware", "scsi_controller").orIf(fresh, `"virtio-scsi-pci"`),
			arg("keyboard_layout", "keyboard").orIf(fresh, `"en-us"`),
			arg("kvm_arguments", "args"),
			arg("tablet_device", "tablet"),
			arg("reboot_after_update", "allow_restart"),
			arg("timeout_shutdown_vm", "timeouts.shutdown").seconds(),
			hotplug(),
			bpgAddresses("ipv4", "127.0.0.1"), bpgAddresses("ipv6", "::1"), bpgMACs(), bpgInterfaceNames(),
		),
		obsolete("timeout_clone timeout_create timeout_migrate timeout_move_disk timeout_reboot timeout_start_vm timeout_stop_vm", seeTimeouts),
		obsolete("stop_on_destroy purge_on_destroy delete_unreferenced_disks_on_destroy", onDestroy),
		obsolete("migrate", "a change of node always migrates"),
		obsolete("reboot", "a new VM starts with all of its options"),
		bpgMachine(), bpgDrives(), bpgDevices(), list(bpgCloudInit()),
	)}
}

func bpgMachine() []*rule {
	return list(
		block("cpu", "", same("numa"), list(
			arg("cores", "cores").orOnClone("1"),
			arg("sockets", "sockets").orOnClone("1"),
			arg("type", "cpu_type").or(`"qemu64"`),
			arg("flags", "cpu_flags"),
			arg("limit", "cpu_limit"),
			arg("units", "cpu_units").positive().or("1024").until("0.84.99"),
			arg("hotplugged", "vcpus").positive(),
			arg("architecture", "arch").nonEmpty(),
			arg("affinity", "affinity").ranges(),
		)).impliedIf(fresh),
		block("memory", "", same("keep_hugepages"), list(
			arg("dedicated", "memory").orOnClone("512"),
			arg("floating", "balloon").or("0"),
			arg("hugepages", "hugepages").nonEmpty(),
			arg("shared", "ivshmem.size").by(func(s site) {
				s.only(expr.Fill("@ > 0", s.argOr("shared", "0"))).set("ivshmem.size", s.item.value)
			}),
		)).impliedIf(fresh),
		block("operating_system", "", list(arg("type", "os_type").or(`"other"`))).impliedIf(fresh),
		block("agent", "", list(
			arg("enabled", "agent").orOnClone(expr.False),
			arg("trim", "agent_options.fstrim_cloned_disks"),
			arg("type", "agent_options.type"),
			arg("timeout", "timeouts.wait"),
			bpgWaitForIP(),
		)),
		devices("numa", "numa_nodes", namedBy("device"), same("memory"), list(
			arg("device", "").reads("@2"), arg("cpus", "cpus").ranges(), arg("hostnodes", "host_nodes").ranges(), arg("policy", "policy").or(`"preferred"`),
		)),
		block("smbios", "smbios", same("family manufacturer product serial sku uuid version")),
		block("amd_sev", "amd_sev", same("type allow_smt kernel_hashes no_debug no_key_sharing")),
	)
}

func bpgWaitForIP() *rule {
	return block("wait_for_ip", "", helping("disabled ipv4 ipv6")).by(func(s site) {
		is := func(name string) expr.Expr { return enabled(name, expr.False)(s) }
		s.set("/wait_for", expr.If(is("disabled"), `"none"`, expr.If(is("ipv4"), `"ipv4"`, expr.If(is("ipv6"), `"ipv6"`, expr.Null))))
	}, "/wait_for")
}

// bpgOwnsFormat is false for a linked clone, whose disks have the format that their storage links in.
func bpgOwnsFormat(s site) expr.Expr {
	for _, it := range s.old.blocks("clone") {
		if full := enabled("full", expr.True)(s.enter(it)); full != expr.True {
			return choose([]option{{value: full, scope: it.clauses}, {value: expr.True}}, nil)
		}
	}
	return expr.True
}

func bpgDrives() []*rule {
	isNew := func(s site) expr.Expr { return expr.Not(s.facts.isSet(s.arg("path_in_datastore"))) }
	format := func() *rule { return arg("file_format", "format").nonEmpty().provided(bpgOwnsFormat) }
	storage := func() *rule { return arg("datastore_id", "storage").or(`"local-lvm"`) }
	return list(
		devices("disk", "disks", namedBy("interface"), same("backup replicate serial"), list(
			arg("interface", "").reads("@2"),
			storage().provided(isNew),
			arg("size", "size").gibibytes().orIf(isNew, "8"),
			format().provided(isNew),
			arg("path_in_datastore", "volume").reads(`split(":", @.volume_id)[1]`).by(attachVolume),
			arg("import_from", "import_from"),
			arg("file_id", "import_from").by(func(s site) {
				s.inform(s.item.line, "a new disk is filled only from a file of the content type import; replace the image once before you rebuild this VM")
				s.set("import_from", s.item.value)
			}),
			arg("aio", "aio").orIf(fresh, `"io_uring"`),
			arg("cache", "cache").orOnClone(`"none"`),
			arg("discard", "discard").converted(`@ == "on"`, `@ ? "on" : "ignore"`).orOnClone(`"ignore"`),
			arg("ssd", "ssd").onBuses("scsi", "sata", "ide").orOnClone(expr.False),
			arg("iothread", "iothread").onBuses("scsi", "virtio").orOnClone(expr.False),
			arg("queues", "queues").positive().onBuses("scsi"),
			block("speed", "", list(
				arg("read", "limits.read_mbps"), arg("read_burstable", "limits.read_mbps_max"),
				arg("write", "limits.write_mbps"), arg("write_burstable", "limits.write_mbps_max"),
				arg("iops_read", "limits.read_iops"), arg("iops_read_burstable", "limits.read_iops_max"),
				arg("iops_write", "limits.write_iops"), arg("iops_write_burstable", "limits.write_iops_max"),
			)),
		)),
		devices("cdrom", "cdroms", func(s site) expr.Expr { return s.argOr("interface", `"ide3"`) }, helping("enabled"), list(
			arg("interface", "").reads("@2"),
			arg("file_id", "file").converted(`@ == "" ? "cdrom" : @`, `coalesce(@, "none")`).or(`"cdrom"`),
		)).provided(bpgHasCDROM),
		block("efi_disk", "efi_disk", same("type pre_enrolled_keys"), list(storage(), format())),
		block("tpm_state", "tpm", list(storage(), arg("version", "version").or(`"v2.0"`))),
	)
}

// bpgHasCDROM follows enabled, which was off by default until it lost its effect.
func bpgHasCDROM(s site) expr.Expr {
	if s.version.within("0.71.0", "") {
		return expr.True
	}
	return enabled("enabled", boolean(!s.version.within("", "0.70.99")))(s)
}

func attachVolume(s site) {
	path := s.item.value
	volume := expr.If(expr.Fill(`@ == ""`, s.arg("datastore_id")), path, expr.Join(s.argOr("datastore_id", `"local-lvm"`), `":"`, path))
	s.only(s.facts.isSet(path)).set("volume", volume)
}

func bpgDevices() []*rule {
	return list(
		devices("network_device", "nics", numbered("net"), same("model queues"), list(
			arg("enabled", "").reads("true"),
			arg("bridge", "bridge").or(`"vmbr0"`),
			arg("firewall", "firewall").orOnClone(expr.False),
			arg("disconnected", "link_down"),
			arg("mac_address", "mac"),
			arg("mtu", "mtu").positive(),
			arg("rate_limit", "rate"),
			arg("trunks", "trunks").ranges(),
			arg("vlan_id", "vlan").positive(),
		)).provided(enabled("enabled", expr.True)),
		devices("serial_device", "serial_ports", numbered("serial"), same("device")),
		devices("hostpci", "pci_devices", namedBy("device"), same("pcie mdev rom_file"), list(
			arg("device", "").reads("@2"), arg("id", "host").nonEmpty(), arg("mapping", "mapping").nonEmpty(),
			arg("rombar", "rombar").or(expr.False), arg("xvga", "x_vga"),
		)),
		devices("usb", "usb_devices", numbered("usb"), same("usb3"), list(arg("host", "host").nonEmpty(), arg("mapping", "mapping").nonEmpty())),
		devices("virtiofs", "virtiofs", numbered("virtiofs"), same("mapping cache direct_io expose_acl expose_xattr")),
		block("vga", "vga", same("type"), obsolete("enabled", `a VM without a display has type = "none"`), list(
			arg("memory", "memory").or("16"), arg("clipboard", "clipboard").nonEmpty(),
		)),
		block("rng", "rng", same("source max_bytes period")),
		block("audio_device", "audio", same("driver"), helping("enabled"), list(arg("device", "device").or(`"intel-hda"`))).
			provided(enabled("enabled", expr.True)),
		block("watchdog", "watchdog", same("model"), helping("enabled"), list(arg("action", "action").or(`"none"`))).
			provided(enabled("enabled", expr.False)),
	)
}

func bpgDNS() *rule {
	return block("dns", "", list(arg("domain", "dns_domain"), arg("servers", "dns_servers"), arg("server", "dns_servers").words(" ,")))
}

func bpgIPConfig(to string) *rule {
	return devices("ip_config", to, numbered("net"), list(
		block("ipv4", "", list(arg("address", "ipv4"), arg("gateway", "gateway4"))),
		block("ipv6", "", list(arg("address", "ipv6"), arg("gateway", "gateway6"))),
	))
}

func bpgCloudInit() *rule {
	return block("initialization", "cloud_init", same("upgrade"), obsolete("file_format", "the drive has its storage's format"), list(
		arg("datastore_id", "storage").or(`"local-lvm"`),
		arg("interface", "slot").nonEmpty(),
		arg("type", "type").nonEmpty(),
		arg("user_data_file_id", "user_data_file"), arg("vendor_data_file_id", "vendor_data_file"),
		arg("network_data_file_id", "network_data_file"), arg("meta_data_file_id", "meta_data_file"),
		block("user_account", "", list(arg("username", "user"), arg("password", "password"), arg("keys", "ssh_keys"))),
		bpgDNS(), bpgIPConfig("ip_configs"),
	))
}

// bpgNextVM covers the experimental resources, which have no defaults of their own.
func bpgNextVM() *mapping {
	names := append(bothNames("cloned_vm"), bpgPrefix+"vm2", "proxmox_vm")
	return &mapping{block: "resource", from: names, to: "proxmox_vm", rules: slices.Concat(
		same("name description tags template"),
		obsolete("stop_on_destroy purge_on_destroy delete_unreferenced_disks_on_destroy", onDestroy),
		list(
			arg("id", "vm_id"), arg("node_name", "node"), arg("started", "running"),
			object("timeouts", "timeouts", same("create read update delete")),
			object("clone", "clone", same("full"), list(
				arg("source_vm_id", "vm_id"), arg("id", "vm_id"), arg("target_datastore", "storage"), arg("snapshot_name", "snapshot"), arg("pool_id", "/pool"),
			), obsolete("source_node_name retries bandwidth_limit", "the source is found, and cloned at the cluster's own limit"),
				unmatched("target_format", "set format on each of the disks")),
			object("cpu", "", same("cores sockets vcpus numa"), list(
				arg("type", "cpu_type"), arg("flags", "cpu_flags"), arg("limit", "cpu_limit"), arg("units", "cpu_units"),
				arg("architecture", "arch"), arg("affinity", "affinity").ranges(), arg("hotplugged", "vcpus"),
			)),
			object("memory", "", same("balloon shares hugepages keep_hugepages"), list(arg("size", "memory"))),
			object("vga", "vga", same("type memory clipboard")),
			object("rng", "rng", same("source max_bytes period")),
			object("delete", "", helping("disk network")).by(func(s site) {
				s.set("absent_devices", expr.Fill("concat(@, @2)", s.argOr("disk", "[]"), s.argOr("network", "[]")))
			}, "absent_devices"),
			devices("cdrom", "cdroms", sameKey, list(arg("file_id", "file").or(`"cdrom"`))),
			devices("disk", "disks", sameKey, same("aio backup cache format import_from iothread replicate serial ssd"), list(
				arg("datastore_id", "storage"), arg("size_gb", "size").gibibytes(), arg("file", "volume"),
				arg("discard", "discard").converted(`@ == null ? null : @ == "on"`, `@ ? "on" : "ignore"`),
			), unmatched("media", "put a CD-ROM drive in cdroms")),
			devices("network", "nics", sameKey, same("bridge firewall link_down model mtu queues trunks"), list(
				arg("mac_address", "mac"), arg("rate_limit", "rate"), arg("tag", "vlan"),
			)),
		),
	)}
}

func sameKey(s site) expr.Expr { return s.key }
