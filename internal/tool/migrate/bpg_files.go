package migrate

import (
	"strings"

	"terraform.local/pve/proxmox/internal/tool/migrate/expr"
)

func bpgFiles() []*mapping {
	place := list(arg("node_name", "node"), arg("datastore_id", "storage"), fileID())
	fetched := list(place, obsolete("upload_timeout", "a transfer has no time limit"),
		arg("file_name", "name"), arg("overwrite_unmanaged", "overwrite").onlyTrue(), output("size", "@.size_bytes"),
	)
	return []*mapping{
		{from: bothNames("download_file"), to: "proxmox_file", rules: list(
			fetched, same("url"), checksum(),
			contentType(), arg("verify", "insecure").converted("@ ? null : true", "@ != true"),
			arg("overwrite", "follow_changes").onlyTrue().or(expr.True).provided(unset("checksum")),
			obsolete("decompression_algorithm", "a compressed image is recognised and unpacked"),
		)},
		{from: bothNames("oci_image"), to: "proxmox_file", rules: list(
			fetched, obsolete("overwrite", "an image is pulled again when its reference changes"),
			arg("reference", "url").converted(`"oci://${@}"`, `trimprefix(@, "oci://")`),
		)},
		{from: bpgPrefix + "file", to: "proxmox_file", rules: list(
			place,
			obsolete("timeout_upload upload_mode", "a transfer has one way, and no time limit"),
			contentType(), keep("overwrite").onlyTrue().or(expr.True),
			arg("file_mode", "").by(func(s site) {
				s.unconverted("has no counterpart; the stored file keeps its mode, so check it with chmod when the file is written again")
			}),
			output("file_name", "@.name"), output("file_size", "@.size_bytes"), output("file_tag", "@.revision"),
			block("source_raw", "", arg("data", "content"), arg("file_name", "name"),
				unmatched("resize", "pad the text yourself, with format()")),
			block("source_file", "", keep("insecure").onlyTrue(), obsolete("min_tls changed", "changes are found by the file's hash"),
				arg("path", "source").by(fileOrigin, "url").reads("coalesce(@.source, @.url)"),
				arg("file_name", "name").nonEmpty(),
				keep("checksum").converted("", `split(":", @)[1]`).by(func(s site) {
					s.ifSet().set("checksum", expr.Join(`"sha256:"`, s.item.value))
				}),
			),
		)},
	}
}

// contentType leaves "iso" to be inferred. bpg kept disk images under it, from
// where Proxmox's API cannot import them. A stored file keeps its type all the same.
func contentType() *rule {
	return keep("content_type").by(func(s site) {
		_, suffix := s.arg("file_name").Ends()
		if s.item.value == `"iso"` && !strings.HasSuffix(suffix, ".iso") {
			s.dropped("the stored file keeps its type, and a new one gets import if it is a disk image")
		} else {
			s.set("content_type", s.item.value)
		}
	})
}

// fileOrigin tells a URL from a local path, which bpg takes in one argument.
func fileOrigin(s site) {
	isURL := s.item.value.Map(func(path expr.Expr) expr.Expr {
		prefix, _ := path.Ends()
		if prefix != "" || strings.HasPrefix(string(path), `"${path.`) {
			return expr.Bool(strings.HasPrefix(prefix, "http://") || strings.HasPrefix(prefix, "https://"))
		}
		return expr.Splice(`can(regex("^https?://", @))`, path)
	})
	s.only(isURL).set("url", s.item.value)
	s.only(expr.Not(isURL)).set("source", s.item.value)
}
