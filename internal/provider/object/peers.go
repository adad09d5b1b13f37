package object

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/hashicorp/terraform-plugin-framework/diag"
	"github.com/hashicorp/terraform-plugin-framework/resource"
	"github.com/hashicorp/terraform-plugin-framework/tfsdk"
	"github.com/hashicorp/terraform-plugin-go/tfprotov6"

	"terraform.local/pve/proxmox/internal/engine/object"
	"terraform.local/pve/proxmox/internal/option"
	"terraform.local/pve/proxmox/internal/provider/rows"
)

// peer describes the resources of the bpg and Telmate providers that become one kind.
type peer struct {
	// types are their names without "proxmox_" or "proxmox_virtual_environment_".
	types []string
	// id builds our id from the old state. Nothing else is taken from it.
	id func(old option.Config) string
}

// from takes the first of the attributes that the old state has.
func from(names ...string) func(option.Config) string {
	return func(old option.Config) string {
		for _, name := range names {
			if old[name] != "" {
				return old[name]
			}
		}
		return ""
	}
}

func joined(separator string, parts ...func(option.Config) string) func(option.Config) string {
	return func(old option.Config) string {
		texts := make([]string, len(parts))
		for i, part := range parts {
			texts[i] = part(old)
		}
		return strings.Join(texts, separator)
	}
}

// firewallOf reads bpg's scope, in which a guest comes with its node.
func firewallOf(old option.Config) string {
	for _, name := range []string{"vm_id", "container_id"} {
		if option.Of(old[name]).Int() > 0 {
			return "guest/" + old[name]
		}
	}
	if old["node_name"] != "" {
		return "node/" + old["node_name"]
	}
	return "cluster"
}

// firewallPart is the id of an alias or an IP set, which bpg keeps in the cluster even beside a node's name.
func firewallPart(old option.Config) string {
	if scope := firewallOf(old); strings.HasPrefix(scope, "guest/") {
		return scope + "/" + old["name"]
	}
	return "cluster/" + old["name"]
}

var (
	byID        = from("id")
	byName      = from("name", "id")
	byInterface = joined("/", from("node_name"), from("name"))
)

var peers = map[string]peer{
	"user":       {[]string{"user"}, from("user_id", "id")},
	"group":      {[]string{"group"}, from("group_id", "id")},
	"role":       {[]string{"role"}, from("role_id", "id")},
	"acl":        {[]string{"acl"}, joined(",", from("path"), from("user_id", "group_id", "token_id"), from("role_id"))},
	"user_token": {[]string{"user_token"}, joined("!", from("user_id"), from("token_name"))},
	"pool":       {[]string{"pool"}, from("pool_id", "poolid")},
	"storage": {[]string{
		"storage_cifs", "storage_directory", "storage_lvm", "storage_lvmthin", "storage_nfs", "storage_pbs", "storage_zfspool",
	}, byID},
	"backup_job":        {[]string{"backup_job"}, byID},
	"replication_job":   {[]string{"replication"}, byID},
	"pci_mapping":       {[]string{"hardware_mapping_pci"}, byName},
	"usb_mapping":       {[]string{"hardware_mapping_usb"}, byName},
	"directory_mapping": {[]string{"hardware_mapping_dir"}, byName},
	"ha_resource":       {[]string{"haresource"}, from("resource_id", "id")},
	"ha_rule":           {[]string{"harule"}, from("rule", "id")},
	"ha_group":          {[]string{"hagroup"}, from("group", "id")},
	"bridge":            {[]string{"network_linux_bridge"}, byInterface},
	"vlan":              {[]string{"network_linux_vlan"}, byInterface},
	"bond":              {[]string{"network_linux_bond"}, byInterface},
	"sdn_zone":          {[]string{"sdn_zone_evpn", "sdn_zone_qinq", "sdn_zone_simple", "sdn_zone_vlan", "sdn_zone_vxlan"}, byID},
	"sdn_vnet":          {[]string{"sdn_vnet"}, byID},
	"sdn_subnet":        {[]string{"sdn_subnet"}, joined("/", from("vnet"), from("cidr"))},
	"sdn_controller":    {[]string{"sdn_controller_evpn"}, byID},
	"firewall_options":  {[]string{"firewall_options", "cluster_firewall", "node_firewall"}, firewallOf},
	"firewall_rules":    {[]string{"firewall_rules"}, firewallOf},
	"firewall_group":    {[]string{"cluster_firewall_security_group"}, byName},
	"firewall_ipset":    {[]string{"firewall_ipset"}, firewallPart},
	"firewall_alias":    {[]string{"firewall_alias"}, firewallPart},
}

var (
	_ resource.ResourceWithMoveState    = (*objectResource)(nil)
	_ resource.ResourceWithUpgradeState = (*objectResource)(nil)
)

// MoveState matches on the type's name alone, because the CLIs disagree on the provider's address.
func (r *objectResource) MoveState(context.Context) []resource.StateMover {
	return []resource.StateMover{{StateMover: func(ctx context.Context, req resource.MoveStateRequest, resp *resource.MoveStateResponse) {
		name := strings.TrimPrefix(strings.TrimPrefix(req.SourceTypeName, "proxmox_"), "virtual_environment_")
		if req.SourceSchemaVersion < rows.SchemaVersion && slices.Contains(peers[r.kind.Name].types, name) {
			r.adopt(ctx, req.SourceRawState, &resp.TargetState, &resp.Diagnostics)
		}
	}}}
}

// UpgradeState takes the states of other providers' resources that have our
// name. The CLI hands them over as older versions of our own.
func (r *objectResource) UpgradeState(context.Context) map[int64]resource.StateUpgrader {
	if !slices.Contains(peers[r.kind.Name].types, r.kind.Name) {
		return nil
	}
	upgraders := make(map[int64]resource.StateUpgrader, rows.SchemaVersion)
	for version := range int64(rows.SchemaVersion) {
		upgraders[version] = resource.StateUpgrader{StateUpgrader: func(ctx context.Context, req resource.UpgradeStateRequest, resp *resource.UpgradeStateResponse) {
			r.adopt(ctx, req.RawState, &resp.State, &resp.Diagnostics)
		}}
	}
	return upgraders
}

func (r *objectResource) adopt(ctx context.Context, raw *tfprotov6.RawState, state *tfsdk.State, diags *diag.Diagnostics) {
	adopted, err := adopt(r.kind, raw)
	if err != nil {
		diags.AddError("Cannot take over the state of another provider as proxmox_"+r.kind.Name,
			err.Error()+". Remove the resource with `state rm`, and import it instead.")
		return
	}
	store(ctx, state, adopted)
}

func adopt(kind *object.Kind, raw *tfprotov6.RawState) (option.Value, error) {
	if raw == nil {
		return option.Null(), errors.New("the old state is empty")
	}
	old := object.Record(raw.Flatmap)
	if raw.JSON != nil {
		if err := json.Unmarshal(raw.JSON, &old); err != nil {
			return option.Null(), fmt.Errorf("the old state cannot be read: %w", err)
		}
	}
	state, err := kind.Import(peers[kind.Name].id(option.Config(old)))
	// Proxmox never shows a token's secret again, so this is the only copy.
	if value := old["value"]; err == nil && value != "" && kind.Rows.Find("secret") != nil {
		secret := value[strings.LastIndexByte(value, '=')+1:]
		state = state.With(option.Of(state.Get(object.ID).Text()+"="+secret), "value").With(option.Of(secret), "secret")
	}
	return state, err
}
