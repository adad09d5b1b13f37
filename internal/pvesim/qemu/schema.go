package qemu

import (
	"slices"
	"strings"
	"sync"

	"terraform.local/pve/proxmox/internal/pvesim/api"
	"terraform.local/pve/proxmox/internal/pvesim/core"
	"terraform.local/pve/proxmox/internal/pvesim/guest"
)

const (
	uuidPattern   = `[a-fA-F0-9]{8}(?:-[a-fA-F0-9]{4}){3}-[a-fA-F0-9]{12}`
	rangesPattern = `\d+(?:-\d+)?(?:;\d+(?:-\d+)?)*`
	pciAddress    = `(?:[a-f0-9]{4,}:)?[a-f0-9]{2}:[a-f0-9]{2}(?:\.[a-f0-9])?`
	nicModels     = "e1000 e1000-82540em e1000-82544gc e1000-82545em e1000e i82551 i82557b i82559er ne2k_isa ne2k_pci pcnet rtl8139 virtio vmxnet3"
	cloudInitKeys = "cicustom cipassword citype ciuser ciupgrade nameserver searchdomain sshkeys"
)

var (
	flag      = api.Bool()
	text      = api.String()
	choice    = guest.Choice
	mappingID = text.Format(api.ConfigID)
	pciID     = text.Pattern(`0x[0-9a-fA-F]{4}`)
	base64    = text.Pattern(`[A-Za-z0-9+/]+={0,2}`)
	snippet   = text.Format(api.VolumeID)

	agentKeys = api.Schema{
		"enabled": flag.DefaultKey(), "fstrim_cloned_disks": flag, "type": choice("virtio isa"),
		"freeze-fs": flag, "freeze-fs-on-backup": api.Alias("freeze-fs"), "guest-fsfreeze": api.Alias("freeze-fs"),
	}
	bootKeys    = api.Schema{"legacy": text.Pattern(`[acdn]{1,4}`).DefaultKey(), "order": text.List(checkBootDevice)}
	machineKeys = api.Schema{
		"type": text.DefaultKey().MaxLen(40).Pattern(
			`(pc|pc(-i440fx)?-\d+(\.\d+)+(\+pve\d+)?(\.pxe)?|q35|pc-q35-\d+(\.\d+)+(\+pve\d+)?(\.pxe)?|virt(?:-\d+(\.\d+)+)?(\+pve\d+)?)`),
		"viommu": choice("intel virtio"), "aw-bits": api.Number().Range(32, 64), "enable-s3": flag, "enable-s4": flag,
	}
	smbiosKeys = api.Schema{
		"uuid": text.Pattern(uuidPattern), "base64": flag,
		"family": base64, "manufacturer": base64, "product": base64, "serial": base64, "sku": base64, "version": base64,
	}
	ipconfigKeys = api.Schema{
		"ip": text.Format(api.IPv4Config), "gw": text.Format(api.IPv4).Requires("ip"),
		"ip6": text.Format(api.IPv6Config), "gw6": text.Format(api.IPv6).Requires("ip6"),
	}
	pciKeys = api.Schema{
		"host": text.Pattern(pciAddress + `(;` + pciAddress + `)*`).DefaultKey(), "mapping": mappingID, "driver": choice("vfio keep"),
		"rombar": flag, "romfile": text.Pattern(`[^,;]+`), "pcie": flag, "x-vga": flag, "legacy-igd": flag, "mdev": text.Pattern(`[^/.:]+`),
		"vendor-id": pciID, "device-id": pciID, "sub-vendor-id": pciID, "sub-device-id": pciID,
	}
	usbKeys = api.Schema{
		"host":    text.Pattern(`((0x)?[0-9A-Fa-f]{4}:(0x)?[0-9A-Fa-f]{4}|\d+-\d+(\.\d+)*|(?i:spice))`).DefaultKey(),
		"mapping": mappingID, "usb3": flag,
	}
	nicKeys = func() api.Schema {
		keys := api.Schema{
			"model": choice(nicModels).DefaultKey().Required(), "macaddr": text.Format(api.MACAddress), "bridge": text.Format(api.BridgeID),
			"firewall": flag, "host-tunnel": flag, "link_down": flag, "mtu": api.Int().Range(1, 65520), "queues": api.Int().Range(0, 64),
			"rate": api.Number().Min(0), "tag": api.Int().Range(1, 4094), "trunks": text.Pattern(rangesPattern),
		}
		for model := range strings.FieldsSeq(nicModels) {
			keys[model] = api.KeyAlias("model", "macaddr")
		}
		return keys
	}()
)

func plainOptions() api.Schema {
	return api.Schema{
		"acpi": flag, "autostart": flag, "ciupgrade": flag, "freeze": flag, "keephugepages": flag, "kvm": flag, "localtime": flag,
		"numa": flag, "reboot": flag, "tablet": flag, "tdf": flag, "allow-ksm": flag,
		"args": text, "cipassword": text, "ciuser": text, "searchdomain": text,
		"affinity": text.Format(api.Matching(`\s*\d+(-\d+)?\s*(,\s*\d+(-\d+)?\s*)*`, "unable to parse cpuset option")),
		"arch":     choice("x86_64 aarch64"), "bios": choice("seabios ovmf"), "citype": choice("configdrive2 nocloud opennebula"),
		"balloon": api.Int().Min(0), "cores": api.Int().Min(1), "sockets": api.Int().Min(1), "smp": api.Int().Min(1), "vcpus": api.Int().Min(1),
		"cpulimit": api.Number().Range(0, 128), "cpuunits": api.Int().Range(1, 262144), "shares": api.Int().Range(0, 50000),
		"bootdisk":  text.Format(api.Satisfying(isDrive, "invalid boot disk '%s'")).Pattern(`(ide|sata|scsi|virtio)\d+`),
		"hotplug":   text.Format(checkHotplug),
		"hugepages": choice("any 2 1024"),
		"keyboard":  choice("de de-ch da en-gb en-us es fi fr fr-be fr-ca fr-ch hu is it ja lt mk nl no pl pt pt-br sv sl tr"),
		"lock":      choice("backup clone create migrate rollback snapshot snapshot-delete suspending suspended"),
		"ostype":    choice("other wxp w2k w2k3 w2k8 wvista win7 win8 win10 win11 l24 l26 solaris"),
		"scsihw":    choice("lsi lsi53c810 virtio-scsi-pci virtio-scsi-single megasas pvscsi"),
		"name":      text.Format(api.DNSName), "nameserver": text.List(api.Address), "sshkeys": text.Format(api.URLEncoded),
		"migrate_downtime": api.Number().Min(0), "migrate_speed": api.Int().Min(0),
		"startdate": text.Pattern(`(now|\d{4}-\d{1,2}-\d{1,2}(T\d{1,2}:\d{1,2}:\d{1,2})?)`),
		"vmgenid":   text.Pattern(`(?:` + uuidPattern + `|[01])`), "vmstatestorage": api.Storage(),
	}
}

func compoundOptions() api.Schema {
	return api.Schema{
		"agent": text.Props(agentKeys.With(api.Schema{"enabled": flag.DefaultKey().Required()})),
		"amd-sev": text.Props(api.Schema{
			"type": choice("std es snp").DefaultKey().Required(), "no-debug": flag, "no-key-sharing": flag, "allow-smt": flag, "kernel-hashes": flag,
		}),
		"intel-tdx": text.Props(api.Schema{
			"type": choice("tdx").DefaultKey().Required(), "attestation": flag.Required(), "vsock-cid": api.Int().Min(2), "vsock-port": api.Int().Min(0),
		}),
		"audio0":   text.Props(api.Schema{"device": choice("ich9-intel-hda intel-hda AC97").Required(), "driver": choice("spice none")}),
		"boot":     text.Props(bootKeys),
		"cicustom": text.Props(api.Schema{"meta": snippet, "network": snippet, "user": snippet, "vendor": snippet}),
		"cpu":      text.Props(cpuKeys).Format(checkCPU),
		"ivshmem":  text.Props(api.Schema{"name": text.Pattern(`[a-zA-Z0-9-]+`), "size": api.Int().Min(1).Required()}),
		"machine":  text.Props(machineKeys),
		"memory":   text.Props(api.Schema{"current": api.Int().Min(16).DefaultKey().Required()}),
		"rng0": text.Props(api.Schema{
			"source": choice("/dev/urandom /dev/random /dev/hwrng").DefaultKey().Required(), "max_bytes": api.Int(), "period": api.Int(),
		}),
		"smbios1":            text.Props(smbiosKeys).MaxLen(512),
		"spice_enhancements": text.Props(api.Schema{"foldersharing": flag, "videostreaming": choice("off all filter")}),
		"vga": text.Props(api.Schema{
			"type":   choice("cirrus qxl qxl2 qxl3 qxl4 none serial0 serial1 serial2 serial3 std virtio virtio-gl vmware").DefaultKey(),
			"memory": api.Int().Range(4, 512), "clipboard": choice("vnc"),
		}),
		"watchdog": text.Props(api.Schema{"model": choice("i6300esb ib700").DefaultKey(), "action": choice("reset shutdown poweroff pause debug none")}),
	}
}

// options declares every key that a request can set.
var options = sync.OnceValue(func() api.Schema {
	schema := guest.CommonOptions.With(plainOptions(), compoundOptions(),
		guest.Repeat("net", 32, text.Props(nicKeys)),
		guest.Repeat("ipconfig", 32, text.Props(ipconfigKeys)),
		guest.Repeat("hostpci", 16, text.Props(pciKeys)),
		guest.Repeat("usb", 14, text.Props(usbKeys)),
		guest.Repeat("serial", 4, text.Pattern(`(/dev/[^,]+|socket)`)),
		guest.Repeat("parallel", 3, text.Pattern(`/dev/parport\d+|/dev/usb/lp\d+`)),
		guest.Repeat("numa", 8, text.Props(api.Schema{
			"cpus": text.Pattern(rangesPattern).Required(), "hostnodes": text.Pattern(rangesPattern),
			"memory": api.Number(), "policy": choice("preferred bind interleave"),
		})),
		guest.Repeat("virtiofs", 10, text.Props(api.Schema{
			"dirid": mappingID.DefaultKey().Required(), "cache": choice("auto always metadata never"),
			"direct-io": flag, "expose-acl": flag, "expose-xattr": flag,
		})),
	)
	for _, key := range slices.Concat(slots, guest.UnusedSlots) {
		schema[key] = text.Props(driveKeys[guest.Family(key)])
	}
	schema["cdrom"] = schema["ide2"]
	return schema
})

// optionsOf is options as a release has them.
func optionsOf(version core.Version) api.Schema {
	if version >= core.PVE9 {
		return options()
	}
	schema := guest.Older(options(), "allow-ksm intel-tdx", map[string]string{
		"net": "host-tunnel", "machine": "aw-bits", "hostpci": "driver", "cpu": "level guest-phys-bits", "tpmstate": "format", "efidisk": "ms-cert",
	})
	schema["agent"] = text.Props(agentKeys.With(api.Schema{"enabled": flag.DefaultKey().Required(), "freeze-fs-on-backup": flag})).
		Without("freeze-fs", "guest-fsfreeze")
	return schema
}

// isOption also admits the keys that only PVE itself writes.
func isOption(key string) bool {
	_, ok := options()[key]
	return ok || guest.Among(key, "meta parent snaptime "+guest.RunKeys)
}

func checkBootDevice(key string) error {
	counts := map[string]int{"net": 32, "usb": 14, "hostpci": 16}
	family := guest.Family(key)
	known := isDrive(key) && !isFirmware(key) || slices.Contains(guest.Series(family, counts[family]), key)
	return guest.FailIf(!known, "invalid boot device '%s'", key)
}

func checkHotplug(value string) error {
	return guest.Each(hotplugFeatures(value), func(feature string) error {
		return guest.FailIf(!guest.Among(feature, "network disk cpu memory usb cloudinit"), "invalid hotplug feature '%s'", feature)
	})
}

func hotplugFeatures(value string) []string {
	switch value {
	case "0":
		return nil
	case "1":
		return []string{"network", "disk", "usb"}
	}
	return api.SplitList(value)
}
