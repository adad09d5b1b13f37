package storagedef

import (
	"net/netip"
	"regexp"
	"strconv"
	"strings"

	"terraform.local/pve/proxmox/internal/pvesim/api"
	"terraform.local/pve/proxmox/internal/pvesim/core"
	"terraform.local/pve/proxmox/internal/pvesim/section"
)

// storageType is what one kind of storage accepts.
type storageType struct {
	// options is in the notation of section.Takes, less those that all types have.
	options string
	// content lists what it can hold, and defaultContent what it holds unless told.
	content, defaultContent string
	// secrets are the options that are kept outside the definition.
	secrets string
	// mounted types get the path /mnt/pve/ID unless they are given one.
	mounted bool
	// backing names the options that say where the data is.
	backing string
}

const (
	disks      = "images,rootdir"
	files      = "backup,import,iso,snippets,vztmpl"
	retention  = " prune-backups max-protected-backups maxfiles "
	directory  = " path! format mkdir create-base-path create-subdirs" + retention
	imageFiles = directory + " content-dirs bwlimit preallocation snapshot-as-volume-chain~ "
	iscsi      = " portal! target! bwlimit "
)

var storageTypes = map[string]storageType{
	"dir":   {options: imageFiles + "shared is_mountpoint", content: disks + ",none," + files, defaultContent: disks, backing: "path"},
	"btrfs": {options: directory + "shared is_mountpoint nocow preallocation", content: disks + ",none," + files, defaultContent: disks, backing: "path"},
	"nfs": {
		options: imageFiles + "server! export! options",
		content: disks + "," + files, defaultContent: "images", mounted: true, backing: "server export",
	},
	"cifs": {
		options: imageFiles + "server! share! subdir username password domain smbversion options",
		content: disks + "," + files, defaultContent: "images", secrets: "password", mounted: true, backing: "server share subdir",
	},
	"glusterfs": {
		options: directory + "server server2 volume! transport bwlimit preallocation",
		content: "images," + files, defaultContent: "images", mounted: true, backing: "volume",
	},
	"cephfs": {
		options: directory + "content-dirs monhost subdir options username fuse bwlimit keyring fs-name",
		content: files, defaultContent: "backup", secrets: "keyring", mounted: true, backing: "fs-name subdir",
	},
	"lvm": {
		options: "vgname! base~ shared saferemove saferemove-stepsize saferemove_throughput tagged_only bwlimit snapshot-as-volume-chain",
		content: disks, defaultContent: "images", backing: "vgname",
	},
	"lvmthin": {options: "vgname! thinpool! bwlimit", content: disks, defaultContent: disks, backing: "vgname thinpool"},
	"zfspool": {options: "pool! blocksize sparse bwlimit mountpoint", content: disks, defaultContent: disks, backing: "pool"},
	"rbd": {
		options: "monhost pool data-pool namespace username krbd keyring bwlimit",
		content: disks, defaultContent: "images", secrets: "keyring", backing: "pool namespace",
	},
	"iscsi":       {options: iscsi, content: "images,none", defaultContent: "images", backing: "portal target"},
	"iscsidirect": {options: iscsi, content: "images,none", defaultContent: "images", backing: "portal target"},
	"zfs": {
		options: iscsi + "pool! blocksize! iscsiprovider! nowritecache sparse comstar_hg comstar_tg lio_tpg zfs-base-path",
		content: "images", defaultContent: "images", backing: "portal pool",
	},
	"pbs": {
		options: retention + "server! datastore! namespace port username password encryption-key master-pubkey fingerprint",
		content: "backup,none", defaultContent: "backup", secrets: "password encryption-key master-pubkey", backing: "server datastore namespace",
	},
	"esxi": {
		options: "server* username* password shared skip-cert-verification port",
		content: "import", defaultContent: "import", secrets: "password", backing: "server",
	},
}

var (
	absolutePath = api.Matching(`(?s)/[^;()].*`, "value does not look like a valid absolute path")
	volumeGroup  = api.Matching(`(?i)[a-z0-9][a-z0-9_.-]*[a-z0-9]`, "lvm name '%s' contains illegal characters")
	contentType  = api.Matching(`images|rootdir|vztmpl|iso|backup|snippets|none|import`, "invalid content type '%s'")
	contentDir   = api.Satisfying(func(text string) bool {
		content, folder, _ := strings.Cut(text, "=")
		return contentType(content) == nil && folder != "" && !strings.Contains(folder, "..") && !strings.HasSuffix(folder, ".")
	}, "invalid override '%s'")
	server = api.Satisfying(func(text string) bool { return api.Address(text) == nil }, "value does not look like a valid server name or IP address")

	hostAndPort = regexp.MustCompile(`^([[:alnum:].-]+|\[[[:alnum:].:-]+\])(:\d+)?$`)
	portal      = api.Satisfying(func(text string) bool {
		_, err := netip.ParseAddr(text)
		return err == nil || hostAndPort.MatchString(text)
	}, "value does not look like a valid portal address")

	blockSizeText = regexp.MustCompile(`^([1-9]\d*)([kKmM]?)$`)
	bandwidth     = api.Number().Min(0)
	keep          = api.Int().Min(0)
)

// Retention declares the keys of prune-backups.
var Retention = api.Schema{
	"keep-all": api.Bool(), "keep-last": keep, "keep-hourly": keep, "keep-daily": keep,
	"keep-weekly": keep, "keep-monthly": keep, "keep-yearly": keep,
}

// ParseRetention reads prune-backups. Keeping none of anything means keeping all.
func ParseRetention(text string) (api.Params, error) {
	counts, err := Retention.Parse(text)
	if err != nil {
		return nil, err
	}
	keepAll := counts.Take("keep-all") == "1"
	for name := range counts {
		if counts.Int(name) == 0 {
			continue
		}
		if keepAll {
			return nil, api.Failf("keep-all cannot be set together with other options.")
		}
		return counts, nil
	}
	return api.Params{"keep-all": "1"}, nil
}

// RetentionProp declares a prune-backups parameter.
var RetentionProp = api.String().Format(func(text string) error {
	_, err := ParseRetention(text)
	return err
})

func blockSize(text string) error {
	match := blockSizeText.FindStringSubmatch(text)
	if text == "" {
		return nil
	}
	if match == nil {
		return api.Failf("invalid ZFS blocksize format '%s'. Use a positive number (no leading zeros) with an optional 'k' or 'm' suffix.", text)
	}
	size, _ := strconv.ParseInt(match[1], 10, 64)
	size *= map[string]int64{"": 1, "k": api.KiB, "m": api.MiB}[strings.ToLower(match[2])]
	if size < 512 || size > 16*api.MiB || size&(size-1) != 0 {
		return api.Failf("value '%s' is not a valid ZFS blocksize. Must be a power of 2 between 512B and 16MiB (e.g., 4k, 8k, 16k, 64k, 1m).", text)
	}
	return nil
}

func table(version core.Version) section.Table {
	props := api.Schema{
		"base":                  api.String().Format(api.VolumeID),
		"blocksize":             api.String().Format(blockSize),
		"bwlimit":               api.String().Props(api.Schema{"default": bandwidth, "clone": bandwidth, "migration": bandwidth, "move": bandwidth, "restore": bandwidth}),
		"content":               api.String().List(contentType),
		"content-dirs":          api.String().List(contentDir),
		"domain":                api.String().MaxLen(256),
		"export":                api.String().Format(absolutePath),
		"fingerprint":           api.String().Pattern(`([A-Fa-f0-9]{2}:){31}[A-Fa-f0-9]{2}`),
		"format":                api.Enum("raw", "qcow2", "subvol", "vmdk"),
		"fs-name":               api.String().Format(api.ConfigID),
		"max-protected-backups": api.Int().Min(-1),
		"monhost":               api.String().List(portal),
		"mountpoint":            api.String().Format(absolutePath),
		"nodes":                 api.String().List(api.NodeName),
		"options":               api.String().Format(api.Matching(`\S+`, "invalid options '%s'")),
		"password":              api.String().MaxLen(256),
		"path":                  api.String().Format(absolutePath),
		"port":                  api.Int().Range(1, 65535),
		"portal":                api.String().Format(portal),
		"preallocation":         api.Enum("off", "metadata", "falloc", "full"),
		"prune-backups":         RetentionProp,
		"server":                api.String().Format(server),
		"smbversion":            api.Enum("default", "2.0", "2.1", "3", "3.0", "3.11"),
		"subdir":                api.String().Format(absolutePath),
		"thinpool":              api.String().Format(volumeGroup),
		"vgname":                api.String().Format(volumeGroup),
	}
	section.Declare(props, api.Bool(), `create-base-path create-subdirs disable fuse krbd mkdir nocow nowritecache
		saferemove shared skip-cert-verification sparse tagged_only`)
	section.Declare(props, api.String(), `authsupported comstar_hg comstar_tg data-pool datastore encryption-key is_mountpoint
		iscsiprovider keyring lio_tpg master-pubkey namespace pool saferemove_throughput share target username`)
	types := map[string]section.Options{}
	for name, kind := range storageTypes {
		types[name] = section.Takes("nodes disable content " + kind.options)
	}
	if version == core.PVE8 {
		return section.Table{Types: types, Props: props.With(api.Schema{
			"maxfiles": keep, "server2": props["server"], "volume": api.String(), "transport": api.Enum("tcp", "rdma", "unix"),
		})}
	}
	delete(types, "glusterfs")
	return section.Table{Types: types, Props: props.With(api.Schema{
		"snapshot-as-volume-chain": api.Bool(),
		"saferemove-stepsize":      api.Int().OneOf("1", "2", "4", "8", "16", "32"),
		"zfs-base-path":            props["path"],
	})}
}
