package node_test

import (
	"testing"

	"terraform.local/pve/proxmox/internal/area/areatest"
	"terraform.local/pve/proxmox/internal/area/node"
)

func TestLives(t *testing.T) {
	areatest.RunObjects(t, node.Area(), lives)
}

func TestAnotherProvidersStateIsTakenOverWithoutAWrite(t *testing.T) {
	areatest.RunMoves(t, node.Area(), lives, []areatest.Move{
		{Life: "node_dns", From: "proxmox_virtual_environment_dns", State: `"id": "pve2_dns", "node_name": "pve2", "domain": "lab.test", "servers": ["192.0.2.53"]`},
		{Life: "node_time", From: "proxmox_virtual_environment_time", State: `"id": "pve2_time", "node_name": "pve2", "time_zone": "America/Port-au-Prince"`},
		{Life: "node_hosts", From: "proxmox_virtual_environment_hosts", State: `"id": "pve2_hosts", "node_name": "pve2", "entry": [{"address": "127.0.0.1", "hostnames": ["localhost"]}]`},
		{Life: "node_options", From: "proxmox_node_config", State: `"id": "pve2", "node_name": "pve2", "description": "Rack 4"`},
		{Life: "apt_repository/enterprise", From: "proxmox_apt_standard_repository", State: `"id": "apt_standard_repository_pve2_enterprise", "node": "pve2", "handle": "enterprise",
			"name": "Enterprise", "description": "Stable.", "file_path": "/etc/apt/sources.list.d/pve-enterprise.sources", "index": 0, "status": 0`},
		{Life: "apt_repository/enterprise", From: "proxmox_apt_repository", State: `"id": "apt_repository_pve2_etc_apt_sources_list_d_pve_enterprise_sources_0", "node": "pve2",
			"file_path": "/etc/apt/sources.list.d/pve-enterprise.sources", "file_type": "sources", "index": 0, "enabled": false, "comment": null,
			"package_types": ["deb"], "uris": ["https://enterprise.proxmox.com/debian/pve"], "suites": ["trixie"], "components": ["pve-enterprise"]`},
		{Life: "apt_repository/source", From: "proxmox_virtual_environment_apt_repository", State: `"id": "apt_repository_pve2_etc_apt_sources_list_1", "node": "pve2",
			"file_path": "/etc/apt/sources.list", "file_type": "list", "index": 1, "enabled": false, "comment": null,
			"package_types": ["deb"], "uris": ["http://deb.debian.org/debian/"], "suites": ["bookworm-updates"], "components": ["main", "contrib"]`},
	})
}

func TestEveryKeyOfProxmoxHasAnAttributeOrAReason(t *testing.T) {
	areatest.RunKeys(t, node.Area(), areatest.Reasons{
		"node_dns":       {"dns[123]": "are the servers"},
		"node_hosts":     {"data": "is made of the entries"},
		"node_options":   {"acme.*": "belong to the certificate"},
		"apt_repository": {"path|index": "are looked up before each write"},
	}, "node_dns.servers", "node_hosts.entry")
}

const (
	localEntry = `{"address": "127.0.0.1", "hostnames": ["localhost.localdomain", "localhost"]}`
	ownEntry   = `{"address": "192.0.2.11", "hostnames": ["pve2.example.test", "pve2"]}`
	aptPath    = "/nodes/pve2/apt/repositories"
)

var lives = []areatest.Life{
	{
		Name: "node_dns", ID: "pve2", Node: "pve2", At: "/nodes/pve2/dns", Stays: true,
		Least: `{"node": "pve2", "domain": "example.test", "servers": []}`, More: `{"domain": "lab.test", "servers": ["192.0.2.53", "2001:DB8:0::53", "192.0.2.1"]}`,
		Facts: areatest.Facts(`"search":"lab.test" | "dns1":"192.0.2.53" | "dns2":"2001:db8::53" | "dns3":"192.0.2.1"`),
		Edit:  areatest.Calls("PUT /nodes/pve2/dns search=lab.test dns1=192.0.2.1"),
	},
	{
		Name: "node_time", ID: "pve2", Node: "pve2", At: "/nodes/pve2/time", Stays: true,
		Least: `{"node": "pve2", "time_zone": "Europe/Vienna"}`, More: `{"time_zone": "america/port-au-prince"}`,
		Facts: areatest.Facts(`"timezone":"America/Port-au-Prince"`), Edit: areatest.Calls("PUT /nodes/pve2/time timezone=UTC"),
	},
	{
		Name: "node_hosts", ID: "pve2", Node: "pve2", At: "/nodes/pve2/hosts", Stays: true,
		Least: `{"node": "pve2", "entry": [` + localEntry + `, ` + ownEntry + `]}`,
		More:  `{"entry": [` + localEntry + `, {"address": "2001:DB8::2", "hostnames": ["nas"]}, ` + ownEntry + `]}`,
		Facts: areatest.Facts(`localhost\n2001:db8::2 nas\n192.0.2.11 pve2.example.test pve2\n"`), Edit: areatest.Calls("POST /nodes/pve2/hosts data="),
	},
	{
		Name: "node_options", ID: "pve2", Node: "pve2", At: "/nodes/pve2/config", Setup: areatest.Calls("PUT /nodes/pve2/config acmedomain0=pve2.example.test"),
		Least: `{"node": "pve2"}`,
		More: `{"description": "Rack 4\nZürich", "start_on_boot_delay": 30, "ballooning_target": 0, "wake_on_lan_mac": "bc-24-11-00-00-01", "wake_on_lan_interface": "vmbr0",
			"wake_on_lan_broadcast": "192.0.2.255", "latitude": 0, "longitude": 16.5, "location_name": "Wien"}`,
		Facts: areatest.Facts(`"acmedomain0":"pve2.example.test" | "startall-onboot-delay":"30" | "ballooning-target":"0" | "wakeonlan":"BC:24:11:00:00:01,bind-interface=vmbr0,broadcast-address=192.0.2.255" | "location":"latitude=0,longitude=16.5,name=Wien"`),
		Edit:  areatest.Calls("PUT /nodes/pve2/config delete=wakeonlan ballooning-target=50"),
	},
	{
		Name: "apt_repository/enterprise", ID: "pve2/enterprise", Node: "pve2", At: aptPath, Restores: true,
		Least: `{"node": "pve2", "handle": "Enterprise"}`, More: `{"enabled": false}`,
		Facts: areatest.Facts(`"name":"Enterprise","status":0`), Edit: areatest.Calls("PUT " + aptPath + " handle=enterprise"),
	},
	{
		Name: "apt_repository/source", Version: 8, ID: "pve2/http://deb.debian.org/debian bookworm-updates", At: aptPath, Restores: true,
		Least: `{"node": "pve2", "source": "deb http://deb.debian.org/debian/  bookworm-updates"}`, More: `{"enabled": false}`,
		Facts: areatest.Facts(`"Enabled":0,"FileType":"list","Suites":["bookworm-updates"] | "Enabled":1,"FileType":"list","Suites":["bookworm"]`),
		Edit:  areatest.Calls("POST " + aptPath + " path=/etc/apt/sources.list index=1 enabled=1"),
	},
	{
		Name: "subscription", ID: "pve2", Node: "pve2", At: "/nodes/pve2/subscription",
		Least: `{"node": "pve2", "key": "pve1c-0123456789"}`, More: `{"key": " PVE2S-ABCDEF0123\n"}`, Facts: areatest.Facts(`"key":"pve2s-abcdef0123" | "status":"active"`),
		Edit: areatest.Calls("PUT /nodes/pve2/subscription key=pve4b-0123456789"), Remove: areatest.Calls("DELETE /nodes/pve2/subscription"),
	},
}
