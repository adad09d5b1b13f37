package file

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"terraform.local/pve/proxmox/internal/pve"
)

// List returns a node's files by id. An empty storage or content means all.
// Each content type is asked for by itself, which keeps backups out of it.
func List(ctx context.Context, client *pve.Client, node, storage string, content pve.ContentType) ([]pve.Volume, error) {
	if err := checkNode(ctx, client, node); err != nil {
		return nil, err
	}
	storages, err := client.Storages(ctx, node)
	if err != nil {
		return nil, err
	}
	var files []pve.Volume
	var names []string
	for _, s := range storages {
		if names = append(names, s.Name); s.Name != storage && (storage != "" || !s.Active) {
			continue
		}
		for _, kind := range ContentTypes {
			if !s.Holds(kind) || content != "" && kind != content {
				continue
			}
			volumes, err := client.Content(ctx, node, s.Name, kind)
			if err != nil {
				return nil, err
			}
			files = append(files, volumes...)
		}
	}
	if storage != "" && !slices.Contains(names, storage) {
		return nil, fmt.Errorf("there is no storage %q that this login may see. Set storage to one of: %s", storage, strings.Join(names, ", "))
	}
	slices.SortFunc(files, func(a, b pve.Volume) int { return cmp.Compare(a.ID, b.ID) })
	return files, nil
}

func checkNode(ctx context.Context, client *pve.Client, node string) error {
	cluster, err := client.Resources(ctx)
	if _, ok := cluster.Node(node); err == nil && !ok {
		return fmt.Errorf("there is no node %q. Set node to one of: %s", node, strings.Join(cluster.NodeNames(), ", "))
	}
	return err
}
