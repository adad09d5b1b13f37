package ha_test

import (
	"fmt"
	"testing"

	"terraform.local/pve/proxmox/internal/area/areatest"
	"terraform.local/pve/proxmox/internal/pvesim"
)

func TestWhatBelongsToGuestsSharesOneListOfThem(t *testing.T) {
	r := areatest.New(t, pvesim.Options{Nodes: 3}, areatest.AsToken)
	const first, guests = 100, 8
	for i := range guests {
		r.Admin(fmt.Sprint("POST /nodes/pve2/qemu vmid=", first+i))
	}
	for i := range guests {
		for name, config := range map[string]string{
			"ha_resource":      `{"vm_id": %d}`,
			"firewall_options": `{"vm_id": %d, "enabled": true}`,
			"firewall_rules":   `{"vm_id": %d, "rule": [{"direction": "in", "action": "ACCEPT", "macro": "SSH"}]}`,
			"acl":              `{"path": "/vms/%d", "role": "Administrator", "user_id": "terraform@pve"}`,
		} {
			r.Quiet(r.Resource(name).Apply(areatest.Value(fmt.Sprintf(config, first+i))))
		}
	}
	r.ReadAtMost(3, "/cluster/resources") // A slow machine outlasts the list.
	r.ReadAtMost(1, "/cluster/firewall/macros")
}
