package file

import (
	"encoding/json"
	"strings"
	"testing"

	"terraform.local/pve/proxmox/internal/contract"
)

func FuzzAMovedFileKeepsItsID(f *testing.F) {
	f.Add("download_file", `{"id": "local:iso/a.img", "node_name": "pve", "url": "https://example.com/a", "checksum": "ab", "verify": false}`)
	f.Add("file", `{"id": "pve/local:snippets/a.yaml", "node_name": "pve", "source_file": [{"path": "./a.yaml"}], "source_raw": []}`)
	f.Add("cloud_init_disk", `{"id": "local:iso/tf-ci-a.iso", "pve_node": "pve", "user_data": "#cloud-config"}`)
	f.Fuzz(func(t *testing.T, typeName, state string) {
		moved, taken := Area().Resources[0].Move(typeName, contract.SavedState{JSON: []byte(state)})
		if !taken || moved.Problems != nil {
			return
		}
		var old map[string]json.RawMessage
		var was string
		_ = json.NewDecoder(strings.NewReader(state)).Decode(&old) // The move has read it.
		_ = json.Unmarshal(old["id"], &was)
		if m := (model{moved.State}); m.text("id") == "" || !strings.HasSuffix(was, m.text("id")) || m.text("node") == "" {
			t.Errorf("%q became %q on %s", was, m.text("id"), m.text("node"))
		}
	})
}
