package firewall

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"terraform.local/pve/proxmox/internal/contract"
	"terraform.local/pve/proxmox/internal/engine/object"
	"terraform.local/pve/proxmox/internal/option"
)

// reviewChanges lists the rules that really change, where others shift. The CLI shows each of those as changed too.
// It is printed again after the apply, so it has no tense.
func reviewChanges(_ context.Context, _ *object.Cluster, change contract.Change) contract.Problems {
	have, want := rulesIn(change.Prior), rulesIn(change.Planned)
	if idOf(change.Prior) != idOf(change.Planned) {
		return nil
	}
	source, settled := pair(have, want)
	var lines []string
	counts, shifts := map[string]int{}, false
	list := func(kind, format string, args ...any) {
		counts[kind]++
		lines = append(lines, fmt.Sprintf(format, args...))
	}
	for j, i := range source {
		if i < 0 {
			list("added", "+ rule.%d %s", j, outline(want[j]))
			continue
		}
		shifts = shifts || i != j && traffic(have[i]) == traffic(want[j])
		switch altered := alteredAttributes(have[i], want[j]); {
		case !settled[j]:
			list("moved", "~ rule.%d (%s) %s", j, strings.Join(append([]string{fmt.Sprintf("was rule.%d", i)}, altered...), ", "), outline(want[j]))
		case altered != nil:
			list("changed", "~ rule.%d (%s) %s", j, strings.Join(altered, ", "), outline(want[j]))
		}
	}
	for _, i := range unpaired(source, len(have)) {
		list("removed", "- the former rule.%d %s", i, outline(have[i]))
	}
	if !shifts {
		return nil
	}
	return contract.Problems{{
		Summary: tally(counts),
		Detail: "The plan compares rules by position, so it also shows rules that only move up or down because others were added or removed. " +
			"These are all of the real changes:\n\n  " + strings.Join(lines, "\n  "),
	}}
}

// tally prints the counts as in "2 rules added and 1 removed".
func tally(counts map[string]int) string {
	var phrases []string
	for _, kind := range []string{"added", "changed", "moved", "removed"} {
		switch n := counts[kind]; {
		case n == 0:
		case phrases != nil:
			phrases = append(phrases, fmt.Sprintf("%d %s", n, kind))
		case n == 1:
			phrases = []string{"1 rule " + kind}
		default:
			phrases = []string{fmt.Sprintf("%d rules %s", n, kind)}
		}
	}
	return option.Enumerate(phrases, "and")
}

func rulesIn(v option.Value) (rules []option.Config) {
	for _, rule := range v.Get("rule").Items() {
		rules = append(rules, object.EncodeItem(ruleRows, rule))
	}
	return rules
}

func alteredAttributes(was, is option.Config) (names []string) {
	for _, f := range option.Leaves(ruleRows, nil, "") {
		if !f.Row.Same(f.Read(was), f.Read(is)) {
			names = append(names, f.Row.Name)
		}
	}
	return names
}

// outline leaves out the addresses. They may come from a sensitive variable, which a provider is not told.
func outline(rule option.Config) string { return describe(rule, "source", "dest") }

// describe prints a rule as a configuration has it, without the values of the hidden keys.
func describe(rule option.Config, hidden ...string) string {
	var parts []string
	for _, f := range option.Leaves(ruleRows, nil, "") {
		switch text := rule[f.Key]; {
		case text == "" || f.Key == "enable" || f.Key == "log":
		case option.HasUnknown(text):
			parts = append(parts, f.Row.Name+" = (known after apply)")
		case slices.Contains(hidden, f.Key):
			parts = append(parts, f.Row.Name+" = ...")
		default:
			parts = append(parts, fmt.Sprintf("%s = %q", f.Row.Name, text))
		}
	}
	return "{ " + strings.Join(parts, ", ") + " }"
}
