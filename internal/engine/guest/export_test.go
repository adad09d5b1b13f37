package guest

import (
	"fmt"

	"terraform.local/pve/proxmox/internal/option"
)

// Private is all of a guest's private state.
type Private = private

// NewGuestInput is the input of Diff for a guest that does not exist.
var NewGuestInput = newGuestInput

// AfterApply returns the state and the record that applying a configuration leaves, if the guest then is as seen.
func AfterApply(kind Kind, want option.Value, seen Observed) (option.Value, Record) {
	record := Record{Managed: true}
	record.update(kind, seen)
	d := Diff(Input{Kind: kind, Want: want, Record: record})
	record = d.Record.applied(&d, want)
	return stateOf(kind, want, record), record
}

// TargetAroundSteps prints the result of the first stage, before and after the second has read it.
func TargetAroundSteps(in Input) (before, after string) {
	t := buildTarget(in)
	before = fmt.Sprintf("%#v", t)
	orderSteps(t, in.NoRestart)
	return before, fmt.Sprintf("%#v", t)
}
