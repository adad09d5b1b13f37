package container

import (
	"fmt"
	"strings"
	"testing"
)

func TestARangeMustLieWhollyInRootsSubordinateIDs(t *testing.T) {
	const file = "root:100:10\nalice:110:10\n0:120:5\nroot:125:5\n# root:130:5\n"
	for text, allowed := range map[string]bool{
		"u 0 100 10": true, "u 0 100 11": false, "u 0 99 2": false, "u 0 110 1": false, "u 5 120 10": true, "u 0 130 1": false,
		"g 0 100 1": false, "g 7 0 1": true, "g 7 0 2": false,
	} {
		if missing := parseIDMap(text).outside(file, ""); (missing == nil) != allowed {
			t.Errorf("%s: missing %v", text, missing)
		}
	}
}

func TestAMapHasNoMoreRangesThanLinuxTakes(t *testing.T) {
	text := "g 0 100000 1"
	for id := range maxRanges {
		text += fmt.Sprintf("\nu %d %d 1", id, 100000+id)
	}
	if fault := parseIDMap(text).fault(); fault != "" {
		t.Error(fault)
	}
	if fault := parseIDMap(text + "\nu 1000 1000 1").fault(); !strings.Contains(fault, "341 ranges of users") {
		t.Errorf("the fault is %q", fault)
	}
}

func TestTheIDsThatAMapMovesOrDropsAreJoined(t *testing.T) {
	next := parseIDMap("u 0 100000 1000\nu 1000 1000 1\nu 1001 5000 2\nu 1003 101003 64533\ng 0 100000 60000")
	if got := unprivilegedIDs.differing(next).forMount(); got != "u:1000:101000:3;g:60000:160000:5536" {
		t.Error(got)
	}
}
