package guest

import (
	"errors"
	"fmt"
	"strings"
	"unicode/utf8"

	"terraform.local/pve/proxmox/internal/contract"
	"terraform.local/pve/proxmox/internal/option"
	"terraform.local/pve/proxmox/internal/pve"
)

// Proxmox keeps these facts outside a guest's config. Observed shows them under
// pseudo keys, so that one set of rules serves every option.
const (
	KeyID      = ":id"
	KeyNode    = ":node"
	KeyPool    = ":pool"
	KeyRunning = ":running"
	// KeyImageEnvironment repeats Notes.ImageEnvironment, which decides what a container's environment must be.
	KeyImageEnvironment = ":image-env"
)

// Keys that mean the same for every kind of guest.
const (
	KeyBoot        = "boot"
	KeyDescription = "description"
	KeyLock        = "lock"
	KeyProtection  = "protection"
	KeyTemplate    = "template"
	// KeyRootDisk is the one device that a container cannot be without.
	KeyRootDisk = "rootfs"
	// keySnapshot is present once the guest has a snapshot.
	keySnapshot = "parent"
)

// The words of replace_on.
const (
	TriggerSource   = "source"
	TriggerUserData = "user_data"
)

// The words of wait_for.
const (
	WaitIPv4        = "ipv4"
	WaitIPv6        = "ipv6"
	WaitIPv4AndIPv6 = "ipv4_and_ipv6"
	WaitAgent       = "agent"
	WaitCloudInit   = "cloud_init"
	WaitNone        = "none"
)

// What a plan can depend on, beside the objects that contract names.
const (
	refImage   option.Reference = "image" // a file or volume to import a disk from
	refCPUs    option.Reference = "CPUs"
	refSized   option.Reference = "sized"   // a volume that must have the written size, as the guest cannot grow it
	refRenamed option.Reference = "renamed" // a volume that no other guest may hold
	refBackups option.Reference = "backups" // a storage that the guest must be able to be backed up to
	refFreed   option.Reference = "freed"   // a volume that no snapshot and no other guest may hold
)

// NICSlots are the slots of every guest's network devices.
var NICSlots = []option.Family{{Prefix: "net", Count: 32}}

// ConfigID declares the name of a storage, mapping, snapshot or the like.
func ConfigID(name string) *option.Option {
	return option.String(name).Pattern(`[a-zA-Z][a-zA-Z0-9._-]*`, `a name of letters, digits, ".", "_" and "-"`)
}

// FileID declares the id of a file on a storage.
func FileID(name, example string) *option.Option {
	return option.String(name).Normalize(strings.TrimSpace).Pattern(`[a-zA-Z][a-zA-Z0-9._-]*:.+`, `a volume id such as "`+example+`"`).Refers(contract.RefFile)
}

// Snippet declares the id of a snippet.
func Snippet(name, fileName string) *option.Option {
	return FileID(name, "local:snippets/"+fileName).Check(HasContent(pve.ContentSnippets))
}

// HasContent returns a check that refuses the id of another kind of file.
func HasContent(content pve.ContentType) func(option.Value) error {
	return func(v option.Value) error {
		if found := pve.VolumeID(v.Text()).FileContent(); found != "" && found != content {
			return fmt.Errorf("must name %q content, and %s is %q content", content, v.Text(), found)
		}
		return nil
	}
}

// CommonRows returns the rows that every kind of guest has: identity, placement, state, policy and reports.
func CommonRows(waitChoices ...string) option.Rows {
	tag := option.String("").Fold(strings.ToLower).
		Pattern(`[a-zA-Z0-9_][a-zA-Z0-9_+.-]*`, `a tag of letters, digits, "_", "+", "." and "-"`)
	addresses := option.List("", option.String(""))
	return option.Rows{
		option.GuestID("vm_id").Key(KeyID).Sticky().Doc("The guest's id. A free one is chosen if it is left out, from the provider's range (`auto_vm_id_start`) if there is one. Changing it replaces the guest."),
		option.String("id").Key(KeyID).Output().Doc("The guest's id, as a string."),
		description(),
		option.Set("tags", tag).Joined(";").Live().Needs(pve.ConfigOptions).Doc("Tags. Their order and case mean nothing."),
		option.String("pool").Key(KeyPool).Sticky().Live().Doc("The pool that the guest belongs to. `\"\"` takes it out of its pool."),

		option.String("node").Input().Excludes("nodes").Doc("Pins the guest to this node. A change migrates it."),
		option.Set("nodes", option.String("")).Input().Doc("The nodes that the guest may be on. With neither this nor `node`, any node will do."),
		option.String("current_node").Key(KeyNode).Output().Doc("The node that the guest is on."),

		option.Bool("running").Key(KeyRunning).Default(option.Of(true)).Live().Doc("Whether the guest is powered on. A template never is."),
		option.Bool("template").Live().Doc("Makes the guest a template. Proxmox has no way back, so turning it off replaces the guest."),
		option.Bool("on_boot").Key("onboot").Live().Needs(pve.ConfigOptions).Doc("Starts the guest when its node boots."),
		option.Bool("protection").Live().Needs(pve.ConfigOptions).Doc("Makes Proxmox refuse to destroy the guest or remove its disks. A clone does not inherit it."),
		option.Block("startup",
			option.Int("order").Sub("order", "").Min(0).Live().Doc("Guests start in rising order and stop in falling order."),
			option.Int("up_delay").Sub("up").Min(0).Live().Doc("Seconds to wait before the next guest starts."),
			option.Int("down_delay").Sub("down").Min(0).Live().Doc("Seconds that this guest gets to shut down."),
		).Key("startup").MayBeEmpty().Live().Needs(pve.ConfigOptions).Doc("The guest's place in its node's start and shutdown. Takes `Sys.Modify` on `/`."),
		Snippet("hook_script", "hook.sh").Key("hookscript").Live().RootOnly().Doc("A snippet that the node runs around each start and stop."),

		option.Bool("allow_restart").Input().Default(option.Of(true)).Doc("Whether an apply may restart the guest. If not, changes that need a restart stay pending, and each plan lists them."),
		option.Set("replace_on", option.Enum("", TriggerSource, TriggerUserData)).Input().
			Doc("Changes that are to replace the guest, which by default none does: what it was made from, or its first-boot user data. New content under the same name counts too."),
		backupRow(),
		option.Set("absent_devices", option.String("")).Input().
			Doc("Slots that must be empty. The only way to remove an inherited device, the boot disk or the last NIC. A disk is detached and keeps its data."),
		option.Enum("wait_for", waitChoices...).Input().
			Doc("What an apply waits for after it starts the guest, for at most `timeouts.wait`. By default an IPv4 address, where the guest can report one and none is configured."),
		option.Map("extra_config", option.String("")).Input().Doc("Raw Proxmox keys that have no attribute yet. They are enforced, and deleted with their entry."),
		timeouts.Block(
			option.Duration("wait").Doc("For `wait_for`, which then ends with a warning, or with an error in a restart under `max_restarts`. Default: 3 minutes."),
			option.Duration("shutdown").Doc("Stops the guest hard if a clean shutdown takes longer. Left out, a guest gets `startup.down_delay`, else 5 minutes, and then the apply fails and leaves it running. "+
				"One whose disks are all about to be destroyed is stopped hard after 10 seconds."),
		),

		option.List("planned_actions", option.String("")).Output().
			Doc("Each step of the planned update that interrupts the guest, or detaches, moves or frees a volume, and each change that it leaves pending. The next refresh empties it."),
		option.List(attributeUnlisted, option.String("")).Output().
			Doc("What destroying or replacing the guest would free beside the disks in its configuration: its other disks and its detached volumes, with their sizes, and its snapshots."),
		option.String("ipv4_address").Output().Doc("The first IPv4 address of the first NIC. A configured static address always wins."),
		option.String("ipv6_address").Output().Doc("The first IPv6 address of the first NIC that is not link-local."),
		option.Map("ipv4_addresses", addresses).Output().Doc("IPv4 addresses by NIC slot."),
		option.Map("ipv6_addresses", addresses).Output().Doc("IPv6 addresses by NIC slot."),
	}
}

func description() *option.Option {
	row := option.Text("description")
	lines := row.Spec.Codec.Fold
	return row.Fold(func(text string) string {
		if text = lines(text); text != "0" { // Proxmox drops a description that is "0"
			return text
		}
		return ""
	}).Check(func(v option.Value) error {
		if utf8.RuneCountInString(v.Text()) > longestDescription {
			return errors.New("is longer than the 8192 characters that Proxmox takes")
		}
		return nil
	}).Live().Needs(pve.ConfigOptions).Doc("Notes, shown as Markdown in the web interface.")
}

// CloneBlock returns the block that names the guest to copy.
func CloneBlock() *option.Option {
	return option.Block("clone",
		option.GuestID("vm_id").Excludes("name").Triggers(TriggerSource).Doc("The id of the source. The provider finds its node."),
		option.String("name").Triggers(TriggerSource).Doc("The name of the source. Of several, the one on the guest's node is taken."),
		option.Bool("full").Default(option.Of(true)).Triggers(TriggerSource).Doc("Copies the disks. A linked clone shares its template's instead."),
		ConfigID("storage").Doc("Where a full clone's disks go, unless their own `storage` says otherwise."),
		ConfigID("snapshot").Triggers(TriggerSource).Doc("A snapshot of the source to copy instead of its present state."),
	).Input().Doc("Makes the guest as a copy of a template or another guest. It counts only at creation: a later change is recorded with a warning, unless `replace_on` has `\"source\"`.")
}

// StorageRows returns the rows of a device that has a volume.
func StorageRows() option.Rows {
	return option.Rows{
		ConfigID("storage").Derive(volumeStorage).Sticky().Doc("The storage that holds the volume. A change moves it, with its data."),
		option.String("volume_id").Derive(volumeID).Output().Doc("The id of the volume."),
	}
}

// SizeRow returns the row of a volume's size.
func SizeRow() *option.Option {
	return option.VolumeSize("size").Derive(volumeSize).Sticky().
		Doc("Such as `\"50G\"`, `\"512M\"` or `\"1.5T\"`, in powers of 1024; a bare number is GiB. It grows in place and never shrinks.")
}

// FormatRow returns the row of a volume's image format.
func FormatRow() *option.Option {
	return option.Enum("format", "raw", "qcow2", "vmdk").Derive(volumeFormat).Sticky().
		Doc("The image format, by default the storage's. A change converts the volume.")
}

// DiskRows returns the rows of a data disk's life in a slot.
func DiskRows() option.Rows {
	return append(StorageRows(), SizeRow(),
		option.String("volume").Input().Pattern(`[a-zA-Z][a-zA-Z0-9._-]*:[^,=]*[^,=\d.][^,=]*|/[^,=]+`, `a volume id such as "local-lvm:vm-100-disk-1", or a path on the node`).
			Doc("Attaches an existing volume: a `proxmox_volume`, one that was detached, or for `root@pam` a path on the node."),
		option.Enum("on_remove", "detach", "delete").Input().Default(option.Of("detach")).
			Doc("What deleting this entry does to the volume. Detached, it keeps its data until the guest is destroyed. Apply `\"delete\"` before you delete the entry."),
		option.String("moved_from").Input().Doc("The slot that held this disk before. The volume moves here with its data and its place in the boot order."),
	)
}

// BridgeRow returns the row of a NIC's bridge.
func BridgeRow() *option.Option {
	return option.String("bridge").Pattern(`[a-zA-Z0-9_.-]+`, `the name of a bridge or vnet, such as "vmbr0"`).Refers(contract.RefBridge).Live().Doc("The bridge or SDN vnet to plug into.")
}

// VLANRow returns the row of a NIC's VLAN.
func VLANRow() *option.Option {
	return option.Int("vlan").Sub("tag").Range(1, 4094).Live().Doc("The VLAN of the NIC's untagged traffic.")
}

// RateRow returns the row of a NIC's rate limit.
func RateRow() *option.Option {
	return option.Float("rate").Default(option.Of(0)).Min(0).Live().Doc("Caps traffic at this many MB/s; 0 is no cap.")
}
