package provider

import (
	"github.com/hashicorp/terraform-plugin-framework/datasource"
	"github.com/hashicorp/terraform-plugin-framework/resource"

	"terraform.local/pve/proxmox/internal/provider/guest"
)

func init() {
	for _, t := range []*guest.Type{guest.VM, guest.Container} {
		register(area{resources: []func() resource.Resource{t.NewResource}, dataSources: []func() datasource.DataSource{t.NewDataSource, t.NewListDataSource}})
	}
}
