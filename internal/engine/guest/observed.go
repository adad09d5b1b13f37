package guest

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"terraform.local/pve/proxmox/internal/option"
)

// Observed is a guest as Proxmox showed it at one moment. It holds no password.
type Observed struct {
	// Current is in effect. It includes the facts that Proxmox keeps elsewhere, such as KeyNode.
	Current option.Config `json:"current"`
	// Pending and Removing wait for the guest to stop.
	Pending  option.Config `json:"pending,omitempty"`
	Removing []string      `json:"removing,omitempty"`

	// Process changes when the guest is started, or migrates.
	Process Process `json:"process,omitzero"`

	// Uptime is known only during an apply.
	Uptime time.Duration `json:"-"`

	Digest string `json:"digest,omitempty"`
	// RawDigest is that of the file from which a container's raw lines were read.
	RawDigest string `json:"raw-digest,omitempty"`
	HA        bool   `json:"ha,omitempty"`
	// Restarting says that its description ends in the restart marker, which Current leaves out.
	Restarting bool `json:"restarting,omitempty"`
}

// Process is where a guest runs. Its PID is 0 while the guest is off.
type Process struct {
	Node string `json:"node"`
	PID  int    `json:"pid,omitempty"`
}

// ID returns the guest's id, or 0 if it has none yet.
func (s Observed) ID() int {
	id, _ := strconv.Atoi(s.Current[KeyID])
	return id
}

// Node returns the node that the guest is on.
func (s Observed) Node() string { return s.Current[KeyNode] }

// Running reports whether the guest is powered on.
func (s Observed) Running() bool { return isRunning(s.Current) }

// Effective returns the config as it will be once nothing is pending.
func (s Observed) Effective() option.Config {
	config := s.Current.Clone()
	maps.Copy(config, s.Pending)
	for _, key := range s.Removing {
		delete(config, key)
	}
	return config
}

// IsPending reports whether a change or removal of the key waits for the guest to stop.
func (s Observed) IsPending(key string) bool {
	_, changed := s.Pending[key]
	return changed || slices.Contains(s.Removing, key)
}

// put notes the result of a step. It copies the config, which earlier deltas share.
func (s *Observed) put(key, text string) {
	s.Current = s.Current.Clone()
	s.Current.Put(key, text)
}

// setPower notes what Proxmox says of the guest's process.
func (s *Observed) setPower(status string, pid int) {
	s.Current[KeyRunning], s.Process = option.Of(status == "running").Text(), Process{s.Node(), pid}
}

func isRunning(config option.Config) bool { return config[KeyRunning] != "0" }

// IsTemplate reports whether the config is a template's.
func IsTemplate(config option.Config) bool { return config[KeyTemplate] == "1" }

// isOption reports whether a key is set by writing the config.
func isOption(key string) bool { return !isPseudo(key) && key != KeyTemplate }

func isPseudo(key string) bool { return strings.HasPrefix(key, ":") }

// Label names a guest for people, as in "VM 120 (web)". An id of 0 and an empty name are left out.
func (t *Traits) Label(id int, name string) string {
	switch {
	case id != 0 && name != "":
		return fmt.Sprintf("%s %d (%s)", t.Noun, id, name)
	case id != 0:
		return fmt.Sprintf("%s %d", t.Noun, id)
	case name != "":
		return fmt.Sprintf("%s %q", t.Noun, name)
	}
	return t.Noun + " without a name"
}

// LabelOf is Label for a configuration or state.
func (t *Traits) LabelOf(v option.Value) string {
	return t.Label(v.Get("vm_id").Int(), v.Get("name").Text())
}
