package image

import (
	"sync"

	"terraform.local/pve/proxmox/internal/pvesim/api"
	"terraform.local/pve/proxmox/internal/pvesim/core"
)

// Host is the web server of the fixture. The simulator answers for it itself
// and never connects to that address.
const Host = "127.0.0.1:8080"

// isoSHA256 is the digest of the ISO on the node where the recordings were made.
const isoSHA256 = "c9d040a0d25fa856da20bdd2a76468932feadfd90d8a869f63c7ceea8a8590ef"

// Sample is a file of the fixture. It is described, not stored.
type Sample struct {
	File *core.File
	// Content is the type under which storage "local" holds it, or "" if it does not.
	Content string
	// MIMEType is how Host serves it, or "" if it does not.
	MIMEType string
	// Unpacked is what a gzipped sample holds.
	Unpacked *core.File
}

// Samples returns the fixture's files by name. They must not be changed.
var Samples = sync.OnceValue(func() map[string]Sample {
	const binary, gzipped = "application/octet-stream", "application/gzip"
	iso := standIn([]byte("tiny.iso"), 358400)
	iso.SHA256 = isoSHA256
	blank := standIn(QCOW2(2*api.GiB), 196640)
	linux := standIn(QCOW2(64*api.MiB), 22872064)
	cloud := standIn(QCOW2(3*api.GiB), 340*api.MiB)
	linux.Blank, cloud.Blank = false, false
	return map[string]Sample{
		"tiny.iso":          {File: iso, Content: "iso", MIMEType: "application/x-iso9660-image"},
		"blank-2g.qcow2":    {File: blank, Content: "import", MIMEType: binary},
		"tiny-linux.qcow2":  {File: linux, Content: "import", MIMEType: binary},
		"tiny-ct.tar.gz":    {File: standIn([]byte("tiny-ct"), 1072589), Content: "vztmpl", MIMEType: gzipped},
		"user.yaml":         {File: core.SmallFile([]byte("#cloud-config\nhostname: snippet\n")), Content: "snippets"},
		"hook.sh":           {File: core.SmallFile([]byte("#!/bin/sh\nexit 0\n")), Content: "snippets"},
		"debian-13.qcow2":   {File: cloud, MIMEType: binary},
		"tiny.iso.gz":       {File: standIn([]byte("tiny.iso.gz"), 675), MIMEType: gzipped, Unpacked: iso},
		"blank-2g.qcow2.gz": {File: standIn([]byte("blank-2g.qcow2.gz"), 410), MIMEType: gzipped, Unpacked: blank},
	}
})

func standIn(beginning []byte, size int64) *core.File {
	file := core.SmallFile(beginning)
	file.Size = size
	readHeader(file)
	return file
}
