package volume

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync"

	"terraform.local/pve/proxmox/internal/contract"
	"terraform.local/pve/proxmox/internal/engine/guest"
	"terraform.local/pve/proxmox/internal/option"
	"terraform.local/pve/proxmox/internal/pve"
)

// owner is a temporary guest with the id in a volume's name: a container for a file system, and a VM for a disk. Proxmox formats, grows
// and moves a volume only for a guest. Between such jobs no guest has the id, so that no guest's destruction can free the volume.
type owner struct {
	manager
	typ pve.GuestType
	// home is where the state has the volume. It tells the owner from all other guests.
	home place
	// volume is its id now, and node where the owner is created. moved says that they are another volume than home's.
	volume pve.VolumeID
	node   string
	moved  bool
	// runs says that it is started before it gets the volume, and migrates that it takes that to another node.
	runs, migrates bool
}

const (
	ownerMark = "Terraform's temporary owner of the volume "
	// ownerDisk is the name of a file system, which is its owner's second disk.
	ownerDisk     = "disk-1"
	ownerRootSize = 16 * option.MiB
)

func (m manager) ownerOf(state option.Value) *owner {
	o := &owner{manager: m, typ: pve.QEMU, home: placeOf(state), volume: idOf(state), node: state.Get("node").Text()}
	if hasFileSystem(state) {
		o.typ = pve.LXC
	}
	return o
}

func (o *owner) title() string {
	return ownerMark + o.home.String() + ". The next apply removes it. Destroying it by hand can free the volume."
}

func (o *owner) description() string {
	if o.moved {
		return o.title() + "\n\n" + movedMark + place{o.node, o.volume}.String()
	}
	return o.title()
}

// slotOf returns the key that holds the volume in a type of owner.
func slotOf(typ pve.GuestType) string {
	return map[pve.GuestType]string{pve.QEMU: "scsi0", pve.LXC: "mp0"}[typ]
}

func (o *owner) slot() string { return slotOf(o.typ) }

// drive returns the value of the slot, for a volume's id or for a storage and a size.
func (o *owner) drive(volume string) string {
	if o.typ == pve.LXC {
		return volume + ",mp=/volume"
	}
	return volume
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

func (o *owner) is(config pve.GuestConfig) bool {
	return strings.HasPrefix(config.Current["description"], o.title())
}

// temporary returns the config of any volume's owner that has the id. It costs a request only if some guest has that.
func (o *owner) temporary(ctx context.Context) (config pve.GuestConfig, found bool) {
	cluster, _ := o.Client.Resources(ctx)
	if _, listed := cluster.Guest(o.volume.Owner()); !listed {
		return config, false
	}
	_, config, err := o.occupant(ctx, o.volume.Owner())
	return config, err == nil && isTemporary(config)
}

// isLeft reports whether an earlier run has left the owner behind.
func (o *owner) isLeft(ctx context.Context) bool {
	config, found := o.temporary(ctx)
	return found && o.is(config)
}

// ownerLocks has a *sync.Mutex for each id, because several volumes can bear one.
type ownerLocks struct{ sync.Map }

// do runs a job that may create the owner. Each try starts without one, and none is left afterwards.
func (o *owner) do(ctx context.Context, job func() error) error {
	// A killed run may have left the owner of another volume with this id, which that volume's apply removes.
	o.Await(ctx, func() bool {
		config, left := o.temporary(ctx)
		return !left || o.is(config)
	})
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
		err = errors.Join(err, fmt.Errorf("guest %d, its temporary owner, may be left until the next apply: %w", o.volume.Owner(), left))
	}
	return err
}

func (o *owner) path(parts ...string) string {
	return pve.GuestPath(o.node, o.typ, o.volume.Owner(), parts...)
}

// template returns where the owner's template is kept, or "" if the node has no storage for it.
func (o *owner) template(ctx context.Context, node string) (pve.VolumeID, error) {
	storages, err := o.Client.Storages(ctx, node)
	permissions, _ := o.Client.Permissions(ctx)
	for _, storage := range storages {
		if storage.Active && storage.Holds(pve.ContentTemplate) && allows(permissions, "/storage/"+storage.Name, templatePrivileges) {
			return pve.VolumeID(fmt.Sprintf("%s:vztmpl/volume-owner-%d.tar.gz", storage.Name, o.volume.Owner())), nil
		}
	}
	return "", err
}

// create makes the owner, with more options. It reports, also beside an error, whether it may have come to exist.
func (o *owner) create(ctx context.Context, options pve.Params) (mayExist bool, err error) {
	if o.typ == pve.LXC {
		template, err := o.storeTemplate(ctx)
		if err != nil {
			return false, err
		}
		options.Set("ostemplate", string(template)).Set("ostype", "unmanaged").Set("arch", "amd64").
			SetBool("unprivileged", true).Set(guest.KeyRootDisk, o.volume.Storage()+":"+ownerRootSize.InGiB())
	}
	pool, _ := o.pool(ctx)
	_, err = o.Client.Run(ctx, http.MethodPost, pve.Path("nodes", o.node, string(o.typ)),
		options.SetInt("vmid", o.volume.Owner()).SetNonEmpty("pool", pool).Set("description", o.description()))
	return err == nil || errors.Is(err, pve.ErrOutcomeUnknown), err
}

func (o *owner) storeTemplate(ctx context.Context) (pve.VolumeID, error) {
	template, err := o.template(ctx, o.node)
	if template == "" {
		return "", errors.Join(fmt.Errorf("node %s has no storage for the template of its temporary owner", o.node), err)
	}
	archive, err := ownerTemplate()
	if err != nil {
		return "", err
	}
	return template, o.Client.Store(ctx, pve.Upload{
		Node: o.node, Storage: template.Storage(), Content: pve.ContentTemplate, Name: template.FileName(), Size: int64(len(archive)),
		Open: func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(archive)), nil },
	})
}

func (o *owner) createAndAttach(ctx context.Context) error {
	if _, err := o.create(ctx, pve.Params{}); err != nil {
		return err
	}
	return o.attach(ctx)
}

// attach gives the owner the volume. For one that runs, that fails unless the volume has a file system.
func (o *owner) attach(ctx context.Context) error {
	if o.runs {
		if _, err := o.Client.Run(ctx, http.MethodPost, o.path("status", "start"), nil); err != nil {
			return err
		}
	}
	// Protection keeps the volume from anyone who tidies up after a killed run.
	err := o.Client.Put(ctx, o.path("config"), pve.Params{}.Set(o.slot(), o.drive(string(o.volume))).SetBool(guest.KeyProtection, true), nil)
	if errors.Is(err, pve.ErrHotplug) {
		err = fmt.Errorf("it cannot be mounted, as when it has no file system: %w", err)
	}
	return err
}

// remove destroys the owner and deletes its template, if they exist. It keeps the volume, and leaves any other guest alone.
func (o *owner) remove(ctx context.Context) error {
	self, config, found, err := o.find(ctx)
	if err == nil && (found && self.Type == pve.LXC || o.typ == pve.LXC) {
		err = o.deleteTemplate(ctx, cmp.Or(self.Node, o.node))
	}
	if err != nil || !found {
		return err
	}
	// From here on its slot no longer shows where the volume is.
	if strings.TrimSpace(config.Current["description"]) != o.description() {
		if err := o.Client.Put(ctx, self.Path("config"), pve.Params{}.Set("description", o.description()), nil); err != nil {
			return err
		}
	}
	if err := o.disown(ctx, self); err != nil {
		return err
	}
	if o.moved {
		movedTo.Put(o.Run, o.home.String(), place{o.node, o.volume})
	}
	_, err = o.Client.Run(ctx, http.MethodDelete, self.Path(), nil)
	return err
}

// storedTemplate is template if the node has that file, and otherwise "".
func (o *owner) storedTemplate(ctx context.Context, node string) (pve.VolumeID, error) {
	template, err := o.template(ctx, node)
	if template == "" {
		return "", err
	}
	stored, _, err := o.Client.Volume(ctx, node, template, pve.ContentTemplate)
	return stored.ID, err
}

func (o *owner) deleteTemplate(ctx context.Context, node string) error {
	template, err := o.storedTemplate(ctx, node)
	if template == "" {
		return err
	}
	return o.Client.DeleteVolume(ctx, node, template)
}

// disown stops the owner and takes the volume out of its config, as a destruction frees what that names.
// It succeeds only after it has read a config without the volume.
func (o *owner) disown(ctx context.Context, self pve.Guest) error {
	running, err := o.isRunning(ctx, self)
	if running {
		_, err = o.Client.Run(ctx, http.MethodPost, self.Path("status", "stop"), nil)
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
			edit = pve.Params{}.Set(key, string(cmp.Or(guest.VolumeOf(config.Current[guest.KeyRootDisk]), nobodys(o.volume))))
		}
		edited[key] = true
		err = o.Client.Put(ctx, self.Path("config"), edit.Set("digest", config.Digest), nil)
	}
	return err
}

// nobodys returns an id that the volume's storage accepts, with an owner that no guest can be. No destruction frees that.
func nobodys(volume pve.VolumeID) pve.VolumeID {
	return pve.VolumeID(volume.Storage() + ":" + strings.ReplaceAll(volume.Name(), strconv.Itoa(volume.Owner()), strconv.Itoa(pve.MinGuestID-1)))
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
