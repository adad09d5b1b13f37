package provider

import (
	"github.com/hashicorp/terraform-plugin-framework/datasource"
	"github.com/hashicorp/terraform-plugin-framework/resource"

	"terraform.local/pve/proxmox/internal/provider/file"
)

func init() {
	register(area{resources: []func() resource.Resource{file.NewResource}, dataSources: []func() datasource.DataSource{file.NewFiles}})
}
