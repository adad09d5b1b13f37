// Package contract is what every resource, data source and action offers to the provider, and the rules that all
// of them share. It knows no Terraform: values are option.Value, and all that a user is told is a Problem.
package contract

import (
	"context"

	"terraform.local/pve/proxmox/internal/option"
)

// Area lists what one folder adds to the provider.
type Area struct {
	Resources   []*Resource
	DataSources []*DataSource
	Ephemerals  []*Ephemeral
	Actions     []*Action
}

// Schema is what a user can write and read in one type of block.
type Schema struct {
	// Name is the type without "proxmox_".
	Name string
	Doc  string
	Rows option.Rows
}

// TypeName returns the type as a configuration spells it.
func (s Schema) TypeName() string { return "proxmox_" + s.Name }

// Validate finds the mistakes that show in a configuration alone.
func (s Schema) Validate(config option.Value) Problems { return Validate(s.Rows, config) }

// Result is a handler's answer. It counts beside an error too.
type Result struct {
	// State is the planned or the new state. It is null if the object does not exist.
	State option.Value
	// Replace lists, in a plan, the attributes whose change replaces the object.
	Replace []option.Path
	// Unread says that a refresh has kept the state as it was, because what is there now is not this resource's.
	Unread bool
	// Uses lists, in a plan, the objects that this one needs once the plan is applied. The plan may remove none of them.
	Uses []Ref
	// Problems are warnings. Those of a plan can have any severity.
	Problems Problems
}

// explained adds the error of a call to its result. summary is for an error that brings none of its own.
func (r Result) explained(summary string, err error) Result {
	r.Problems = append(r.Problems, explain(summary, err)...)
	return r
}

// DataSource reads something. Its rows are its arguments, and what it reports as outputs.
type DataSource struct {
	Schema
	// Fetch returns the arguments together with what was found.
	Fetch func(ctx context.Context, run *Run, arguments option.Value) (Result, error)
}

// Read answers the CLI's call.
func (d *DataSource) Read(ctx context.Context, run *Run, arguments option.Value) Result {
	result, err := d.Fetch(ctx, run, arguments)
	return result.explained("Cannot read "+d.TypeName(), err)
}

// Ephemeral makes something that lasts for one run, and never enters state.
type Ephemeral struct {
	Schema
	// Make returns the configuration with its outputs, of which one is "id". Remove gets that id.
	Make   func(ctx context.Context, run *Run, config option.Value) (option.Value, error)
	Remove func(ctx context.Context, run *Run, id string) error
}

// Open answers the CLI's call.
func (e *Ephemeral) Open(ctx context.Context, run *Run, config option.Value) Result {
	opened, err := e.Make(ctx, run, config)
	return Result{State: opened}.explained("Cannot open "+e.TypeName(), err)
}

// Close answers the CLI's call.
func (e *Ephemeral) Close(ctx context.Context, run *Run, id string) Problems {
	return explain("Cannot close "+e.TypeName(), e.Remove(ctx, run, id))
}

// Action does something once, and has no state. Its rows are all inputs.
type Action struct {
	Schema
	Do ActionFunc
}

// ActionFunc does an action's work, and returns warnings. The CLI prints each line given to progress at once.
type ActionFunc func(ctx context.Context, run *Run, config option.Value, progress func(line string)) (Problems, error)

// Invoke answers the CLI's call.
func (a *Action) Invoke(ctx context.Context, run *Run, config option.Value, progress func(line string)) Problems {
	warnings, err := a.Do(ctx, run, config, progress)
	return append(warnings, explain(a.TypeName()+" failed", err)...)
}
