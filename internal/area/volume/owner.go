package volume

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"sync"

	"terraform.local/pve/proxmox/internal/contract"
	"terraform.local/pve/proxmox/internal/engine/guest"
	"terraform.local/pve/proxmox/internal/option"
	"terraform.local/pve/proxmox/internal/pve"
)

// owner is a temporary container with the id in a volume's name. Proxmox formats and grows a file system only for the
// container that owns it. Between such jobs no guest has the id, so that no guest's destruction can free the volume.
type owner struct {
	manager
	volume pve.VolumeID
	// node is where it is created, and description what tells it from all other guests.
	node, description string
	// runs says that it is started before it gets the volume.
	runs bool
}

const (
	ownerMark = "Terraform's temporary owner of the volume "
	// ownerSlot holds the volume, which is thus the owner's second disk.
	ownerSlot, ownerDisk = "mp0", "disk-1"
	ownerRootSize        = 16 * option.MiB
)

func (m manager) ownerOf(state option.Value) owner {
	return owner{manager: m, volume: idOf(state), node: state.Get("node").Text(),
		description: ownerMark + onNode(state).Name + ". The next apply removes it. Destroying it by hand can free the volume."}
}

// isTemporary reports whether a guest is the temporary owner of any volume.
func isTemporary(config pve.GuestConfig) bool {
	return strings.HasPrefix(config.Current["description"], ownerMark)
}

// occupant reads the guest that has an id, once any creation or destruction of it has ended. The error is pve.ErrGone if there is none.
func (m manager) occupant(ctx context.Context, id int) (found pve.Guest, config pve.GuestConfig, err error) {
	read := func(g pve.Guest) (err error) {
		found = g
		config, err = m.Client.GuestConfig(ctx, g)
		return err
	}
	if err = m.Client.ReadGuest(ctx, id, read); err == nil && slices.Contains([]string{"create", "destroyed"}, config.Current[guest.KeyLock]) {
		if err = m.Client.WaitIdle(ctx, found.Node, id); err == nil {
			err = m.Client.ReadGuest(ctx, id, read)
		}
	}
	return found, config, err
}

// isTaken reports whether a guest other than a temporary owner is known to have an id.
func (m manager) isTaken(ctx context.Context, id int) bool {
	_, config, err := m.occupant(ctx, id)
	return errors.Is(err, pve.ErrGuestHidden) || err == nil && !isTemporary(config)
}

func (o owner) is(config pve.GuestConfig) bool {
	return strings.TrimSpace(config.Current["description"]) == o.description
}

// isLeft reports whether an earlier run has left the owner behind. It costs a request only if some guest has the id.
func (o owner) isLeft(ctx context.Context) bool {
	cluster, _ := o.Client.Resources(ctx)
	if _, listed := cluster.Guest(o.volume.Owner()); !listed {
		return false
	}
	_, config, err := o.occupant(ctx, o.volume.Owner())
	return err == nil && o.is(config)
}

// ownerLocks has a *sync.Mutex for each id, because several volumes can bear one.
type ownerLocks struct{ sync.Map }

// do runs a job that may create the owner. Each try starts without one, and none is left afterwards.
func (o owner) do(ctx context.Context, job func() error) error {
	stored, _ := contract.Shared(o.Run, func() *ownerLocks { return &ownerLocks{} }).LoadOrStore(o.volume.Owner(), &sync.Mutex{})
	lock := stored.(*sync.Mutex)
	lock.Lock()
	defer lock.Unlock()
	err := pve.Retry(ctx, pve.RetryPolicy(), func() error {
		if err := o.remove(ctx); err != nil {
			return err
		}
		return job()
	})
	ctx, cancel := pve.CleanupContext(ctx)
	defer cancel()
	if left := pve.Retry(ctx, pve.RetryPolicy(), func() error { return o.remove(ctx) }); left != nil {
		err = errors.Join(err, fmt.Errorf("container %d, its temporary owner, may be left until the next apply: %w", o.volume.Owner(), left))
	}
	return err
}

func (o owner) path(parts ...string) string {
	return pve.GuestPath(o.node, pve.LXC, o.volume.Owner(), parts...)
}

// template returns where the owner's template is kept, or "" if the node has no storage for it.
func (o owner) template(ctx context.Context) (pve.VolumeID, error) {
	storages, err := o.Client.Storages(ctx, o.node)
	permissions, _ := o.Client.Permissions(ctx)
	for _, storage := range storages {
		if storage.Active && storage.Holds(pve.ContentTemplate) && allows(permissions, "/storage/"+storage.Name, templatePrivileges) {
			return pve.VolumeID(fmt.Sprintf("%s:vztmpl/volume-owner-%d.tar.gz", storage.Name, o.volume.Owner())), nil
		}
	}
	return "", err
}

// create makes the owner, with more options. It reports, also beside an error, whether it may have come to exist.
func (o owner) create(ctx context.Context, options pve.Params) (mayExist bool, err error) {
	template, err := o.template(ctx)
	if template == "" {
		return false, errors.Join(fmt.Errorf("node %s has no storage for the template of its temporary owner", o.node), err)
	}
	archive, err := ownerTemplate()
	if err == nil {
		err = o.Client.Store(ctx, pve.Upload{
			Node: o.node, Storage: template.Storage(), Content: pve.ContentTemplate, Name: template.FileName(), Size: int64(len(archive)),
			Open: func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(archive)), nil },
		})
	}
	if err != nil {
		return false, err
	}
	pool, _ := o.ownerPool(ctx, o.volume.Owner())
	_, err = o.Client.Run(ctx, http.MethodPost, pve.Path("nodes", o.node, "lxc"), options.SetInt("vmid", o.volume.Owner()).SetNonEmpty("pool", pool).
		Set("description", o.description).Set("ostemplate", string(template)).Set("ostype", "unmanaged").Set("arch", "amd64").
		SetBool("unprivileged", true).Set(guest.KeyRootDisk, o.volume.Storage()+":"+ownerRootSize.InGiB()))
	return err == nil || errors.Is(err, pve.ErrOutcomeUnknown), err
}

// ownerMount returns the value of ownerSlot, for a volume's id or for a storage and a size.
func ownerMount(volume string) string { return volume + ",mp=/volume" }

// remove destroys the owner and deletes its template, if they exist. It keeps the volume, and leaves any other guest alone.
func (o owner) remove(ctx context.Context) error {
	// After a lost reply a task may still be at work, and a new guest joins its pool only at the end.
	if err := o.Client.WaitIdle(ctx, o.node, o.volume.Owner()); err != nil {
		return err
	}
	o.Client.Forget()
	found, config, err := o.occupant(ctx, o.volume.Owner())
	if err != nil && !errors.Is(err, pve.ErrGone) && !errors.Is(err, pve.ErrGuestHidden) {
		return err
	}
	if err != nil || !o.is(config) {
		return o.deleteTemplate(ctx)
	}
	o.node = found.Node
	if err := o.deleteTemplate(ctx); err != nil {
		return err
	}
	if err := o.disown(ctx, found); err != nil {
		return err
	}
	_, err = o.Client.Run(ctx, http.MethodDelete, o.path(), nil)
	return err
}

func (o owner) deleteTemplate(ctx context.Context) error {
	template, err := o.template(ctx)
	if template == "" {
		return err
	}
	if _, found, err := o.Client.Volume(ctx, o.node, template, pve.ContentTemplate); !found {
		return err
	}
	return o.Client.DeleteVolume(ctx, o.node, template)
}

// disown stops the owner and takes the volume out of its config, as a destruction frees what that names.
// It succeeds only after it has read a config without the volume.
func (o owner) disown(ctx context.Context, self pve.Guest) error {
	running, err := o.isRunning(ctx, self)
	if running {
		_, err = o.Client.Run(ctx, http.MethodPost, o.path("status", "stop"), nil)
	}
	for edited := map[string]bool{}; err == nil; {
		var config pve.GuestConfig
		if config, err = o.Client.GuestConfig(ctx, self); err != nil {
			break
		}
		key := keyWith(config, o.volume)
		if config.Current[guest.KeyProtection] == "1" {
			key = guest.KeyProtection
		}
		edit := pve.Params{}.Set("delete", key)
		switch {
		case key == "":
			return nil
		case edited[key]:
			return fmt.Errorf("it cannot be destroyed safely, as its %s cannot be removed", key)
		case option.Bus(key) == "unused": // Deleting this entry would free the volume. Writing over it does not.
			edit = pve.Params{}.Set(key, string(guest.VolumeOf(config.Current[guest.KeyRootDisk])))
		}
		edited[key] = true
		err = o.Client.Put(ctx, o.path("config"), edit.Set("digest", config.Digest), nil)
	}
	return err
}

// keyWith returns a key that names the volume, attached, pending or unused, or "".
func keyWith(config pve.GuestConfig, volume pve.VolumeID) string {
	for _, section := range []map[string]string{config.Current, config.Pending} {
		for key, text := range section {
			if slices.Contains(pve.VolumesIn(key, text), volume) {
				return key
			}
		}
	}
	return ""
}

func (m manager) isRunning(ctx context.Context, g pve.Guest) (bool, error) {
	var now struct{ Status string }
	err := m.Client.Get(ctx, g.Path("status", "current"), nil, &now)
	return now.Status == "running", err
}
