package migrate

import (
	"fmt"
	"slices"
	"strings"

	"terraform.local/pve/proxmox/internal/tool/migrate/expr"
)

func telmateIsClone(s site) expr.Expr {
	return expr.If(s.isSet("clone"), expr.True, s.facts.isNotNull(s.arg("clone_id")))
}

// telmateGuest returns what all of Telmate's guests share.
func telmateGuest(kind string) ruleList {
	return list(
		arg("target_node", "node").nonEmpty(), arg("target_nodes", "nodes"),
		keep("pool").nonEmpty(),
		unmatched("hastate hagroup", "the guest stays under HA; to manage that, import a proxmox_ha_resource with the guest's id"),
		arg("start_at_node_boot", "on_boot"),
		arg("automatic_reboot", "allow_restart"),
		arg("power_state", "running").converted(`@ != "stopped"`, `@ ? "running" : "stopped"`),
		keep("startup").reads(`try("order=${@.startup.order}", "")`).
			by(properties("order", "startup.order", "up", "startup.up_delay", "down", "startup.down_delay")),
		block("startup_shutdown", "",
			arg("order", "startup.order").notNegative(),
			arg("startup_delay", "startup.up_delay").notNegative(),
			arg("shutdown_timeout", "startup.down_delay").notNegative(),
		),
		block("timeouts", "timeouts", same("create read update delete"), obsolete("default", "each operation has its own limit")),
		obsolete("automatic_reboot_severity", "a change that waits for a restart is a warning"),
		output("id", `"${@.current_node}/`+kind+`/${@.vm_id}"`),
		unchanged("current_node"),
	)
}

// properties spreads a property string over attributes, given as pairs of key and path.
func properties(pairs ...string) func(site) {
	return func(s site) {
		for pair := range slices.Chunk(pairs, 2) {
			// "any" is Proxmox's word for no place in the start order.
			if value := s.item.value.Property(pair[0]); value != `"any"` {
				s.set(pair[1], value.Numeric())
			}
		}
	}
}

func cloneSource(to string, given func(facts, expr.Expr) expr.Expr) func(site) {
	return func(s site) {
		s = s.only(given(s.facts, s.item.value))
		s.pin("clone")
		s.set(to, s.item.value)
	}
}

func telmateVM() *mapping {
	lacks := func(names ...string) exprFunc {
		return func(s site) expr.Expr { return expr.Bool(!slices.ContainsFunc(names, s.has)) }
	}
	return &mapping{from: "proxmox_vm_qemu", to: "proxmox_vm", isClone: telmateIsClone, rules: list(
		telmateGuest("qemu"),
		same("name args machine protection kvm tablet"),
		guestID("vmid"),
		arg("desc", "description"),
		keep("description").orIf(lacks("desc"), `"Managed by Terraform."`).since("3.0.2-rc02"),
		keep("tags").words(";,"),
		arg("clone", "clone.name").by(cloneSource("clone.name", facts.isSet)),
		arg("clone_id", "clone.vm_id").by(cloneSource("clone.vm_id", facts.isNotNull)),
		arg("full_clone", "clone.full").provided(cloned),
		arg("onboot", "on_boot").or(expr.True).until("2.9.0"),
		arg("vm_state", "running").converted(`@ == "started" ? null : @ != "stopped"`, `@ ? "running" : "stopped"`),
		arg("oncreate", "running"),
		keep("memory").orOnClone("512"),
		keep("balloon").or("0").since("3.0.1-rc2"),
		keep("agent").numericFlag().orOnClone("0"),
		arg("agent_timeout", "timeouts.wait").seconds(), arg("guest_agent_ready_timeout", "timeouts.wait").seconds(),
		arg("skip_ipv4", "wait_for").converted(`@ ? "ipv6" : null`, ""),
		keep("bios").orOnClone(`"seabios"`),
		arg("qemu_os", "os_type").nonEmpty().orOnClone(`"l26"`).until("2.9.12").orIf(fresh, `"other"`).since("2.9.13"),
		arg("scsihw", "scsi_controller").nonEmpty().or(`"lsi"`).since("2.9.13").orIf(fresh, `"lsi"`),
		arg("boot", "boot_order").converted(`try(split(";", regex("order=([^,]+)", @)[0]), null)`, `"order=${join(";", @)}"`).provided(hasBootOrder),
		hotplug(),
		output("default_ipv4_address", "@.ipv4_address"), output("default_ipv6_address", "@.ipv6_address"),
		output("ssh_host", "@.ipv4_address"), output("ssh_port", `"22"`),
		obsolete("bootdisk pxe", "the VM keeps its boot order; see boot_order"),
		obsolete("additional_wait clone_wait ci_wait", "the provider waits for what it needs, and no longer"),
		obsolete("skip_ipv6 define_connection_info", "see wait_for"),
		obsolete("os_type preprovision ssh_user ssh_private_key ssh_forward_ip", "the provider does not log in to the guest"),
		obsolete("force_create", "an id that is taken is always an error"),
		unmatched("os_network_config", "use cloud_init.ip_configs"),
		unmatched("force_recreate_on_change_of", "put the value in a terraform_data resource, and name that in lifecycle.replace_triggered_by"),
		unmatched("disk_gb storage storage_type", "describe the disk in disks"),
		unmatched("nic bridge vlan mac", "describe the NIC in nics"),
		telmateCPU(), telmateCloudInit(), telmateDrives(), telmateDevices(),
	), after: func(s site) {
		startsOnce(s, "oncreate", expr.True)
		pruneBootOrder(s)
		checkCloudInitDrive(s)
	}}
}

// startsOnce keeps an argument that counted only at creation from stopping a guest that was started since.
func startsOnce(s site, name string, byDefault expr.Expr) {
	if s.flagOr(name, byDefault) != expr.True {
		s.unenforced = append(s.unenforced, "running")
		s.note("running is in ignore_changes, because " + name + " did not stop a guest that was started later")
	}
}

// hasBootOrder is false for the letters of old, such as "cdn".
func hasBootOrder(s site) expr.Expr {
	text, isConstant := s.arg("boot").Text()
	return expr.Bool(!isConstant || strings.Contains(text, "order="))
}

func telmateCPU() ruleList {
	return list(
		same("cores sockets numa cpu_type"), keep("vcpus").positive(), arg("cpu", "cpu_type"),
		block("cpu", "", same("numa"),
			keep("cores").orOnClone("1"), keep("sockets").orOnClone("1"), arg("type", "cpu_type").or(`"host"`),
			arg("vcores", "vcpus").positive(), arg("limit", "cpu_limit"), arg("units", "cpu_units").positive(), keep("affinity").ranges(),
			block("flags", "", helping("aes amd_no_ssb amd_ssbd hv_evmcs hv_tlbflush ibpb md_clear pbpe1gb pcid spec_ctrl ssbd virt_ssbd")).by(cpuFlags, "cpu_flags"),
		).impliedIf(fixed(expr.True)),
	)
}

func cpuFlags(s site) {
	var flags []expr.Expr
	for _, it := range s.body.items {
		name := strings.NewReplacer("_", "-", "pbpe", "pdpe").Replace(it.name)
		if flag := expr.Fill(fmt.Sprintf(`@ == "on" ? "+%s" : @ == "off" ? "-%s" : ""`, name, name), it.value); flag != `""` {
			flags = append(flags, flag)
		}
	}
	s.set("cpu_flags", expr.Fill("compact(@)", "["+expr.List(flags, ", ")+"]"))
}

var cloudInitArguments = strings.Fields("ciuser cipassword cicustom sshkeys ipconfig0 nameserver searchdomain")

// checkCloudInitDrive warns of cloud-init settings that had no drive, because cloud_init adds one.
// Before 3.0.1-rc2 a clone kept its template's drive.
func checkCloudInitDrive(s site) {
	if s.wrote("cloud_init") && !s.wrote("cloud_init", "storage") && (s.isClone == expr.False || s.version.within("3.0.1-rc2", "")) {
		s.todoAbove("cloud_init", "no cloud-init drive was declared, and this block adds one if the VM has none; delete the block unless cloud-init is to run")
	}
}

func telmateCloudInit() ruleList {
	setting := func(from, to string) *rule {
		return arg(from, "cloud_init."+to).provided(func(s site) expr.Expr { return expr.Bool(!isZero(s.arg(from))) })
	}
	rules := list(
		setting("ciuser", "user"), setting("cipassword", "password"), setting("searchdomain", "dns_domain"),
		setting("cloudinit_cdrom_storage", "storage"),
		setting("nameserver", "dns_servers").words(" ,"),
		setting("sshkeys", "ssh_keys").converted("[@]", `join("\n", @)`),
		arg("ciupgrade", "cloud_init.upgrade").or(expr.False).since("3.0.1-rc4").provided(func(s site) expr.Expr {
			return expr.Bool(s.wrote("cloud_init") || slices.ContainsFunc(cloudInitArguments, func(name string) bool { return !isZero(s.arg(name)) }))
		}),
	)
	var snippets, paths []string
	for _, part := range []string{"user", "vendor", "network", "meta"} {
		path := "cloud_init." + part + "_data_file"
		snippets, paths = append(snippets, part, path), append(paths, path)
	}
	rules = append(rules, arg("cicustom", "").by(properties(snippets...), paths...))
	for n := range 16 {
		slot := fmt.Sprintf(`"net%d"`, n)
		config := "@.cloud_init.ip_configs[" + slot + "]"
		rules = append(rules, arg(fmt.Sprint("ipconfig", n), "").by(func(s site) {
			if nic, ok := s.ifSet().element("cloud_init.ip_configs", expr.Expr(slot)); ok {
				properties("ip", "ipv4", "gw", "gateway4", "ip6", "ipv6", "gw6", "gateway6")(nic)
			}
		}, "cloud_init.ip_configs["+slot+"]").reads(`join(",", [for item in [["ip", "ipv4"], ["gw", "gateway4"], ["ip6", "ipv6"], ["gw6", "gateway6"]] : `+
			`"${item[0]}=${`+config+`[item[1]]}" if try(`+config+`[item[1]], null) != null])`))
	}
	return rules
}

func telmateDevices() ruleList {
	pci := list(same("mdev pcie rombar vendor_id device_id sub_vendor_id sub_device_id"),
		arg("mapping_id", "mapping").nonEmpty(), arg("raw_id", "host").nonEmpty(), arg("primary_gpu", "x_vga"),
	)
	usb := list(same("usb3"),
		arg("mapping_id", "mapping").nonEmpty(), arg("device_id", "host").nonEmpty(), arg("port_id", "host").nonEmpty(), keep("host").nonEmpty(),
	)
	isSpice := func(s site) expr.Expr {
		return expr.Bool(!slices.ContainsFunc([]string{"mapping_id", "device_id", "port_id", "host"}, s.has))
	}
	usb = append(usb, arg("", "host").orIf(isSpice, `"spice"`))
	id := slotNumber()
	return list(
		devices("network", "nics", numberedBy("net", "id"), same("model link_down queues rate"),
			id, keep("bridge").by(func(s site) { s.only(expr.Bool(s.item.value != `"nat"`)).set("bridge", s.item.value) }),
			keep("firewall").orOnClone(expr.False),
			arg("macaddr", "mac"), arg("tag", "vlan").positive(), keep("mtu").positive(),
		),
		devices("serial", "serial_ports", numberedBy("serial", "id"), id, arg("type", "device")),
		devices("hostpci", "pci_devices", numbered("hostpci"), same("host"), keep("pcie").numericFlag(), keep("rombar").numericFlag()),
		devices("pci", "pci_devices", numberedBy("hostpci", "id"), pci, id),
		block("pcis", "", slotTree("pci", 16, func(n int) ruleList {
			return inSlot("mapping raw", "pci_devices", fmt.Sprint("hostpci", n), pci)
		})),
		devices("usb", "usb_devices", numberedBy("usb", "id"), usb, id),
		block("usbs", "", slotTree("usb", 14, func(n int) ruleList {
			return inSlot("device mapping port spice", "usb_devices", fmt.Sprint("usb", n), usb)
		})),
		block("vga", "vga", same("type"), keep("memory").positive()),
		block("smbios", "smbios", same("family manufacturer product serial sku uuid version")),
		block("rng", "rng", same("source"), arg("limit", "max_bytes"), keep("period").positive()),
	)
}

// slotTree declares Telmate's block for each slot, such as scsi0 { }.
func slotTree(prefix string, count int, content func(n int) ruleList) (rules ruleList) {
	for n := range count {
		rules = append(rules, block(fmt.Sprint(prefix, n), "", content(n)))
	}
	return rules
}

// inSlot declares the blocks of a slotTree that become the element of a map.
func inSlot(names, to, slot string, rules ...ruleSet) ruleList {
	return each(names, func(name string) *rule {
		r := block(name, to, rules...)
		r.slot = fixed(expr.Quote(slot))
		return r
	})
}

// numberedBy takes the slot's number from an argument, and without one from the position.
func numberedBy(prefix, name string) exprFunc {
	return func(s site) expr.Expr {
		if number := s.arg(name); number != expr.Null {
			return expr.Join(expr.Quote(prefix), number)
		}
		return numbered(prefix)(s)
	}
}
