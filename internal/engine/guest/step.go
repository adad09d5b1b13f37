package guest

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"terraform.local/pve/proxmox/internal/contract"
	"terraform.local/pve/proxmox/internal/option"
	"terraform.local/pve/proxmox/internal/pve"
)

// Step is one thing that an apply does to a guest.
type Step interface {
	// String completes the sentence "cannot ...".
	String() string
	Run(ctx context.Context, h *Handle) error
}

// Handle is a guest that is being worked on.
type Handle struct {
	Client *pve.Client
	Traits *Traits
	// Record is saved whether the apply succeeds or not. Its Seen is the latest reading.
	Record *Record
	// Sent holds the keys that this apply has written.
	Sent map[string]bool

	run      *contract.Run
	label    string
	warnings contract.Problems
	// hotplugError is why a change stayed pending, unless the guest has been shut down since.
	hotplugError error
}

// Path returns the guest's API path, followed by parts.
func (h *Handle) Path(parts ...string) string {
	return pve.GuestPath(h.Record.Seen.Node(), h.Traits.Type, h.Record.Seen.ID(), parts...)
}

// Warn adds a warning. The summary names what happened to the guest.
func (h *Handle) Warn(summary, detail string) {
	h.warnings.Add(contract.Problem{Summary: h.label + ": " + summary, Detail: detail})
}

// task runs a call below the guest's path, and waits for its task if it has one.
func (h *Handle) task(ctx context.Context, method string, params pve.Params, parts ...string) error {
	result, err := h.Client.Run(ctx, method, h.Path(parts...), params)
	if !result.UPID.IsZero() {
		h.Record.Notes.KnownTask = result.UPID.String()
	}
	if len(result.Warnings) > 0 {
		h.Warn("task "+result.UPID.Type+" ended with warnings", strings.Join(result.Warnings, "\n"))
	}
	return err
}

func (h *Handle) digest() pve.Params { return pve.Params{}.SetNonEmpty("digest", h.Record.Seen.Digest) }

// Write updates the config. It never sends force, so it frees no data.
type Write struct {
	Set            option.Config
	Delete, Revert []string
}

func (w Write) keys() []string { return slices.Concat(w.Set.Keys(), w.Delete, w.Revert) }

func (w Write) isEmpty() bool { return len(w.Set)+len(w.Delete)+len(w.Revert) == 0 }

func (w Write) String() string {
	var parts []string
	for verb, keys := range map[string][]string{"set": w.Set.Keys(), "remove": w.Delete, "take back the pending change of": w.Revert} {
		if len(keys) > 0 {
			parts = append(parts, verb+" "+strings.Join(keys, ", "))
		}
	}
	slices.Sort(parts)
	return option.Enumerate(parts, "and")
}

// Run implements Step.
func (w Write) Run(ctx context.Context, h *Handle) error {
	requested := w.madeVolumes(h.Traits)
	if len(requested) > 0 {
		if err := h.freeOrphans(ctx, w.Set); err != nil {
			return err
		}
	}
	params := h.digest().SetNonEmpty("delete", strings.Join(w.Delete, ",")).SetNonEmpty("revert", strings.Join(w.Revert, ","))
	putConfig(params, h.Traits, w.Set)
	method := http.MethodPut
	if w.takesTask(h) {
		method = http.MethodPost
	}
	for _, key := range w.keys() {
		h.Record.OwnPendingKeys = include(h.Record.OwnPendingKeys, key)
	}
	began := time.Now()
	err := h.task(ctx, method, params, "config")
	if err != nil && pve.LostQuorum(err.Error()) && !h.Traits.ConfigTasks {
		h.noteOrphans(requested, began)
	}
	if errors.Is(err, pve.ErrHotplug) {
		h.noteRefusal(w, err)
		err = nil // The next comparison sees what is left to do.
	}
	for _, key := range w.keys() {
		h.Sent[key] = h.Sent[key] || err == nil
	}
	return err
}

// takesTask holds for allocating, copying and hot-plugging, which can outlast the 30 seconds that Proxmox's proxy allows a request.
func (w Write) takesTask(h *Handle) bool {
	return h.Traits.ConfigTasks && slices.ContainsFunc(w.keys(), func(key string) bool {
		return h.Traits.IsDrive(key) || option.Bus(key) == "unused" || key == "memory" && h.Record.Seen.Running()
	})
}

func putConfig(params pve.Params, traits *Traits, config option.Config) {
	for key, text := range config {
		if props := config.Props(key); traits.IsDrive(key) && props.Get("import-working-storage") != "" {
			params.Set("import-working-storage", props.Get("import-working-storage"))
			text = props.Without("import-working-storage").String()
		}
		params.Set(key, text)
	}
}

// moveStep copies a volume to another storage or format, and frees the old one once the slot holds the copy.
type moveStep struct{ Key, Storage, Format string }

func (m moveStep) String() string { return fmt.Sprintf("move %s to %s", m.Key, m.Storage) }

func (m moveStep) Run(ctx context.Context, h *Handle) error {
	if err := h.roundUp(ctx, m.Key, h.Record.Seen.Node(), m.Storage); err != nil {
		return err
	}
	params := h.digest().Set(h.Traits.MoveParam, m.Key).Set("storage", m.Storage).SetNonEmpty("format", m.Format).SetBool("delete", true)
	return h.task(ctx, http.MethodPost, params, h.Traits.MoveCall)
}

// freeStep destroys a detached volume and its data. The digest makes sure that the key still names that volume.
type freeStep struct {
	Key    string
	Volume pve.VolumeID
}

func (f freeStep) String() string { return "delete " + string(f.Volume) }

func (f freeStep) Run(ctx context.Context, h *Handle) error {
	return Write{Delete: []string{f.Key}}.Run(ctx, h)
}

// deleteTempStep removes a volume or file that the provider made. Key is empty for a file.
type deleteTempStep struct {
	TempVolume
	Key string
}

func (s deleteTempStep) String() string { return "delete " + string(s.Volume) }

// Run only warns where trying again would not help, as for a volume in a snapshot.
func (s deleteTempStep) Run(ctx context.Context, h *Handle) error {
	var err error
	if s.Key != "" {
		err = freeStep{Key: s.Key, Volume: s.Volume}.Run(ctx, h)
	} else {
		err = deleteFile(ctx, h, s.TempVolume)
	}
	if err != nil && !errors.Is(err, pve.ErrForbidden) && !strings.Contains(err.Error(), "in use") {
		return err
	}
	if err != nil {
		h.Warn(string(s.Volume)+" is left behind", fmt.Sprintf("It is no longer used, but could not be deleted: %v. Delete it by hand.", err))
	}
	h.Record.TempVolumes = slices.DeleteFunc(h.Record.TempVolumes, func(l TempVolume) bool { return l == s.TempVolume })
	return nil
}

func deleteFile(ctx context.Context, h *Handle, file TempVolume) error {
	// The clones of a template point at its ISO images.
	if IsTemplate(h.Record.Seen.Current) && file.Volume.FileContent() == pve.ContentISO {
		holders, err := h.Client.Holders(ctx, file.Node, file.Volume)
		if err != nil {
			return err
		}
		if len(holders) > 0 {
			return fmt.Errorf("it is in use by guest %d", holders[0].Guest.ID)
		}
	}
	return h.Client.DeleteVolume(ctx, file.Node, file.Volume)
}

// templateStep converts the guest, or only the volume under Key.
type templateStep struct{ Key string }

func (templateStep) String() string { return "convert it to a template" }

func (t templateStep) Run(ctx context.Context, h *Handle) error {
	task, err := h.Client.Start(ctx, http.MethodPost, h.Path("template"), pve.Params{}.SetNonEmpty("disk", t.Key))
	if err != nil {
		return err
	}
	if task.IsZero() { // For a container Proxmox starts a task without saying which.
		err = h.Client.WaitIdle(ctx, h.Record.Seen.Node(), h.Record.Seen.ID())
	} else {
		_, err = h.Client.Wait(ctx, task)
	}
	for key := range h.Record.Seen.Current {
		h.Sent[converted(key)] = h.Sent[converted(key)] || err == nil && (t.Key == "" || t.Key == key)
	}
	return err
}

// converted is the entry of Sent which says that a volume has been converted. On thick LVM its name does not show that.
func converted(key string) string {
	return ":converted " + key
}

// poolStep changes the guest's pool. Either name may be empty.
type poolStep struct{ From, To string }

func (j poolStep) String() string {
	if j.To == "" {
		return "take it out of pool " + j.From
	}
	return "put it into pool " + j.To
}

func (j poolStep) Run(ctx context.Context, h *Handle) error {
	params := pve.Params{}.SetInt("vms", h.Record.Seen.ID())
	if j.To == "" {
		params.Set("poolid", j.From).SetBool("delete", true)
	} else {
		params.Set("poolid", j.To).SetBool("allow-move", true)
	}
	err := h.Client.Put(ctx, "/pools", params, nil)
	if err != nil && !strings.Contains(err.Error(), "a pool member") { // "already a pool member" and "not a pool member" mean that it is done.
		return err
	}
	h.Record.Seen.put(KeyPool, j.To)
	return nil
}
