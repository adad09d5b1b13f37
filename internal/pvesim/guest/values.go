package guest

import (
	"crypto/rand"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/crypto/ssh"

	"terraform.local/pve/proxmox/internal/pvesim/api"
	"terraform.local/pve/proxmox/internal/pvesim/core"
)

// The parameters that VMs and containers declare alike.
var (
	SnapshotName = api.String().Format(api.ConfigID).MaxLen(40)
	KeyList      = api.String().List(api.ConfigID)
	// CommonOptions are the keys of both kinds of configuration.
	CommonOptions = api.Schema{
		"description": api.String().MaxLen(8192), "hookscript": api.String().Format(api.VolumeID), "onboot": api.Bool(),
		"protection": api.Bool(), "startup": api.String().Format(api.StartupOrder), "tags": api.String().List(api.Tag), "template": api.Bool(),
	}
	CloneParams = api.Schema{
		"newid": api.VMID().Required(), "description": api.String(), "pool": api.Pool(), "snapname": SnapshotName,
		"storage": api.Storage(), "full": api.Bool(), "target": api.Node(),
	}
	// MayClone is the declared permission of a clone.
	MayClone = core.All(On("VM.Clone"), core.Either(core.Need("/vms/{newid}", "VM.Allocate"), core.Given("pool", core.Need("/pool/{pool}", "VM.Allocate"))))
)

// Repeat declares a family of numbered keys.
func Repeat(family string, count int, prop api.Prop) api.Schema {
	schema := make(api.Schema, count)
	for _, key := range Series(family, count) {
		schema[key] = prop
	}
	return schema
}

// Choice declares an enumeration from its space-separated values.
func Choice(values string) api.Prop { return api.Enum(strings.Fields(values)...) }

// Among reports whether word is one of the space-separated words.
func Among(word, words string) bool { return slices.Contains(strings.Fields(words), word) }

// NewUUID makes up a UUID.
func NewUUID() string {
	var b [16]byte
	_, _ = rand.Read(b[:])
	b[6], b[8] = b[6]&0x0f|0x40, b[8]&0x3f|0x80
	return fmt.Sprintf("%x-%x-%x-%x-%x", b[:4], b[4:6], b[6:8], b[8:10], b[10:])
}

// NewMAC makes up a MAC address with the datacenter's prefix.
func (h *Handle) NewMAC() string {
	var b [6]byte
	_, _ = rand.Read(b[:])
	prefix := strings.ToUpper(h.Datacenter.Or("mac_prefix", "BC:24:11"))
	return prefix + strings.ReplaceAll(fmt.Sprintf("% X", b), " ", ":")[len(prefix):]
}

// ClampCPUUnits keeps the parameter cpuunits inside what cgroup v2 takes.
func ClampCPUUnits(p api.Params) {
	if p.Has("cpuunits") {
		p["cpuunits"] = strconv.Itoa(min(max(p.Int("cpuunits"), 1), 10000))
	}
}

// CheckSSHKeys fails unless each line is a public key or blank.
func CheckSSHKeys(keys string) error {
	for line := range strings.Lines(keys) {
		if line = strings.TrimSpace(line); line == "" {
			continue
		}
		if _, _, _, _, err := ssh.ParseAuthorizedKey([]byte(line)); err != nil {
			return api.Failf("SSH public key validation error")
		}
	}
	return nil
}

// CheckHookscript fails unless the volume is an executable snippet. A snippet counts as executable if it starts with #!.
func (h *Handle) CheckHookscript(volume string) error {
	name, err := h.ParseVolume(volume)
	if err != nil {
		return err
	}
	script := h.FindVolume(volume)
	return First(
		FailIf(name.Content != "snippets", "'%s' is not in the snippets directory", volume),
		FailIf(script == nil, "script '%s' does not exist", volume),
		FailIf(script != nil && script.File != nil && !strings.HasPrefix(string(script.File.Data), "#!"), "script '%s' is not executable", volume),
	)
}

// RunPreStartHook fails if the guest's hook script cannot run.
func (h *Handle) RunPreStartHook() error {
	if !h.Config.Has("hookscript") {
		return nil
	}
	if err := h.CheckHookscript(h.Config["hookscript"]); err != nil {
		return api.Failf("hookscript error for %d on pre-start: %v", h.ID, err)
	}
	return nil
}

// UniqueTags normalises tags by the datacenter's tag style.
func (h *Handle) UniqueTags(text string) string {
	style := ReadProps(h.Datacenter["tag-style"], "")
	if keepCase, _ := api.ParseBool(style["case-sensitive"]); !keepCase {
		text = strings.ToLower(text)
	}
	var tags []string
	for _, tag := range api.SplitList(text) {
		if !slices.Contains(tags, tag) {
			tags = append(tags, tag)
		}
	}
	if style["ordering"] != "config" {
		slices.Sort(tags)
	}
	return strings.Join(tags, ";")
}

// CheckTags fails unless the caller may add and remove the tags that differ. A pool's rights do not count.
func (h *Handle) CheckTags(before, after string) error {
	if err := h.Need("VM.Config.Options"); err != nil || h.Can("/", "Sys.Modify") {
		return err
	}
	old, wanted := api.SplitList(before), api.SplitList(after)
	for _, tag := range slices.Concat(old, wanted) {
		if slices.Contains(old, tag) != slices.Contains(wanted, tag) && !h.mayUseTag(tag) {
			return api.Forbidden("/, Sys.Modify for modifying tag '" + tag + "'")
		}
	}
	return nil
}

func (h *Handle) mayUseTag(tag string) bool {
	policy := ReadProps(h.Datacenter["user-tag-access"], "")
	mode := policy.Or("user-allow", "free")
	if mode == "none" || slices.Contains(h.Datacenter.List("registered-tags"), tag) {
		return false
	}
	inUse := func(g *core.Guest) bool {
		return slices.Contains(g.Config.List("tags"), tag) && h.Can(core.GuestPath(g.ID), "VM.Audit")
	}
	return mode == "free" || slices.Contains(policy.List("user-allow-list"), tag) || mode == "existing" && slices.ContainsFunc(h.SortedGuests(), inUse)
}

// CheckBridges fails unless the caller may use the bridges and VLANs of a section's NICs.
func (h *Handle) CheckBridges(section api.Params) error {
	return Each(KeysOf(section, "net"), func(key string) error { return h.CheckBridge(section[key]) })
}

// CheckBridge is CheckBridges for one NIC.
func (h *Handle) CheckBridge(value string) error {
	nic := ReadProps(value, "model")
	if !nic.Has("bridge") || h.IsRoot() {
		return nil
	}
	zone, _ := h.Hooks.Bridge(h.Node, nic["bridge"])
	path := "/sdn/zones/" + zone + "/" + nic["bridge"]
	vlans := append(nic.List("tag"), nic.List("trunks")...)
	if len(vlans) == 0 {
		return h.Check(path, "SDN.Use")
	}
	return Each(vlans, func(span string) error {
		from, to, _ := strings.Cut(span, "-")
		bounds := api.Params{"from": from, "to": to}
		for vlan := bounds.Int("from"); vlan <= min(bounds.IntOr("to", bounds.Int("from")), 4094); vlan++ {
			if err := h.Check(path+"/"+strconv.Itoa(vlan), "SDN.Use"); err != nil {
				return err
			}
		}
		return nil
	})
}

// BridgeExists reports whether a NIC could be plugged in on this node. One without a bridge can.
func (h *Handle) BridgeExists(nic api.Params) bool {
	_, exists := h.Hooks.Bridge(h.Node, nic["bridge"])
	return exists || !nic.Has("bridge")
}

// BridgeMTU is the MTU of a NIC's bridge.
func (h *Handle) BridgeMTU(nic api.Params) (int, error) {
	return h.Hooks.BridgeMTU(h.Node, nic["bridge"]), FailIf(!h.BridgeExists(nic), "bridge '%s' does not exist", nic["bridge"])
}

// CheckMayCreate fails unless the caller may allocate the id, or a guest in the pool.
func (h *Handle) CheckMayCreate(pool string) error {
	if h.CheckGuest(h.ID, pool, "VM.Allocate") != nil {
		return api.Forbidden("")
	}
	return nil
}

// CheckPoolParam fails if the request names a pool that does not exist.
func (h *Handle) CheckPoolParam(p api.Params) error {
	if !p.Has("pool") {
		return nil
	}
	return h.CheckPool(p["pool"])
}

// CloneTarget returns the other node that a clone is for, or "".
func (h *Handle) CloneTarget(p api.Params) string {
	if p["target"] == h.Node || p["target"] == "localhost" {
		return ""
	}
	return p["target"]
}

// CheckCloneTarget checks the pool, node and storage of a clone.
func (h *Handle) CheckCloneTarget(p api.Params) error {
	target := h.CloneTarget(p)
	if err := h.CheckPoolParam(p); err != nil {
		return err
	}
	if err := h.CheckNode(target); target != "" && err != nil {
		return err
	}
	if p.Has("storage") {
		storage, err := h.ActiveStorage(p["storage"])
		if err != nil {
			return err
		}
		if h.Kind.Type() == core.QEMU && !storage.Holds("images") {
			return NoImages(storage.ID)
		}
		if target != "" {
			_, err := h.On(target).ActiveStorage(storage.ID)
			if err := First(err, FailIf(!storage.Shared(), "can't clone to non-shared storage '%s'", storage.ID)); err != nil {
				return err
			}
		}
	}
	return h.CheckQuorum()
}

// NoImages is the refusal of a storage that does not take VM disks.
func NoImages(storage string) error {
	return api.BadParamf("storage", "storage '%s' does not support vm images", storage)
}

// Older returns options without what a later release added: keys, and for each family of keys some sub-keys.
func Older(options api.Schema, keys string, subKeys map[string]string) api.Schema {
	older := api.Schema{}
	for key, prop := range options {
		if added := subKeys[Family(key)]; added != "" {
			prop = prop.Without(strings.Fields(added)...)
		}
		if !Among(key, keys) {
			older[key] = prop
		}
	}
	return older
}
