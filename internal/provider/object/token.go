package object

import (
	"context"
	"encoding/json"

	"github.com/hashicorp/terraform-plugin-framework/ephemeral"
	"github.com/hashicorp/terraform-plugin-framework/ephemeral/schema"

	"terraform.local/pve/proxmox/internal/area/access"
	"terraform.local/pve/proxmox/internal/engine/object"
	"terraform.local/pve/proxmox/internal/option"
	"terraform.local/pve/proxmox/internal/provider/connection"
	"terraform.local/pve/proxmox/internal/provider/rows"
)

// NewToken returns the ephemeral API token.
func NewToken() ephemeral.EphemeralResource { return &token{} }

type token struct{ connection.Ephemeral }

var (
	_ ephemeral.EphemeralResourceWithValidateConfig = (*token)(nil)
	_ ephemeral.EphemeralResourceWithClose          = (*token)(nil)
)

func (*token) Metadata(_ context.Context, req ephemeral.MetadataRequest, resp *ephemeral.MetadataResponse) {
	resp.TypeName = req.ProviderTypeName + "_" + access.Token.Name
}

func (*token) Schema(_ context.Context, _ ephemeral.SchemaRequest, resp *ephemeral.SchemaResponse) {
	resp.Schema = schema.Schema{
		MarkdownDescription: "An API token that lasts for one plan or apply and never enters plan or state. Each of them makes its own, and removes it at the end.",
		Attributes:          map[string]schema.Attribute{},
	}
	for _, row := range access.TemporaryToken {
		spec, reported := row.Spec, row.Spec.Role == option.Output
		if row.Kind == option.KindMap {
			resp.Schema.Attributes[row.Name] = schema.MapAttribute{MarkdownDescription: spec.Doc, ElementType: rows.Type(spec.Elem), Optional: true}
			continue
		}
		resp.Schema.Attributes[row.Name] = schema.StringAttribute{
			MarkdownDescription: spec.Doc, Required: spec.Required, Optional: !spec.Required && !reported, Computed: reported, Sensitive: spec.Sensitive,
		}
	}
}

func (*token) ValidateConfig(_ context.Context, req ephemeral.ValidateConfigRequest, resp *ephemeral.ValidateConfigResponse) {
	resp.Diagnostics.Append(rows.Faults(access.TemporaryToken, access.TemporaryToken.Validate(rows.Value(req.Config.Raw)))...)
}

func (t *token) Open(ctx context.Context, req ephemeral.OpenRequest, resp *ephemeral.OpenResponse) {
	config := rows.Value(req.Config.Raw)
	opened, err := access.OpenToken(ctx, cluster(t.Connection), config)
	if err != nil {
		resp.Diagnostics.Append(connection.Diagnostic("Cannot make a token for "+config.Get("user_id").Text(), err))
		return
	}
	id, _ := json.Marshal(opened.Get(object.ID).Text()) // A string always encodes.
	resp.Diagnostics.Append(resp.Private.SetKey(ctx, object.ID, id)...)
	resp.Result.Raw = rows.Raw(opened, req.Config.Raw.Type())
}

func (t *token) Close(ctx context.Context, req ephemeral.CloseRequest, resp *ephemeral.CloseResponse) {
	data, problems := req.Private.GetKey(ctx, object.ID)
	resp.Diagnostics.Append(problems...)
	var id string
	err := json.Unmarshal(data, &id)
	if err == nil {
		err = access.CloseToken(ctx, cluster(t.Connection), id)
	}
	if err != nil {
		resp.Diagnostics.Append(connection.Diagnostic("Cannot remove the ephemeral token", err))
	}
}
