package guest

import (
	"context"
	"fmt"

	"github.com/hashicorp/terraform-plugin-framework/diag"
	"github.com/hashicorp/terraform-plugin-framework/list"
	"github.com/hashicorp/terraform-plugin-framework/list/schema"

	"terraform.local/pve/proxmox/internal/option"
	"terraform.local/pve/proxmox/internal/provider/connection"
	"terraform.local/pve/proxmox/internal/provider/rows"
	"terraform.local/pve/proxmox/internal/pve"
)

var _ list.ListResourceWithConfigure = (*Resource)(nil)

// NewListResource returns what serves the type to terraform query.
func (t *Type) NewListResource() list.ListResource { return &Resource{Type: t} }

// ListResourceConfigSchema implements list.ListResource.
func (r *Resource) ListResourceConfigSchema(_ context.Context, _ list.ListResourceSchemaRequest, resp *list.ListResourceSchemaResponse) {
	attributes := map[string]schema.Attribute{}
	for _, row := range filters((*option.Option).Input) {
		switch row.Kind {
		case option.KindSet:
			attributes[row.Name] = schema.ListAttribute{Optional: true, ElementType: rows.Type(row.Spec.Elem), MarkdownDescription: row.Spec.Doc}
		case option.KindBool:
			attributes[row.Name] = schema.BoolAttribute{Optional: true, MarkdownDescription: row.Spec.Doc}
		default:
			attributes[row.Name] = schema.StringAttribute{Optional: true, MarkdownDescription: row.Spec.Doc}
		}
	}
	resp.Schema = schema.Schema{
		MarkdownDescription: fmt.Sprintf("The %ss that match all the arguments, for `terraform query`.", r.kind.Traits().Word()),
		Attributes:          attributes,
	}
}

// List implements list.ListResource.
func (r *Resource) List(ctx context.Context, req list.ListRequest, stream *list.ListResultsStream) {
	guests, err := r.Select(ctx, r.Client, rows.Value(req.Config.Raw))
	if err != nil {
		stream.Results = list.ListResultsStreamDiagnostics(diag.Diagnostics{connection.Diagnostic("Cannot list the guests", err)})
		return
	}
	stream.Results = func(yield func(list.ListResult) bool) {
		for i, g := range guests {
			if req.Limit > 0 && int64(i) == req.Limit || !yield(r.listed(ctx, req, g)) {
				return
			}
		}
	}
}

func (r *Resource) listed(ctx context.Context, req list.ListRequest, g pve.Guest) list.ListResult {
	result := req.NewListResult(ctx)
	result.DisplayName = r.kind.Traits().Label(g.ID, g.Name)
	result.Diagnostics.Append(identify(ctx, result.Identity, Adopted(g.ID))...)
	if req.IncludeResource {
		found, err := r.manager(r.Connection).Inspect(ctx, g.ID)
		result.Diagnostics.Append(r.outcome(found.Warnings, err)...)
		result.Resource.Raw = rows.Raw(found.State, req.ResourceSchema.Type().TerraformType(ctx))
	}
	return result
}
