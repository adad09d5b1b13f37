package pve

import (
	"context"
	"crypto/tls"
	"errors"
	"net/http/httptrace"
	"slices"
)

// Presenter is what answers at an endpoint.
type Presenter struct {
	// Fingerprint is that of the certificate which it presents, and empty without TLS.
	Fingerprint string
	// Node runs its requests. It is empty if the client refuses the certificate, and so has asked nothing.
	Node string
}

// Trust returns which certificates the client accepts.
func (c *Client) Trust() Trust { return c.trust }

// Endpoints returns all that the client may use, in the order in which it tries them.
func (c *Client) Endpoints() []Endpoint { return slices.Clone(c.endpoints) }

// IsOnAPIPort reports whether the endpoint has the port on which a node itself listens.
func (e Endpoint) IsOnAPIPort() bool { return e.Port == apiPort }

// PresenterAt asks one endpoint, once. It takes Sys.Audit on /.
func (c *Client) PresenterAt(ctx context.Context, endpoint Endpoint) (found Presenter, _ error) {
	ticket, err := c.currentTicket(ctx, nil)
	if err != nil {
		return found, err
	}
	ctx = httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{GotConn: func(got httptrace.GotConnInfo) {
		if conn, secure := got.Conn.(*tls.Conn); secure {
			found.Fingerprint = Fingerprint(conn.ConnectionState().PeerCertificates[0])
		}
	}})
	var rows []struct {
		Name  Text
		Local Bool
	}
	err = c.getFrom(ctx, endpoint, ticket, statusPath, &rows)
	if refused, ok := errors.AsType[*CertificateError](err); ok {
		return Presenter{Fingerprint: refused.Fingerprint}, nil
	}
	for _, row := range rows {
		if row.Local {
			found.Node = string(row.Name)
		}
	}
	return found, err
}
