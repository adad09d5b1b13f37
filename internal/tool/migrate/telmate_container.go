package migrate

import (
	"fmt"
	"slices"
	"strings"

	"terraform.local/pve/proxmox/internal/tool/migrate/expr"
)

func telmateKeys() *rule {
	return arg("ssh_public_keys", "ssh_keys").converted("[@]", `join("\n", @)`).provided(fresh)
}

func telmateLXC() *mapping {
	// Telmate sent these only when they were on, so an off leaves Proxmox's default.
	flags := list(same("quota shared"), keep("acl").onlyTrue(), keep("replicate").onlyTrue())
	isOwn := func(s site) expr.Expr {
		return expr.If(s.isSet("volume"), expr.False, namesStorage(s.arg("storage")))
	}
	return &mapping{from: "proxmox_lxc", to: "proxmox_container", isClone: telmateIsClone, rules: list(
		telmateGuest("lxc"),
		same("description protection template arch console tty"),
		renamed("hostname", "name", "cmode", "console_mode", "cpulimit", "cpu_limit", "hookscript", "hook_script", "onboot", "on_boot", "searchdomain", "dns_domain"),
		obsolete("bwlimit force ignore_unpack_errors lock unique", "it steered only Telmate's own requests"),
		unmatched("restore", "restore the backup in Proxmox, and adopt the container"),
		guestID("vmid"), telmateKeys(),
		keep("tags").words(";,"), arg("nameserver", "dns_servers").words(" ,"),
		arg("ostemplate", "os_template").provided(fresh), arg("ostype", "os_type").nonEmpty(), keep("password").nonEmpty().provided(fresh),
		arg("clone", "clone.vm_id").by(cloneSource("clone.vm_id", facts.isSet)),
		arg("clone_storage", "clone.storage").provided(cloned), arg("full", "clone.full").provided(cloned).or(expr.False),
		keep("cores").positive(), keep("memory").orOnClone("512"), keep("swap").or("0"),
		arg("cpuunits", "cpu_units").positive().or("1024"),
		keep("unprivileged").orIf(fresh, expr.False),
		arg("start", "running").or(expr.False),
		block("features", "features", same("fuse keyctl mknod nesting"), keep("mount").words(";")),
		arg("rootfs", "").by(rootVolume, "root_disk"),
		block("rootfs", "root_disk", same("storage size"), flags, arg("ro", "read_only"), output("volume", "@.volume_id")),
		devices("mountpoint", "mounts", numberedBy("mp", "slot"), same("backup"), flags, helping("slot"), obsolete("key file", "the slot is the key"),
			arg("mp", "path"), keep("size").provided(isOwn),
			keep("volume").nonEmpty().reads("@.volume_id"),
			keep("storage").by(func(s site) { mountSource(s.only(expr.Not(s.isSet("volume")))) }),
		),
		devices("network", "nics", numbered("net"), same("name bridge firewall rate"), obsolete("type", "every NIC is a veth"),
			renamed("ip", "ipv4", "gw", "gateway4", "ip6", "ipv6", "gw6", "gateway6", "hwaddr", "mac"),
			arg("tag", "vlan").positive(), keep("mtu").positive(), keep("trunks").ranges(), slotNumber(),
		),
	), after: func(s site) { startsOnce(s, "start", expr.False) }}
}

// rootVolume converts the rootfs of the oldest versions: "storage:8", or a volume with its size.
func rootVolume(s site) {
	s.set("root_disk.storage", s.item.value.Segment(":", 0))
	if size := s.item.value.Property("size"); size != expr.Null {
		s.set("root_disk.size", size)
	} else {
		s.set("root_disk.size", s.item.value.Segment(":", 1))
	}
}

func slotNumber() *rule { return arg("id", "").reads(`tonumber(regex("[0-9]+$", @2))`) }

func telmateLXCGuest() *mapping {
	features := func(name string) *rule {
		return block(name, "", under("features", same("fuse keyctl nesting"), renamed("create_device_nodes", "mknod")), helping("nfs smb"),
			arg("", "").or(expr.True).by(chosenWords("features.mount", "nfs", "nfs", "smb", "cifs")),
		)
	}
	return &mapping{from: "proxmox_lxc_guest", to: "proxmox_container", isClone: bpgIsClone, rules: list(
		telmateGuest("lxc"), same("name tags unprivileged"), telmateMounts(), telmateContainerNICs(),
		guestID("guest_id"), telmateKeys(), keep("password").nonEmpty().provided(fresh),
		keep("description").or(`"Managed by Terraform."`),
		arg("privileged", "unprivileged").inverted(),
		keep("memory").orOnClone("512"), keep("swap").orOnClone("512"),
		output("os", "@.os_type"), output("cpu_architecture", "@.arch"),
		block("template", "", helping("file storage")).by(func(s site) {
			s.set("os_template", expr.Join(s.arg("storage"), `":vztmpl/"`, s.arg("file")))
		}, "os_template"),
		block("clone", "clone", same("name storage"), arg("id", "vm_id"), arg("linked", "full").inverted()),
		block("cpu", "", keep("cores").positive(), arg("limit", "cpu_limit"), arg("units", "cpu_units").positive()),
		block("dns", "", renamed("nameserver", "dns_servers", "searchdomain", "dns_domain")),
		block("features", "", features("privileged"), features("unprivileged")),
	)}
}

// chosenWords writes the list of words whose flags are on, given as pairs of flag and word.
func chosenWords(path string, pairs ...string) func(site) {
	return func(s site) {
		var words []expr.Expr
		for pair := range slices.Chunk(pairs, 2) {
			if word := expr.If(s.flagOr(pair[0], expr.False), expr.Quote(pair[1]), `""`); word != `""` {
				words = append(words, word)
			}
		}
		if words != nil {
			s.set(path, expr.Fill("compact(@)", "["+expr.List(words, ", ")+"]"))
		}
	}
}

// mountOptions converts flags such as option_no_atime, whose names have the prefix.
func mountOptions(prefix string) ruleList {
	var names, pairs []string
	for pair := range slices.Chunk([]string{"discard", "discard", "lazy_time", "lazytime", "no_atime", "noatime", "no_device", "nodev", "no_exec", "noexec", "no_suid", "nosuid"}, 2) {
		names, pairs = append(names, prefix+pair[0]), append(pairs, prefix+pair[0], pair[1])
	}
	return list(helping(strings.Join(names, " ")), arg("", "").or(expr.True).by(chosenWords("mount_options", pairs...), "mount_options"))
}

func telmateMounts() ruleList {
	acl := keep("acl").converted(`contains(["true", "false"], tostring(@)) ? tostring(@) == "true" : null`, "")
	common := list(same("read_only replicate"), renamed("guest_path", "path", "host_path", "volume"), mountOptions("option_"))
	isData := unset("host_path")
	data := list(same("storage size quota"), acl, keep("backup").orIf(isData, expr.True))
	return list(
		block("root_mount", "root_disk", same("storage size quota"), acl, keep("replicate").or(expr.False), block("options", "", mountOptions(""))),
		devices("mount", "mounts", slotOrNumber("mp", "slot"), common, data, helping("slot type")),
		block("mounts", "", slotTree("mp", 256, func(n int) ruleList {
			return inSlot("data bind", "mounts", fmt.Sprint("mp", n), common, data)
		})),
	)
}

// slotOrNumber reads an argument that holds a slot, or only its number.
func slotOrNumber(prefix, name string) exprFunc {
	return func(s site) expr.Expr {
		slot := s.arg(name)
		if start, _ := slot.Ends(); slot == expr.Null || strings.HasPrefix(start, prefix) {
			return slot
		}
		return expr.Join(expr.Quote(prefix), expr.Fill(`trimprefix(@, "`+prefix+`")`, slot))
	}
}

func telmateContainerNICs() ruleList {
	word := func(from, to, text string) *rule {
		return arg(from, to).converted(`@ ? "`+text+`" : null`, `@ == "`+text+`"`)
	}
	common := list(same("name bridge mac"),
		arg("connected", "link_down").inverted(), keep("firewall").or(expr.True), keep("mtu").positive(),
		arg("rate_limit", "rate").converted("@ / 1000", "@ * 1000"), arg("vlan_native", "vlan").positive(),
	)
	tree := list(common,
		block("ipv4", "", renamed("address", "ipv4", "gateway", "gateway4"), word("dhcp", "ipv4", "dhcp")),
		block("ipv6", "", renamed("address", "ipv6", "gateway", "gateway6"), word("dhcp", "ipv6", "dhcp"), word("slaac", "ipv6", "auto")),
	)
	var slots ruleList
	for n := range 32 {
		slot := fmt.Sprint("net", n)
		slots = append(slots, inSlot(slot, "nics", slot, tree)...)
	}
	return list(
		devices("network", "nics", slotOrNumber("net", "id"), common,
			renamed("ipv4_address", "ipv4", "ipv4_gateway", "gateway4", "ipv6_address", "ipv6", "ipv6_gateway", "gateway6"),
			slotArg("id"), word("ipv4_dhcp", "ipv4", "dhcp"), word("ipv6_dhcp", "ipv6", "dhcp"), word("slaac", "ipv6", "auto")),
		block("networks", "", slots),
	)
}
