//go:build outside

package e2e

import (
	"errors"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"testing"

	"terraform.local/pve/proxmox/e2e/harness"
	"terraform.local/pve/proxmox/internal/pvesim"
	"terraform.local/pve/proxmox/internal/sshfile/sshtest"
)

func TestSnippetsAreWrittenThroughOpenSSH(t *testing.T) {
	dir := t.TempDir()
	e, server := harness.NewWith(t, pvesim.Options{SnippetDir: dir}), sshtest.Start(t)
	// SFTP writes on this machine, wherever the storage says.
	e.API.Get("/storage/local").Expect("path="+filepath.Dir(dir), "content-dirs.snippets="+filepath.Base(dir))
	_, port, _ := net.SplitHostPort(server.Address)
	_, strangersKey := sshtest.NewKey()
	for name, value := range map[string]string{"USERNAME": server.Username, "PRIVATE_KEY": server.PrivateKey, "PORT": port, "HOST_KEYS": strangersKey} {
		e.Setenv("PROXMOX_VE_SSH_"+name, value)
	}
	expectUserData := func(want string) {
		t.Helper()
		e.Sim().MustCall(t, "PUT", e.Guest(e.ID).Path()+"/cloudinit", nil)
		if vm, _ := e.Sim().Guest(e.ID); vm.CloudInit["user-data"] != want {
			t.Fatalf("the guest reads %q, want %q", vm.CloudInit["user-data"], want)
		}
	}
	e.Config(fileNamed("image", `name = "web.yaml"`+"\n"+`content = "#cloud-config\n# 'größe' $(one)\n"`) +
		stoppedVM(imageDisk+"cloud_init { user_data_file = proxmox_file.image.id }")).ApplyFails("host key").ExpectNoWrites()

	e.Setenv("PROXMOX_VE_SSH_HOST_KEYS", server.HostKeys[0])
	e.Apply()
	expectUserData("#cloud-config\n# 'größe' $(one)\n")

	e.Edit("one", "two").Converge().ExpectOnly(harness.Update, imageFile).ExpectWarning("first boot again")
	expectUserData("#cloud-config\n# 'größe' $(two)\n")

	e.Destroy()
	if _, err := os.Stat(filepath.Join(dir, "web.yaml")); !errors.Is(err, fs.ErrNotExist) {
		t.Fatalf("the snippet is left: %v", err)
	}
}
