package cluster

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"terraform.local/pve/proxmox/internal/contract"
	"terraform.local/pve/proxmox/internal/option"
	"terraform.local/pve/proxmox/internal/pve"
)

var storages = &contract.DataSource{
	Schema: contract.Schema{Name: "storages", Doc: "The enabled storages on which the caller has `Datastore.Audit` or `Datastore.AllocateSpace`.", Rows: option.Rows{
		option.String("node").Input().Doc("List only this node's. By default every online node's are listed."),
		option.Enum("content_type", "images", "rootdir", "iso", "vztmpl", "import", "snippets", "backup").Input().Doc("List only those that take this content."),
		texts("names").Doc("Their names, sorted, each once."),
		option.List("storages", option.Object("",
			option.String("name").Doc("Name of the storage."),
			option.String("node").Doc("Node that this entry describes."),
			option.String("type").Doc("Type, such as `dir`, `lvmthin` or `rbd`."),
			texts("content_types").Doc("Content that it takes, sorted."),
			option.Bool("shared").Doc("Whether all nodes see the same content."),
			option.Bool("active").Doc("Whether the node can reach it now."),
			texts("formats").Doc("Disk formats that it supports, sorted."),
			option.String("default_format").Doc("Format of a disk that names none."),
			option.Int("total_bytes").Doc("Capacity."),
			option.Int("used_bytes").Doc("Space in use."),
			option.Int("free_bytes").Doc("Space available."),
		)).Output().Doc("One entry for each storage on each node, sorted by node and name."),
	}},
	Fetch: fetchStorages,
}

func fetchStorages(ctx context.Context, run *contract.Run, arguments option.Value) (result contract.Result, _ error) {
	cluster, err := run.Client.Resources(ctx)
	if err != nil {
		return result, err
	}
	nodes, wanted, content := cluster.OnlineNodeNames(), arguments.Get("node"), pve.ContentType(strings.ToLower(arguments.Get("content_type").Text()))
	if wanted.IsSet() {
		if nodes = []string{wanted.Text()}; !slices.Contains(cluster.NodeNames(), wanted.Text()) {
			return result, fmt.Errorf("the cluster has no node %q; set node to one of: %s", wanted.Text(), strings.Join(cluster.NodeNames(), ", "))
		}
	}
	var names []string
	var entries []option.Value
	for _, node := range nodes {
		all, err := run.Client.Storages(ctx, node)
		if summary := "Cannot list the storages of node " + node; wanted.IsNull() && errors.Is(err, pve.ErrUnreachable) {
			// The cluster's list of online nodes lags.
			result.Problems.Add(contract.Problem{Summary: summary, Detail: "It is left out: " + err.Error()})
		} else if err != nil {
			return result, contract.Failed(summary, err)
		}
		for _, s := range all {
			if s.Enabled && (content == "" || s.Holds(content)) {
				names, entries = append(names, s.Name), append(entries, storageEntry(node, s))
			}
		}
	}
	slices.Sort(names)
	result.State = arguments.With(option.TextsOf(slices.Compact(names)...), "names").With(option.ListOf(entries...), "storages")
	return result, nil
}

func storageEntry(node string, s pve.Storage) option.Value {
	return option.ObjectOf(option.Fields{
		"name": option.Of(s.Name), "node": option.Of(node), "type": option.Of(s.Type), "shared": option.Of(s.Shared), "active": option.Of(s.Active),
		"content_types": option.TextsOf(s.Content...), "formats": option.TextsOf(s.Formats...), "default_format": option.Of(s.DefaultFormat),
		"total_bytes": option.Of(s.Total), "used_bytes": option.Of(s.Used), "free_bytes": option.Of(s.Free),
	})
}
