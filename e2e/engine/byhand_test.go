package engine_test

import (
	"fmt"
	"slices"
	"strings"

	"terraform.local/pve/proxmox/internal/pvesim"
)

type apiCall struct {
	method, path string
	params       pvesim.Params
}

// changesByHand returns, by name, what an admin might do to a guest. Two of the changes take a slot, and one a size.
// ring has the nodes, starting with the guest's.
func changesByHand(g pvesim.Guest, slot, size string, ring []string) map[string]apiCall {
	path, service := fmt.Sprintf("/nodes/%s/%s/%d", g.Node, g.Type, g.ID), fmt.Sprint(g.ID)
	evenIfRunning := pvesim.Params{"target": ring[2], "online": "1", "with-local-disks": "1"}
	if g.Type == "lxc" {
		evenIfRunning = pvesim.Params{"target": ring[2], "restart": "1"}
	}
	return map[string]apiCall{
		"memory":          {"PUT", path + "/config", pvesim.Params{"memory": "120", "description": "by hand"}},
		"cores":           {"PUT", path + "/config", pvesim.Params{"cores": "2", "tags": "hand"}},
		"remove-net1":     {"PUT", path + "/config", pvesim.Params{"delete": "net1"}},
		"shutdown":        {"POST", path + "/status/shutdown", nil},
		"start":           {"POST", path + "/status/start", nil},
		"grow":            {"PUT", path + "/resize", pvesim.Params{"disk": slot, "size": "+" + size}},
		"detach":          {"PUT", path + "/config", pvesim.Params{"delete": slot}},
		"migrate":         {"POST", path + "/migrate", pvesim.Params{"target": ring[1]}},
		"migrate-back":    {"POST", path + "/migrate", evenIfRunning},
		"snapshot":        {"POST", path + "/snapshot", pvesim.Params{"snapname": "hand"}},
		"remove-snapshot": {"DELETE", path + "/snapshot/hand", nil},
		"manage":          {"POST", "/cluster/ha/resources", pvesim.Params{"sid": service, "state": map[bool]string{true: "started", false: "stopped"}[g.Running]}},
	}
}

func (s step) migratesByHand() bool {
	return s.verb == verbByHand && strings.HasPrefix(s.subject, "migrate")
}

// nodesFrom returns the simulator's names of the nodes, in a ring that starts with the guest's.
func (p *player) nodesFrom(g pvesim.Guest) []string {
	at := slices.IndexFunc(nodes, func(node string) bool { return p.stage.localize(node) == g.Node })
	return slices.Concat(nodes[at:], nodes[:at])
}

func (p *player) changeByHand(s step) {
	g := p.r.Server()
	slot, size, _ := strings.Cut(s.value, " ")
	ring := strings.Fields(p.stage.localize(strings.Join(p.nodesFrom(g), " ")))
	call, found := changesByHand(g, slot, size, ring)[s.subject]
	if !found {
		p.Fatalf("there is no change by hand named %q", s.subject)
	}
	// An admin may be refused too, as when starting a guest that runs.
	p.stage.note(p.played, "error", fmt.Sprint(p.stage.byHand(call)))
	p.stage.await(p)
}

func (p *player) canChangeByHand(change step) bool {
	slot, _, _ := strings.Cut(change.value, " ")
	// PVE itself mishandles a volume that is changed under a pending entry.
	_, isPending := p.r.Server().Pending[slot]
	// The provider attaches a disk again only if it has an entry.
	staysDetached := change.subject == "detach" && p.r.Config.Get(p.diskMap(), slot).IsNull()
	// HA answers at once and acts later, and nothing tells when it is done with a migration.
	racesWithHA := change.migratesByHand() && slices.Contains(p.played, step{verb: verbByHand, subject: "manage"})
	// The admin's own live migration fails on an EFI disk that is not in use, and Proxmox leaves its copy behind.
	g := p.r.Server()
	leaksCopy := change.subject == "migrate-back" && g.Running && g.Config["efidisk0"] != "" && g.Config["bios"] != "ovmf"
	return !isPending && !staysDetached && !racesWithHA && !leaksCopy
}
