package harness

import (
	"cmp"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"net/url"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"
)

// A Site names what portable tests need of a cluster. Each field is also a local of the configuration, in snake case.
type Site struct {
	Node string
	// Node2 and Node3 have Node's storages and bridge, and SharedStorage takes disks on all three. Only NewCluster's tests use them.
	Node2, Node3, SharedStorage string
	// Storage takes disks, and only as raw: LVM-thin, ZFS or Ceph.
	Storage string
	// DirStorage takes disks as files, qcow2 included.
	DirStorage string
	// FileStorage takes ISO images and disk images to import.
	FileStorage string
	Bridge      string
	// Image is the volume id of a qcow2 image of at most 4 GiB that boots, obeys ACPI and runs the guest agent.
	Image string
	// ISO and Snippet are the volume ids of any ISO image and any cloud-config.
	ISO, Snippet string
	// OSTemplate is the volume id of a container template that starts, and fits in 2 GiB.
	OSTemplate string
}

// IDsPerTest is how many guest ids a test may use, from Env.ID up.
const IDsPerTest = 10

var simulatorSite = Site{
	Node: "pve", Node2: "pve2", Node3: "pve3", SharedStorage: "shared",
	Storage: "local-lvm", DirStorage: "data", FileStorage: "local", Bridge: "vmbr0",
	Image: "local:import/tiny-linux.qcow2", ISO: "local:iso/tiny.iso", Snippet: "local:snippets/user.yaml",
	OSTemplate: "local:vztmpl/tiny-ct.tar.gz",
}

func (e *Env) useCluster() {
	e.t.Helper()
	e.Site = Site{
		Node:          setting("E2E_NODE", simulatorSite.Node),
		Node2:         setting("E2E_NODE2", simulatorSite.Node2),
		Node3:         setting("E2E_NODE3", simulatorSite.Node3),
		SharedStorage: setting("E2E_SHARED_STORAGE", simulatorSite.SharedStorage),
		Storage:       setting("E2E_STORAGE", simulatorSite.Storage),
		DirStorage:    setting("E2E_DIR_STORAGE", simulatorSite.DirStorage),
		FileStorage:   setting("E2E_FILE_STORAGE", simulatorSite.FileStorage),
		Bridge:        setting("E2E_BRIDGE", simulatorSite.Bridge),
		Image:         setting("E2E_IMAGE", simulatorSite.Image),
		ISO:           setting("E2E_ISO", simulatorSite.ISO),
		Snippet:       setting("E2E_SNIPPET", simulatorSite.Snippet),
		OSTemplate:    setting("E2E_OS_TEMPLATE", simulatorSite.OSTemplate),
	}
	var err error
	e.server, err = clusterFromEnvironment()
	e.must(err)
	e.API = newAPI(e.t, e.server)
	e.leaseIDs()
}

func clusterFromEnvironment() (server, error) {
	endpoint, token := os.Getenv("PROXMOX_VE_ENDPOINT"), os.Getenv("PROXMOX_VE_API_TOKEN")
	if endpoint == "" || token == "" {
		return server{}, errors.New("set PROXMOX_VE_ENDPOINT and PROXMOX_VE_API_TOKEN to the cluster to test on; see e2e/README.md")
	}
	u, err := url.Parse("https://" + strings.TrimPrefix(endpoint, "https://"))
	if err != nil {
		return server{}, fmt.Errorf("PROXMOX_VE_ENDPOINT: %w", err)
	}
	trust := &tls.Config{}
	trust.InsecureSkipVerify, _ = strconv.ParseBool(os.Getenv("PROXMOX_VE_INSECURE"))
	if ca := os.Getenv("PROXMOX_VE_CA_CERTIFICATE"); ca != "" {
		pem, err := os.ReadFile(ca)
		if err != nil {
			pem = []byte(ca)
		}
		trust.RootCAs = x509.NewCertPool()
		if !trust.RootCAs.AppendCertsFromPEM(pem) {
			return server{}, errors.New("PROXMOX_VE_CA_CERTIFICATE is neither a PEM certificate nor a file that holds one")
		}
	}
	if want := strings.ReplaceAll(os.Getenv("PROXMOX_VE_FINGERPRINT"), ":", ""); want != "" {
		trust.InsecureSkipVerify = true
		trust.VerifyConnection = func(c tls.ConnectionState) error {
			if !strings.EqualFold(fmt.Sprintf("%x", sha256.Sum256(c.PeerCertificates[0].Raw)), want) {
				return errors.New("the certificate does not match PROXMOX_VE_FINGERPRINT")
			}
			return nil
		}
	}
	return server{net.JoinHostPort(u.Hostname(), cmp.Or(u.Port(), "8006")), trust, token}, nil
}

// leased holds the first id of each block that a running test has.
var leased sync.Map

// leaseIDs takes a block of ids that no guest and no volume has. All that has one of them later is the test's own,
// and is removed at its end, whatever became of the state.
func (e *Env) leaseIDs() {
	e.t.Helper()
	ids := setting("E2E_IDS", "990000-990999")
	var first, last int
	if _, err := fmt.Sscanf(ids, "%d-%d", &first, &last); err != nil {
		e.t.Fatalf("E2E_IDS is %q, want a range such as 990000-990999", ids)
	}
	for e.ID = first; e.ID+IDsPerTest-1 <= last; e.ID += IDsPerTest {
		if _, taken := leased.LoadOrStore(e.ID, true); taken {
			continue
		}
		if len(e.ownVolumes()) == 0 && len(e.ownGuests()) == 0 {
			e.t.Cleanup(e.sweep)
			return
		}
	}
	e.t.Fatalf("E2E_IDS (%s) has no %d free ids in a row for each test that runs at once", ids, IDsPerTest)
}

func (e *Env) ownGuests() []Guest {
	e.t.Helper()
	var guests []Guest
	for id := e.ID; id < e.ID+IDsPerTest; id++ {
		if e.Guest(id).Exists() {
			guests = append(guests, e.Guest(id))
		}
	}
	return guests
}

// ownVolumes returns the API paths of the volumes that the test's ids own.
func (e *Env) ownVolumes() []string {
	e.t.Helper()
	var paths []string
	for _, storage := range e.diskStorages() {
		for _, content := range []string{"images", "rootdir"} {
			for _, volume := range e.API.Get(storage+"/content", "content="+content).List("") {
				if id := volume.Int("vmid"); id >= e.ID && id < e.ID+IDsPerTest {
					paths = append(paths, storage+"/content/"+url.PathEscape(volume.Get("volid")))
				}
			}
		}
	}
	slices.Sort(paths)
	return slices.Compact(paths)
}

func (e *Env) sweep() {
	e.t.Helper()
	var templates []Guest
	for _, g := range e.ownGuests() {
		e.Eventually(fmt.Sprint("the end of the lock on guest ", g.ID), func() bool { return !g.Config().Has("lock") })
		if g.Config().Get("template") == "1" {
			templates = append(templates, g) // last, because linked clones need them
		} else {
			g.Remove()
		}
	}
	for _, g := range templates {
		g.Remove()
	}
	for _, path := range e.ownVolumes() {
		e.API.Delete(path)
	}
	leased.Delete(e.ID)
}

// FileName returns a name, made from the given one, that no file on FileStorage has and no other test uses.
// A file of that name is removed when the test ends. Content is iso, import, vztmpl or snippets.
func (e *Env) FileName(content, name string) string {
	e.t.Helper()
	name = fmt.Sprintf("e2e-%d-%s", e.ID, name)
	volume := e.FileStorage + ":" + content + "/" + name
	storage := "/nodes/" + e.Node + "/storage/" + e.FileStorage + "/content"
	exists := func() bool {
		return slices.ContainsFunc(e.API.Get(storage, "content="+content).List(""), func(v Value) bool { return v.Get("volid") == volume })
	}
	if exists() {
		e.t.Fatalf("%s exists already: remove it, or set E2E_IDS to another range", volume)
	}
	e.t.Cleanup(func() {
		if exists() {
			e.API.Delete(storage + "/" + url.PathEscape(volume))
		}
	})
	return name
}

// Backups returns the ids of a guest's backups on FileStorage, the oldest first.
func (e *Env) Backups(id int) (archives []string) {
	e.t.Helper()
	for _, backup := range e.API.Get("/nodes/"+e.Node+"/storage/"+e.FileStorage+"/content", "content=backup", "vmid="+strconv.Itoa(id)).List("") {
		archives = append(archives, backup.Get("volid"))
	}
	slices.Sort(archives)
	return archives
}

// WillBackUp makes sure that a guest's id has no backup on FileStorage, and removes those that it has when the test ends.
func (e *Env) WillBackUp(id int) {
	e.t.Helper()
	if archives := e.Backups(id); archives != nil {
		e.t.Fatalf("%s exists already: remove it, or set E2E_IDS to another range", archives[0])
	}
	e.t.Cleanup(func() {
		for _, archive := range e.Backups(id) {
			e.API.Delete("/nodes/" + e.Node + "/storage/" + e.FileStorage + "/content/" + url.PathEscape(archive))
		}
	})
}

// diskStorages returns the API paths of the storages on which a test may have put disks.
func (e *Env) diskStorages() []string {
	e.t.Helper()
	var paths []string
	if e.sim == nil {
		nodes := []string{e.Node}
		if e.needsThreeNodes() {
			nodes, paths = append(nodes, e.Node2, e.Node3), []string{"/nodes/" + e.Node + "/storage/" + e.SharedStorage}
		}
		for _, node := range nodes {
			paths = append(paths, "/nodes/"+node+"/storage/"+e.Storage, "/nodes/"+node+"/storage/"+e.DirStorage)
		}
		return paths
	}
	for _, node := range e.API.Get("/nodes").List("") {
		if node.Get("status") != "online" {
			continue
		}
		path := "/nodes/" + node.Get("node") + "/storage"
		for _, storage := range e.API.Get(path, "enabled=1").List("") {
			if content := storage.Get("content"); storage.Get("enabled") == "1" && (strings.Contains(content, "images") || strings.Contains(content, "rootdir")) {
				paths = append(paths, path+"/"+storage.Get("storage"))
			}
		}
	}
	return paths
}
