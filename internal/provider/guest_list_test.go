package provider

import (
	"fmt"
	"testing"

	"github.com/hashicorp/terraform-plugin-framework/providerserver"
	"github.com/hashicorp/terraform-plugin-go/tfprotov6"
	"github.com/hashicorp/terraform-plugin-go/tftypes"

	"terraform.local/pve/proxmox/internal/option"
	"terraform.local/pve/proxmox/internal/provider/rows"
	"terraform.local/pve/proxmox/internal/pvesim"
)

// OpenTofu has neither query nor import by identity, so this speaks the protocol as Terraform does.
func TestListedGuestsCanBeImportedByTheirIdentity(t *testing.T) {
	sim := pvesim.InProcess(t, pvesim.Options{})
	for id, config := range map[int]string{100: "name: web\ntags: prod\ncores: 3\n", 101: "name: lab\n"} {
		if err := sim.LoadGuest(pvesim.RawGuest{ID: id, Config: config}); err != nil {
			t.Fatal(err)
		}
	}
	ctx, server := t.Context(), providerserver.NewProtocol6(NewWithTransport("test", sim.Transport())())()
	schemas, _ := server.GetProviderSchema(ctx, &tfprotov6.GetProviderSchemaRequest{})
	encode := func(schema *tfprotov6.Schema, fields option.Fields) *tfprotov6.DynamicValue {
		value, err := tfprotov6.NewDynamicValue(schema.ValueType(), rows.Raw(option.ObjectOf(fields), schema.ValueType()))
		if err != nil {
			t.Fatal(err)
		}
		return &value
	}
	decode := func(value *tfprotov6.DynamicValue, as tftypes.Type) option.Value {
		raw, err := value.Unmarshal(as)
		if err != nil {
			t.Fatal(err)
		}
		return rows.Value(raw)
	}
	configured, _ := server.ConfigureProvider(ctx, &tfprotov6.ConfigureProviderRequest{Config: encode(schemas.Provider, option.Fields{
		"endpoint": option.Of("https://pve.invalid:8006"), "api_token": option.Of(sim.NewToken(t, "list", map[string]string{"/": "PVEAuditor"})),
	})})
	if len(configured.Diagnostics) > 0 {
		t.Fatal(configured.Diagnostics[0])
	}
	stream, _ := server.(tfprotov6.ProviderServerWithListResource).ListResource(ctx, &tfprotov6.ListResourceRequest{ //nolint:staticcheck // the only way to the call in this version
		TypeName: "proxmox_vm", IncludeResource: true, Limit: 100,
		Config: encode(schemas.ListResourceSchemas["proxmox_vm"], option.Fields{"tags": option.TextsOf("PROD")}),
	})
	var got []string
	vm := schemas.ResourceSchemas["proxmox_vm"].ValueType()
	for result := range stream.Results {
		if len(result.Diagnostics) > 0 {
			t.Fatal(result.Diagnostics[0])
		}
		imported, _ := server.ImportResourceState(ctx, &tfprotov6.ImportResourceStateRequest{TypeName: "proxmox_vm", Identity: result.Identity})
		if len(imported.Diagnostics) > 0 {
			t.Fatal(imported.Diagnostics[0])
		}
		got = append(got, result.DisplayName, decode(result.Resource, vm).Get("cores").Text(), decode(imported.ImportedResources[0].State, vm).Get("id").Text())
	}
	if want := "[VM 100 (web) 3 100]"; fmt.Sprint(got) != want {
		t.Errorf("got %v, want %s", got, want)
	}
}
