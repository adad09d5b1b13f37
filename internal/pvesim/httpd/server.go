package httpd

import (
	"bufio"
	"context"
	"crypto/tls"
	"io"
	"net"
	"net/http"
	"sync"
	"time"
)

const (
	idleTimeout           = 5 * time.Second
	requestsPerConnection = 100
	// patience bounds a handshake, and the reading of a refused request's body.
	patience = time.Minute
)

// Node answers requests. An error from it drops the connection.
type Node interface {
	http.RoundTripper
	// Certificate is what it presents now. It returns the same pointer for as long as that does not change.
	Certificate() *tls.Certificate
}

// Serve answers HTTPS on listener until ctx ends, then closes it and waits for
// its connections.
func Serve(ctx context.Context, listener net.Listener, node Node) {
	context.AfterFunc(ctx, func() { _ = listener.Close() })
	var connections sync.WaitGroup
	defer connections.Wait()
	for {
		conn, err := listener.Accept()
		if err != nil {
			return
		}
		connections.Go(func() {
			ctx, hangUp := context.WithCancel(ctx)
			defer hangUp()
			context.AfterFunc(ctx, func() { _ = conn.Close() })
			converse(ctx, conn, node)
		})
	}
}

func converse(ctx context.Context, plain net.Conn, node Node) {
	presented := node.Certificate()
	conn := tls.Server(plain, &tls.Config{Certificates: []tls.Certificate{*presented}, MinVersion: tls.VersionTLS12})
	reader, writer, wait := bufio.NewReader(conn), bufio.NewWriter(conn), patience
	for served := 1; ; served, wait = served+1, idleTimeout {
		_ = conn.SetReadDeadline(time.Now().Add(wait))
		req, err := http.ReadRequest(reader)
		if err != nil {
			return
		}
		_ = conn.SetReadDeadline(time.Time{})
		if req.Header.Get("Expect") == "100-continue" {
			_, _ = io.WriteString(conn, "HTTP/1.1 100 Continue\r\n\r\n")
		}
		resp, err := node.RoundTrip(req.WithContext(ctx))
		if err != nil {
			return
		}
		// Closing a socket with unread data would reset it and lose the reply.
		_ = conn.SetReadDeadline(time.Now().Add(patience))
		_, _ = io.Copy(io.Discard, req.Body)
		resp.Close = resp.Close || req.Close || served == requestsPerConnection || uploadPath.MatchString(req.URL.Path[min(len(Prefix), len(req.URL.Path)):])
		// A worker from before a restart serves no further request.
		resp.Close = resp.Close || node.Certificate() != presented
		err = resp.Write(writer)
		_ = resp.Body.Close()
		if err != nil || writer.Flush() != nil || resp.Close {
			return
		}
	}
}
