package harness

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
)

func (e *Env) statePath() string { return filepath.Join(e.Dir, "terraform.tfstate") }

// StateFile returns the whole state file, which is null before there is one. Reading it costs no run of the CLI.
func (e *Env) StateFile() Value {
	e.t.Helper()
	data, err := os.ReadFile(e.statePath())
	if errors.Is(err, fs.ErrNotExist) || err == nil && len(data) == 0 {
		return Value{t: e.t, name: "state"}
	}
	e.must(err)
	return decodeValue(e.t, "state", data)
}

func (e *Env) instances() map[string]Value {
	e.t.Helper()
	instances := map[string]Value{}
	for _, resource := range e.StateFile().List("resources") {
		address := resource.Get("type") + "." + resource.Get("name")
		if resource.Get("mode") == "data" {
			address = "data." + address
		}
		address = join(resource.Get("module"), address)
		for _, instance := range resource.List("instances") {
			switch key := instance.At("index_key").raw.(type) {
			case nil:
				instances[address] = instance
			case string:
				instances[fmt.Sprintf("%s[%q]", address, key)] = instance
			default:
				instances[fmt.Sprintf("%s[%v]", address, key)] = instance
			}
		}
	}
	return instances
}

// Addresses returns the sorted addresses of all that is in state.
func (e *Env) Addresses() []string {
	e.t.Helper()
	return slices.Sorted(maps.Keys(e.instances()))
}

// State returns the attributes of a resource or data source, which must be in state.
func (e *Env) State(address string) Value {
	e.t.Helper()
	instance, ok := e.instances()[address]
	if !ok {
		e.t.Fatalf("state has no %s, only %q", address, e.Addresses())
	}
	return Value{e.t, "state of " + address, instance.At("attributes").raw}
}

// Output returns the value of an output.
func (e *Env) Output(name string) Value {
	e.t.Helper()
	return Value{e.t, "output " + name, e.StateFile().At("outputs." + name + ".value").raw}
}

// LoseState deletes the state file.
func (e *Env) LoseState() {
	e.t.Helper()
	e.must(os.Remove(e.statePath()))
}
