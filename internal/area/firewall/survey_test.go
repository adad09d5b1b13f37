package firewall

import (
	"net/netip"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"terraform.local/pve/proxmox/internal/contract"
	"terraform.local/pve/proxmox/internal/option"
)

var clusterRules = clusterID.part(rulesKind, "")

// surveyOf is the survey of a firewall that is on, by a provider that may not know its address.
func surveyOf(rules []option.Config, from netip.Addr) *survey {
	now := parts{
		clusterID.part(optionsKind, ""): {{"enable": "1"}}, clusterRules: allOnWire(rules),
		clusterID.part(groupKind, "open"): {{"type": "in", "action": "ACCEPT", "enable": "1"}},
		clusterID.part(groupKind, "shut"): {{"type": "in", "action": "DROP", "enable": "1"}},
	}
	arriving := hop{at: node{name: "pve"}, direction: "in", packet: packet{from: from, to: netip.MustParseAddr("192.0.2.10"), toPort: apiPort}}
	return &survey{now: func(part contract.Ref) []option.Config { return now[part] }, hops: func() []hop { return []hop{arriving} }}
}

func TestOnlyAStepThatCannotLockTheProviderOutGoesUnchecked(t *testing.T) {
	list := rapid.SliceOfN(rapid.Custom(func(t *rapid.T) option.Config {
		oneOf := func(name string, texts ...string) string { return rapid.SampledFrom(texts).Draw(t, name) }
		rule := option.Config{"enable": oneOf("enable", "1", "1", "0"), "comment": oneOf("comment", "", "noted")}
		if rule.Put("group", oneOf("group", "", "", "", "open", "shut")); rule["group"] == "" {
			rule["type"], rule["action"], rule["proto"] = "in", oneOf("action", "ACCEPT", "DROP", "REJECT"), "tcp"
			rule["dport"], rule["source"] = oneOf("ports", "", "22", "8000:8010"), oneOf("source", "", "203.0.113.0/24", "10.0.0.0/8")
		}
		return rule
	}), 0, 5)
	rapid.Check(t, func(t *rapid.T) {
		have, want := list.Draw(t, "have"), list.Draw(t, "want")
		s := surveyOf(have, rapid.SampledFrom([]netip.Addr{{}, netip.MustParseAddr("203.0.113.7")}).Draw(t, "from"))
		steps, rules, isSafe := shortWay(have, want), allOnWire(have), true
		for _, next := range steps {
			rules = take(next, rules, onWire(next.rule))
			isSafe = isSafe && s.cut(parts{clusterRules: rules}) == nil
		}
		if !slices.EqualFunc(rules, allOnWire(want), identical) {
			t.Fatalf("the steps lead to %v", rules)
		}
		if isSafe != isSafeThroughout(have, steps, func(rules []option.Config, by swap) bool {
			return !s.mayCut(by) || s.cut(parts{clusterRules: rules}) == nil
		}) {
			t.Fatalf("checking every list says that the way is safe: %v", isSafe)
		}
	})
}

func TestAddingRulesThatAcceptTakesNoCheckOfTheWholeList(t *testing.T) {
	s, checks := surveyOf(nil, netip.Addr{}), 0
	rules := slices.Concat(manyRules(0, 100), rulesOf("abc"), []option.Config{{"type": "in", "action": "ACCEPT", "enable": "1"}, {"type": "in", "action": "DROP", "enable": "1"}})
	isSafeThroughout(nil, shortWay(nil, rules), func(_ []option.Config, by swap) bool {
		if s.mayCut(by) {
			checks++
		}
		return true
	})
	if checks != 1 {
		t.Errorf("the list was checked %d times, and not only for its DROP", checks)
	}
}
