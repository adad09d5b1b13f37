package migrate

import (
	"os"
	"slices"
	"strings"
	"testing"

	"terraform.local/pve/proxmox/internal/tool/tfschema"
)

func covers(rules Rules, path []string) bool {
	return slices.ContainsFunc(rules, func(r *Rule) bool {
		return r.From == path[0] && !r.ReadOnly && (len(path) == 1 || r.Advice != "" || r.Obsolete != "" || covers(r.Rules, path[1:]))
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
			if p.localName() != words[0] || p.Mapping(words[1], words[2]) == nil {
				continue
			}
			converted++
			for _, argument := range words[3:] {
				if !covers(p.Mapping(words[1], words[2]).Rules, strings.Split(argument, ".")) {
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
	var check func(blockType string, m *Mapping, rules Rules, at *tfschema.Shape)
	check = func(blockType string, m *Mapping, rules Rules, at *tfschema.Shape) {
		root := tfschema.Of(blockType, m.To)
		for _, r := range rules {
			target := place{path: Instance, shape: at}.target(r.To, root)
			if target.shape == nil || target.shape.ReadOnly {
				t.Errorf("%s: %s leads to %s, which %s does not take", m.From, r.From, r.To, m.To)
			}
			check(blockType, m, r.Rules, target.shape)
		}
	}
	for _, p := range peers() {
		for blockType, mappings := range p.Mappings {
			for _, m := range mappings {
				check(blockType, m, m.Rules, tfschema.Of(blockType, m.To))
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
		if got := (versions{}).narrowed(c.constraint).Within(c.since, c.until); got != c.want {
			t.Errorf("%q within %q and %q is %t", c.constraint, c.since, c.until, got)
		}
	}
}
