package guest

import (
	"context"
	"fmt"
	"slices"
	"strconv"

	"terraform.local/pve/proxmox/internal/contract"
	"terraform.local/pve/proxmox/internal/option"
	"terraform.local/pve/proxmox/internal/pve"
)

// surroundings are what Proxmox keeps about a guest outside its config, and removes with it or before it.
// A guest that is replaced under its id gets them back, whoever made them. Backup jobs are never touched.
type surroundings struct {
	// Name is that of the guest that is to get them, or "" if the plan did not know it.
	Name string `json:"name,omitempty"`
	// Of is the pve.Identity of the guest that had them.
	Of []string `json:"of"`
	// AccessRestored says that its successor has the firewall and the ACL entries.
	AccessRestored bool `json:"access_restored,omitempty"`

	Pool        string          `json:"pool,omitempty"`
	Firewall    firewall        `json:"firewall,omitzero"`
	ACL         []pve.Grant     `json:"acl,omitempty"`
	HA          option.Config   `json:"ha,omitempty"`
	HARules     []option.Config `json:"ha_rules,omitempty"`
	Replication []option.Config `json:"replication,omitempty"`
}

// carried holds the surroundings by guest id, from before a guest's destruction until its successor has them all.
const carried = contract.Note[surroundings](contract.Surroundings)

func aclPathOf(id int) string { return "/vms/" + strconv.Itoa(id) }

func (m Manager) guestOf(seen Observed) pve.Guest {
	return pve.Guest{ID: seen.ID(), Node: seen.Node(), Type: m.Kind.Traits().Type}
}

// entries is one object of a reply whose values are all scalars.
type entries map[string]pve.Text

func (e entries) config() option.Config {
	config := option.Config{}
	for key, text := range e {
		config.Put(key, pve.RepairUTF8(string(text)))
	}
	// Proxmox adds these to its answer, and would not take them back.
	for _, key := range []string{"digest", "pos", "ipversion", "order"} {
		delete(config, key)
	}
	return config
}

// list returns the objects at a path that keep accepts. keep may be nil.
func list(ctx context.Context, client *pve.Client, path string, keep func(option.Config) bool) (configs []option.Config, err error) {
	var all []entries
	err = client.Get(ctx, path, nil, &all)
	for _, one := range all {
		if config := one.config(); keep == nil || keep(config) {
			configs = append(configs, config)
		}
	}
	return configs, err
}

func paramsOf(config option.Config, without ...string) pve.Params {
	params := pve.Params{}
	for key, text := range config {
		if key != "errors" && !slices.Contains(without, key) {
			params.Set(key, text)
		}
	}
	return params
}

// readSurroundings reads what a guest has now. What an unfinished replacement has yet to put back counts too.
func (m Manager) readSurroundings(ctx context.Context, record Record) (s surroundings, err error) {
	seen := record.Seen
	g := m.guestOf(seen)
	s = surroundings{Of: pve.Identity(g.Type, seen.Current), Pool: seen.Current[KeyPool]}
	if s.Firewall, err = readFirewall(ctx, m.client, g); err != nil {
		return s, err
	}
	if s.ACL, err = m.client.GrantsOn(ctx, aclPathOf(g.ID)); err != nil {
		return s, err
	}
	if s.Replication, err = m.replicationJobs(ctx, g.ID); err != nil {
		return s, err
	}
	s.Replication = slices.DeleteFunc(s.Replication, func(job option.Config) bool { return job["remove_job"] != "" })
	if err = m.readHA(ctx, g, &s); err != nil {
		return s, err
	}
	earlier, found := carried.Get(m.run, strconv.Itoa(g.ID))
	isSuccessor := record.Notes.CreatedBy != "" && record.Applied == nil
	if !found || !isSuccessor && !slices.Equal(earlier.Of, s.Of) {
		return s, nil
	}
	if isSuccessor && !earlier.AccessRestored {
		s.Firewall, s.ACL = earlier.Firewall, earlier.ACL
	}
	if earlier.HA != nil { // The shutdown may have changed its state.
		s.HA, s.HARules = earlier.HA, earlier.HARules
	}
	if earlier.Replication != nil {
		s.Replication = earlier.Replication
	}
	return s, nil
}

// lacking lists the privileges that putting them back takes, and that the login will not have once the guest's own ACL entries are gone.
func (m Manager) lacking(ctx context.Context, s surroundings, pool string) (needs []string) {
	permissions, _ := m.client.Permissions(ctx)
	lacks := func(privilege pve.Privilege) bool {
		return permissions.AllowsInPool(aclPathOf(0), pool, privilege) == pve.Denied
	}
	need := func(lacking bool, privilege pve.Privilege, path, what string) {
		if lacking {
			needs = include(needs, fmt.Sprintf("%s on %s, for %s", privilege, path, what))
		}
	}
	need(!s.Firewall.isEmpty() && lacks(pve.ConfigNetwork), pve.ConfigNetwork, "/vms", "its firewall")
	need(s.HA != nil && permissions.Allows("/", pve.SysConsole) == pve.Denied, pve.SysConsole, "/", "its HA entry")
	if version, _ := m.client.Version(ctx); s.Replication != nil {
		need(version.AtLeast(9, 0) && lacks(pve.VMReplicate), pve.VMReplicate, "/vms", "its replication jobs")
		need(!version.AtLeast(9, 0) && permissions.Allows("/storage", pve.DatastoreAllocate) == pve.Denied, pve.DatastoreAllocate, "/storage", "its replication jobs")
	}
	for _, grant := range s.ACL {
		need(!m.client.MayGrant(ctx, grant, lacks), pve.PermissionsModify, "/vms", grant.String())
	}
	return needs
}

// restoreAccess gives a guest that has not started yet its firewall and its ACL entries.
func (m Manager) restoreAccess(ctx context.Context, h *Handle, s surroundings) error {
	return contract.Failed(h.label+": cannot give it the firewall and the ACL entries of the guest that it replaces", pve.Retry(ctx, pve.RetryPolicy(), func() error {
		if err := m.reread(ctx, h); err != nil {
			return err
		}
		if err := s.Firewall.write(ctx, m.client, m.guestOf(h.Record.Seen)); err != nil {
			return err
		}
		err := m.client.GrantAgain(ctx, s.ACL)
		s.AccessRestored = err == nil
		carried.Put(m.run, strconv.Itoa(h.Record.Seen.ID()), s)
		return err
	}))
}
