package areatest

import (
	"slices"
	"strings"
	"testing"

	"terraform.local/pve/proxmox/internal/contract"
	"terraform.local/pve/proxmox/internal/option"
)

// RunObjects is Run for an area on the object engine. It also checks that each attribute is set and reset, that drift is repaired, and
// that an import writes nothing. It fails for a stored attribute that no case sets, unless untested lists it as "type.attribute".
func RunObjects(t *testing.T, area contract.Area, lives []Life, untested ...string) {
	Run(t, area, lives)
	for _, l := range lives {
		t.Run(l.Name+"/object", func(t *testing.T) { l.liveAsObject(l.start(t, both)) })
	}
	for _, resource := range area.Resources {
		own := slices.DeleteFunc(slices.Clone(lives), func(l Life) bool { return l.typeName() != resource.Name })
		// An option that several of Proxmox's types share is one row.
		covered := map[string]bool{}
		for _, f := range option.Leaves(resource.Rows, nil, "") {
			covered[f.Row.Name] = covered[f.Row.Name] || slices.Contains(untested, resource.Name+"."+f.Row.Name) ||
				slices.ContainsFunc(own, func(l Life) bool { return l.full(resource.Rows).Get(f.Path...).IsSet() })
		}
		for _, f := range option.Leaves(resource.Rows, nil, "") {
			if f.Row.Spec.Role == option.Stored && !covered[f.Row.Name] {
				t.Errorf("no case sets %s of %s", f.Path, resource.TypeName())
			}
		}
		for _, row := range resource.Rows {
			if row.Type == option.TypeBlock && row.Spec.Role == option.Stored && !slices.ContainsFunc(own, func(l Life) bool { return Value(l.Least).Get(row.Name).IsSet() }) {
				t.Errorf("no case has the type %s of %s", row.Name, resource.TypeName())
			}
		}
	}
}

func (l Life) liveAsObject(it *Instance) {
	t, least, full := it.t, Value(l.Least), l.full(it.Type.Rows)
	absent := it.Look(l.At)
	it.Converge(least)
	bare := it.Look(l.At)
	it.Converge(full)
	complete := it.Look(l.At)
	l.findIt(it)

	l.removeEach(it)
	l.expect(it, "with every optional line deleted", bare)
	it.Converge(full)

	if it.Admin(l.Edit...); it.Look(l.At) == complete {
		t.Fatal("the edit by hand changed nothing")
	}
	if l.RepairWarning != "" {
		diags := it.Apply(full)
		if it.Says(diags, l.RepairWarning); len(diags) > 1 || Failed(diags) {
			t.Fatalf("the repair says more:\n%s", Render(diags))
		}
		it.Settled(full)
	} else {
		it.Converge(full)
	}
	l.expect(it, "after repairing drift", complete)

	if l.Remove != nil {
		it.Admin(l.Remove...)
		it.Converge(full)
		l.expect(it, "after making it again", complete)
		it.Says(it.Resource(l.typeName()).Apply(least), "ERROR", "import {", `id = "`+l.ID+`"`)
		l.expect(it, "after refusing to make it twice", complete)
	}

	imported := it.Resource(l.typeName())
	it.Quiet(imported.Import(l.ID))
	generated := it.Type.Rows.Omit(imported.State, func(row *option.Option) bool { return row.Spec.Role == option.Output })
	for _, config := range []option.Value{generated, full} {
		again := *imported
		it.WroteNothing(func() { again.Converge(config) })
	}
	imported.Converge(full)
	imported.Converge(least)
	l.expect(it, "with the lines deleted after an import", bare)
	imported.Converge(full)

	if l.Restores {
		absent = complete
	}
	l.destroy(imported, absent)
	it.NothingIsStaged()
}

// findIt expects the object among its type's ids, and the data source of the type's name to agree with the resource.
func (l Life) findIt(it *Instance) {
	if it.Type.List != nil {
		if ids, err := it.Type.List(it.t.Context(), it.Server.Run()); err != nil || !slices.Contains(ids, l.ID) {
			it.t.Fatalf("the list has %q, and not %q: %v", ids, l.ID, err)
		}
	}
	if Schemas().DataSourceSchemas[it.Type.TypeName()] == nil {
		return
	}
	found, diags := it.readData(it.Type.Name, it.Identity)
	it.Quiet(diags)
	for _, f := range option.Leaves(it.Type.Rows, nil, "") {
		want := it.State.Get(f.Path...)
		if f.Row.Spec.Sensitive {
			want = option.Null()
		}
		if got := found.Get(f.Path...); f.Row.Spec.Role == option.Stored && !f.Row.Same(got, want) {
			it.t.Errorf("the data source has %s = %s, and not %s", f.Path, Show(got), Show(want))
		}
	}
}

// removeEach deletes the optional lines one at a time. One that another needs waits its turn.
func (l Life) removeEach(it *Instance) {
	it.t.Helper()
	least, config := Value(l.Least), l.full(it.Type.Rows)
	for progress := true; progress; {
		progress = false
		for _, f := range option.Leaves(it.Type.Rows, nil, "") {
			without := config.With(least.Get(f.Path...), f.Path...)
			if config.Get(f.Path...).Equal(least.Get(f.Path...)) || Failed(it.Validate(without)) || strings.Contains(Render(it.Plan(without).Diags), "has no effect") {
				continue
			}
			before := it.Look(l.At)
			it.Converge(without)
			if it.Look(l.At) == before && f.Row.Spec.Role == option.Stored && !f.Row.Spec.Sticky {
				it.t.Fatalf("deleting %s changed nothing on the server", f.Path)
			}
			config, progress = without, true
		}
	}
	it.Converge(least)
}
