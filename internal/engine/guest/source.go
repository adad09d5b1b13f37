package guest

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"terraform.local/pve/proxmox/internal/contract"
	"terraform.local/pve/proxmox/internal/option"
	"terraform.local/pve/proxmox/internal/pve"
)

// newGuest is a new guest with its node chosen and its plan checked.
type newGuest struct {
	node  string
	delta Delta
	// source is nil unless the guest is a clone, or is restored.
	source *source
}

// source is the guest to copy, and how.
type source struct {
	id     int
	node   string
	config option.Config
	// storage takes the copied disks. arrivesOn is the guest's own node if Proxmox can clone to there, else the source's.
	storage   pve.Storage
	arrivesOn string
	// restoration is set if the source is a backup, which has no id.
	restoration *Restoration
}

// sourceBlock returns the clone or restore block of a configuration, or null.
func sourceBlock(want option.Value) option.Value { return want.Get("clone").Or(want.Get("restore")) }

func (s *source) isClone() bool   { return s != nil && s.restoration == nil }
func (s *source) isArchive() bool { return s != nil && s.restoration != nil }

// copied returns the source's config with its volumes on the storage that the clone request puts them on.
func (s *source) copied(kind Kind) option.Config {
	config := s.config.Clone()
	for key, drive := range config {
		volume := VolumeOf(drive)
		if s.storage.Name == "" || !kind.Traits().IsDrive(key) || volume.Storage() == "" || volume.FileContent() != "" {
			continue
		}
		name := volume.FileName()
		if !slices.Contains(s.storage.Formats, volume.Format()) {
			name = strings.TrimSuffix(strings.Replace(name, "subvol-", "vm-", 1), "."+volume.Format())
		}
		config[key] = config.Props(key).With(s.storage.Name+":"+name, "").String()
	}
	return config
}

// newGuestInput counts three attributes as written, so that a clone does not inherit them.
func newGuestInput(kind Kind, want option.Value) Input {
	record := Record{Managed: true, Written: []string{KeyDescription, KeyProtection, "running"}, Seen: Observed{Current: option.Config{KeyRunning: "0"}}}
	return Input{Kind: kind, Phase: NotCreated, Want: want, Record: record}
}

// planNew places a new guest and checks its plan there. nonce is empty in a plan.
func (m Manager) planNew(ctx context.Context, want option.Value, nonce string) (newGuest, contract.Problems) {
	want = withoutBlanks(m.Kind.Traits().Rows, want)
	var c newGuest
	var memory int64
	if nonce != "" {
		memory = memoryOf(want.Get("memory"))
	}
	node, problems := m.chooseNode(ctx, want, memory, func(node string) contract.Problems {
		in := newGuestInput(m.Kind, want)
		in.Node, in.Nonce, in.LacksSecrets = node, nonce, m.beforeDestruction
		var problems contract.Problems
		if clone := want.Get("clone"); clone.IsSet() && !clone.HasUnknown() {
			if c.source, problems = m.findSource(pve.Stale(ctx), want, node); c.source == nil {
				c.source, problems = m.findSource(ctx, want, node)
			}
		}
		if restore := want.Get("restore"); restore.IsSet() && !restore.HasUnknown() {
			c.source, problems = m.findArchive(ctx, want, node)
		}
		if c.source.isClone() {
			m.planCopy(ctx, c.source, want, node)
		}
		if c.source != nil {
			// Diff compares with the clone as it will be before anything is changed.
			clone := c.source.copied(m.Kind)
			clone[KeyRunning], clone[KeyNode] = "0", c.source.arrivesOn
			in.Record.CloneSource, in.Record.Seen.Current = c.source.config, clone
		}
		c.delta = m.diff(ctx, in)
		c.delta.Findings = c.delta.join(creationNeeds(&c.delta.Comparison, c.source))
		return slices.Concat(problems, c.delta.Problems, m.preflight(ctx, c.delta, nonce == ""))
	})
	c.node = node
	return c, problems
}

// creationNeeds returns what the request that creates, clones or restores a guest takes. s is nil if it creates one.
func creationNeeds(c *Comparison, s *source) Findings {
	r, path := Reporter{about: c}, option.Path{"clone"}
	r.Need(nil, pve.VMAllocate)
	if s == nil {
		return r.found
	}
	if s.isArchive() {
		r.useInherited()
		return r.found.join(s.restoration.found)
	}
	r.NeedOn(path, "/vms/"+strconv.Itoa(s.id), pve.VMClone)
	r.UseStorage(path.Child("storage"), c.Want.Get("clone", "storage").Text(), "")
	for _, key := range s.config.Keys() {
		if c.Kind.NodeBinding(key, s.config[key]) == HostDevice && !c.traits.IsDrive(key) {
			r.NeedRoot(path, "The guest that it is cloned from has "+key+", a device or path of the node. Use a resource mapping in that guest instead.")
		}
	}
	return r.found
}

func (m Manager) findSource(ctx context.Context, want option.Value, node string) (*source, contract.Problems) {
	traits, clone := m.Kind.Traits(), want.Get("clone")
	id, name := clone.Get("vm_id").Int(), clone.Get("name").Text()
	named := contract.GuestRef(id)
	if id == 0 {
		named = contract.Ref{Kind: contract.RefGuestName, Name: name}
	}
	fail := func(severity contract.Severity, summary, detail string) (*source, contract.Problems) {
		return nil, contract.Problems{{Severity: severity, Missing: named, Path: option.Path{"clone"}, Summary: traits.LabelOf(want) + ": " + summary, Detail: detail}}
	}
	guests, err := m.client.Guests(ctx, traits.Type)
	if err != nil {
		return fail(contract.ErrorAtApply, "cannot look for its clone source", err.Error()+". "+pve.Advice(err))
	}
	var templates []string
	for _, g := range guests {
		if g.Template && len(templates) < 20 {
			templates = append(templates, fmt.Sprintf("%d (%s)", g.ID, g.Name))
		}
	}
	matches := slices.DeleteFunc(guests, func(g pve.Guest) bool { return g.ID != id && (name == "" || g.Name != name) })
	if local := slices.DeleteFunc(slices.Clone(matches), func(g pve.Guest) bool { return g.Node != node }); len(local) > 0 {
		matches = local
	}
	switch {
	case len(matches) == 0:
		return fail(contract.ErrorAtApply, fmt.Sprintf("there is no %s to clone", traits.Label(id, name)),
			fmt.Sprintf("Check clone.vm_id or clone.name. Proxmox also hides a template if the login lacks %s on it. %s", pve.VMAudit, available(templates, "The login sees no template.")))
	case len(matches) > 1:
		var candidates []string
		for _, g := range matches {
			candidates = append(candidates, fmt.Sprintf("%d on %s", g.ID, g.Node))
		}
		return fail(contract.Error, fmt.Sprintf("several guests are named %q", name), "They are "+option.Enumerate(candidates, "and")+". Write clone.vm_id instead.")
	}
	found := &source{id: matches[0].ID, node: matches[0].Node}
	if found.config, err = m.readSource(ctx, found, clone.Get("snapshot").Text()); err != nil {
		return fail(contract.ErrorAtApply, fmt.Sprintf("cannot read its clone source %d", found.id), err.Error()+". "+pve.Advice(err))
	}
	if clone.Get("full").Text() == "0" && !IsTemplate(found.config) {
		return fail(contract.ErrorAtApply, fmt.Sprintf("%d is not a template", found.id), "Proxmox makes linked clones only of a template. Convert the source to a template, or set full = true.")
	}
	delete(found.config, KeyTemplate)
	return found, nil
}

// readSource returns what a clone would copy.
func (m Manager) readSource(ctx context.Context, s *source, snapshot string) (option.Config, error) {
	texts, err := m.client.SourceConfig(ctx, pve.Guest{ID: s.id, Node: s.node, Type: m.Kind.Traits().Type}, snapshot)
	if err != nil {
		return nil, err
	}
	config := option.Config{}
	for key, text := range texts {
		if isCopied(key) {
			config[key] = string(text)
		}
	}
	takeRestartMarker(config)
	m.normalize(config, s.id)
	var lines pve.RawLines
	err = json.Unmarshal([]byte(cmp.Or(texts["lxc"], "[]")), &lines)
	PutRawLines(config, lines)
	return config, err
}

// isCopied reports whether a new guest gets a key of its source.
func isCopied(key string) bool {
	return option.Bus(key) != "unused" && !slices.Contains([]string{KeyLock, keySnapshot, "snaptime", "vmstate", "lxc"}, key)
}

// planCopy works out what the clone request can do itself, which spares copying the disks twice.
func (m Manager) planCopy(ctx context.Context, s *source, want option.Value, node string) {
	traits := m.Kind.Traits()
	s.storage, s.arrivesOn = pve.Storage{}, node
	storages, _ := m.client.Storages(pve.Stale(ctx), s.node)
	find := func(name string) pve.Storage {
		if i := slices.IndexFunc(storages, func(storage pve.Storage) bool { return storage.Name == name }); i >= 0 {
			return storages[i]
		}
		return pve.Storage{}
	}
	var destinations []string
	for _, key := range s.config.Keys() {
		if storage := VolumeOf(s.config[key]).Storage(); traits.IsDrive(key) && storage != "" && !find(storage).Shared {
			s.arrivesOn = s.node
		}
		if device, found := traits.layout.deviceAt(s.config, key); found && device.hasVolume() {
			destinations = include(destinations, want.Get(device.Path...).Get("storage").Or(want.Get("clone", "storage")).Text())
		}
	}
	if len(destinations) != 1 {
		destinations = []string{want.Get("clone", "storage").Text()}
	}
	if storage := find(destinations[0]); storage.Enabled && storage.Holds(traits.DiskContent) && want.Get("clone", "full").Text() != "0" {
		if s.storage = storage; !storage.Shared {
			s.arrivesOn = s.node
		}
	}
}
