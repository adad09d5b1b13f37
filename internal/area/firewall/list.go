package firewall

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"strconv"
	"sync"

	"golang.org/x/sync/errgroup"

	"terraform.local/pve/proxmox/internal/engine/object"
	"terraform.local/pve/proxmox/internal/pve"
)

// firewallsOf returns the paths of the firewalls at some levels.
func firewallsOf(ctx context.Context, c *object.Cluster, at ...level) (map[firewallID]string, error) {
	resources, err := c.Resources(ctx)
	paths := map[firewallID]string{}
	for _, l := range at {
		switch l {
		case ofCluster:
			paths[clusterID] = clusterPath
		case ofNode:
			for _, node := range resources.Nodes {
				paths[nodeID(node.Name)] = pve.Path("nodes", node.Name, "firewall")
			}
		case ofGuest:
			for _, guest := range resources.Guests {
				paths[firewallID("guest/"+strconv.Itoa(guest.ID))] = guest.Path("firewall")
			}
		case ofVnet:
			vnets, failure := c.List(ctx, vnetsPath, pve.Params{}.SetBool("running", true))
			for _, vnet := range vnets {
				paths[firewallID("vnet/"+vnet["vnet"])] = vnetsPath + pve.Path(vnet["vnet"], "firewall")
			}
			err = errors.Join(err, failure)
		}
	}
	return paths, err
}

// listIn is the Lister that asks each firewall at some levels. One that fails does not hide the objects of the others,
// and a node that is offline hides no other failure.
func listIn(look func(ctx context.Context, c *object.Cluster, in firewallID, path string) ([]string, error), at ...level) object.Lister {
	return func(ctx context.Context, c *object.Cluster) (ids []string, _ error) {
		firewalls, err := firewallsOf(ctx, c, at...)
		var mu sync.Mutex
		var all errgroup.Group
		var offline error
		all.SetLimit(8)
		for in, path := range firewalls {
			all.Go(func() error {
				found, err := look(ctx, c, in, path)
				mu.Lock()
				defer mu.Unlock()
				if ids = append(ids, found...); errors.Is(err, pve.ErrOffline) {
					offline = err
					return nil
				}
				return ignoring(err, pve.ErrForbidden)
			})
		}
		err = errors.Join(err, all.Wait())
		return ids, cmp.Or(err, offline)
	}
}

var (
	listOptions = listIn(func(ctx context.Context, c *object.Cluster, in firewallID, path string) ([]string, error) {
		var options object.FlatObject
		err := c.Get(ctx, path+"/options", nil, &options)
		maps.DeleteFunc(options, func(key, _ string) bool { return key == "digest" })
		if len(options) == 0 {
			return nil, err
		}
		return []string{string(in)}, err
	}, levels...)

	listRules = listIn(func(ctx context.Context, c *object.Cluster, in firewallID, path string) ([]string, error) {
		rules, err := c.List(ctx, path+"/rules", nil)
		if len(rules) == 0 {
			return nil, err
		}
		return []string{string(in)}, err
	}, levels...)
)

// listNamed lists the IP sets or the aliases, which only the cluster and guests have.
func listNamed(collection string) object.Lister {
	return listIn(func(ctx context.Context, c *object.Cluster, in firewallID, path string) ([]string, error) {
		return object.ListAt(path+"/"+collection, string(in)+"/{name}")(ctx, c)
	}, ofCluster, ofGuest)
}
