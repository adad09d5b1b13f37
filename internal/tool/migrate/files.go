package migrate

import (
	"slices"
	"strings"

	"terraform.local/pve/proxmox/internal/tool/migrate/expr"
)

func bpgFiles() []*mapping {
	place := list(arg("node_name", "node"), arg("datastore_id", "storage"), fileID())
	fetched := slices.Concat(place, obsolete("upload_timeout", "a transfer has no time limit"), list(
		arg("file_name", "name"), arg("overwrite_unmanaged", "overwrite").onlyTrue(), output("size", "@.size_bytes"),
	))
	return []*mapping{
		{block: "resource", from: bothNames("download_file"), to: "proxmox_file", rules: slices.Concat(
			fetched, same("url"), checksum(), list(
				contentType(), arg("verify", "insecure").converted("@ ? null : true", "@ != true"),
				arg("overwrite", "follow_changes").onlyTrue().or(expr.True).provided(func(s site) expr.Expr { return expr.Not(s.facts.isSet(s.arg("checksum"))) }),
			),
			obsolete("decompression_algorithm", "a compressed image is recognised and unpacked"),
		)},
		{block: "resource", from: bothNames("oci_image"), to: "proxmox_file", rules: slices.Concat(
			fetched, obsolete("overwrite", "an image is pulled again when its reference changes"),
			list(arg("reference", "url").converted(`"oci://${@}"`, `trimprefix(@, "oci://")`)),
		)},
		{block: "resource", from: []string{bpgPrefix + "file"}, to: "proxmox_file", rules: slices.Concat(
			place,
			obsolete("timeout_upload upload_mode", "a transfer has one way, and no time limit"),
			list(
				contentType(), arg("overwrite", "overwrite").onlyTrue().or(expr.True), fileMode(),
				output("file_name", "@.name"), output("file_size", "@.size_bytes"), output("file_tag", "@.revision"),
				block("source_raw", "", list(arg("data", "content"), arg("file_name", "name")),
					unmatched("resize", "pad the text yourself, with format()")),
				block("source_file", "", list(arg("insecure", "insecure").onlyTrue()), obsolete("min_tls changed", "changes are found by the file's hash"), list(
					arg("path", "source").by(fileOrigin, "url").reads("coalesce(@.source, @.url)"),
					arg("file_name", "name").nonEmpty(),
					arg("checksum", "checksum").converted("", `split(":", @)[1]`).by(func(s site) {
						s.only(s.facts.isSet(s.item.value)).set("checksum", expr.Join(`"sha256:"`, s.item.value))
					}),
				)),
			),
		)},
	}
}

// onlyTrue leaves a false out, as a moved state does, so that the two agree.
func (r *rule) onlyTrue() *rule { return r.converted("@ ? true : null", "@ == true") }

// fileID keeps replace_triggered_by working: the old id changed with the file, and now revision does.
func fileID() *rule {
	r := output("id", "@.id")
	r.idiom = func(ref *reference) bool {
		ref.result = instance + ".revision"
		return ref.isTrigger
	}
	return r
}

// contentType leaves "iso" to be inferred. bpg kept disk images under it, from
// where Proxmox's API cannot import them. A stored file keeps its type all the same.
func contentType() *rule {
	return arg("content_type", "content_type").by(func(s site) {
		_, suffix := s.arg("file_name").Ends()
		if s.item.value == `"iso"` && !strings.HasSuffix(suffix, ".iso") {
			s.dropped("the stored file keeps its type, and a new one gets import if it is a disk image")
			return
		}
		s.set("content_type", s.item.value)
	})
}

func fileMode() *rule {
	return arg("file_mode", "").by(func(s site) {
		s.unconverted("has no counterpart; the stored file keeps its mode, so check it with chmod when the file is written again")
	})
}

func checksum() []*rule {
	return append(helping("checksum_algorithm"), arg("checksum", "checksum").converted("", `split(":", @)[1]`).by(func(s site) {
		s.only(s.facts.isSet(s.item.value)).set("checksum", expr.Join(s.argOr("checksum_algorithm", `"sha256"`), `":"`, s.item.value))
	}))
}

// fileOrigin tells a URL from a local path, which bpg takes in one argument.
func fileOrigin(s site) {
	isURL := s.item.value.Map(func(path expr.Expr) expr.Expr {
		prefix, _ := path.Ends()
		if prefix != "" || strings.HasPrefix(string(path), `"${path.`) {
			return boolean(strings.HasPrefix(prefix, "http://") || strings.HasPrefix(prefix, "https://"))
		}
		return expr.Splice(`can(regex("^https?://", @))`, path)
	})
	s.only(isURL).set("url", s.item.value)
	s.only(expr.Not(isURL)).set("source", s.item.value)
}

// writesSnippets reports whether a converted file may need SSH.
func (r *run) writesSnippets() bool {
	for _, m := range r.modules {
		for _, s := range m.subjects {
			if s.block.Labels[0] == bpgPrefix+"file" && strings.Contains(s.source.Text(s.block.Range()), "snippets") {
				return true
			}
		}
	}
	return false
}

func telmateISO() *mapping {
	return &mapping{block: "resource", from: []string{"proxmox_storage_iso"}, to: "proxmox_file", rules: slices.Concat(
		same("storage url"), checksum(), obsolete("timeouts", "a transfer has no time limit"),
		list(arg("pve_node", "node"), arg("filename", "name"), fileID(), arg("", "content_type").or(`"iso"`)),
	)}
}

func telmateCloudInitDisk() *mapping {
	parts := "user_data meta_data vendor_data network_config"
	return &mapping{block: "resource", from: []string{"proxmox_cloud_init_disk"}, to: "proxmox_file", rules: slices.Concat(
		same("storage"),
		list(
			arg("pve_node", "node"), fileID(), output("sha256", "@.revision"), output("size", "@.size_bytes"),
			arg("name", "name").reads(`regex("^tf-ci-(.*)[.]iso$", @.name)[0]`).by(func(s site) { s.set("name", expr.Join(`"tf-ci-"`, s.item.value, `".iso"`)) }),
		),
		each(parts, func(name string) *rule {
			file := strings.ReplaceAll(name, "_", "-")
			return arg(name, "").reads(`@.cloud_init_files["`+file+`"]`).by(func(s site) { s.setEntry("cloud_init_files", file, s.item.value) }, "cloud_init_files")
		}),
	)}
}
