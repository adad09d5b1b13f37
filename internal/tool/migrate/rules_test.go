package migrate

import (
	"os"
	"slices"
	"strings"
	"testing"

	"terraform.local/pve/proxmox/internal/tool/migrate/convert"
	"terraform.local/pve/proxmox/internal/tool/tfschema"
)

func covers(rules convert.Rules, path []string) bool {
	return slices.ContainsFunc(rules, func(r *convert.Rule) bool {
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
			if strings.ToLower(p.Name) != words[0] || p.Mapping(words[1], words[2]) == nil {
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
	var check func(blockType string, m *convert.Mapping, rules convert.Rules, at *tfschema.Shape)
	check = func(blockType string, m *convert.Mapping, rules convert.Rules, at *tfschema.Shape) {
		root := tfschema.Of(blockType, m.To)
		for _, r := range rules {
			target := at
			path, fromRoot := strings.CutPrefix(r.To, "/")
			if fromRoot {
				target = root
			}
			if path != "" {
				target = target.Find(strings.Split(path, ".")...)
			}
			if target == nil || target.ReadOnly {
				t.Errorf("%s: %s leads to %s, which %s does not take", m.From, r.From, r.To, m.To)
			}
			check(blockType, m, r.Rules, target)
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
