package engine_test

import (
	"flag"
	"fmt"
	"math"
	"testing"

	"pgregory.net/rapid"
)

// These defaults make every run play the same sequences and write no file. The command line overrides them.
func init() {
	for name, value := range map[string]string{"rapid.seed": "1", "rapid.checks": "128", "rapid.nofailfile": "true"} {
		if err := flag.Set(name, value); err != nil {
			panic(err)
		}
	}
}

// usualRefusedShare is a little above the share of plans that long runs see refused. A refused plan tests little, so
// neither new edits nor a stricter provider may raise it unnoticed.
const usualRefusedShare = 0.045

// Whatever the edits, every plan is either rightly refused, or true and in keeping with the promises that player checks.
func TestRandomEditsKeepThePromises(t *testing.T) {
	t.Parallel()
	type outcome struct {
		played sequence
		err    error
	}
	// While it shrinks, rapid draws the same script many times. It also gives up if a failure reads differently the
	// second time, as one with a MAC address would.
	outcomes, steps := map[string]outcome{}, map[verb]int{}
	var failing *script
	scripts := rapid.Custom(anyScript.draw)
	rapid.Check(t, func(t *rapid.T) {
		script := scripts.Draw(t, "script")
		// Most of rapid's attempts to shrink flip a coin, and so give unrelated edits. Playing those would use up its time.
		if failing != nil && !script.isWithin(*failing) {
			return
		}
		key := fmt.Sprint(script)
		o, known := outcomes[key]
		if !known {
			o.played, o.err = play(newInProcess, script.play)
			outcomes[key] = o
		}
		if o.err != nil {
			failing = &script
			t.Fatalf("%v\n\nTo keep this sequence, save it in testdata/sequences:\n\n%s", o.err, o.played)
		}
		for _, s := range o.played {
			steps[s.verb]++
		}
	})

	refused, plans := steps[verbRefused], steps[verbRefused]+steps[verbApply]
	t.Logf("%d of %d plans were refused; the steps were %v", refused, plans, steps)
	// Two standard deviations leave room for chance, which matters in a short run.
	usual := usualRefusedShare * float64(plans)
	if limit := usual + 2*math.Sqrt(usual); float64(refused) > limit {
		t.Errorf("%d of %d plans were refused, want at most %d", refused, plans, int(limit))
	}
}
