package qemu

import (
	"cmp"
	"crypto/rand"
	"crypto/sha256"
	b64 "encoding/base64"
	"regexp"
	"slices"
	"strings"
	"time"

	"terraform.local/pve/proxmox/internal/pvesim/api"
	"terraform.local/pve/proxmox/internal/pvesim/core"
	"terraform.local/pve/proxmox/internal/pvesim/guest"
	"terraform.local/pve/proxmox/internal/pvesim/job"
)

func updateRoutes(rt *core.Router) {
	mayEdit := guest.On("VM.Config.Disk", "VM.Config.CDROM", "VM.Config.CPU", "VM.Config.Memory", "VM.Config.Network",
		"VM.Config.HWType", "VM.Config.Options", "VM.Config.Cloudinit")
	params := optionsOf(rt.Version).With(api.Schema{
		"delete": guest.KeyList, "revert": guest.KeyList, "digest": text.MaxLen(40), "force": flag.Requires("delete"), "skiplock": flag,
	})
	rt.Put(path+"/config", mayEdit, params, refusingNulls(func(v vm, p api.Params) (any, error) { return nil, v.updateNow(p) }))
	rt.Post(path+"/config", mayEdit, params.With(api.Schema{"background_delay": api.Int().Range(1, 30), "import-working-storage": api.Storage()}),
		refusingNulls(vm.updateInTask))
	rt.Put(path+"/unlink", guest.On("VM.Config.Disk"), api.Schema{"idlist": guest.KeyList.Required(), "force": flag},
		unopened(func(v vm, p api.Params) (any, error) {
			p["delete"] = p.Take("idlist")
			return nil, v.updateNow(p)
		}))
}

// refusingNulls fails as PVE does when it tries to store a JSON null.
func refusingNulls(handle func(v vm, p api.Params) (any, error)) core.Handler {
	return func(r *core.Request) (any, error) {
		if i := slices.IndexFunc(r.Nulls, isOption); i >= 0 {
			return nil, api.Failf("unable to parse value of '%s' - got undefined value", r.Nulls[i])
		}
		return unopened(handle)(r)
	}
}

// update is one request to change a VM's configuration.
type update struct {
	vm
	set             api.Params
	delete, revert  []string
	digest          string
	force, skipLock bool
	// touched holds the keys that may be hot-plugged.
	touched map[string]bool
	// order is the boot order as the request has changed it so far.
	order []string
}

func (v vm) updateNow(p api.Params) error {
	u, err := v.newUpdate(p)
	if err != nil {
		return err
	}
	return u.Locked(u.run)
}

func (v vm) updateInTask(p api.Params) (any, error) {
	delay := time.Duration(p.Int("background_delay")) * time.Second
	delete(p, "background_delay")
	u, err := v.newUpdate(p)
	if err == nil && v.Version == core.PVE8 {
		// PVE 8 waits for the flock before it forks.
		err = v.Locked(u.checkConfig)
	}
	if err != nil {
		return nil, err
	}
	task := v.SpawnLocked("qmconfig", func(h *guest.Handle) error {
		u.vm = vm{h}
		return u.run()
	})
	if ended, _ := v.Await(task.Done(), delay); !ended {
		return task.UPID, nil
	}
	return nil, guest.FailIf(task.Err != nil, "failed to update VM %d: %s", v.ID, task.ExitStatus)
}

// newUpdate makes the checks that come before any write.
func (v vm) newUpdate(p api.Params) (*update, error) {
	u := &update{vm: v, set: p, force: p.Bool("force"), skipLock: p.Bool("skiplock"), touched: map[string]bool{}}
	if err := guest.First(v.RootOnly(p, "skiplock"), guest.CheckSSHKeys(guest.Unescape(p["sshkeys"]))); err != nil {
		return nil, err
	}
	u.digest, u.delete, u.revert = p.Take("digest"), api.SplitList(p.Take("delete")), api.SplitList(p.Take("revert"))
	workingStorage := p.Take("import-working-storage")
	delete(p, "force")
	delete(p, "skiplock")
	if len(p)+len(u.delete)+len(u.revert) == 0 {
		return nil, api.Failf("no options specified")
	}
	guest.ClampCPUUnits(p)
	resolveCDROMAlias(p)
	if err := guest.First(u.checkLists(), v.normaliseDrives(p, v.checkReplicable)); err != nil {
		return nil, err
	}
	if v.completeNICs(p); p["vmgenid"] == "1" {
		p["vmgenid"] = guest.NewUUID()
	}
	if err := v.CheckHookscript(p["hookscript"]); p.Has("hookscript") && err != nil {
		return nil, api.BadParamf("hookscript", "%v\n", err)
	}
	err := guest.First(v.checkKeys("", u.delete), v.checkKeys("", guest.Keys(p)), v.checkStorages(p, workingStorage), v.CheckBridges(p), v.Load())
	if err != nil {
		return nil, err
	}
	return u, guest.First(v.checkCustomModel(p, v.Config), u.checkConfig())
}

func (u *update) checkLists() error {
	for _, key := range u.revert {
		if !isOption(key) {
			return api.BadParamf("revert", "unknown option '%s'", key)
		}
		if u.set.Has(key) {
			return api.BadParamf("delete", "you can't use '-%[1]s' and -revert %[1]s' at the same time", key)
		}
	}
	for i, key := range u.delete {
		if key == "cdrom" {
			key, u.delete[i] = "ide2", "ide2"
		}
		switch {
		case u.set.Has(key):
			return api.BadParamf("delete", "you can't use '-%[1]s' and -delete %[1]s' at the same time", key)
		case slices.Contains(u.revert, key):
			return api.BadParamf("revert", "you can't use '-delete %[1]s' and -revert %[1]s' at the same time", key)
		case !isOption(key):
			return api.BadParamf("delete", "unknown option '%s'", key)
		}
	}
	return nil
}

func (v vm) checkReplicable(d guest.Disk) error {
	if job.CheckNotReplicated(v.Cluster, v.ID) == nil || d.IsCDROM() || asksForCloudInit(d) || !d.Options.BoolOr("replicate", true) {
		return nil
	}
	if d.Storage() == "" {
		return api.Failf("cannot add non-managed/pass-through volume to a replicated VM")
	}
	storage, err := v.Storage(d.Storage())
	if err != nil {
		return err
	}
	return guest.FailIf(storage.Type != "zfspool" && !storage.Shared(), "cannot add non-replicatable volume to a replicated VM")
}

// dropsSuspension reports whether the request throws away the memory of a hibernated VM.
func (u *update) dropsSuspension() bool {
	return u.Config["lock"] == "suspended" && slices.Contains(u.delete, "vmstate")
}

func (u *update) checkConfig() error {
	if u.digest != "" && u.digest != u.Digest() {
		return api.Failf("checksum mismatch (file change by other user?)")
	}
	if err := u.CheckLock(); err != nil && !u.skipLock && !u.dropsSuspension() {
		return err
	}
	for _, key := range u.revert {
		if u.Config.Has(key) {
			u.set[key] = u.Config[key]
		}
	}
	if !u.set.Has("memory") && !u.set.Has("balloon") {
		return nil
	}
	balloon := u.set.IntOr("balloon", cmp.Or(u.Pending.Int("balloon"), u.Config.Int("balloon")))
	memory := memoryMiB(cmp.Or(u.set["memory"], u.Pending["memory"], u.Config["memory"]))
	return guest.FailIf(balloon > memory, "balloon value too large (must be smaller than assigned memory)")
}

// run saves after each key, so a failure leaves the earlier ones pending.
func (u *update) run() error {
	if err := u.checkConfig(); err != nil {
		return err
	}
	for _, key := range u.revert {
		if !u.Config.Has(key) && u.Pending.Has(key) {
			u.delete = append(u.delete, key)
		}
	}
	if u.dropsSuspension() {
		u.delete = append(u.delete, "lock", "runningmachine", "runningcpu", "running-nets-host-mtu")
	}
	u.Logf("update VM %d: %s", u.ID, strings.Join(slices.Concat(u.delete, guest.Keys(u.set)), " "))
	u.order = bootOrder(u.Config["boot"])
	saving := func(change func(key string) error) func(string) error {
		return func(key string) error { return guest.Steps(func() error { return change(key) }, u.Save) }
	}
	if err := guest.Each(u.delete, saving(u.remove)); err != nil {
		return err
	}
	if err := guest.Each(guest.Keys(u.set), saving(u.stage)); err != nil {
		return err
	}
	u.DropIdlePending()
	if err := u.Save(); err != nil || !u.HasPending() {
		return err
	}
	if u.IsRunning() {
		return u.hotplug(u.touched)
	}
	return u.applyPending()
}

func (u *update) setOrder(order []string) {
	u.order, u.Pending["boot"], u.touched["boot"] = order, printBootOrder(order), true
}

func (u *update) remove(key string) error {
	if !u.Config.Has(key) && !u.Pending.Has(key) {
		u.Logf("cannot delete '%s' - not set in current configuration!", key)
		return nil
	}
	value, wasPending := u.Config.Or(key, u.Pending[key]), u.Pending.Has(key)
	delete(u.Pending, key)
	if u.touched[key] = true; slices.Contains(u.order, key) {
		u.setOrder(slices.DeleteFunc(u.order, func(device string) bool { return device == key }))
	}
	var err error
	switch d := guest.ReadDisk(key, value); {
	case guest.IsUnused(key), key == "vmstate":
		noun := map[bool]string{true: "unused disk", false: key}[guest.IsUnused(key)]
		if err := guest.First(u.CheckProtection("can't remove %s '%s'", noun, d.Volume), u.Need("VM.Config.Disk")); err != nil {
			return err
		}
		delete(u.Config, key)
		return u.deallocate(d)
	case key == "tags":
		delete(u.Config, key)
		return u.CheckTags(value, "")
	case isDrive(key):
		if err = guest.First(u.CheckProtection("can't remove drive '%s'", key), u.checkDrive(d)); err == nil && wasPending {
			err = u.detach(d)
		}
	case guest.Numbered(key, "net"):
		err = u.CheckBridge(u.Config[key])
	default:
		err = u.checkDevice("", key, value, "delete")
	}
	u.Deleted[key] = u.force
	return err
}

var cryptHash = regexp.MustCompile(`^\$([156]|2[ay])(\$.+){2}`)

// hashPassword imitates the look of crypt's SHA-256 hash, with a new salt each time.
func hashPassword(password string) string {
	salt := rand.Text()[:8]
	sum := sha256.Sum256([]byte(salt + password))
	return "$5$" + salt + "$" + strings.ReplaceAll(b64.RawStdEncoding.EncodeToString(sum[:]), "+", ".")
}

// stage writes one new value to the pending section.
func (u *update) stage(key string) (err error) {
	value := u.set[key]
	if u.touched[key] = true; u.Pending.Has(key) && u.Pending[key] == value {
		return nil
	}
	delete(u.Deleted, key)
	switch {
	case isDrive(key):
		return u.stageDrive(guest.ReadDisk(key, value))
	case key == "cipassword":
		if !isWindows(u.Config["ostype"]) && !cryptHash.MatchString(value) {
			value = hashPassword(value)
		}
		u.Config[key] = value
		return nil
	case key == "tags":
		value, err = u.UniqueTags(value), u.CheckTags(u.Config[key], value)
	case key == "vga":
		err = checkDisplay(value)
	case key == "machine":
		err = checkMachine(value)
	case key == "boot":
		value, err = u.checkedBoot(value)
	case key == "ostype" && !u.set.Has("machine") && !u.Pending.Has("machine") && !u.touched["machine"]:
		if machine, err := u.pinnedMachine(value); err == nil && machine != "" {
			u.Pending["machine"] = machine
		}
	case guest.Numbered(key, "net"):
		err = u.CheckBridge(u.Config[key])
	default:
		err = guest.First(u.checkDevice("", key, u.Config.Or(key, value), "modify"), u.checkDevice("", key, value, "modify"))
	}
	u.Pending[key] = value
	return err
}

func (u *update) checkedBoot(value string) (string, error) {
	order := bootOrder(value)
	if len(order) == 0 {
		return value, nil
	}
	if u.Config.Has("bootdisk") {
		u.Deleted["bootdisk"] = false
	}
	return printBootOrder(order), guest.Each(order, func(key string) error {
		exists := u.Config.Has(key) || u.Pending.Has(key) || u.set.Has(key)
		return guest.FailIf(!exists || slices.Contains(u.delete, key), "invalid bootorder: device '%s' does not exist'", key)
	})
}

func (u *update) stageDrive(d guest.Disk) error {
	if old := u.Disk(d.Key); u.Config.Has(d.Key) {
		changesTPM := old.Volume == d.Volume && old.Options.Or("version", "v1.2") != d.Options.Or("version", "v1.2")
		if err := guest.First(u.checkDrive(old), guest.FailIf(changesTPM, "cannot change TPM state version after creation")); err != nil {
			return err
		}
	}
	if err := u.checkDrive(d); err != nil {
		return err
	}
	if u.Pending.Has(d.Key) {
		if err := u.detach(guest.ReadDisk(d.Key, u.Pending[d.Key])); err != nil {
			return err
		}
	}
	d, err := (&allocation{vm: u.vm}).provide(d)
	if err != nil {
		return err
	}
	u.Pending[d.Key] = d.String()
	if d.IsMedium() && len(u.order) > 0 && !slices.Contains(u.order, d.Key) {
		u.setOrder(append(u.order, d.Key))
	}
	return nil
}

// applyPending applies all that is pending on a stopped VM, and saves. It reports the keys that failed.
func (v vm) applyPending() error {
	problems, newCloudInit := map[string]string{}, false
	succeeded := func(key string, err error) bool {
		if err != nil {
			problems[key] = "unable to apply pending change " + key + " : " + err.Error() + "\n"
		}
		return err == nil
	}
	for _, key := range guest.Keys(v.Deleted) {
		if !isDrive(key) || !v.Config.Has(key) || succeeded(key, v.removeDrive(key)) {
			v.CommitRemoval(key)
		}
	}
	v.DropIdlePending()
	v.enrollCertificates()
	for _, key := range guest.Keys(v.Pending) {
		if isDrive(key) && v.Config.Has(key) && !succeeded(key, v.detach(v.Disk(key))) {
			continue
		}
		v.Commit(key)
		newCloudInit = newCloudInit || isDrive(key) && v.Disk(key).IsCloudInit()
	}
	if err := v.Save(); err != nil {
		return err
	}
	if newCloudInit {
		if err := v.buildCloudInit(); err != nil {
			return err
		}
	}
	return guest.Problems(problems)
}
