package guest

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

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
	ACL         []option.Config `json:"acl,omitempty"`
	HA          option.Config   `json:"ha,omitempty"`
	HARules     []option.Config `json:"ha_rules,omitempty"`
	Replication []option.Config `json:"replication,omitempty"`
}

// carried holds the surroundings by guest id, from before a guest's destruction until its successor has them all.
const carried = contract.Note[surroundings](contract.Surroundings)

const (
	aclPath         = "/access/acl"
	haResourcesPath = "/cluster/ha/resources"
	haRulesPath     = "/cluster/ha/rules"
	replicationPath = "/cluster/replication"
)

func aclPathOf(id int) string { return "/vms/" + strconv.Itoa(id) }

// serviceID is the guest's name in HA.
func serviceID(g pve.Guest) string {
	return map[pve.GuestType]string{pve.QEMU: "vm:", pve.LXC: "ct:"}[g.Type] + strconv.Itoa(g.ID)
}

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

func (m Manager) replicationJobs(ctx context.Context, id int) ([]option.Config, error) {
	return list(ctx, m.client, replicationPath, func(job option.Config) bool { return strings.HasPrefix(job["id"], strconv.Itoa(id)+"-") })
}

// readSurroundings reads what a guest has now. What an unfinished replacement has yet to put back counts too.
func (m Manager) readSurroundings(ctx context.Context, record Record) (s surroundings, err error) {
	seen := record.Seen
	g := m.guestOf(seen)
	s = surroundings{Of: pve.Identity(g.Type, seen.Current), Pool: seen.Current[KeyPool]}
	if s.Firewall, err = readFirewall(ctx, m.client, g); err != nil {
		return s, err
	}
	if s.ACL, err = list(ctx, m.client, aclPath, func(entry option.Config) bool { return entry["path"] == aclPathOf(g.ID) }); err != nil {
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

func (m Manager) readHA(ctx context.Context, g pve.Guest, s *surroundings) error {
	power, err := m.readStatus(ctx, g.Node, g.ID)
	if err != nil {
		return err
	}
	// The status leaves out an entry in the state "ignored".
	all, err := list(ctx, m.client, haResourcesPath, func(entry option.Config) bool { return entry["sid"] == serviceID(g) })
	if len(all) == 0 {
		if errors.Is(err, pve.ErrForbidden) && !bool(power.HA.Managed) {
			return nil
		}
		return err
	}
	s.HA = all[0]
	s.HARules, err = list(ctx, m.client, haRulesPath, func(rule option.Config) bool { return slices.Contains(pve.SplitList(rule["resources"]), serviceID(g)) })
	if errors.Is(err, pve.ErrNotImplemented) { // Proxmox VE 8 has no rules.
		return nil
	}
	return err
}

// lacking lists the privileges that putting them back takes, and that the login will not have once the guest's own ACL entries are gone.
func (m Manager) lacking(ctx context.Context, s surroundings, id int, pool string) (needs []string) {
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
	for _, entry := range s.ACL {
		if !lacks(pve.PermissionsModify) {
			break
		}
		// Without that privilege a login can grant only what it holds itself.
		var role map[pve.Privilege]pve.Bool
		err := m.client.Get(ctx, pve.Path("access", "roles", entry["roleid"]), nil, &role)
		beyond := entry["roleid"] == "NoAccess"
		for privilege := range role {
			beyond = beyond || lacks(privilege)
		}
		need(err == nil && beyond, pve.PermissionsModify, "/vms", fmt.Sprintf("the role %s of %s on %s", entry["roleid"], entry["ugid"], aclPathOf(id)))
	}
	return needs
}

// restoreACL puts back the entries. Those that can lessen the login's own rights go last, and all of one subject's at once.
func (m Manager) restoreACL(ctx context.Context, entries []option.Config, id int) error {
	type grant struct{ kind, subject, propagate string }
	roles := map[grant][]string{}
	for _, entry := range entries {
		g := grant{entry["type"], entry["ugid"], cmp.Or(entry["propagate"], "0")}
		roles[g] = append(roles[g], entry["roleid"])
	}
	rank := func(g grant) int {
		return option.Of(g.kind == "group").Int() + 2*option.Of(strings.HasPrefix(m.client.Identity()+"!", g.subject+"!")).Int()
	}
	for _, g := range slices.SortedFunc(maps.Keys(roles), func(a, b grant) int { return cmp.Or(rank(a)-rank(b), strings.Compare(a.subject, b.subject)) }) {
		params := pve.Params{}.Set("path", aclPathOf(id)).SetList("roles", roles[g]...).Set(g.kind+"s", g.subject).Set("propagate", g.propagate)
		err := m.client.Put(ctx, aclPath, params, nil)
		if errors.Is(err, pve.ErrInvalidParameters) { // Rights through a pool cannot be passed on to propagate. No path lies below a guest's.
			err = m.client.Put(ctx, aclPath, params.SetBool("propagate", false), nil)
		}
		// A user, token or role that has been deleted since would have lost the entry anyway.
		if err != nil && !errors.Is(err, pve.ErrNotFound) {
			return err
		}
	}
	return nil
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
		err := m.restoreACL(ctx, s.ACL, h.Record.Seen.ID())
		s.AccessRestored = err == nil
		carried.Put(m.run, strconv.Itoa(h.Record.Seen.ID()), s)
		return err
	}))
}

// restoreJobs puts a guest back under HA and replication. powerIsWritten says that the configuration decides whether it runs.
func (m Manager) restoreJobs(ctx context.Context, h *Handle, s surroundings, powerIsWritten bool) error {
	seen := h.Record.Seen
	err := pve.Retry(ctx, pve.RetryPolicy(), func() error {
		if IsTemplate(seen.Current) {
			return nil // Proxmox neither replicates a template nor puts one under HA.
		}
		return errors.Join(m.restoreReplication(ctx, s.Replication, seen), m.restoreHA(ctx, s, seen, powerIsWritten))
	})
	if err == nil {
		carried.Drop(m.run, strconv.Itoa(seen.ID()))
	}
	return contract.Failed(h.label+": cannot put it back under HA and replication", err)
}

func (m Manager) restoreReplication(ctx context.Context, jobs []option.Config, seen Observed) error {
	for _, job := range jobs {
		if err := m.awaitReplicationRemoval(ctx, seen.ID()); err != nil {
			return err
		}
		params := paramsOf(job, "guest", "jobnum", "source")
		if job["target"] == seen.Node() { // Proxmox turns a job round in the same way when its guest moves.
			params.Set("target", job["source"])
		}
		if err := m.client.Post(ctx, replicationPath, params, nil); err != nil && !errors.Is(err, pve.ErrAlreadyExists) {
			return err
		}
	}
	return nil
}

// awaitReplicationRemoval waits for the scheduler to remove the marked jobs of a guest, and their copies.
func (m Manager) awaitReplicationRemoval(ctx context.Context, id int) error {
	err := pve.Poll(ctx, func() (bool, error) {
		jobs, err := m.replicationJobs(ctx, id)
		return !slices.ContainsFunc(jobs, func(job option.Config) bool { return job["remove_job"] != "" }), err
	})
	if errors.Is(err, context.DeadlineExceeded) {
		return fmt.Errorf("Proxmox has not finished removing its replication job; see `pvesr status` on its node: %w", err)
	}
	return err
}

func (m Manager) restoreHA(ctx context.Context, s surroundings, seen Observed, powerIsWritten bool) error {
	if s.HA == nil {
		return nil
	}
	sid, params := s.HA["sid"], paramsOf(s.HA, "type")
	if wasStarted := !slices.Contains([]string{"stopped", "disabled"}, s.HA["state"]); powerIsWritten && s.HA["state"] != "ignored" && wasStarted != seen.Running() {
		params.Set("state", map[bool]string{true: "started", false: "stopped"}[seen.Running()])
	}
	all, err := list(ctx, m.client, haResourcesPath, func(entry option.Config) bool { return entry["sid"] == sid })
	if err == nil && all == nil {
		err = m.client.Post(ctx, haResourcesPath, params, nil)
	}
	if err != nil || s.HARules == nil {
		return err
	}
	m.haRules.Lock() // Guests of one rule may be replaced at once.
	defer m.haRules.Unlock()
	for _, rule := range s.HARules {
		if err := m.rejoinRule(ctx, rule, sid); err != nil {
			return err
		}
	}
	return nil
}

// rejoinRule adds a guest to an HA rule. Proxmox has deleted the rule if the guest was its last.
func (m Manager) rejoinRule(ctx context.Context, rule option.Config, sid string) error {
	now, err := list(ctx, m.client, haRulesPath, func(other option.Config) bool { return other["rule"] == rule["rule"] })
	switch {
	case err != nil:
		return err
	case now != nil:
		members := include(pve.SplitList(now[0]["resources"]), sid)
		return m.client.Put(ctx, haRulesPath+pve.Path(rule["rule"]), pve.Params{}.Set("type", rule["type"]).SetList("resources", members...), nil)
	}
	managed, err := list(ctx, m.client, haResourcesPath, nil)
	members := slices.DeleteFunc(pve.SplitList(rule["resources"]), func(member string) bool {
		return !slices.ContainsFunc(managed, func(entry option.Config) bool { return entry["sid"] == member })
	})
	// A rule between guests takes two, so the next guest to come back makes it.
	if err != nil || rule["type"] == "resource-affinity" && len(members) < 2 {
		return err
	}
	return m.client.Post(ctx, haRulesPath, paramsOf(rule).SetList("resources", members...), nil)
}

// leaveJobs takes a guest out of HA and replication, which Proxmox demands before it destroys one. Its "purge" would do that
// too, but also deletes every backup job that has no other guest. With cleanly, the copies on other nodes are removed first.
func (m Manager) leaveJobs(ctx context.Context, seen Observed, cleanly bool) error {
	jobs, err := m.replicationJobs(ctx, seen.ID())
	for _, job := range jobs {
		if err == nil && (job["remove_job"] == "" || !cleanly) {
			err = m.client.Delete(ctx, replicationPath+pve.Path(job["id"]), pve.Params{}.SetBool("force", !cleanly), nil)
		}
	}
	if err == nil && jobs != nil && cleanly {
		err = m.awaitReplicationRemoval(ctx, seen.ID())
	}
	if err != nil {
		return err
	}
	sid := serviceID(m.guestOf(seen))
	entries, err := list(ctx, m.client, haResourcesPath, func(entry option.Config) bool { return entry["sid"] == sid })
	switch {
	case errors.Is(err, pve.ErrForbidden) && jobs != nil && !seen.HA:
		return nil
	case entries == nil:
		return err
	}
	return m.client.Delete(ctx, haResourcesPath+pve.Path(sid), nil, nil)
}
