package network_test

import (
	"strings"
	"testing"

	"terraform.local/pve/proxmox/internal/area/areatest"
	"terraform.local/pve/proxmox/internal/option"
	"terraform.local/pve/proxmox/internal/pvesim"
)

func TestWhatIsInUseIsNeitherRemovedNorRenamed(t *testing.T) {
	const zone, vnet = "POST /cluster/sdn/zones zone=lab type=simple", `{"name": "web", "zone": "lab"}`
	for _, c := range []struct{ kind, config, setup, use, user string }{
		{"bridge", bridge7, "", areatest.MakeVM + " net0=virtio,bridge=vmbr7", "VM 100 in net0"},
		{"bridge", bridge7, "", "POST /cluster/sdn/zones zone=lab type=vlan bridge=vmbr7", "SDN zone lab"},
		{"bridge", bridge7, "", "POST /nodes/pve/network iface=vmbr7.5 type=vlan", "vmbr7.5"},
		{"bond", `{"node": "pve", "name": "bond0", "ports": ["eno2"]}`, "", "POST /nodes/pve/network iface=vmbr9 type=bridge bridge_ports=bond0.5", "vmbr9"},
		{"sdn_zone", labZone, "", "POST /cluster/sdn/vnets vnet=web zone=lab", "SDN vnet web"},
		{"sdn_vnet", vnet, zone, areatest.MakeContainer + " net0=name=eth0,bridge=web", "container 101"},
		{"sdn_vnet", vnet, zone, "POST /cluster/sdn/vnets/web/subnets subnet=10.0.0.0/24 type=subnet", "SDN subnet 10.0.0.0/24"},
		{"sdn_controller", `{"name": "ctl", "evpn": {"asn": 1, "peers": ["192.0.2.10"]}}`, "", "POST /cluster/sdn/zones zone=lab type=evpn controller=ctl vrf-vxlan=5", "SDN zone lab"},
		{"sdn_ipam", `{` + box + `, "token": "secret"}`, "", zone + " ipam=box", "SDN zone lab"},
		{"sdn_dns", `{"name": "names", "url": "https://dns.example.com", "api_key": "secret"}`, "", zone + " reversedns=names", "SDN zone lab"},
		{"sdn_fabric", `{` + core + `}`, "", "POST /cluster/sdn/zones zone=lab type=vxlan fabric=core", "SDN zone lab"},
		{"sdn_fabric", `{` + core + `}`, "", "POST /cluster/sdn/controllers controller=ctl type=evpn asn=1 fabric=core", "SDN controller ctl"},
		{"sdn_fabric", `{` + core + `}`, "", joinFabric("pve", 1), "SDN fabric node core/pve"},
		{"bond", `{"node": "pve", "name": "bond0", "ports": ["eno2"]}`, makeFabric, strings.Replace(joinFabric("pve", 1), "eno2", "bond0", 1), "SDN fabric node core/pve"},
		{"sdn_fabric_node", `{` + corePVE + `}`, makeFabric, "POST /cluster/sdn/zones zone=lab type=vxlan fabric=core", "SDN zone lab"},
	} {
		t.Run(c.kind+" by "+c.user, func(t *testing.T) {
			r := areatest.New(t, pvesim.Options{Nodes: 2}, areatest.AsToken)
			if c.setup != "" {
				r.Admin(c.setup, areatest.ApplySDN)
			}
			it, config := r.Resource(c.kind), areatest.Value(c.config)
			it.Converge(config)
			r.Admin(c.use, areatest.ApplySDN)
			renamed := config.With(option.Of(config.Get("name").Text()+"1"), "name")
			if c.kind == "sdn_fabric_node" {
				renamed = config.With(option.Of("pve2"), "node")
			}
			for _, config := range []option.Value{option.Null(), renamed} {
				r.WroteNothing(func() { r.Says(it.ApplyRun(t.Context(), it.PlanRun(config)), "ERROR", "used by", c.user) })
			}
		})
	}
}

func TestUsersOnAnotherNodeDoNotKeepABridge(t *testing.T) {
	r := areatest.New(t, pvesim.Options{Nodes: 2}, areatest.AsToken)
	here, there, vm, zone := r.Resource("bridge"), r.Resource("bridge"), r.Resource("vm"), r.Resource("sdn_zone")
	others := []change{
		{there, `"node": "pve2", "name": "vmbr7"`}, {vm, `"node": "pve2", "vm_id": 100, "nics": {"net0": {"bridge": "vmbr7"}}`},
		{zone, `"name": "lab", "nodes": ["pve2"], "vlan": {"bridge": "vmbr7"}`},
	}
	for _, c := range append(others, change{here, `"node": "pve", "name": "vmbr7"`}) {
		c.it.Converge(c.value())
	}
	if r.Quiet(applyAll(t, r, append(others, change{here, ""})...)); r.Sim.BridgeIsUp("pve", "vmbr7") {
		t.Fatal("the bridge is still there")
	}
	r.Says(planAll(r, others[1], change{there, ""})[1].Diags, "ERROR", "VM 100")
}

func TestABridgeGoesInTheApplyThatMovesItsUsersAway(t *testing.T) {
	r := areatest.Simple(t)
	bridge, vm, zone := r.Resource("bridge"), r.Resource("vm"), r.Resource("sdn_zone")
	on := func(name string) []change {
		return []change{{vm, `"node": "pve", "vm_id": 100, "nics": {"net0": {"bridge": "` + name + `"}}`}, {zone, `"name": "lab", "vlan": {"bridge": "` + name + `"}`}}
	}
	bridge.Converge(areatest.Value(bridge7))
	r.Quiet(applyAll(t, r, on("vmbr7")...))
	r.Says(planAll(r, on("vmbr1")[0], on("vmbr7")[1], change{bridge, ""})[2].Diags, "ERROR", "SDN zone lab")
	if diags := applyAll(t, r, append([]change{{bridge, ""}}, on("vmbr1")...)...); areatest.Failed(diags) || r.Sim.BridgeIsUp("pve", "vmbr7") {
		t.Fatalf("the bridge is still there: %s", areatest.Render(diags))
	}
}
