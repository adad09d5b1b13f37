package firewall

import (
	"context"
	"maps"
	"slices"

	"terraform.local/pve/proxmox/internal/engine/object"
	"terraform.local/pve/proxmox/internal/option"
)

// readRules returns a list in the form of ruleRows.
func readRules(ctx context.Context, c *object.Cluster, path string) ([]option.Config, error) {
	rules, err := c.List(ctx, path, nil)
	return fromWire(rules), object.GoneIfMissing(err)
}

// showRules is readRules for a state.
func showRules(ctx context.Context, c *object.Cluster, path string) ([]option.Config, error) {
	rules, err := c.List(ctx, path, nil)
	if err != nil {
		return nil, object.GoneIfMissing(err)
	}
	err = objectToMissingGroups(ctx, c, rules)
	return fromWire(markSkipped(rules)), err
}

func byPosition(a, b option.Config) int { return option.Of(a["pos"]).Int() - option.Of(b["pos"]).Int() }

func fromWire(rules []option.Config) []option.Config {
	slices.SortFunc(rules, byPosition)
	for i, rule := range rules {
		if rule["type"] == "group" {
			rule["group"], rule["type"], rule["action"] = rule["action"], "", ""
		}
		rule["enable"] = option.Of(option.Of(rule["enable"]).Int() > 0).Text()
		rules[i] = object.EncodeItem(ruleRows, object.DecodeItem(ruleRows, rule))
		rules[i].Put("group", rule["group"]) // With a capital it names no group, and must be written again.
	}
	return rules
}

func allOnWire(rules []option.Config) []option.Config {
	wire := make([]option.Config, len(rules))
	for i, rule := range rules {
		wire[i] = onWire(rule)
	}
	return wire
}

// onWire returns a rule under the API's keys.
func onWire(rule option.Config) option.Config {
	wire := rule.Clone()
	if group := wire["group"]; group != "" {
		wire["type"], wire["action"] = "group", group
		delete(wire, "group")
	}
	if wire["log"] == "nolog" {
		delete(wire, "log")
	}
	return wire
}

// traffic is what a rule matches and does. Rules that agree in it are the same rule.
func traffic(rule option.Config) string {
	rule = rule.Clone()
	maps.DeleteFunc(rule, func(key, _ string) bool { return key == "comment" || key == "log" || key == "enable" })
	return foldRules(object.JoinItems([]option.Config{rule}))
}

func identical(a, b option.Config) bool {
	return traffic(a) == traffic(b) && a["comment"] == b["comment"] && a["log"] == b["log"] && a["enable"] == b["enable"]
}

type verb uint8

const (
	insert verb = iota // at the top, which is the only place where PVE adds a rule
	move
	rewrite
	remove
)

// step is one write. at is a position in the list as it is, and to one before which a rule moves.
type step struct {
	verb   verb
	at, to int
	rule   option.Config
}

// shortWay returns the writes that lead from have to want. They follow from the two lists alone, so a run that was
// cut short is continued from wherever it stopped. Rules get their places first, are then switched on from the top, and go last.
func shortWay(have, want []option.Config) []step {
	source, settled := pair(have, want)
	gone := unpaired(source, len(have))
	d := newDraft(have)
	above := -1
	for j, id := range source {
		if id >= 0 && !settled[j] {
			d.moveBelow(id, above)
		}
		if id >= 0 {
			above = id
		}
	}
	// New rules at the top need no move if they are added from the last to the first.
	for j := liftNewRules(source, have, want) - 1; j >= 0; j-- {
		source[j] = d.insert(want[j], j == 0)
	}
	for j := range source {
		if source[j] < 0 {
			source[j] = d.insert(want[j], false)
			d.moveBelow(source[j], source[j-1])
		}
	}
	for j, id := range source {
		if !identical(d.rules[id], want[j]) {
			d.steps = append(d.steps, step{verb: rewrite, at: d.position(id), rule: want[j]})
		}
	}
	for _, id := range slices.Backward(gone) {
		d.add(step{verb: remove, at: d.position(id)}, id)
	}
	return d.steps
}

// liftNewRules returns how many rules are added at the top. Above the first rule that stays,
// it lets the rules that are rewritten become the lowest, so that the others are among those.
func liftNewRules(source []int, have, want []option.Config) (added int) {
	var rewritten []int
	for j, i := range source {
		if i >= 0 && traffic(have[i]) == traffic(want[j]) {
			break
		} else if i >= 0 {
			rewritten = append(rewritten, i)
		} else {
			added++
		}
	}
	copy(source, append(slices.Repeat([]int{-1}, added), rewritten...))
	return added
}

// draft is a list on which steps are tried out. A rule's id is its index in rules.
type draft struct {
	rules []option.Config
	order []int
	steps []step
}

func newDraft(rules []option.Config) *draft {
	d := &draft{rules: slices.Clone(rules)}
	for id := range rules {
		d.order = append(d.order, id)
	}
	return d
}

func (d *draft) position(id int) int { return slices.Index(d.order, id) }

func (d *draft) add(s step, id int) { d.steps, d.order = append(d.steps, s), take(s, d.order, id) }

// moveBelow moves a rule to the top if above is -1.
func (d *draft) moveBelow(id, above int) {
	d.add(step{verb: move, at: d.position(id), to: d.position(above) + 1}, id)
}

// insert adds a rule, switched off unless the top is its place.
func (d *draft) insert(rule option.Config, inPlace bool) (id int) {
	if !inPlace {
		rule = switchedOff(rule)
	}
	id, d.rules = len(d.rules), append(d.rules, rule)
	d.add(step{verb: insert, rule: rule}, id)
	return id
}

func switchedOff(rule option.Config) option.Config {
	off := rule.Clone()
	off["enable"] = "0"
	return off
}

// take carries a step out, in place, on a list with an item for each rule. written stands for the step's own rule.
func take[T any](s step, list []T, written T) []T {
	switch s.verb {
	case insert:
		return slices.Insert(list, 0, written)
	case move:
		if list = slices.Insert(list, s.to, list[s.at]); s.to <= s.at {
			s.at++
		}
		return slices.Delete(list, s.at, s.at+1)
	case rewrite:
		list[s.at] = written
	case remove:
		return slices.Delete(list, s.at, s.at+1)
	}
	return list
}

func stepLimit(have, want []option.Config) int { return 4*len(want) + len(have) + 4 }

// swap is the rule that a step takes out of a list and the one that it puts in, under the API's keys. Either may be empty.
type swap struct{ out, in option.Config }

// safety reports whether a list, under the API's keys, is safe. It follows by one swap from a list that is.
type safety func(rules []option.Config, by swap) bool

// isSafeThroughout reports whether every list that the steps lead through is safe.
func isSafeThroughout(have []option.Config, steps []step, isSafe safety) bool {
	rules := allOnWire(have)
	for _, s := range steps {
		by := swap{in: onWire(s.rule)}
		if s.verb != insert {
			by.out = rules[s.at]
		}
		if s.verb == move {
			by.in = by.out
		}
		rules = take(s, rules, by.in)
		onlyAnnotates := s.verb == rewrite && traffic(by.out) == traffic(by.in) && by.out["enable"] == by.in["enable"]
		if !onlyAnnotates && !isSafe(rules, by) {
			return false
		}
	}
	return true
}

// stacked returns more steps than shortWay does, but every packet meets either its old or its new fate after each.
// The new list is put above the old one and switched on from the top, and the old one is removed from the bottom.
func stacked(have, want []option.Config) (steps []step) {
	for _, rule := range slices.Backward(want) {
		steps = append(steps, step{verb: insert, rule: switchedOff(rule)})
	}
	for i, rule := range want {
		if rule["enable"] != "0" {
			steps = append(steps, step{verb: rewrite, at: i, rule: rule})
		}
	}
	for i := range slices.Backward(have) {
		steps = append(steps, step{verb: remove, at: len(want) + i})
	}
	return steps
}
