package guest

import (
	"slices"
	"strings"

	"terraform.local/pve/proxmox/internal/option"
)

// Severity says what a problem does to a plan and to an apply.
type Severity uint8

const (
	// Warning only informs.
	Warning Severity = iota
	// Obstacle may be gone by the time of the apply. It is a warning in a plan, and an error before the first write.
	Obstacle
	// Refusal is an error in a plan too.
	Refusal
)

// Problem is something to tell the user.
type Problem struct {
	Severity Severity
	// Path is the attribute concerned, if there is one.
	Path option.Path
	// Summary names the guest and the cause, and Detail the way out.
	Summary, Detail string
	// Missing is the object whose absence is the problem, if the same run could create it.
	Missing Object
}

// Object is something in the cluster that a guest depends on.
type Object struct {
	Kind option.Reference
	Name string
}

// Problems is a list of problems, and the error of an apply that they stop.
type Problems []Problem

func (ps Problems) Error() string {
	texts := make([]string, len(ps))
	for i, p := range ps {
		texts[i] = p.Summary + ". " + p.Detail
	}
	return strings.Join(texts, "\n")
}

// Blocking returns the problems that stop an apply.
func (ps Problems) Blocking() Problems {
	return slices.DeleteFunc(slices.Clone(ps), func(p Problem) bool { return p.Severity == Warning })
}

// add leaves out what has been said already.
func (ps *Problems) add(p Problem) {
	if !slices.ContainsFunc(*ps, func(other Problem) bool { return other.Summary == p.Summary }) {
		*ps = append(*ps, p)
	}
}

// Failure is a step that failed.
type Failure struct {
	// Summary names the guest and the step.
	Summary string
	Err     error
}

func (f *Failure) Error() string { return f.Summary + ": " + f.Err.Error() }

func (f *Failure) Unwrap() error { return f.Err }

// Action is a step that planned_actions must list before an apply may take it.
type Action struct {
	// Head is the same whenever the step is planned. Tail adds the particulars.
	Head, Tail string
}

func (a Action) String() string {
	if a.Tail == "" {
		return a.Head
	}
	return a.Head + ": " + a.Tail
}

// In reports whether a value of planned_actions lists the action.
func (a Action) In(planned []string) bool {
	return slices.ContainsFunc(planned, func(text string) bool { return text == a.Head || strings.HasPrefix(text, a.Head+": ") })
}
