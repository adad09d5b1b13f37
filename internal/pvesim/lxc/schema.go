package lxc

import (
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"

	// A host without a time zone database must not refuse valid zones.
	_ "time/tzdata"

	"terraform.local/pve/proxmox/internal/pvesim/api"
	"terraform.local/pve/proxmox/internal/pvesim/core"
	"terraform.local/pve/proxmox/internal/pvesim/guest"
)

const (
	printable   = `[^\x00-\x08\x0a-\x1F\x7F]`
	idMapping   = `[ug]:\d+:\d+:[1-9]\d*`
	mountOption = `(discard|lazytime|noatime|nodev|noexec|nosuid)`
	ostypes     = "debian devuan ubuntu centos fedora opensuse archlinux alpine gentoo nixos unmanaged"
)

var (
	flag   = api.Bool()
	text   = api.String()
	choice = guest.Choice

	slots     = slices.Concat([]string{"rootfs"}, guest.Series("mp", 256))
	dotted    = regexp.MustCompile(`/\.\.?(/|$)|^\.\./`)
	mountPath = text.Format(api.Satisfying(func(path string) bool { return !dotted.MatchString(path) }, "%s contains illegal character sequences"))
	rootKeys  = api.Schema{
		"volume": mountPath.DefaultKey().Required(), "size": text.Format(api.DiskSize),
		"acl": flag, "quota": flag, "replicate": flag, "ro": flag, "shared": flag,
		"idmap":        text.Pattern(`(passthrough|` + idMapping + `(;` + idMapping + `)*)`),
		"mountoptions": text.Pattern(mountOption + `(;` + mountOption + `)*`),
	}
	mountKeys   = rootKeys.With(api.Schema{"mp": mountPath.Required(), "backup": flag, "keepattrs": flag})
	featureKeys = api.Schema{
		"force_rw_sys": flag, "fuse": flag, "keyctl": flag, "mknod": flag, "nesting": flag, "mount": text.Pattern(`[a-zA-Z0-9_; ]+`),
	}
	nicKeys = api.Schema{
		"name": text.Pattern(`[-_.\w]+`).Required(), "bridge": text.Pattern(`[-_.\w]+`), "hwaddr": text.Format(api.MACAddress), "type": choice("veth"),
		"ip": text.Format(api.IPv4Config), "gw": text.Format(api.IPv4), "ip6": text.Format(api.IPv6Config), "gw6": text.Format(api.IPv6),
		"firewall": flag, "host-managed": flag, "link_down": flag, "mtu": api.Int().Range(64, 65535), "rate": api.Number(),
		"tag": api.Int().Range(1, 4094), "trunks": text.Pattern(`\d+(;\d+)*`),
	}
	deviceKeys = api.Schema{
		"path": text.DefaultKey().Format(api.Satisfying(func(path string) bool {
			return strings.HasPrefix(path, "/dev/") && !dotted.MatchString(path)
		}, "%s is not a valid device path")),
		"deny-write": flag, "uid": api.Int().Min(0), "gid": api.Int().Min(0), "mode": text.Pattern(`0[0-7]{3}`),
	}
)

// options declares every key that a request can set.
var options = sync.OnceValue(func() api.Schema {
	return guest.CommonOptions.With(api.Schema{
		"arch": choice("amd64 i386 arm64 armhf riscv32 riscv64"), "cmode": choice("shell console tty"), "ostype": choice(ostypes),
		"lock":    choice("backup create destroyed disk fstrim migrate mounted rollback snapshot snapshot-delete"),
		"console": flag, "debug": flag, "unprivileged": flag, "tty": api.Int().Range(0, 6),
		"cores": api.Int().Range(1, 8192), "cpulimit": api.Number().Range(0, 8192), "cpuunits": api.Int().Range(0, 500000),
		"memory": api.Int().Min(16), "swap": api.Int().Min(0),
		"entrypoint": text.Pattern(printable + `+`), "env": text.Pattern(`\w+=` + printable + `*(\x00\w+=` + printable + `*)*`),
		"features": text.Props(featureKeys), "rootfs": text.Props(rootKeys),
		"hostname": text.Format(api.DNSName).MaxLen(255), "searchdomain": text.List(api.DNSName), "nameserver": text.List(checkNameserver),
		"timezone": text.Format(api.Satisfying(isTimezone, "invalid time zone '%s'")),
	},
		guest.Repeat("mp", 256, text.Props(mountKeys)),
		guest.Repeat("net", 32, text.Props(nicKeys)),
		guest.Repeat("dev", 256, text.Props(deviceKeys)),
		guest.Repeat("unused", 256, text.Props(api.Schema{"volume": text.Format(api.VolumeID).DefaultKey().Required()})),
	)
})

// optionsOf is options as a release has them.
func optionsOf(version core.Version) api.Schema {
	if version >= core.PVE9 {
		return options()
	}
	return guest.Older(options(), "entrypoint env", map[string]string{"net": "host-managed", "mp": "keepattrs idmap", "rootfs": "idmap"})
}

func checkNameserver(value string) error {
	if address, iface, scoped := strings.Cut(value, "%"); scoped && strings.HasPrefix(address, "fe80:") && api.Iface(iface) == nil {
		value = address
	}
	return api.IP(value)
}

func isTimezone(name string) bool {
	_, err := time.LoadLocation(name)
	return name == "host" || err == nil && name != "" && name != "Local"
}

func isMount(key string) bool { return key == "rootfs" || guest.Numbered(key, "mp") }

// parseMount reads a mount point that has passed validation, with its booleans as 0 and 1.
func parseMount(key, value string) guest.Disk {
	keys := mountKeys
	if key == "rootfs" {
		keys = rootKeys
	}
	props, _ := keys.Parse(value)
	if props == nil {
		return guest.ReadDisk(key, value)
	}
	return guest.DiskOf(key, props)
}

// mountType is "volume", "bind" or "device".
func mountType(d guest.Disk) string {
	switch {
	case strings.HasPrefix(d.Volume, "/dev/"):
		return "device"
	case d.IsPath():
		return "bind"
	}
	return "volume"
}
