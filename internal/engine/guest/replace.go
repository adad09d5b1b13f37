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
	r := replacer{label: traits.LabelOf(prior)}

	if id := want.Get("vm_id"); !id.IsNull() && !id.Equal(prior.Get("vm_id")) {
		cause := "Proxmox cannot change a guest's id"
		if id.IsUnknown() {
			cause += ", and the new vm_id is not known yet"
		}
		r.replace(option.Path{"vm_id"}, cause)
	}
	template := want.Get(KeyTemplate)
	if prior.Get(KeyTemplate).Bool() && (template.Text() == "0" || template.IsNull() && slices.Contains(record.Written, KeyTemplate)) {
		r.replace(option.Path{KeyTemplate}, "Proxmox cannot turn a template back into a guest")
	}
	for _, field := range traits.layout.leaves {
		if v := want.Get(field.Path...); field.Row.Spec.Fixed && v.IsSet() && !field.Row.Same(v, prior.Get(field.Path...)) {
			r.replace(field.Path, "Proxmox cannot change "+field.Path.String()+" after creation")
		}
	}
	if record.Managed {
		r.triggers(traits, want, prior, record)
	}
	if r.paths == nil {
		return nil, r.notes
	}
	if prior.Get(KeyProtection).Bool() {
		r.causes.Add(contract.Problem{Severity: contract.Error, Path: r.paths[0], Summary: fmt.Sprintf("%s is protected, and the change of %s would replace it", r.label, r.paths[0]),
			Detail: "Proxmox does not destroy a guest while its protection is on. Take the change back, or apply protection = false first."})
	}
	return r.paths, r.causes
}

type replacer struct {
	label         string
	paths         []option.Path
	causes, notes contract.Problems
}

func (r *replacer) replace(path option.Path, cause string) {
	r.paths = append(r.paths, path)
	r.causes.Add(contract.Problem{Path: path, Summary: r.label + " will be replaced", Detail: cause + ". The guest is destroyed with its disks, and a new one is made."})
}

// triggers looks for the edits that replace_on can name.
func (r *replacer) triggers(traits *Traits, want, prior option.Value, record Record) {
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
			r.replace(path, fmt.Sprintf("%s changes, and replace_on has %q", path, word))
		case word == TriggerSource && !v.HasUnknown():
			r.notes.Add(contract.Problem{Path: path, Summary: fmt.Sprintf("%s: the change of %s does not reach the guest", r.label, path),
				Detail: `It counts only at creation, so the new value is only recorded. To rebuild the guest when it changes, set replace_on = ["source"].`})
		}
	})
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
