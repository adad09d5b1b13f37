package engine_test

import (
	"encoding/hex"
	"fmt"
	"regexp"
	"strings"
	"sync"
	"testing"

	"terraform.local/pve/proxmox/e2e/engine"
	"terraform.local/pve/proxmox/internal/area/container"
	"terraform.local/pve/proxmox/internal/area/vm"
	"terraform.local/pve/proxmox/internal/pvesim"
)

const (
	otherKey = `"ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAINmoQF1w2wIad8CqMRk5UZzFixSFlOaViSNEkGd1QZgQ other"`
	// namedKey1 is key1 as `ssh-keygen -l` names it.
	namedKey1 = "SHA256:rwIfK021p9M83x1RqrmAIPzC6FcFN2MRENqKkFft228 first"
	staticIP  = `{ net0 = { ipv4 = "192.0.2.10/24" } }`
)

// seeded is a simulator that remembers the last seed that was put into a VM.
type seeded struct {
	*pvesim.Sim
	mutex sync.Mutex
	image string
}

func watchSeeds(t *testing.T) *seeded {
	s := &seeded{Sim: quick(t, 1)}
	var params string
	s.Inject(pvesim.Fault{Path: "/config", Times: pvesim.Always,
		Match: func(r pvesim.Request) bool {
			s.mutex.Lock()
			defer s.mutex.Unlock()
			params = fmt.Sprint(r.Params)
			return strings.Contains(params, "cidata-")
		},
		Do: func() {
			s.mutex.Lock()
			defer s.mutex.Unlock()
			for _, volume := range s.Volumes() {
				if strings.Contains(params, volume.ID) {
					s.image = string(volume.Data)
				}
			}
		}})
	return s
}

// last returns the text of the documents, followed by the boot hook's settings.
func (s *seeded) last() string {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	var settings []byte
	if match := regexp.MustCompile(`fromhex\('(.*)'\)`).FindStringSubmatch(s.image); match != nil {
		settings, _ = hex.DecodeString(match[1])
	}
	return s.image + string(settings)
}

// expect expects each text in the last seed, or not in it if it starts with "!".
func (s *seeded) expect(t *testing.T, texts ...string) {
	t.Helper()
	for _, text := range texts {
		if text, absent := strings.CutPrefix(text, "!"); strings.Contains(s.last(), text) == absent {
			t.Fatalf("is %q in the seed? want %t", text, !absent)
		}
	}
}

func stoppedVM(t *testing.T, sim *pvesim.Sim, block string, edits ...string) *engine.Resource {
	t.Helper()
	return runningVM(t, sim, append([]string{"running", "false", "cloud_init", block}, edits...)...)
}

func cloneOf(t *testing.T, template *engine.Resource, block string) *engine.Resource {
	t.Helper()
	r := engine.New(t, template.Sim, vm.Kind{}, fmt.Sprintf("node = \"pve\"\nrunning = false\nclone = { vm_id = %d }\ncloud_init = %s", template.ID(), block))
	r.Converge()
	return r
}

func expectSlot(t *testing.T, r *engine.Resource, slot, part string) {
	t.Helper()
	config := r.Server().Config
	if got := r.State.Get("cloud_init", "slot").Text(); got != slot || !strings.Contains(config[slot], part) || strings.Count(fmt.Sprint(config), "cidata") != 1 {
		t.Fatalf("the seed is in %s, want %s with %q: %v", got, slot, part, config)
	}
}

func TestASeedDiskComesAfterEveryDataDisk(t *testing.T) {
	t.Parallel()
	r := stoppedVM(t, quick(t, 1), seedDisk)
	expectSlot(t, r, "virtio15", "serial=cidata")
	r.Set("disks.virtio15", `{ storage = "local-lvm", size = "1G" }`).Converge()
	expectSlot(t, r, "scsi30", "media=cdrom")

	old := stoppedVM(t, r.Sim, seedDisk, "cloud_init.slot", `"scsi30"`)
	old.Set("cloud_init.slot", "null").Set("cloud_init.user", `"a"`).Converge()
	expectSlot(t, old, "scsi30", "serial=cidata")
	expectSlot(t, cloneOf(t, old, seedDisk), "virtio15", "serial=cidata")
	instance := seedInstance(old.Server())
	old.Set("cloud_init.slot", `"virtio15"`).Converge()
	if expectSlot(t, old, "virtio15", "serial=cidata"+instance); !old.Set("cloud_init.slot", `"scsi1"`).Plan().Says("may take the name") {
		t.Error("the plan does not warn of a SCSI slot")
	}
	engine.ExpectNoOrphans(t, r.Sim)

	old.Set("cloud_init", `{ slot = "virtio15" }`).Refused("CD-ROM")
}

func TestAStaticAddressFallsBackOnTheNodesResolver(t *testing.T) {
	for _, system := range []string{`"l26"`, `"win11"`} {
		t.Run(system, func(t *testing.T) {
			t.Parallel()
			s := watchSeeds(t)
			setDNS := func(server string) {
				s.MustCall(t, "PUT", "/nodes/pve/dns", pvesim.Params{"search": "node.test", "dns1": server, "dns2": "2001:db8::53"})
			}
			setDNS("192.0.2.53")
			r := stoppedVM(t, s.Sim, seedDisk, "os_type", system, "name", `"web"`)
			s.expect(t, "!192.0.2.53")
			r.Set("cloud_init.ip_configs", staticIP).Converge()
			s.expect(t, `"192.0.2.53"`, `"2001:db8::53"`, `"node.test"`, "!web.node.test")
			if setDNS("192.0.2.54"); r.Plan().Action != engine.None {
				t.Fatal("a change on the node rewrites the seed")
			}
			r.Set("cloud_init.dns_servers", `["192.0.2.1"]`).Converge()
			s.expect(t, `"192.0.2.1"`, "!2001:db8::53", `"node.test"`)
		})
	}
}

func TestANewMACBringsASeedThatRenewsTheNetwork(t *testing.T) {
	t.Parallel()
	s := watchSeeds(t)
	r := stoppedVM(t, s.Sim, seedDisk, "cloud_init.rerun_on_change", "true")
	instance := seedInstance(r.Server())
	s.image = ""
	r.Set("nics.net0.mac", `"BC:24:11:00:00:09"`).Converge()
	if s.expect(t, `- "boot"`); seedInstance(r.Server()) != instance {
		t.Error("the instance id changed")
	}
}

func TestASeedNamesTheLoginThatTheGuestBeganWith(t *testing.T) {
	t.Parallel()
	s := watchSeeds(t)
	r := stoppedVM(t, s.Sim, `{ user_data = "#!/bin/sh", user = "a", password_wo = "one", password_wo_version = 1, ssh_keys = [`+key1+`] }`)
	s.expect(t, `!"former":`, `"password":"version 1"`)
	const former = `"former":{"user":"a","keys":[` + key1 + `],"password":"version 1"}`
	if r.Set("cloud_init.ssh_keys", "["+otherKey+"]").Converge().Says(namedKey1) {
		t.Error("the plan says that the key stays")
	}
	s.expect(t, former)
	r.Set("cloud_init.user", `"b"`).Set("cloud_init.password_wo_version", "2").Converge()
	s.expect(t, former, `{"password":"version 2"`)
}

func TestThePlanNamesAKeyThatStaysValid(t *testing.T) {
	const both = "[" + key1 + ", " + otherKey + "]"
	for name, c := range map[string]struct {
		given, path, to string
		named           bool
	}{
		"drive":                {`cloud_init = {}`, "cloud_init.ssh_keys", "[" + otherKey + "]", true},
		"drive, line deleted":  {`cloud_init = {}`, "cloud_init.ssh_keys", "null", true},
		"drive, another user":  {`cloud_init = {}`, "cloud_init.user", `"b"`, true},
		"drive, a new comment": {`cloud_init = {}`, "cloud_init.ssh_keys", "[" + key2 + ", " + otherKey + "]", false},
		"block deleted":        {"cloud_init = " + seedDisk, "cloud_init", "null", true},
		"Windows":              {"os_type = \"win11\"\ncloud_init = " + seedDisk, "cloud_init.ssh_keys", "null", true},
		"no vendor data":       {`cloud_init = { user_data = "#cloud-config\nvendor_data: {enabled: false}" }`, "cloud_init.ssh_keys", "null", true},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := engine.New(t, quick(t, 1), vm.Kind{}, baseVM+"\nrunning = false\n"+c.given).Set("cloud_init.ssh_keys", both)
			r.Converge()
			if plan := r.Set(c.path, c.to).Converge(); plan.Says(namedKey1) != c.named {
				t.Fatalf("the plan says %q and %v", plan.Actions(), plan.Problems)
			}
		})
	}
	t.Run("container", func(t *testing.T) {
		t.Parallel()
		r := engine.New(t, quick(t, 1), container.Kind{}, baseContainer).Set("ssh_keys", both)
		r.Converge()
		if plan := r.Set("ssh_keys", "["+otherKey+"]").Converge(); !plan.Says(namedKey1) || plan.Says("other") {
			t.Fatalf("the plan says %q and %v", plan.Actions(), plan.Problems)
		}
	})
}

func TestThePlanNamesSettingsThatTheGuestWillNotGet(t *testing.T) {
	t.Parallel()
	sim := quick(t, 1)
	for given, says := range map[string]string{
		"os_type = \"win11\"\n" + `cloud_init = { user_data = "#ps1", password = "a" }`: "does not get password",
		`cloud_init = { user_data = "version: v1alpha1\nmachine: {}", user = "a" }`:     "Talos reads no vendor data",
		`cloud_init = { user_data_file = "local:snippets/user.yaml", user = "a" }`:      "does not get user",
		`cloud_init = { dns_servers = ["192.0.2.53"] }`:                                 "beside DHCP",
	} {
		if plan := engine.New(t, sim, vm.Kind{}, baseVM+"\n"+given).Plan(); !plan.Says(says) {
			t.Errorf("%s: the plan says %v", given, plan.Problems)
		}
	}
	fixed := stoppedVM(t, sim, `{ meta_data_file = "local:snippets/user.yaml" }`)
	if plan := fixed.Set("cloud_init.user", `"a"`).Plan(); !plan.Says("fixes the instance id") {
		t.Errorf("with a fixed instance id the plan says %v", plan.Problems)
	}
}

func TestACloneInheritsItsTemplatesPassword(t *testing.T) {
	for name, block := range map[string]string{"drive": "{}", "inline data": seedDisk} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			const hash = "$6$salt$inherited"
			s := watchSeeds(t)
			template := stoppedVM(t, s.Sim, block, "template", "true", "cloud_init.password", `"`+hash+`"`)
			expectServer(t, cloneOf(t, template, "{}").Server(), "cipassword="+hash, true)
			clone := cloneOf(t, template, `{ user_data = "#!/bin/sh" }`)
			s.expect(t, hash)
			clone.Set("cloud_init.user", `"a"`).Converge()
			s.expect(t, hash)
			clone.Set("cloud_init.password", `"own"`).Converge()
			s.expect(t, "!"+hash, "$6$")
			clone.Set("cloud_init.password", "null").Converge()
			s.expect(t, "!$6$")

			template.Set("cloud_init.password", "null").Converge()
			cloneOf(t, template, seedDisk)
			s.expect(t, "!$6$")
		})
	}
}

// Its clones would find the instance id that their disk has booted with, and keep its SSH host keys.
func TestAVMThatBecomesATemplateGetsANewInstanceID(t *testing.T) {
	t.Parallel()
	r := stoppedVM(t, quick(t, 1), seedDisk)
	booted := seedInstance(r.Server())
	if r.Set("template", "true").Converge(); seedInstance(r.Server()) == booted {
		t.Fatal("the instance id stayed")
	}
}

func TestProxmoxsDriveDefaultsToDHCP(t *testing.T) {
	t.Parallel()
	r := stoppedVM(t, quick(t, 1), `{ user = "a" }`)
	expectServer(t, r.Server(), "ipconfig0=ip=dhcp", true)
	r.Set("cloud_init.ip_configs", staticIP).Converge()
	r.Set("cloud_init.ip_configs", "null").Converge()
	expectServer(t, r.Server(), "ipconfig0=ip=dhcp", true)

	// A VM that has had no address gets none.
	r.Sim.MustCall(t, "PUT", fmt.Sprintf("/nodes/pve/qemu/%d/config", r.ID()), pvesim.Params{"delete": "ipconfig0"})
	r.Set("cloud_init.slot", `"ide0"`).Set("cloud_init.ip_configs", "{ net0 = {} }").Converge()
	r.Import(r.ID())
	r.Converge()
	expectServer(t, r.Server(), "ipconfig0=", true)
	expectServer(t, cloneOf(t, r, "{}").Server(), "ipconfig0=ip=dhcp", true)

	expectServer(t, stoppedVM(t, r.Sim, "{}", "nics.net1", `{ bridge = "vmbr0" }`, "cloud_init.ip_configs.net1.ipv4", `"dhcp"`).Server(), "ipconfig0=", true)
	inline := stoppedVM(t, r.Sim, seedDisk)
	inline.Set("cloud_init", "{}").Converge()
	expectServer(t, inline.Server(), "ipconfig0=ip=dhcp", true)
	inline.Set("cloud_init", "null").Converge()
	inline.Set("cloud_init", "{}").Converge()
	expectServer(t, inline.Server(), "ipconfig0=ip=dhcp", true)
}
