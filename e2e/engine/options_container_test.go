package engine_test

const baseContainer = `node = "pve"
	os_template = "local:vztmpl/tiny-ct.tar.gz"
	root_disk = { storage = "local-lvm", size = "1G" }
	nics = { net0 = { bridge = "vmbr0" } }`

func containerOptions() []optionCase {
	const (
		mount  = `mounts = { mp0 = { storage = "data", size = "1G", path = "/data" } }`
		device = `devices = { dev0 = { path = "/dev/null" } }`
	)
	cases := []optionCase{
		opt("name", `"a"`, `"b.example"`, "hostname=a", ""),
		opt("mounts.mp0.volume", `"/mnt/data"`, `"/var/lib/vz"`, "mp0.=/mnt/data", `mounts = { mp0 = { volume = "/mnt", path = "/data" } }`),
		opt("mounts.mp0.volume", `"local-lvm:vm-901-disk-1"`, `"local-lvm:vm-901-disk-2"`, "mp0.=local-lvm:vm-901-disk-1", `mounts = { mp0 = { volume = "/mnt", path = "/data" } }`),
		opt("swap", "256", "0", "swap=256", ""),
		opt("arch", `"i386"`, `"amd64"`, "arch=i386", ""),
		opt("os_type", `"unmanaged"`, `"alpine"`, "ostype=unmanaged", ""),
		opt("dns_servers", `["192.0.2.1", "192.0.2.2"]`, `["2001:db8::1"]`, "nameserver=192.0.2.1 192.0.2.2", ""),
		opt("dns_domain", `"a.example"`, `"b.example, c.example"`, "searchdomain=a.example", ""),
		opt("timezone", `"host"`, `"Europe/Vienna"`, "timezone=host", ""),
		opt("console", "false", "true", "console=0", ""),
		opt("console_mode", `"shell"`, `"console"`, "cmode=shell", ""),
		opt("tty", "4", "0", "tty=4", ""),
		opt("debug", "true", "false", "debug=1", ""),
		opt("entrypoint", `"/bin/sh -c a,b"`, `"/init"`, "entrypoint=/bin/sh -c a,b", ""),
		opt("environment", `{ A = "b c=d", E = "" }`, `{ A = "1" }`, "env=A=b c=d\x00E=", ""),
		opt("features.mount", `["cifs", "nfs"]`, `["nfs"]`, "features.mount=cifs;nfs", ""),
		opt("mounts.mp0.path", `"/srv"`, `"/var/a b"`, "mp0.mp=/srv", mount),
		opt("nics.net0.name", `"lan"`, `"wan"`, "net0.name=lan", ""),
		opt("nics.net0.ipv4", `"192.0.2.5/24"`, `"dhcp"`, "net0.ip=192.0.2.5/24", ""),
		opt("nics.net0.ipv6", `"2001:db8::5/64"`, `"auto"`, "net0.ip6=2001:db8::5/64", ""),
		opt("nics.net0.gateway4", `"192.0.2.1"`, `"192.0.2.2"`, "net0.gw=192.0.2.1", `nics = { net0 = { ipv4 = "192.0.2.5/24" } }`),
		opt("nics.net0.gateway6", `"2001:db8::1"`, `"2001:db8::2"`, "net0.gw6=2001:db8::1", `nics = { net0 = { ipv6 = "2001:db8::5/64" } }`),
		opt("devices.dev0", `{ path = "/dev/null" }`, `{ path = "/dev/zero" }`, "dev0=/dev/null", "").covering("devices.path"),
		opt("devices.dev0.uid", "1", "2", "dev0.uid=1", device),
		opt("devices.dev0.gid", "1", "2", "dev0.gid=1", device),
		opt("devices.dev0.mode", `"0660"`, `"0666"`, "dev0.mode=0660", device),
	}
	for path, key := range map[string]string{"root_disk": "rootfs", "mounts.mp0": "mp0"} {
		cases = append(cases,
			opt(path+".storage", `"local"`, `"local-lvm"`, key+"~local:", mount),
			opt(path+".size", `"2G"`, `"2560M"`, key+".size=2G", mount),
			opt(path+".mount_options", `["noatime", "nodev"]`, `["discard"]`, key+".mountoptions=noatime;nodev", mount),
			opt(path+".id_map", `"passthrough"`, `"u:1000:1000:1"`, key+".idmap=passthrough", mount))
		cases = append(cases, flags(path, key, mount, "acl", "read_only:ro", "!replicate", "shared")...)
		cases = append(cases, flags(path, key, "unprivileged = false, "+mount, "quota")...)
	}
	cases = append(cases, flags("mounts.mp0", "mp0", mount, "!backup", "keep_attributes:keepattrs")...)
	cases = append(cases, flags("features", "features", "", "nesting", "keyctl", "fuse", "mknod", "force_rw_sys:force_rw_sys")...)
	cases = append(cases, flags("nics.net0", "net0", "", "host_managed")...)
	cases = append(cases, flags("devices.dev0", "dev0", device, "deny_write")...)
	return append(cases, commonOptions...)
}
