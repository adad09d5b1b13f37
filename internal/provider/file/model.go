package file

import (
	"context"
	"encoding/json"

	"github.com/hashicorp/terraform-plugin-framework/attr"
	"github.com/hashicorp/terraform-plugin-framework/diag"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"terraform.local/pve/proxmox/internal/area/file"
	"terraform.local/pve/proxmox/internal/pve"
)

type model struct {
	Node          types.String `tfsdk:"node"`
	Storage       types.String `tfsdk:"storage"`
	URL           types.String `tfsdk:"url"`
	Source        types.String `tfsdk:"source"`
	Content       types.String `tfsdk:"content"`
	Seed          types.Map    `tfsdk:"cloud_init_files"`
	Name          types.String `tfsdk:"name"`
	ContentType   types.String `tfsdk:"content_type"`
	Checksum      types.String `tfsdk:"checksum"`
	Insecure      types.Bool   `tfsdk:"insecure"`
	FollowChanges types.Bool   `tfsdk:"follow_changes"`
	Overwrite     types.Bool   `tfsdk:"overwrite"`
	KeepOnDestroy types.Bool   `tfsdk:"keep_on_destroy"`
	ID            types.String `tfsdk:"id"`
	Revision      types.String `tfsdk:"revision"`
	Size          types.Int64  `tfsdk:"size_bytes"`
	Disks         types.List   `tfsdk:"disks"`
}

func isSet(v attr.Value) bool { return !v.IsNull() && !v.IsUnknown() }

func (m model) origin() file.Origin {
	// Validation has reported a checksum that cannot be read.
	checksum, _ := file.ParseChecksum(m.Checksum.ValueString())
	return file.Origin{
		URL: m.URL.ValueString(), Path: m.Source.ValueString(), Text: m.Content.ValueString(), Seed: m.seed(),
		Checksum: checksum, Insecure: m.Insecure.ValueBool(),
	}
}

// seed returns the files of a cloud-init image that have text, or nil if the file is no such image.
func (m model) seed() map[string][]byte {
	if m.Seed.IsNull() {
		return nil
	}
	files := map[string][]byte{}
	for name, value := range m.Seed.Elements() {
		if text, _ := value.(types.String); text.ValueString() != "" {
			files[name] = []byte(text.ValueString())
		}
	}
	return files
}

func (m model) hasOrigin() bool {
	return !m.URL.IsNull() || !m.Source.IsNull() || !m.Content.IsNull() || !m.Seed.IsNull()
}

func (m model) originKnown() bool {
	for _, value := range m.Seed.Elements() {
		if value.IsUnknown() {
			return false
		}
	}
	return !m.URL.IsUnknown() && !m.Source.IsUnknown() && !m.Content.IsUnknown() && !m.Seed.IsUnknown()
}

// blankModel is the state of a stored file about which nothing else is known.
func blankModel(t file.Target) model {
	m := model{Node: types.StringValue(t.Node), Storage: types.StringValue(t.Storage), Seed: types.MapNull(types.StringType), Disks: types.ListNull(types.StringType)}
	m.setTarget(t)
	return m
}

// followsURL is false with a checksum, which leaves the file nothing to change to.
func (m model) followsURL() bool {
	return m.FollowChanges.ValueBool() && isSet(m.URL) && m.Checksum.IsNull()
}

// target is valid only if ID and Node are known.
func (m model) target() file.Target {
	id := pve.VolumeID(m.ID.ValueString())
	return file.Target{Node: m.Node.ValueString(), Storage: id.Storage(), Content: id.FileContent(), Name: id.FileName()}
}

// about starts a summary. It names the file, as the CLI folds equal summaries.
func (m model) about(text string) string {
	if isSet(m.ID) {
		return "File " + m.ID.ValueString() + text
	}
	return "File from " + m.origin().String() + text
}

func volumeList(ids []pve.VolumeID) types.List {
	values := []attr.Value{}
	for _, id := range ids {
		values = append(values, types.StringValue(string(id)))
	}
	return types.ListValueMust(types.StringType, values)
}

// record is the resource's private state: what was stored, and from what.
type record struct {
	// Key is the origin's file.Identity. It is empty after an import.
	Key string `json:"key,omitempty"`
	// Version is what the URL's server said, if changes were followed.
	Version string     `json:"version,omitempty"`
	Stamp   file.Stamp `json:"stamp"`
	// Drifted is set by a refresh that found other bytes than Stamp's.
	Drifted bool `json:"drifted,omitempty"`
}

const recordKey = "file"

func (r record) revision() types.String {
	return types.StringValue(file.Digest(r.Key, r.Version)[:16])
}

type privateState interface {
	GetKey(ctx context.Context, key string) ([]byte, diag.Diagnostics)
	SetKey(ctx context.Context, key string, value []byte) diag.Diagnostics
}

func loadRecord(ctx context.Context, private privateState, diags *diag.Diagnostics) (r record) {
	data, d := private.GetKey(ctx, recordKey)
	if diags.Append(d...); data != nil {
		if err := json.Unmarshal(data, &r); err != nil {
			diags.AddError("Cannot read the file's private state", err.Error())
		}
	}
	return r
}

func (r record) save(ctx context.Context, private privateState, diags *diag.Diagnostics) {
	data, err := json.Marshal(r)
	if err != nil {
		diags.AddError("Cannot save the file's private state", err.Error())
		return
	}
	diags.Append(private.SetKey(ctx, recordKey, data)...)
}
