package bpg

import (
	"slices"
	"strings"

	. "terraform.local/pve/proxmox/internal/tool/migrate/convert"
	"terraform.local/pve/proxmox/internal/tool/migrate/expr"
)

func dataSource(from, to string, rules ...RuleSet) *Mapping {
	return &Mapping{From: bothNames(from), To: "proxmox_" + to, Rules: List(rules...)}
}

// columns declares lists that hold one field of each element of a new list, given as pairs of old and new name.
func columns(of string, pairs ...string) (rules Rules) {
	for pair := range slices.Chunk(pairs, 2) {
		rules = append(rules, Computed(pair[0], "@."+of+"[*]."+pair[1]))
	}
	return rules
}

// reshaped declares a list whose objects had other fields. Each is "old = new", with the element as x.
func reshaped(from, of string, fields ...string) *Rule {
	return Computed(from, "[for x in @."+of+" : { "+strings.Join(fields, ", ")+" }]")
}

// lookupInList replaces a data source for one object with the one that lists all, and makes references pick from the list.
// Each pair is an old attribute and its new expression, with the object as "@".
func lookupInList(from, to, argument, key string, pairs ...string) *Mapping {
	rules := Obsolete(argument, "all are listed, and references pick this one")
	for pair := range slices.Chunk(pairs, 2) {
		rules = append(rules, Computed(pair[0], "").OnReference(func(ref *Reference) bool {
			wanted, ok := ref.GivenValue(argument)
			ref.Result = expr.Splice(pair[1], expr.Splice("one([for x in @."+to+" : x if x."+key+" == @2])", Instance, wanted))
			return ok
		}))
	}
	m := dataSource(from, to, rules)
	m.SingleOnly = true
	return m
}

func clusterData() []*Mapping {
	node := Renamed("node_name", "node")
	return []*Mapping{
		dataSource("version", "version", SameComputed("version release repository_id")),
		dataSource("nodes", "nodes", columns("nodes", "online", "online", "cpu_count", "cpus"),
			SameComputed("names"),
			Computed("memory_available", "[for x in @.nodes : x.memory * 1048576]"), Computed("memory_used", "[for x in @.nodes : x.memory_used * 1048576]"),
		),
		lookupInList("node", "nodes", "node_name", "name", "cpu_count", "@.cpus", "memory_total", "@.memory * 1048576", "memory_used", "@.memory_used * 1048576"),
		dataSource("datastores", "storages", node,
			columns("storages", "datastore_ids", "name", "active", "active", "enabled", "active", "content_types", "content_types", "shared", "shared",
				"types", "type", "space_available", "free_bytes", "space_total", "total_bytes", "space_used", "used_bytes"),
			reshaped("datastores", "storages", "id = x.name", "node_name = x.node", "type = x.type", "content_types = toset(x.content_types)",
				"active = x.active", "enabled = x.active", "shared = x.shared", "space_available = x.free_bytes", "space_total = x.total_bytes",
				"space_used = x.used_bytes", "space_used_fraction = try(x.used_bytes / max(x.total_bytes, 1), null)"),
			Object("filters", "", Unsupported("id target", "filter the list with a for expression"), Arg("content_types", "content_type").Custom(oneContentType)),
		),
		dataSource("files", "files", node, Same("content_type"), Renamed("datastore_id", "storage", "file_name_regex", "name_regex"),
			reshaped("files", "files", "id = x.id", "content_type = x.content_type", "file_name = x.name", "file_format = x.format", "file_size = x.size_bytes"),
		),
		dataSource("file", "files", node, Same("content_type"), Renamed("datastore_id", "storage"),
			Arg("file_name", "name_regex").ReadAs("@.files[0].name").Custom(func(c Cursor) { c.Set("name_regex", expr.Join(`"^\\Q"`, c.Item.Value, `"\\E$"`)) }),
			Computed("id", "@.ids[0]"), Computed("file_format", "@.files[0].format"), Computed("file_size", "@.files[0].size_bytes"),
		),
		dataSource("pools", "pools", columns("pools", "pool_ids", "name")),
		dataSource("groups", "groups", columns("groups", "group_ids", "name", "comments", "comment")),
		dataSource("roles", "roles", columns("roles", "role_ids", "name", "privileges", "privileges", "special", "built_in")),
		dataSource("users", "users", columns("users", "user_ids", "user_id", "comments", "comment", "emails", "email", "enabled", "enabled",
			"expiration_dates", "expires", "first_names", "first_name", "last_names", "last_name", "groups", "groups")),
		lookupInList("pool", "pools", "pool_id", "name", "id", "@.name", "comment", "@.comment"),
		lookupInList("group", "groups", "group_id", "name", "id", "@.name", "comment", "@.comment", "members", "@.members"),
		lookupInList("role", "roles", "role_id", "name", "id", "@.name", "privileges", "@.privileges"),
		lookupInList("user", "users", "user_id", "user_id", "id", "@.user_id", "comment", "@.comment", "email", "@.email", "enabled", "@.enabled",
			"expiration_date", "@.expires", "first_name", "@.first_name", "last_name", "@.last_name", "groups", "tolist(@.groups)"),
		dataSource("hardware_pci", "pci_devices", node, Unsupported("filters pci_class_blacklist", "filter the list with a for expression"),
			reshaped("devices", "devices", "id = x.path", "class = x.class", "device_name = x.device_name", "vendor_name = x.vendor_name",
				`vendor = "0x${split(":", x.id)[0]}"`, `device = "0x${split(":", x.id)[1]}"`, "iommu_group = x.iommu_group", "mdev = x.mediated_devices"),
		),
	}
}

func oneContentType(c Cursor) {
	if types, ok := c.Item.Value.Items(); ok && len(types) == 1 {
		c.Set("content_type", types[0])
	} else {
		c.CommentOut("can name only one type here, as content_type; filter the list for more with a for expression")
	}
}

func guestData() (all []*Mapping) {
	const byID, status = "the id says which guest it is", `.running ? "running" : "stopped"`
	common := List(
		&Rule{From: "node_name", Obsolete: "the guest's node is found", Read: "@.current_node"}, Computed("status", "@"+status), SameComputed("name template"),
	)
	for _, kind := range []string{"vm", "container"} {
		all = append(all,
			&Mapping{From: prefix + kind, To: "proxmox_" + kind, Rules: List(
				Same("vm_id"), Obsolete("template status", byID), common, SameComputed("id"), Computed("tags", "sort(@.tags)"),
			)},
			&Mapping{From: prefix + kind + "s", To: "proxmox_" + kind + "s", Rules: List(
				Same("tags"), Renamed("node_name", "node"),
				Blocks("filter", "", nil, ReadElsewhere("name regex values")).Custom(guestFilter),
				withFilters(reshaped(kind+"s", kind+"s", "name = x.name", "node_name = x.node", "vm_id = x.vm_id", "template = x.template", "tags = sort(x.tags)", "status = x"+status)),
			)},
		)
	}
	return append(all, &Mapping{From: prefix + "vm2 proxmox_vm", To: "proxmox_vm", Rules: List(
		Renamed("id", "vm_id"), Obsolete("timeouts", "a read is quick"), Obsolete("clone cpu description name tags template vga", byID), common, SameComputed("description tags vga rng"),
		Computed("cpu", "{ cores = @.cores, sockets = @.sockets, type = @.cpu_type, numa = @.numa, vcpus = @.vcpus, flags = @.cpu_flags, limit = @.cpu_limit, units = @.cpu_units }"),
	)})
}

// guestFilter converts a filter for one exact value. Any other is applied where the list is read.
func guestFilter(c Cursor) {
	if to, value := exactFilter(c); to != "" {
		c.Set(to, value)
	} else if c.IsDynamic() || slices.ContainsFunc(c.Body.Items, func(it *Item) bool { return PerInstance.MatchString(string(it.Value)) }) {
		c.CommentOut("has a counterpart only for one exact name, node or template; filter the list with a for expression")
	} else {
		c.Drop("references to the list apply it instead")
	}
}

func exactFilter(c Cursor) (to string, value expr.Expr) {
	name, _ := c.Arg("name").Text()
	if values, _ := c.Arg("values").Items(); len(values) == 1 && IsZero(c.Arg("regex")) {
		return map[string]string{"name": "name", "template": "template", "node_name": "node"}[name], values[0]
	}
	return "", expr.Null
}

func withFilters(guests *Rule) *Rule {
	return guests.OnReference(func(ref *Reference) bool {
		ref.Result = expr.Splice(guests.Read, Instance)
		for _, filter := range ref.Top().Nested("filter") {
			if to, _ := exactFilter(filter); to != "" || filter.IsDynamic() {
				continue
			}
			if !ref.InModule && !filter.Arg("values").IsConstant() {
				ref.Advice = "the data source's filter is not applied here; add it to the for expression"
				continue
			}
			have := expr.Splice("tostring(guest[@])", filter.Arg("name"))
			test := expr.If(filter.BoolOr("regex", expr.False), expr.Splice("can(regex(wanted, @))", have), expr.Splice("@ == tostring(wanted)", have))
			ref.Result = expr.Splice("[for guest in @ : guest if anytrue([for wanted in @2 : @3])]", ref.Result, filter.Arg("values"), test)
		}
		return true
	})
}
