package qemu

import (
	"fmt"
	"slices"
	"strings"

	"terraform.local/pve/proxmox/internal/pvesim/api"
	"terraform.local/pve/proxmox/internal/pvesim/core"
	"terraform.local/pve/proxmox/internal/pvesim/guest"
)

const hiddenPassword = "**********"

func cloudInitRoutes(rt *core.Router) {
	audit := guest.On("VM.Audit")
	rt.Get(path+"/cloudinit", audit, nil, opened(vm.cloudInitChanges))
	rt.Put(path+"/cloudinit", guest.On("VM.Config.Cloudinit"), nil, unopened(func(v vm, _ api.Params) (any, error) {
		return nil, v.Locked(func() error { return guest.Steps(v.CheckLock, v.buildCloudInit) })
	}))
	rt.Get(path+"/cloudinit/dump", audit, api.Schema{"type": choice("user network meta").Required()}, opened(func(v vm, p api.Params) (any, error) {
		switch p["type"] {
		case "network":
			return v.networkData(), nil
		case "meta":
			return v.metaData(v.userData(), v.networkData()), nil
		}
		if v.Config.Has("cipassword") && v.Need("VM.Config.Cloudinit") != nil {
			v.Config["cipassword"] = hiddenPassword
		}
		return v.userData(), nil
	}))
}

// noteCloudInitChange remembers the value that the image holds, before a running VM's key takes its value from next.
func (v vm) noteCloudInitChange(key string, next api.Params) {
	if !isCloudInitKey(key) && key != "name" && !guest.Numbered(key, "net") {
		return
	}
	added := api.SplitList(v.CloudInit.Take("added"))
	isAdded := slices.Contains(added, key)
	switch {
	case v.CloudInit.Has(key):
		if next.Has(key) && next[key] == v.CloudInit[key] {
			delete(v.CloudInit, key)
		}
	case isAdded && !next.Has(key):
		added = slices.DeleteFunc(added, func(other string) bool { return other == key })
	case isAdded:
	case v.Config.Has(key):
		v.CloudInit[key] = v.Config[key]
	case next.Has(key):
		added = append(added, key)
	}
	if slices.Sort(added); len(added) > 0 {
		v.CloudInit["added"] = strings.Join(added, ",")
	}
	if v.cloudInitSlot(v.Config, "") == "" {
		clear(v.CloudInit)
	}
}

func (v vm) cloudInitChanges(api.Params) (any, error) {
	if v.Config.Has("cipassword") {
		v.Config["cipassword"] = hiddenPassword
	}
	current := func(key string) any { return options()[key].JSON(v.Config[key]) }
	rows, added := []api.Object{}, v.CloudInit.Take("added")
	for _, key := range api.SplitList(added) {
		rows = append(rows, api.Object{"key": key, "pending": current(key)})
	}
	for key := range strings.FieldsSeq(cloudInitKeys) {
		switch {
		case !v.Config.Bool(key), strings.Contains(added, key):
		case v.CloudInit.Bool(key) && key != "cipassword":
			rows = append(rows, api.Object{"key": key, "value": v.CloudInit[key], "pending": current(key)})
		default:
			rows = append(rows, api.Object{"key": key, "value": current(key)})
		}
	}
	for key := range v.CloudInit {
		if !v.Config.Bool(key) {
			rows = append(rows, api.Object{"key": key, "delete": 1})
		}
	}
	return rows, nil
}

// buildCloudInit writes the image anew, if the VM has a drive for it, and saves.
func (v vm) buildCloudInit() error {
	if err := guest.Each(v.Disks(v.Config), v.writeCloudInit); err != nil {
		return err
	}
	clear(v.CloudInit)
	return v.Save()
}

// writeCloudInit overwrites any volume whose name holds vm-N-cloudinit, even an ISO image, and makes it if it is missing.
func (v vm) writeCloudInit(d guest.Disk) error {
	if d.Storage() == "" || !strings.Contains(d.Volume, fmt.Sprintf("vm-%d-cloudinit", v.ID)) {
		return nil
	}
	seed, err := v.seed()
	if err != nil {
		return err
	}
	name, err := v.ParseVolume(d.Volume)
	if err != nil {
		return err
	}
	v.Logf("generating cloud-init ISO")
	v.Life().Seed = seed
	switch {
	case name.Content != "images":
		_, err = v.PutFile(d.Volume, core.SmallFile([]byte(seed["user-data"])))
	case v.FindVolume(d.Volume) == nil:
		_, err = v.Allocate(cloudInitDisk(name.Storage, v.ID, name.Format))
	}
	return err
}

// seed returns the image's files. A snippet replaces the generated file.
func (v vm) seed() (map[string]string, error) {
	files := api.Params{"user": v.userData(), "network": v.networkData()}
	custom := guest.ReadProps(v.Config["cicustom"], "")
	for _, part := range guest.Keys(custom) {
		name, err := v.ParseVolume(custom[part])
		if err := guest.First(err, guest.FailIf(name.Content != "snippets", "%s is not in the snippets directory", custom[part])); err != nil {
			return nil, err
		}
		snippet, err := v.ExistingVolume(name.ID)
		if err != nil {
			return nil, err
		}
		if snippet.Size > api.MiB {
			return nil, api.Failf("file '%s' too long - aborting", name.Path())
		}
		files[part] = string(snippet.File.Data)
	}
	return map[string]string{
		"user-data": files["user"], "network-config": files["network"], "vendor-data": files["vendor"],
		"meta-data": files.Or("meta", v.metaData(files["user"], files["network"])),
	}, nil
}
