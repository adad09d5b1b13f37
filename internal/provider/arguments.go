package provider

import (
	"context"

	"github.com/hashicorp/terraform-plugin-framework-validators/int64validator"
	"github.com/hashicorp/terraform-plugin-framework-validators/listvalidator"
	"github.com/hashicorp/terraform-plugin-framework-validators/mapvalidator"
	"github.com/hashicorp/terraform-plugin-framework/path"
	"github.com/hashicorp/terraform-plugin-framework/provider"
	"github.com/hashicorp/terraform-plugin-framework/provider/schema"
	"github.com/hashicorp/terraform-plugin-framework/schema/validator"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"terraform.local/pve/proxmox/internal/contract"
	"terraform.local/pve/proxmox/internal/pve"
)

type arguments struct {
	Endpoint          types.String `tfsdk:"endpoint"`
	FallbackEndpoints types.List   `tfsdk:"fallback_endpoints"`
	APIToken          types.String `tfsdk:"api_token"`
	Username          types.String `tfsdk:"username"`
	Password          types.String `tfsdk:"password"`
	OTP               types.String `tfsdk:"otp"`
	CACertificate     types.String `tfsdk:"ca_certificate"`
	Fingerprint       types.String `tfsdk:"fingerprint"`
	Insecure          types.Bool   `tfsdk:"insecure"`
	Headers           types.Map    `tfsdk:"headers"`
	ClientAddress     types.String `tfsdk:"client_address"`
	MaxRequests       types.Int64  `tfsdk:"max_requests"`
	MaxRestarts       types.Int64  `tfsdk:"max_restarts"`
	AutoVMIDStart     types.Int64  `tfsdk:"auto_vm_id_start"`
	AutoVMIDEnd       types.Int64  `tfsdk:"auto_vm_id_end"`
	SSH               types.Object `tfsdk:"ssh"`
}

func text(doc string) schema.StringAttribute {
	return schema.StringAttribute{Optional: true, MarkdownDescription: doc}
}

func secret(doc string) schema.StringAttribute {
	return schema.StringAttribute{Optional: true, Sensitive: true, MarkdownDescription: doc}
}

func limit(doc string) schema.Int64Attribute {
	return schema.Int64Attribute{Optional: true, MarkdownDescription: doc, Validators: []validator.Int64{int64validator.AtLeast(1)}}
}

// rangeLimit is one end of the range for automatic ids.
func rangeLimit(other, doc string) schema.Int64Attribute {
	return schema.Int64Attribute{Optional: true, MarkdownDescription: doc, Validators: []validator.Int64{
		int64validator.Between(pve.MinGuestID, contract.LastAutoID), int64validator.AlsoRequires(path.MatchRoot(other)),
	}}
}

func (*proxmox) Schema(_ context.Context, _ provider.SchemaRequest, resp *provider.SchemaResponse) {
	resp.Schema = schema.Schema{
		MarkdownDescription: "Manages Proxmox VE 8 and 9 through its API.",
		Attributes: map[string]schema.Attribute{
			"endpoint": text("Address of any node, such as `https://pve.example.com:8006`, with or without scheme, port, trailing slash or `/api2/json`. " +
				"A bare host means port 8006; `https://host` tries 443, then 8006. `http://` is only for `localhost` and loopback addresses. Environment: `PROXMOX_VE_ENDPOINT`, `PM_API_URL`."),
			"fallback_endpoints": schema.ListAttribute{
				Optional: true, ElementType: types.StringType, Validators: []validator.List{listvalidator.NoNullValues()},
				MarkdownDescription: "Other nodes of the same cluster, tried in order when the one in use is down or has no quorum. " +
					"Environment, if `endpoint` is not written either: `PROXMOX_VE_FALLBACK_ENDPOINTS`, separated by commas.",
			},
			"api_token": secret("API token, as `user@realm!name=secret`. Environment: `PROXMOX_VE_API_TOKEN`, or `PM_API_TOKEN_ID` with `PM_API_TOKEN_SECRET`."),
			"username":  text("User for a password login, as `user@realm`. Not used when `api_token` is set. Environment: `PROXMOX_VE_USERNAME`, `PM_USER`."),
			"password":  secret("Password of `username`. The session is renewed as needed. Environment: `PROXMOX_VE_PASSWORD`, `PM_PASS`."),
			"otp":       secret("Current TOTP code, if the user has a second factor. Environment: `PROXMOX_VE_OTP`, `PM_OTP`."),
			"ca_certificate": text("Certificate authority to trust instead of the system's, as PEM text or the path of a PEM file. " +
				"A cluster's own is `/etc/pve/pve-root-ca.pem`. Environment: `PROXMOX_VE_CA_CERTIFICATE`."),
			"fingerprint": text("SHA-256 fingerprint of the node's certificate, trusted in place of an authority. " +
				"With `fallback_endpoints`, list one for each node, separated by commas. Environment: `PROXMOX_VE_FINGERPRINT`."),
			"insecure": schema.BoolAttribute{
				Optional:            true,
				MarkdownDescription: "Accept any certificate, unless `fingerprint` or `ca_certificate` is set. Default `false`. Environment: `PROXMOX_VE_INSECURE`, `PM_TLS_INSECURE`.",
			},
			"headers": schema.MapAttribute{
				Optional: true, Sensitive: true, ElementType: types.StringType, Validators: []validator.Map{mapvalidator.NoNullValues()},
				MarkdownDescription: "HTTP headers added to every request, for an access gateway. Environment: `PM_HTTP_HEADERS`, as `Name,value,Other-Name,value`.",
			},
			"client_address": text("The IP address that the node sees the provider's requests come from, or `127.0.0.1` if they come from the node itself. " +
				"A firewall edit that would block it is refused. It is needed only behind a router, a proxy or a tunnel, and only for an edit that blocks some address. " +
				"Environment: `PROXMOX_VE_CLIENT_ADDRESS`."),
			"max_requests": limit("Most requests in flight. By default each node gets three writes or guest agent calls at a time, " +
				"one for each of its API workers, and reads go up to 32."),
			"max_restarts": limit("Most guests that restart at the same time to apply changes. By default there is no limit."),
			"auto_vm_id_start": rangeLimit("auto_vm_id_end", "A new VM or container without a `vm_id` takes the lowest free id from this one to `auto_vm_id_end`. "+
				"By default Proxmox chooses. A change leaves existing guests as they are."),
			"auto_vm_id_end": rangeLimit("auto_vm_id_start", "The highest id that a new VM or container without a `vm_id` may take. Set it together with `auto_vm_id_start`."),
		},
		Blocks: map[string]schema.Block{"ssh": sshBlock()},
	}
}
