package guest

import (
	"context"
	"fmt"
	"strings"

	"terraform.local/pve/proxmox/internal/option"
	"terraform.local/pve/proxmox/internal/pve"
)

// GrowthNote records that a proxmox_volume is to grow, which Proxmox can do only while a guest holds it.
// Proxmox stores no comment on a volume, so the note is a tiny volume with the size in its name. The guest
// that next attaches the volume reads it, because an apply is not told of resources that do not change.
type GrowthNote struct {
	ID   pve.VolumeID
	Size option.Size
}

func growthPrefix(volume pve.VolumeID) string {
	_, name, _ := strings.Cut(strings.TrimSuffix(volume.FileName(), "."+volume.Format()), "-")
	return "vm-" + name + ".grow-to-"
}

// GrowthNoteName returns the name, without a suffix for its format, of the note that asks for a size.
func GrowthNoteName(volume pve.VolumeID, size option.Size) string {
	return growthPrefix(volume) + size.String()
}

// GrowthNotes returns the notes on a volume.
func GrowthNotes(ctx context.Context, client *pve.Client, node string, volume pve.VolumeID) ([]GrowthNote, error) {
	all, err := client.Content(ctx, node, volume.Storage(), pve.ContentImages)
	var notes []GrowthNote
	for _, other := range all {
		text, found := strings.CutPrefix(strings.TrimSuffix(other.ID.FileName(), ".raw"), growthPrefix(volume))
		if size, valid := option.ParseStoredSize(text); found && valid {
			notes = append(notes, GrowthNote{other.ID, size})
		}
	}
	return notes, err
}

// growth returns the step that grows a volume which this apply has attached, if a note asks for that.
func (j *job) growth(ctx context.Context) Step {
	seen := j.h.Record.Seen
	if !j.h.Traits.GrowsOthersVolumes {
		return nil
	}
	for _, key := range seen.Current.Keys() {
		volume := VolumeOf(seen.Current[key])
		if !j.h.Sent[key] && j.in.Phase == Existing || !j.h.Traits.IsDrive(key) || seen.IsPending(key) || volume.Owner() == 0 || volume.Owner() == seen.ID() {
			continue
		}
		// If listing fails, the next plan of the proxmox_volume grows it.
		notes, _ := GrowthNotes(ctx, j.m.client, seen.Node(), volume)
		for _, note := range notes {
			if note.Size > volumeSize(seen.Current, key).Size() {
				return notedGrowth{growStep{Key: key, Size: note.Size}, note.ID}
			}
		}
	}
	return nil
}

type notedGrowth struct {
	growStep
	note pve.VolumeID
}

func (g notedGrowth) Run(ctx context.Context, h *Handle) error {
	if err := g.growStep.Run(ctx, h); err != nil {
		return err
	}
	if err := h.Client.DeleteVolume(ctx, h.Record.Seen.Node(), g.note); err != nil {
		h.Warn(string(g.note)+" is left behind", fmt.Sprintf("It has served its purpose, but could not be deleted: %v. It goes with its proxmox_volume.", err))
	}
	return nil
}
