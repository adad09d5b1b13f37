package volume

import (
	"context"
	"errors"
	"net/http"
	"slices"
	"strings"

	"terraform.local/pve/proxmox/internal/option"
	"terraform.local/pve/proxmox/internal/pve"
)

func isInEffect(h pve.Holder) bool { return h.InEffect }

// growDisk has the VM that holds a disk grow it, or else a temporary owner. It returns the size that the disk has then.
func (m manager) growDisk(ctx context.Context, state option.Value, size option.Size) (have option.Size, err error) {
	o := m.ownerOf(state)
	var holders []pve.Holder
	grown := false
	look := func() (err error) {
		if have, err = m.sizeOf(ctx, o.node, o.volume); err != nil || have >= size && !grown {
			return err
		}
		holders, err = m.holders(ctx, o.node, o.volume)
		return err
	}
	err = pve.Retry(ctx, pve.RetryPolicy(), func() error {
		if err := look(); err != nil || have >= size {
			return err
		}
		grown = true
		if i := slices.IndexFunc(holders, isInEffect); i >= 0 {
			return m.send(ctx, holders[i], "grow it", http.MethodPut, "resize", pve.Params{}.Set("disk", holders[i].Key).Set("size", size.String()))
		}
		return nil
	})
	if err == nil && have < size && !slices.ContainsFunc(holders, isInEffect) {
		err = o.growDisk(ctx, state, size)
	}
	if err != nil || !slices.ContainsFunc(holders, func(h pve.Holder) bool { return h.Config.Pending[h.Key] != "" }) {
		return max(have, size), err
	}
	// A pending change of the slot would bring the old size back into the VM's config.
	err = pve.Retry(ctx, pve.RetryPolicy(), func() error {
		err := look()
		for _, h := range holders {
			if pending := h.Config.Pending[h.Key]; err == nil && slices.Contains(pve.VolumesIn(h.Key, pending), o.volume) {
				err = m.setConfig(ctx, h, "note its size", pve.Params{}.Set(h.Key, pve.ParseProps(pending).With(size.String(), "size").String()))
			}
		}
		return err
	})
	return have, err
}

func (o *owner) growDisk(ctx context.Context, state option.Value, size option.Size) error {
	if blocking := o.checkFor(ctx, state, "size").Blocking(); len(blocking) > 0 {
		return blocking
	}
	return o.do(ctx, func() error {
		if have, err := o.sizeOf(ctx, o.node, o.volume); err != nil || have >= size {
			return err
		}
		if err := o.createAndAttach(ctx); err != nil {
			return err
		}
		_, err := o.Client.Run(ctx, http.MethodPut, o.path("resize"), pve.Params{}.Set("disk", o.slot()).Set("size", size.String()))
		return err
	})
}

// growthMark is in the name of the tiny volume that release 0.1.0 put beside one which was to grow when it was next attached.
const growthMark = ".grow-to-"

func (m manager) growthNotes(ctx context.Context, state option.Value) (notes []pve.VolumeID, err error) {
	id := idOf(state)
	_, name, _ := strings.Cut(strings.TrimSuffix(id.FileName(), "."+id.Format()), "-")
	all, err := m.Client.Content(ctx, state.Get("node").Text(), id.Storage(), pve.ContentImages)
	for _, other := range all {
		text, found := strings.CutPrefix(strings.TrimSuffix(other.ID.FileName(), ".raw"), "vm-"+name+growthMark)
		if _, valid := option.ParseStoredSize(text); found && valid {
			notes = append(notes, other.ID)
		}
	}
	return notes, err
}

func (m manager) dropGrowthNotes(ctx context.Context, state option.Value) error {
	return pve.Retry(ctx, pve.RetryPolicy(), func() error {
		notes, err := m.growthNotes(ctx, state)
		for _, note := range notes {
			err = errors.Join(err, m.Client.DeleteVolume(ctx, state.Get("node").Text(), note))
		}
		return err
	})
}
