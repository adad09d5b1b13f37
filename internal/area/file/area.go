// Package file puts images, templates and snippets on a Proxmox storage, from a URL, a local file or text.
package file

import (
	"errors"
	"slices"
	"strings"
	"time"

	"terraform.local/pve/proxmox/internal/contract"
	"terraform.local/pve/proxmox/internal/option"
)

// Area lists proxmox_file, and the data sources for one file and for many.
func Area() contract.Area {
	resource := contract.NewResource(contract.Definition{
		Schema: contract.Schema{Name: "file", Rows: rows, Doc: "A disk image, ISO image, container template or snippet on a storage. " +
			"Every change is made in place. If it gives the file another `id` or node, the new file is stored first, and the former one is deleted once no guest uses it. " +
			"An ISO image or snippet that a guest uses is not destroyed. No other file than a snippet needs SSH."},
		Identity: contract.Identity{
			Rows:     option.Rows{option.String("id").Required().Doc("The volume id."), option.String("node").Doc("The node. It may be left out if the cluster has only one, or the storage is shared.")},
			ImportID: func(v option.Value) string { return strings.TrimPrefix(model{v}.importID(), "/") },
		},
		// A transfer takes as long as the line needs, so it has no limit by default.
		Timeouts:   contract.Timeouts{Read: 5 * time.Minute, Delete: 20 * time.Minute},
		PrivateKey: "file",
		Peers:      contract.Peers{Types: []string{"file", "download_file", "oci_image", "storage_iso", "cloud_init_disk"}, Adopt: adopt},
		Provides:   provides,
		Usage:      usage,
		Resembles:  resembles,
	}, handler{})
	return contract.Area{Resources: []*contract.Resource{resource}, DataSources: []*contract.DataSource{oneFile, files}}
}

// provides names an OVA by its own id, under which guests look for the disks in it.
func provides(state option.Value) []contract.Ref {
	if storage := state.Get("storage"); !state.Get("id").IsSet() && storage.IsSet() {
		return []contract.Ref{contract.Unnamed(contract.RefFile, storage.Text())}
	}
	return []contract.Ref{fileRef(state.Get("id").Text())}
}

// resembles does without the id, which a configuration lacks.
func resembles(config, state option.Value) bool {
	c, s := model{config}, model{state}
	return c.agrees(s, "node", "storage") && (c.agrees(s, "name") || c.Get("name").IsNull() && c.agrees(s, originAttributes...))
}

func contentType() *option.Option {
	var names []string
	for _, content := range ContentTypes {
		names = append(names, string(content))
	}
	return option.Enum("content_type", names...)
}

func nonEmpty(name string) *option.Option {
	return option.String(name).Check(func(v option.Value) error {
		if v.Text() == "" {
			return errors.New("cannot be empty; leave it out, or use null")
		}
		return nil
	})
}

func flag(name string) *option.Option { return option.Bool(name).Default(option.Null()).Input() }

// seedFiles are the files that a NoCloud image can have.
var seedFiles = []string{"user-data", "meta-data", "vendor-data", "network-config"}

var rows = option.Rows{
	nonEmpty("node").Required().Doc("Node that stores the file. On a shared storage, any node will do."),
	nonEmpty("storage").Required().Doc("A directory or network storage that takes the file's content type."),
	nonEmpty("url").Input().Doc("Where to download the file: `https://`, `http://`, `oci://registry/image:tag` (Proxmox VE 9.1 and later), " +
		"or `appliance://NAME` for a container template that `pveam available` lists, which is checked against that list's checksum. " +
		"The node downloads it where it can; otherwise the provider does, through a temporary file, and uploads it. " +
		"An image compressed with xz, gzip, zstd or bzip2 is unpacked."),
	nonEmpty("source").Input().Doc("Path of a local file to upload. Each plan hashes it, and it is uploaded again when its bytes change. A compressed image is unpacked."),
	option.String("content").Input().Doc("Text of a snippet, written over SFTP, which needs the provider's `ssh` block. For cloud-init, a VM's inline `user_data` needs no SSH."),
	option.Map("cloud_init_files", option.String("")).Input().
		Doc("Texts by name (`user-data`, `meta-data`, `vendor-data`, `network-config`) to store as a NoCloud ISO image, for a VM's `cdroms`. " +
			"It takes the place of Telmate's `proxmox_cloud_init_disk`; for a new VM, inline `user_data` is simpler."),
	nonEmpty("name").Doc("File name. By default it is taken from `url` or `source`, and changes with them. Set it to keep one `id`. " +
		"The stored name, which `id` shows, loses a compression suffix, has `_` for characters that Proxmox does not allow, " +
		"and for a disk image has the real format in place of `.img`."),
	contentType().Doc("What kind of file it is. By default that follows from the name, and is kept for as long as the name allows. Disk images and OVAs are `import`."),
	option.String("checksum").Input().Doc("`algorithm:hex` of the file as published, before unpacking. The algorithm is `md5`, `sha1`, `sha224`, `sha256`, `sha384` or `sha512`. " +
		"A file that does not match is not stored."),
	flag("insecure").Doc("Accept any TLS certificate from `url`."),
	flag("follow_changes").Doc("Download again when the file behind `url` changes its date or size, or the stored copy its size. " +
		"Each plan then asks the server. With `checksum`, only the stored copy is watched."),
	flag("overwrite").Doc("Replace a file of this name that exists already. Without it, such a file is an error and stays as it is."),
	flag("keep_on_destroy").Doc("Leave the file on the storage when the resource is destroyed, or gets another `id`. It must have been applied before."),
	option.String("id").Output().Doc("Volume id, such as `local:import/debian.qcow2`. It is known at plan time."),
	option.String("revision").Output().Doc("Changes when the file's content does, and not when the same content is stored again. For `replace_triggered_by`."),
	option.Int("size_bytes").Output().Doc("Size of the stored file. It is unknown exactly when the plan writes the file, or deletes a former one."),
	option.List("disks", option.String("")).Output().Doc("For an OVA, the volume ids of the disks in it, for `import_from`. Otherwise empty."),
}

var needsOrigin = contract.Problem{Severity: contract.Error, Summary: "A file needs exactly one origin",
	Detail: "Set one of url (to download), source (a local file), content (text) and cloud_init_files. Only an imported file can do with name and content_type alone."}

func (handler) Validate(config option.Value) contract.Problems {
	// A text in cloud_init_files may be null, which the rows would refuse.
	problems := contract.Validate(rows, config.Without("cloud_init_files"))
	for _, name := range config.Get("cloud_init_files").Names() {
		if !slices.Contains(seedFiles, name) {
			problems.AddInvalid(option.Path{"cloud_init_files", name}, "is not a file that cloud-init reads; use %s", option.Alternatives(seedFiles))
		}
	}
	m := model{config}
	given := slices.DeleteFunc(slices.Clone(originAttributes), func(name string) bool { return !m.Get(name).IsSet() })
	// An imported file has no origin, but all that names it. The plan refuses to create one so.
	if isNamed := !m.Get("name").IsNull() && !m.Get("content_type").IsNull(); len(given) > 1 || !m.hasOrigin() && !isNamed {
		problems.Add(needsOrigin)
	}
	if m.Get("checksum").IsSet() {
		if _, err := ParseChecksum(m.text("checksum")); err != nil {
			problems.Add(contract.Problem{Severity: contract.Error, Path: option.Path{"checksum"}, Summary: "Cannot read checksum", Detail: err.Error() + "."})
		}
	}
	if err := m.origin().Check(); err != nil {
		problems.Add(contract.Problem{Severity: contract.Error, Path: option.Path{"url"}, Summary: "Cannot use url", Detail: err.Error() + "."})
	}
	return problems
}
