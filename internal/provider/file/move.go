package file

import (
	"cmp"
	"context"
	"errors"
	"strings"

	"github.com/hashicorp/terraform-plugin-framework/attr"
	"github.com/hashicorp/terraform-plugin-framework/resource"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"terraform.local/pve/proxmox/internal/area/file"
	"terraform.local/pve/proxmox/internal/provider/peerstate"
)

var _ resource.ResourceWithMoveState = (*fileResource)(nil)

func (*fileResource) MoveState(context.Context) []resource.StateMover {
	return peerstate.Adopt(func(ctx context.Context, typeName string, old peerstate.State, into peerstate.Target) error {
		m, err := adopted(typeName, old)
		if err == nil {
			into.Diags.Append(into.State.Set(ctx, m)...)
		}
		return err
	}).Movers("file", "download_file", "oci_image", "storage_iso", "cloud_init_disk")
}

// adopted returns the state that the converted configuration would have left.
// It must plan no update, which would set off every replace_triggered_by that names the file.
func adopted(typeName string, old peerstate.State) (model, error) {
	id := old.Text("id")
	if node, volume, found := strings.Cut(id, "/"); found && !strings.Contains(node, ":") {
		id = volume
	}
	t, err := file.TargetOf(old.Text("node_name", "pve_node"), id)
	if err != nil || t.Node == "" {
		return model{}, errors.New("the old state does not say on which node and storage the file is")
	}
	raw, local := old.Block("source_raw"), old.Block("source_file")
	m := blankModel(t)
	m.Name = types.StringValue(cmp.Or(raw.Text("file_name"), local.Text("file_name"), old.Text("file_name", "filename"), t.Name))
	m.Revision = record{}.revision()
	m.URL, m.Content = textOrNull(old.Text("url")), textOrNull(raw.Text("data"))
	m.Insecure = trueOrNull(old.Text("verify") == "false" || local.Text("insecure") == "true")
	m.Overwrite = trueOrNull(old.Text("overwrite_unmanaged") == "true" || typeName == "file" && old.Text("overwrite") != "false")
	if sum := cmp.Or(old.Text("checksum"), local.Text("checksum")); sum != "" {
		m.Checksum = types.StringValue(cmp.Or(old.Text("checksum_algorithm"), "sha256") + ":" + sum)
	}
	switch path := local.Text("path"); {
	case strings.HasPrefix(path, "http://") || strings.HasPrefix(path, "https://"):
		m.URL = types.StringValue(path)
	case path != "":
		m.Source = types.StringValue(path)
	case typeName == "oci_image":
		m.URL = types.StringValue("oci://" + old.Text("reference"))
	case typeName == "download_file":
		m.FollowChanges = trueOrNull(old.Text("overwrite") != "false" && m.Checksum.IsNull())
	case typeName == "cloud_init_disk":
		files := map[string]attr.Value{}
		for _, name := range []string{"user_data", "meta_data", "vendor_data", "network_config"} {
			if text := old.Text(name); text != "" {
				files[strings.ReplaceAll(name, "_", "-")] = types.StringValue(text)
			}
		}
		m.Seed = types.MapValueMust(types.StringType, files)
	}
	return m, nil
}

func textOrNull(text string) types.String {
	if text == "" {
		return types.StringNull()
	}
	return types.StringValue(text)
}

func trueOrNull(on bool) types.Bool {
	if on {
		return types.BoolValue(true)
	}
	return types.BoolNull()
}
