package firewall_test

import (
	"slices"
	"strings"
	"testing"

	"terraform.local/pve/proxmox/internal/area/areatest"
	"terraform.local/pve/proxmox/internal/pvesim"
)

func TestOnlyFirewallsThatSomeoneHasConfiguredAreListed(t *testing.T) {
	r := areatest.New(t, pvesim.Options{Nodes: 3}, areatest.AsToken)
	r.Admin(slices.Concat(makeVnet, areatest.Calls(areatest.MakeVM, areatest.MakeContainer, "POST /cluster/sdn/vnets vnet=staged zone=lab",
		"PUT /nodes/pve2/firewall/options nftables=1", "PUT "+ofVnet.path+"/options enable=1", "POST "+ofContainer.path+"/rules type=in action=DROP",
		"POST "+ofVM.path+"/ipset name=office", "POST /cluster/firewall/aliases name=Gateway cidr=192.0.2.1"))...)
	for kind, want := range map[string]string{
		"options": "node/pve2 vnet/web", "rules": "guest/101", "ipset": "guest/100/office", "alias": "cluster/Gateway", "group": "",
	} {
		if ids, err := r.Resource("firewall_"+kind).Type.List(t.Context(), r.Server.Run()); strings.Join(ids, " ") != want || err != nil {
			t.Errorf("%s: %q, %v", kind, ids, err)
		}
	}
	r.SetNodeState("pve3", pvesim.NodeDown)
	if ids, err := r.Resource("firewall_options").Type.List(t.Context(), r.Server.Run()); len(ids) != 2 || err == nil {
		t.Errorf("with a node down: %q, %v", ids, err)
	}
}
