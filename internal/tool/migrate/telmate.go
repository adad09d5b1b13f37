package migrate

import (
	"regexp"
	"strings"

	"terraform.local/pve/proxmox/internal/tool/migrate/expr"
)

func telmate() *peer {
	return &peer{
		name: "Telmate", source: "telmate/proxmox", covers: "2.6 to 3.0",
		mentioned: regexp.MustCompile(`(?i)telmate/proxmox|proxmox_vm_qemu|proxmox_lxc|\bpm_api_url`),
		owns:      regexp.MustCompile(`^pm_|^proxmox_(vm_qemu|lxc|lxc_guest|lxc_disk|storage_iso|cloud_init_disk|ha_groups)$`),
		mappings: map[string][]*mapping{
			"provider": {telmateProvider()},
			"resource": {telmateVM(), telmateLXC(), telmateLXCGuest(), telmateISO(), telmateCloudInitDisk(), telmatePool()},
		},
		advice: map[string]string{
			"lxc_disk": "to switch it, name its slot in the container's mounts and take it out of state with `state rm`",
		},
	}
}

func telmateProvider() *mapping {
	return &mapping{from: "proxmox", to: "proxmox", rules: list(
		arg("pm_api_url", "endpoint"), arg("pm_user", "username"), arg("pm_password", "password"), arg("pm_otp", "otp"),
		arg("pm_tls_insecure", "insecure"),
		arg("pm_api_token_id", "api_token").by(tokenPart("pm_api_token_secret")),
		arg("pm_api_token_secret", "api_token").by(tokenPart("pm_api_token_id")),
		arg("pm_http_headers", "headers").converted(`{ for pair in regexall("([^,]+),([^,]*)", @) : trimspace(pair[0]) => trimspace(pair[1]) }`, ""),
		obsolete("pm_parallel", "requests are limited for each node; see max_requests"),
		obsolete("pm_timeout", "each guest has a timeouts block"),
		obsolete("pm_debug pm_log_enable pm_log_file pm_log_levels", "use TF_LOG_PROVIDER and TF_LOG_PATH"),
		obsolete("pm_minimum_permission_check pm_minimum_permission_list", "pvetf doctor checks privileges"),
		obsolete("pm_dangerously_ignore_unknown_attributes", "options that the provider does not know are left alone"),
		unmatched("pm_proxy_server", "set HTTPS_PROXY in the environment"),
	), after: func(s site) {
		if !s.has("pm_tls_insecure") && !s.version.within("3.0.1-rc6", "") {
			s.note("the node's certificate is now verified, which Telmate before 3.0.1-rc6 did not do; if it is self-signed, set ca_certificate or fingerprint")
		}
	}}
}

// tokenPart joins the token's id and secret, where the first of them stands.
func tokenPart(other string) func(site) {
	return func(s site) {
		id, secret := s.arg("pm_api_token_id"), s.arg("pm_api_token_secret")
		switch {
		case !s.has(other):
			s.unconverted("is half of a token; set api_token to \"ID=SECRET\", or both PM_API_TOKEN_ID and PM_API_TOKEN_SECRET in the environment")
		case !s.wrote("api_token"):
			s.only(s.facts.isSet(id)).only(s.facts.isNotNull(secret)).set("api_token", expr.Join(id, `"="`, secret))
		}
	}
}

func telmatePool() *mapping {
	return &mapping{from: "proxmox_pool", to: "proxmox_pool", rules: list(
		obsolete("timeouts", "a pool is made at once"),
		arg("poolid", "name"), keep("comment").or(`"Managed by Terraform."`).since("3.0.1-rc6"), output("id", `"pools/${@.name}"`),
	)}
}

func telmateISO() *mapping {
	return &mapping{from: "proxmox_storage_iso", to: "proxmox_file", rules: list(
		same("storage url"), checksum(), obsolete("timeouts", "a transfer has no time limit"),
		arg("pve_node", "node"), arg("filename", "name"), fileID(), arg("", "content_type").or(`"iso"`),
	)}
}

func telmateCloudInitDisk() *mapping {
	parts := "user_data meta_data vendor_data network_config"
	return &mapping{from: "proxmox_cloud_init_disk", to: "proxmox_file", rules: list(
		same("storage"),
		arg("pve_node", "node"), fileID(), output("sha256", "@.revision"), output("size", "@.size_bytes"),
		keep("name").reads(`regex("^tf-ci-(.*)[.]iso$", @.name)[0]`).by(func(s site) { s.set("name", expr.Join(`"tf-ci-"`, s.item.value, `".iso"`)) }),
		each(parts, func(name string) *rule {
			file := strings.ReplaceAll(name, "_", "-")
			return arg(name, "").reads(`@.cloud_init_files["`+file+`"]`).by(func(s site) { s.setEntry("cloud_init_files", file, s.item.value) }, "cloud_init_files")
		}),
	)}
}
