package engine

import (
	"context"
	"fmt"
	"slices"
	"strings"
)

// Apply applies a plan, which must succeed. Then the guest must be as the plan showed it, and the next plan empty.
func (r *Resource) Apply(plan Plan) {
	r.t.Helper()
	fail := func(what string, details ...string) {
		r.t.Helper()
		g, _ := r.Sim.Guest(r.ID())
		r.t.Fatalf("%s: %s\nconfiguration: %s\nserver: %v\npending: %v\nwrites: %v", what, strings.Join(details, "; "), Show(r.Config), g.Config, g.Pending, last(r.Sim.Writes(), 12))
	}
	if err := r.TryApply(context.Background(), plan); err != nil {
		fail("apply", err.Error())
	}
	applied := r.State
	next := r.Plan()
	// A guest may report addresses at any time. The CLI makes a new entry show its written size, or its blank.
	excused := func(difference string) bool {
		return strings.HasPrefix(difference, "ipv") || strings.Contains(difference, ` was "", `) || strings.Contains(difference, ".size was") && plan.Says("keeps its size")
	}
	if untrue := slices.DeleteFunc(Differences(applied, r.State, nil), excused); len(untrue) > 0 {
		fail("the plan was not true", untrue...)
	}
	if next.Action != None {
		fail(fmt.Sprintf("the next plan is not empty but %s", next.Action), append(Differences(r.State, next.State, nil), next.Problems.Error())...)
	}
}
