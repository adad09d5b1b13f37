package guest_test

import (
	"testing"

	"terraform.local/pve/proxmox/e2e/engine"
	"terraform.local/pve/proxmox/internal/area/vm"
	"terraform.local/pve/proxmox/internal/pvesim"
)

func staticVM(t *testing.T, sim *pvesim.Sim) *engine.Resource {
	return engine.New(t, sim, vm.Kind{}, liveGuests["vm"].config).Set("node", `"pve"`).Set("cloud_init.ip_configs.net0.ipv4", `"192.0.2.81/24"`)
}

func expectAddress(t *testing.T, r *engine.Resource, want string, boots int) {
	t.Helper()
	if got := r.State.Get("ipv4_address").Text(); got != want || r.Server().Boots != boots {
		t.Fatalf("the address is %q after %d boots, want %s after %d", got, r.Server().Boots, want, boots)
	}
}

func TestAnEditThatIsReadAtBootRestartsTheGuest(t *testing.T) {
	for name, c := range map[string]struct{ inline, path, value, cause string }{
		"address":        {"", "cloud_init.ip_configs.net0.ipv4", `"192.0.2.82/24"`, "cloud_init.ip_configs.net0"},
		"gateway":        {"", "cloud_init.ip_configs.net0.gateway4", `"192.0.2.1"`, "cloud_init.ip_configs.net0"},
		"resolver":       {"", "cloud_init.dns_servers", `["192.0.2.53"]`, "cloud_init.dns_servers"},
		"mac":            {"", "nics.net0.mac", `"BC:24:11:00:00:09"`, "nics.net0.mac"},
		"disk option":    {"", "disks.scsi0.snapshot", "true", "disks.scsi0.snapshot"},
		"inline address": {"user_data", "cloud_init.ip_configs.net0.ipv4", `"dhcp"`, "cloud_init.ip_configs.net0"},
		"network data":   {"network_data", "cloud_init.network_data", `"version: 2\nethernets: {eth0: {dhcp4: true}}"`, "cloud_init.network_data"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := staticVM(t, quickSim(t))
			switch c.inline {
			case "user_data":
				r.Set("cloud_init.user_data", `"#cloud-config\n{}"`)
			case "network_data":
				r.Set("cloud_init", `{ network_data = "version: 2\nethernets: {}" }`)
			}
			r.Converge()
			if plan := r.Set(c.path, c.value).Set("allow_restart", "false").Converge(); !plan.Says("Leave pending until a restart: "+c.cause) || r.Server().Boots != 1 {
				t.Fatalf("%d boots after the plan %q", r.Server().Boots, plan.Actions())
			}
			if plan := r.Set("allow_restart", "null").Converge(); !plan.Says("Restart: for "+c.cause) || r.Server().Boots != 2 {
				t.Fatalf("%d boots after the plan %q", r.Server().Boots, plan.Actions())
			}
		})
	}
}

func TestTheOutputHasTheAddressThatTheGuestHas(t *testing.T) {
	r := staticVM(t, pvesim.InProcess(t, pvesim.Options{Nodes: 2, TimeScale: timeScale}))
	r.Converge()
	r.Set("cloud_init.ip_configs.net0.ipv4", `"192.0.2.82/24"`).Converge()
	expectAddress(t, r, "192.0.2.82", 2)

	r.Set("allow_restart", "false").Set("cloud_init.ip_configs.net0.ipv4", `"192.0.2.83/24"`).Converge()
	expectAddress(t, r, "192.0.2.82", 2)
	byHand(t, r, "POST", "status/shutdown", nil)
	byHand(t, r, "POST", "status/start", nil)
	if plan := r.Plan(); len(plan.Problems) > 0 {
		t.Errorf("after a restart by hand: %v", plan.Problems)
	}
	expectAddress(t, r, "192.0.2.83", 3)

	// A live migration is no boot.
	r.Set("cloud_init.ip_configs.net0.ipv4", `"192.0.2.84/24"`).Set("node", `"pve2"`).Converge()
	expectAddress(t, r, "192.0.2.83", 3)
}

func TestARebootFromInsideEndsTheWaitForOne(t *testing.T) {
	r := staticVM(t, quickSim(t)).Set("allow_restart", "false").Set("nics.net0.mac", `"BC:24:11:00:00:09"`)
	r.Converge()
	r.Set("cloud_init.ip_configs.net0.ipv4", `"192.0.2.82/24"`).Converge()
	r.Sim.SetBehaviour(r.ID(), pvesim.Behaviour{Interfaces: []pvesim.Interface{{Name: "eth0", MAC: "bc:24:11:00:00:09", Addresses: []string{"192.0.2.82/24"}}}})
	r.Set("allow_restart", "null").Converge()
	expectAddress(t, r, "192.0.2.82", 1)
}

func TestAGuestWithoutIPv6PlansNone(t *testing.T) {
	r := staticVM(t, quickSim(t))
	for _, edit := range [][2]string{{"cores", "1"}, {"cores", "2"}, {"nics.net0.vlan", "7"}} {
		if plan := r.Set(edit[0], edit[1]).Converge(); !plan.State.Get("ipv6_address").IsNull() || plan.State.Get("ipv6_addresses").HasUnknown() {
			t.Errorf("%s: planned %s", edit[0], engine.Show(plan.State.Get("ipv6_addresses")))
		}
	}
	if plan := r.Set("cloud_init.ip_configs.net0.ipv6", `"auto"`).Plan(); !plan.State.Get("ipv6_address").IsUnknown() {
		t.Errorf("with SLAAC it planned %s", engine.Show(plan.State.Get("ipv6_address")))
	}
}

func TestARebootFromInsideLeavesADiskOptionWaiting(t *testing.T) {
	r := staticVM(t, quickSim(t)).Set("allow_restart", "false").Set("nics.net0.mac", `"BC:24:11:00:00:09"`).Set("disks.scsi0.snapshot", "true")
	r.Converge()
	r.Set("cloud_init.ip_configs.net0.ipv4", `"192.0.2.82/24"`).Set("disks.scsi0.snapshot", "false").Converge()
	r.Sim.SetBehaviour(r.ID(), pvesim.Behaviour{Interfaces: []pvesim.Interface{{Name: "eth0", MAC: "bc:24:11:00:00:09", Addresses: []string{"192.0.2.82/24"}}}})
	if plan := r.Set("allow_restart", "null").Converge(); !plan.Says("Restart: for disks.scsi0.snapshot") || plan.Says("ip_configs") {
		t.Errorf("the plan was %q", plan.Actions())
	}
}
