package cluster

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/hashicorp/terraform-plugin-framework/datasource"
	"github.com/hashicorp/terraform-plugin-framework/diag"
	"github.com/hashicorp/terraform-plugin-framework/tfsdk"
	"github.com/hashicorp/terraform-plugin-go/tftypes"

	"terraform.local/pve/proxmox/internal/provider/connection"
	"terraform.local/pve/proxmox/internal/pve"
	"terraform.local/pve/proxmox/internal/pvesim"
)

// read reads a data source from three nodes, of which pve3 is offline.
func read[M any](t *testing.T, source datasource.DataSource, arguments map[string]any) (model M, diags diag.Diagnostics) {
	t.Helper()
	sim := pvesim.InProcess(t, pvesim.Options{Nodes: 3, ListLag: pvesim.NoLag})
	if err := sim.SetNodeOnline("pve3", false); err != nil {
		t.Fatal(err)
	}
	client, err := pve.New(pve.Config{Endpoint: sim.Endpoint(), APIToken: pvesim.Token, Transport: sim.Transport()})
	if err != nil {
		t.Fatal(err)
	}
	ctx := t.Context()
	source.(datasource.DataSourceWithConfigure).Configure(ctx, datasource.ConfigureRequest{ProviderData: &connection.Connection{Client: client}}, nil)
	var described datasource.SchemaResponse
	source.Schema(ctx, datasource.SchemaRequest{}, &described)
	object := described.Schema.Type().TerraformType(ctx).(tftypes.Object)
	values := map[string]tftypes.Value{}
	for name, typ := range object.AttributeTypes {
		values[name] = tftypes.NewValue(typ, arguments[name])
	}
	resp := datasource.ReadResponse{State: tfsdk.State{Schema: described.Schema}}
	source.Read(ctx, datasource.ReadRequest{Config: tfsdk.Config{Schema: described.Schema, Raw: tftypes.NewValue(object, values)}}, &resp)
	if !resp.Diagnostics.HasError() {
		resp.Diagnostics.Append(resp.State.Get(ctx, &model)...)
	}
	return model, resp.Diagnostics
}

func equal[T any](t *testing.T, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Fatal(diff)
	}
}

func TestVersionIsSplitIntoNumbers(t *testing.T) {
	got, diags := read[versionModel](t, NewVersion(), nil)
	equal(t, diags, nil)
	equal(t, []int{got.Major, got.Minor}, []int{9, 2})
	equal(t, got.Release, "9.2")
}

func TestNodesShowWhichAreOnline(t *testing.T) {
	got, diags := read[nodesModel](t, NewNodes(), nil)
	equal(t, diags, nil)
	equal(t, got.Names, []string{"pve", "pve2", "pve3"})
	equal(t, got.OnlineNames, []string{"pve", "pve2"})
	if first := got.Nodes[0]; *first.Memory < 1024 || *first.Memory > 1<<24 {
		t.Errorf("%d is not a node's memory in MiB", *first.Memory)
	}
}

func TestStoragesAreFilteredByNodeAndContent(t *testing.T) {
	all, diags := read[storagesModel](t, NewStorages(), nil)
	equal(t, diags, nil)
	equal(t, all.Names, []string{"data", "local", "local-lvm", "shared"})
	equal(t, len(all.Storages), 8)
	equal(t, all.Storages[2].Formats, []string{"raw"})

	got, diags := read[storagesModel](t, NewStorages(), map[string]any{"node": "pve2", "content_type": "snippets"})
	equal(t, diags, nil)
	equal(t, got.Storages[0].Name+" on "+got.Storages[0].Node, "local on pve2")
}

func TestStoragesOfAMissingOrOfflineNodeAreAnError(t *testing.T) {
	for node, want := range map[string]string{"nope": "one of: pve, pve2, pve3", "pve3": "node is down"} {
		_, diags := read[storagesModel](t, NewStorages(), map[string]any{"node": node})
		if !diags.HasError() || !strings.Contains(diags[0].Detail(), want) {
			t.Errorf("node %s: got %v, want %q", node, diags, want)
		}
	}
}
