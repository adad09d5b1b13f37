package migrate

import (
	"terraform.local/pve/proxmox/internal/tool/migrate/expr"
)

const (
	seeTimeouts    = "see the timeouts block"
	destroyOptions = "stop_on_destroy purge_on_destroy delete_unreferenced_disks_on_destroy"
	onDestroy      = "a destroy stops the guest, and removes it from jobs with only its own disks"
)

// bpgGuest returns what bpg's VMs and containers share.
func bpgGuest() ruleList {
	return list(same("description tags template protection"),
		arg("node_name", "node"),
		guestID("vm_id"),
		arg("pool_id", "pool").nonEmpty(),
		arg("hook_script_file_id", "hook_script"),
		arg("started", "running").provided(func(s site) expr.Expr { return expr.Not(s.flagOr("template", expr.False)) }),
		unchanged("id"),
		block("clone", "clone", same("vm_id full"), arg("datastore_id", "storage").nonEmpty(),
			obsolete("node_name", "the source's node is found"), obsolete("retries", "a clone is retried by itself")),
		block("startup", "",
			arg("order", "startup.order").notNegative(),
			arg("up_delay", "startup.up_delay").notNegative(),
			arg("down_delay", "startup.down_delay").notNegative(),
		),
	)
}

func bpgVM() *mapping {
	return &mapping{from: bpgPrefix + "vm", to: "proxmox_vm", isClone: bpgIsClone, after: pruneBootOrder, rules: list(
		bpgGuest(),
		same("name acpi bios boot_order machine"),
		keep("on_boot").or(expr.True),
		arg("scsi_hardware", "scsi_controller").orIf(fresh, `"virtio-scsi-pci"`),
		arg("keyboard_layout", "keyboard").orIf(fresh, `"en-us"`),
		arg("kvm_arguments", "args"),
		arg("tablet_device", "tablet"),
		arg("reboot_after_update", "allow_restart"),
		arg("timeout_shutdown_vm", "timeouts.shutdown").seconds(),
		hotplug(),
		bpgAddresses("ipv4", "127.0.0.1"), bpgAddresses("ipv6", "::1"), bpgMACs(), bpgInterfaceNames(),
		obsolete("timeout_clone timeout_create timeout_migrate timeout_move_disk timeout_reboot timeout_start_vm timeout_stop_vm", seeTimeouts),
		obsolete(destroyOptions, onDestroy),
		obsolete("migrate", "a change of node always migrates"),
		obsolete("reboot", "a new VM starts with all of its options"),
		bpgMachine(), bpgDrives(), bpgDevices(), bpgCloudInit(),
	)}
}

func bpgMachine() ruleList {
	return list(
		block("cpu", "", same("numa"),
			keep("cores").orOnClone("1"),
			keep("sockets").orOnClone("1"),
			arg("type", "cpu_type").or(`"qemu64"`),
			arg("flags", "cpu_flags"),
			arg("limit", "cpu_limit"),
			arg("units", "cpu_units").positive().or("1024").until("0.84.99"),
			arg("hotplugged", "vcpus").positive(),
			arg("architecture", "arch").nonEmpty(),
			keep("affinity").ranges(),
		).impliedIf(fresh),
		block("memory", "", same("keep_hugepages"),
			arg("dedicated", "memory").orOnClone("512"),
			arg("floating", "balloon").or("0"),
			keep("hugepages").nonEmpty(),
			arg("shared", "ivshmem.size").by(func(s site) {
				s.only(expr.Fill("@ > 0", s.argOr("shared", "0"))).set("ivshmem.size", s.item.value)
			}),
		).impliedIf(fresh),
		block("operating_system", "", arg("type", "os_type").or(`"other"`)).impliedIf(fresh),
		block("agent", "",
			arg("enabled", "agent").orOnClone(expr.False),
			arg("trim", "agent_options.fstrim_cloned_disks"),
			arg("type", "agent_options.type"),
			arg("timeout", "timeouts.wait"),
			bpgWaitForIP(),
		),
		devices("numa", "numa_nodes", namedBy("device"), same("memory"),
			slotArg("device"), keep("cpus").ranges(), arg("hostnodes", "host_nodes").ranges(), keep("policy").or(`"preferred"`),
		),
		block("smbios", "smbios", same("family manufacturer product serial sku uuid version")),
		block("amd_sev", "amd_sev", same("type allow_smt kernel_hashes no_debug no_key_sharing")),
	)
}

func bpgWaitForIP() *rule {
	return block("wait_for_ip", "", helping("disabled ipv4 ipv6")).by(func(s site) {
		is := func(name string) expr.Expr { return s.flagOr(name, expr.False) }
		s.set("/wait_for", expr.If(is("disabled"), `"none"`, expr.If(is("ipv4"), `"ipv4"`, expr.If(is("ipv6"), `"ipv6"`, expr.Null))))
	}, "/wait_for")
}

func bpgDrives() ruleList {
	isNew := unset("path_in_datastore")
	// The disks of a linked clone have the format that their storage links in.
	format := func() *rule { return arg("file_format", "format").nonEmpty().provided(isFullClone) }
	storage := func() *rule { return arg("datastore_id", "storage").or(`"local-lvm"`) }
	return list(
		devices("disk", "disks", namedBy("interface"), same("backup replicate serial"),
			slotArg("interface"),
			storage().provided(isNew),
			keep("size").gibibytes().orIf(isNew, "8"),
			format().provided(isNew),
			arg("path_in_datastore", "volume").reads(`split(":", @.volume_id)[1]`).by(attachVolume),
			keep("import_from"),
			arg("file_id", "import_from").by(func(s site) {
				s.note("a new disk is filled only from a file of the content type import; replace the image once before you rebuild this VM")
				s.set("import_from", s.item.value)
			}),
			keep("aio").orIf(fresh, `"io_uring"`),
			keep("cache").orOnClone(`"none"`),
			keep("discard").converted(`@ == "on"`, `@ ? "on" : "ignore"`).orOnClone(`"ignore"`),
			keep("ssd").onBuses("scsi", "sata", "ide").orOnClone(expr.False),
			keep("iothread").onBuses("scsi", "virtio").orOnClone(expr.False),
			keep("queues").positive().onBuses("scsi"),
			block("speed", "",
				arg("read", "limits.read_mbps"), arg("read_burstable", "limits.read_mbps_max"),
				arg("write", "limits.write_mbps"), arg("write_burstable", "limits.write_mbps_max"),
				arg("iops_read", "limits.read_iops"), arg("iops_read_burstable", "limits.read_iops_max"),
				arg("iops_write", "limits.write_iops"), arg("iops_write_burstable", "limits.write_iops_max"),
			),
		),
		devices("cdrom", "cdroms", func(s site) expr.Expr { return s.argOr("interface", `"ide3"`) }, helping("enabled"),
			slotArg("interface"),
			arg("file_id", "file").converted(`@ == "" ? "cdrom" : @`, `coalesce(@, "none")`).or(`"cdrom"`),
		).provided(bpgHasCDROM),
		block("efi_disk", "efi_disk", same("type pre_enrolled_keys"), storage(), format()),
		block("tpm_state", "tpm", storage(), keep("version").or(`"v2.0"`)),
	)
}

// bpgHasCDROM follows enabled, which was off by default until it lost its effect.
func bpgHasCDROM(s site) expr.Expr {
	if s.version.within("0.71.0", "") {
		return expr.True
	}
	return s.flagOr("enabled", expr.Bool(!s.version.within("", "0.70.99")))
}

func attachVolume(s site) {
	path := s.item.value
	volume := expr.If(expr.Fill(`@ == ""`, s.arg("datastore_id")), path, expr.Join(s.argOr("datastore_id", `"local-lvm"`), `":"`, path))
	s.ifSet().set("volume", volume)
}

func bpgDevices() ruleList {
	return list(
		devices("network_device", "nics", numbered("net"), same("model queues"),
			arg("enabled", "").reads("true"),
			keep("bridge").or(`"vmbr0"`),
			keep("firewall").orOnClone(expr.False),
			arg("disconnected", "link_down"),
			arg("mac_address", "mac"),
			keep("mtu").positive(),
			arg("rate_limit", "rate"),
			keep("trunks").ranges(),
			arg("vlan_id", "vlan").positive(),
		).provided(enabled(expr.True)),
		devices("serial_device", "serial_ports", numbered("serial"), same("device")),
		devices("hostpci", "pci_devices", namedBy("device"), same("pcie mdev rom_file"),
			slotArg("device"), arg("id", "host").nonEmpty(), keep("mapping").nonEmpty(),
			keep("rombar").or(expr.False), arg("xvga", "x_vga"),
		),
		devices("usb", "usb_devices", numbered("usb"), same("usb3"), keep("host").nonEmpty(), keep("mapping").nonEmpty()),
		devices("virtiofs", "virtiofs", numbered("virtiofs"), same("mapping cache direct_io expose_acl expose_xattr")),
		block("vga", "vga", same("type"), obsolete("enabled", `a VM without a display has type = "none"`),
			keep("memory").or("16"), keep("clipboard").nonEmpty(),
		),
		block("rng", "rng", same("source max_bytes period")),
		block("audio_device", "audio", same("driver"), helping("enabled"), keep("device").or(`"intel-hda"`)).
			provided(enabled(expr.True)),
		block("watchdog", "watchdog", same("model"), helping("enabled"), keep("action").or(`"none"`)).
			provided(enabled(expr.False)),
	)
}

func bpgDNS() *rule {
	return block("dns", "", arg("domain", "dns_domain"), arg("servers", "dns_servers"), arg("server", "dns_servers").words(" ,"))
}

func bpgIPConfig(to string) *rule {
	return devices("ip_config", to, numbered("net"),
		block("ipv4", "", arg("address", "ipv4"), arg("gateway", "gateway4")),
		block("ipv6", "", arg("address", "ipv6"), arg("gateway", "gateway6")),
	)
}

func bpgCloudInit() *rule {
	return block("initialization", "cloud_init", same("upgrade"), obsolete("file_format", "the drive has its storage's format"),
		arg("datastore_id", "storage").or(`"local-lvm"`),
		arg("interface", "slot").nonEmpty(),
		keep("type").nonEmpty(),
		arg("user_data_file_id", "user_data_file"), arg("vendor_data_file_id", "vendor_data_file"),
		arg("network_data_file_id", "network_data_file"), arg("meta_data_file_id", "meta_data_file"),
		block("user_account", "", arg("username", "user"), keep("password"), arg("keys", "ssh_keys")),
		bpgDNS(), bpgIPConfig("ip_configs"),
	)
}

// bpgNextVM covers the experimental resources, which have no defaults of their own.
func bpgNextVM() *mapping {
	names := bothNames("cloned_vm") + " proxmox_vm " + bpgPrefix + "vm2"
	return &mapping{from: names, to: "proxmox_vm", rules: list(
		same("name description tags template"),
		obsolete(destroyOptions, onDestroy),
		arg("id", "vm_id"), arg("node_name", "node"), arg("started", "running"),
		object("timeouts", "timeouts", same("create read update delete")),
		object("clone", "clone", same("full"),
			arg("source_vm_id", "vm_id"), arg("id", "vm_id"), arg("target_datastore", "storage"), arg("snapshot_name", "snapshot"), arg("pool_id", "/pool"),
			obsolete("source_node_name retries bandwidth_limit", "the source is found, and cloned at the cluster's own limit"),
			unmatched("target_format", "set format on each of the disks")),
		object("cpu", "", same("cores sockets vcpus numa"),
			arg("type", "cpu_type"), arg("flags", "cpu_flags"), arg("limit", "cpu_limit"), arg("units", "cpu_units"),
			arg("architecture", "arch"), keep("affinity").ranges(), arg("hotplugged", "vcpus"),
		),
		object("memory", "", same("balloon shares hugepages keep_hugepages"), arg("size", "memory")),
		object("vga", "vga", same("type memory clipboard")),
		object("rng", "rng", same("source max_bytes period")),
		object("delete", "", helping("disk network")).by(func(s site) {
			s.set("absent_devices", expr.Fill("concat(@, @2)", s.argOr("disk", "[]"), s.argOr("network", "[]")))
		}, "absent_devices"),
		devices("cdrom", "cdroms", sameKey, arg("file_id", "file").or(`"cdrom"`)),
		devices("disk", "disks", sameKey, same("aio backup cache format import_from iothread replicate serial ssd"),
			arg("datastore_id", "storage"), arg("size_gb", "size").gibibytes(), arg("file", "volume"),
			keep("discard").converted(`@ == null ? null : @ == "on"`, `@ ? "on" : "ignore"`),
			unmatched("media", "put a CD-ROM drive in cdroms")),
		devices("network", "nics", sameKey, same("bridge firewall link_down model mtu queues trunks"),
			arg("mac_address", "mac"), arg("rate_limit", "rate"), arg("tag", "vlan"),
		),
	)}
}

func sameKey(s site) expr.Expr { return s.key }
