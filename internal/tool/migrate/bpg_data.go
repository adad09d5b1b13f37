package migrate

import (
	"slices"
	"strings"

	"terraform.local/pve/proxmox/internal/tool/migrate/expr"
)

func dataSource(from, to string, rules ...ruleSet) *mapping {
	return &mapping{from: bothNames(from), to: "proxmox_" + to, rules: list(rules...)}
}

// columns declares lists that hold one field of each element of a new list, given as pairs of old and new name.
func columns(of string, pairs ...string) (rules ruleList) {
	for pair := range slices.Chunk(pairs, 2) {
		rules = append(rules, output(pair[0], "@."+of+"[*]."+pair[1]))
	}
	return rules
}

// rebuilt declares a list whose objects had other fields. Each is "old = new", with the element as x.
func rebuilt(from, of string, fields ...string) *rule {
	return output(from, "[for x in @."+of+" : { "+strings.Join(fields, ", ")+" }]")
}

// picked converts a data source for one object into the one that lists them all,
// from which references then pick it. pairs are old names and what they become, with the object as "@".
func picked(from, to, argument, key string, pairs ...string) *mapping {
	rules := obsolete(argument, "all are listed, and references pick this one")
	for pair := range slices.Chunk(pairs, 2) {
		rules = append(rules, output(pair[0], "").onReference(func(ref *reference) bool {
			wanted, ok := ref.givenValue(argument)
			ref.result = expr.Splice(pair[1], expr.Splice("one([for x in @."+to+" : x if x."+key+" == @2])", instance, wanted))
			return ok
		}))
	}
	m := dataSource(from, to, rules)
	m.single = true
	return m
}

func bpgData() []*mapping {
	node := renamed("node_name", "node")
	return []*mapping{
		dataSource("version", "version", unchanged("version release repository_id")),
		dataSource("nodes", "nodes", columns("nodes", "online", "online", "cpu_count", "cpus"),
			unchanged("names"),
			output("memory_available", "[for x in @.nodes : x.memory * 1048576]"), output("memory_used", "[for x in @.nodes : x.memory_used * 1048576]"),
		),
		picked("node", "nodes", "node_name", "name", "cpu_count", "@.cpus", "memory_total", "@.memory * 1048576", "memory_used", "@.memory_used * 1048576"),
		dataSource("datastores", "storages", node,
			columns("storages", "datastore_ids", "name", "active", "active", "enabled", "active", "content_types", "content_types", "shared", "shared",
				"types", "type", "space_available", "free_bytes", "space_total", "total_bytes", "space_used", "used_bytes"),
			rebuilt("datastores", "storages", "id = x.name", "node_name = x.node", "type = x.type", "content_types = toset(x.content_types)",
				"active = x.active", "enabled = x.active", "shared = x.shared", "space_available = x.free_bytes", "space_total = x.total_bytes",
				"space_used = x.used_bytes", "space_used_fraction = try(x.used_bytes / max(x.total_bytes, 1), null)"),
			object("filters", "", unmatched("id target", "filter the list with a for expression"), arg("content_types", "content_type").by(oneContentType)),
		),
		dataSource("files", "files", node, same("content_type"), renamed("datastore_id", "storage", "file_name_regex", "name_regex"),
			rebuilt("files", "files", "id = x.id", "content_type = x.content_type", "file_name = x.name", "file_format = x.format", "file_size = x.size_bytes"),
		),
		dataSource("file", "files", node, same("content_type"), renamed("datastore_id", "storage"),
			arg("file_name", "name_regex").reads("@.files[0].name").by(func(s site) { s.set("name_regex", expr.Join(`"^\\Q"`, s.item.value, `"\\E$"`)) }),
			output("id", "@.ids[0]"), output("file_format", "@.files[0].format"), output("file_size", "@.files[0].size_bytes"),
		),
		dataSource("pools", "pools", columns("pools", "pool_ids", "name")),
		dataSource("groups", "groups", columns("groups", "group_ids", "name", "comments", "comment")),
		dataSource("roles", "roles", columns("roles", "role_ids", "name", "privileges", "privileges", "special", "built_in")),
		dataSource("users", "users", columns("users", "user_ids", "user_id", "comments", "comment", "emails", "email", "enabled", "enabled",
			"expiration_dates", "expires", "first_names", "first_name", "last_names", "last_name", "groups", "groups")),
		picked("pool", "pools", "pool_id", "name", "id", "@.name", "comment", "@.comment"),
		picked("group", "groups", "group_id", "name", "id", "@.name", "comment", "@.comment", "members", "@.members"),
		picked("role", "roles", "role_id", "name", "id", "@.name", "privileges", "@.privileges"),
		picked("user", "users", "user_id", "user_id", "id", "@.user_id", "comment", "@.comment", "email", "@.email", "enabled", "@.enabled",
			"expiration_date", "@.expires", "first_name", "@.first_name", "last_name", "@.last_name", "groups", "tolist(@.groups)"),
		dataSource("hardware_pci", "pci_devices", node, unmatched("filters pci_class_blacklist", "filter the list with a for expression"),
			rebuilt("devices", "devices", "id = x.path", "class = x.class", "device_name = x.device_name", "vendor_name = x.vendor_name",
				`vendor = "0x${split(":", x.id)[0]}"`, `device = "0x${split(":", x.id)[1]}"`, "iommu_group = x.iommu_group", "mdev = x.mediated_devices"),
		),
	}
}

func oneContentType(s site) {
	if types, ok := s.item.value.Items(); ok && len(types) == 1 {
		s.set("content_type", types[0])
	} else {
		s.unconverted("can name only one type here, as content_type; filter the list for more with a for expression")
	}
}

func bpgGuestData() (all []*mapping) {
	const byID, status = "the id says which guest it is", `.running ? "running" : "stopped"`
	common := list(
		&rule{from: "node_name", obsolete: "the guest's node is found", read: "@.current_node"}, output("status", "@"+status), unchanged("name template"),
	)
	for _, kind := range []string{"vm", "container"} {
		all = append(all,
			&mapping{from: bpgPrefix + kind, to: "proxmox_" + kind, rules: list(
				same("vm_id"), obsolete("template status", byID), common, unchanged("id"), output("tags", "sort(@.tags)"),
			)},
			&mapping{from: bpgPrefix + kind + "s", to: "proxmox_" + kind + "s", rules: list(
				same("tags"), renamed("node_name", "node"),
				devices("filter", "", nil, helping("name regex values")).by(guestFilter),
				filtered(rebuilt(kind+"s", kind+"s", "name = x.name", "node_name = x.node", "vm_id = x.vm_id", "template = x.template", "tags = sort(x.tags)", "status = x"+status)),
			)},
		)
	}
	return append(all, &mapping{from: bpgPrefix + "vm2 proxmox_vm", to: "proxmox_vm", rules: list(
		renamed("id", "vm_id"), obsolete("timeouts", "a read is quick"), obsolete("clone cpu description name tags template vga", byID), common, unchanged("description tags vga rng"),
		output("cpu", "{ cores = @.cores, sockets = @.sockets, type = @.cpu_type, numa = @.numa, vcpus = @.vcpus, flags = @.cpu_flags, limit = @.cpu_limit, units = @.cpu_units }"),
	)})
}

// guestFilter converts a filter for one exact value. Any other is applied where the list is read.
func guestFilter(s site) {
	if to, value := exactFilter(s); to != "" {
		s.set(to, value)
	} else if s.isDynamic() || slices.ContainsFunc(s.body.items, func(it *item) bool { return perInstance.MatchString(string(it.value)) }) {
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
	return guests.onReference(func(ref *reference) bool {
		ref.result = expr.Splice(guests.read, instance)
		for _, filter := range ref.top().nested("filter") {
			if to, _ := exactFilter(filter); to != "" || filter.isDynamic() {
				continue
			}
			if !ref.inModule && !filter.arg("values").IsConstant() {
				ref.advice = "the data source's filter is not applied here; add it to the for expression"
				continue
			}
			have := expr.Splice("tostring(guest[@])", filter.arg("name"))
			test := expr.If(filter.flagOr("regex", expr.False), expr.Splice("can(regex(wanted, @))", have), expr.Splice("@ == tostring(wanted)", have))
			ref.result = expr.Splice("[for guest in @ : guest if anytrue([for wanted in @2 : @3])]", ref.result, filter.arg("values"), test)
		}
		return true
	})
}
