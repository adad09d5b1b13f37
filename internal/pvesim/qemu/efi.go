package qemu

import (
	"strings"

	"terraform.local/pve/proxmox/internal/pvesim/core"
	"terraform.local/pve/proxmox/internal/pvesim/guest"
)

// allCertificates is the value of ms-cert on an EFI disk that has all of Microsoft's certificates of 2023.
const allCertificates = "2023k"

// enrollCertificates acts on the pending change of an EFI disk that keeps its volume and asks for other certificates.
func (v vm) enrollCertificates() {
	const key = "efidisk0"
	if !v.Config.Has(key) || !v.Pending.Has(key) {
		return
	}
	old, disk := v.Disk(key), guest.ReadDisk(key, v.Pending[key])
	asked := disk.Options["ms-cert"]
	if old.Volume != disk.Volume || asked == old.Options["ms-cert"] || !strings.HasPrefix(asked, "2023") {
		return
	}
	if delete(disk.Options, "ms-cert"); disk.Options.Bool("pre-enrolled-keys") {
		v.Logf("efidisk0: enrolling Microsoft UEFI CA 2023")
		disk.Options["ms-cert"] = allCertificates
	}
	v.Pending[key] = disk.String()
}

func (v vm) warnOfOldCertificates() {
	if v.Version < core.PVE9 || v.Config["bios"] != "ovmf" || !v.Config.Has("efidisk0") {
		return
	}
	if options := v.Disk("efidisk0").Options; options.Bool("pre-enrolled-keys") && options["ms-cert"] != allCertificates {
		v.Warnf("EFI disk without 'ms-cert=2023k' option")
	}
}
