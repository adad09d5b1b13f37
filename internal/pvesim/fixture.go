package pvesim

import (
	"cmp"
	"fmt"
	"path/filepath"
	"time"

	"terraform.local/pve/proxmox/internal/pvesim/api"
	"terraform.local/pve/proxmox/internal/pvesim/core"
	"terraform.local/pve/proxmox/internal/pvesim/image"
)

// The fixture's logins. They are the same in every simulator.
const (
	// User has the role Administrator on "/". It is not root.
	User     = "terraform@pve"
	Password = "terraform-password" //nolint:gosec // A documented test login.
	// Token has all of User's rights.
	Token = User + "!" + tokenName + "=" + userSecret

	RootUser     = core.Root
	RootPassword = "root-password"
	// RootToken belongs to root but, like any token, cannot do what only root can.
	RootToken = RootUser + "!" + tokenName + "=" + rootSecret

	tokenName  = "tf"
	userSecret = "00000000-0000-4000-8000-000000000001" //nolint:gosec // A documented test login.
	rootSecret = "00000000-0000-4000-8000-000000000002" //nolint:gosec // A documented test login.
)

// FirstNode is the name of the node that every cluster has.
const FirstNode = "pve"

// ImageURL is a bootable 3 GiB cloud image that the simulator can download with no network.
const ImageURL = "http://" + image.Host + "/debian-13.qcow2"

// QCOW2 returns bytes that the simulator takes for a bootable qcow2 image of that virtual size.
func QCOW2(virtualSize int64) []byte { return image.QCOW2(virtualSize) }

func addFixture(c *core.Cluster, opts Options) error {
	for i := range max(opts.Nodes, 1) {
		name := FirstNode
		if i > 0 {
			name = fmt.Sprintf("%s%d", FirstNode, i+1)
		}
		c.Nodes = append(c.Nodes, &core.Node{
			Name: name, Address: fmt.Sprintf("192.0.2.%d", 10+i), Online: true, CPUs: cmp.Or(opts.CPUs, 64), Memory: 25273536512,
			Booted: time.Now().Add(-time.Hour), DNS: api.Params{"search": "example.test", "dns1": "127.0.0.1"}, Config: api.Params{},
		})
	}
	addLogins(&c.Access)
	addStorages(c)
	for name, sample := range image.Samples() {
		for _, node := range c.Nodes {
			if sample.Content == "" {
				continue
			}
			if _, err := c.Worker(node.Name, core.Root).PutFile("local:"+sample.Content+"/"+name, sample.File); err != nil {
				return fmt.Errorf("adding the fixture's %s: %w", name, err)
			}
		}
	}
	return nil
}

func addLogins(a *core.Access) {
	a.Users[RootUser] = &core.User{Password: RootPassword, Tokens: map[string]*core.Token{tokenName: {Secret: rootSecret}}}
	a.Users[User] = &core.User{Password: Password, Tokens: map[string]*core.Token{tokenName: {Secret: userSecret}}}
	a.ACL = []core.ACLEntry{{Path: "/", Type: core.SubjectUser, Subject: User, Role: "Administrator", Propagate: true}}
}

func addStorages(c *core.Cluster) {
	const disks, everything = "images,rootdir", "backup,images,import,iso,rootdir,snippets,vztmpl"
	add := func(id, kind string, options api.Params) {
		c.Storages[id] = &core.Storage{ID: id, Type: kind, Options: options}
	}
	add("local", "dir", api.Params{"path": "/var/lib/vz", "content": everything})
	if c.SnippetDir != "" { // A client with SFTP finds the directory through the storage's definition.
		local := c.Storages["local"].Options
		local["path"], local["content-dirs"] = filepath.Dir(c.SnippetDir), "snippets="+filepath.Base(c.SnippetDir)
	}
	add("data", "dir", api.Params{"path": "/mnt/data", "content": disks})
	add("local-lvm", "lvmthin", api.Params{"vgname": "pve", "thinpool": "data", "content": disks})
	if len(c.Nodes) > 1 {
		add("shared", "nfs", api.Params{"path": "/mnt/pve/shared", "server": "192.0.2.2", "export": "/srv/shared", "content": everything})
	}
}
