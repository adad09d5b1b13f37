package firewall

import (
	"cmp"
	"slices"

	"terraform.local/pve/proxmox/internal/option"
)

// pair finds, for each wanted rule, the position of the rule that will become
// it, or -1. settled marks those that need not move.
func pair(have, want []option.Config) (source []int, settled []bool) {
	wanted := positionsByTraffic(want)
	source, settled = commonRules(have, wanted, len(want)), make([]bool, len(want))
	taken, stays := make([]bool, len(have)), make([]bool, len(have))
	for j, i := range source {
		if settled[j] = i >= 0; settled[j] {
			taken[i], stays[i] = true, true
		}
	}
	for _, i := range unpaired(source, len(have)) {
		same := wanted[traffic(have[i])]
		if at := slices.IndexFunc(same, func(j int) bool { return source[j] < 0 }); at >= 0 {
			source[same[at]], taken[i] = i, true
		}
	}
	// A rule that goes is rewritten as one that comes in its place, which is one write and leaves no gap.
	next := 0
	for j, i := range source {
		if settled[j] {
			next = i + 1
		}
		for ; source[j] < 0 && next < len(have) && !stays[next]; next++ {
			if !taken[next] {
				source[j], settled[j] = next, true
			}
		}
	}
	return source, settled
}

// unpaired returns, in order, the positions of a list of count rules that source does not have.
func unpaired(source []int, count int) (positions []int) {
	paired := make([]bool, count)
	for _, i := range source {
		if i >= 0 {
			paired[i] = true
		}
	}
	for i, is := range paired {
		if !is {
			positions = append(positions, i)
		}
	}
	return positions
}

func positionsByTraffic(rules []option.Config) map[string][]int {
	positions := make(map[string][]int, len(rules))
	for i, rule := range rules {
		key := traffic(rule)
		positions[key] = append(positions[key], i)
	}
	return positions
}

// subsequence is a common subsequence of two lists: the positions of its first rule, and the rest.
type subsequence struct {
	have, want int
	rest       *subsequence
	// length counts its rules, and inForce those that are enabled.
	length, inForce int
}

// better prefers the longer, then the one with more rules in force, so that a new rule moves and they stay, then the one that starts first.
func better(a, b *subsequence) *subsequence {
	if cmp.Or(a.length-b.length, a.inForce-b.inForce, b.want-a.want, b.have-a.have) > 0 {
		return a
	}
	return b
}

// commonRules matches a longest common subsequence of have and the count wanted rules. It looks only at pairs of the same rule.
func commonRules(have []option.Config, wanted map[string][]int, count int) []int {
	// best is a Fenwick tree over the wanted positions, counted from the end.
	none := &subsequence{}
	best := slices.Repeat([]*subsequence{none}, count+1)
	bestFrom := func(j int) *subsequence {
		found := none
		for k := count - j; k > 0; k -= k & -k {
			found = better(found, best[k])
		}
		return found
	}
	for i, rule := range slices.Backward(have) {
		for _, j := range wanted[traffic(rule)] {
			rest := bestFrom(j + 1)
			longer := &subsequence{i, j, rest, rest.length + 1, rest.inForce + option.Of(rule["enable"]).Int()}
			for k := count - j; k <= count; k += k & -k {
				best[k] = better(best[k], longer)
			}
		}
	}
	source := slices.Repeat([]int{-1}, count)
	for s := bestFrom(0); s != none; s = s.rest {
		source[s.want] = s.have
	}
	return source
}
