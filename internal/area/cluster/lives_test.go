package cluster_test

import (
	"testing"

	"terraform.local/pve/proxmox/internal/area/areatest"
	"terraform.local/pve/proxmox/internal/area/cluster"
)

func TestLives(t *testing.T) {
	areatest.RunObjects(t, cluster.Area(), lives)
}

func TestAnotherProvidersStateIsTakenOverWithoutAWrite(t *testing.T) {
	const state = `"id": "cluster", "language": "pt_BR", "http_proxy": "http://me:secret@proxy.test:3128", "next_id": {"lower": 1000, "upper": 2000}, "notify": null`
	areatest.RunMoves(t, cluster.Area(), lives, []areatest.Move{
		{Life: "cluster_options", From: "proxmox_cluster_options", State: state}, {Life: "cluster_options", From: "proxmox_virtual_environment_cluster_options", State: state},
	})
}

func TestEveryKeyOfProxmoxHasAnAttributeOrAReason(t *testing.T) {
	areatest.RunKeys(t, cluster.Area(), areatest.Reasons{
		"cluster_options": {"migration_unsecure": "is the old form of migration.type", `notify\.(fencing|replication|target-.*)`: "are stored, and have no effect"},
		"cpu_model":       {"cputype": "is the name"},
	}, "cluster_options.http_proxy_password_wo")
}

var lives = []areatest.Life{
	{
		Name: "cluster_options", ID: "cluster", At: "/cluster/options", Least: `{}`,
		More: `{"description": "Lab\r\nZürich", "language": "PT_br", "keyboard": "de", "console": "xtermjs", "email_from": "pve@example.test", "notify_package_updates": "never",
			"mac_prefix": "bc:24:11:a", "max_workers": 3, "next_id_lower": 1000, "next_id_upper": 2000, "http_proxy": "http://me@proxy.test:3128", "http_proxy_password": "p@ss:w/rd!",
			"bandwidth_limit_default": 0, "bandwidth_limit_clone": 1, "bandwidth_limit_migration": 2, "bandwidth_limit_move": 3, "bandwidth_limit_restore": 4,
			"migration_type": "insecure", "migration_network": "10.1.0.0/24", "replication_type": "secure", "replication_network": "10.2.0.0/24",
			"ha_shutdown_policy": "migrate", "fencing": "both", "crs_ha": "dynamic", "crs_ha_rebalance_on_start": true, "crs_ha_auto_rebalance": true,
			"crs_ha_auto_rebalance_threshold": 12.5, "crs_ha_auto_rebalance_hold_duration": 0, "crs_ha_auto_rebalance_margin": 5, "crs_ha_auto_rebalance_method": "topsis",
			"tag_shape": "full", "tag_ordering": "config", "tag_case_sensitive": true, "tag_colors": {"web": "#00FF00", "db": "ff0000:ffffff"},
			"registered_tags": ["prod", "audit"], "user_tag_access": "list", "user_tags": ["blue", "green"], "consent_text": "Hi",
			"webauthn_rp": "Lab", "webauthn_id": "example.test", "webauthn_origin": "https://example.test", "webauthn_allow_subdomains": false,
			"u2f_appid": "https://example.test", "u2f_origin": "https://example.test", "latitude": 0, "longitude": 16.5, "location_name": "Wien"}`,
		Facts: areatest.Facts(`"language":"pt_BR" | "mac_prefix":"BC:24:11:A" | "http_proxy":"http://me:p%40ss%3Aw%2Frd!@proxy.test:3128" | "consent-text":"SGk=" | ` +
			`"color-map":"db:ff0000:ffffff;web:00ff00" | "user-allow-list":["blue","green"] | "migration":{"network":"10.1.0.0/24","type":"insecure"} | "lower":"1000"`),
		Edit: areatest.Calls("PUT /cluster/options delete=crs migration=secure http_proxy=http://me:other@proxy.test:3128"),
	},
	{
		Name: "cpu_model", ID: "custom-lab", At: "/cluster/qemu/custom-cpu-models/lab", Least: `{"name": "lab", "base_model": "qemu64"}`,
		More:  `{"base_model": "epyc-rome", "flags": ["-hypervisor", "+AVX2"], "hidden": true, "hv_vendor_id": "lab", "phys_bits": "host", "guest_phys_bits": 39, "level": 30}`,
		Facts: areatest.Facts(`"reported-model":"EPYC-Rome" | "flags":"+avx2;-hypervisor" | "level":30`),
		Edit:  areatest.Calls("PUT /cluster/qemu/custom-cpu-models/lab delete=flags reported-model=host"), Remove: areatest.Calls("DELETE /cluster/qemu/custom-cpu-models/lab"),
	},
}
