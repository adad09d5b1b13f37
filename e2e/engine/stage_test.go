package engine_test

import (
	"terraform.local/pve/proxmox/e2e/engine"
	"terraform.local/pve/proxmox/internal/engine/guest"
	"terraform.local/pve/proxmox/internal/pvesim"
)

// A stage is a cluster of three nodes that a sequence is played on.
type stage interface {
	engine.Cluster
	// newResource returns a resource for the guest (0) or its template (1).
	newResource(t engine.TB, kind guest.Kind, config string, number int) *engine.Resource
	// localize turns the simulator's names in a text into the stage's.
	localize(text string) string
	// byHand makes a call as an admin would, and waits for its task.
	byHand(call apiCall) error
	// await returns once the guests have booted and HA has nothing left to do.
	await(t engine.TB)
	// note tells of something that must go alike on every stage, and noteGuests that it is time to look at the guests.
	note(played sequence, topic string, texts ...string)
	noteGuests(played sequence)
}

// inProcess is the quickest stage. It takes no notes.
type inProcess struct{ *pvesim.Sim }

func newInProcess(p *player) stage {
	sim := quick(p, len(nodes))
	sim.SetBehaviour(pvesim.EveryGuest, pvesim.Behaviour{System: pvesim.SystemAlways})
	if err := sim.PutFile("", "shared:iso/tiny.iso", []byte("image")); err != nil {
		p.Fatalf("%v", err)
	}
	sim.MustCall(p, "POST", "/pools", pvesim.Params{"poolid": pool})
	return inProcess{sim}
}

func (s inProcess) newResource(t engine.TB, kind guest.Kind, config string, _ int) *engine.Resource {
	return engine.New(t, s.Sim, kind, config)
}

func (s inProcess) byHand(call apiCall) error {
	_, err := s.Call(call.method, call.path, call.params)
	return err
}

func (s inProcess) await(engine.TB)                { s.Settle() }
func (inProcess) localize(text string) string      { return text }
func (inProcess) note(sequence, string, ...string) {}
func (inProcess) noteGuests(sequence)              {}

var nodes = []string{"pve", "pve2", "pve3"}

const pool = "one"
