package file

import (
	"cmp"
	"errors"
	"strings"

	"terraform.local/pve/proxmox/internal/contract"
	"terraform.local/pve/proxmox/internal/option"
)

// adopt returns the state that the converted configuration would have left.
// It must plan no update, which would set off every replace_triggered_by that names the file.
func adopt(typeName string, old contract.PeerState) (option.Value, error) {
	id := old.Text("id")
	if node, volume, found := strings.Cut(id, "/"); found && !strings.Contains(node, ":") {
		id = volume
	}
	t, err := TargetOf(old.Text("node_name", "pve_node"), id)
	if err != nil || t.Node == "" {
		return option.Null(), errors.New("the old state does not say on which node and storage the file is")
	}
	raw, local := old.Block("source_raw"), old.Block("source_file")
	m := imported(t)
	turnOn := func(name string, on bool) {
		if on {
			m.set(name, option.Of(true))
		}
	}
	m.set("name", option.Of(cmp.Or(raw.Text("file_name"), local.Text("file_name"), old.Text("file_name", "filename"), t.Name)))
	m.set("revision", record{}.revision())
	m.set("url", option.OrNull(old.Text("url")))
	m.set("content", option.OrNull(raw.Text("data")))
	turnOn("insecure", !old.Flag("verify", true) || local.Flag("insecure", false))
	turnOn("overwrite", old.Flag("overwrite_unmanaged", false) || typeName == "file" && old.Flag("overwrite", true))
	if sum := cmp.Or(old.Text("checksum"), local.Text("checksum")); sum != "" {
		m.set("checksum", option.Of(cmp.Or(old.Text("checksum_algorithm"), "sha256")+":"+sum))
	}
	switch path := local.Text("path"); {
	case strings.HasPrefix(path, "http://") || strings.HasPrefix(path, "https://"):
		m.set("url", option.Of(path))
	case path != "":
		m.set("source", option.Of(path))
	case typeName == "oci_image":
		m.set("url", option.Of("oci://"+old.Text("reference")))
	case typeName == "download_file":
		turnOn("follow_changes", old.Flag("overwrite", true) && m.Get("checksum").IsNull())
	case typeName == "cloud_init_disk":
		texts := option.Fields{}
		for _, name := range seedFiles {
			if text := old.Text(strings.ReplaceAll(name, "-", "_")); text != "" {
				texts[name] = option.Of(text)
			}
		}
		m.set("cloud_init_files", option.ObjectOf(texts))
	}
	return m.Value, nil
}
