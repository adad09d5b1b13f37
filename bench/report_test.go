package main

import (
	"strings"
	"testing"
	"time"
)

func TestTargetsAreJudgedAgainstTheFasterPeerThatFinished(t *testing.T) {
	var out strings.Builder
	r := newReport(&out, settings{sizes: []int{100, 1000}, churn: 20}, nil)
	took := func(name, scenario string, size int, step string, wall, cpu int) {
		r.add(trial{provider{name: name}, scenario, size}, step, measurement{requests: size + 8, wall: time.Duration(wall) * time.Second, cpu: time.Duration(cpu) * time.Second})
	}
	took(ours, lifecycle, 100, plan, 2, 4)
	took("bpg", lifecycle, 100, plan, 4, 10)
	took("telmate", lifecycle, 100, plan, 8, 5)
	took(ours, lifecycle, 1000, plan, 24, 40)
	for _, step := range []string{create, destroy} {
		took(ours, churn, 20, step, 3, 1)
		took("bpg", churn, 20, step, 10, 1)
	}
	took("telmate", churn, 20, create, 1, 1)
	r.targets()
	for _, want := range []string{
		"Requests in an empty plan, 100 VMs | 108 | 107 | MISSED",
		"wall time, 100 VMs, as a share of bpg's | 0.5 | 0.7 | met",
		"CPU, 100 VMs, as a share of telmate's | 0.8 | 0.7 | MISSED",
		"plan, 1000 VMs against 100 | 12 | 11 | MISSED",
		"destroy, wall time, 20 VMs, as a share of bpg's | 0.3 | 0.5 | met",
	} {
		if !strings.Contains(out.String(), want) {
			t.Errorf("%q is missing from:\n%s", want, &out)
		}
	}
}
