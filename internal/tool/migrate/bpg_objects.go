package migrate

import (
	"terraform.local/pve/proxmox/internal/tool/migrate/expr"
)

// resource declares how one of bpg's cluster objects is converted.
func resource(from, to string, rules ...ruleSet) *mapping {
	return &mapping{from: bothNames(from), to: "proxmox_" + to, rules: list(list(rules...), unchanged("id"))}
}

// typed makes a resource have the block that says what type it is, even if that stays empty.
func typed(blockName string, m *mapping) *mapping {
	m.after = func(s site) { s.pin(blockName) }
	return m
}

func disabled() *rule { return arg("disable", "enabled").inverted() }

func bpgAccess() []*mapping {
	acl := unmatched("acl", "the permission stays in Proxmox; to manage it, import it as a proxmox_acl with the id \"PATH,USER_OR_GROUP,ROLE\"")
	return []*mapping{
		resource("user", "user", same("user_id comment email enabled first_name last_name groups password"),
			renamed("expiration_date", "expires"), acl, unmatched("keys", "second factors stay as they are, and are set in Proxmox")),
		resource("group", "group", same("comment"), renamed("group_id", "name"), acl),
		resource("role", "role", same("privileges"), renamed("role_id", "name")),
		resource("acl", "acl", same("path propagate user_id token_id"), renamed("role_id", "role", "group_id", "group")),
		resource("user_token", "user_token", same("comment user_id"), unchanged("value"),
			renamed("token_name", "name", "expiration_date", "expires", "privileges_separation", "privilege_separation")),
		resource("pool", "pool", same("comment"), renamed("pool_id", "name")),
	}
}

const retention = "keep_all keep_last keep_hourly keep_daily keep_weekly keep_monthly keep_yearly"

func bpgStorages() []*mapping {
	storage := func(from, kind string, own ...ruleSet) *mapping {
		return typed(kind, resource("storage_"+from, "storage", renamed("id", "name"), same("content nodes"), disabled(), under(kind, own...)))
	}
	backups := func(kind string, m *mapping) *mapping {
		m.rules = append(m.rules, block("backups", "", under(kind, same(retention+" max_protected_backups"))))
		return m
	}
	const files = "create_base_path create_subdirs preallocation"
	mounted := list(same(files+" server snapshot_as_volume_chain"), arg("options", "mount_options").words(","))
	pbs := storage("pbs", "pbs", same("datastore encryption_key fingerprint namespace password server username"))
	pbs.rules = append(pbs.rules, unmatched("generate_encryption_key", "the key stays on the nodes; save generated_encryption_key from the old state before you apply")...)
	return []*mapping{
		backups("dir", storage("directory", "dir", same(files+" path"), keep("shared").or(expr.True))),
		storage("lvm", "lvm", same("shared volume_group wipe_removed_volumes")),
		storage("lvmthin", "lvmthin", same("thin_pool volume_group")),
		storage("zfspool", "zfspool", renamed("zfs_pool", "pool", "blocksize", "block_size", "thin_provision", "sparse")),
		backups("nfs", storage("nfs", "nfs", same("export"), mounted)),
		backups("cifs", storage("cifs", "cifs", same("domain password share subdirectory username"), mounted)),
		backups("pbs", pbs),
	}
}

func bpgJobs() []*mapping {
	var prune ruleList
	for _, r := range same(retention) {
		prune = append(prune, arg("keep-"+r.from[len("keep_"):], r.to))
	}
	prune[0].numericFlag()
	return []*mapping{
		resource("backup_job", "backup_job",
			same("all compress enabled ionice mode node notes_template pbs_change_detection_mode pigz pool protected repeat_missed schedule script storage"),
			renamed("id", "name", "bwlimit", "bandwidth_limit", "exclude_path", "exclude_paths", "lockwait", "lock_wait", "mailnotification", "mail_notification",
				"mailto", "mail_to", "maxfiles", "keep_last", "remove", "prune", "stdexcludes", "standard_excludes", "stopwait", "stop_wait",
				"tmpdir", "tmp_dir", "vmid", "vm_ids", "zstd", "zstd_threads"),
			obsolete("starttime", "schedule has the time"),
			object("fleecing", "", renamed("enabled", "fleecing", "storage", "fleecing_storage")),
			object("performance", "", same("max_workers pbs_entries_max")),
			object("prune_backups", "", prune),
		),
		resource("replication", "replication_job", same("comment rate schedule target"), obsolete("type", "every job is local"),
			disabled(), output("guest", "@.vm_id"), output("jobnum", "@.number"),
			arg("id", "").reads("@.id").by(func(s site) {
				s.set("vm_id", s.item.value.Segment("-", 0))
				s.set("number", s.item.value.Segment("-", 1))
			}, "vm_id", "number"),
		),
	}
}

func bpgHardware() []*mapping {
	comment := renamed("comment", "description")
	mapped := func(kind, to, element string, own ruleList, fields ...ruleSet) *mapping {
		return resource("hardware_mapping_"+kind, to, same("name"), comment, own, devices("map", element, nil, fields...))
	}
	return []*mapping{
		mapped("pci", "pci_mapping", "device", same("mediated_devices"), same("id iommu_group node path subsystem_id"), comment),
		mapped("usb", "usb_mapping", "device", nil, same("id node path"), comment),
		mapped("dir", "directory_mapping", "directory", nil, same("node path")),
	}
}

func bpgHA() []*mapping {
	// A node without a priority had null, which a map here does not take.
	priorities := func(to string) *rule {
		return arg("nodes", to).converted("{ for node, priority in @ : node => coalesce(priority, 0) }", "")
	}
	return []*mapping{
		resource("haresource", "ha_resource", same("comment failback group max_relocate max_restart"), obsolete("type", "the guest's type is found"),
			keep("state").or(`"started"`),
			arg("resource_id", "vm_id").by(func(s site) { s.set("vm_id", s.item.value.Segment(":", 1)) }).
				reads(`"vm:${@.vm_id}"`).warns(`rebuilt with "vm:"; for a container it was "ct:"`),
		),
		resource("hagroup", "ha_group", same("comment restricted"), renamed("group", "name"), priorities("nodes"), arg("no_failback", "failback").inverted()),
		resource("harule", "ha_rule", same("comment"), renamed("rule", "name"), obsolete("type", "the block says it"),
			disabled(),
			arg("resources", "vm_ids").converted(`[for id in @ : tonumber(regex("[0-9]+", id))]`, ""),
			priorities("node_affinity.nodes").provided(isHARule("node-affinity")),
			arg("strict", "node_affinity.strict").provided(isHARule("node-affinity")),
			arg("affinity", "resource_affinity.affinity").provided(isHARule("resource-affinity")),
		),
	}
}

func isHARule(kind string) exprFunc {
	return func(s site) expr.Expr { return expr.Fill(`@ == "`+kind+`"`, s.arg("type")) }
}
