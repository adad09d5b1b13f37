package qemu

import (
	"cmp"
	"strconv"
	"time"

	"terraform.local/pve/proxmox/internal/pvesim/api"
	"terraform.local/pve/proxmox/internal/pvesim/core"
	"terraform.local/pve/proxmox/internal/pvesim/guest"
)

func cloneRoutes(rt *core.Router) {
	params := guest.CloneParams.With(api.Schema{"name": text.Format(api.DNSName), "format": imageFormat, "bwlimit": api.Int().Min(0)})
	rt.Post(path+"/clone", guest.MayClone, params, unopened(func(v vm, p api.Params) (any, error) {
		if v.Load() != nil {
			return nil, v.NotOnNode()
		}
		running := v.IsRunning()
		if _, err := v.planClone(p, running); err != nil {
			return nil, err
		}
		return v.Spawn("qmclone", func(h *guest.Handle) error {
			clone := vm{h.Other(p.Int("newid"))}
			// Clones of a stopped VM share its lock.
			return h.Flocked(core.LockMode(!running), time.Second, func() error {
				return clone.Flocked(core.Exclusive, time.Second, func() error { return vm{h}.clone(clone, p, running) })
			})
		}).UPID, nil
	}))
}

// clonePlan is what a clone will be made of.
type clonePlan struct {
	config api.Params
	drives []guest.Disk
	full   bool
}

func (c clonePlan) copies(d guest.Disk) bool {
	return c.full || d.IsCloudInit() || d.Key == "tpmstate0"
}

func (v vm) planClone(p api.Params, running bool) (plan clonePlan, err error) {
	if err := guest.First(v.CheckCloneTarget(p), v.LoadUnlocked(), guest.FailIf(running != v.IsRunning(), "unexpected state change")); err != nil {
		return plan, err
	}
	source, err := v.Section(p["snapname"])
	plan = clonePlan{config: api.Params{"lock": "clone"}, full: p.BoolOr("full", !v.IsTemplate())}
	shared, forbidden := v.checkCloneStorages(source, p["storage"])
	existing, target := v.Guests[p.Int("newid")], v.CloneTarget(p)
	if err := guest.First(err,
		guest.FailIf(p.Has("storage") && !plan.full, "parameter 'storage' not allowed for linked clones"),
		guest.FailIf(p.Has("format") && !plan.full, "parameter 'format' not allowed for linked clones"),
		forbidden, guest.Each(guest.Keys(source), func(key string) error { return v.checkMapping(key, source[key]) }), v.CheckBridges(source),
		guest.FailIf(target != "" && !shared, "can't clone VM to node '%s' (VM uses local storage)", target),
		guest.FailIf(existing != nil && existing.Node == v.Node && existing.Type == core.QEMU, "unable to create VM %s: config file already exists", p["newid"]),
		guest.FailIf(plan.full && running && !p.Has("snapname") && source.Has("tpmstate0"), "cannot clone TPM state while VM is running"),
	); err != nil {
		return plan, err
	}
	for _, key := range guest.Keys(source) {
		switch d := guest.ReadDisk(key, source[key]); {
		case guest.IsUnused(key), guest.Among(key, "template parent snaptime snapstate "+guest.RunKeys):
		case guest.Numbered(key, "net"):
			nic := readNIC(source[key])
			nic["macaddr"] = v.NewMAC()
			plan.config[key] = nicKeys.Print(nic)
		case isDrive(key) && !d.IsMedium():
			plan.drives = append(plan.drives, d)
		default:
			plan.config[key] = source[key]
		}
	}
	return plan, guest.Each(plan.drives, func(d guest.Disk) error {
		manner, feature, of := "Linked", core.FeatureClone, ""
		if plan.copies(d) {
			manner, feature = "Full", core.FeatureCopy
		}
		if p.Has("snapname") {
			of = " a snapshot of"
		}
		return guest.FailIf(!v.Supports(d.Volume, feature, p["snapname"]), "%s clone feature is not supported for%s '%s' (%s)", manner, of, d.Volume, d.Key)
	})
}

// checkCloneStorages checks the caller's rights, and reports whether every drive is on shared storage.
func (v vm) checkCloneStorages(source api.Params, target string) (shared bool, err error) {
	shared = true
	err = guest.Each(v.Disks(source), func(d guest.Disk) error {
		if d.Volume == "none" || d.Volume == "cdrom" {
			return v.checkVolume(d)
		}
		name, err := v.ParseVolume(d.Volume)
		if shared = shared && err == nil && name.Storage.Shared(); err != nil || d.IsCDROM() {
			return err
		}
		return v.NeedSpace(cmp.Or(target, d.Storage()))
	})
	if err == nil && source.Has("vmstatestorage") {
		err = v.NeedSpace(source["vmstatestorage"])
	}
	return shared, err
}

func (v vm) clone(clone vm, p api.Params, running bool) error {
	plan, err := v.planClone(p, running)
	if err != nil {
		return err
	}
	v.Logf("creating a clone of VM %d with ID %d", v.ID, clone.ID)
	if v.Guests[clone.ID] != nil {
		return api.Failf("close (rename) atomic file '/etc/pve/nodes/%s/qemu-server/%d.conf' failed: File exists", v.Node, clone.ID)
	}
	config := plan.config
	smbios, _ := smbiosKeys.Parse(config["smbios1"])
	if smbios == nil {
		smbios = api.Params{}
	}
	smbios["uuid"] = guest.NewUUID()
	if config["smbios1"] = smbiosKeys.Print(smbios); config.Bool("vmgenid") {
		config["vmgenid"] = guest.NewUUID()
	}
	config["name"] = p.Or("name", "Copy-of-VM-"+config.Or("name", strconv.Itoa(v.ID)))
	config["description"] = cmp.Or(p["description"], config["description"])

	clone.File = guest.NewFile(api.Params{"lock": "clone", "description": " qmclone temporary file"})
	if err := clone.Register(); err != nil {
		return err
	}
	v.GuestCloned(v.Entry, clone.Entry)
	disks := &allocation{vm: v}
	if err := disks.fillClone(clone, plan, p); err != nil {
		v.FreeAll(disks.made)
		clone.Abandon()
		return api.Failf("clone failed: %v", err)
	}
	return nil
}

func (a *allocation) fillClone(clone vm, plan clonePlan, p api.Params) error {
	clone.Config = plan.config
	for _, d := range plan.drives {
		copied, err := a.copyDrive(d, copyRequest{
			owner: clone.ID, storage: p["storage"], format: p["format"], snapshot: p["snapname"], linked: !plan.copies(d), limit: a.BandwidthLimit("clone", p),
		})
		if err != nil {
			return err
		}
		clone.Put(copied)
		if err := clone.Save(); err != nil {
			return err
		}
	}
	delete(clone.Config, "lock")
	if err := clone.Save(); err != nil {
		return err
	}
	clone.Entry.Node = cmp.Or(a.CloneTarget(p), a.Node)
	return a.JoinPool(clone.ID, p["pool"])
}
