package areatest

import (
	"bytes"
	"context"
	"fmt"
	"slices"

	"github.com/hashicorp/terraform-plugin-go/tfprotov6"
	"github.com/hashicorp/terraform-plugin-go/tftypes"

	"terraform.local/pve/proxmox/internal/contract"
	"terraform.local/pve/proxmox/internal/option"
	"terraform.local/pve/proxmox/internal/provider"
)

// Instance is one resource with its state.
type Instance struct {
	*Rig
	Type *contract.Resource
	// State and Identity are null while there is no object.
	State, Identity option.Value
	Private         []byte
	// Tainted counts for PlanRun.
	Tainted bool

	stateType, identityType tftypes.Type
}

// Resource returns an instance of a type, such as "sdn_zone", that does not exist yet.
func (r *Rig) Resource(name string) *Instance {
	r.t.Helper()
	for _, area := range r.areas {
		if at := slices.IndexFunc(area.Resources, func(resource *contract.Resource) bool { return resource.Name == name }); at >= 0 {
			resource := area.Resources[at]
			return &Instance{Rig: r, Type: resource, stateType: provider.ValueType(resource.Rows), identityType: provider.ValueType(resource.Identity.Rows)}
		}
	}
	r.t.Fatalf("no area lists proxmox_%s", name)
	return nil
}

// Reply holds what the replies to the calls for a resource have, decoded so that two can be compared.
type Reply struct {
	State, Identity option.Value
	Private         []byte
	// Replace is sorted.
	Replace []string
	Diags   Diagnostics
}

// String prints all of a reply that the CLI looks at.
func (r Reply) String() string {
	text := Render(r.Diags)
	for _, d := range r.Diags {
		text += fmt.Sprintf("at %v\n", d.Attribute)
	}
	return fmt.Sprintf("%sstate %s\nidentity %s\nprivate %s\nreplace %v", text, Show(r.State), Show(r.Identity), r.Private, r.Replace)
}

// send makes a call that changes nothing.
func (i *Instance) send(call func(tfprotov6.ProviderServer) Reply) Reply {
	i.t.Helper()
	reply := call(i.server())
	if i.path != both {
		return reply
	}
	ours, theirs := reply, call(i.Server.FrameworkServer)
	if len(i.Private) == 0 || bytes.Contains(i.Private, []byte(".import_before_read")) { // The first refresh of a guest notes the time.
		theirs.Private = ours.Private
	}
	if ours.String() != theirs.String() {
		i.t.Errorf("the direct path answers\n%s\nand the framework\n%s", ours, theirs)
	}
	return reply
}

func (i *Instance) server() tfprotov6.ProviderServer {
	if i.path == framework {
		return i.Server.FrameworkServer
	}
	return i.Server
}

func (i *Instance) encode(v option.Value) *tfprotov6.DynamicValue { return Encode(i.stateType, v) }

func (i *Instance) encodeIdentity(v option.Value) *tfprotov6.ResourceIdentityData {
	if v.IsNull() {
		return nil
	}
	return &tfprotov6.ResourceIdentityData{IdentityData: Encode(i.identityType, v)}
}

func (i *Instance) reply(state *tfprotov6.DynamicValue, identity *tfprotov6.ResourceIdentityData, private []byte, diags Diagnostics) Reply {
	reply := Reply{State: Decode(i.stateType, state), Private: private, Diags: diags}
	if identity != nil {
		reply.Identity = Decode(i.identityType, identity.IdentityData)
	}
	return reply
}

func (i *Instance) save(reply Reply) Diagnostics {
	if i.State, i.Identity, i.Private = reply.State, reply.Identity, reply.Private; i.State.IsNull() {
		i.Identity, i.Private = option.Null(), nil
	}
	return reply.Diags
}

// ValidateOn validates on one path. Like the other calls that name their server, it changes nothing in the instance.
func (i *Instance) ValidateOn(server tfprotov6.ProviderServer, config option.Value) Reply {
	return Reply{Diags: Must(server.ValidateResourceConfig(i.t.Context(), &tfprotov6.ValidateResourceConfigRequest{
		TypeName: i.Type.TypeName(), Config: i.encode(config),
		ClientCapabilities: &tfprotov6.ValidateResourceConfigClientCapabilities{WriteOnlyAttributesAllowed: true},
	})).Diagnostics}
}

// UpgradeOn reads a saved state on one path.
func (i *Instance) UpgradeOn(server tfprotov6.ProviderServer, version int64, state string) Reply {
	resp := Must(server.UpgradeResourceState(i.t.Context(), &tfprotov6.UpgradeResourceStateRequest{
		TypeName: i.Type.TypeName(), Version: version, RawState: &tfprotov6.RawState{JSON: []byte(state)},
	}))
	return i.reply(resp.UpgradedState, nil, nil, resp.Diagnostics)
}

// ReadOn refreshes on one path.
func (i *Instance) ReadOn(server tfprotov6.ProviderServer) Reply {
	resp := Must(server.ReadResource(i.t.Context(), &tfprotov6.ReadResourceRequest{
		TypeName: i.Type.TypeName(), CurrentState: i.encode(i.State), CurrentIdentity: i.encodeIdentity(i.Identity), Private: i.Private,
	}))
	return i.reply(resp.NewState, resp.NewIdentity, resp.Private, resp.Diagnostics)
}

// PlanOn plans on one path.
func (i *Instance) PlanOn(server tfprotov6.ProviderServer, config option.Value) Reply {
	resp := Must(server.PlanResourceChange(i.t.Context(), &tfprotov6.PlanResourceChangeRequest{
		TypeName: i.Type.TypeName(), PriorState: i.encode(i.State), PriorIdentity: i.encodeIdentity(i.Identity), PriorPrivate: i.Private,
		Config: i.encode(config), ProposedNewState: i.encode(config),
	}))
	reply := i.reply(resp.PlannedState, resp.PlannedIdentity, resp.PlannedPrivate, resp.Diagnostics)
	for _, path := range resp.RequiresReplace {
		reply.Replace = append(reply.Replace, path.String())
	}
	slices.Sort(reply.Replace)
	return reply
}

// ApplyOn applies on one path.
func (i *Instance) ApplyOn(ctx context.Context, server tfprotov6.ProviderServer, p Plan) Reply {
	resp := Must(server.ApplyResourceChange(ctx, &tfprotov6.ApplyResourceChangeRequest{
		TypeName: i.Type.TypeName(), PriorState: i.encode(i.State), PlannedState: i.encode(p.State), PlannedIdentity: i.encodeIdentity(p.Identity),
		Config: i.encode(p.Config), PlannedPrivate: p.Private,
	}))
	return i.reply(resp.NewState, resp.NewIdentity, resp.Private, resp.Diagnostics)
}
