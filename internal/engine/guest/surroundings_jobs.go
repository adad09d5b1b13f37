package guest

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"terraform.local/pve/proxmox/internal/contract"
	"terraform.local/pve/proxmox/internal/option"
	"terraform.local/pve/proxmox/internal/pve"
)

const (
	haResourcesPath = "/cluster/ha/resources"
	haRulesPath     = "/cluster/ha/rules"
	replicationPath = "/cluster/replication"
)

// serviceID is the guest's name in HA.
func serviceID(g pve.Guest) string {
	return map[pve.GuestType]string{pve.QEMU: "vm:", pve.LXC: "ct:"}[g.Type] + strconv.Itoa(g.ID)
}

func (m Manager) replicationJobs(ctx context.Context, id int) ([]option.Config, error) {
	return list(ctx, m.client, replicationPath, func(job option.Config) bool { return strings.HasPrefix(job["id"], strconv.Itoa(id)+"-") })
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
		err = m.awaitHAForgetting(ctx, sid)
	}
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

// awaitHAForgetting waits for the round in which the manager notices that an entry is gone.
// Otherwise it takes the new guest for the old one, and stops it, or looks for it on the wrong node.
func (m Manager) awaitHAForgetting(ctx context.Context, sid string) error {
	start := time.Now()
	return pve.Poll(ctx, func() (bool, error) {
		var status struct {
			Manager struct {
				Services map[string]struct{} `json:"service_status"`
			} `json:"manager_status"`
		}
		err := m.client.Get(ctx, "/cluster/ha/status/manager_status", nil, &status)
		_, remembered := status.Manager.Services[sid]
		return !remembered || time.Since(start) > haReaction, err
	})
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
