package object_test

import (
	"context"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"testing"

	"github.com/hashicorp/terraform-plugin-go/tfprotov6"

	"terraform.local/pve/proxmox/internal/option"
	"terraform.local/pve/proxmox/internal/pvesim"
)

const (
	labZone = `{"name": "lab", "simple": {}}`
	bridge7 = `{"node": "pve", "name": "vmbr7"}`
)

func (r *rig) nothingIsStaged() {
	r.t.Helper()
	if sdn := r.sim.SDN(); sdn.Locked || sdn.Pending || r.sim.NetworkChanges("pve") != "" {
		r.t.Fatalf("something is left staged or locked: %+v %s", sdn, r.sim.NetworkChanges("pve"))
	}
}

// together applies the configurations at once, as the CLI does those that do not
// depend on each other. The first write is held until all have read, so that
// the outcome does not depend on the machine's speed.
func (r *rig) together(kind, lastRead string, configs ...string) []diagnostics {
	var read, done sync.WaitGroup
	read.Add(len(configs))
	r.sim.Inject(pvesim.Fault{Method: http.MethodGet, Path: lastRead, Times: len(configs), Do: read.Done})
	r.sim.Inject(pvesim.Fault{Method: http.MethodPost, Do: read.Wait})
	results := make([]diagnostics, len(configs))
	for n, config := range configs {
		done.Go(func() { results[n] = r.resource(kind).apply(value(config)) })
	}
	done.Wait()
	return results
}

func TestChangesMadeTogetherShareOneReload(t *testing.T) {
	r := simple(t)
	var bridges, zones []string
	for n := range 5 {
		bridges = append(bridges, fmt.Sprintf(`{"node": "pve", "name": "vmbr10%d"}`, n))
		zones = append(zones, fmt.Sprintf(`{"name": "lab%d", "simple": {}}`, n))
	}
	for _, diags := range r.together("bridge", "/network/vmbr10", bridges...) {
		r.quiet(diags)
	}
	if n := r.sim.NetworkReloads("pve"); n != 1 || !r.sim.BridgeIsUp("pve", "vmbr104") {
		t.Fatalf("five bridges took %d reloads", n)
	}
	results := r.together("sdn_zone", "/zones/lab", append(zones, `{"name": "lab9", "ipam": "missing", "simple": {}}`)...)
	for _, diags := range results[:5] {
		r.quiet(diags)
	}
	r.says(results[5], "missing not existing")
	if n := r.sim.SDN().Applies; n != 1 {
		t.Fatalf("five zones took %d applies", n)
	}
	r.nothingIsStaged()
}

func TestSomeoneElsesStagedEditsAreNeverApplied(t *testing.T) {
	for _, version := range []int{8, 9} {
		t.Run(fmt.Sprint(version), func(t *testing.T) {
			r := newRig(t, pvesim.Options{Nodes: 2, Version: version}, asToken)
			r.admin("POST /nodes/pve2/network iface=vmbr9 type=bridge")
			r.wroteNothing(func() {
				r.says(r.resource("bridge").apply(value(`{"node": "pve2", "name": "vmbr7"}`)), "pve2 has staged network edits", "+iface vmbr9")
				r.says(r.resource("sdn_zone").apply(value(labZone)), "pve2 has staged network edits")
			})
			r.admin("DELETE /nodes/pve2/network", "POST /cluster/sdn/zones zone=old type=simple", "POST /cluster/sdn/vnets vnet=old zone=old", applySDN,
				"POST /cluster/sdn/vnets/old/subnets subnet=10.0.0.0/24 type=subnet")
			r.says(r.resource("sdn_zone").apply(value(labZone)), "the SDN has pending edits")
			if sdn := r.sim.SDN(); sdn.Applies != 1 || !sdn.Pending || sdn.Locked {
				t.Fatalf("the other's edit was touched: %+v", sdn)
			}
		})
	}
}

func TestAFailedReloadLeavesNothingStagedOrLocked(t *testing.T) {
	r := simple(t)
	for kind, config := range map[string]string{"bridge": bridge7, "sdn_zone": labZone} {
		for _, method := range []string{http.MethodPost, http.MethodPut} {
			it := r.resource(kind)
			r.sim.Inject(pvesim.Fault{Kind: pvesim.FailBefore, Method: method, Message: "no luck", Match: func(q pvesim.Request) bool { return !strings.HasSuffix(q.Path, "/lock") }})
			r.says(it.apply(value(config)), "no luck")
			if r.nothingIsStaged(); !it.state.IsNull() {
				t.Fatalf("a %s that was rolled back is in state", kind)
			}
		}
		r.resource(kind).converge(value(config))
	}
}

func TestAnInterruptionReleasesTheSDNLock(t *testing.T) {
	r := simple(t)
	it := r.resource("sdn_zone")
	p := it.plan(value(labZone))
	ctx, interrupt := context.WithCancel(t.Context())
	defer interrupt()
	r.sim.Inject(pvesim.Fault{Method: http.MethodPost, Path: "/lock", Do: interrupt})
	resp := must(r.server.ApplyResourceChange(ctx, &tfprotov6.ApplyResourceChangeRequest{
		TypeName: it.typeName, PriorState: encode(it.schema, option.Null()), PlannedState: encode(it.schema, p.planned), Config: encode(it.schema, p.config),
	}))
	r.says(resp.Diagnostics, "interrupted")
	r.nothingIsStaged()
}

func TestAnotherRunsSDNLockIsWaitedFor(t *testing.T) {
	r := simple(t)
	r.admin("POST /cluster/sdn/lock")
	r.sim.Inject(pvesim.Fault{Method: http.MethodPost, Path: "/lock", Skip: 2, Do: func() { must(r.try("DELETE /cluster/sdn/lock force=1")) }})
	r.resource("sdn_zone").converge(value(labZone))
}

func TestAVnetThatDoesNotComeUpIsAnError(t *testing.T) {
	r := simple(t)
	vnet, config := r.resource("sdn_vnet"), value(`{"name": "web", "zone": "lab", "tag": 5}`)
	r.says(vnet.apply(config), `there is no SDN zone "lab"`)
	r.resource("sdn_zone").converge(value(`{"name": "lab", "vlan": {"bridge": "vmbr9"}}`))
	if r.says(vnet.apply(config), "ERROR", "not up on node pve"); vnet.state.IsNull() {
		t.Fatal("the vnet exists, and is not in state")
	}
}

func TestEditingWhatTheProviderTalksThroughWarns(t *testing.T) {
	r := simple(t)
	bond, bridge, other := r.resource("bond"), r.resource("bridge"), r.resource("bridge")
	bondConfig := value(`{"node": "pve", "name": "bond0", "ports": ["eno2"]}`)
	bridgeConfig := value(`{"node": "pve", "name": "vmbr8", "ports": ["bond0.5"], "ipv4": "` + endpointAddress + `/24"}`)
	bond.converge(bondConfig)
	bridge.converge(bridgeConfig)
	other.converge(value(bridge7))

	const warning = "the provider's own connection runs over it"
	r.says(bridge.plan(bridgeConfig.With(option.Of(1400), "mtu")).diags, "WARNING", warning, endpointAddress)
	r.says(bridge.plan(option.Null()).diags, warning)
	r.says(bond.plan(bondConfig.With(option.TextsOf("eno3"), "ports")).diags, warning)
	r.quiet(other.plan(value(bridge7).With(option.Of(1400), "mtu")).diags)
	bridge.converge(bridgeConfig.With(option.Of("A note"), "comment"))
	r.holds("/nodes/pve/network/vmbr8", `"method":"static"`)
}

func TestRulesThatAreThereAreNotOverwrittenUnasked(t *testing.T) {
	r := simple(t)
	r.admin(makeVM, "POST /nodes/pve/qemu/100/firewall/rules type=in action=ACCEPT macro=SSH enable=1")
	rules, config := r.resource("firewall_rules"), value(`{"vm_id": 100, "rule": [{"direction": "in", "action": "DROP"}]}`)
	r.wroteNothing(func() { r.says(rules.apply(config), `id = "guest/100"`, "overwrite = true") })
	rules.converge(config.With(option.Of(true), "overwrite"))
	r.holds("/nodes/pve/qemu/100/firewall/rules", `[{"action":"DROP","enable":1,"pos":0,"type":"in"}]`)
	r.admin("DELETE /nodes/pve/qemu/100")
	r.connect(asToken)
	if r.quiet(rules.refresh()); !rules.state.IsNull() {
		t.Fatal("the rules outlived their guest")
	}
}

func TestADefaultThatIsNotWhatAbsenceMeansIsSent(t *testing.T) {
	r := simple(t)
	r.admin(makeVM)
	r.resource("firewall_options").converge(value(`{"vm_id": 100, "dhcp": false}`))
	r.holds("/nodes/pve/qemu/100/firewall/options", `"dhcp":0`)
	r.resource("backup_job").converge(value(`{"name": "j1", "schedule": "daily", "all": true, "mode": "snapshot", "compress": "none", "prune": true}`))
	r.holds("/cluster/backup/j1", `"mode":"snapshot"`, `"compress":"0"`, `"remove":1`)
}

func TestFirewallOptionsLeaveAloneWhatTheyDoNotManage(t *testing.T) {
	r := simple(t)
	r.admin("PUT /cluster/firewall/options policy_out=DROP")
	options := r.resource("firewall_options")
	r.says(options.apply(value(`{"enabled": true, "log_burst": 9}`)), "WARNING", "will start to filter")
	r.holds("/cluster/firewall/options", `"enable":1`, "burst=9", "enable=1")
	r.quiet(options.destroy())
	r.holds("/cluster/firewall/options", `{"policy_out":"DROP"}`)
}
