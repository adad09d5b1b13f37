package migrate

import (
	"os"
	"slices"
	"strings"
	"testing"

	"terraform.local/pve/proxmox/internal/tool/tfschema"
)

func covers(rules ruleList, path []string) bool {
	return slices.ContainsFunc(rules, func(r *rule) bool {
		return r.from == path[0] && !r.readOnly && (len(path) == 1 || r.advice != "" || r.obsolete != "" || covers(r.rules, path[1:]))
	})
}

func TestEveryArgumentOfAConvertedTypeHasARule(t *testing.T) {
	listed, err := os.ReadFile("testdata/arguments.txt")
	if err != nil {
		t.Fatal(err)
	}
	converted := 0
	for line := range strings.Lines(string(listed)) {
		words := strings.Fields(line)
		for _, p := range peers() {
			if p.localName() != words[0] || p.mapping(words[1], words[2]) == nil {
				continue
			}
			converted++
			for _, argument := range words[3:] {
				if !covers(p.mapping(words[1], words[2]).rules, strings.Split(argument, ".")) {
					t.Errorf("%s has no rule for %s", strings.Join(words[:3], " "), argument)
				}
			}
		}
	}
	if converted < 70 {
		t.Errorf("only %d types are converted", converted)
	}
}

func TestEveryRuleLeadsToTheSchema(t *testing.T) {
	var check func(blockType string, m *mapping, rules ruleList, at *tfschema.Shape)
	check = func(blockType string, m *mapping, rules ruleList, at *tfschema.Shape) {
		root := tfschema.Of(blockType, m.to)
		for _, r := range rules {
			target := place{path: instance, shape: at}.target(r.to, root)
			if target.shape == nil || target.shape.ReadOnly {
				t.Errorf("%s: %s leads to %s, which %s does not take", m.from, r.from, r.to, m.to)
			}
			check(blockType, m, r.rules, target.shape)
		}
	}
	for _, p := range peers() {
		for blockType, mappings := range p.mappings {
			for _, m := range mappings {
				check(blockType, m, m.rules, tfschema.Of(blockType, m.to))
			}
		}
	}
}

func TestADefaultCountsOnlyIfTheVersionIsSure(t *testing.T) {
	for _, c := range []struct {
		constraint, since, until string
		want                     bool
	}{
		{"0.66.3", "", "0.84.99", true},
		{"~> 0.66.0", "", "0.84.99", true},
		{"~> 0.66", "", "0.84.99", false},
		{">= 0.50, < 0.70", "0.50.0", "0.84.99", true},
		{"", "2.9.13", "", false},
		{"= 3.0.1-rc10", "3.0.1-rc4", "", true},
		{"3.0.1-rc3", "3.0.1-rc4", "", false},
	} {
		if got := (versions{}).narrowed(c.constraint).within(c.since, c.until); got != c.want {
			t.Errorf("%q within %q and %q is %t", c.constraint, c.since, c.until, got)
		}
	}
}
