// Package file is the resource proxmox_file and the data source proxmox_files.
package file

import (
	"context"
	"strings"

	"github.com/hashicorp/terraform-plugin-framework-validators/mapvalidator"
	"github.com/hashicorp/terraform-plugin-framework-validators/stringvalidator"
	"github.com/hashicorp/terraform-plugin-framework/attr"
	"github.com/hashicorp/terraform-plugin-framework/diag"
	"github.com/hashicorp/terraform-plugin-framework/path"
	"github.com/hashicorp/terraform-plugin-framework/resource"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema"
	"github.com/hashicorp/terraform-plugin-framework/schema/validator"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"terraform.local/pve/proxmox/internal/area/file"
)

func contentTypes() []string {
	var names []string
	for _, content := range file.ContentTypes {
		names = append(names, string(content))
	}
	return names
}

func (*fileResource) Schema(_ context.Context, _ resource.SchemaRequest, resp *resource.SchemaResponse) {
	notEmpty := []validator.String{stringvalidator.LengthAtLeast(1)}
	flag := func(doc string) schema.Attribute {
		return schema.BoolAttribute{Optional: true, MarkdownDescription: doc}
	}
	resp.Schema = schema.Schema{
		Version: 100,
		MarkdownDescription: "A disk image, ISO image, container template or snippet on a storage. " +
			"A change of `url`, `source`, `content` or `checksum` updates the file under the same `id`, so it replaces no guest. " +
			"Only snippets need SSH.",
		Attributes: map[string]schema.Attribute{
			"node":    schema.StringAttribute{Required: true, Validators: notEmpty, MarkdownDescription: "Node that stores the file. On a shared storage, any node will do."},
			"storage": schema.StringAttribute{Required: true, Validators: notEmpty, MarkdownDescription: "A directory or network storage that takes the file's content type."},
			"url": schema.StringAttribute{
				Optional: true, Validators: notEmpty,
				MarkdownDescription: "Where to download the file: `https://`, `http://`, or `oci://registry/image:tag` (Proxmox VE 9.1 and later). " +
					"The node downloads it where it can; otherwise the provider does, through a temporary file, and uploads it. " +
					"An image compressed with xz, gzip, zstd or bzip2 is unpacked.",
			},
			"source": schema.StringAttribute{
				Optional: true, Validators: notEmpty,
				MarkdownDescription: "Path of a local file to upload. Each plan hashes it, and it is uploaded again when its bytes change. A compressed image is unpacked.",
			},
			"content": schema.StringAttribute{
				Optional:            true,
				MarkdownDescription: "Text of a snippet, written over SFTP, which needs the provider's `ssh` block. For cloud-init, a VM's inline `user_data` needs no SSH.",
			},
			"cloud_init_files": schema.MapAttribute{
				Optional: true, ElementType: types.StringType,
				Validators: []validator.Map{mapvalidator.KeysAre(stringvalidator.OneOf("user-data", "meta-data", "vendor-data", "network-config"))},
				MarkdownDescription: "Texts by name (`user-data`, `meta-data`, `vendor-data`, `network-config`) to store as a NoCloud ISO image, for a VM's `cdroms`. " +
					"It takes the place of Telmate's `proxmox_cloud_init_disk`; for a new VM, inline `user_data` is simpler.",
			},
			"name": schema.StringAttribute{
				Optional: true, Computed: true, Validators: notEmpty,
				MarkdownDescription: "File name. By default it is taken from `url` or `source` at creation, and then kept. " +
					"The stored name, which `id` shows, loses a compression suffix, has `_` for characters that Proxmox does not allow, " +
					"and for a disk image has the real format in place of `.img`.",
			},
			"content_type": schema.StringAttribute{
				Optional: true, Computed: true, Validators: []validator.String{stringvalidator.OneOf(contentTypes()...)},
				MarkdownDescription: "One of `" + strings.Join(contentTypes(), "`, `") + "`. By default it follows from the name at creation, and is then kept. Disk images and OVAs are `import`.",
			},
			"checksum": schema.StringAttribute{
				Optional: true,
				MarkdownDescription: "`algorithm:hex` of the file as published, before unpacking. The algorithm is `md5`, `sha1`, `sha224`, `sha256`, `sha384` or `sha512`. " +
					"A file that does not match is not stored.",
			},
			"insecure": flag("Accept any TLS certificate from `url`."),
			"follow_changes": flag("Download again when the file behind `url` changes its date or size, or the stored copy its size. " +
				"Each plan then asks the server. With `checksum`, only the stored copy is watched."),
			"overwrite":       flag("Replace a file of this name that exists already. Without it, such a file is an error and stays as it is."),
			"keep_on_destroy": flag("Leave the file on the storage when the resource is destroyed. It must have been applied before."),
			"id":              schema.StringAttribute{Computed: true, MarkdownDescription: "Volume id, such as `local:import/debian.qcow2`. It is known at plan time."},
			"revision":        schema.StringAttribute{Computed: true, MarkdownDescription: "Changes when the file does. For `replace_triggered_by`."},
			"size_bytes":      schema.Int64Attribute{Computed: true, MarkdownDescription: "Size of the stored file. It is unknown exactly when the plan writes the file."},
			"disks": schema.ListAttribute{
				Computed: true, ElementType: types.StringType,
				MarkdownDescription: "For an OVA, the volume ids of the disks in it, for `import_from`. Otherwise empty.",
			},
		},
	}
}

var needsOrigin = diag.NewErrorDiagnostic("A file needs exactly one origin",
	"Set one of url (to download), source (a local file), content (text) and cloud_init_files. Only an imported file can do with name and content_type alone.")

func (*fileResource) ValidateConfig(ctx context.Context, req resource.ValidateConfigRequest, resp *resource.ValidateConfigResponse) {
	var config model
	if resp.Diagnostics.Append(req.Config.Get(ctx, &config)...); resp.Diagnostics.HasError() {
		return
	}
	given, undecided := 0, 0
	for _, origin := range []attr.Value{config.URL, config.Source, config.Content, config.Seed} {
		if origin.IsUnknown() {
			undecided++
		} else if !origin.IsNull() {
			given++
		}
	}
	// An imported file has no origin, but all that names it. The plan refuses to create one so.
	if isNamed := !config.Name.IsNull() && !config.ContentType.IsNull(); given > 1 || given+undecided == 0 && !isNamed {
		resp.Diagnostics.Append(needsOrigin)
	}
	if isSet(config.Checksum) {
		if _, err := file.ParseChecksum(config.Checksum.ValueString()); err != nil {
			resp.Diagnostics.AddAttributeError(path.Root("checksum"), "Cannot read checksum", err.Error()+".")
		}
	}
	if err := config.origin().Check(); err != nil {
		resp.Diagnostics.AddAttributeError(path.Root("url"), "Cannot use url", err.Error()+".")
	}
}
