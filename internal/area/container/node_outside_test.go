//go:build outside

package container

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"terraform.local/pve/proxmox/internal/contract"
	"terraform.local/pve/proxmox/internal/pve"
	"terraform.local/pve/proxmox/internal/sshfile"
	"terraform.local/pve/proxmox/internal/sshfile/sshtest"
)

// overOpenSSH returns a run whose node has a real shell and Perl, and the stand-ins of testdata/node in its folder.
func overOpenSSH(t *testing.T) (run *contract.Run, dir string) {
	dir = t.TempDir()
	if err := os.CopyFS(dir, os.DirFS("testdata/node")); err != nil {
		t.Fatal(err)
	}
	return runOn(sshtest.StartWithShell(t, dir)), dir
}

func runOn(server sshtest.Server) *contract.Run {
	return &contract.Run{SSH: &sshfile.Config{
		Username: server.Username, PrivateKey: server.PrivateKey, HostKeys: server.HostKeys[:], Nodes: map[string]string{"pve": server.Address},
	}}
}

func TestTheNodeWritesUsersTextAsTextUnderTheLock(t *testing.T) {
	run, dir := overOpenSSH(t)
	file, proof := filepath.Join(dir, "120.conf"), filepath.Join(dir, "ran")
	write := func(digest string, lines ...[2]string) error {
		request := map[string]any{"id": 120, "digest": digest, "groups": map[string]any{"lxc": lines}}
		return runOnNode(t.Context(), run, "pve", writeProgram, request, &struct{}{})
	}
	const before = "lxc.idmap: u 0 100000 65536\nlxc.group: old\n"
	for start, want := range map[string]error{"digest: other\n": pve.ErrDigestMismatch, "digest: read\nlock: backup\n": pve.ErrConfigLocked} {
		if err := os.WriteFile(file, []byte(start+before), 0o600); err != nil {
			t.Fatal(err)
		}
		if err := write("read", [2]string{"lxc.group", "new"}); !errors.Is(err, want) || !pve.Contended(err) {
			t.Errorf("with %q: got %v, want %v", start, err, want)
		}
	}
	if err := os.WriteFile(file, []byte("digest: read\n"+before), 0o600); err != nil {
		t.Fatal(err)
	}
	for _, line := range [][2]string{{"lxc.group", "a\n[snapshot]"}, {"lxc.group", "a\n"}, {"unprivileged", "0"}} {
		if err := write("read", line); err == nil || !strings.Contains(err.Error(), "not one lxc line") {
			t.Errorf("%q: got %v", line, err)
		}
	}
	text := strings.ReplaceAll("A=größe 日本à '; touch X; ' $(touch X) `touch X` @{[ system('touch X') ]} \\n \" [snapshot]", "X", proof)
	if err := write("read", [2]string{"lxc.environment", text}, [2]string{"lxc.cap.drop", ""}); err != nil {
		t.Fatal(err)
	}
	if got, _ := os.ReadFile(file); string(got) != "lxc.idmap: u 0 100000 65536\nlxc.environment: "+text+"\nlxc.cap.drop: \n" {
		t.Errorf("the file has %q", got)
	}
	if _, err := os.Stat(proof); err == nil {
		t.Error("the text was run")
	}
}

func TestTheNodeSaysWhichLinesItWouldNotTake(t *testing.T) {
	run, _ := overOpenSSH(t)
	lines := pairs([]string{"lxc.group: a", "lxc.unknown: 1", "lxc.signal.halt: wrong", "lxc.net.0.mtu: wrong"})
	var facts nodeFacts
	err := runOnNode(t.Context(), run, "pve", checkProgram, map[string]any{"lines": lines}, &facts)
	subuid, _ := os.ReadFile("/etc/subuid")
	if err != nil || facts.Node != "pve" || !slices.Equal(facts.Dropped, []int{1}) || !slices.Equal(facts.Refused, []int{2}) || facts.SubUID != string(subuid) {
		t.Errorf("got %+v, %v", facts, err)
	}
}

func TestALoginThatHasOnlySFTPIsNoSuccess(t *testing.T) {
	if err := runOnNode(t.Context(), runOn(sshtest.Start(t)), "pve", writeProgram, nil, &struct{}{}); err == nil || !strings.Contains(err.Error(), "sftp") {
		t.Errorf("got %v", err)
	}
}
