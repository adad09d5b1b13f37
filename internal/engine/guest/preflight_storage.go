package guest

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"terraform.local/pve/proxmox/internal/contract"
	"terraform.local/pve/proxmox/internal/option"
	"terraform.local/pve/proxmox/internal/pve"
)

func (s *Preflight) storage(ctx context.Context, r ref) {
	storages, err := s.Client.Storages(ctx, s.Node)
	if err != nil {
		return
	}
	var fitting []string
	for _, storage := range storages {
		if storage.Enabled && (r.content == "" || storage.Holds(r.content)) {
			fitting = append(fitting, storage.Name)
		}
	}
	i := slices.IndexFunc(storages, func(storage pve.Storage) bool { return storage.Name == r.Name && storage.Enabled })
	switch {
	case i < 0:
		s.Add(contract.ErrorAtApply, r.Ref, r.path, fmt.Sprintf("node %s has no storage %q", s.Node, r.Name),
			fmt.Sprintf("Or the login lacks %s on /storage/%s. %s", pve.DatastoreAllocateSpace, r.Name, available(fitting, "It may use none there.")))
	case !slices.Contains(fitting, r.Name):
		s.Add(contract.Error, r.Ref, r.path, fmt.Sprintf("storage %s does not take %q content", r.Name, r.content),
			fmt.Sprintf("%s needs that. Add it to the storage's content types, or choose another. %s", r.path, available(fitting, "")))
	case r.format != "" && len(storages[i].Formats) > 0 && !slices.Contains(storages[i].Formats, r.format):
		s.Add(contract.Error, r.Ref, r.path, fmt.Sprintf("storage %s cannot hold %s as %s", r.Name, r.path[len(r.path)-2], r.format),
			fmt.Sprintf("It has only the format %s. Leave format out, and an imported image is converted.", option.Alternatives(storages[i].Formats)))
	}
}

// file reports whether the file is known to exist.
func (s *Preflight) file(ctx context.Context, r ref) bool {
	id := pve.VolumeID(r.Name)
	content := id.FileContent()
	if content == "" {
		return false
	}
	if content == pve.ContentSnippets { // PVE lists them only to the storage's administrators.
		if permissions, _ := s.Client.Permissions(ctx); permissions.Allows("/storage/"+id.Storage(), pve.DatastoreAllocate) != pve.Allowed {
			return false
		}
	}
	if archive, _, inside := strings.Cut(r.Name, ".ova/"); inside {
		id = pve.VolumeID(archive + ".ova")
	}
	storage, hasStorage, err := s.Client.Storage(ctx, s.Node, id.Storage())
	if err != nil {
		return false
	}
	var found bool
	if hasStorage && storage.Enabled {
		if _, found, err = s.Client.Volume(ctx, s.Node, id, content); err != nil {
			return false
		}
	}
	if !found {
		s.Add(contract.ErrorAtApply, contract.Ref{Kind: contract.RefFile, Name: string(id)}, r.path, fmt.Sprintf("node %s has no file %s", s.Node, id),
			fmt.Sprintf("%s names it. Check the name, or put it there with proxmox_file.", r.path))
	}
	return found
}

func (s *Preflight) image(ctx context.Context, r ref) {
	id := pve.VolumeID(r.Name)
	switch content := id.FileContent(); {
	case content == "":
	case content != pve.ContentImport:
		s.Add(contract.Error, contract.Ref{}, r.path, fmt.Sprintf("%s is %q content, which Proxmox cannot import", id, content),
			`Store the image as "import" content, as proxmox_file does by itself.`)
		return
	case !s.file(ctx, r):
		return
	}
	s.fitsIn(ctx, r)
}

// fitsIn checks that an image or volume is no larger than the size written beside it.
func (s *Preflight) fitsIn(ctx context.Context, r ref) {
	id := pve.VolumeID(r.Name)
	if r.size == 0 || id.Storage() == "" {
		return
	}
	bytes, err := s.Client.VolumeSize(ctx, s.Node, id)
	if have := option.Size(bytes); err == nil && have > r.size && !Fits(have, r.size) {
		have = (have + option.MiB - 1) / option.MiB * option.MiB
		s.Add(contract.Error, contract.Ref{Kind: contract.RefFile, Name: r.Name}, r.path, fmt.Sprintf("%s cannot be %s, as %s is %s", r.path[len(r.path)-2], r.size, id, have),
			fmt.Sprintf("Proxmox can only grow a disk. Set size to %q or more, or leave it out.", have))
	}
}

func (s *Preflight) volume(ctx context.Context, r ref) {
	id := pve.VolumeID(r.Name)
	if id.Storage() == "" || option.HasUnknown(r.Name) {
		return
	}
	s.fitsIn(ctx, r)
	if unusedKey(s.d.Current, id) != "" && s.d.Owns(id) {
		return
	}
	if _, found, err := s.Client.Volume(ctx, s.Node, id, s.d.traits.DiskContent); err == nil && !found && s.isMissing(ctx, id) {
		s.Add(contract.ErrorAtApply, r.Ref, r.path, fmt.Sprintf("node %s has no volume %s", s.Node, id), "Check the name, or create it with proxmox_volume.")
		return
	}
	if resources, _ := s.Client.Resources(ctx); id.Owner() != s.d.Seen.ID() {
		if _, exists := resources.Guest(id.Owner()); exists {
			s.Add(contract.Warning, contract.Ref{}, r.path, fmt.Sprintf("%s belongs to guest %d", id, id.Owner()),
				"Destroying that guest can free it, with its data. A proxmox_volume belongs to no guest.")
		}
	}
	const way = "One volume in two guests would be corrupted. Remove it from the other guest first."
	holders, err := s.Client.Holders(ctx, s.Node, id)
	if err != nil && !s.planning {
		s.Add(contract.ErrorAtApply, contract.Ref{}, r.path, "cannot tell whether another guest holds "+r.Name, err.Error())
	}
	for _, holder := range holders {
		// A holder in state may be the guest that this one replaces, or let go in the same run.
		if other := holder.Guest.ID; other != s.d.Seen.ID() && !(s.planning && s.m.plans.InState(contract.GuestRef(other))) {
			s.Add(contract.ErrorAtApply, contract.Ref{}, r.path, fmt.Sprintf("guest %d holds %s in %s", other, id, holder.Key), way)
		}
	}
	if !s.planning && !s.m.claimVolume(id, s.d.Nonce) {
		s.Add(contract.ErrorAtApply, contract.Ref{}, r.path, "another guest of this configuration is attaching "+r.Name, way)
	}
}

// isMissing asks for the volume itself, as a list leaves out those of other content types and owners.
func (s *Preflight) isMissing(ctx context.Context, id pve.VolumeID) bool {
	_, err := s.Client.VolumeSize(ctx, s.Node, id)
	return errors.Is(err, pve.ErrNotFound)
}

func (r *shared) claimVolume(id pve.VolumeID, token string) bool {
	return locked(r, func() bool {
		if r.attaching[id] == "" {
			r.attaching[id] = token
		}
		return r.attaching[id] == token
	})
}

func (r *shared) releaseVolumes(token string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for id, holder := range r.attaching {
		if holder == token {
			delete(r.attaching, id)
		}
	}
}

// notInSnapshot checks that no snapshot holds a volume that is to be freed.
func (s *Preflight) notInSnapshot(ctx context.Context, r ref) {
	seen := s.d.Seen
	if s.d.Phase != Existing || seen.Current[keySnapshot] == "" {
		return
	}
	if name, _ := s.Client.SnapshotHolding(ctx, pve.Guest{ID: seen.ID(), Node: seen.Node(), Type: s.d.traits.Type}, pve.VolumeID(r.Name)); name != "" {
		s.Add(contract.ErrorAtApply, contract.Ref{}, r.path, fmt.Sprintf("snapshot %s holds %s", name, r.Name),
			"Proxmox neither moves nor deletes a volume that a snapshot holds. Delete the snapshot first.")
	}
}
