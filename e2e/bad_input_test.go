package e2e

import (
	"fmt"
	"strings"
	"testing"

	"terraform.local/pve/proxmox/e2e/harness"
	"terraform.local/pve/proxmox/internal/pvesim"
)

// A mistake is the body of a guest, and the words that its diagnostic must have.
type mistake struct {
	kind, body string
	words      []string
}

func badVM(body string, words ...string) mistake { return mistake{"proxmox_vm", body, words} }

func badContainer(body string, words ...string) mistake {
	return mistake{"proxmox_container", body, words}
}

// mistakes go into one configuration, as a guest each. They have no ids, and stay on local.node unless they name another.
type mistakes []mistake

func (ms mistakes) config() string {
	var config strings.Builder
	for i, m := range ms {
		if !strings.HasPrefix(m.body, "node") {
			m.body = "node = local.node\n" + m.body
		}
		fmt.Fprintf(&config, "resource %q \"bad%d\" {\nname = \"bad%[2]d\"\n%s\n}\n", m.kind, i, m.body)
	}
	return config.String()
}

// expect checks each guest's diagnostics with Result.ExpectError or Result.ExpectWarning.
func (ms mistakes) expect(r *harness.Result, expect func(*harness.Result, ...string) *harness.Result) {
	for i, m := range ms {
		expect(r.About(fmt.Sprintf("%s.bad%d", m.kind, i)), m.words...)
	}
}

func TestAccMistakesInTheTextNeedNoServer(t *testing.T) {
	e := harness.New(t)
	all := mistakes{
		badVM(`disks = { scsi31 = { storage = "a1", size = "1G" } }`, "scsi31", "scsi30"),
		badVM(`disks = { nvme0 = { storage = "a1", size = "1G" } }`, "nvme0", "virtio"),
		badVM(`nics = { eth0 = { bridge = "vmbr0" } }`, "eth0", "net0"),
		badVM("disks = { ide2 = { storage = \"a1\", size = \"1G\" } }\ncdroms = { ide2 = {} }", "same slot", "ide2"),
		badVM("cdroms = { ide2 = {} }\ncloud_init { slot = \"ide2\" }", "slot", "ide2"),
		badVM(`disks = { scsi0 = null }`, "scsi0", "null"),
		badVM(`tags = ["a", null]`, "tags", "null"),
		badVM(`disks = { scsi0 = { storage = "a1", size = "ten gigs" } }`, "ten gigs", "50G"),
		badVM(`disks = { scsi0 = { storage = "a1", size = "-1G" } }`, "-1G"),
		badVM(`disks = { virtio0 = { storage = "a1", size = "1G", ssd = true } }`, "ssd", "scsi"),
		badVM(`tags = ["two words"]`, "two words", "tag"),
		badVM("template = true\nrunning = true", "running", "template"),
		badVM(`clone {}`, "vm_id or name"),
		badVM(`cloud_init { ip_configs = { net0 = { ipv4 = "192.0.2.10" } } }`, "192.0.2.10", "prefix"),
		badVM(`cloud_init { ssh_keys = ["~/.ssh/id_ed25519.pub"] }`, "ssh_keys", "key"),
		badVM(`extra_config = { cores = "2" }`, "cores", "attribute"),
		badVM("nics = { net0 = {} }\nabsent_devices = [\"net0\"]", "net0", "remove one"),
		badVM(`timeouts { wait = "soon" }`, "soon"),
		badContainer(`mounts = { data = { storage = "a1", size = "1G", path = "/data" } }`, "data", "mp0"),
		badContainer(`mounts = { mp0 = null }`, "mp0", "null"),
		badContainer(`root_disk { size = "big" }`, "big", "50G"),
		badContainer("os_template = \"local:vztmpl/a.tar.gz\"\nclone { vm_id = 100 }", "os_template", "clone"),
	}
	r := e.Config(all.config()).Run("validate")
	all.expect(r, (*harness.Result).ExpectError)
	if len(r.Requests) > 0 {
		t.Errorf("validating sent\n%s", r.Requests)
	}
}

// clone-disk-smaller-than-template, root-only-options
func TestAccThePlanRefusesWhatProxmoxWould(t *testing.T) {
	e := harness.New(t)
	goldenTemplate(e)
	goldenContainer(e)
	all := mistakes{
		badVM(cloneOfGolden+`disks = { scsi0 = { size = "3G" } }`, "scsi0", "4G", "3G"),
		badVM(`disks = { scsi0 = { storage = local.storage, size = "1G", format = "qcow2" } }`, e.Storage, "qcow2", "raw"),
		badVM(`disks = { scsi0 = { storage = local.storage } }`, "scsi0", "size"),
		badVM(`pci_devices = { hostpci0 = { host = "0000:01:00.0" } }`, "root@pam", "mapping"),
		badVM(`node = "nowhere"`, "nowhere", e.Node),
		badVM(`args = "-no-hpet"`, "args", "root@pam"),
		badVM(`arch = "aarch64"`, "arch", "root@pam"),
		badVM(`boot_order = ["scsi3"]`, "scsi3"),
		badVM("memory = 1024\nballoon = 2048", "balloon", "memory"),
		badContainer(cloneOfGoldenContainer+`root_disk { size = "1G" }`, "2G", "1G"),
		badContainer(fromArchive+`features { fuse = true }`, "root@pam"),
		badContainer(fromArchive+`mounts = { mp0 = { volume = "/srv/media", path = "/media" } }`, "mp0", "root@pam"),
		badContainer(fromArchive+`devices = { dev0 = { path = "/dev/net/tun" } }`, "root@pam"),
		badContainer(fromArchive+`mounts = { mp0 = { storage = local.storage, size = "1G" } }`, "mp0", "path"),
	}
	all.expect(e.Config(all.config()).PlanFails(), (*harness.Result).ExpectError)
}

// The same run could still create what is missing, so the plan only warns.
func TestAccMissingObjectsStopTheApplyBeforeItsFirstWrite(t *testing.T) {
	e := harness.New(t)
	all := mistakes{
		badVM(`disks = { scsi0 = { storage = "nowhere", size = "1G" } }`, "nowhere", e.Storage),
		badVM(`clone { vm_id = local.id + 9 }`, fmt.Sprint(e.ID+9), "clone"),
		badVM(`clone { name = "nowhere" }`, "nowhere", "clone"),
		badVM(`nics = { net0 = { bridge = "vmbr4093" } }`, "vmbr4093", e.Bridge),
		badVM(`cdroms = { ide2 = { file = "${local.file_storage}:iso/nowhere.iso" } }`, "nowhere.iso"),
		badVM(`disks = { scsi0 = { storage = local.storage, import_from = "${local.file_storage}:import/nowhere.qcow2" } }`, "nowhere.qcow2"),
		badVM("disks = { scsi0 = { storage = local.storage, size = 1 } }\n"+
			`cloud_init { user_data_file = replace(local.snippet, "/[^/]+$/", "nowhere.yaml") }`, "nowhere.yaml"),
		badVM(`pci_devices = { hostpci0 = { mapping = "nowhere" } }`, "nowhere", "mapping"),
		badVM(`pool = "nowhere"`, "nowhere", "pool"),
		badContainer(`os_template = "${local.file_storage}:vztmpl/nowhere.tar.zst"`, "nowhere.tar.zst"),
		badContainer(fromArchive+`mounts = { mp0 = { storage = "nowhere", size = "1G", path = "/a" } }`, "nowhere", e.Storage),
		badContainer(fromArchive+`nics = { net0 = { bridge = "vmbr4093" } }`, "vmbr4093", e.Bridge),
	}
	plan := e.Config(all.config()).Plan()
	all.expect(plan.Result, (*harness.Result).ExpectWarning)
	all.expect(plan.ApplyFails().ExpectNoWrites(), (*harness.Result).ExpectError)
	if left := e.Addresses(); len(left) > 0 {
		t.Errorf("state has %q", left)
	}
}

func TestAStorageMustTakeDisks(t *testing.T) {
	e := harness.New(t)
	e.API.Post("/storage", "storage=isos", "type=dir", "path=/srv/isos", "content=iso")
	all := mistakes{
		badVM(`disks = { scsi0 = { storage = "isos", size = "1G" } }`, "isos", "images"),
		badContainer("os_template = local.os_template\nroot_disk { storage = \"isos\" }", "isos", "rootdir"),
	}
	all.expect(e.Config(all.config()).ApplyFails().ExpectNoWrites(), (*harness.Result).ExpectError)
}

func TestAccAnIDThatIsTakenIsNeverAdopted(t *testing.T) {
	e := harness.New(t)
	first, second := e.CreateVM(e.ID, "name=theirs"), e.CreateVM(e.ID+1, "name=theirs-too")
	r := e.Config(webVM("") + boxContainer("")).ApplyFails().ExpectNoWrites()
	r.About(web).ExpectError(fmt.Sprint(e.ID), "theirs", "import")
	r.About(box).ExpectError(fmt.Sprint(e.ID+1), "a VM")

	e.Destroy().ExpectNoWrites()
	first.Expect("name=theirs")
	second.Expect("name=theirs-too")
}

func TestAccADiskNeverShrinks(t *testing.T) {
	e := harness.New(t)
	e.Config(stoppedVM(`disks = { scsi0 = { storage = local.storage, size = "3G" } }`) +
		boxContainer("running = false\n"+`mounts = { mp0 = { storage = local.storage, size = "3G", path = "/data" } }`)).Apply()
	vm, ct := e.Guest(e.ID), e.Guest(e.ID+1)
	disk, mount := vm.Mark("scsi0"), ct.Mark("mp0")

	refused := e.EditAll(`"3G"`, `"1G"`).PlanFails()
	refused.About(web).ExpectError("scsi0", "shrink", "3G", "1G")
	refused.About(box).ExpectError("mp0", "shrink", "3G", "1G")

	// A disk that was grown by hand is no mistake of the configuration's.
	vm.Put("/resize", "disk=scsi0", "size=5G")
	ct.Put("/resize", "disk=mp0", "size=5G")
	grown := e.EditAll(`"1G"`, `"3G"`).Converge().ExpectNoWrites()
	grown.About(web).ExpectWarning("scsi0", "5G")
	grown.About(box).ExpectWarning("mp0", "5G")
	e.EditAll(`"3G"`, `"5G"`).Converge().ExpectNoWrites().ExpectNoWarning()
	vm.ExpectKept(disk, "scsi0")
	vm.ExpectSize("scsi0", 5*harness.GiB)
	ct.ExpectKept(mount, "mp0")
}

func TestABadLoginOrCertificateSaysTheWayOut(t *testing.T) {
	e := harness.New(t)
	const secret = "00000000-1111-2222-3333-444444444444"
	id, _, _ := strings.Cut(pvesim.Token, "=")
	e.Setenv("PROXMOX_VE_API_TOKEN", id+"="+secret)
	e.Config(stoppedVM("")).PlanFails("token", id).ExpectNoText(secret).ExpectNoWrites()

	e.Setenv("PROXMOX_VE_API_TOKEN", pvesim.Token)
	e.BypassTap()
	e.PlanFails("certificate", "ca_certificate", "fingerprint")
	if writes := e.Sim().Writes(); len(writes) > 0 {
		t.Fatalf("the server got %s", writes)
	}

	e.Setenv("PROXMOX_VE_FINGERPRINT", e.Sim().Fingerprint())
	e.Apply()
	e.Guest(e.ID).Expect("name=web")
}
