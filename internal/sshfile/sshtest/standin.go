// Package sshtest runs SSH servers on loopback for tests: OpenSSH's with the build tag "outside", and one in Go.
package sshtest

import (
	"crypto/ed25519"
	"errors"
	"io"
	"net"
	"testing"

	"github.com/pkg/sftp"
	"golang.org/x/crypto/ssh"
)

// Answer stands for a command. Its error goes to the standard error, unless it is ErrHangUp.
type Answer func(command string, input []byte) (output []byte, err error)

// ErrHangUp ends the connection in place of an answer.
var ErrHangUp = errors.New("hang up")

// StartStandIn serves until the test ends. It takes any password, keeps files in memory, and runs no command.
func StartStandIn(t *testing.T, answer Answer) (address, fingerprint string) {
	t.Helper()
	key := must(ssh.NewSignerFromKey(ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize))))
	config := &ssh.ServerConfig{PasswordCallback: func(ssh.ConnMetadata, []byte) (*ssh.Permissions, error) { return &ssh.Permissions{}, nil }}
	config.AddHostKey(key)
	listener := must(net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)}))
	t.Cleanup(func() { _ = listener.Close() })
	serve := func(conn net.Conn) {
		defer func() { _ = conn.Close() }()
		_, channels, requests, err := ssh.NewServerConn(conn, config)
		if err != nil {
			return
		}
		go ssh.DiscardRequests(requests)
		for offer := range channels {
			go serveSession(conn, offer, answer)
		}
	}
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			go serve(conn)
		}
	}()
	return listener.Addr().String(), ssh.FingerprintSHA256(key.PublicKey())
}

func serveSession(conn net.Conn, offer ssh.NewChannel, answer Answer) {
	channel, requests, err := offer.Accept()
	if err != nil {
		return
	}
	defer func() { _ = channel.Close() }()
	var command struct{ Text string }
	request := <-requests
	if request == nil || request.Reply(true, nil) != nil || ssh.Unmarshal(request.Payload, &command) != nil {
		return
	}
	if request.Type == "subsystem" {
		_ = sftp.NewRequestServer(channel, sftp.InMemHandler()).Serve()
		return
	}
	var exit struct{ Status uint32 }
	input, _ := io.ReadAll(channel)
	switch output, err := answer(command.Text, input); {
	case errors.Is(err, ErrHangUp):
		_ = conn.Close()
	case err != nil:
		exit.Status = 1
		_, _ = io.WriteString(channel.Stderr(), err.Error())
	default:
		_, _ = channel.Write(output)
	}
	_, _ = channel.SendRequest("exit-status", false, ssh.Marshal(exit))
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}
