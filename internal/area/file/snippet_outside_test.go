//go:build outside

package file_test

import (
	"encoding/json"
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"terraform.local/pve/proxmox/internal/area/areatest"
	"terraform.local/pve/proxmox/internal/option"
	"terraform.local/pve/proxmox/internal/pvesim"
	"terraform.local/pve/proxmox/internal/sshfile/sshtest"
)

// relay passes connections on to a server. It hangs up in place of the first answer at which cut holds.
func relay(t *testing.T, server string, cut func() bool) (port string) {
	listener := areatest.Must(net.Listen("tcp", "127.0.0.1:0"))
	t.Cleanup(func() { _ = listener.Close() })
	var done atomic.Bool
	serve := func(near net.Conn) {
		far := areatest.Must(net.Dial("tcp", server))
		defer func() { _, _ = near.Close(), far.Close() }()
		go func() { _, _ = io.Copy(far, near) }()
		for buffer := make([]byte, 1<<16); ; {
			n, err := far.Read(buffer)
			if err != nil || cut() && !done.Swap(true) {
				return
			}
			_, _ = near.Write(buffer[:n])
		}
	}
	go func() {
		for near, err := listener.Accept(); err == nil; near, err = listener.Accept() {
			go serve(near)
		}
	}()
	t.Cleanup(func() {
		if !done.Load() {
			t.Error("no connection was cut")
		}
	})
	_, port, _ = net.SplitHostPort(listener.Addr().String())
	return port
}

func TestASnippetOutlastsABrokenConnection(t *testing.T) {
	server := sshtest.Start(t)
	for name, pattern := range map[string]string{"while it is written": ".partial-*", "when it is in place": "web.yaml"} {
		t.Run(name, func(t *testing.T) {
			dir := t.TempDir()
			there := func(pattern string) bool { return areatest.Must(filepath.Glob(filepath.Join(dir, pattern))) != nil }
			login := fmt.Sprintf(`%s, "ssh": {"username": %q, "private_key": %s, "host_keys": [%q], "nodes": {"pve": "127.0.0.1:%s"}}`, areatest.AsToken,
				server.Username, areatest.Must(json.Marshal(server.PrivateKey)), strings.TrimSpace(server.HostKeys[0]), relay(t, server.Address, func() bool { return there(pattern) }))
			it := areatest.New(t, pvesim.Options{SnippetDir: dir}, login).Resource("file")
			it.Quiet(apply(t, it, onLocal(`"name": "web.yaml", "content": "#cloud-config"`)))
			if text := areatest.Must(os.ReadFile(filepath.Join(dir, "web.yaml"))); string(text) != "#cloud-config" || there(".partial-*") {
				t.Fatalf("the snippet is %q, among %v", text, areatest.Must(os.ReadDir(dir)))
			}
			if apply(t, it, option.Null()); there("web.yaml") {
				t.Fatal("the snippet is left")
			}
		})
	}
}
