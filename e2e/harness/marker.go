package harness

import (
	"crypto/rand"
	"os"
	"os/exec"
	"strings"
)

// Marks remembers, for some slots, which volume was there and the text that was written into it.
type Marks map[string]mark

type mark struct{ volume, text string }

// Mark writes a text of its own into the volume in each slot, to prove later that the data survived.
func (g Guest) Mark(slots ...string) Marks {
	g.e.t.Helper()
	marks := Marks{}
	for _, slot := range slots {
		m := mark{g.Volume(slot), slot + "-" + rand.Text()}
		switch {
		case g.e.sim != nil:
			g.e.must(g.e.sim.WriteMarker(m.volume, m.text))
		case markerProgram() != "":
			g.e.runMarker("write", m.volume, m.text)
		default:
			g.e.t.Logf("E2E_MARKER is not set, so the contents of %s are not checked", m.volume)
		}
		marks[slot] = m
	}
	return marks
}

// ExpectKept expects each slot to hold the same volume as when it was marked, with its data.
func (g Guest) ExpectKept(marks Marks, slots ...string) {
	g.e.t.Helper()
	for _, slot := range slots {
		g.ExpectMoved(marks, slot, slot)
	}
}

// ExpectMoved expects the volume that was marked in one slot to be in another, such as unused0, with its data.
func (g Guest) ExpectMoved(marks Marks, from, to string) {
	g.e.t.Helper()
	if got, want := g.Volume(to), marks[from].volume; got != want {
		g.e.t.Fatalf("%s of guest %d holds %s, want %q from %s", to, g.ID, got, want, from)
	}
	g.expectText(to, marks[from].text)
}

// ExpectCopied expects a slot to hold the data that was marked in it, in whichever volume: after a change of storage,
// a migration or a clone.
func (g Guest) ExpectCopied(marks Marks, slot string) {
	g.e.t.Helper()
	if _, marked := marks[slot]; !marked {
		g.e.t.Fatalf("%s was not marked", slot)
	}
	g.expectText(slot, marks[slot].text)
}

func (g Guest) expectText(slot, want string) {
	g.e.t.Helper()
	var got string
	switch volume := g.Volume(slot); {
	case g.e.sim != nil:
		got = g.e.sim.Marker(volume)
	case markerProgram() != "":
		got = g.e.runMarker("read", volume)
	default:
		return
	}
	if got != want {
		g.e.t.Fatalf("%s of guest %d has lost its data: it holds %q, want %q", slot, g.ID, got, want)
	}
}

func markerProgram() string { return os.Getenv("E2E_MARKER") }

func (e *Env) runMarker(args ...string) string {
	e.t.Helper()
	out, err := exec.Command(markerProgram(), args...).CombinedOutput()
	if err != nil {
		e.t.Fatalf("E2E_MARKER %q: %v\n%s", args, err, out)
	}
	return strings.TrimSpace(string(out))
}
