package provider

import (
	"github.com/hashicorp/terraform-plugin-framework/resource"

	"terraform.local/pve/proxmox/internal/provider/snapshot"
	"terraform.local/pve/proxmox/internal/provider/volume"
)

func init() {
	register(area{resources: []func() resource.Resource{volume.NewResource, snapshot.NewResource}})
}
