package pve

import (
	"context"
	"errors"
	"net/http/httptrace"
	"net/netip"
	"strings"
)

// Connection is the two ends of a TCP connection, as this machine sees them.
type Connection struct{ Local, Remote netip.AddrPort }

// Trace returns a context whose requests, made one at a time, record their connection. Without a socket they record nothing.
func (c *Connection) Trace(ctx context.Context) context.Context {
	return httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{GotConn: func(got httptrace.GotConnInfo) {
		c.Local, _ = netip.ParseAddrPort(got.Conn.LocalAddr().String())
		c.Remote, _ = netip.ParseAddrPort(got.Conn.RemoteAddr().String())
	}})
}

// ClientAddress returns that of the Config, which is not valid if there is none. Proxmox never tells a client its address.
func (c *Client) ClientAddress() netip.Addr { return c.address }

func parseClientAddress(text string) (netip.Addr, error) {
	if text = strings.TrimSpace(text); text == "" {
		return netip.Addr{}, nil
	}
	address, err := netip.ParseAddr(text)
	if err != nil {
		return address, errors.New(`it is not one IP address; write it like "203.0.113.7"`)
	}
	return address.Unmap().WithZone(""), nil
}
