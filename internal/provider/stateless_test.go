package provider_test

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"testing"

	"github.com/hashicorp/terraform-plugin-go/tfprotov6"

	"terraform.local/pve/proxmox/internal/area/areatest"
	"terraform.local/pve/proxmox/internal/contract"
	"terraform.local/pve/proxmox/internal/option"
	"terraform.local/pve/proxmox/internal/provider"
	"terraform.local/pve/proxmox/internal/pve"
)

func TestAnActionIsValidatedAndReportsProgress(t *testing.T) {
	start := &contract.Action{
		Schema: contract.Schema{Name: "start", Rows: option.Rows{option.GuestID("vm_id").Required(), option.Bool("quiet")}},
		Do: func(ctx context.Context, run *contract.Run, config option.Value, progress func(string)) (contract.Problems, error) {
			return nil, run.Client.ReadGuest(ctx, config.Get("vm_id").Int(), func(guest pve.Guest) error {
				progress("Starting it on " + guest.Node)
				_, err := run.Client.Run(ctx, http.MethodPost, guest.Path("status", "start"), nil)
				return err
			})
		},
	}
	r := areatest.Simple(t, contract.Area{Actions: []*contract.Action{start}})
	r.Admin(areatest.MakeVM)
	config := func(id int) *tfprotov6.DynamicValue {
		return areatest.Encode(provider.ValueType(start.Rows), option.Null().With(option.Of(id), "vm_id"))
	}
	invoke := func(id int) (lines []string, diags areatest.Diagnostics) {
		for event := range areatest.Must(r.Server.InvokeAction(t.Context(), &tfprotov6.InvokeActionRequest{ActionType: "proxmox_start", Config: config(id)})).Events {
			switch event := event.Type.(type) {
			case tfprotov6.ProgressInvokeActionEventType:
				lines = append(lines, event.Message)
			case tfprotov6.CompletedInvokeActionEventType:
				diags = event.Diagnostics
			}
		}
		return lines, diags
	}
	r.Says(areatest.Must(r.Server.ValidateActionConfig(t.Context(), &tfprotov6.ValidateActionConfigRequest{ActionType: "proxmox_start", Config: config(5)})).Diagnostics, "Invalid vm_id")
	lines, diags := invoke(100)
	if r.Quiet(diags); !slices.Equal(lines, []string{"Starting it on pve"}) {
		t.Errorf("the progress is %q", lines)
	}
	r.Holds("/nodes/pve/qemu/100/status/current", `"status":"running"`)
	_, diags = invoke(200)
	r.Says(diags, "ERROR", "proxmox_start failed", "there is no guest 200")
}

// OpenTofu has no query, so this speaks the protocol as Terraform does.
func TestListedGuestsCanBeImportedByTheirIdentity(t *testing.T) {
	r := areatest.Simple(t)
	r.Admin(areatest.MakeVM+" name=web tags=prod cores=3", "POST /nodes/pve/qemu vmid=101 name=lab")
	r.Connect(`"api_token": "` + r.Sim.NewToken(t, "list", map[string]string{"/": "PVEAuditor"}) + `"`)
	stream := areatest.Must(r.Server.ListResource(t.Context(), &tfprotov6.ListResourceRequest{
		TypeName: "proxmox_vm", IncludeResource: true, Limit: 100,
		Config: areatest.Encode(areatest.Schemas().ListResourceSchemas["proxmox_vm"].ValueType(), areatest.Value(`{"tags": ["PROD"]}`)),
	}))
	var got []string
	for result := range stream.Results {
		vm := r.Resource("vm")
		r.Quiet(result.Diagnostics)
		r.Quiet(vm.ImportByIdentity(areatest.Decode(provider.ValueType(vm.Type.Identity.Rows), result.Identity.IdentityData)))
		got = append(got, result.DisplayName, areatest.Decode(provider.ValueType(vm.Type.Rows), result.Resource).Get("cores").Text(), vm.State.Get("id").Text())
	}
	if want := "[VM 100 (web) 3 100]"; fmt.Sprint(got) != want {
		t.Errorf("got %v, want %s", got, want)
	}
}
