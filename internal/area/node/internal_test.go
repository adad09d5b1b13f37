package node

import "testing"

// The API cannot write these lines, so only a file that was edited on the node has them.
func TestLinesThatProxmoxWouldRefuseAreMadeWritable(t *testing.T) {
	file := parseHosts("127.0.0.1 localhost\r\n  192.0.2.2 nas # in the cellar\r\n192.0.2.3 gone #old")
	if got, want := file.with(file.entries[:2]), "127.0.0.1 localhost\n# in the cellar\n192.0.2.2 nas\n#old\n"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestAKeyMustCoverAllSockets(t *testing.T) {
	if checkKeyFits("pve1c-0123456789", 2, "x86_64") == nil || checkKeyFits("pve2c-0123456789", 2, "x86_64") != nil {
		t.Error("a node with two sockets takes a key for two, and none for one")
	}
}
