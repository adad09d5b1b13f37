package provider

import (
	"github.com/hashicorp/terraform-plugin-framework/ephemeral"

	"terraform.local/pve/proxmox/internal/provider/object"
)

func init() {
	register(area{resources: object.Resources(), dataSources: object.DataSources(), ephemerals: []func() ephemeral.EphemeralResource{object.NewToken}})
}
