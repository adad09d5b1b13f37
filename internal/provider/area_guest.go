package provider

import (
	"github.com/hashicorp/terraform-plugin-framework/datasource"
	"github.com/hashicorp/terraform-plugin-framework/list"
	"github.com/hashicorp/terraform-plugin-framework/resource"

	"terraform.local/pve/proxmox/internal/provider/guest"
)

func init() {
	for _, t := range guest.Types {
		register(area{
			resources:     []func() resource.Resource{t.NewResource},
			dataSources:   []func() datasource.DataSource{t.NewDataSource, t.NewListDataSource},
			listResources: []func() list.ListResource{t.NewListResource},
		})
	}
}
