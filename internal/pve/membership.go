package pve

import (
	"context"
	"errors"
	"net/http"
	"slices"
	"strings"
)

const statusPath = "/cluster/status"

// membership is one node's idea of its cluster.
type membership struct {
	// clustered says that it knows of other nodes. alone says that it is sure to be in no cluster, and so need not be asked again.
	clustered, alone bool
	quorate          bool
	// offline names the nodes that it has lost, sorted.
	offline []string
}

// askMembership takes one request if the login has Sys.Audit on /.
func (c *Client) askMembership(ctx context.Context, endpoint Endpoint, req request) (membership, error) {
	var rows []struct {
		Type            string
		Name            Text
		Quorate, Online Bool
	}
	err := c.getFrom(ctx, endpoint, req.ticket, statusPath, &rows)
	if errors.Is(err, ErrForbidden) {
		return c.inferMembership(ctx, endpoint, req.ticket)
	}
	m := membership{quorate: true}
	for _, row := range rows {
		if row.Type == "cluster" {
			m.clustered, m.quorate = true, bool(row.Quorate)
		} else if !row.Online {
			m.offline = append(m.offline, string(row.Name))
		}
	}
	slices.Sort(m.offline)
	if err == nil && !m.clustered && req.isCritical() {
		m.quorate, err = c.isWritable(ctx, endpoint, req.ticket)
		m.alone = m.quorate
	}
	return m, err
}

// isWritable tells a node on its own from one that has booted without corosync, which gives the same status.
func (c *Client) isWritable(ctx context.Context, endpoint Endpoint, t *ticket) (bool, error) {
	type row struct {
		Type    string
		Quorate Bool
	}
	var rows []row
	if err := c.getFrom(ctx, endpoint, t, "/cluster/ha/status/current", &rows); Transient(err) {
		return false, err
	}
	return !slices.Contains(rows, row{Type: "quorum", Quorate: false}), nil
}

// inferMembership goes by the list of nodes, which any login may read. A majority of them has quorum. So
// can fewer, with a QDevice or after `pvecm expected`.
func (c *Client) inferMembership(ctx context.Context, endpoint Endpoint, t *ticket) (membership, error) {
	var nodes []resourceRow
	if err := c.getFrom(ctx, endpoint, t, "/nodes", &nodes); err != nil {
		return membership{}, err
	}
	m, online := membership{clustered: len(nodes) > 1, alone: len(nodes) <= 1}, 0
	for _, node := range nodes {
		switch node.Status {
		case "online":
			online++
		case "offline":
			m.offline = append(m.offline, string(node.Node))
		}
	}
	slices.Sort(m.offline)
	var err error
	if m.quorate = m.alone || 2*online > len(nodes); !m.quorate {
		m.quorate, err = c.probeQuorum(ctx, endpoint, t)
	}
	return m, err
}

// probeQuorum asks to restore a VM from standard input. The API refuses that to everybody, but checks quorum first, and the caller's privileges only then.
func (c *Client) probeQuorum(ctx context.Context, endpoint Endpoint, t *ticket) (bool, error) {
	params := Params{}.SetInt("vmid", MaxGuestID).Set("archive", "-")
	_, err := c.attempt(ctx, endpoint, request{method: http.MethodPost, path: "/nodes/localhost/qemu", params: params, ticket: t, repeatable: true})
	switch e, refused := errors.AsType[*Error](err); {
	case !refused:
	case strings.Contains(e.Message, "no quorum"):
		return false, nil
	case strings.Contains(e.Message, "Permission check failed"), strings.Contains(e.Message, "pipe requires cli environment"):
		return true, nil
	}
	return false, err
}

func (c *Client) getFrom(ctx context.Context, endpoint Endpoint, t *ticket, path string, out any) error {
	reply, err := c.attempt(ctx, endpoint, request{method: http.MethodGet, path: path, ticket: t, repeatable: true})
	if err != nil {
		return err
	}
	return reply.Decode("data", out)
}
