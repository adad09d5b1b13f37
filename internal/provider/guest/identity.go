package guest

import (
	"context"
	"strconv"

	"github.com/hashicorp/terraform-plugin-framework/diag"
	"github.com/hashicorp/terraform-plugin-framework/resource"
	"github.com/hashicorp/terraform-plugin-framework/resource/identityschema"
	"github.com/hashicorp/terraform-plugin-framework/tfsdk"

	"terraform.local/pve/proxmox/internal/option"
)

var _ resource.ResourceWithIdentity = (*Resource)(nil)

// identity leaves the node out, as that is only the guest's address.
type identity struct {
	ID int `tfsdk:"vm_id"`
}

// IdentitySchema implements resource.ResourceWithIdentity.
func (*Resource) IdentitySchema(_ context.Context, _ resource.IdentitySchemaRequest, resp *resource.IdentitySchemaResponse) {
	resp.IdentitySchema = identityschema.Schema{Attributes: map[string]identityschema.Attribute{
		"vm_id": identityschema.Int64Attribute{RequiredForImport: true, Description: "The guest's id."},
	}}
}

// identify sets the identity, where the CLI keeps one, to that of the guest in a state.
func identify(ctx context.Context, target *tfsdk.ResourceIdentity, state option.Value) diag.Diagnostics {
	if target == nil {
		return nil
	}
	return target.Set(ctx, identity{state.Get("vm_id").Int()})
}

// importedID returns the id that an import names, as text or as an identity.
func importedID(ctx context.Context, req resource.ImportStateRequest, diags *diag.Diagnostics) string {
	if req.ID != "" || req.Identity == nil {
		return req.ID
	}
	var given identity
	diags.Append(req.Identity.Get(ctx, &given)...)
	return strconv.Itoa(given.ID)
}
