package provider

import (
	"github.com/hashicorp/terraform-plugin-framework/datasource"

	"terraform.local/pve/proxmox/internal/provider/cluster"
)

func init() {
	register(area{dataSources: []func() datasource.DataSource{cluster.NewVersion, cluster.NewNodes, cluster.NewStorages}})
}
