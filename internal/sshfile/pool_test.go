package sshfile

import (
	"crypto/ed25519"
	"errors"
	"net"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/pkg/sftp"
	"golang.org/x/crypto/ssh"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func connectTo(t *testing.T, config Config, address string) (*Host, error) {
	t.Helper()
	host, err := NewPool(config).Connect(t.Context(), "pve", func() string { return address })
	if err == nil {
		t.Cleanup(func() { host.sftp.Close() })
	}
	return host, err
}

// passwordServer is not OpenSSH, which checks passwords only of real accounts.
func passwordServer(t *testing.T, password string) (address, fingerprint string, tries *atomic.Int32) {
	t.Helper()
	key, err := ssh.NewSignerFromKey(ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize)))
	check(t, err)
	tries = new(atomic.Int32)
	config := &ssh.ServerConfig{PasswordCallback: func(_ ssh.ConnMetadata, given []byte) (*ssh.Permissions, error) {
		if tries.Add(1); string(given) != password {
			return nil, errors.New("wrong")
		}
		return nil, nil
	}}
	config.AddHostKey(key)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	check(t, err)
	t.Cleanup(func() { listener.Close() })
	serve := func(conn net.Conn) {
		defer conn.Close()
		if _, channels, _, err := ssh.NewServerConn(conn, config); err == nil {
			channel, requests, _ := (<-channels).Accept()
			_ = (<-requests).Reply(true, nil)
			_ = sftp.NewRequestServer(channel, sftp.InMemHandler()).Serve()
		}
	}
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			go serve(conn)
		}
	}()
	return listener.Addr().String(), ssh.FingerprintSHA256(key.PublicKey()), tries
}

func TestAPasswordGoesOnlyToATrustedHost(t *testing.T) {
	address, fingerprint, tries := passwordServer(t, "hunter2")
	if _, err := connectTo(t, Config{Password: "hunter2", HostKeys: []string{"SHA256:other"}}, address); err == nil || tries.Load() != 0 {
		t.Errorf("an unknown host got %d passwords, and the error is %v", tries.Load(), err)
	}
	host, err := connectTo(t, Config{Password: "hunter2", HostKeys: []string{fingerprint}}, address)
	check(t, err)
	check(t, host.Write("/snippets/a.yaml", strings.NewReader("text")))
	if info, err := host.Inspect("/snippets/a.yaml"); err != nil || info.Size != 4 {
		t.Errorf("got %v, %v", info, err)
	}
}

func TestARefusedLoginIsNotRepeated(t *testing.T) {
	address, fingerprint, tries := passwordServer(t, "hunter2")
	pool := NewPool(Config{Password: "hunter3", HostKeys: []string{fingerprint}, Nodes: map[string]string{"pve": address}})
	for range 3 {
		if _, err := pool.Connect(t.Context(), "pve", nil); err == nil || strings.Contains(err.Error(), "hunter3") {
			t.Errorf("err = %v", err)
		}
	}
	if tries.Load() != 1 {
		t.Errorf("%d tries", tries.Load())
	}
}
