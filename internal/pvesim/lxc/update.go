package lxc

import (
	"errors"
	"regexp"
	"slices"
	"strings"

	"terraform.local/pve/proxmox/internal/pvesim/api"
	"terraform.local/pve/proxmox/internal/pvesim/core"
	"terraform.local/pve/proxmox/internal/pvesim/guest"
)

// hostDevice matches the devices, other than disks, that each node is taken to have.
var hostDevice = regexp.MustCompile(`^/dev/(null|zero|u?random|fuse|kvm|net/tun|dri/(card[01]|renderD12[89])|tty(USB|ACM|S)\d|nvidia[\w-]*|apex_0|bus/usb/\d+/\d+)$`)

func updateRoutes(rt *core.Router) {
	mayEdit := guest.On("VM.Config.Disk", "VM.Config.CPU", "VM.Config.Memory", "VM.Config.Network", "VM.Config.Options")
	params := optionsOf(rt.Version).With(api.Schema{"delete": guest.KeyList, "revert": guest.KeyList, "digest": text.MaxLen(40)})
	rt.Put(path+"/config", mayEdit, params, unopened(func(c ct, p api.Params) (any, error) {
		digest := p.Take("digest")
		if len(p) == 0 {
			return nil, api.Failf("no options specified")
		}
		remove, revert := api.SplitList(p.Take("delete")), api.SplitList(p.Take("revert"))
		guest.ClampCPUUnits(p)
		// Unlike a VM's, a container's file is saved only if the whole request succeeds.
		return nil, c.Locked(func() error {
			if err := guest.First(c.CheckLock(), core.CheckDigest(digest, c.Digest()), c.checkKeys("", slices.Concat(remove, revert), nil),
				checkLists(p, remove, revert), c.checkKeys("", guest.Keys(p), p)); err != nil {
				return err
			}
			for _, key := range revert {
				delete(c.Pending, key)
				delete(c.Deleted, key)
			}
			return guest.Steps(func() error { return c.update(p, remove) }, c.Save)
		})
	}))
}

func checkLists(set api.Params, remove, revert []string) error {
	for _, key := range revert {
		if _, known := options()[key]; !known {
			return api.BadParamf("revert", "unknown option '%s'", key)
		}
		if set.Has(key) {
			return api.BadParamf("revert", "you can't use '-%[1]s' and '-revert %[1]s' at the same time", key)
		}
	}
	for _, key := range remove {
		switch _, known := options()[key]; {
		case !known:
			return api.BadParamf("delete", "unknown option '%s'", key)
		case set.Has(key):
			return api.BadParamf("delete", "you can't use '-%[1]s' and -delete %[1]s' at the same time", key)
		case slices.Contains(revert, key):
			return api.BadParamf("delete", "you can't use '-delete %[1]s' and '-revert %[1]s' at the same time", key)
		}
	}
	return nil
}

// update makes changes pending and applies those of them that it can. It does not save.
func (c ct) update(set api.Params, remove []string) error {
	if err := guest.Each(remove, c.stageRemoval); err != nil {
		return err
	}
	for _, key := range guest.Keys(set) {
		value, err := c.checked(key, set[key])
		if err != nil {
			return err
		}
		c.Pending[key] = value
		delete(c.Deleted, key)
	}
	c.DropIdlePending()
	return c.apply(append(guest.Keys(set), remove...))
}

func (c ct) stageRemoval(key string) error {
	switch {
	case !c.Config.Has(key) && !c.Pending.Has(key):
		return nil
	case guest.Among(key, "memory rootfs ostype"):
		return api.Failf("unable to delete required option '%s'", key)
	case key == "unprivileged":
		return api.Failf("unable to delete read-only option: '%s'", key)
	}
	if c.Deleted[key] = false; guest.Numbered(key, "mp", "unused") {
		return c.CheckProtection("can't remove CT %d drive '%s'", c.ID, key)
	}
	return nil
}

// checked returns a new value as it becomes pending.
func (c ct) checked(key, value string) (string, error) {
	switch {
	case isMount(key):
		return value, guest.First(c.CheckProtection("can't update CT %d drive '%s'", c.ID, key), c.checkContent(guest.ReadDisk(key, value)))
	case key == "hookscript":
		return value, c.CheckHookscript(value)
	case key == "nameserver", key == "searchdomain":
		return strings.Join(api.SplitList(value), " "), nil
	case key == "unprivileged":
		return "", api.Failf("unable to modify read-only option: '%s'", key)
	case key == "tags":
		return c.UniqueTags(value), nil
	case guest.Numbered(key, "net"):
		return value, c.checkNIC(key, value)
	case guest.Numbered(key, "dev"):
		device := guest.ReadProps(value, "path")["path"]
		if device == "" {
			return "", api.FailAt("LXC/Config.pm", 1390, "Path is not defined for passthrough device "+key)
		}
		return value, guest.FailIf(!hostDevice.MatchString(device) && !guest.IsHostDisk(device), "Device %s does not exist", device)
	}
	return value, nil
}

func (c ct) checkContent(d guest.Disk) error {
	if d.IsPath() {
		return nil
	}
	storage, err := c.Storage(d.Storage())
	if err := guest.First(api.VolumeID(d.Volume), err); err != nil {
		return err
	}
	return guest.FailIf(!storage.Holds("rootdir"), "storage '%s' does not allow content type 'rootdir' (Container)", storage.ID)
}

func (c ct) checkNIC(key, value string) error {
	nic, _ := nicKeys.Parse(value)
	if nic.Has("mtu") {
		most, err := c.BridgeMTU(nic)
		if err := guest.First(err, guest.FailIf(nic.Int("mtu") > most, "%s: MTU size '%s' is bigger than bridge MTU '%d'", key, nic["mtu"], most)); err != nil {
			return err
		}
	}
	return guest.FailIf(nic.Bool("host-managed") && nic["ip6"] == "auto" && !nic.Bool("link_down"),
		"%s: SLAAC is not supported for host-managed network configuration.", key)
}

// applyAll applies all that is pending on a stopped container, and saves.
func (c ct) applyAll() error {
	c.Note(c.apply(append(guest.Keys(c.Pending), guest.Keys(c.Deleted)...)))
	return c.Save()
}

// apply carries out the pending changes of the chosen keys, removals first.
func (c ct) apply(chosen []string) error {
	problems, prefix, colon := map[string]string{}, "unable to apply pending change ", " : "
	if c.IsRunning() {
		prefix, colon = "unable to hotplug ", ": "
	}
	attempt := func(key string, change func(string) error, commit func(string)) {
		if !slices.Contains(chosen, key) {
			return
		}
		if err := change(key); err == nil {
			commit(key)
		} else if !errors.Is(err, guest.ErrStaysPending) {
			problems[key] = prefix + key + colon + err.Error() + "\n"
		}
	}
	for _, key := range guest.Keys(c.Deleted) {
		attempt(key, c.remove, c.CommitRemoval)
	}
	for _, key := range guest.Keys(c.Pending) {
		attempt(key, c.set, c.Commit)
	}
	return guest.Problems(problems)
}

func appliesLive(key string) bool {
	return guest.Among(key, "description onboot startup protection hostname hookscript cores tags lock cpulimit cpuunits memory swap") ||
		guest.Numbered(key, "net")
}

func (c ct) remove(key string) error {
	d := guest.ReadDisk(key, c.Config[key])
	switch {
	case guest.IsUnused(key):
		inUse := c.InSnapshot(d.Volume) || guest.Holds(slices.Concat(c.Disks(c.Config), c.Disks(c.Pending)), d.Volume)
		if inUse || !c.Owns(d.Volume) {
			return nil
		}
		return c.Free(d.Volume)
	case c.IsRunning():
		return guest.Pluggable(appliesLive(key))
	case isMount(key):
		return c.detach(d)
	}
	return nil
}

// detach lists a mount point's volume as unused, whoever owns it.
func (c ct) detach(d guest.Disk) error {
	if d.Storage() == "" {
		return nil
	}
	return c.AddUnused(d.Volume)
}

func (c ct) set(key string) error {
	isNew := !c.Config.Has(key)
	adds := isNew && (guest.Numbered(key, "mp") || guest.Numbered(key, "dev") && c.Version >= core.PVE9)
	switch {
	case c.IsRunning() && !appliesLive(key) && !adds:
		return guest.ErrStaysPending
	case guest.Numbered(key, "net"):
		c.Pending[key] = c.completeNIC(c.Pending[key])
		nic := guest.ReadProps(c.Pending[key], "")
		return guest.FailIf(c.IsRunning() && !c.BridgeExists(nic), "bridge '%s' does not exist", nic["bridge"])
	case guest.Numbered(key, "mp"):
		// A new rootfs gets none of this: PVE stores it as it was sent.
		return c.mount(parseMount(key, c.Pending[key]))
	}
	return nil
}

func (c ct) mount(d guest.Disk) (err error) {
	if d.IsNew() {
		if d, err = c.allocate(d); err != nil {
			return err
		}
	} else if volume := c.FindVolume(d.Volume); volume != nil {
		if d.SetSize(volume.Size); c.IsRunning() {
			if err := c.tryMount(volume, "/var/lib/lxc/.pve-staged-mounts/"+d.Key); err != nil {
				return err
			}
		}
	} else if _, err := c.ExistingVolume(d.Volume); c.IsRunning() && !d.IsPath() {
		return err
	}
	c.Pending[d.Key] = d.String()
	return c.detach(c.Disk(d.Key))
}
