package areatest

import (
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"terraform.local/pve/proxmox/internal/contract"
	"terraform.local/pve/proxmox/internal/option"
)

// Reasons says, for each resource, why some of Proxmox's keys have no attribute. Each pattern matches whole keys, as "key" or "key.sub".
type Reasons map[string]map[string]string

// RunKeys holds an area to testdata/keys.txt. Each line there is "RESOURCE METHOD PATH: KEY KEY.SUB ...", with all the parameters of
// one of Proxmox's calls that are not in its path. Where they depend on the object's type, that follows the path.
// The simulator must take exactly those. Each needs an attribute or a reason, and each stored attribute needs a key.
// unlisted names the attributes that have none, as "type.attribute".
func RunKeys(t *testing.T, area contract.Area, reasons Reasons, unlisted ...string) {
	r, keysOf := Simple(t), map[string][]string{}
	for line := range strings.Lines(string(Must(os.ReadFile("testdata/keys.txt")))) {
		call, list, _ := strings.Cut(line, ":")
		if strings.HasPrefix(call, "#") {
			continue
		}
		words, keys := append(strings.Fields(call), ""), strings.Fields(list)
		keysOf[words[0]] = append(keysOf[words[0]], keys...)
		keys = slices.DeleteFunc(slices.Clone(keys), func(key string) bool { return strings.Contains(key, ".") })
		if taken, found := r.Sim.Parameters(words[1], words[2], words[3]); !found {
			t.Errorf("the simulator lacks %s", call)
		} else if lacks, invents := option.Except(keys, taken), option.Except(taken, keys); len(lacks)+len(invents) > 0 {
			t.Errorf("%s: the simulator lacks %v, and Proxmox %v", call, lacks, invents)
		}
	}
	for _, resource := range area.Resources {
		if keysOf[resource.Name] == nil {
			t.Errorf("testdata/keys.txt has no call for %s", resource.Name)
		}
		checkKeys(t, resource, keysOf[resource.Name], reasons[resource.Name], unlisted)
	}
}

func checkKeys(t *testing.T, resource *contract.Resource, keys []string, reasons map[string]string, unlisted []string) {
	covered := map[string]bool{"digest": true, "delete": true}
	for _, f := range option.Leaves(resource.Rows, nil, "") {
		spec := f.Row.Spec
		isStored := spec.Role == option.Stored && resource.Identity.Rows.Find(f.Path[0]) == nil || spec.WriteOnly
		if isStored && !slices.Contains(keys, f.Key) && !slices.Contains(unlisted, resource.Name+"."+f.Row.Name) {
			t.Errorf("%s: Proxmox has no key %s for %s", resource.Name, f.Key, f.Path)
		}
		covered["type"] = covered["type"] || len(f.Path) > 1
		subs := f.Subs
		if f.Row.IsRepeated() {
			for _, field := range option.Leaves(f.Row.Fields(), nil, "") {
				subs = append(subs, field.Key)
			}
		}
		for _, key := range keys {
			name, sub, _ := strings.Cut(key, ".")
			covered[key] = covered[key] || spec.Role != option.Output && name == f.Key && (sub == "" || subs == nil || slices.Contains(subs, sub))
		}
	}
	open := slices.DeleteFunc(slices.Compact(slices.Sorted(slices.Values(keys))), func(key string) bool { return covered[key] })
	unexplained := slices.Clone(open)
	for pattern := range reasons {
		matches := regexp.MustCompile(`^(` + pattern + `)$`).MatchString
		if !slices.ContainsFunc(open, matches) {
			t.Errorf("%s: no key is left out as %s", resource.Name, pattern)
		}
		unexplained = slices.DeleteFunc(unexplained, matches)
	}
	if len(unexplained) > 0 {
		t.Errorf("%s: %v have neither an attribute nor a reason", resource.Name, unexplained)
	}
}
