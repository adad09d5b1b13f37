package guest

import (
	"context"
	"errors"
	"net/http"
	"slices"
	"strings"
	"time"

	"terraform.local/pve/proxmox/internal/contract"
	"terraform.local/pve/proxmox/internal/option"
	"terraform.local/pve/proxmox/internal/pve"
)

// shortShutdown is how long a guest gets to shut down when none of its data outlives it.
const shortShutdown = 10 * time.Second

// Delete destroys a guest, unless it is gone or its id now belongs to another.
func (m Manager) Delete(ctx context.Context, state option.Value, record Record) (contract.Problems, error) {
	record = record.clone()
	id := state.Get("vm_id").Int()
	h := m.handle(&record, m.Kind.Traits().LabelOf(state))
	// Under create_before_destroy, the id may already be that of the guest's successor.
	if token, found := m.created.Load(id); found && token != record.Notes.CreatedBy {
		return nil, nil
	}
	var outcomeUnknown bool
	err := pve.Retry(ctx, pve.RetryPolicy(), func() error {
		if outcomeUnknown {
			_ = m.client.WaitIdle(ctx, record.Seen.Node(), id) // If the wait fails, reading the guest reports why.
		}
		err := m.destroy(ctx, h, state)
		outcomeUnknown = errors.Is(err, pve.ErrOutcomeUnknown)
		return err
	})
	switch _, refused := errors.AsType[contract.Problems](err); {
	case errors.Is(err, ErrOtherGuest):
		h.Warn("it is already gone, and another guest has its id", "That guest is left alone.")
		return h.warnings, nil
	case refused:
		return h.warnings, err
	case err != nil && !errors.Is(err, pve.ErrGone):
		return h.warnings, contract.Failed(h.label+": cannot destroy it", err)
	}
	for _, file := range m.tempFiles(record) {
		if err := pve.Retry(ctx, pve.RetryPolicy(), func() error { return deleteTempStep{TempVolume: file}.Run(ctx, h) }); err != nil {
			return h.warnings, contract.Failed(h.label+": cannot delete "+string(file.Volume), err)
		}
	}
	return h.warnings, nil
}

func (m Manager) tempFiles(record Record) []TempVolume {
	var files []TempVolume
	for _, file := range slices.Concat(record.TempVolumes, record.HeldBySnapshot) {
		if file.Volume.FileContent() != "" {
			files = include(files, file)
		}
	}
	for _, volume := range m.Kind.TempFiles(record.Seen.Current) {
		files = include(files, TempVolume{record.Seen.Node(), volume})
	}
	return files
}

func (m Manager) destroy(ctx context.Context, h *Handle, state option.Value) error {
	var err error
	if h.Record.Seen.Current == nil {
		err = m.findOwn(ctx, state.Get("vm_id").Int(), h.Record)
	} else {
		err = m.reread(ctx, h)
	}
	if err != nil {
		return err
	}
	seen := h.Record.Seen
	if h.Record.KnownSince == 0 { // Its creation is still running, and the guest may turn out to be another client's.
		switch now, err := m.readCreated(ctx, seen.ID()); {
		case err != nil:
			return err
		case now.Current[KeyLock] != "":
			return errAbandoned(now)
		}
		return m.destroy(ctx, h, state)
	}
	if seen.Current[KeyProtection] == "1" {
		return contract.Problems{{Severity: contract.Error, Path: option.Path{KeyProtection}, Summary: h.label + " is protected",
			Detail: "Proxmox does not destroy a guest while its protection is on, so it is left as it is. Apply protection = false first."}}
	}
	if seen.Running() {
		if err := (shutdownStep{Timeout: m.finalShutdownTime(state, seen)}).Run(ctx, h); err != nil {
			return err
		}
	}
	// purge also edits backup jobs, so it is sent only where Proxmox insists on it.
	err = h.task(ctx, http.MethodDelete, pve.Params{}.SetBool("purge", seen.HA))
	if err != nil && !seen.HA && (strings.Contains(err.Error(), "purge") || strings.Contains(err.Error(), "replication job")) {
		err = h.task(ctx, http.MethodDelete, pve.Params{}.SetBool("purge", true))
	}
	return err
}

// finalShutdownTime gives a guest its full time to shut down if one of its volumes outlives it.
func (m Manager) finalShutdownTime(state option.Value, seen Observed) time.Duration {
	for key, drive := range seen.Current {
		if m.Kind.Traits().layout.holdsData(seen.Current, key) && VolumeOf(drive).Owner() != seen.ID() {
			return shutdownTime(state, seen.Current, defaultShutdown)
		}
	}
	return state.Get("timeouts", "shutdown").Duration(shortShutdown)
}
