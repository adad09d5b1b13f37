package cluster_test

import (
	"testing"

	"terraform.local/pve/proxmox/internal/area/areatest"
	"terraform.local/pve/proxmox/internal/pvesim"
)

// threeNodes starts a cluster of which pve3 is offline.
func threeNodes(t *testing.T) *areatest.Rig {
	r := areatest.New(t, pvesim.Options{Nodes: 3}, areatest.AsToken)
	if err := r.Sim.SetNodeState("pve3", pvesim.NodeDown); err != nil {
		t.Fatal(err)
	}
	return r
}

func TestVersionIsSplitIntoNumbers(t *testing.T) {
	r := threeNodes(t)
	r.Has(r.Data("version", `{}`), `{"major": 9, "minor": 2, "release": "9.2"}`)
}

func TestNodesShowWhichAreOnline(t *testing.T) {
	r := threeNodes(t)
	got := r.Data("nodes", `{}`)
	r.Has(got, `{"names": ["pve", "pve2", "pve3"], "online_names": ["pve", "pve2"]}`)
	if memory := got.Get("nodes").Items()[0].Get("memory").Int(); memory < 1024 || memory > 1<<24 {
		t.Errorf("%d is not a node's memory in MiB", memory)
	}
}

func TestStoragesAreFilteredByNodeAndContent(t *testing.T) {
	r := threeNodes(t)
	all := r.Data("storages", `{}`)
	r.Has(all, `{"names": ["data", "local", "local-lvm", "shared"]}`)
	if entries := all.Get("storages").Items(); len(entries) != 8 {
		t.Fatalf("got %d entries, want 8", len(entries))
	}
	r.Has(all.Get("storages").Items()[2], `{"formats": ["raw"]}`)
	r.Has(r.Data("storages", `{"node": "pve2", "content_type": "Snippets"}`).Get("storages").Items()[0], `{"name": "local", "node": "pve2"}`)
}

func TestStoragesOfAMissingOrOfflineNodeAreAnError(t *testing.T) {
	r := threeNodes(t)
	for node, want := range map[string]string{"nope": "one of: pve, pve2, pve3", "pve3": "node is down"} {
		_, diags := r.TryData("storages", `{"node": "`+node+`"}`)
		r.Says(diags, "ERROR", want)
	}
}
