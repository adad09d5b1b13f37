package file

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/hashicorp/terraform-plugin-framework/diag"
	"github.com/hashicorp/terraform-plugin-framework/resource"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"terraform.local/pve/proxmox/internal/area/file"
	"terraform.local/pve/proxmox/internal/provider/connection"
	"terraform.local/pve/proxmox/internal/pve"
	"terraform.local/pve/proxmox/internal/sshfile"
)

type fileResource struct{ connection.Resource }

var (
	_ resource.ResourceWithModifyPlan     = (*fileResource)(nil)
	_ resource.ResourceWithValidateConfig = (*fileResource)(nil)
	_ resource.ResourceWithImportState    = (*fileResource)(nil)
)

// NewResource returns the resource proxmox_file.
func NewResource() resource.Resource { return &fileResource{} }

func (*fileResource) Metadata(_ context.Context, req resource.MetadataRequest, resp *resource.MetadataResponse) {
	resp.TypeName = req.ProviderTypeName + "_file"
}

func (r *fileResource) files() *file.Manager {
	return connection.Shared(r.Connection, func() *file.Manager {
		if r.SSH == nil {
			return file.NewManager(r.Client, nil)
		}
		return file.NewManager(r.Client, sshfile.NewPool(*r.SSH))
	})
}

func (r *fileResource) Create(ctx context.Context, req resource.CreateRequest, resp *resource.CreateResponse) {
	var m model
	if resp.Diagnostics.Append(req.Plan.Get(ctx, &m)...); resp.Diagnostics.HasError() {
		return
	}
	rec, err := r.write(ctx, &m, m.Overwrite.ValueBool(), &resp.Diagnostics)
	if errors.Is(err, file.ErrExists) {
		resp.Diagnostics.AddError(m.about(" exists already"), "This resource did not create it, and has left it as it is. "+m.waysAround())
	} else if err != nil {
		resp.Diagnostics.Append(connection.Diagnostic(m.about(" cannot be stored"), err))
	}
	// In state, a file that arrives after all is not taken for a stranger's.
	if err == nil || errors.Is(err, file.ErrMayBeStored) {
		rec.save(ctx, resp.Private, &resp.Diagnostics)
		resp.Diagnostics.Append(resp.State.Set(ctx, m)...)
	}
}

func (r *fileResource) Update(ctx context.Context, req resource.UpdateRequest, resp *resource.UpdateResponse) {
	var m model
	rec := loadRecord(ctx, req.Private, &resp.Diagnostics)
	if resp.Diagnostics.Append(req.Plan.Get(ctx, &m)...); resp.Diagnostics.HasError() {
		return
	}
	var err error
	if m.Size.IsUnknown() {
		rec, err = r.write(ctx, &m, true, &resp.Diagnostics)
	} else if rec.Key == "" {
		_, err = m.describe(ctx, &rec)
	}
	if err != nil {
		resp.Diagnostics.Append(connection.Diagnostic(m.about(" cannot be updated"), err))
		return
	}
	rec.save(ctx, resp.Private, &resp.Diagnostics)
	resp.Diagnostics.Append(resp.State.Set(ctx, m)...)
}

// describe notes in the record, and in the revision, what the origin is now.
func (m *model) describe(ctx context.Context, rec *record) (file.Identity, error) {
	if !m.hasOrigin() {
		return file.Identity{}, nil
	}
	id, err := m.origin().Identify(ctx)
	rec.Key = id.Key
	if m.followsURL() {
		// The next plan warns of a server that cannot be followed.
		rec.Version, _ = m.origin().Version(ctx)
	}
	if m.Revision.IsUnknown() {
		m.Revision = rec.revision()
	}
	return id, err
}

// write stores the file and fills in what the plan left unknown.
func (r *fileResource) write(ctx context.Context, m *model, overwrite bool, diags *diag.Diagnostics) (rec record, err error) {
	id, err := m.describe(ctx, &rec)
	if err != nil {
		return rec, err
	}
	if m.ID.IsUnknown() {
		var t file.Target
		if t.Content, t.Name, err = m.origin().Resolve(ctx, m.Name.ValueString(), pve.ContentType(m.ContentType.ValueString())); err != nil {
			return rec, err
		}
		m.setTarget(t)
	}
	rec.Stamp, err = r.files().Put(ctx, m.origin(), id, m.target(), overwrite)
	m.Size, m.Disks = types.Int64Value(rec.Stamp.Size), volumeList(nil)
	if err == nil {
		r.readDisks(ctx, m, diags)
	}
	return rec, err
}

func (r *fileResource) readDisks(ctx context.Context, m *model, diags *diag.Diagnostics) {
	disks, err := r.files().Disks(ctx, m.target())
	if err != nil {
		diags.AddWarning(m.about(": its disks cannot be listed"), err.Error())
	}
	m.Disks = volumeList(disks)
}

func (r *fileResource) Read(ctx context.Context, req resource.ReadRequest, resp *resource.ReadResponse) {
	var m model
	rec := loadRecord(ctx, req.Private, &resp.Diagnostics)
	if resp.Diagnostics.Append(req.State.Get(ctx, &m)...); resp.Diagnostics.HasError() || r.Unknown {
		return
	}
	stored, exists, err := r.files().Stat(ctx, m.target())
	switch {
	case err != nil && (m.Size.IsNull() || errors.Is(err, pve.ErrUnauthenticated)):
		resp.Diagnostics.Append(connection.Diagnostic(m.about(" cannot be read"), err))
		return
	case err != nil:
		// One node that is down must not stop the plan for all the others.
		resp.Diagnostics.AddWarning(m.about(" cannot be refreshed"), err.Error()+"\n\nIt is taken to be unchanged.")
		return
	case !exists:
		resp.State.RemoveResource(ctx)
		return
	}
	r.files().Claim(ctx, m.target())
	if rec.Stamp == (file.Stamp{}) {
		rec.Stamp = stored
	}
	// A state from another provider says what the file was made from. A local source may have changed since.
	if rec.Key == "" && (isSet(m.URL) || isSet(m.Content) || isSet(m.Seed)) {
		_, _ = m.describe(ctx, &rec) // the plan reports an origin that cannot be used
	}
	rec.Drifted, m.Size = !rec.Stamp.SameContent(stored), types.Int64Value(stored.Size)
	if len(m.Disks.Elements()) == 0 {
		r.readDisks(ctx, &m, &resp.Diagnostics)
	}
	m.setTarget(m.target())
	rec.save(ctx, resp.Private, &resp.Diagnostics)
	resp.Diagnostics.Append(resp.State.Set(ctx, m)...)
}

func (r *fileResource) Delete(ctx context.Context, req resource.DeleteRequest, resp *resource.DeleteResponse) {
	var m model
	rec := loadRecord(ctx, req.Private, &resp.Diagnostics)
	if resp.Diagnostics.Append(req.State.Get(ctx, &m)...); resp.Diagnostics.HasError() {
		return
	}
	if m.KeepOnDestroy.ValueBool() {
		r.files().Claim(ctx, m.target())
		return
	}
	if changed, err := r.files().Remove(ctx, m.target(), rec.Stamp); err != nil {
		resp.Diagnostics.Append(connection.Diagnostic(m.about(" cannot be deleted"), err))
	} else if changed {
		resp.Diagnostics.AddWarning(m.about(" was not deleted"), "It has been written again since this resource stored it, so it may be somebody else's.")
	}
}

func (r *fileResource) ImportState(ctx context.Context, req resource.ImportStateRequest, resp *resource.ImportStateResponse) {
	t, err := r.importTarget(ctx, req.ID)
	if err != nil {
		resp.Diagnostics.Append(connection.Diagnostic("Cannot import file "+req.ID, err))
		return
	}
	resp.Diagnostics.Append(resp.State.Set(ctx, blankModel(t))...)
}

// importTarget reads "node/storage:type/name". The node may be left out where
// that is not ambiguous.
func (r *fileResource) importTarget(ctx context.Context, id string) (file.Target, error) {
	id = strings.TrimSpace(id)
	if node, volume, _ := strings.Cut(id, "/"); !strings.Contains(node, ":") && volume != "" {
		return file.TargetOf(node, volume)
	}
	cluster, err := r.Client.Resources(ctx)
	if err != nil {
		return file.Target{}, err
	}
	for _, node := range cluster.Nodes {
		if t, err := file.TargetOf(node.Name, id); err != nil || len(cluster.Nodes) == 1 || r.files().Shared(ctx, t) {
			return t, err
		}
	}
	return file.Target{}, fmt.Errorf("each node has its own copy of that storage. Name the node, as in %q", "NODE/"+id)
}
