//go:build outside

package sshtest

import (
	"crypto"
	"crypto/ecdsa"
	"crypto/ed25519"
	"crypto/elliptic"
	"crypto/rand"
	"encoding/pem"
	"fmt"
	"net"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/crypto/ssh"
)

// Server is an sshd for the current user.
type Server struct {
	Address, Username string
	// PrivateKey is the PEM text of the one key that may log in.
	PrivateKey string
	// HostKeys are its Ed25519 and its ECDSA key, as in authorized_keys.
	HostKeys [2]string
}

// NewKey returns a new Ed25519 key as PEM text, and its public half.
func NewKey() (private, public string) {
	return encode(ed25519.NewKeyFromSeed([]byte(rand.Text() + rand.Text())[:ed25519.SeedSize]))
}

func encode(key crypto.Signer) (private, public string) {
	return string(pem.EncodeToMemory(must(ssh.MarshalPrivateKey(key, "")))),
		strings.TrimSpace(string(ssh.MarshalAuthorizedKey(must(ssh.NewPublicKey(key.Public())))))
}

// Start serves SFTP and no shell until the test ends.
func Start(t *testing.T) Server {
	t.Helper()
	return start(t, "ForceCommand internal-sftp")
}

// StartWithShell also runs commands. They find programs and Perl modules in dir first.
func StartWithShell(t *testing.T, dir string) Server {
	t.Helper()
	return start(t, fmt.Sprintf("SetEnv %q %q %q", "HOME="+dir, "PATH="+dir+":/usr/bin:/bin", "PERL5LIB="+dir))
}

func start(t *testing.T, setting string) Server {
	t.Helper()
	dir := t.TempDir()
	write := func(name, content string) string {
		path := filepath.Join(dir, name)
		if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
		return path
	}
	listener := must(net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)}))
	t.Cleanup(func() { listener.Close() })
	s := Server{Address: listener.Addr().String(), Username: must(user.Current()).Username}
	var authorized, first, second string
	s.PrivateKey, authorized = NewKey()
	first, s.HostKeys[0] = NewKey()
	second, s.HostKeys[1] = encode(must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader)))
	config := write("sshd_config", fmt.Sprintf(
		"HostKey %q\nHostKey %q\nAuthorizedKeysFile %q\nStrictModes no\nPasswordAuthentication no\nKbdInteractiveAuthentication no\n"+
			"DisableForwarding yes\nSubsystem sftp internal-sftp\n%s\n",
		write("ed25519", first), write("ecdsa", second), write("authorized_keys", authorized), setting))
	const sshd = "/usr/sbin/sshd"
	if out, err := exec.Command(sshd, "-t", "-f", config).CombinedOutput(); err != nil {
		t.Fatalf("OpenSSH's server is needed: %v: %s", err, out)
	}
	go func() {
		for {
			conn, err := listener.AcceptTCP()
			if err != nil {
				return
			}
			// As under inetd, so that no port has to be guessed.
			socket := must(conn.File())
			cmd := exec.CommandContext(t.Context(), sshd, "-i", "-f", config)
			cmd.Stdin, cmd.Stdout = socket, socket
			if cmd.Start() == nil {
				go func() { _ = cmd.Wait() }()
			}
			socket.Close()
			conn.Close()
		}
	}()
	return s
}
