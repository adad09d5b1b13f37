package harness

import (
	"encoding/json"
	"maps"
	"path/filepath"
	"reflect"
	"slices"
	"strings"

	tfjson "github.com/hashicorp/terraform-json"
)

// A Plan is a saved plan. The first look at its attributes costs one more run of the CLI.
type Plan struct {
	*Result
	e        *Env
	file     string
	json     *tfjson.Plan
	rendered *Result
}

// Plan makes and saves a plan, which must succeed and write nothing to the server.
func (e *Env) Plan(args ...string) *Plan {
	e.t.Helper()
	file := filepath.Join(e.t.TempDir(), "plan")
	r := e.Run(append([]string{"plan", "-out=" + file}, args...)...)
	p := &Plan{Result: r.ExpectSuccess().ExpectNoWrites(), e: e, file: file}
	if showsRuns() {
		p.Rendered()
	}
	return p
}

// Rendered returns the plan as a person sees it, with its attributes. It costs one more run of the CLI.
func (p *Plan) Rendered() *Result {
	p.t.Helper()
	if p.rendered == nil {
		p.rendered = p.e.Run("show", p.file).ExpectSuccess()
	}
	return p.rendered
}

// Apply applies the saved plan, which must succeed.
func (p *Plan) Apply() *Result {
	p.t.Helper()
	return p.e.Run("apply", p.file).ExpectSuccess()
}

// Converge applies the saved plan, and then expects an empty one. It returns the result of the apply.
func (p *Plan) Converge() *Result {
	p.t.Helper()
	r := p.Apply()
	p.e.ExpectEmptyPlan()
	return r
}

// ApplyFails expects applying the saved plan to end in an error that has all the words.
func (p *Plan) ApplyFails(words ...string) *Result {
	p.t.Helper()
	return p.e.Run("apply", p.file).ExpectError(words...)
}

// JSON returns the plan as show -json gives it.
func (p *Plan) JSON() *tfjson.Plan {
	p.t.Helper()
	if p.json == nil {
		p.json = new(tfjson.Plan)
		p.json.UseJSONNumber(true)
		p.e.must(json.Unmarshal([]byte(p.e.Run("show", "-json", p.file).ExpectSuccess().Stdout), p.json))
	}
	return p.json
}

func (p *Plan) change(address string) *tfjson.Change {
	p.t.Helper()
	for _, c := range p.JSON().ResourceChanges {
		if c.Address == address {
			return c.Change
		}
	}
	p.fatalf("the plan has no %s", address)
	return nil
}

// After returns the planned attributes. Unknown ones are absent.
func (p *Plan) After(address string) Value {
	p.t.Helper()
	return Value{p.t, "planned " + address, p.change(address).After}
}

// Unknown returns the sorted paths of the attributes that are known only after the apply.
func (p *Plan) Unknown(address string) []string {
	p.t.Helper()
	return unknownPaths("", p.change(address).AfterUnknown)
}

// Changed returns the sorted paths of the attributes that change or are unknown, such as "disks.scsi0.size".
// A path ends at a list or set, and at a map's entry or a block that comes or goes.
func (p *Plan) Changed(address string) []string {
	p.t.Helper()
	c := p.change(address)
	return changedPaths("", c.Before, c.After, c.AfterUnknown)
}

// ExpectUpdate expects that the plan only updates one resource in place, and exactly these of its attributes.
// planned_actions is left out of the comparison: see ExpectPlannedAction.
func (p *Plan) ExpectUpdate(address string, paths ...string) *Plan {
	p.t.Helper()
	p.ExpectOnly(Update, address)
	got := slices.DeleteFunc(p.Changed(address), func(path string) bool { return path == "planned_actions" })
	if want := slices.Sorted(slices.Values(paths)); !slices.Equal(got, want) {
		p.fatalf("%s changes %q, want %q", address, got, want)
	}
	return p
}

// ExpectKnown expects that nothing at or below the paths is unknown.
func (p *Plan) ExpectKnown(address string, paths ...string) *Plan {
	p.t.Helper()
	for _, unknown := range p.Unknown(address) {
		for _, path := range paths {
			if strings.HasPrefix(unknown+".", path+".") || strings.HasPrefix(path, unknown+".") {
				p.fatalf("%s of %s is unknown", unknown, address)
			}
		}
	}
	return p
}

// ExpectPlannedAction expects one entry of planned_actions that has all the words.
func (p *Plan) ExpectPlannedAction(address string, words ...string) *Plan {
	p.t.Helper()
	if !anyHas(p.After(address).Strings("planned_actions"), words) {
		p.fatalf("want %q in planned_actions of %s", words, address)
	}
	return p
}

func join(path, key string) string { return strings.TrimPrefix(path+"."+key, ".") }

func unknownPaths(path string, unknown any) []string {
	var paths []string
	switch u := unknown.(type) {
	case bool:
		if u {
			return []string{path}
		}
	case []any:
		if slices.ContainsFunc(u, func(item any) bool { return len(unknownPaths(path, item)) > 0 }) {
			return []string{path}
		}
	case map[string]any:
		for key, child := range u {
			paths = append(paths, unknownPaths(join(path, key), child)...)
		}
	}
	slices.Sort(paths)
	return paths
}

func changedPaths(path string, before, after, unknown any) []string {
	was, wasObject := before.(map[string]any)
	is, isObject := after.(map[string]any)
	if !wasObject || !isObject {
		if reflect.DeepEqual(before, after) && len(unknownPaths(path, unknown)) == 0 {
			return nil
		}
		return []string{path}
	}
	unknowns, _ := unknown.(map[string]any)
	keys := maps.Clone(was)
	maps.Copy(keys, is)
	maps.Copy(keys, unknowns)
	var paths []string
	for key := range keys {
		paths = append(paths, changedPaths(join(path, key), was[key], is[key], unknowns[key])...)
	}
	slices.Sort(paths)
	return paths
}
