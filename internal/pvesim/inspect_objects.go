package pvesim

import (
	"terraform.local/pve/proxmox/internal/pvesim/api"
	"terraform.local/pve/proxmox/internal/pvesim/firewall"
	"terraform.local/pve/proxmox/internal/pvesim/network"
	"terraform.local/pve/proxmox/internal/pvesim/sdn"
	"terraform.local/pve/proxmox/internal/pvesim/storagedef"
)

// StorageSecret returns a storage's password, keyring, encryption-key or
// master-pubkey, which the API never shows, or "".
func (s *Sim) StorageSecret(storage, name string) (secret string) {
	s.cluster.Do(func() { secret = storagedef.Secret(s.cluster, storage, name) })
	return secret
}

// Parameters returns the names of a call's parameters, but for those in its path. Where they
// depend on the object's type, kind gives it. It reports false if the call is not simulated.
func (s *Sim) Parameters(method, path, kind string) (names []string, found bool) {
	s.cluster.Do(func() {
		names, found = routers[s.cluster.Version]().Parameters(s.cluster, method, path, api.Input{"type": kind})
	})
	return names, found
}

// SetNICs replaces a node's physical NICs, which are eno1 to eno4 at first.
func (s *Sim) SetNICs(node string, names ...string) {
	s.cluster.Do(func() { network.SetNICs(s.cluster, node, names) })
}

// NetworkChanges returns the diff of a node's staged network edits, or "".
func (s *Sim) NetworkChanges(node string) (diff string) {
	s.cluster.Do(func() { diff = network.Changes(s.cluster, node) })
	return diff
}

// NetworkReloads counts the reloads of a node's network, the SDN's included.
func (s *Sim) NetworkReloads(node string) (count int) {
	s.cluster.Do(func() { count = network.Reloads(s.cluster, node) })
	return count
}

// BridgeIsUp reports whether a guest on the node could use a bridge or vnet now.
func (s *Sim) BridgeIsUp(node, name string) (up bool) {
	s.cluster.Do(func() { _, up = s.cluster.Hooks.Bridge(node, name) })
	return up
}

// SDN tells how often the SDN was applied, and whether it is locked or has pending edits.
func (s *Sim) SDN() (status sdn.Status) {
	s.cluster.Do(func() { status = sdn.StatusOf(s.cluster) })
	return status
}

// RuleHistory returns a list of firewall rules as it was after each write,
// oldest first. The scope is "cluster", "node/NAME", "guest/ID" or "group/NAME".
// A rule has the API's keys, and must not be changed.
func (s *Sim) RuleHistory(scope firewall.Scope) (history [][]firewall.Rule) {
	s.cluster.Do(func() { history = firewall.History(s.cluster, scope) })
	return history
}
