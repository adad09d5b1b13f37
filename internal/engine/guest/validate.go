package guest

import (
	"regexp"
	"slices"
	"strings"

	"terraform.local/pve/proxmox/internal/contract"
	"terraform.local/pve/proxmox/internal/option"
)

var extraKey = regexp.MustCompile(`^[a-zA-Z][a-zA-Z0-9_-]*$`)

// requestParams steer a request rather than configure the guest, or hold a secret.
var requestParams = strings.Fields(`archive background_delay bootdisk bwlimit cdrom cipassword delete digest force ha-managed
	import-working-storage live-restore lock node ostemplate password pool restore revert skiplock smp ssh-public-keys start storage unique vmid`)

// validate finds the mistakes that show in a configuration alone.
func validate(kind Kind, want option.Value) contract.Problems {
	traits := kind.Traits()
	problems := contract.Validate(traits.Rows, want)
	if len(problems) > 0 {
		return problems
	}
	if want.Get(KeyTemplate).Bool() && want.Get("running").Bool() {
		problems.AddInvalid(option.Path{"running"}, "cannot be true for a template; remove it")
	}
	clone := want.Get("clone")
	if clone.IsSet() && clone.Get("vm_id").IsNull() && clone.Get("name").IsNull() {
		problems.AddInvalid(option.Path{"clone"}, "needs vm_id or name")
	}
	if clone.Get("full").Text() == "0" && clone.Get("storage").IsSet() {
		problems.AddInvalid(option.Path{"clone", "storage"}, "cannot be set for a linked clone, which stays on its template's storage; remove it, or set full = true")
	}
	if restore := want.Get("restore"); restore.IsSet() && !restore.Get("archive").IsUnknown() && archiveOf(want) == "" {
		problems.AddInvalid(archivePath, "is missing; name the backup to restore. If it comes from proxmox_backups, no backup matches")
	}
	validateSlots(&problems, traits, want)
	validateMoves(&problems, traits, want)
	for _, key := range want.Get("extra_config").Names() {
		switch path := (option.Path{"extra_config", key}); {
		case !extraKey.MatchString(key):
			problems.AddInvalid(path, "is not the name of a Proxmox key")
		case traits.layout.byKey[key] != nil || traits.layout.candidates(key) != nil:
			problems.AddInvalid(path, "has an attribute of its own; write that instead")
		case slices.Contains(requestParams, key) || option.Bus(key) == "unused":
			problems.AddInvalid(path, "is not an option that can be set this way; remove it")
		case strings.TrimSpace(want.Get(path...).Text()) != want.Get(path...).Text():
			problems.AddInvalid(path, "starts or ends with a space or a line break, which Proxmox drops; use trimspace()")
		}
	}
	return append(problems, kind.Validate(want)...)
}

func validateSlots(problems *contract.Problems, traits *Traits, want option.Value) {
	taken := map[string]option.Path{}
	for _, device := range traits.layout.named(want) {
		if other, twice := taken[device.Key]; twice {
			problems.AddInvalid(device.Path, "is in the same slot as %s; move one of them", other)
		}
		taken[device.Key] = device.Path
	}
	for _, key := range want.Get("absent_devices").Texts() {
		switch path, named := taken[key]; {
		case named:
			problems.AddInvalid(option.Path{"absent_devices"}, "lists %s, which %s fills; remove one of them", key, path)
		case traits.layout.candidates(key) == nil || key == KeyRootDisk:
			problems.AddInvalid(option.Path{"absent_devices"}, "lists %q, which is not a slot that can be emptied; use names such as \"net1\"", key)
		}
	}
}

func validateMoves(problems *contract.Problems, traits *Traits, want option.Value) {
	disks, row := want.Get(traits.DiskMap), traits.Rows.Find(traits.DiskMap)
	claimed := map[string]string{}
	for _, slot := range disks.Names() {
		for _, attribute := range []string{"moved_from", "volume"} {
			source, path := disks.Get(slot, attribute).Text(), option.Path{traits.DiskMap, slot, attribute}
			switch other := claimed[source]; {
			case source == "":
			case attribute == "moved_from" && (source == slot || !row.HasSlot(source)):
				problems.AddInvalid(path, "must be another slot of %s, not %q", traits.DiskMap, source)
			case other != "":
				problems.AddInvalid(path, "names %s, as %s does; one volume can be in one slot only", source, other)
			}
			claimed[source] = slot
		}
	}
}
