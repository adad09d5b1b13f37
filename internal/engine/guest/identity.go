package guest

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"terraform.local/pve/proxmox/internal/option"
	"terraform.local/pve/proxmox/internal/pve"
)

// ErrOtherGuest says that the id now belongs to another guest.
var ErrOtherGuest = errors.New("another guest has taken over its id")

// unproved describes a guest that may be ours or another, and so is not touched.
func unproved(now Observed, why string) error {
	return fmt.Errorf("guest %d on %s may be another guest than the one in state: %s. If it is the same one, remove the resource with `state rm` and import it again. "+
		"If it is not, check the provider's endpoint, or remove the resource with `state rm`", now.ID(), now.Node(), why)
}

// checkIdentity brings the record up to date with a guest that was just read. It fails unless that is the record's guest.
func (m Manager) checkIdentity(ctx context.Context, record *Record, now Observed) error {
	known := len(record.Fingerprints) == 0 && record.Seen.Current == nil || record.changingFingerprints || record.matches(m.Kind, now.Current) || record.matches(m.Kind, now.Effective())
	switch marker, marked := readCreationMarker(now.Current); {
	case record.CreationToken != "" && marked:
		if marker.token != record.CreationToken {
			return ErrOtherGuest
		}
	case record.CreationToken != "" && record.KnownSince == 0: // Its creation was cut short before it could be read.
		if now.Current[KeyLock] == "" && !isBare(now) {
			return ErrOtherGuest
		}
		record.Seen = now
		return nil
	case isRestoredInItsPlace(*record, now), isBare(now) && record.KnownSince != 0 && m.run.IsReplacing(now.ID()):
		return ErrOtherGuest
	case isBare(now) && record.Seen.Current != nil && !isBare(record.Seen):
		return bareError{now}
	case !known:
		if err := m.compareWithoutFingerprint(ctx, record, now); err != nil {
			return err
		}
	}
	if record.KnownSince == 0 {
		record.KnownSince = time.Now().Unix()
	}
	record.update(m.Kind, now)
	return nil
}

// compareWithoutFingerprint decides about a guest that has none of the recorded fingerprints. An admin may give a
// container other NICs, or another name, and a VM another UUID while it keeps its generation id. So one of those alone proves nothing.
func (m Manager) compareWithoutFingerprint(ctx context.Context, record *Record, now Observed) error {
	if m.isLaterCreation(*record, now) {
		return ErrOtherGuest
	}
	if len(record.Fingerprints) > 0 {
		if err := m.compareRestored(ctx, record, now); !errors.Is(err, errNotRestored) {
			return err
		}
	}
	traits := m.Kind.Traits()
	had, has := len(record.Fingerprints) > 0, len(pve.Fingerprints(traits.Type, now.Current)) > 0
	generation := now.Current["vmgenid"]
	regenerated := generation == "" || generation == "0" || generation != record.Seen.Current["vmgenid"]
	switch renamed := now.Current[traits.NameKey] != record.Seen.Current[traits.NameKey]; {
	case had && (traits.Type == pve.QEMU && regenerated || traits.Type == pve.LXC && renamed):
		return ErrOtherGuest
	case !had && !has && !renamed:
		return nil
	case renamed:
		return m.consultTaskLog(ctx, *record, now, "it has another name")
	}
	return m.consultTaskLog(ctx, *record, now, "it has other MAC addresses or another UUID")
}

// isLaterCreation reports whether another apply than the record's is creating the guest, or was killed after it had.
func (m Manager) isLaterCreation(record Record, now Observed) bool {
	if marker, marked := readCreationMarker(now.Current); marked {
		return marker.token != record.Notes.CreatedBy && record.Notes.CreatedBy != ""
	}
	note, found := finished.Get(m.run, strconv.Itoa(now.ID()))
	return found && note.Token != record.Notes.CreatedBy && record.Applied != nil
}

// consultTaskLog returns ErrOtherGuest if a node has destroyed a guest with the id since the record began. That none has is
// proved only by logs that are whole: the login sees everybody's tasks on every node, and a task that the record knows is there.
func (m Manager) consultTaskLog(ctx context.Context, record Record, now Observed, difference string) error {
	resources, err := m.client.Resources(pve.Stale(ctx))
	if err != nil {
		return err
	}
	permissions, _ := m.client.Permissions(ctx)
	known, _ := pve.ParseUPID(record.Notes.KnownTask) // An imported guest has none.
	var gap string
	for _, node := range resources.NodeNames() {
		var tasks []struct {
			UPID   pve.UPID `json:"upid"`
			Status string   `json:"status"`
		}
		params := pve.Params{}.SetInt("vmid", now.ID()).Set("typefilter", destroyTasks[m.Kind.Traits().Type])
		if err := m.client.Get(ctx, pve.Path("nodes", node, "tasks"), params, &tasks); err != nil {
			gap = "the task log of " + node + " cannot be read"
		} else if permissions.Allows("/nodes/"+node, pve.SysAudit) != pve.Allowed {
			gap = fmt.Sprintf("without %s on /nodes/%s the login cannot see whether that one was destroyed", pve.SysAudit, node)
		}
		for _, task := range tasks {
			if task.UPID.Start >= record.KnownSince && !task.UPID.Precedes(known) && (task.Status == "OK" || strings.HasPrefix(task.Status, "WARNINGS")) {
				return ErrOtherGuest
			}
		}
	}
	if gap == "" && (known.IsZero() || m.client.Get(ctx, pve.Path("nodes", known.Node, "tasks", known.String(), "status"), nil, nil) != nil) {
		gap = "this cluster's task log does not reach back to that one"
	}
	if gap != "" {
		return unproved(now, difference+", and "+gap)
	}
	return nil
}

// proveByState stands in for a record where there is none, as for a tainted guest in a run without a refresh.
func (m Manager) proveByState(state option.Value, now Observed) error {
	inState := []string{state.Get("smbios", "uuid").Text()}
	for _, slot := range state.Get("nics").Names() {
		inState = append(inState, state.Get("nics", slot, "mac").Text())
	}
	onGuest := pve.Fingerprints(m.Kind.Traits().Type, now.Current)
	for _, key := range NICKeys(now.Current) {
		onGuest = append(onGuest, m.Kind.NIC(now.Current, key).MAC)
	}
	if slices.ContainsFunc(inState, func(mark string) bool {
		return mark != "" && slices.ContainsFunc(onGuest, func(other string) bool { return strings.EqualFold(mark, other) })
	}) {
		return nil
	}
	return fmt.Errorf("the state alone does not prove that guest %d on %s is this resource's, so it is left as it is. Run again without -refresh=false", now.ID(), now.Node())
}
