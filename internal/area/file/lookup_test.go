package file_test

import (
	"testing"

	"terraform.local/pve/proxmox/internal/area/areatest"
)

func TestOneFileIsFoundByItsName(t *testing.T) {
	r := areatest.Simple(t)
	const where = `{"node": "pve", "storage": "local", `
	r.Has(r.Data("file", where+`"name": "tiny.iso"}`), `{"id": "local:iso/tiny.iso", "content_type": "iso", "format": "iso", "size_bytes": 358400, "disks": []}`)
	r.Has(r.Data("file", where+`"name": "user.yaml", "content_type": "Snippets"}`), `{"id": "local:snippets/user.yaml", "content_type": "Snippets"}`)
	for arguments, words := range map[string]string{
		where + `"name": "tiny.img"}`:                           "tiny.iso",
		where + `"name": "tiny.iso", "content_type": "vztmpl"}`: "was not found",
		`{"node": "pve", "storage": "nas", "name": "tiny.iso"}`: `no storage "nas"`,
	} {
		_, diags := r.TryData("file", arguments)
		r.Says(diags, "ERROR", words)
	}
}
