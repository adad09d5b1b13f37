package migrate

import (
	"slices"
	"strings"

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

// namesStorage tells a storage, on which a volume is made, from a volume or a path that exists.
func namesStorage(source expr.Expr) expr.Expr {
	return source.Map(func(source expr.Expr) expr.Expr {
		if prefix, suffix := source.Ends(); strings.ContainsAny(prefix+suffix, ":/") {
			return expr.False
		}
		return expr.Fill(`!can(regex("[:/]", @))`, source)
	})
}

func mountSource(s site) {
	isStorage := namesStorage(s.item.value)
	s.only(isStorage).set("storage", s.item.value)
	s.only(expr.Not(isStorage)).set("volume", s.item.value)
}

// bpgContainerAddresses converts a map of one address by interface name.
func bpgContainerAddresses(family string) *rule {
	addresses := "@." + family + "_addresses[slot][0]"
	r := output(family, "{ for slot, nic in merge({}, @.nics) : nic.name => "+addresses+" if can("+addresses+") }")
	r.idiom = func(ref *reference) bool {
		nics := ref.old.blocks("network_interface")
		if len(ref.steps) < 2 || len(nics) == 0 || len(nics[0].clauses) > 0 || ref.inTry {
			return false
		}
		first := site{conversion: ref.conversion, body: nics[0].body}.arg("name")
		if first != expr.Quote(ref.steps[1].name) {
			return false
		}
		ref.result, ref.taken = instance+expr.Expr("."+family+"_address"), 2
		return true
	}
	return r
}

func bpgGuestData() (all []*mapping) {
	const byID = "the id says which guest it is"
	for _, kind := range []string{"vm", "container"} {
		const status = `.running ? "running" : "stopped"`
		all = append(all,
			&mapping{block: "data", from: []string{bpgPrefix + kind}, to: "proxmox_" + kind, rules: slices.Concat(
				same("vm_id"), obsolete("template status", byID), list(
					&rule{from: "node_name", obsolete: "the guest's node is found", read: "@.current_node"},
					output("id", "@.id"), output("name", "@.name"), output("tags", "sort(@.tags)"), output("status", "@"+status), output("template", "@.template"),
				))},
			&mapping{block: "data", from: []string{bpgPrefix + kind + "s"}, to: "proxmox_" + kind + "s", rules: slices.Concat(
				same("tags"), renamed("node_name", "node"), list(
					devices("filter", "", nil, helping("name regex values")).by(guestFilter),
					filtered(rebuilt(kind+"s", kind+"s", "name = x.name", "node_name = x.node", "vm_id = x.vm_id", "template = x.template", "tags = sort(x.tags)", "status = x"+status)),
				))},
		)
	}
	return append(all, &mapping{block: "data", from: []string{bpgPrefix + "vm2", "proxmox_vm"}, to: "proxmox_vm", rules: slices.Concat(
		renamed("id", "vm_id"), obsolete("timeouts", "a read is quick"), obsolete("clone cpu description name tags template vga", byID), list(
			&rule{from: "node_name", obsolete: "the guest's node is found", read: "@.current_node"},
			output("name", "@.name"), output("description", "@.description"), output("tags", "@.tags"), output("template", "@.template"),
			output("status", `@.running ? "running" : "stopped"`), output("vga", "@.vga"), output("rng", "@.rng"),
			output("cpu", "{ cores = @.cores, sockets = @.sockets, type = @.cpu_type, numa = @.numa, vcpus = @.vcpus, flags = @.cpu_flags, limit = @.cpu_limit, units = @.cpu_units }"),
		))})
}

// guestFilter converts a filter for one exact value. Any other is applied where the list is read.
func guestFilter(s site) {
	if to, value := exactFilter(s); to != "" {
		s.set(to, value)
	} else if len(s.item.clauses) > 0 || slices.ContainsFunc(s.body.items, func(it *item) bool { return perInstance.MatchString(string(it.value)) }) {
		s.unconverted("has a counterpart only for one exact name, node or template; filter the list with a for expression")
	} else {
		s.dropped("references to the list apply it instead")
	}
}

func exactFilter(s site) (to string, value expr.Expr) {
	name, _ := s.arg("name").Text()
	if values, _ := s.arg("values").Items(); len(values) == 1 && isZero(s.arg("regex")) {
		return map[string]string{"name": "name", "template": "template", "node_name": "node"}[name], values[0]
	}
	return "", expr.Null
}

func filtered(guests *rule) *rule {
	guests.idiom = func(ref *reference) bool {
		ref.result = expr.Splice(guests.read, instance)
		for _, it := range ref.old.blocks("filter") {
			filter := site{conversion: ref.conversion, body: it.body}
			if to, _ := exactFilter(filter); to != "" || len(it.clauses) > 0 {
				continue
			}
			if !ref.inModule && !filter.arg("values").IsConstant() {
				ref.advice = "the data source's filter is not applied here; add it to the for expression"
				continue
			}
			have := expr.Splice("tostring(guest[@])", filter.arg("name"))
			test := expr.If(enabled("regex", expr.False)(filter), expr.Splice("can(regex(wanted, @))", have), expr.Splice("@ == tostring(wanted)", have))
			ref.result = expr.Splice("[for guest in @ : guest if anytrue([for wanted in @2 : @3])]", ref.result, filter.arg("values"), test)
		}
		return true
	}
	return guests
}
