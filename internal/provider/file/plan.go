package file

import (
	"context"
	"errors"
	"fmt"
	"io/fs"

	"github.com/hashicorp/terraform-plugin-framework/diag"
	"github.com/hashicorp/terraform-plugin-framework/path"
	"github.com/hashicorp/terraform-plugin-framework/resource"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"terraform.local/pve/proxmox/internal/area/file"
	"terraform.local/pve/proxmox/internal/provider/connection"
	"terraform.local/pve/proxmox/internal/pve"
)

// planner works out one file's plan. Its model starts as the configuration.
type planner struct {
	*fileResource
	model
	prior  *model // nil at creation
	record record
	diags  *diag.Diagnostics

	identity    file.Identity
	identifyErr error
}

func (r *fileResource) ModifyPlan(ctx context.Context, req resource.ModifyPlanRequest, resp *resource.ModifyPlanResponse) {
	if req.Plan.Raw.IsNull() || r.Connection == nil {
		return
	}
	p := planner{fileResource: r, record: loadRecord(ctx, req.Private, &resp.Diagnostics), diags: &resp.Diagnostics}
	p.diags.Append(req.Config.Get(ctx, &p.model)...)
	if !req.State.Raw.IsNull() {
		p.prior = &model{}
		p.diags.Append(req.State.Get(ctx, p.prior)...)
	}
	if p.diags.HasError() {
		return
	}
	if !p.hasOrigin() && p.prior == nil {
		p.diags.Append(needsOrigin)
		return
	}
	if p.hasOrigin() && p.originKnown() {
		p.identity, p.identifyErr = p.origin().Identify(ctx)
	}
	if err := p.planName(ctx); err != nil {
		p.diags.Append(connection.Diagnostic(p.about(" cannot be named"), err))
		return
	}
	if p.prior != nil {
		r.files().Claim(ctx, p.prior.target())
		resp.RequiresReplace = p.replacedBy(ctx)
	}
	// A replacement is planned once more, as a creation.
	if p.planContent(ctx) && len(resp.RequiresReplace) == 0 {
		p.checkWrite(ctx)
	}
	p.diags.Append(resp.Plan.Set(ctx, p.model)...)
}

func (p *planner) sourceMissing() bool { return errors.Is(p.identifyErr, fs.ErrNotExist) }

// planName plans name, content_type and id.
func (p *planner) planName(ctx context.Context) error {
	same := func(configured, prior types.String) bool { return configured.IsNull() || configured.Equal(prior) }
	var t file.Target
	switch name := p.Name.ValueString(); {
	case p.prior != nil && same(p.Name, p.prior.Name) && same(p.ContentType, p.prior.ContentType):
		t, p.Name = p.prior.target(), p.prior.Name
	case p.Name.IsUnknown() || p.ContentType.IsUnknown():
	case !p.originKnown() && !file.NameSuffices(name) && (name == "" || !p.Content.IsUnknown()):
	default:
		var err error
		if t.Content, t.Name, err = p.origin().Resolve(ctx, name, pve.ContentType(p.ContentType.ValueString())); err != nil {
			return err
		}
		// The format of an .img that is yet to be made cannot be known.
		if p.sourceMissing() && t.Content == pve.ContentImport && !file.NameSuffices(name) && !file.NameSuffices(p.Source.ValueString()) {
			t = file.Target{}
		}
	}
	p.setTarget(t)
	return nil
}

func (m *model) setTarget(t file.Target) {
	name, content := types.StringUnknown(), types.StringUnknown()
	m.ID = types.StringUnknown()
	if t.Name != "" {
		name, content = types.StringValue(t.Name), types.StringValue(string(t.Content))
		if t.Storage = m.Storage.ValueString(); t.Storage != "" {
			m.ID = types.StringValue(string(t.ID()))
		}
	}
	if !isSet(m.Name) {
		m.Name = name
	}
	if !isSet(m.ContentType) {
		m.ContentType = content
	}
}

func (p *planner) replacedBy(ctx context.Context) path.Paths {
	var paths path.Paths
	if !p.ID.Equal(p.prior.ID) {
		paths.Append(path.Root("id"), path.Root("storage"), path.Root("name"), path.Root("content_type"))
	}
	if !p.Node.Equal(p.prior.Node) && (paths != nil || p.Node.IsUnknown() || !p.files().Shared(ctx, p.target())) {
		paths.Append(path.Root("node"))
	}
	return paths
}

// planContent plans the read-only attributes, and reports whether the file is written.
func (p *planner) planContent(ctx context.Context) (write bool) {
	if p.prior != nil && isSet(p.Checksum) && p.origin().Checksum == p.prior.origin().Checksum {
		p.Checksum = p.prior.Checksum
	}
	decided := p.originKnown() && !p.Checksum.IsUnknown() && !p.FollowChanges.IsUnknown()
	changed := p.prior == nil || !decided || p.originChanged(ctx)
	write = changed || p.mustRepair()

	switch {
	case !changed && isSet(p.prior.Revision):
		p.Revision = p.prior.Revision
	case decided && p.Source.IsNull() && !p.followsURL():
		p.Revision = record{Key: p.identity.Key}.revision()
	default:
		// The origin can change again before the apply.
		p.Revision = types.StringUnknown()
	}
	if !write {
		p.Size, p.Disks = p.prior.Size, p.prior.Disks
		return false
	}
	p.Size, p.Disks = types.Int64Unknown(), types.ListUnknown(types.StringType)
	if isSet(p.ID) && !p.target().HasDisks() {
		p.Disks = volumeList(nil)
		p.Planned.Add(connection.File, p.ID.ValueString())
	} else {
		p.Planned.Add(connection.File, "")
	}
	if changed && p.prior != nil && p.ID.Equal(p.prior.ID) && p.target().Content == pve.ContentSnippets {
		p.diags.AddWarning(p.about(" will change"), "No VM is replaced. But one that has it as user_data_file or network_data_file gets a new instance id "+
			"at its next start and runs first boot again, which makes new SSH host keys. Inline user_data avoids that.")
	}
	return true
}

// originChanged reports whether the origin now gives another file than the stored one.
func (p *planner) originChanged(ctx context.Context) bool {
	sameConfig := p.URL.Equal(p.prior.URL) && p.Source.Equal(p.prior.Source) && p.Checksum.Equal(p.prior.Checksum)
	switch {
	case !p.hasOrigin():
		return false
	case p.identity.Key == "" && sameConfig:
		// A clean checkout lacks the image that was uploaded from another.
		p.diags.AddWarning(p.about(" cannot be compared with its source"), p.identifyErr.Error()+". The stored file stays as it is.")
		return false
	case p.identity.Key == "":
		return true
	case p.record.Key == "":
		movedURL := isSet(p.prior.URL) && !p.URL.Equal(p.prior.URL)
		return movedURL || !p.origin().MayBe(p.identity, p.prior.target().Content, p.record.Stamp)
	case p.identity.Key != p.record.Key:
		return true
	case !p.followsURL():
		return false
	}
	version, err := p.origin().Version(ctx)
	if err != nil {
		p.diags.AddWarning(p.about(" cannot follow its url"), fmt.Sprintf("Asking for %s: %v. The stored file stays as it is.", p.origin(), err))
	}
	return err == nil && version != p.record.Version
}

// mustRepair reports whether a stored copy that someone changed is written again.
func (p *planner) mustRepair() bool {
	if !p.record.Drifted || p.identity.Key == "" {
		return false
	}
	// By now a URL may give something else, or nothing.
	repair := p.URL.IsNull() || p.FollowChanges.ValueBool()
	detail := "It will be written again."
	if !repair {
		detail = "It stays as it is, also at destroy. To download it again, set follow_changes = true, or apply with -replace."
	}
	p.diags.AddWarning(p.about(" was changed on the storage"), detail)
	return repair
}

// checkWrite reports what will keep the file from being stored. What this run
// may yet put right is only a warning, and an error before the write.
func (p *planner) checkWrite(ctx context.Context) {
	if p.identifyErr != nil && p.Source.IsNull() {
		p.diags.Append(connection.Diagnostic(p.about(" cannot be stored"), p.identifyErr))
	} else if p.identifyErr != nil {
		p.diags.AddWarning(p.about(": its source is not usable"), p.identifyErr.Error()+". The apply will fail unless it makes that file first.")
	}
	if p.Unknown || !isSet(p.ID) || !isSet(p.Node) || p.SSHUnknown && p.target().Content == pve.ContentSnippets {
		return
	}
	err := p.files().CheckTarget(ctx, p.origin(), p.target())
	_, aboutStorage := errors.AsType[*file.StorageError](err)
	switch {
	case aboutStorage && p.Planned.Has(connection.Storage, p.Storage.ValueString()):
	case aboutStorage || errors.Is(err, pve.ErrUnreachable) || errors.Is(err, pve.ErrForbidden):
		p.diags.AddWarning(p.about(" cannot be stored as things stand"), err.Error()+".")
	case err != nil:
		p.diags.Append(connection.Diagnostic(p.about(" cannot be stored"), err))
	case p.prior == nil && !p.Overwrite.IsUnknown():
		p.checkTaken(ctx)
	}
}

func (p *planner) checkTaken(ctx context.Context) {
	switch taken, err := p.files().Taken(ctx, p.target()); {
	case err != nil:
		p.diags.AddWarning(p.about(" cannot be stored as things stand"), err.Error()+".")
	case taken && p.Overwrite.ValueBool():
		p.diags.AddWarning(p.about(" will be overwritten"), "It exists already, and overwrite is set.")
	case taken:
		p.diags.AddWarning(p.about(" exists already"), "The apply will fail unless it removes that file first. "+p.waysAround())
	}
}

func (m model) waysAround() string {
	return fmt.Sprintf("Choose another name, import it with the id %q, or set overwrite = true to replace it.", m.Node.ValueString()+"/"+m.ID.ValueString())
}
