package peerstate

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/hashicorp/terraform-plugin-go/tfprotov6"
)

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
		`null`:                                  0,
	} {
		old, err := Parse(&tfprotov6.RawState{JSON: []byte(state)})
		if err != nil {
			t.Fatal(err)
		}
		if id, err := old.GuestID(); id != want || (err != nil) != (want == 0) {
			t.Errorf("%s gives %d, %v; want %d", state, id, err, want)
		}
	}
	old, _ := Parse(&tfprotov6.RawState{Flatmap: map[string]string{"id": "pve/qemu/127"}})
	if id, err := old.GuestID(); id != 127 {
		t.Errorf("a flat state gives %d, %v", id, err)
	}
}

func TestAnErrorQuotesNoState(t *testing.T) {
	if _, err := Parse(&tfprotov6.RawState{JSON: []byte(`{"password": hunter2}`)}); err == nil || strings.ContainsAny(err.Error(), `'"`) {
		t.Errorf("got %v", err)
	}
}

func FuzzParse(f *testing.F) {
	f.Add([]byte(`{"id": "pve/qemu/120", "source_raw": [{"data": "a"}], "vmid": 0}`))
	recorded, _ := filepath.Glob("../../../e2e/testdata/peers/*container*/state.json")
	for _, path := range recorded {
		text, _ := os.ReadFile(path)
		_, attributes, _ := strings.Cut(string(text), `"attributes":`)
		attributes, _, _ = strings.Cut(attributes, `,"sensitive_attributes"`)
		f.Add([]byte(attributes))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		old, err := Parse(&tfprotov6.RawState{JSON: data})
		if err != nil {
			return
		}
		for name := range old {
			old.Block(name).Text(name, "data")
			old.Text(name)
		}
		if id, err := old.GuestID(); (err == nil) != (id >= 100 && id <= 999999999) {
			t.Errorf("got the id %d and %v", id, err)
		}
	})
}
