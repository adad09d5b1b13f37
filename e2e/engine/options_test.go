package engine_test

import (
	"cmp"
	"regexp"
	"slices"
	"strings"
	"testing"

	"terraform.local/pve/proxmox/e2e/engine"
	"terraform.local/pve/proxmox/internal/area/container"
	"terraform.local/pve/proxmox/internal/area/vm"
	"terraform.local/pve/proxmox/internal/engine/guest"
	"terraform.local/pve/proxmox/internal/option"
	"terraform.local/pve/proxmox/internal/pvesim"
)

// optionCase sets an attribute to first, changes it to second, and deletes its line.
type optionCase struct {
	path, first, second string
	// server is what PVE must hold for first, as "key=text" or "key.sub=text".
	server string
	// given is what the configuration needs besides.
	given  string
	covers []string
}

func opt(path, first, second, server, given string) optionCase {
	return optionCase{path, first, second, server, given, []string{slot.ReplaceAllString(path, "$1")}}
}

var slot = regexp.MustCompile(`^(cloud_init\.ip_configs|\w+)\.[a-z]+\d+\b`)

func (c optionCase) covering(paths ...string) optionCase {
	c.covers = paths
	return c
}

// flags returns the cases of booleans, each given as "name" or "name:sub", after "!" if it is true by default.
func flags(parent, key, given string, names ...string) []optionCase {
	var cases []optionCase
	for _, text := range names {
		first, second, stored := "true", "false", "=1"
		if text[0] == '!' {
			first, second, stored = second, first, "=0"
		}
		name, sub, _ := strings.Cut(strings.TrimPrefix(text, "!"), ":")
		cases = append(cases, opt(parent+"."+name, first, second, key+"."+cmp.Or(sub, dashed(name))+stored, given))
	}
	return cases
}

func dashed(name string) string { return strings.ReplaceAll(name, "_", "-") }

var kinds = map[string]struct {
	kind  guest.Kind
	base  string
	cases []optionCase
}{
	"vm":        {vm.Kind{}, baseVM, vmOptions()},
	"container": {container.Kind{}, baseContainer, containerOptions()},
}

// quick returns a simulator in which nothing takes time.
func quick(t engine.TB, nodes int) *pvesim.Sim {
	return pvesim.InProcess(t, pvesim.Options{Nodes: nodes, TimeScale: 0.0002})
}

func merge(base, extra option.Value) option.Value {
	if len(extra.Names()) == 0 && len(base.Names()) == 0 {
		return extra
	}
	for _, name := range extra.Names() {
		base = base.With(merge(base.Get(name), extra.Get(name)), name)
	}
	return base
}

// Each option is set, changed and removed on a guest that runs where it can. After each apply the server
// has the value, the guest restarted exactly if the plan said so, its data is there, and the next plan is empty.
func TestEveryOptionIsSetChangedAndRemoved(t *testing.T) {
	for name, k := range kinds {
		for _, c := range k.cases {
			t.Run(name+"/"+c.path, func(t *testing.T) {
				t.Parallel()
				sim := quick(t, 1)
				for _, name := range []string{"one", "two"} {
					sim.MustCall(t, "POST", "/pools", pvesim.Params{"poolid": name})
					sim.MustCall(t, "POST", "/cluster/mapping/dir", pvesim.Params{"id": name, "map": "node=pve,path=/mnt/data"})
				}
				sim.MustCall(t, "POST", "/cluster/mapping/pci", pvesim.Params{"id": "one", "map": "node=pve,path=0000:01:00.0,id=10de:2204"})
				sim.MustCall(t, "POST", "/cluster/mapping/usb", pvesim.Params{"id": "one", "map": "node=pve,id=046d:c52b"})
				r := engine.New(t, sim, k.kind, k.base)
				r.Root, r.Config = true, merge(r.Config, engine.Parse(t, c.given))
				r.Converge()
				data, initial := r.Mark(), r.State

				apply := func(value string) {
					t.Helper()
					boots, plan := r.Server().Boots, r.Set(c.path, value).Plan()
					if value != "null" && plan.Action != engine.None {
						r.PlanUnknown(plan, c.path)
					}
					r.Apply(plan)
					announced := plan.Action == engine.Update && plan.Says("Restart: ")
					if now := r.Server(); now.Boots-boots != option.Of(announced).Int() || plan.Action == engine.Replace {
						t.Fatalf("%s = %s: %s with %d restarts after the plan %q", c.path, value, plan.Action, now.Boots-boots, plan.Actions())
					}
					r.ExpectData(data)
				}
				apply(c.first)
				expectServer(t, r.Server(), c.server)
				apply(c.second)
				if !strings.HasSuffix(c.path, ".size") { // A disk does not shrink.
					apply(c.first)
				}
				apply("null")
				expectReset(t, k.kind, c, initial, r)
			})
		}
	}
}

func expectServer(t *testing.T, g pvesim.Guest, fact string) {
	t.Helper()
	if fact == "" {
		return
	}
	address, want, _ := strings.Cut(fact, "=")
	key, sub, hasSub := strings.Cut(address, ".")
	item := strings.TrimPrefix(sub+"="+want, "=")
	if got := g.Config[key]; !hasSub && got != want && got != want+"\n" || hasSub && !slices.Contains(strings.Split(got, ","), item) {
		t.Fatalf("the server has %s: %q, want %s", key, got, fact)
	}
}

// expectReset expects a deleted line to have given the value back that it had before, unless it is one that stays.
func expectReset(t *testing.T, kind guest.Kind, c optionCase, initial option.Value, r *engine.Resource) {
	t.Helper()
	path := strings.Split(c.path, ".")
	row := kind.Traits().Rows.Find(strings.Split(slot.ReplaceAllString(c.path, "$1"), ".")...)
	was, now := initial.Get(path...), r.State.Get(path...)
	switch {
	case row.IsGroup():
		if key, _, _ := strings.Cut(strings.Split(c.server, "=")[0], "."); r.Server().Config[key] != "" {
			t.Fatalf("the server still has %s", key)
		}
	case row.Spec.Sticky:
		if first := engine.Parse(t, "v = "+c.first).Get("v"); !row.Same(now, first) && row.Name != "size" {
			t.Fatalf("%s is %s, want it to stay %s", c.path, engine.Show(now), c.first)
		}
	case strings.HasSuffix(c.path, ".bridge") || strings.Contains(c.given, " "+row.Name+" = ") || c.path == "name":
	case !row.Same(now, was.Or(row.Spec.Initial)):
		t.Fatalf("%s is %s, want it reset to %s", c.path, engine.Show(now), engine.Show(was))
	}
}

func TestEveryOptionHasACase(t *testing.T) {
	for name, k := range kinds {
		// These make or replace a guest, and have tests of their own.
		covered := []string{"vm_id", "running", "template", "unprivileged"}
		for _, c := range k.cases {
			covered = append(covered, c.covers...)
		}
		var walk func(rows option.Rows, parent option.Path)
		walk = func(rows option.Rows, parent option.Path) {
			for _, row := range rows {
				switch path := parent.Child(row.Name); {
				case row.Spec.Role != option.Stored:
				case row.IsGroup():
					walk(row.Fields(), path)
				case !slices.Contains(covered, path.String()):
					t.Errorf("%s: %s has no case", name, path)
				}
			}
		}
		walk(k.kind.Traits().Rows, nil)
	}
}
