package contract

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

func peerState(saved SavedState) (PeerState, error) {
	attributes, err := saved.parse()
	return PeerState{attributes}, err
}

func TestAGuestIsFoundInAnyVersionOfAState(t *testing.T) {
	for state, want := range map[string]int{
		`{"id": "pve/qemu/120", "vmid": 0}`:         120,
		`{"id": "pve/lxc/121", "guest_id": 0}`:      121,
		`{"id": "122", "vm_id": -1, "later": [{}]}`: 122,
		`{"id": 123}`:                           123,
		`{"id": null, "vmid": 124}`:             124,
		`{"id": "pve/qemu/", "vm_id": "125"}`:   125,
		`{"id": "99"}`:                          0,
		`{"id": {"vm_id": 126}, "vmid": 1e400}`: 0,
		`{}`:                                    0,
	} {
		old, err := peerState(SavedState{JSON: []byte(state)})
		if err != nil {
			t.Fatal(err)
		}
		if id, err := old.GuestID(); id != want || (err != nil) != (want == 0) {
			t.Errorf("%s gives %d, %v; want %d", state, id, err, want)
		}
	}
	old, _ := peerState(SavedState{Flat: map[string]string{"id": "pve/qemu/127"}})
	if id, err := old.GuestID(); id != 127 {
		t.Errorf("a flat state gives %d, %v", id, err)
	}
}

func TestAnErrorQuotesNoState(t *testing.T) {
	for _, state := range []string{`{"password": hunter2}`, `null`, ``} {
		if _, err := peerState(SavedState{JSON: []byte(state)}); err == nil || strings.ContainsAny(err.Error(), `'"`) {
			t.Errorf("%s gives %v", state, err)
		}
	}
}

func FuzzParse(f *testing.F) {
	f.Add([]byte(`{"id": "pve/qemu/120", "source_raw": [{"data": "a"}], "vmid": 0}`))
	recorded, _ := filepath.Glob("../../e2e/testdata/peers/*container*/state.json")
	for _, path := range recorded {
		text, _ := os.ReadFile(path)
		_, attributes, _ := strings.Cut(string(text), `"attributes":`)
		attributes, _, _ = strings.Cut(attributes, `,"sensitive_attributes"`)
		f.Add([]byte(attributes))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		old, err := peerState(SavedState{JSON: data})
		if err != nil {
			return
		}
		for name := range slices.Values(old.attributes.Names()) {
			old.Block(name).Text(name, "data")
			old.Text(name)
		}
		if id, err := old.GuestID(); (err == nil) != (id >= 100 && id <= 999999999) {
			t.Errorf("got the id %d and %v", id, err)
		}
	})
}
