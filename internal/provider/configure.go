package provider

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"slices"
	"strings"

	"github.com/hashicorp/terraform-plugin-framework/diag"
	"github.com/hashicorp/terraform-plugin-framework/path"
	"github.com/hashicorp/terraform-plugin-framework/provider"
	"github.com/hashicorp/terraform-plugin-go/tftypes"
	"github.com/hashicorp/terraform-plugin-log/tflog"

	"terraform.local/pve/proxmox/internal/contract"
	"terraform.local/pve/proxmox/internal/pve"
)

// Configure makes no request, so that a plan needs the cluster only for what
// it reads.
func (p *proxmox) Configure(ctx context.Context, req provider.ConfigureRequest, resp *provider.ConfigureResponse) {
	var args arguments
	if resp.Diagnostics.Append(req.Config.Get(ctx, &args)...); resp.Diagnostics.HasError() {
		return
	}
	run := &contract.Run{MaxRestarts: int(args.MaxRestarts.ValueInt64()), AutoIDs: autoIDs(args, &resp.Diagnostics)}
	run.DestroysAfterRefresh = p.DestroysAfterRefresh != nil && p.DestroysAfterRefresh()
	unknown := unknownArguments(req.Config.Raw)
	if run.SSHUnknown = slices.Contains(unknown, "ssh"); !run.SSHUnknown {
		run.SSH = sshSettings(ctx, args.SSH, &resp.Diagnostics)
	}
	// The API can be used without these.
	unknown = slices.DeleteFunc(unknown, func(name string) bool {
		return name == "ssh" || strings.HasPrefix(name, "max_") || strings.HasPrefix(name, "auto_vm_id_")
	})
	if len(unknown) == 0 {
		run.Client, run.Password = p.newClient(ctx, args, &resp.Diagnostics)
	} else {
		run.Unknown = true
		run.Client = pve.Disabled(fmt.Errorf("%w (%s)", contract.ErrUnknownArguments, strings.Join(unknown, ", ")))
		if req.ClientCapabilities.DeferralAllowed {
			resp.Deferred = &provider.Deferred{Reason: provider.DeferredReasonProviderConfigUnknown}
		}
	}
	if !resp.Diagnostics.HasError() {
		if p.DataDir != "" && !run.Unknown {
			run.Notes.Dir = notesDir(p.DataDir, run.Client.Endpoint())
		}
		p.run.Store(run)
	}
}

// autoIDs is zero while either end is not known. Only an apply gives out ids, and it knows both.
func autoIDs(args arguments, diags *diag.Diagnostics) contract.IDRange {
	ids := contract.IDRange{Start: int(args.AutoVMIDStart.ValueInt64()), End: int(args.AutoVMIDEnd.ValueInt64())}
	if ids.Start == 0 || ids.End == 0 {
		return contract.IDRange{}
	}
	if ids.End < ids.Start {
		diags.AddAttributeError(path.Root("auto_vm_id_end"), "Cannot use the Proxmox provider's auto_vm_id_end",
			fmt.Sprintf("auto_vm_id_end is %d, but must be at least auto_vm_id_start, which is %d.", ids.End, ids.Start))
	}
	return ids
}

// unknownArguments names those that depend on something not yet applied.
func unknownArguments(config tftypes.Value) []string {
	var values map[string]tftypes.Value
	if err := config.As(&values); err != nil {
		return []string{"all"}
	}
	var names []string
	for name, value := range values {
		if !value.IsFullyKnown() {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return names
}

func (p *proxmox) newClient(ctx context.Context, args arguments, diags *diag.Diagnostics) (client *pve.Client, password string) {
	cfg := pve.Config{
		Endpoint:      args.Endpoint.ValueString(),
		APIToken:      args.APIToken.ValueString(),
		Username:      args.Username.ValueString(),
		Password:      args.Password.ValueString(),
		OTP:           args.OTP.ValueString(),
		CACertificate: args.CACertificate.ValueString(),
		Fingerprint:   args.Fingerprint.ValueString(),
		Insecure:      args.Insecure.ValueBool(),
		ClientAddress: args.ClientAddress.ValueString(),
		MaxRequests:   int(args.MaxRequests.ValueInt64()),
		UserAgent:     "terraform-provider-proxmox/" + p.Version,
		Transport:     p.Transport,
		Log:           logLine,

		TaskPollTimeout: p.TaskPollTimeout,
	}
	diags.Append(args.FallbackEndpoints.ElementsAs(ctx, &cfg.FallbackEndpoints, false)...)
	diags.Append(args.Headers.ElementsAs(ctx, &cfg.Headers, false)...)

	cfg, err := cfg.WithEnvironment(os.Getenv)
	if !args.Insecure.IsNull() {
		cfg.Insecure = args.Insecure.ValueBool() // a written false beats the environment
	}
	if err == nil {
		client, err = pve.New(cfg)
	}
	if bad, ok := errors.AsType[*pve.ConfigError](err); ok {
		diags.AddAttributeError(path.Root(bad.Setting), "Cannot use the Proxmox provider's "+bad.Setting, bad.Error()+".")
	} else if err != nil {
		diags.AddError("Cannot configure the Proxmox provider", err.Error())
	}
	return client, cfg.Password
}

func logLine(ctx context.Context, level slog.Level, message string) {
	if level >= slog.LevelInfo {
		tflog.Info(ctx, message)
	} else {
		tflog.Debug(ctx, message)
	}
}
