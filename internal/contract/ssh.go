package contract

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"

	"terraform.local/pve/proxmox/internal/pve"
	"terraform.local/pve/proxmox/internal/sshfile"
)

// ErrNoSSH says that the provider has no SSH login.
var ErrNoSSH = errors.New("the provider has no ssh block")

// ConnectSSH returns the run's one connection to a node.
func (r *Run) ConnectSSH(ctx context.Context, node string) (*sshfile.Host, error) {
	if r.SSH == nil {
		return nil, ErrNoSSH
	}
	pool := Shared(r, func() *sshfile.Pool { return sshfile.NewPool(*r.SSH) })
	host, err := pool.Connect(ctx, node, func() string { return r.nodeAddress(ctx, node) })
	if dial, failed := errors.AsType[*net.OpError](err); failed && dial.Op == "dial" {
		err = fmt.Errorf("its node seems to be %w: %w", pve.ErrOffline, err)
	}
	return host, err
}

// nodeAddress is where a node is reached unless the user says otherwise.
func (r *Run) nodeAddress(ctx context.Context, node string) string {
	if cluster, err := r.Client.Resources(ctx); err == nil && len(cluster.Nodes) == 1 {
		return r.Client.Endpoint().Host
	}
	var members []struct {
		Type string   `json:"type"`
		Name pve.Text `json:"name"`
		IP   string   `json:"ip"`
	}
	// This needs Sys.Audit. Without it, the node's name is the best address.
	_ = r.Client.Get(ctx, "/cluster/status", nil, &members)
	for _, member := range members {
		if member.Type == "node" && string(member.Name) == node {
			return cmp.Or(member.IP, node)
		}
	}
	return node
}
