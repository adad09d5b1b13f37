// Package volume manages disks that outlive any guest.
package volume

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"terraform.local/pve/proxmox/internal/contract"
	"terraform.local/pve/proxmox/internal/engine/guest"
	"terraform.local/pve/proxmox/internal/option"
	"terraform.local/pve/proxmox/internal/pve"
)

// Area lists proxmox_volume.
func Area() contract.Area {
	return contract.Area{Resources: []*contract.Resource{contract.NewResource(contract.Definition{
		Schema: contract.Schema{Name: "volume", Rows: rows, Doc: "A disk or a file system that outlives any guest. It grows in place, moves to another node or storage with its data, and is never replaced: any other change is refused. " +
			"Destroying it frees its data, and is refused while a guest that is to keep it has it attached, or a snapshot holds it."},
		Identity: contract.Identity{
			Rows: option.Rows{option.String("id").Required().Doc("The volume id."), option.String("node").Doc("The node. It may be left out if the cluster has only one.")},
			ImportID: func(v option.Value) string {
				return strings.TrimPrefix(v.Get("node").Text()+"/"+v.Get("id").Text(), "/")
			},
		},
		Timeouts:   contract.Timeouts{Create: 20 * time.Minute, Read: 5 * time.Minute, Update: time.Hour, Delete: 20 * time.Minute},
		PrivateKey: "volume",
		WasRead:    func(state option.Value) bool { return state.Get("size").IsSet() },
		Provides: func(v option.Value) []contract.Ref {
			refs := []contract.Ref{{Kind: contract.RefVolume, Name: v.Get("id").Text()}, onNode(v)}
			if hasFileSystem(v) || v.Get("filesystem").IsUnknown() {
				refs = append(refs, guest.FileSystemRef(idOf(v)))
			}
			return refs
		},
		Usage: &contract.Usage{Users: users, GoesFirst: true, Outlives: isLocal, Way: "detach it from those guests"},
		Resembles: func(config, state option.Value) bool {
			return !slices.ContainsFunc([]string{"node", "storage", "name"}, func(name string) bool { return !rows.Find(name).Same(config.Get(name), state.Get(name)) })
		},
	}, handler{})}}
}

// onNode tells apart the volumes of one id on the local storages of several nodes.
func onNode(v option.Value) contract.Ref {
	return contract.Ref{Kind: "volume of a node", Name: v.Get("node").Text() + "/" + v.Get("id").Text()}
}

type private struct {
	// Unconfirmed says that the reply to its creation never came. It is blank, so it may be replaced.
	Unconfirmed bool `json:"unconfirmed,omitempty"`
	// Lagging says that it has grown without its file system.
	Lagging bool `json:"lagging,omitempty"`
}

type request = contract.Request[private]

type handler struct{}

// defaultOwner is the id that a guest is least likely to get.
const defaultOwner = pve.MaxGuestID

var rows = option.Rows{
	option.String("id").Output().Doc("The volume id, for `volume` in a VM's disk or a container's mount."),
	option.String("node").Required().
		Doc("The node. On a shared storage any node will do, and guests on all of them can attach the volume. On a local one a change moves it, and its guest's `node` must change too."),
	guest.ConfigID("storage").Required().
		Doc("The storage, which must take `images` content, and for a file system `rootdir` too. A change moves the volume, restarts its guest, and gives it another `id`."),
	option.String("name").Required().Fixed().Normalize(bareName).
		Pattern(`[a-zA-Z0-9]([a-zA-Z0-9._-]*[a-zA-Z0-9])?`, `letters and digits, with ".", "_" and "-" between them`).Check(checkName).
		Doc("A name such as `pgdata`. On the storage a disk is `vm-<owner_id>-<name>`. Proxmox names a file system itself, after its `owner_id`, and so a disk that it moves to another storage."),
	option.VolumeSize("size").Required().
		Doc("The size, such as `\"100G\"`. It can only grow, which it does at once, also while a guest uses it."),
	option.Bool("filesystem").Fixed().
		Doc("Formats the volume, so that a container can mount it. Its top folder belongs to the root of unprivileged containers. " +
			"Added to an existing volume it formats nothing, and the apply checks that there is a file system."),
	option.String("current_size").Output().Doc("The size that the volume has now."),
	option.Enum("format", "raw", "qcow2", "vmdk", "subvol").Fixed().Doc("By default the storage's. It can change only along with `storage`. A file system is `subvol` on ZFS and `raw` elsewhere, and `subvol` implies `filesystem = true`."),
	option.GuestID("owner_id").Fixed().
		Doc("The id in the volume's name. No guest may have it, because destroying a guest frees the volumes that bear its id. " +
			"It is 999999999 for a disk. Each file system needs its own, by default one from 900000000 up that follows from `node`, `storage` and `name`."),
}

var fileName = regexp.MustCompile(`^(?:(?:vm|subvol)-(\d+)-)?(.*?)(?:\.(raw|qcow2|vmdk|subvol))?$`)

// bareName lets a name be written as the storage shows it.
func bareName(text string) string {
	if match := fileName.FindStringSubmatch(strings.TrimSpace(text)); match != nil {
		return match[2]
	}
	return text
}

var numbered = regexp.MustCompile(`^disk-\d+$`)

// isNumbered reports whether Proxmox has chosen a volume's name.
func isNumbered(id pve.VolumeID) bool { return numbered.MatchString(bareName(id.FileName())) }

func checkName(v option.Value) error {
	switch name := bareName(v.Text()); {
	case strings.HasPrefix(name, "cloudinit"):
		return errors.New(`must not start with "cloudinit": Proxmox would take the volume for a cloud-init drive, and write over it`)
	case strings.Contains(name, growthMark):
		return fmt.Errorf("must not contain %q: the provider would take the volume for a leftover of release 0.1.0, and delete it", growthMark)
	}
	return nil
}

func (handler) Validate(want option.Value) contract.Problems {
	problems := contract.Validate(rows, want)
	if match := fileName.FindStringSubmatch(want.Get("name").Text()); match != nil {
		if owner := want.Get("owner_id").Or(option.Of(defaultOwner)); match[1] != "" && owner.IsSet() && match[1] != owner.Text() {
			problems.AddInvalid(option.Path{"name"}, "has the owner %s, but owner_id is %s; write just %q, and set owner_id", match[1], owner.Text(), match[2])
		}
		if format := want.Get("format"); match[3] != "" && !format.IsUnknown() && !strings.EqualFold(format.Text(), match[3]) {
			problems.AddInvalid(option.Path{"name"}, "ends in .%s; write just %q, and set format = %[1]q", match[3], match[2])
		}
	}
	if written := want.Get("filesystem"); written.IsSet() && !written.Bool() && hasFileSystem(want) {
		problems.AddInvalid(option.Path{"filesystem"}, "is false, but a subvol is a file system; remove one of the two lines")
	}
	return problems
}

// inFolders lists the types of storage that keep a folder for each owner, and the format in a file's suffix.
var inFolders = []string{"dir", "nfs", "cifs", "glusterfs", "btrfs"}

// idOn returns the id that a storage gives a new volume.
func idOn(storage pve.Storage, owner int, name, format string) pve.VolumeID {
	switch {
	case slices.Contains(inFolders, storage.Type):
		name = fmt.Sprintf("%d/%s.%s", owner, name, format)
	case format == "qcow2":
		name += ".qcow2"
	}
	return pve.VolumeID(storage.Name + ":" + name)
}

func plannedID(storage pve.Storage, v option.Value) pve.VolumeID {
	owner, format, prefix := v.Get("owner_id").Int(), strings.ToLower(v.Get("format").Text()), "vm"
	if format == "subvol" {
		prefix = format
	}
	name := bareName(v.Get("name").Text())
	if hasFileSystem(v) {
		name = ownerDisk
	}
	return idOn(storage, owner, fmt.Sprintf("%s-%d-%s", prefix, owner, name), format)
}

// stateOf returns what a volume's id says about it.
func stateOf(node string, id pve.VolumeID) (option.Value, error) {
	match := fileName.FindStringSubmatch(id.FileName())
	if id.Storage() == "" || id.FileContent() != "" || id.IsLinked() || match == nil || match[1] != strconv.Itoa(id.Owner()) {
		return option.Null(), fmt.Errorf(`%q is not a disk of its own; write an id such as "pve/local-lvm:vm-%d-data"`, id, defaultOwner)
	}
	state := option.ObjectOf(option.Fields{
		"id": option.Of(string(id)), "node": option.Of(node), "storage": option.Of(id.Storage()),
		"name": option.Of(match[2]), "format": option.Of(id.Format()), "owner_id": option.Of(id.Owner()),
	})
	if hasFileSystem(state) || match[2] == ownerDisk && id.Owner() >= firstDerivedOwner && id.Owner() != defaultOwner {
		state = state.With(option.Of(true), "filesystem")
	}
	return state, nil
}

func idOf(v option.Value) pve.VolumeID { return pve.VolumeID(v.Get("id").Text()) }

func (handler) Label(v option.Value) string {
	if id := v.Get("id"); id.IsSet() {
		return "Volume " + id.Text()
	}
	return fmt.Sprintf("Volume %q", v.Get("name").Text())
}
