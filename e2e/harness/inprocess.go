package harness

import (
	"os"
	"testing"
)

// NewWithoutCLI is NewCluster for a test that calls the provider in its own process. It does not mark the test as parallel.
func NewWithoutCLI(t *testing.T) *Env {
	t.Helper()
	e := &Env{t: t}
	if e.portable() && os.Getenv("E2E_CLUSTER") != "" {
		e.useCluster()
	} else {
		e.useSimulator(threeNodes)
	}
	e.tap = startTap(t, e.server)
	return e
}

// Simulated returns a simulator of three nodes, to compare with, on which the test has the same ids.
func (e *Env) Simulated() *Env {
	e.t.Helper()
	twin := &Env{t: e.t}
	twin.useSimulator(threeNodes)
	twin.ID, twin.tap = e.ID, startTap(e.t, twin.server)
	return twin
}

// Login returns the provider's endpoint, whose certificate nobody has signed, and its API token.
func (e *Env) Login() (endpoint, token string) { return e.tap.url(), e.server.token }

// ReadMarker returns the line of text that is stored in a volume. On a cluster that takes E2E_MARKER.
func (e *Env) ReadMarker(volume string) string {
	e.t.Helper()
	if e.sim != nil {
		return e.sim.Marker(volume)
	}
	return e.runMarker("read", volume)
}

// WriteMarker stores a line of text in a volume. On a cluster that takes E2E_MARKER.
func (e *Env) WriteMarker(volume, text string) {
	e.t.Helper()
	if e.sim != nil {
		e.must(e.sim.WriteMarker(volume, text))
	} else {
		e.runMarker("write", volume, text)
	}
}
