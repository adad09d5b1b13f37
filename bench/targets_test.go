package main

import (
	"slices"
	"strings"
	"testing"
	"time"

	"terraform.local/pve/proxmox/internal/pvesim"
)

const second = time.Second

func wantVerdicts(t *testing.T, results map[key]measurement, lines ...string) {
	t.Helper()
	var out strings.Builder
	r := report{&out, settings{sizes: map[string][]int{lifecycle: {100, 1000}, churn: {20}, rules: {500, 50}, mixed: {100}}}, results}
	r.targets()
	for _, want := range lines {
		if !strings.Contains(out.String(), want) {
			t.Errorf("%q is missing from:\n%s", want, &out)
		}
	}
	if got := strings.Count(out.String(), "\n") - 3; got != len(lines) {
		t.Errorf("%d verdicts, want %d:\n%s", got, len(lines), &out)
	}
}

func TestTargetsAreJudgedOnlyForStepsThatFinished(t *testing.T) {
	wantVerdicts(t, map[key]measurement{
		{ours, lifecycle, 100, create}:  {requests: 900},
		{ours, lifecycle, 100, destroy}: {requests: 900},
		{"bpg", lifecycle, 100, create}: {requests: 2000},
		{ours, lifecycle, 100, plan}:    {requests: 108, wall: 2 * second, cpu: 4 * second, providerCPU: second},
		{"bpg", lifecycle, 100, plan}:   {wall: 8 * second},
		{ours, lifecycle, 100, update}:  {requests: 409, writes: 100},
		{ours, lifecycle, 1000, plan}:   {requests: 1003, wall: 24 * second},
		{ours, rules, 50, create}:       {replyBytes: 1e6},
		{ours, rules, 500, create}:      {replyBytes: 100e6},
		{ours, mixed, 100, plan}:        {requests: 511},
	},
		"100, plan: requests | 108 | 107 | MISSED",
		"100, plan: wall time as a share of bpg's | 0.25 | 0.35 | met",
		"100, plan: provider's % of the CPU | 25 | 10 | MISSED",
		"100, update: requests | 409 | 410 | met",
		"100, update: writes for each VM | 1 | 1 | met",
		"1000, plan: requests | 1003 | 1007 | met",
		"1000 against 100, plan: wall time | 12 | 11 | MISSED",
		"rules 500 against 50, create: MB read | 100 | 11 | MISSED",
		"requests for 500 objects | 511 | 510 | MISSED",
	)
}

func TestATargetBelowTheFloorGivesWayToIt(t *testing.T) {
	churned := func(peer time.Duration) map[key]measurement {
		return map[key]measurement{
			{ours, churn, 20, create}:   {wall: 3 * second, floor: 2 * second},
			{ours, churn, 20, destroy}:  {wall: 3 * second, floor: 3 * second, uncleanStops: 1},
			{"bpg", churn, 20, create}:  {wall: peer},
			{"bpg", churn, 20, destroy}: {wall: peer},
		}
	}
	const unclean = "VMs without a clean shutdown | 1 | 0 | MISSED"
	wantVerdicts(t, churned(5*second), "share of bpg's | 0.6 | 0.5 | MISSED", unclean)
	wantVerdicts(t, churned(4*second), "the target, 4.00 s, lies below the floor, 5.00 s", "multiple of the floor | 1.2 | 1.2 | met", unclean)
}

func TestTheFloorCountsRoundsOfTenGuests(t *testing.T) {
	for guests, want := range map[int]time.Duration{1: 3 * second, 10: 3 * second, 11: 6 * second, 100: 30 * second} {
		tasks := slices.Repeat([]pvesim.Task{{Duration: second}, {Duration: 2 * second}}, guests)
		if got := floor(tasks, guests); got != want {
			t.Errorf("%d guests: %s, want %s", guests, got, want)
		}
	}
}
