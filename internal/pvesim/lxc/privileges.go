package lxc

import (
	"maps"

	"terraform.local/pve/proxmox/internal/pvesim/api"
	"terraform.local/pve/proxmox/internal/pvesim/guest"
)

// checkKeys fails unless the caller may give the keys their values in set. A key that set lacks is being removed.
func (c ct) checkKeys(pool string, keys []string, set api.Params) error {
	if c.IsRoot() {
		return nil
	}
	need := func(privilege string) error { return c.CheckGuest(c.ID, pool, privilege) }
	return guest.Each(keys, func(key string) error {
		switch {
		case guest.Among(key, "cores cpuunits cpulimit"):
			return need("VM.Config.CPU")
		case guest.Among(key, "memory swap"):
			return need("VM.Config.Memory")
		case guest.Among(key, "nameserver searchdomain hostname"):
			return need("VM.Config.Network")
		case isMount(key):
			return guest.First(need("VM.Config.Disk"), c.checkMount(guest.ReadDisk(key, set[key])))
		case guest.Numbered(key, "net"):
			return guest.First(need("VM.Config.Network"), c.CheckBridge(c.Config[key]), c.CheckBridge(set[key]))
		case guest.Numbered(key, "dev"):
			return onlyRoot("configuring device passthrough")
		case key == "hookscript":
			return onlyRoot("changing the hookscript")
		case key == "features":
			return c.checkFeatures(set[key], need("VM.Allocate"))
		case key == "tags":
			return c.CheckTags(c.Config[key], set[key])
		}
		return need("VM.Config.Options")
	})
}

func onlyRoot(action string) error { return api.Forbidden(action + " is only allowed for root@pam") }

func (c ct) checkMount(d guest.Disk) error {
	switch {
	case d.Volume == "":
		return nil
	case d.IsPath():
		return onlyRoot("mount point type " + mountType(d))
	case d.IsNew():
		return c.NeedSpace(d.Storage())
	}
	return c.CheckVolumeAccess(c.ID, d.Volume, "rootdir")
}

// checkFeatures compares as text, so even keyctl=0 is a change.
func (c ct) checkFeatures(value string, mayNest error) error {
	if !c.Config.Bool("unprivileged") {
		return onlyRoot("changing feature flags for privileged container")
	}
	old, _ := featureKeys.Parse(c.Config["features"])
	wanted, _ := featureKeys.Parse(value)
	nestingChanges := old.Take("nesting") != wanted.Take("nesting")
	switch {
	case !maps.Equal(old, wanted):
		return onlyRoot("changing feature flags (except nesting)")
	case nestingChanges:
		return mayNest
	}
	return nil
}
