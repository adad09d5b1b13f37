// Package snapshot manages snapshots of VMs and containers.
package snapshot

import (
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"terraform.local/pve/proxmox/internal/engine/guest"
	"terraform.local/pve/proxmox/internal/option"
)

// Rows are the attributes of a snapshot.
var Rows = option.Rows{
	option.String("id").Output().Doc("The guest's id and the name, as in `120/before-upgrade`."),
	option.Int("vm_id").Required().Range(100, 999999999).Doc("The id of the VM or container, on whichever node it is. A change deletes the snapshot and takes another."),
	option.String("name").Required().Pattern(`[a-zA-Z][a-zA-Z0-9_-]{1,39}`, `2 to 40 letters, digits, "_" and "-", starting with a letter`).Check(checkName).
		Doc("The name. Proxmox cannot rename a snapshot, so a change deletes it and takes another."),
	option.Text("description").Doc("A remark. It changes in place."),
	option.Bool("include_memory").Input().Doc("Saves the memory of a running VM too, so that a rollback resumes it. It counts only when the snapshot is taken."),
	option.Bool("has_memory").Output().Doc("Whether the snapshot holds the VM's memory."),
	option.String("created_at").Output().Doc("When it was taken, in RFC 3339 form. It tells the snapshot from a later one of the same name."),
	option.Block("timeouts",
		option.Duration("create").Input().Doc("For taking the snapshot. Default: `1h`."),
		option.Duration("delete").Input().Doc("For deleting it. Default: `1h`."),
	).Input().Doc("How long to wait, for locks too."),
}

func checkName(v option.Value) error {
	if name := v.Text(); name == "current" || name == "vzdump" || strings.EqualFold(name, "pending") {
		return errors.New("is a name that Proxmox keeps for itself; choose another")
	}
	return nil
}

// Label names a snapshot for people.
func Label(v option.Value) string {
	return fmt.Sprintf("Snapshot %s of guest %s", v.Get("name").Text(), v.Get("vm_id").Text())
}

func problem(severity guest.Severity, v option.Value, attribute, summary, detail string) guest.Problems {
	return guest.Problems{{Severity: severity, Path: option.Path{attribute}, Summary: Label(v) + ": " + summary, Detail: detail}}
}

// PlanCreate returns the state that a new snapshot will have.
func PlanCreate(want option.Value) option.Value {
	id := option.Unknown()
	if want.Get("vm_id").IsSet() && want.Get("name").IsSet() {
		id = option.Of(want.Get("vm_id").Text() + "/" + want.Get("name").Text())
	}
	return want.With(id, "id").With(want.Get("description").Or(option.Of("")), "description").
		With(option.Unknown(), "has_memory").With(option.Unknown(), "created_at")
}

// PlanUpdate returns the state after an edit, and the attributes that call for another snapshot.
// described says that the last apply had a description, so that deleting its line clears it.
func PlanUpdate(want, prior option.Value, described bool) (plan option.Value, replace []option.Path, warnings guest.Problems) {
	for _, name := range []string{"vm_id", "name"} {
		if !want.Get(name).Equal(prior.Get(name)) {
			replace = append(replace, option.Path{name})
		}
	}
	if replace != nil {
		return PlanCreate(want), replace, problem(guest.Warning, prior, replace[0][0], "it will be deleted",
			"The snapshot that replaces it is of the guest as it is now. To keep both, declare a second proxmox_snapshot.")
	}
	plan = prior.With(want.Get("include_memory"), "include_memory").With(want.Get("timeouts"), "timeouts")
	if text := want.Get("description"); (described || !text.IsNull()) && !Rows.Find("description").Same(text, prior.Get("description")) {
		plan = plan.With(text.Or(option.Of("")), "description")
	}
	if memory := want.Get("include_memory"); memory.Bool() != prior.Get("include_memory").Bool() && memory.Bool() != prior.Get("has_memory").Bool() {
		warnings = problem(guest.Warning, prior, "include_memory", "it stays as it was taken", "include_memory counts only when a snapshot is taken. To take it again, apply with -replace.")
	}
	return plan, nil, warnings
}

var importID = regexp.MustCompile(`^(?:[^/]+/(?:(?:qemu|lxc)/)?)??([1-9]\d{2,8})/([^/]+)$`)

// Import reads "120/name", with or without a node before it.
func Import(text string) (option.Value, error) {
	match := importID.FindStringSubmatch(strings.TrimSpace(text))
	if match == nil {
		return option.Null(), fmt.Errorf(`%q is not a snapshot's id; write the guest's id and the name, as in "120/before-upgrade"`, text)
	}
	id, err := strconv.Atoi(match[1])
	return option.ObjectOf(option.Fields{"id": option.Of(match[1] + "/" + match[2]), "vm_id": option.Of(id), "name": option.Of(match[2])}), err
}
