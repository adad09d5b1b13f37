package container

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"

	"terraform.local/pve/proxmox/internal/engine/guest"
	"terraform.local/pve/proxmox/internal/option"
	"terraform.local/pve/proxmox/internal/pve"
)

var (
	on         = option.Of(true)
	unstated   = option.Null()
	mountSlots = option.Family{Prefix: "mp", Count: 256}
)

// Rows returns every attribute of a container.
var Rows = sync.OnceValue(func() option.Rows {
	return slices.Concat(guest.CommonRows(guest.WaitIPv4, guest.WaitIPv6, guest.WaitIPv4AndIPv6, guest.WaitNone), sourceRows(), systemRows(), volumeRows(), deviceRows(), rawRows())
})

func sourceRows() option.Rows {
	password := func(row *option.Option) *option.Option {
		return row.Pattern(`(?s).{5,}`, "at least 5 characters long").Excludes("clone", "restore")
	}
	return option.Rows{
		guest.CloneBlock(), guest.RestoreBlock(),
		guest.FileID("os_template", "local:vztmpl/debian-13.tar.zst").Input().Excludes("clone", "restore").Triggers(guest.TriggerSource).
			Doc("The template archive or OCI image to create it from. A later change is recorded with a warning, unless `replace_on` has `\"source\"`."),
		password(option.String("password").Input().Sensitive()).Excludes("password_wo", "clone", "restore").Triggers(guest.TriggerSource).
			Doc("The password of root. It is kept in state, and set only at creation."),
		password(option.String("password_wo").WriteOnly()).Doc("Like `password`, but never in plan or state. Takes OpenTofu or Terraform 1.11."),
		option.Int("password_wo_version").Input().Triggers(guest.TriggerSource).Doc("Stands for `password_wo` under `replace_on`."),
		guest.SSHKeys("ssh_keys").Input().Excludes("clone", "restore").Triggers(guest.TriggerSource).Doc("Public keys that may log in as root. They are installed only at creation."),
		option.Bool("unprivileged").Initial(on).Fixed().Doc("Maps the container's users to harmless ones of the node. Proxmox cannot change it, so a change replaces the container."),
	}
}

func systemRows() option.Rows {
	setting := func(row *option.Option) *option.Option { return row.Needs(pve.ConfigOptions) }
	mebibytes := func(name string, least float64) *option.Option {
		return option.Int(name).Default(option.Of(512)).Initial(option.Of(512)).Min(least).Live().Needs(pve.ConfigMemory)
	}
	return option.Rows{
		option.Hostname("name").Key("hostname").Live().Needs(pve.ConfigNetwork).Doc("The hostname. The running system learns a new one at its next start."),
		option.Int("cores").Range(1, 8192).Live().Needs(pve.ConfigCPU).Doc("CPU cores. By default all of the node's."),
		option.Float("cpu_limit").Key("cpulimit").Default(option.Of(0)).Range(0, 8192).Live().Needs(pve.ConfigCPU).Doc("Caps the container at this many host CPUs; 0 is no cap."),
		option.Int("cpu_units").Key("cpuunits").Default(option.Of(100)).Range(1, 10000).Live().Needs(pve.ConfigCPU).Doc("The container's weight against others when CPU is short."),
		mebibytes("memory", 16).Doc("Memory in MiB."),
		mebibytes("swap", 0).Doc("Swap in MiB."),
		setting(option.Enum("arch", "amd64", "i386", "arm64", "armhf", "riscv32", "riscv64")).Default(option.Of("amd64")).Sticky().Doc("The processor architecture. Proxmox detects it."),
		setting(option.Enum("os_type", strings.Fields("alpine archlinux centos debian devuan fedora gentoo nixos opensuse ubuntu unmanaged")...)).Key("ostype").Sticky().
			Doc("The distribution, whose network and other files Proxmox writes. It detects that."),
		option.List("dns_servers", option.Address("", option.AnyIP)).Joined(" ").Key("nameserver").Needs(pve.ConfigNetwork).Doc("DNS servers. By default the node's."),
		option.String("dns_domain").Key("searchdomain").Normalize(func(text string) string { return strings.Join(pve.SplitList(text), " ") }).
			Pattern(`[a-zA-Z0-9. -]+`, "a DNS name, or several").Needs(pve.ConfigNetwork).Doc("The DNS search domain. By default the node's."),
		setting(option.String("timezone")).Pattern(`[a-zA-Z0-9/_+-]+`, `"host" or a zone such as "Europe/Vienna"`).Doc("The time zone, or `host` for the node's. By default the system's own."),
		setting(option.Bool("console")).Default(on).Doc("Attaches `/dev/console`."),
		setting(option.Enum("console_mode", "tty", "console", "shell")).Key("cmode").Default(option.Of("tty")).Doc("What Proxmox's console connects to."),
		setting(option.Int("tty")).Default(option.Of(2)).Range(0, 6).Doc("The number of terminals."),
		setting(option.Bool("debug")).Doc("Logs more when the container starts."),
		setting(option.String("entrypoint")).Default(option.Of("/sbin/init")).Normalize(strings.TrimSpace).Pattern(`[^\x00-\x08\x0a-\x1f\x7f]+`, "one line").
			Doc("The command to run as init, by default an OCI image's own. From Proxmox VE 9.1."),
		setting(option.Map("environment", option.String(""))).Key(keyEnvironment).Coded(encodeEnvironment, decodeEnvironment).Check(checkEnvironment).
			Doc("Environment variables of init. They add to an OCI image's own, and win where both have a name. From Proxmox VE 9.1."),
		option.Block("features",
			option.Bool("nesting").Doc("Lets the container run containers, which systemd also relies on."),
			option.Bool("keyctl").Doc("Allows the `keyctl` system call."),
			option.Bool("fuse").Doc("Allows FUSE mounts."),
			option.Bool("mknod").Doc("Allows making some device nodes."),
			option.Bool("force_rw_sys").Doc("Mounts `/sys` writable."),
			option.Set("mount", option.String("").Pattern(`\w+`, `a file system type such as "nfs"`)).Joined(";").Doc("File system types that the container may mount."),
		).Key("features").MayBeEmpty().Needs(pve.VMAllocate).Doc("What the container may do. A token can change only `nesting`, and only in an unprivileged container; the rest takes `root@pam`."),
	}
}

var (
	variableName  = regexp.MustCompile(`^\w+$`)
	controlLetter = regexp.MustCompile(`[\x00-\x08\x0a-\x1f\x7f]`)
)

func checkEnvironment(v option.Value) error {
	for _, name := range v.Names() {
		if !variableName.MatchString(name) {
			return fmt.Errorf("has the name %q; use letters, digits and underscores", name)
		}
		if controlLetter.MatchString(v.Get(name).Text()) {
			return errors.New("has a line break or another control character in " + name + ", which Proxmox cannot store")
		}
		if text := v.Get(name).Text(); strings.TrimRight(text, " \t") != text {
			return errors.New("has a space at the end of " + name + ", which Proxmox drops; remove it")
		}
	}
	return nil
}

func encodeEnvironment(v option.Value) string {
	var pairs []string
	for _, name := range v.Names() {
		pairs = append(pairs, name+"="+v.Get(name).Text())
	}
	return strings.Join(pairs, "\x00")
}

func decodeEnvironment(text string) option.Value {
	fields := option.Fields{}
	for pair := range strings.SplitSeq(text, "\x00") {
		if name, value, found := strings.Cut(pair, "="); found {
			fields[name] = option.Of(value)
		}
	}
	return option.ObjectOf(fields)
}

func volumeRows() option.Rows {
	options := func() option.Rows {
		return option.Rows{
			option.Bool("acl").Default(unstated).Doc("Turns POSIX ACLs on or off. By default the file system decides."),
			option.Set("mount_options", option.Enum("", "discard", "lazytime", "noatime", "nodev", "noexec", "nosuid")).Joined(";").Sub("mountoptions").Doc("Options of the mount."),
			option.Bool("quota").Doc("Allows user quotas, in a privileged container."),
			option.Bool("read_only").Sub("ro").Doc("Mounts it read-only."),
			option.Bool("replicate").Default(on).Doc("Includes the volume in storage replication."),
			option.Bool("shared").Doc("Declares that every node has this path."),
			option.String("id_map").Sub("idmap").Pattern(`passthrough|[ug]:\d+:\d+:\d+(;[ug]:\d+:\d+:\d+)*`, `"passthrough", or ranges such as "u:1000:1000:1;g:1000:1000:1"`).
				Doc("How the volume's owners map to the container's. From Proxmox VE 9.2."),
		}
	}
	return option.Rows{
		option.Block("root_disk", slices.Concat(guest.StorageRows(), option.Rows{guest.SizeRow()}, options())...).Key(guest.KeyRootDisk).Needs(pve.ConfigDisk).
			Doc("The root file system. By default a clone's is its template's, and another's is 4G on `local`. Moving it takes a restart."),
		option.Slots("mounts", []option.Family{mountSlots}, slices.Concat(guest.DiskRows(), options(), option.Rows{
			option.String("path").Sub("mp").Normalize(strings.TrimSpace).Sticky().Pattern(`/.*`, `an absolute path such as "/data"`).Doc("Where the container sees it. A new mount needs this."),
			option.Bool("backup").Initial(on).Doc("Includes the volume in backups. A bind mount is never in them."),
			option.Bool("keep_attributes").Sub("keepattrs").Doc("Gives the volume the owner and mode of the directory that it covers. From Proxmox VE 9.1."),
		})...).Needs(pve.ConfigDisk).Doc("Mount points by slot, `mp0` to `mp255`. A path of the node in `volume` makes a bind mount. Adding and growing work while the container runs; all else takes a restart."),
	}
}

func deviceRows() option.Rows {
	return option.Rows{
		option.Slots("nics", guest.NICSlots, live(
			option.String("name").Pattern(`[\w.-]{1,15}`, `an interface name such as "eth0"`).Doc("The interface's name. By default `eth` and the slot's number."),
			guest.BridgeRow(), guest.VLANRow(),
			option.Set("trunks", option.Int("").Range(1, 4094)).Joined(";").Doc("VLANs that pass tagged."),
			option.MAC("mac").Sub("hwaddr").Sticky().Doc("The MAC address. Proxmox generates it."),
			option.CIDR("ipv4", option.IPv4, "dhcp", "manual").Sub("ip").Doc("`dhcp`, `manual`, or an address with its prefix length."),
			option.Address("gateway4", option.IPv4).Sub("gw").Doc("The IPv4 gateway."),
			option.CIDR("ipv6", option.IPv6, "auto", "dhcp", "manual").Sub("ip6").Doc("`auto`, `dhcp`, `manual`, or an address with its prefix length."),
			option.Address("gateway6", option.IPv6).Sub("gw6").Doc("The IPv6 gateway."),
			option.Bool("firewall").Doc("Filters the NIC's traffic by the container's firewall."),
			option.Int("mtu").Range(64, 65535).Doc("The MTU. By default the bridge's."),
			guest.RateRow(),
			option.Bool("link_down").Doc("Pulls the cable."),
			option.Bool("host_managed").Sub("host-managed").Doc("Has the node configure the addresses, as an OCI image needs. From Proxmox VE 9.1."),
		)...).Live().Needs(pve.ConfigNetwork).Doc("Network interfaces by slot, `net0` to `net31`."),
		option.Slots("devices", []option.Family{{Prefix: "dev", Count: 256}},
			option.String("path").Main("path").Normalize(strings.TrimSpace).Required().Pattern(`/dev/.+`, "a path under /dev").Doc("The device node."),
			option.Int("uid").Min(0).Doc("Its owner in the container."),
			option.Int("gid").Min(0).Doc("Its group in the container."),
			option.String("mode").Pattern(`0[0-7]{3}`, `an octal mode such as "0660"`).Doc("Its access mode."),
			option.Bool("deny_write").Sub("deny-write").Doc("Refuses writes."),
		).RootOnly().Doc("Devices of the node by slot, `dev0` to `dev255`."),
	}
}

func live(rows ...*option.Option) option.Rows {
	for _, row := range rows {
		row.Live()
	}
	return rows
}
