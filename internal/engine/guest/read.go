package guest

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sync/errgroup"

	"terraform.local/pve/proxmox/internal/contract"
	"terraform.local/pve/proxmox/internal/option"
	"terraform.local/pve/proxmox/internal/pve"
)

// otherKind is the ErrOtherGuest of a VM's id that is a container's, or the reverse.
type otherKind struct{ pve.Guest }

func (o otherKind) Is(err error) bool { return err == ErrOtherGuest }

func (o otherKind) Error() string {
	if o.Type == pve.LXC {
		return "that is a container; use proxmox_container"
	}
	return "that is a VM; use proxmox_vm"
}

const maskedPassword = "**********"

// Inspect returns all that can be read of a guest whether or not a resource manages it.
func (m Manager) Inspect(ctx context.Context, id int) (Result, error) {
	ctx, cancel := context.WithTimeout(ctx, timeouts.Read)
	defer cancel()
	result, err := m.Refresh(ctx, option.ObjectOf(option.Fields{"vm_id": option.Of(id)}), Record{})
	if err == nil && result.State.IsNull() {
		err = contract.Failed(m.Kind.Traits().Label(id, "")+": cannot read it", pve.NoGuest(id))
	}
	return result, err
}

// Refresh returns the state of a guest as it is now. An empty record stands for an import.
func (m Manager) Refresh(ctx context.Context, state option.Value, record Record) (Result, error) {
	id, label := state.Get("vm_id").Int(), m.Kind.Traits().LabelOf(state)
	last, before := record, record.Seen
	record = record.clone()
	h := m.handle(&record, label)

	switch err := m.findOwn(ctx, id, &record); {
	case errors.Is(err, pve.ErrGone):
		return Result{}, nil
	case errors.Is(err, ErrOtherGuest) && record.Seen.Current != nil:
		m.plans.NoteTakenOver(id)
		if now, err := m.find(ctx, id, Observed{}); err == nil && m.isOwnSuccessor(record, now) {
			m.plans.SetIdentity(id, pve.Identity(m.Kind.Traits().Type, now.Current))
		} else {
			h.Warn("it is gone, and another guest has its id", "That guest is left alone. To manage it instead, import it.")
		}
		return Result{Warnings: h.warnings}, nil
	case err != nil:
		m.unread.Store(id, true)
		return Result{}, contract.Failed(label+": cannot read it", err)
	}
	m.refreshLeases(ctx, h)
	m.checkReturn(ctx, h, state)
	m.refreshExtras(ctx, &record)
	m.followContent(ctx, state, &record)
	m.findStrays(ctx, h, before)
	m.checkDisksRemain(ctx, h)
	record.noteChanges(m.Kind.Traits().layout, before, state)
	m.noticeRestore(ctx, h, last)
	// The next plan would show the actions of the last one as being removed.
	return Result{State: stateOf(m.Kind, state.Without("planned_actions"), record), Record: record, Warnings: h.warnings}, nil
}

// findOwn finds the record's guest in the cluster, and brings the record up to date.
func (m Manager) findOwn(ctx context.Context, id int, record *Record) error {
	now, err := m.find(ctx, id, record.Seen)
	if err != nil {
		return err
	}
	return m.checkIdentity(ctx, record, now)
}

// find reads a guest wherever it is, with one request of its own beside the cluster's cached lists.
func (m Manager) find(ctx context.Context, id int, last Observed) (now Observed, err error) {
	err = m.client.ReadGuest(ctx, id, func(row pve.Guest) (err error) {
		now, err = m.readListed(ctx, row, last)
		return err
	})
	if errors.Is(err, pve.ErrGuestHidden) && last.Node() != "" { // Asking for the guest itself says which right is missing.
		return m.readAt(ctx, last.Node(), id, last.Current[KeyPool], last)
	}
	return now, err
}

func (m Manager) readListed(ctx context.Context, row pve.Guest, last Observed) (Observed, error) {
	if row.Type != m.Kind.Traits().Type {
		return Observed{}, otherKind{row}
	}
	resources, _ := m.client.Resources(pve.Stale(ctx))
	if node, found := resources.Node(row.Node); found && !node.Online {
		return Observed{}, fmt.Errorf("its node %s is %w", row.Node, pve.ErrOffline)
	}
	now, err := m.readConfig(ctx, row.Node, row.ID, last)
	if err == nil {
		err = m.readListedPower(ctx, &now)
	}
	if errors.Is(err, pve.ErrOffline) {
		return Observed{}, fmt.Errorf("its node %s is %w: %v", row.Node, pve.ErrOffline, err) //nolint:errorlint // Wrapping it would cause a retry.
	}
	if err != nil {
		return Observed{}, err
	}
	now.HA = row.HAState != "" && row.HAState != "ignored"
	now.Current.Put(KeyPool, m.poolOf(ctx, row, last))
	return now, nil
}

// poolOf keeps the last known pool if the login lacks Pool.Audit to see it.
func (m Manager) poolOf(ctx context.Context, row pve.Guest, last Observed) string {
	known := last.Current[KeyPool]
	if row.Pool != "" || known == "" {
		return row.Pool
	}
	if permissions, _ := m.client.Permissions(ctx); permissions.Allows("/pool/"+known, pve.PoolAudit) == pve.Allowed {
		return ""
	}
	return known
}

func (m Manager) readListedPower(ctx context.Context, now *Observed) error {
	guests, err := m.client.NodeGuests(ctx, now.Node(), m.Kind.Traits().Type)
	if err != nil {
		return err
	}
	if i, found := slices.BinarySearchFunc(guests, now.ID(), func(g pve.Guest, id int) int { return g.ID - id }); found {
		now.setPower(guests[i].Status, guests[i].PID)
		return nil
	}
	power, err := m.readStatus(ctx, now.Node(), now.ID())
	now.setPower(power.Status, int(power.PID))
	return err
}

func (m Manager) readStatus(ctx context.Context, node string, id int) (status, error) {
	return readStatus(ctx, m.client, pve.GuestPath(node, m.Kind.Traits().Type, id))
}

// readAt reads a guest on a known node, without any cache. last is its reading before, if it has one.
func (m Manager) readAt(ctx context.Context, node string, id int, pool string, last Observed) (Observed, error) {
	var now Observed
	var power status
	var both errgroup.Group
	both.Go(func() (err error) { now, err = m.readConfig(ctx, node, id, last); return err })
	both.Go(func() (err error) { power, err = m.readStatus(ctx, node, id); return err })
	if err := both.Wait(); err != nil {
		return Observed{}, err
	}
	now.setPower(power.Status, int(power.PID))
	now.Uptime = power.uptime()
	now.Current.Put(KeyPool, pool)
	now.HA = power.underHA()
	return now, nil
}

// reread brings a handle up to date, and makes sure that its guest is still the same one.
func (m Manager) reread(ctx context.Context, h *Handle) error {
	last := h.Record.Seen
	return m.rereadWith(ctx, h, func() (Observed, error) { return m.readAt(ctx, last.Node(), last.ID(), last.Current[KeyPool], last) })
}

// rereadWith is reread with a given way to read the guest on its last known node.
func (m Manager) rereadWith(ctx context.Context, h *Handle, read func() (Observed, error)) error {
	now, err := read()
	if errors.Is(err, pve.ErrGuestNotOnNode) || errors.Is(err, pve.ErrForbidden) || errors.Is(err, pve.ErrUnreachable) {
		m.client.Forget()
		return m.findOwn(ctx, h.Record.Seen.ID(), h.Record)
	}
	if err != nil {
		return err
	}
	return m.checkIdentity(ctx, h.Record, now)
}

func (m Manager) readConfig(ctx context.Context, node string, id int, last Observed) (Observed, error) {
	config, err := m.client.GuestConfig(ctx, pve.Guest{ID: id, Node: node, Type: m.Kind.Traits().Type})
	if err != nil {
		return Observed{}, err
	}
	now := Observed{Current: config.Current, Pending: config.Pending, Removing: config.Removing, Digest: config.Digest}
	now.Restarting = takeRestartMarker(now.Current)
	m.normalize(now.Current, id)
	m.normalize(now.Pending, id)
	now.Current[KeyID], now.Current[KeyNode] = strconv.Itoa(id), node
	return m.withRawLines(ctx, now, last)
}

// normalize drops blanks, masks passwords, and puts the volume of each drive first, without a name.
func (m Manager) normalize(config option.Config, id int) {
	for key, text := range config {
		switch {
		case key == "digest" || strings.TrimSpace(text) == "":
			delete(config, key)
		case strings.HasSuffix(key, "password"):
			config[key] = maskedPassword
		case m.Kind.Traits().IsDrive(key) || option.Bus(key) == "unused":
			drive, names := config.Props(key), []string{"", "file", "volume"}
			config[key] = append(pve.Props{{Value: drive.Get(names...)}}, drive.Without(names...)...).String()
			if m.Kind.Traits().cannotGrow(key, config[key], id) { // The size is the one that it had when it was attached.
				config[key] = config.Props(key).Without("size").String()
			}
		}
	}
	m.Kind.Canonical(config)
}
