package file

import (
	"context"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/hashicorp/terraform-plugin-framework-validators/stringvalidator"
	"github.com/hashicorp/terraform-plugin-framework/datasource"
	"github.com/hashicorp/terraform-plugin-framework/datasource/schema"
	"github.com/hashicorp/terraform-plugin-framework/path"
	"github.com/hashicorp/terraform-plugin-framework/schema/validator"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"terraform.local/pve/proxmox/internal/area/file"
	"terraform.local/pve/proxmox/internal/provider/connection"
	"terraform.local/pve/proxmox/internal/pve"
)

type filesSource struct{ connection.DataSource }

// NewFiles returns the data source proxmox_files.
func NewFiles() datasource.DataSource { return &filesSource{} }

type filesModel struct {
	Node        string         `tfsdk:"node"`
	Storage     types.String   `tfsdk:"storage"`
	ContentType types.String   `tfsdk:"content_type"`
	NameRegex   types.String   `tfsdk:"name_regex"`
	IDs         []pve.VolumeID `tfsdk:"ids"`
	Files       []listedFile   `tfsdk:"files"`
}

type listedFile struct {
	ID          pve.VolumeID    `tfsdk:"id"`
	Name        string          `tfsdk:"name"`
	Storage     string          `tfsdk:"storage"`
	ContentType pve.ContentType `tfsdk:"content_type"`
	Format      string          `tfsdk:"format"`
	Size        int64           `tfsdk:"size_bytes"`
	Changed     string          `tfsdk:"changed_at"`
}

func (*filesSource) Metadata(_ context.Context, req datasource.MetadataRequest, resp *datasource.MetadataResponse) {
	resp.TypeName = req.ProviderTypeName + "_files"
}

func (*filesSource) Schema(_ context.Context, _ datasource.SchemaRequest, resp *datasource.SchemaResponse) {
	text := func(doc string) schema.Attribute {
		return schema.StringAttribute{Computed: true, MarkdownDescription: doc}
	}
	resp.Schema = schema.Schema{
		MarkdownDescription: "The disk images, ISO images, container templates and snippets on a node's storages. Proxmox shows snippets only to a caller with `Datastore.Allocate`.",
		Attributes: map[string]schema.Attribute{
			"node":    schema.StringAttribute{Required: true, MarkdownDescription: "Node whose storages are listed."},
			"storage": schema.StringAttribute{Optional: true, MarkdownDescription: "List only this storage. By default all active ones are listed."},
			"content_type": schema.StringAttribute{
				Optional: true, Validators: []validator.String{stringvalidator.OneOf(contentTypes()...)},
				MarkdownDescription: "List only this content: `" + strings.Join(contentTypes(), "`, `") + "`.",
			},
			"name_regex": schema.StringAttribute{Optional: true, MarkdownDescription: "List only files whose name matches this regular expression."},
			"ids":        schema.ListAttribute{Computed: true, ElementType: types.StringType, MarkdownDescription: "Their volume ids, sorted."},
			"files": schema.ListNestedAttribute{
				Computed: true, MarkdownDescription: "The files, in the order of `ids`.",
				NestedObject: schema.NestedAttributeObject{Attributes: map[string]schema.Attribute{
					"id":           text("Volume id."),
					"name":         text("File name."),
					"storage":      text("Storage that holds it."),
					"content_type": text("Content type."),
					"format":       text("Format, such as `qcow2`, `iso` or `tzst`."),
					"changed_at":   text("When it was last written, in RFC 3339 form."),
					"size_bytes":   schema.Int64Attribute{Computed: true, MarkdownDescription: "Size of the file."},
				}},
			},
		},
	}
}

func (s *filesSource) Read(ctx context.Context, req datasource.ReadRequest, resp *datasource.ReadResponse) {
	var m filesModel
	if resp.Diagnostics.Append(req.Config.Get(ctx, &m)...); resp.Diagnostics.HasError() {
		return
	}
	wanted, err := regexp.Compile(m.NameRegex.ValueString())
	if err != nil {
		resp.Diagnostics.AddAttributeError(path.Root("name_regex"), "Cannot read name_regex", err.Error()+".")
		return
	}
	volumes, err := file.List(ctx, s.Client, m.Node, m.Storage.ValueString(), pve.ContentType(m.ContentType.ValueString()))
	if err != nil {
		resp.Diagnostics.Append(connection.Diagnostic("Cannot list the files of node "+m.Node, err))
		return
	}
	m.IDs, m.Files = []pve.VolumeID{}, []listedFile{}
	for _, v := range slices.DeleteFunc(volumes, func(v pve.Volume) bool { return !wanted.MatchString(v.ID.FileName()) }) {
		m.IDs = append(m.IDs, v.ID)
		m.Files = append(m.Files, listedFile{
			ID: v.ID, Name: v.ID.FileName(), Storage: v.ID.Storage(), ContentType: v.ID.FileContent(),
			Format: v.Format, Size: v.Size, Changed: time.Unix(v.Created, 0).UTC().Format(time.RFC3339),
		})
	}
	resp.Diagnostics.Append(resp.State.Set(ctx, m)...)
}
