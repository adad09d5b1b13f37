package guest

import (
	"fmt"
	"slices"

	"terraform.local/pve/proxmox/internal/contract"
	"terraform.local/pve/proxmox/internal/option"
)

// replacement returns the attributes whose change replaces the guest, and the
// warnings that say why, or why a change does nothing.
func replacement(kind Kind, want, prior option.Value, record Record) ([]option.Path, contract.Problems) {
	traits := kind.Traits()
	want = withoutBlanks(traits.Rows, want)
	var paths []option.Path
	var causes, notes contract.Problems
	label := traits.LabelOf(prior)
	replace := func(path option.Path, cause string) {
		paths = append(paths, path)
		causes.Add(contract.Problem{Path: path, Summary: label + " will be replaced", Detail: cause + ". The guest is destroyed with its disks, and a new one is made."})
	}

	if id := want.Get("vm_id"); !id.IsNull() && !id.Equal(prior.Get("vm_id")) {
		replace(option.Path{"vm_id"}, "Proxmox cannot change a guest's id")
	}
	template := want.Get(KeyTemplate)
	if prior.Get(KeyTemplate).Bool() && (template.Text() == "0" || template.IsNull() && slices.Contains(record.Written, KeyTemplate)) {
		replace(option.Path{KeyTemplate}, "Proxmox cannot turn a template back into a guest")
	}
	for _, field := range traits.layout.leaves {
		if v := want.Get(field.Path...); field.Row.Spec.Fixed && v.IsSet() && !field.Row.Same(v, prior.Get(field.Path...)) {
			replace(field.Path, "Proxmox cannot change "+field.Path.String()+" after creation")
		}
	}
	if record.Managed {
		notes = findTriggers(traits, want, prior, record, replace)
	}
	if paths == nil {
		return nil, notes
	}
	if prior.Get(KeyProtection).Bool() {
		causes.Add(contract.Problem{Severity: contract.Error, Path: paths[0], Summary: fmt.Sprintf("%s is protected, and the change of %s would replace it", label, paths[0]),
			Detail: "Proxmox does not destroy a guest while its protection is on. Take the change back, or apply protection = false first."})
	}
	return paths, causes
}

// findTriggers calls replace for each edit that replace_on names, and warns of the edits that only a replacement would make.
func findTriggers(traits *Traits, want, prior option.Value, record Record, replace func(option.Path, string)) (notes contract.Problems) {
	words := want.Get("replace_on")
	asked := func(word string) bool {
		return slices.ContainsFunc(words.Items(), func(item option.Value) bool {
			return traits.Rows.Find("replace_on").Spec.Elem.Same(item, option.Of(word))
		})
	}
	var now map[string]string
	if len(words.Items()) > 0 {
		now = digests(traits.Rows, want)
	}
	eachValue(traits.Rows, want, nil, func(row *option.Option, path option.Path, v option.Value) {
		word := row.Spec.Trigger
		if word == "" || !edited(row, path, v, prior, record) {
			return
		}
		switch {
		// Drift makes state and configuration differ too, and never replaces.
		case asked(word) && (row.Spec.Sensitive || now[word] != record.Applied[word]):
			replace(path, fmt.Sprintf("%s changes, and replace_on has %q", path, word))
		case word == TriggerSource && !v.HasUnknown():
			notes.Add(contract.Problem{Path: path, Summary: fmt.Sprintf("%s: the change of %s does not reach the guest", traits.LabelOf(prior), path),
				Detail: `It counts only at creation, so the new value is only recorded. To rebuild the guest when it changes, set replace_on = ["source"].`})
		}
	})
	return notes
}

// edited reports whether a value that triggers replacement differs from the state's.
func edited(row *option.Option, path option.Path, want, prior option.Value, record Record) bool {
	old := prior.Get(path...)
	switch {
	case row.IsGroup():
		return want.IsNull() != old.IsNull() || want.IsUnknown()
	case row.Spec.WriteOnly:
		return false
	case row.Spec.Trigger == TriggerSource:
		// Neither deleting the source nor a new disk with one changes where anything came from.
		isNewDevice := len(path) > 2 && prior.Get(path[:len(path)-1]...).IsNull()
		return !want.IsNull() && !isNewDevice && !row.Same(want, old)
	case want.IsNull() && row.Spec.Role == option.Stored:
		return slices.Contains(record.Written, path.String())
	}
	return !row.Same(want, old)
}
