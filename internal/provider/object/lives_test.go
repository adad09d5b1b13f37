package object_test

import (
	"slices"
	"strings"
)

func calls(calls ...string) []string { return calls }

func facts(text string) []string { return strings.Split(text, " | ") }

const (
	makeVM        = "POST /nodes/pve/qemu vmid=100"
	makeContainer = "POST /nodes/pve2/lxc vmid=101 ostemplate=local:vztmpl/tiny-ct.tar.gz rootfs=local-lvm:1"
	applySDN      = "PUT /cluster/sdn"
	reload        = "PUT /nodes/pve/network"
	keeps         = `"keep_last": 1, "keep_hourly": 2, "keep_daily": 3, "keep_weekly": 4, "keep_monthly": 5, "keep_yearly": 6`
)

var lives = slices.Concat(accessLives, storageLives, jobLives, mappingLives, haLives, interfaceLives, sdnLives, firewallLives)

var accessLives = []life{{
	name: "user", id: "ops@pve", at: "/access/users/ops@pve", setup: calls("POST /access/groups groupid=a", "POST /access/groups groupid=b"),
	least: `{"user_id": "ops@pve"}`,
	more: `{"enabled": false, "expires": "2040-01-02", "groups": ["b", "a"], "first_name": "Zoë", "last_name": "O'Neil: Jr",
		"email": "ops@example.com", "comment": "one; 100%\r\ntwo\n"}`,
	facts: facts(`"enable":0 | "expire":2209075200 | "groups":["a","b"] | "firstname":"Zoë" | "email":"ops@example.com"`),
	edit:  calls("PUT /access/users/ops@pve enable=1 groups=a expire=5"), remove: calls("DELETE /access/users/ops@pve"),
}, {
	name: "group", id: "ops", at: "/access/groups/ops", least: `{"name": "ops"}`, more: `{"comment": " Operators "}`, facts: facts(`"comment":"Operators"`),
	edit: calls("PUT /access/groups/ops comment=x"), remove: calls("DELETE /access/groups/ops"),
}, {
	name: "role", id: "Watcher", at: "/access/roles/Watcher",
	least: `{"name": "Watcher", "privileges": []}`, more: `{"privileges": ["VM.Audit", "Sys.Audit"]}`, facts: facts(`{"Sys.Audit":1,"VM.Audit":1}`),
	edit: calls("PUT /access/roles/Watcher privs=VM.Clone"), remove: calls("DELETE /access/roles/Watcher"),
},
	aclLife("user_id", "user", "ops@pve", "POST /access/users userid=ops@pve"),
	aclLife("group", "group", "ops", "POST /access/groups groupid=ops"),
	aclLife("token_id", "token", "ops@pve!ci", "POST /access/users userid=ops@pve", "POST /access/users/ops@pve/token/ci"),
	{
		name: "user_token", id: "ops@pve!ci", at: "/access/users/ops@pve/token/ci", setup: calls("POST /access/users userid=ops@pve"),
		least: `{"user_id": "ops@pve", "name": "ci"}`, more: `{"privilege_separation": false, "expires": "2040-01-02T01:00:00+01:00", "comment": "CI"}`,
		facts: facts(`{"comment":"CI","expire":2209075200,"privsep":0}`),
		edit:  calls("PUT /access/users/ops@pve/token/ci privsep=1"), remove: calls("DELETE /access/users/ops@pve/token/ci"),
	}, {
		name: "pool", id: "teams/web", at: "/pools poolid=teams/web", setup: calls("POST /pools poolid=teams"),
		least: `{"name": "teams/web"}`, more: `{"comment": "Web", "storages": ["local", "data"]}`, facts: facts(`"comment":"Web" | "storage":"local" | "storage":"data"`),
		edit:   calls("PUT /pools poolid=teams/web storage=local-lvm", "PUT /pools poolid=teams/web storage=data delete=1"),
		remove: calls("PUT /pools poolid=teams/web storage=data,local delete=1", "DELETE /pools poolid=teams/web"),
	},
}

func aclLife(attribute, kind, subject string, setup ...string) life {
	put := "PUT /access/acl path=/vms/100 roles=PVEAuditor " + kind + "s=" + subject
	return life{
		name: "acl/" + kind, id: "/vms/100," + subject + ",PVEAuditor", at: "/access/acl", setup: setup,
		least: `{"path": "vms//100/", "role": "PVEAuditor", "` + attribute + `": "` + subject + `"}`, more: `{"propagate": false}`,
		facts: facts(`{"path":"/vms/100","propagate":0,"roleid":"PVEAuditor","type":"` + kind + `","ugid":"` + subject + `"}`),
		edit:  calls(put), remove: calls(put + " delete=1"),
	}
}

func storageLife(kind, least, more, content, seen string, setup ...string) life {
	return life{
		name: "storage/" + kind, id: "extra", at: "/storage/extra", setup: setup,
		least: `{"name": "extra", "` + kind + `": {` + least + `}}`,
		more:  `{"nodes": ["pve2", "pve"], "enabled": false, "content": ["` + content + `"], "` + kind + `": {` + more + `}}`,
		facts: facts(`"type":"` + kind + `" | "nodes":"pve,pve2" | "disable":1 | "content":"` + strings.ToLower(content) + `" | ` + seen),
		edit:  calls("PUT /storage/extra nodes=pve disable=0"), remove: calls("DELETE /storage/extra"),
	}
}

var storageLives = []life{
	storageLife("dir", `"path": "/srv/extra/", "snapshot_as_volume_chain": true`, keeps+`, "max_protected_backups": 2, "shared": true, "is_mountpoint": "yes",
		"create_base_path": false, "create_subdirs": false, "format": "qcow2", "preallocation": "off"`, "Backup",
		`"path":"/srv/extra" | keep-daily=3 | keep-yearly=6 | "create-subdirs":0 | "shared":1 | "snapshot-as-volume-chain":1`),
	storageLife("btrfs", `"path": "/srv/extra"`, `"no_cow": true, "keep_all": true`, "iso", `"nocow":1 | "prune-backups":"keep-all=1"`),
	storageLife("nfs", `"server": "192.0.2.2", "export": "/srv/a"`, `"mount_options": ["vers=4.2", "soft"]`, "iso", `"options":"vers=4.2,soft" | "path":"/mnt/pve/extra"`),
	storageLife("cifs", `"server": "192.0.2.2", "share": "a b", "path": "/mnt/smb"`,
		`"username": "pve", "domain": "corp", "smb_version": "3.11", "subdirectory": "/a", "password": "not-in-the-reply"`, "iso", `"smbversion":"3.11" | "subdir":"/a"`),
	storageLife("lvm", `"volume_group": "vg0", "base": "san:0.0.0.scsi-1"`, `"shared": true, "wipe_removed_volumes": true, "tagged_only": true, "snapshot_as_volume_chain": true`,
		"rootdir", `"saferemove":1 | "vgname":"vg0"`, "POST /storage storage=san type=iscsi portal=192.0.2.3 target=iqn.a content=none"),
	storageLife("lvmthin", `"volume_group": "vg0", "thin_pool": "thin"`, ``, "rootdir", `"thinpool":"thin"`),
	storageLife("zfspool", `"pool": "tank/vm", "mount_point": "/vm"`, `"sparse": true, "block_size": "16K"`, "images", `"blocksize":"16k" | "mountpoint":"/vm"`),
	storageLife("iscsi", `"portal": "192.0.2.3", "target": "iqn.2026-01.test:a"`, ``, "none", `"portal":"192.0.2.3"`),
	storageLife("rbd", ``, `"pool": "vms", "data_pool": "ec", "namespace": "a", "krbd": true, "monitors": ["192.0.2.5", "192.0.2.4"], "username": "admin"`,
		"rootdir", `"monhost":"192.0.2.4,192.0.2.5" | "data-pool":"ec"`),
	storageLife("cephfs", ``, `"fs_name": "files", "fuse": true`, "iso", `"fs-name":"files"`),
	storageLife("pbs", `"server": "192.0.2.6", "datastore": "main"`,
		`"port": 443, "namespace": "a/b", "username": "pve@pbs", "fingerprint": "`+strings.Repeat("AB:", 31)+`AB"`, "none", `"port":443 | "fingerprint":"ab:ab:`),
}

func backupLife(variant, least, more, seen string) life {
	return life{
		name: "backup_job/" + variant, id: "nightly", at: "/cluster/backup/nightly", login: asRoot, setup: calls("POST /pools poolid=web"),
		least: `{"name": "nightly", "schedule": "02:30", ` + least + `}`, more: `{"schedule": "mon..fri  21:00", "enabled": false, ` + more + `}`,
		facts: facts(`"schedule":"mon..fri 21:00" | "enabled":0 | ` + seen),
		edit:  calls("PUT /cluster/backup/nightly vmid=999 enabled=1"), remove: calls("DELETE /cluster/backup/nightly"),
	}
}

var jobLives = []life{
	backupLife("guests", `"vm_ids": [101, 100]`, keeps+`, "storage": "local", "node": "pve", "comment": "Nächtlich", "mode": "Stop", "compress": "zstd",
		"repeat_missed": true, "protected": true, "notes_template": "{{guestname}}\\n{x}", "prune": false, "notification_mode": "legacy-sendmail",
		"mail_to": ["ops@example.com", "root"], "mail_notification": "failure", "bandwidth_limit": 0, "ionice": 8, "pigz": 2, "zstd_threads": 0,
		"lock_wait": 5, "stop_wait": 6, "max_workers": 4, "pbs_entries_max": 100, "pbs_change_detection_mode": "metadata", "fleecing": true,
		"fleecing_storage": "local-lvm", "standard_excludes": false, "exclude_paths": ["/var/a b,c", "*.tmp"], "script": "/hook", "tmp_dir": "/scratch"`,
		`"vmid":"100,101" | "mode":"stop" | "exclude-path":["/var/a b,c","*.tmp"] | "keep-weekly":"4" | "max-workers":"4" | "remove":0 | "bwlimit":0`),
	backupLife("pool", `"pool": "web"`, `"keep_all": true`, `"pool":"web" | "keep-all":1`),
	backupLife("all", `"all": true`, `"exclude": [100]`, `"all":1 | "exclude":"100"`),
	{
		name: "replication_job", id: "100-0", at: "/cluster/replication/100-0",
		setup: calls("POST /storage storage=tank type=zfspool pool=tank", makeVM+" scsi0=tank:1"),
		least: `{"vm_id": 100, "target": "pve2"}`, more: `{"schedule": "*/5", "rate": 12.5, "enabled": false, "comment": "DR"}`,
		facts: facts(`"target":"pve2" | "schedule":"*/5" | "rate":12.5 | "disable":1`),
		edit:  calls("PUT /cluster/replication/100-0 rate=1"), remove: calls("DELETE /cluster/replication/100-0"),
	},
}

func mappingLife(name, kind, least, more, seen, other string) life {
	at := "/cluster/mapping/" + kind + "/thing"
	return life{
		name: name, id: "thing", at: at, least: `{"name": "thing", ` + least + `}`, more: `{"description": "A thing ✓", ` + more + `}`,
		facts: facts(`"description":"A thing  | ` + seen), edit: calls("PUT " + at + " map=" + other), remove: calls("DELETE " + at),
	}
}

var mappingLives = []life{
	mappingLife("pci_mapping", "pci", `"device": [{"node": "pve", "path": "0000:01:00", "id": "10DE:1EB8"}]`,
		`"mediated_devices": true, "live_migration": true, "device": [{"node": "pve", "path": "0000:01:00", "id": "10DE:1EB8"},
		{"node": "pve2", "path": "0000:02:00.0;0000:02:00.1", "id": "8086:1521", "subsystem_id": "8086:0001", "iommu_group": 0, "description": "a = b"}]`,
		`"mdev":1 | id=10de:1eb8,node=pve,path=0000:01:00 | iommugroup=0 | description=a = b`, "node=pve,path=0000:03:00,id=1111:2222"),
	mappingLife("usb_mapping", "usb", `"device": [{"node": "pve", "id": "0781:5581"}]`, `"device": [{"node": "pve", "id": "0781:5581", "path": "1-2"}]`,
		`id=0781:5581,node=pve,path=1-2`, "node=pve,id=1111:2222"),
	mappingLife("directory_mapping", "dir", `"directory": [{"node": "pve", "path": "/srv"}]`, `"directory": [{"node": "pve2", "path": "/srv/a b"}, {"node": "pve", "path": "/srv"}]`,
		`node=pve2,path=/srv/a b`, "node=pve,path=/tmp"),
}

var underHA = calls(makeVM, makeContainer, "POST /cluster/ha/resources sid=100 state=ignored", "POST /cluster/ha/resources sid=101 state=ignored")

var haLives = []life{{
	name: "ha_resource/vm", id: "100", at: "/cluster/ha/resources/vm:100", setup: calls(makeVM),
	least: `{"vm_id": 100}`, more: `{"max_restart": 0, "max_relocate": 3, "failback": false, "comment": "Wichtig ✓"}`,
	facts: facts(`"state":"stopped" | "max_restart":0 | "max_relocate":3 | "failback":0`),
	edit:  calls("PUT /cluster/ha/resources/vm:100 max_restart=7"), remove: calls("DELETE /cluster/ha/resources/vm:100"),
}, {
	name: "ha_resource/container", version: 8, id: "101", at: "/cluster/ha/resources/ct:101", setup: calls(makeContainer, "POST /cluster/ha/groups group=near nodes=pve2"),
	least: `{"vm_id": 101, "state": "disabled"}`, more: `{"state": "ignored", "group": "near"}`, facts: facts(`"state":"ignored" | "group":"near"`),
	edit: calls("PUT /cluster/ha/resources/ct:101 state=disabled"), remove: calls("DELETE /cluster/ha/resources/ct:101"),
}, {
	name: "ha_group", version: 8, id: "near", at: "/cluster/ha/groups/near",
	least: `{"name": "near", "nodes": {"pve": 0}}`, more: `{"nodes": {"pve": 2, "pve2": 0}, "restricted": true, "failback": false, "comment": "Near"}`,
	facts: facts(`"nodes":"pve:2,pve2" | "restricted":1 | "nofailback":1`),
	edit:  calls("PUT /cluster/ha/groups/near nodes=pve2:5"), remove: calls("DELETE /cluster/ha/groups/near"),
}, {
	name: "ha_rule/nodes", id: "near", at: "/cluster/ha/rules/near", setup: underHA,
	least: `{"name": "near", "vm_ids": [100], "node_affinity": {"nodes": {"pve": 0}}}`,
	more:  `{"vm_ids": [100, 101], "enabled": false, "comment": "Near", "node_affinity": {"nodes": {"pve": 2, "pve2": 1}, "strict": true}}`,
	facts: facts(`"resources":"ct:101,vm:100" | "nodes":"pve:2,pve2:1" | "strict":1 | "disable":1`),
	edit:  calls("PUT /cluster/ha/rules/near type=node-affinity resources=vm:100"), remove: calls("DELETE /cluster/ha/rules/near"),
}, {
	name: "ha_rule/guests", id: "apart", at: "/cluster/ha/rules/apart", setup: underHA,
	least: `{"name": "apart", "vm_ids": [100, 101], "resource_affinity": {"affinity": "positive"}}`, more: `{"resource_affinity": {"affinity": "negative"}}`,
	facts: facts(`"affinity":"negative" | "type":"resource-affinity"`),
	edit:  calls("PUT /cluster/ha/rules/apart type=resource-affinity affinity=positive"), remove: calls("DELETE /cluster/ha/rules/apart"),
}}

func interfaceLife(kind, variant, name, least, more, seen string) life {
	at := "/nodes/pve/network/" + name
	return life{
		name: kind + variant, id: "pve/" + name, at: at, least: `{"node": "pve", "name": "` + name + `"` + least + `}`,
		more: `{"ipv4": "198.51.100.2/24", "gateway4": "198.51.100.1", "ipv6": "FD00:0::2/64", "gateway6": "fd00::1", "mtu": 1400,
			"autostart": false, "comment": "one\r\ntwo\n"` + more + `}`,
		facts: facts(`"cidr":"198.51.100.2/24" | "cidr6":"fd00::2/64" | "gateway6":"fd00::1" | "mtu":"1400" | "comments":"one\ntwo\n" | ` + seen),
		edit:  calls("PUT "+at+" type="+kind+" mtu=1300 cidr=198.51.100.9/24", reload), remove: calls("DELETE "+at, reload),
	}
}

var interfaceLives = []life{
	interfaceLife("bridge", "", "vmbr7", ``, `, "ports": ["eno3", "eno2"], "vlan_aware": true, "vlan_ids": ["10", "100-199"]`,
		`"bridge_ports":"eno2 eno3" | "bridge_vlan_aware":1 | "bridge_vids":"10 100-199"`),
	interfaceLife("bond", "/failover", "bond0", `, "ports": ["eno2", "eno3"]`, `, "mode": "active-backup", "primary": "eno3"`, `"slaves":"eno2 eno3" | "bond-primary":"eno3"`),
	interfaceLife("bond", "/lacp", "bond0", `, "ports": ["eno2"]`, `, "mode": "802.3ad", "hash_policy": "layer3+4"`, `"bond_xmit_hash_policy":"layer3+4"`),
	interfaceLife("vlan", "/dotted", "eno2.20", ``, ``, `"vlan-id":"20" | "vlan-raw-device":"eno2"`),
	interfaceLife("vlan", "/named", "storage", `, "parent": "eno2", "tag": 20`, `, "parent": "eno3", "tag": 30`, `"vlan-id":"30" | "vlan-raw-device":"eno3"`),
}

func zoneLife(kind, variant, least, more, seen string, setup ...string) life {
	const at = "/cluster/sdn/zones/lab"
	return life{
		name: "sdn_zone/" + kind + variant, id: "lab", at: at + " running=1", setup: setup,
		least: `{"name": "lab", "` + kind + `": {` + least + `}}`, more: `{"nodes": ["pve"], "mtu": 1450, "ipam": "pve", "` + kind + `": {` + more + `}}`,
		facts: facts(`"type":"` + kind + `" | "nodes":"pve" | "mtu":1450 | ` + seen),
		edit:  calls("PUT "+at+" mtu=1300", applySDN), remove: calls("DELETE "+at, applySDN),
	}
}

func controllerLife(kind, least, more, seen, edit string) life {
	const at = "/cluster/sdn/controllers/ctl"
	return life{
		name: "sdn_controller/" + kind, id: "ctl", at: at + " running=1", least: `{"name": "ctl", "` + kind + `": {` + least + `}}`, more: `{"` + kind + `": {` + more + `}}`,
		facts: facts(seen), edit: calls("PUT "+at+" "+edit, applySDN), remove: calls("DELETE "+at, applySDN),
	}
}

func vnetLife(variant string, version int) life {
	const at = "/cluster/sdn/vnets/web"
	return life{
		name: "sdn_vnet/" + variant, version: version, id: "web", at: at + " running=1", setup: calls("POST /cluster/sdn/zones zone=lab type=vlan bridge=vmbr0", applySDN),
		least: `{"name": "web", "zone": "lab", "tag": 120}`, more: `{"tag": 121, "alias": "Web (front)", "vlan_aware": true, "isolate_ports": true}`,
		facts: facts(`"tag":121 | "alias":"Web (front)" | "vlanaware":1 | "isolate-ports":1`),
		edit:  calls("PUT "+at+" tag=5", applySDN), remove: calls("DELETE "+at, applySDN),
	}
}

const subnetAt = "/cluster/sdn/vnets/web/subnets/lab-10.20.0.0-24"

var sdnLives = []life{
	zoneLife("simple", "", ``, `"dhcp": "dnsmasq"`, `"dhcp":"dnsmasq"`),
	zoneLife("vlan", "", `"bridge": "vmbr0"`, `"bridge": "vmbr1", "mac_learning": false`, `"bridge":"vmbr1" | "bridge-disable-mac-learning":1`),
	zoneLife("qinq", "", `"bridge": "vmbr0", "tag": 20`, `"protocol": "802.1AD"`, `"vlan-protocol":"802.1ad" | "tag":20`),
	zoneLife("vxlan", "", `"peers": ["192.0.2.10"]`, `"peers": ["192.0.2.11", "192.0.2.10"], "port": 4790`, `"peers":"192.0.2.10,192.0.2.11" | "vxlan-port":4790`),
	zoneLife("vxlan", "-fabric", `"fabric": "core"`, ``, `"fabric":"core"`),
	zoneLife("evpn", "", `"controller": "ctl", "vrf_vxlan": 1000`, `"mac": "bc-24-11-00-00-01", "exit_nodes": ["pve", "pve2"], "primary_exit_node": "pve",
		"exit_nodes_local_routing": true, "advertise_subnets": true, "arp_nd_suppression": false, "import_route_targets": ["65000:1"]`,
		`"exitnodes":"pve,pve2" | "disable-arp-nd-suppression":1 | "rt-import":"65000:1"`, "POST /cluster/sdn/controllers controller=ctl type=evpn asn=65000 peers=192.0.2.10", applySDN),
	controllerLife("evpn", `"asn": 65000, "peers": ["192.0.2.10"]`, `"asn": 4200000000`, `"asn":4200000000`, "asn=1"),
	controllerLife("evpn", `"asn": 65000, "fabric": "core"`, `"asn": 65001`, `"fabric":"core"`, "asn=1"),
	controllerLife("bgp", `"node": "pve", "asn": 65000, "peers": ["192.0.2.1"]`, `"ebgp": true, "ebgp_multihop": 3, "multipath_as_path_relax": true, "loopback": "dummy0"`,
		`"ebgp-multihop":3 | "bgp-multipath-as-path-relax":1`, "asn=1"),
	controllerLife("isis", `"node": "pve", "domain": "lab", "net": "49.0001.1921.6800.2001.00", "interfaces": ["eno2"]`, `"interfaces": ["eno3", "eno2"]`,
		`"isis-ifaces":"eno2,eno3"`, "isis-domain=other"),
	vnetLife("with-lock", 9), vnetLife("without-lock", 8),
	{
		name: "sdn_subnet", id: "web/10.20.0.0/24", at: subnetAt + " running=1",
		setup: calls("POST /cluster/sdn/zones zone=lab type=simple ipam=pve", "POST /cluster/sdn/vnets vnet=web zone=lab", applySDN),
		least: `{"vnet": "web", "cidr": "10.20.0.0/24"}`,
		more: `{"gateway": "10.20.0.1", "snat": true, "dns_zone_prefix": "web", "dhcp_dns_server": "10.20.0.2",
			"dhcp_range": [{"start": "10.20.0.50", "end": "10.20.0.59"}, {"start": "10.20.0.100", "end": "10.20.0.199"}]}`,
		facts: facts(`"gateway":"10.20.0.1" | "snat":1 | {"end-address":"10.20.0.59","start-address":"10.20.0.50"}`),
		edit:  calls("PUT "+subnetAt+" delete=dhcp-range", applySDN), remove: calls("DELETE "+subnetAt, applySDN),
	},
}

// firewallOf is one firewall: what names it in a configuration and in an id, and its API path.
type firewallOf struct{ owner, id, path string }

var (
	ofCluster   = firewallOf{``, "cluster", "/cluster/firewall"}
	ofNode      = firewallOf{`"node": "pve2", `, "node/pve2", "/nodes/pve2/firewall"}
	ofVM        = firewallOf{`"vm_id": 100, `, "guest/100", "/nodes/pve/qemu/100/firewall"}
	ofContainer = firewallOf{`"vm_id": 101, `, "guest/101", "/nodes/pve2/lxc/101/firewall"}
)

func (f firewallOf) life(kind, least, more, at, seen string) life {
	return life{
		name: kind + "/" + f.id, id: f.id, setup: calls(makeVM, makeContainer), at: strings.ReplaceAll(at, "~", f.path), facts: facts(seen),
		least: `{` + strings.TrimSuffix(f.owner+least, ", ") + `}`, more: `{` + more + `}`,
	}
}

func (f firewallOf) options(more, seen, edit string) life {
	l := f.life("firewall_options", ``, more, "~/options", seen)
	l.edit = calls("PUT " + l.at + " " + edit)
	return l
}

const someRules = `"rule": [
	{"direction": "IN", "action": "accept", "macro": "ssh", "source": "10.0.0.0/8, 192.0.2.7", "log": "info", "comment": "SSH, from inside"},
	{"direction": "in", "action": "ACCEPT", "protocol": "TCP", "destination_port": "80,443", "source_port": "1024:65535", "destination": "10.0.0.5-10.0.0.9"},
	{"direction": "in", "action": "ACCEPT", "protocol": "icmp", "icmp_type": "echo-request", "enabled": false},
	{"direction": "out", "action": "DROP"}`

const seenRules = `"macro":"SSH","pos":0,"source":"10.0.0.0/8,192.0.2.7" | "dport":"80,443","enable":1 | "enable":0,"icmp-type":"echo-request" | {"action":"DROP","enable":1,"pos":3,"type":"out"}`

func (f firewallOf) rules() life {
	l := f.life("firewall_rules", ``, someRules+`, {"group": "Web", "interface": "net0"}]`, "~/rules", seenRules+` | {"action":"web","enable":1,"iface":"net0","pos":4,"type":"group"}`)
	l.edit = calls("PUT "+l.at+"/0 moveto=3", "POST "+l.at+" type=in action=ACCEPT enable=1", "PUT "+l.at+"/1 enable=0")
	l.remove = slices.Repeat(calls("DELETE "+l.at+"/0"), 5)
	return l
}

func (f firewallOf) ipset() life {
	l := f.life("firewall_ipset", `"name": "Office"`,
		`"comment": "Ours", "entry": [{"cidr": "10.0.0.0/8", "comment": "All"}, {"cidr": "10.0.0.7/32", "no_match": true}, {"cidr": "2001:DB8::/32"}, {"cidr": "dc/gw"}]`,
		"~/ipset & ~/ipset/office", `{"comment":"Ours","name":"office"} | {"cidr":"10.0.0.7","nomatch":1} | {"cidr":"2001:db8::/32"} | {"cidr":"dc/gw"}`)
	set := f.path + "/ipset/office"
	l.id, l.setup = f.id+"/office", append(l.setup, "POST /cluster/firewall/aliases name=gw cidr=192.0.2.1")
	l.edit, l.remove = calls("POST "+set+" cidr=192.0.2.0/24", "PUT "+set+"/10.0.0.7 nomatch=0", "DELETE "+set+"/dc/gw"), calls("DELETE "+set+" force=1")
	return l
}

func (f firewallOf) alias() life {
	l := f.life("firewall_alias", `"name": "Gateway", "cidr": "192.0.2.1/32"`, `"cidr": "2001:DB8::/32", "comment": "Way out"`,
		"~/aliases/gateway", `"cidr":"2001:db8::/32","comment":"Way out"`)
	l.id, l.edit, l.remove = f.id+"/Gateway", calls("PUT "+l.at+" cidr=10.0.0.1"), calls("DELETE "+l.at)
	return l
}

var firewallLives = []life{
	ofCluster.options(`"policy_in": "reject", "policy_out": "DROP", "policy_forward": "DROP", "ebtables": false, "log_rate_limit": false, "log_rate": "5/minute", "log_burst": 9`,
		`"policy_in":"REJECT" | "ebtables":0 | enable=0 | rate=5/minute | burst=9`, "policy_in=ACCEPT"),
	ofNode.options(`"enabled": false, "ndp": false, "log_level_in": "info", "log_level_out": "err", "log_level_forward": "debug", "smurf_filter": false,
		"smurf_log_level": "info", "tcp_flags_filter": true, "tcp_flags_log_level": "info", "nftables": true, "syn_flood_protection": true, "syn_flood_rate": 10,
		"syn_flood_burst": 20, "conntrack_max": 500000, "conntrack_established_timeout": 8000, "conntrack_syn_timeout": 30, "conntrack_allow_invalid": true,
		"conntrack_helpers": ["ftp", "sip"], "log_conntrack": true`, `"enable":0 | "nosmurfs":0 | "nf_conntrack_helpers":"ftp,sip"`, "enable=1"),
	ofVM.options(`"enabled": true, "dhcp": true, "router_advertisement": true, "mac_filter": false, "ip_filter": true, "policy_in": "ACCEPT"`,
		`"enable":1 | "radv":1 | "macfilter":0 | "ipfilter":1`, "enable=0"),
	ofCluster.rules(), ofNode.rules(), ofContainer.rules(),
	ofCluster.ipset(), ofVM.ipset(), ofCluster.alias(), ofContainer.alias(),
	{
		name: "firewall_group", id: "web", at: "/cluster/firewall/groups & /cluster/firewall/groups/web",
		least: `{"name": "Web"}`, more: `{"comment": "Servers", ` + someRules + `]}`, facts: facts(`{"comment":"Servers","group":"web"} | ` + seenRules),
		edit:   calls("DELETE /cluster/firewall/groups/web/1", "POST /cluster/firewall/groups group=web rename=web comment=x"),
		remove: append(slices.Repeat(calls("DELETE /cluster/firewall/groups/web/0"), 4), "DELETE /cluster/firewall/groups/web"),
	},
}
