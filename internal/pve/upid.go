package pve

import (
	"fmt"
	"regexp"
	"strconv"
)

// UPID names a task. The zero value stands for a call that needed none.
type UPID struct {
	Node string // where the task runs, which need not be the node that was asked
	Type string // such as "qmclone"
	ID   string // what it works on, if anything; for a clone, the source
	User string
	// Start is in seconds of the node's clock, and Ticks in hundredths since the node booted.
	Start, Ticks int64
	text         string
}

var upidForm = regexp.MustCompile(`^UPID:([a-zA-Z0-9](?:[a-zA-Z0-9-]*[a-zA-Z0-9])?):[0-9A-Fa-f]{8}:([0-9A-Fa-f]{8,9}):([0-9A-Fa-f]{8}):([^:\s]+):([^:\s]*):([^:\s]+):$`)

// ParseUPID reads a task id.
func ParseUPID(text string) (UPID, error) {
	m := upidForm.FindStringSubmatch(text)
	if m == nil {
		return UPID{}, fmt.Errorf("%q is not a task id", text)
	}
	ticks, _ := strconv.ParseInt(m[2], 16, 64) // The pattern has checked both.
	start, _ := strconv.ParseInt(m[3], 16, 64)
	return UPID{Node: m[1], Type: m[4], ID: m[5], User: m[6], Start: start, Ticks: ticks, text: text}, nil
}

// Precedes reports whether the task is known to have started before another.
func (u UPID) Precedes(other UPID) bool {
	return u.Start < other.Start || u.Start == other.Start && u.Node == other.Node && u.Ticks < other.Ticks
}

// UnmarshalText implements encoding.TextUnmarshaler.
func (u *UPID) UnmarshalText(text []byte) (err error) {
	*u, err = ParseUPID(string(text))
	return err
}

// String returns the id as Proxmox wrote it.
func (u UPID) String() string { return u.text }

// IsZero reports whether there is no task.
func (u UPID) IsZero() bool { return u.text == "" }

// Label names the task for people: "qmclone 9000 on pve".
func (u UPID) Label() string {
	if u.ID == "" {
		return u.Type + " on " + u.Node
	}
	return u.Type + " " + u.ID + " on " + u.Node
}

func (u UPID) path(parts ...string) string {
	return Path("nodes", u.Node, "tasks", u.text) + Path(parts...)
}
