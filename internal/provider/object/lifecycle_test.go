package object_test

import (
	"cmp"
	"slices"
	"strings"
	"testing"

	"terraform.local/pve/proxmox/internal/engine/object"
	"terraform.local/pve/proxmox/internal/engine/object/catalog"
	"terraform.local/pve/proxmox/internal/option"
	"terraform.local/pve/proxmox/internal/pvesim"
)

// life is one object's way through TestLifecycle.
type life struct {
	// name is the kind, and after a slash what sets this case apart.
	name    string
	version int
	login   string
	setup   []string
	// least is the smallest configuration, and more is laid over it to set all else.
	least, more string
	id          string
	// at is where the server shows the object, and facts are parts of that answer under the full configuration.
	at    string
	facts []string
	// edit and remove are done by hand.
	edit, remove []string
}

func (l life) kind() *object.Kind {
	name, _, _ := strings.Cut(l.name, "/")
	return catalog.Find(name)
}

func (l life) full() option.Value {
	full, more := value(l.least), value(l.more)
	for _, name := range more.Names() {
		if !slices.Contains(l.kind().Types(), name) {
			full = full.With(more.Get(name), name)
			continue
		}
		for _, inner := range more.Get(name).Names() {
			full = full.With(more.Get(name, inner), name, inner)
		}
	}
	return full
}

func TestLifecycle(t *testing.T) {
	for _, l := range lives {
		t.Run(l.name, func(t *testing.T) { l.run(l.rig(t)) })
	}
}

func (l life) rig(t *testing.T) *rig {
	r := newRig(t, pvesim.Options{Nodes: 2, Version: l.version}, cmp.Or(l.login, asToken))
	r.admin(l.setup...)
	return r
}

func (l life) run(r *rig) {
	t, kind, least, full := r.t, l.kind(), value(l.least), l.full()
	same := func(when, want string) {
		t.Helper()
		if got := r.look(l.at); got != want {
			t.Fatalf("%s the server has\n%s\nand not\n%s", when, got, want)
		}
	}
	absent, it := r.look(l.at), r.resource(kind.Name)
	it.converge(least)
	bare := r.look(l.at)
	if id := it.state.Get("id").Text(); id != l.id {
		t.Fatalf("the id is %q, not %q", id, l.id)
	}

	it.converge(full)
	r.holds(l.at, l.facts...)
	complete := r.look(l.at)

	l.removeEach(it)
	same("with every optional line deleted", bare)
	it.converge(full)

	r.admin(l.edit...)
	if r.look(l.at) == complete {
		t.Fatal("the edit by hand changed nothing")
	}
	it.converge(full)
	same("after repairing drift", complete)

	if l.remove != nil {
		r.admin(l.remove...)
		it.converge(full)
		same("after making it again", complete)
		r.says(r.resource(kind.Name).apply(least), "ERROR", "import {", `id = "`+l.id+`"`)
		same("after refusing to make it twice", complete)
	}

	imported := r.resource(kind.Name)
	r.quiet(imported.importing(l.id))
	generated := imported.state
	for _, row := range kind.Table() {
		if row.Spec.Role == option.Output {
			generated = generated.Without(row.Name)
		}
	}
	for _, config := range []option.Value{generated, full} {
		again := *imported
		if writes := r.writes(func() { again.converge(config) }); writes != nil {
			t.Fatalf("the apply after an import wrote %v", writes)
		}
	}
	imported.converge(full)
	imported.converge(least)
	same("with the lines deleted after an import", bare)
	imported.converge(full)

	if diags := imported.destroy(); failed(diags) || !imported.state.IsNull() {
		t.Fatalf("it was not destroyed: %s", render(diags))
	}
	same("after destroying it", absent)
	r.nothingIsStaged()
}

// removeEach deletes the optional lines one at a time. One that another needs waits its turn.
func (l life) removeEach(it *instance) {
	it.t.Helper()
	least, config := value(l.least), l.full()
	for progress := true; progress; {
		progress = false
		for _, f := range option.Leaves(it.kind.Rows, nil, "") {
			without := config.With(least.Get(f.Path...), f.Path...)
			if config.Get(f.Path...).Equal(least.Get(f.Path...)) || failed(it.validate(without)) {
				continue
			}
			before := it.look(l.at)
			it.converge(without)
			if it.look(l.at) == before && f.Row.Spec.Role == option.Stored && !f.Row.Spec.Sticky {
				it.t.Fatalf("deleting %s changed nothing on the server", f.Path)
			}
			config, progress = without, true
		}
	}
	it.converge(least)
}

func TestLifecycleCoversEveryStoredAttribute(t *testing.T) {
	// These need a plugin or a fabric, which the simulator does not have.
	covered := map[string]bool{"sdn_zone.dns": true, "sdn_zone.reverse_dns": true, "sdn_zone.dns_zone": true}
	for _, l := range lives {
		for _, f := range option.Leaves(l.kind().Rows, nil, "") {
			// An option that several types share is one row.
			name := l.kind().Name + "." + f.Row.Name
			covered[name] = covered[name] || l.full().Get(f.Path...).IsSet()
		}
	}
	for _, kind := range catalog.Kinds {
		for _, f := range option.Leaves(kind.Rows, nil, "") {
			if f.Row.Spec.Role == option.Stored && !covered[kind.Name+"."+f.Row.Name] {
				t.Errorf("no case sets %s of proxmox_%s", f.Path, kind.Name)
			}
		}
		for _, name := range kind.Types() {
			if !slices.ContainsFunc(lives, func(l life) bool { return l.kind() == kind && value(l.least).Get(name).IsSet() }) {
				t.Errorf("no case has the type %s of proxmox_%s", name, kind.Name)
			}
		}
	}
}
