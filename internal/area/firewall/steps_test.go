package firewall

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"terraform.local/pve/proxmox/internal/engine/object"
	"terraform.local/pve/proxmox/internal/option"
	"terraform.local/pve/proxmox/internal/pve"
	"terraform.local/pve/proxmox/internal/pvesim"
)

const listPath = "/cluster/firewall/rules"

// rulesOf makes a rule for each letter. One in upper case is the same rule with a comment.
func rulesOf(letters string) []option.Config {
	var rules []option.Config
	for _, letter := range letters {
		rule := option.Config{"type": "in", "action": "ACCEPT", "proto": "tcp", "dport": fmt.Sprint(int(letter | ' ')), "enable": "1", "log": "nolog"}
		if letter < 'a' {
			rule["comment"] = "noted"
		}
		rules = append(rules, rule)
	}
	return rules
}

// inForce spells the enabled rules of a list on the server.
func inForce(rules []map[string]string) string {
	var letters strings.Builder
	for _, rule := range rules {
		if rule["enable"] == "1" {
			letters.WriteRune(rune(option.Of(rule["dport"]).Int()))
		}
	}
	return letters.String()
}

type server struct {
	*pvesim.Sim
	t *testing.T
	c *object.Cluster
}

func newServer(t *testing.T) server {
	sim := pvesim.InProcess(t, pvesim.Options{})
	client, err := pve.New(pve.Config{Endpoint: sim.Endpoint(), APIToken: pvesim.Token, Transport: sim.Transport()})
	if err != nil {
		t.Fatal(err)
	}
	return server{sim, t, &object.Cluster{Client: client}}
}

// change returns the rules in force after each write.
func (s server) change(letters string) ([]string, error) {
	before := len(s.RuleHistory("cluster"))
	err := writeRules(s.t.Context(), s.c, listPath, rulesOf(letters))
	var moments []string
	for _, rules := range s.RuleHistory("cluster")[before:] {
		plain := make([]map[string]string, len(rules))
		for i, rule := range rules {
			plain[i] = rule
		}
		moments = append(moments, inForce(plain))
	}
	return moments, err
}

func TestAListChangesByTheFewestWrites(t *testing.T) {
	s := newServer(t)
	for _, c := range [][3]string{
		{"abcd", "abcd", ""},
		{"abcd", "xabcd", "xabcd"},
		{"abcd", "abxcd", "abcd abcd abxcd"}, // added switched off, moved, switched on
		{"abcd", "abd", "abd"},
		{"abcd", "bcda", "bcda"},
		{"abcd", "dabc", "dabc"},
		{"abcd", "axcd", "axcd"},
		{"abcd", "aBcd", "abcd"},
		{"a", "ax", "a a ax"},
		{"d", "abc", "d ad abd abc"},
		{"", "abc", "  a ab abc"},
	} {
		if _, err := s.change(c[0]); err != nil {
			t.Fatal(err)
		}
		if moments, err := s.change(c[1]); err != nil || strings.Join(moments, " ") != c[2] {
			t.Errorf("%s became %s through %q, not %q (%v)", c[0], c[1], moments, c[2], err)
		}
	}
}

func TestARuleThatStaysIsNeverAbsent(t *testing.T) {
	s, have := newServer(t), ""
	rapid.Check(t, func(t *rapid.T) {
		want := rapid.StringMatching(`[a-gAB]{0,9}`).Draw(t, "rules")
		moments, err := s.change(want)
		old, goal := have, strings.ToLower(want)
		have = goal
		if err != nil {
			t.Fatalf("%s to %s: %v", old, want, err)
		}
		if moments = slices.Insert(moments, 0, old); moments[len(moments)-1] != goal {
			t.Fatalf("%s became %q, not %s", old, moments, goal)
		}
		for _, letter := range strings.Split(goal, "") {
			for _, moment := range moments {
				if strings.Count(moment, letter) < min(strings.Count(old, letter), strings.Count(goal, letter)) {
					t.Fatalf("%s was absent on the way %q", letter, moments)
				}
			}
		}
	})
}

func TestAnEditInBetweenNeverHitsTheWrongRule(t *testing.T) {
	s := newServer(t)
	if _, err := s.change("abc"); err != nil {
		t.Fatal(err)
	}
	s.Inject(pvesim.Fault{Method: http.MethodDelete, Do: func() {
		s.MustCall(t, http.MethodPost, listPath, pvesim.Params{"type": "in", "action": "DROP", "proto": "tcp", "dport": "120", "enable": "1"})
	}})
	if moments, err := s.change("ac"); !slices.Equal(moments, []string{"xabc"}) || pve.Advice(err) == "" {
		t.Fatalf("the list went through %q: %v", moments, err)
	}
}

func TestOnTheDetourEveryPacketMeetsItsOldOrItsNewFate(t *testing.T) {
	// A rule is for some of the ports 1 to 3.
	list := rapid.SliceOfN(rapid.Custom(func(t *rapid.T) option.Config {
		return option.Config{"type": "in", "proto": "tcp", "log": "nolog", "action": rapid.SampledFrom([]string{"ACCEPT", "DROP"}).Draw(t, "action"),
			"dport": rapid.StringMatching(`[1-3](,[1-3])?`).Draw(t, "ports"), "enable": rapid.SampledFrom([]string{"1", "1", "0"}).Draw(t, "enable")}
	}), 0, 5)
	fate := func(rules []option.Config, port string) string {
		for _, rule := range rules {
			if rule["enable"] == "1" && strings.Contains(rule["dport"], port) {
				return rule["action"]
			}
		}
		return "policy"
	}
	s := newServer(t)
	var have []option.Config
	rapid.Check(t, func(t *rapid.T) {
		old, want, before := have, list.Draw(t, "rules"), len(s.RuleHistory("cluster"))
		isSafe := func(rules []option.Config) bool {
			return !slices.ContainsFunc([]string{"1", "2", "3"}, func(port string) bool {
				return fate(rules, port) != fate(old, port) && fate(rules, port) != fate(want, port)
			})
		}
		if have = want; writeSafely(s.t.Context(), s.c, listPath, want, func(rules []option.Config, _ swap) bool { return isSafe(rules) }) != nil {
			t.Fatal("it was not written")
		}
		for _, moment := range s.RuleHistory("cluster")[before:] {
			var rules []option.Config
			for _, rule := range moment {
				rules = append(rules, option.Config(rule))
			}
			if !isSafe(rules) {
				t.Fatalf("%v became %v through %v", old, want, rules)
			}
		}
	})
}
