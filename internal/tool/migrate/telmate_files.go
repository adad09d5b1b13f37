package migrate

import (
	"strings"

	"terraform.local/pve/proxmox/internal/tool/migrate/expr"
)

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
