package pve

import (
	"fmt"
	"regexp"
)

// UPID names a task. The zero value stands for a call that needed none.
type UPID struct {
	Node string // where the task runs, which need not be the node that was asked
	Type string // such as "qmclone"
	ID   string // what it works on, if anything; for a clone, the source
	User string
	text string
}

var upidForm = regexp.MustCompile(`^UPID:([a-zA-Z0-9](?:[a-zA-Z0-9-]*[a-zA-Z0-9])?):[0-9A-Fa-f]{8}:[0-9A-Fa-f]{8,9}:[0-9A-Fa-f]{8}:([^:\s]+):([^:\s]*):([^:\s]+):$`)

// ParseUPID reads a task id.
func ParseUPID(text string) (UPID, error) {
	m := upidForm.FindStringSubmatch(text)
	if m == nil {
		return UPID{}, fmt.Errorf("%q is not a task id", text)
	}
	return UPID{Node: m[1], Type: m[2], ID: m[3], User: m[4], text: text}, nil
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
