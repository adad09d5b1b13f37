package file

import (
	"testing"

	"github.com/hashicorp/terraform-plugin-go/tfprotov6"

	"terraform.local/pve/proxmox/internal/provider/peerstate"
)

func FuzzAMovedFileKeepsItsID(f *testing.F) {
	f.Add("download_file", `{"id": "local:iso/a.img", "node_name": "pve", "url": "https://example.com/a", "checksum": "ab", "verify": false}`)
	f.Add("file", `{"id": "pve/local:snippets/a.yaml", "node_name": "pve", "source_file": [{"path": "./a.yaml"}], "source_raw": []}`)
	f.Add("cloud_init_disk", `{"id": "local:iso/tf-ci-a.iso", "pve_node": "pve", "user_data": "#cloud-config"}`)
	f.Fuzz(func(t *testing.T, typeName, state string) {
		old, err := peerstate.Parse(&tfprotov6.RawState{JSON: []byte(state)})
		if err != nil {
			return
		}
		if m, err := adopted(typeName, old); err == nil {
			id, was := m.ID.ValueString(), old.Text("id")
			if id == "" || len(id) > len(was) || was[len(was)-len(id):] != id || m.Node.ValueString() == "" {
				t.Errorf("%q became %q on %s", was, id, m.Node)
			}
		}
	})
}
