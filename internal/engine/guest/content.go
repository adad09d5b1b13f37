package guest

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"

	"terraform.local/pve/proxmox/internal/contract"
	"terraform.local/pve/proxmox/internal/option"
	"terraform.local/pve/proxmox/internal/pve"
)

// Content tells what a file or a clone source held when replace_on began to follow it from what it holds later.
type Content struct {
	// Revision is that of the proxmox_file which manages the file. Size stands in where there is none.
	Revision string `json:"revision,omitempty"`
	Size     int64  `json:"size,omitempty"`
	// IDs and Fingerprints are those of the guests that a clone block names.
	IDs          []int    `json:"ids,omitempty"`
	Fingerprints []string `json:"marks,omitempty"`

	// Changed and Missing are what the latest refresh found.
	Changed bool `json:"changed,omitempty"`
	Missing bool `json:"missing,omitempty"`
}

// followed is a file or a guest whose content replace_on follows.
type followed struct {
	contract.Ref
	path option.Path
	word string
}

func (f followed) key() string { return string(f.Kind) + " " + f.Name }

// asksFor reports whether replace_on has a word.
func asksFor(traits *Traits, v option.Value, word string) bool {
	return slices.ContainsFunc(v.Get("replace_on").Items(), func(item option.Value) bool {
		return traits.Rows.Find("replace_on").Spec.Elem.Same(item, option.Of(word))
	})
}

// followedBy lists them for a configuration or a state.
func followedBy(traits *Traits, v option.Value) (all []followed) {
	if len(v.Get("replace_on").Items()) == 0 {
		return nil
	}
	eachValue(traits.Rows, v, nil, func(row *option.Option, path option.Path, value option.Value) {
		f := followed{contract.Ref{Name: value.Text()}, path, row.Spec.Trigger}
		switch {
		case f.Name == "" || f.word == "" || !asksFor(traits, v, f.word):
			return
		case path.String() == "clone.vm_id":
			f.Kind = contract.RefGuest
		case path.String() == "clone.name":
			f.Kind = contract.RefGuestName
		case (row.Spec.Refers == contract.RefFile || row.Name == "import_from") && pve.VolumeID(f.Name).FileContent() != "":
			f.Kind, f.Name = contract.RefFile, string(storedFile(pve.VolumeID(f.Name)))
		default:
			return
		}
		all = append(all, f)
	})
	return all
}

// storedFile returns the OVA that a disk image is in, or else the file itself.
func storedFile(id pve.VolumeID) pve.VolumeID {
	if archive, _, inside := strings.Cut(string(id), ".ova/"); inside {
		return pve.VolumeID(archive + ".ova")
	}
	return id
}

// followContent notes what each followed file or source holds, or compares that with the first note. So a guest
// that has none yet, as one of release 0.1.0, is taken to be made from what is there now.
func (m Manager) followContent(ctx context.Context, v option.Value, record *Record) {
	var contents map[string]Content
	for _, f := range followedBy(m.Kind.Traits(), v) {
		content := record.Contents[f.key()]
		if f.Kind == contract.RefFile {
			content = m.followFile(ctx, f, record.Seen.Node(), content)
		} else {
			content = m.followSource(ctx, f, content)
		}
		contents = cloneMap(contents)
		contents[f.key()] = content
	}
	record.Contents = contents
}

func (m Manager) followFile(ctx context.Context, f followed, node string, content Content) Content {
	if content.Revision != "" {
		return content
	}
	id := pve.VolumeID(f.Name)
	// A file's time also changes when it is copied or restored, which must not replace a guest.
	if file, found, _ := m.client.Volume(ctx, node, id, id.FileContent()); found {
		content.Size = cmp.Or(content.Size, file.Size)
		content.Changed = content.Size != file.Size
	}
	if revision, _ := revisionOf(m.plans, f.Ref, node); m.applying {
		content.Revision = revision.Planned.Text()
	} else if !content.Changed {
		content.Revision = revision.Now.Text()
	}
	return content
}

// revisionOf prefers the file on the guest's node, as other nodes can have another under the same id.
func revisionOf(plans *contract.Plans, file contract.Ref, node string) (contract.Revision, bool) {
	if revision, found := plans.Revision(contract.Ref{Kind: file.Kind, Name: node + "/" + file.Name}); found {
		return revision, true
	}
	return plans.Revision(file)
}

// isUnsettled reports whether only the apply will tell if a file keeps its content.
func isUnsettled(revision contract.Revision) bool {
	return revision.Planned.IsUnknown() && revision.Now.IsSet()
}

// unsettledSources returns the contract.Steady.More of the sources that replace_on follows, and whose name or content is
// not known yet. A name is expected to change if the run brings a new file, or a new guest whose id is not known.
func unsettledSources(traits *Traits) func(run *contract.Run, config, prior option.Value) []option.Path {
	return func(run *contract.Run, config, prior option.Value) (paths []option.Path) {
		if !asksFor(traits, config, TriggerSource) {
			return nil
		}
		for _, f := range followedBy(traits, prior.With(config.Get("replace_on"), "replace_on")) {
			revision, _ := revisionOf(&run.Plans, f.Ref, prior.Get("node").Text())
			switch name := config.Get(f.path...); {
			case f.word != TriggerSource || !config.Get(f.path[:len(f.path)-1]...).IsSet():
			case name.IsUnknown() && !run.Plans.HasNewFile() && !run.Plans.IsNew(contract.UnnumberedGuest),
				name.Equal(prior.Get(f.path...)) && isUnsettled(revision):
				paths = append(paths, f.path)
			}
		}
		return paths
	}
}

func (m Manager) followSource(ctx context.Context, f followed, content Content) Content {
	guests, err := m.client.Guests(ctx, m.Kind.Traits().Type)
	var now Content
	for _, g := range guests {
		if f.Kind == contract.RefGuest && strconv.Itoa(g.ID) == f.Name || f.Kind == contract.RefGuestName && g.Name == f.Name {
			read := sync.OnceValues(func() (pve.GuestConfig, error) { return m.client.GuestConfig(ctx, g) })
			if !m.applying { // An apply may rebuild it.
				read = getOrSet(m.shared, m.sources, g.ID, read)
			}
			config, failure := read()
			now.IDs, now.Fingerprints, err = append(now.IDs, g.ID), append(now.Fingerprints, pve.Fingerprints(g.Type, config.Current)...), cmp.Or(err, failure)
		}
	}
	switch {
	case err != nil:
		return content
	case content.IDs == nil:
		return now
	}
	content.Missing = now.IDs == nil
	content.Changed = content.Fingerprints != nil && now.Fingerprints != nil && !pve.SameGuest(now.Fingerprints, content.Fingerprints)
	return content
}

// findNewContent names each followed file or source that holds something else, or will once the plan is applied.
func (m Manager) findNewContent(want, prior option.Value, record Record) (causes []string) {
	for _, f := range followedBy(m.Kind.Traits(), want) {
		if !want.Get(f.path...).Equal(prior.Get(f.path...)) {
			continue // That is an edit, or a new device.
		}
		content, what := record.Contents[f.key()], f.Name+" has new content"
		changes := content.Changed
		if revision, managed := revisionOf(m.plans, f.Ref, record.Seen.Node()); managed {
			made := option.OrNull(content.Revision).Or(revision.Now)
			changes = changes || made.IsSet() && (revision.Planned.IsSet() && !revision.Planned.Equal(made) || f.word != TriggerSource && isUnsettled(revision))
		}
		if f.Kind != contract.RefFile {
			what = "Its clone source " + f.Name + " is rebuilt"
			changes = changes || m.plans.IsNew(f.Ref) && (content.Missing || m.plans.Destroys(f.Ref))
		}
		if changes {
			causes = append(causes, fmt.Sprintf("%s, and replace_on has %q", what, f.word))
		}
	}
	return causes
}
