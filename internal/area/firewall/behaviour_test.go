package firewall_test

import (
	"testing"

	"terraform.local/pve/proxmox/internal/area/areatest"
	"terraform.local/pve/proxmox/internal/option"
	"terraform.local/pve/proxmox/internal/pvesim"
)

func TestBadInputIsRefusedBeforeAnyWrite(t *testing.T) {
	r := areatest.Simple(t)
	rule := func(text string) string { return `{"vm_id": 100, "rule": [{` + text + `}]}` }
	const accept = `"direction": "in", "action": "ACCEPT", `
	r.Refuses("firewall_options", `{"dhcp": true}`, "Only for a guest")
	r.Refuses("firewall_options", `{"node": "pve", "vm_id": 100}`, "together with vm_id")
	r.Refuses("firewall_rules", rule(`"direction": "in", "action": "ALLOW"`), `"ACCEPT", "DROP" or "REJECT"`)
	r.Refuses("firewall_rules", rule(`"action": "DROP"`), "rule.0.direction is required")
	r.Refuses("firewall_rules", rule(accept+`"destination_port": "22"`), "protocol is required")
	r.Refuses("firewall_rules", rule(accept+`"protocol": "tcp", "destination_port": "80-90"`), "8000:8080")
	r.Refuses("firewall_rules", rule(accept+`"source": "10.0.0.1/8"`), `"10.0.0.0/8"`)
	r.Refuses("firewall_rules", rule(accept+`"interface": "eth0"`), "net0")
	r.Refuses("firewall_rules", rule(accept+`"macro": "SHH"`), "SSH")
	r.Refuses("firewall_rules", rule(`"group": "web", "source": "10.0.0.1"`), "together with group")
	r.Refuses("firewall_ipset", `{"name": "s1", "entry": [{"cidr": "guest/gw"}]}`, "Only a guest's")
	r.Refuses("firewall_ipset", `{"name": "s1", "entry": [{"cidr": "0.0.0.0/0"}]}`, "whole address space")
}

func TestRulesThatAreThereAreNotOverwrittenUnasked(t *testing.T) {
	r := areatest.Simple(t)
	r.Admin(areatest.MakeVM, "POST /nodes/pve/qemu/100/firewall/rules type=in action=ACCEPT macro=SSH enable=1")
	rules, config := r.Resource("firewall_rules"), areatest.Value(`{"vm_id": 100, "rule": [{"direction": "in", "action": "DROP"}]}`)
	r.WroteNothing(func() { r.Says(rules.Apply(config), `id = "guest/100"`, "overwrite = true") })
	rules.Converge(config.With(option.Of(true), "overwrite"))
	r.Holds("/nodes/pve/qemu/100/firewall/rules", `[{"action":"DROP","enable":1,"pos":0,"type":"in"}]`)
	r.Admin("DELETE /nodes/pve/qemu/100")
	r.Connect(areatest.AsToken)
	if r.Quiet(rules.Refresh()); !rules.State.IsNull() {
		t.Fatal("the rules outlived their guest")
	}
}

func TestFirewallOptionsLeaveAloneWhatTheyDoNotManage(t *testing.T) {
	r := areatest.New(t, pvesim.Options{}, from("192.0.2.77"))
	r.Admin("PUT /cluster/firewall/options policy_out=DROP")
	options := r.Resource("firewall_options")
	options.Converge(areatest.Value(`{"enabled": true, "log_burst": 9}`))
	r.Holds("/cluster/firewall/options", `"enable":1`, "burst=9", "enable=1")
	r.Quiet(options.Destroy())
	r.Holds("/cluster/firewall/options", `{"policy_out":"DROP"}`)
}

func TestAnotherSpellingPlansNothing(t *testing.T) {
	r := areatest.Simple(t)
	r.Resource("firewall_ipset").SameMeaning(`{"name": "a1", "entry": [{"cidr": "::1"}, {"cidr": "10.0.0.1"}]}`, `{"name": "A1", "entry": [{"cidr": "10.0.0.1/32"}, {"cidr": "0::1"}]}`)
	r.Resource("firewall_rules").SameMeaning(`{"rule": [{"direction": "in", "action": "DROP", "macro": "SSH"}]}`, `{"rule": [{"direction": "IN", "action": "drop", "macro": "ssh", "log": "nolog"}]}`)
}

func TestADefaultThatIsNotWhatAbsenceMeansIsSent(t *testing.T) {
	r := areatest.Simple(t)
	r.Admin(areatest.MakeVM)
	r.Resource("firewall_options").Converge(areatest.Value(`{"vm_id": 100, "dhcp": false}`))
	r.Holds("/nodes/pve/qemu/100/firewall/options", `"dhcp":0`)
}

func TestABadImportIDSaysTheForm(t *testing.T) {
	r := areatest.Simple(t)
	r.Says(r.Resource("firewall_rules").Import("guest/"), "ERROR", "guest/ID")
	r.Says(r.Resource("firewall_alias").Import("node/pve/a1"), "ERROR", "cluster/NAME")
}
