package e2e

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/klauspost/compress/zstd"
	"github.com/ulikunitz/xz"

	"terraform.local/pve/proxmox/e2e/harness"
	"terraform.local/pve/proxmox/internal/pvesim"
)

const imageFile = "proxmox_file.image"

func fileNamed(name, body string) string {
	return fmt.Sprintf("resource \"proxmox_file\" %q {\n  node = local.node\n  storage = local.file_storage\n%s\n}\n", name, body)
}

// importingVM is a stoppedVM whose disk comes from the file "image".
var importingVM = stoppedVM("disks = { scsi0 = { storage = local.storage, import_from = proxmox_file.image.id } }")

func sha256Of(data []byte) string { return fmt.Sprintf("%x", sha256.Sum256(data)) }

// mirror is a web server for images.
type mirror struct {
	*httptest.Server
	files sync.Map
}

func serveImages(t *testing.T) *mirror {
	m := &mirror{}
	m.Server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if data, found := m.files.Load(r.URL.Path[1:]); found {
			http.ServeContent(w, r, "", time.Time{}, bytes.NewReader(data.([]byte)))
		} else {
			http.NotFound(w, r)
		}
	}))
	t.Cleanup(m.Close)
	return m
}

// publish returns the arguments that download the file, without and with its checksum.
func (m *mirror) publish(name string, data []byte) (url, checked string) {
	m.files.Store(name, data)
	url = fmt.Sprintf("url = \"%s/%s\"\n", m.URL, name)
	return url, url + fmt.Sprintf("checksum = \"SHA256:%s\"\n", strings.ToUpper(sha256Of(data)))
}

func packedAs(t *testing.T, suffix string, data []byte) []byte {
	t.Helper()
	var out bytes.Buffer
	var w io.WriteCloser = gzip.NewWriter(&out)
	var err error
	switch suffix {
	case "xz":
		w, err = xz.NewWriter(&out)
	case "zst":
		w, err = zstd.NewWriter(&out)
	}
	if err == nil {
		_, err = w.Write(data)
	}
	if err != nil || w.Close() != nil {
		t.Fatal("packing:", err)
	}
	return out.Bytes()
}

// expectBytes expects that a file, or the image that a disk came from, has the data. Nil expects no such volume.
func expectBytes(t *testing.T, e *harness.Env, id string, data []byte) {
	t.Helper()
	if v, found := e.Sim().Volume(id); found != (data != nil) || found && v.Origin != sha256Of(data) {
		t.Fatalf("%s: exists = %v with the digest %q, want %d bytes with %s", id, found, v.Origin, len(data), sha256Of(data))
	}
}

func TestCompressedImagesBecomeDisks(t *testing.T) {
	e, server, image := harness.New(t), serveImages(t), pvesim.QCOW2(harness.GiB)
	_, fromXZ := server.publish("vendor.qcow2.xz", packedAs(t, "xz", image))
	_, fromGzip := server.publish("a.img.gz", packedAs(t, "gz", image))
	_, fromZstd := server.publish("b.qcow2.zst", packedAs(t, "zst", image))
	_, misnamed := server.publish("noble.img", image)
	e.Config(fileNamed("image", fromXZ) + fileNamed("a", fromGzip) + fileNamed("b", fromZstd) + fileNamed("noble", misnamed) + importingVM)
	applied := e.Converge().ExpectNoWarning()
	ids := []string{"local:import/vendor.qcow2", "local:import/a.qcow2", "local:import/b.qcow2", "local:import/noble.qcow2"}
	for _, id := range append(ids, e.Guest(e.ID).Volume("scsi0")) {
		expectBytes(t, e, id, image)
	}
	if got := applied.Requests.Matching("download-url"); len(got) != 1 {
		t.Fatalf("the node should download just the image that is not packed:\n%s", got)
	}
	e.Destroy()
	for _, id := range ids {
		expectBytes(t, e, id, nil)
	}
}

func TestAWrongChecksumStoresNothing(t *testing.T) {
	e, server, image := harness.New(t), serveImages(t), pvesim.QCOW2(harness.GiB)
	_, plain := server.publish("a.qcow2", image)
	_, packed := server.publish("b.qcow2.xz", packedAs(t, "xz", image))
	server.publish("a.qcow2", pvesim.QCOW2(2*harness.GiB))
	server.publish("b.qcow2.xz", packedAs(t, "xz", pvesim.QCOW2(2*harness.GiB)))
	e.Config(fileNamed("a", plain)+fileNamed("b", packed)).ApplyFails("a.qcow2", "checksum").ExpectError("b.qcow2", "checksum")
	expectBytes(t, e, "local:import/a.qcow2", nil)
	expectBytes(t, e, "local:import/b.qcow2", nil)
}

func TestAnImageThatChangesLaterReplacesNoVM(t *testing.T) {
	const id = "local:import/latest.qcow2"
	e, server := harness.New(t), serveImages(t)
	first, second := pvesim.QCOW2(harness.GiB), append(pvesim.QCOW2(2*harness.GiB), make([]byte, 512)...)
	url, _ := server.publish("latest.qcow2", first)
	e.Config(fileNamed("image", url+"follow_changes = false") + importingVM).Apply()
	marks, revision := e.Guest(e.ID).Mark("scsi0"), e.State(imageFile).Get("revision")

	server.publish("latest.qcow2", second)
	if err := e.Sim().PutFile("", id, append(pvesim.QCOW2(harness.GiB), make([]byte, 1024)...)); err != nil {
		t.Fatal(err)
	}
	e.ExpectEmptyPlan().ExpectWarning("was changed on the storage")
	e.Edit("follow_changes = false", "follow_changes = true").Converge().ExpectOnly(harness.Update, imageFile)
	expectBytes(t, e, id, second)

	server.publish("latest.qcow2", first)
	e.Apply().ExpectOnly(harness.Update, imageFile)
	expectBytes(t, e, id, first)

	_, moved := server.publish("other-name.qcow2", second)
	e.Config(fileNamed("image", moved) + importingVM).Apply().ExpectActions(harness.Actions{imageFile: harness.Update, web: harness.Update})
	expectBytes(t, e, id, nil)
	expectBytes(t, e, "local:import/other-name.qcow2", second)
	e.Guest(e.ID).ExpectKept(marks, "scsi0")
	if e.State(imageFile).Get("revision") == revision {
		t.Fatal("the revision stayed")
	}
}

func TestAnUploadFinishesBeforeItsVMIsCreated(t *testing.T) {
	e := harness.NewWith(t, pvesim.Options{TaskDuration: 300 * time.Millisecond})
	e.WriteFile("install.iso", "an installer")
	e.OnRequest(`^POST .*/qemu$`, func(harness.Request) {
		if _, found := e.Sim().Volume("local:iso/install.iso"); !found {
			t.Error("the VM is created before the copy has ended")
		}
	})
	e.Config(fileNamed("image", `source = "install.iso"`) + stoppedVM("cdroms = { ide2 = { file = proxmox_file.image.id } }")).Apply().ExpectNoWarning()
	e.Guest(e.ID).Expect("ide2.0=local:iso/install.iso")
	for _, listing := range e.Requests().Matching(`^GET .*/content$`) {
		if !listing.Params.Has("content") {
			t.Errorf("%s lists the backups too", listing)
		}
	}
}

func TestAccALocalFileIsUploadedAgainWhenItsBytesChange(t *testing.T) {
	e := harness.New(t)
	name := e.FileName("iso", "tools.iso")
	id := e.FileStorage + ":iso/" + name
	listed := fmt.Sprintf("data \"proxmox_files\" \"ours\" {\nnode = local.node\nname_regex = %q\ndepends_on = [%s]\n}\n", name, imageFile)
	e.WriteFile(name, strings.Repeat("a", 4096))
	e.Config(fileNamed("image", fmt.Sprintf("source = %q", name)) + listed).Apply()
	e.State("data.proxmox_files.ours").Expect(`ids=["`+id+`"]`, "files.0.size_bytes=4096", "files.0.content_type=iso")

	e.WriteFile(name, strings.Repeat("b", 4096))
	e.Config(fileNamed("image", fmt.Sprintf("source = %q", name))).Converge().ExpectOnly(harness.Update, imageFile).ExpectWrites(1)

	e.LoseState()
	e.ApplyFails("exists already", "overwrite").ExpectNoWrites()
	e.Import(imageFile, e.Node+"/"+id)
	e.Apply().ExpectNoWrites()
	e.Destroy()
	if slices.ContainsFunc(e.API.Get("/nodes/"+e.Node+"/storage/"+e.FileStorage+"/content", "content=iso").List(""), func(v harness.Value) bool { return v.Get("volid") == id }) {
		t.Fatalf("%s is left", id)
	}
}

func TestAStrangersFileIsTouchedOnlyWhenAsked(t *testing.T) {
	const id = "local:iso/tiny.iso"
	e := harness.New(t)
	e.WriteFile("tiny.iso", "ours")
	e.Config(fileNamed("image", "source = \"tiny.iso\"\noverwrite = true")).Apply().ExpectWarning("will be overwritten")
	expectBytes(t, e, id, []byte("ours"))

	if err := e.Sim().PutFile("", id, []byte("somebody else's")); err != nil {
		t.Fatal(err)
	}
	e.Destroy().ExpectWarning("was not deleted")
	expectBytes(t, e, id, []byte("somebody else's"))
}

func TestAnInterruptedUploadLeavesNoFile(t *testing.T) {
	e := harness.New(t)
	data := bytes.Repeat([]byte("data"), harness.MiB)
	e.WriteFile("big.iso", string(data))
	gate := e.Hold(`^POST .*/upload$`)
	apply := e.Config(fileNamed("image", `source = "big.iso"`)).StartApply()
	gate.Wait(apply)
	apply.Kill()
	gate.Release()
	e.Sim().WaitForTasks()
	expectBytes(t, e, "local:iso/big.iso", nil)

	e.Sim().Inject(pvesim.Fault{Kind: pvesim.DropAfter, Path: "/upload"})
	e.Apply()
	expectBytes(t, e, "local:iso/big.iso", data)
}

func TestAppliancesTemplatesAndOCIImagesAreUsable(t *testing.T) {
	const descriptor = `<Envelope><References><File id="f" href="disk.qcow2"/></References><DiskSection><Disk diskId="d" fileRef="f"/></DiskSection>
	<VirtualSystem><VirtualHardwareSection><Item><InstanceID>1</InstanceID><ResourceType>6</ResourceType></Item>
	<Item><ResourceType>17</ResourceType><Parent>1</Parent><AddressOnParent>0</AddressOnParent><HostResource>ovf:/disk/d</HostResource></Item>
	</VirtualHardwareSection></VirtualSystem></Envelope>`
	archive := func(members ...string) []byte {
		var out bytes.Buffer
		w := tar.NewWriter(&out)
		for member := range slices.Chunk(members, 2) {
			err := w.WriteHeader(&tar.Header{Name: member[0], Size: int64(len(member[1])), Mode: 0o644})
			if _, written := io.WriteString(w, member[1]); err != nil || written != nil {
				t.Fatal(err, written)
			}
		}
		if err := w.Close(); err != nil {
			t.Fatal(err)
		}
		return out.Bytes()
	}
	e, server, image := harness.New(t), serveImages(t), pvesim.QCOW2(harness.GiB)
	system := packedAs(t, "zst", archive("etc/os-release", "ID=debian\n"))
	_, ova := server.publish("box.ova", archive("box.ovf", descriptor, "disk.qcow2", string(image)))
	_, template := server.publish("debian.tar.zst", system)
	e.Config(fileNamed("image", ova) + fileNamed("system", template) + fileNamed("app", `url = "oci://registry.example.com/team/app:1.2"`) +
		stoppedVM(`disks = { scsi0 = { storage = local.dir_storage, import_from = proxmox_file.image.disks[0] } }`)).Converge()
	expectBytes(t, e, e.Guest(e.ID).Volume("scsi0"), image)
	expectBytes(t, e, "local:vztmpl/debian.tar.zst", system)
	if _, found := e.Sim().Volume(e.State("proxmox_file.app").Expect("content_type=vztmpl").Get("id")); !found {
		t.Fatal("the OCI image is not stored under its id")
	}
}

func TestASnippetWithoutSSHPointsToInlineData(t *testing.T) {
	harness.New(t).Config(fileNamed("image", `content = "#cloud-config\n"`)).PlanFails("user_data", "ssh block")
}

func TestAnISOInADriveIsRenamedReplacedAndRemoved(t *testing.T) {
	const drive = "cdroms = { ide2 = { file = proxmox_file.image.id } }"
	e, server := harness.New(t), serveImages(t)
	first, _ := server.publish("22.04.iso", []byte("first"))
	server.publish("24.04.iso", []byte("second"))
	e.Config(fileNamed("image", first) + stoppedVM(drive)).Apply()

	e.Edit("22.04", "24.04").Converge().ExpectActions(harness.Actions{imageFile: harness.Update, web: harness.Update})
	e.Guest(e.ID).Expect("ide2.0=local:iso/24.04.iso")
	expectBytes(t, e, "local:iso/22.04.iso", nil)
	expectBytes(t, e, "local:iso/24.04.iso", []byte("second"))

	if got := e.Apply("-replace=" + imageFile).Requests.Writes(); len(got) != 1 || len(got.Matching("/upload")) != 1 {
		t.Fatalf("the file should only be overwritten:\n%s", got)
	}
	e.Config(stoppedVM(`cdroms = { ide2 = { file = "local:iso/24.04.iso" } }`)).PlanFails("is still in use", "ide2")
	e.Config(stoppedVM("")).Apply()
	expectBytes(t, e, "local:iso/24.04.iso", nil)
}

// Terraform has saved the file's update by then, and OpenTofu has not.
func TestAFormerISOGoesAfterAKillBeforeItsGuestsEdit(t *testing.T) {
	e, server := harness.New(t), serveImages(t)
	first, _ := server.publish("22.04.iso", []byte("first"))
	server.publish("24.04.iso", []byte("second"))
	e.Config(fileNamed("image", first) + stoppedVM("cdroms = { ide2 = { file = proxmox_file.image.id } }")).Apply()

	gate := e.Hold("POST .*/config")
	apply := e.Edit("22.04", "24.04").StartApply()
	gate.Wait(apply)
	apply.Kill()
	gate.Drop()
	e.Converge()
	expectBytes(t, e, "local:iso/22.04.iso", nil)
}

func TestFilesTakeOverEachOthersIDs(t *testing.T) {
	e, server := harness.New(t), serveImages(t)
	file := func(label, name string) string {
		url, _ := server.publish(name, []byte(name))
		return fileNamed(label, url)
	}
	e.Config(file("a", "v1/talos.iso")+file("b", "v2/talos.iso")).PlanFails("local:iso/talos.iso is declared twice", "v1", "v2")

	e.Config(file("a", "v1/talos.iso") + file("current", "2.iso") + file("previous", "1.iso")).Apply()
	shifted := file("b", "v2/talos.iso") + file("current", "3.iso") + file("previous", "2.iso")
	other := e.Colleague().Config(shifted) // Its plan leaves no notes for the apply below.
	other.WriteFile("terraform.tfstate", e.StateFile().String())
	other.Plan().ExpectNoWarning("exists already")
	// One at a time, no resource can wait for another, and the first may be planned before the provider has heard of the rest.
	e.Config(shifted).Converge("-parallelism=1")
	for name, text := range map[string][]byte{"talos.iso": []byte("v2/talos.iso"), "1.iso": nil, "2.iso": []byte("2.iso"), "3.iso": []byte("3.iso")} {
		expectBytes(t, e, "local:iso/"+name, text)
	}
}

func TestAFileLeavesOneNodeWhileAGuestUsesAnothersCopy(t *testing.T) {
	e := harness.NewWith(t, pvesim.Options{Nodes: 2})
	e.WriteFile("a.iso", "a")
	stays := fileNamed("image", `source = "a.iso"`) + stoppedVM("cdroms = { ide2 = { file = proxmox_file.image.id } }")
	e.Config(stays + strings.Replace(fileNamed("copy", `source = "a.iso"`), "local.node", `"pve2"`, 1)).Apply()
	e.Config(stays).Apply().ExpectOnly(harness.Delete, "proxmox_file.copy").ExpectWrites(1)
}
