package e2e

import (
	"strings"
	"testing"

	"terraform.local/pve/proxmox/e2e/harness"
)

// The rules for what a configuration leaves out.

func TestAccWrittenOptionsAreEnforcedAndOthersLeftAlone(t *testing.T) {
	e := harness.New(t)
	const written = "running = false\ncores = 2\ndescription = \"ours\"\ntags = [\"a\"]\nnics = { net0 = { bridge = local.bridge, vlan = 10 } }\n"
	e.Config(webVM(written+"disks = { scsi0 = { storage = local.storage, size = 1 } }\ncloud_init { user = \"ops\" }") + boxContainer(written)).Apply()
	vm, ct := e.Guest(e.ID), e.Guest(e.ID+1)
	vm.Expect("cpu=x86-64-v2-AES", "scsihw=virtio-scsi-single", "ostype=l26", "bios=", "onboot=")
	ct.Expect("unprivileged=1", "memory=512", "onboot=")

	for _, g := range []harness.Guest{vm, ct} {
		g.Set("memory=1024", "onboot=1", "net0="+g.Config().Get("net0")+",firewall=1")
	}
	e.ExpectEmptyPlan()

	for _, g := range []harness.Guest{vm, ct} {
		g.Set("cores=1", "description=theirs", "tags=a;b", "net0="+strings.Replace(g.Config().Get("net0"), "tag=10", "tag=20", 1))
	}
	vm.Set("ciuser=someone")
	e.Converge().ExpectActions(bothUpdated)
	vm.Expect("ciuser=ops")
	for address, g := range map[string]harness.Guest{web: vm, box: ct} {
		config := g.Expect("cores=2", "tags=a", "net0.tag=10", "memory=1024", "onboot=1", "net0.firewall=1")
		if got := config.Get("description"); strings.TrimSpace(got) != "ours" {
			t.Errorf("the description of %s is %q", address, got)
		}
		e.State(address).Expect("memory=1024", "on_boot=true", "nics.net0.firewall=true")
	}
}

func TestAccDeletingALineResetsItOnce(t *testing.T) {
	e := harness.New(t)
	const common = "running = false\ncores = 2\nmemory = 1024\ncpu_units = 200\ntags = [\"a\"]\ndescription = \"notes\"\non_boot = true\n" +
		"nics = { net0 = { bridge = local.bridge, vlan = 10, mac = \"BC:24:11:00:00:01\" } }\nstartup { order = 3 }\n"
	e.Config(webVM(common+`
	  machine    = "q35"
	  cpu_type   = "host"
	  boot_order = ["net0", "scsi0"]
	  disks      = { scsi0 = { storage = local.dir_storage, size = "2G", format = "qcow2", discard = true } }
	  vga { type = "qxl" }
	  smbios { uuid = "11111111-2222-3333-4444-555555555555" }
	  cloud_init {
	    dns_servers = ["192.0.2.53"]
	    dns_domain  = "example.com"
	  }`) + boxContainer(common+"dns_domain = \"example.com\"\nfeatures { nesting = true }")).Apply()
	vm, ct := e.Guest(e.ID), e.Guest(e.ID+1)
	disk, root := vm.Mark("scsi0"), ct.Mark("rootfs")

	const bare = "node = local.node\nrunning = false\nnics = { net0 = { bridge = local.bridge } }\n"
	e.Config(`resource "proxmox_vm" "web" {` + "\n" + bare + "disks = { scsi0 = {} }\ncloud_init {}\n}\n" +
		`resource "proxmox_container" "box" {` + "\n" + bare + "os_template = local.os_template\n}\n")
	e.Converge().ExpectActions(bothUpdated)
	for _, g := range []harness.Guest{vm, ct} {
		g.Expect("cores=", "cpuunits=", "tags=", "description=", "onboot=", "startup=", "searchdomain=", "net0.tag=")
	}
	vm.Expect("name=", "memory=", "machine=", "cpu=x86-64-v2-AES", "vga=", "nameserver=", "scsi0.discard=", "boot.order=scsi0;ide2;net0",
		"scsi0.size=2G", "net0.virtio=BC:24:11:00:00:01", "smbios1.uuid=11111111-2222-3333-4444-555555555555")
	ct.Expect("memory=512", "features=", "rootfs.size=2G", "net0.hwaddr=BC:24:11:00:00:01")
	vm.ExpectKept(disk, "scsi0")
	ct.ExpectKept(root, "rootfs")

	vm.Set("cores=3")
	ct.Set("cores=3")
	e.ExpectEmptyPlan()
}

// clone-keeps-unstated-settings
func TestAccACloneKeepsAndReturnsToItsTemplatesValues(t *testing.T) {
	e := harness.New(t)
	golden := goldenTemplate(e, "bios=ovmf", "machine=q35", "cores=4", "cpu=host", "memory=1024", "serial0=socket", "tags=base",
		"scsi1="+e.Storage+":1,discard=on,ssd=1,iothread=1")
	goldenCT := goldenContainer(e, "cores=4", "memory=1024", "tags=base", "net0=name=eth0,bridge="+e.Bridge, "mp0="+e.Storage+":1,mp=/data,backup=1")
	golden.Set("protection=1")
	goldenCT.Set("protection=1")
	const disks, mounts = `disks = { scsi1 = { size = "3G" } }`, `mounts = { mp0 = { size = "3G" } }`
	const own = "memory = 4096\ntags = [\"own\"]\nnics = { net0 = { vlan = 10 } }\n"
	e.Config(stoppedVM(cloneOfGolden+own+disks) + namedContainer("box", 1, "running = false\n"+cloneOfGoldenContainer+own+mounts)).Converge()
	vm, ct := e.Guest(e.ID), e.Guest(e.ID+1)
	vm.Expect("memory=4096", "scsi1.size=3G", "protection=", "template=", "net0.tag=10").
		ExpectSame(golden.Config(), "bios", "machine", "cores", "cpu", "serial0", "agent", "scsi1.discard", "scsi1.ssd", "scsi1.iothread", "net0.bridge")
	ct.Expect("memory=4096", "mp0.size=3G", "protection=", "net0.tag=10").ExpectSame(goldenCT.Config(), "cores", "mp0.mp", "mp0.backup", "net0.bridge")
	e.State(web).Expect("cores=4", "disks.scsi0=", "serial_ports=")
	marks, ctMarks := vm.Mark("scsi0", "scsi1"), ct.Mark("mp0")

	e.EditAll(own, "").Edit(disks, "").Edit(mounts, "").Converge().ExpectActions(bothUpdated)
	vm.Expect("memory=1024", "tags=base", "scsi1.size=3G", "scsi1.discard=on", "net0.tag=", "net0.bridge="+e.Bridge)
	ct.Expect("memory=1024", "tags=base", "mp0.size=3G", "net0.tag=", "net0.bridge="+e.Bridge)
	vm.ExpectKept(marks, "scsi0", "scsi1")
	ct.ExpectKept(ctMarks, "mp0")

	e.Edit(cloneOfGolden, `absent_devices = ["scsi1", "serial0", "net0"]`).Edit(cloneOfGoldenContainer, `absent_devices = ["mp0", "net0"]`)
	e.Converge().ExpectActions(bothUpdated).ExpectWarning("scsi1", "detached")
	vm.Expect("scsi1=", "serial0=", "net0=", "cores=4")
	vm.ExpectMoved(marks, "scsi1", "unused0")
	ct.Expect("mp0=", "net0=", "cores=4")
	ct.ExpectMoved(ctMarks, "mp0", "unused0")
}

func TestAccDeletingCloneOrTimeoutsChangesNothing(t *testing.T) {
	e := harness.New(t)
	goldenTemplate(e, "cores=2")
	goldenContainer(e, "cores=2")
	const timeouts = "timeouts { wait = \"5m\" }\n"
	e.Config(webVM(cloneOfGolden+timeouts) + namedContainer("box", 1, cloneOfGoldenContainer+timeouts)).Apply()
	e.Edit(cloneOfGolden, "").Edit(cloneOfGoldenContainer, "").EditAll(timeouts, "").Converge().ExpectActions(bothUpdated).ExpectNoWrites()
	e.Guest(e.ID).Expect("cores=2")
	e.Guest(e.ID + 1).Expect("cores=2")
}

// A storage driver such as Kubernetes' attaches disks behind the provider's back.
func TestAccADeviceThatIsNeverNamedIsLeftAlone(t *testing.T) {
	e := harness.New(t)
	e.Config(stoppedVM(`disks = { scsi0 = { storage = local.storage, size = "3G" } }`) +
		boxContainer("running = false\n"+`mounts = { mp0 = { storage = local.storage, size = "3G", path = "/a" } }`)).Apply()
	vm, ct := e.Guest(e.ID), e.Guest(e.ID+1)
	vm.Post("/config", "scsi5="+e.Storage+":1", "net3=virtio,bridge="+e.Bridge)
	ct.Set("mp5=" + e.Storage + ":1,mp=/b")
	disks, mounts := vm.Mark("scsi0", "scsi5"), ct.Mark("mp0", "mp5")
	e.ExpectEmptyPlan()

	e.EditAll(`"3G"`, `"4G"`).Converge().ExpectWrites(2)
	vm.ExpectKept(disks, "scsi0", "scsi5")
	vm.Expect("net3.bridge=" + e.Bridge)
	ct.ExpectKept(mounts, "mp0", "mp5")
	e.State(web).Expect("disks.scsi5=", "nics=")
	e.State(box).Expect("mounts.mp5=")
}

func TestAccOnlyAbsentDevicesRemovesTheBootDiskOrLastNIC(t *testing.T) {
	e := harness.New(t)
	const disk, nic = `disks = { scsi0 = { storage = local.storage, size = "1G" } }`, `nics = { net0 = { bridge = local.bridge } }`
	e.Config(stoppedVM(disk + "\n" + nic)).Apply()
	vm := e.Guest(e.ID)
	marks := vm.Mark("scsi0")

	e.Config(stoppedVM("")).PlanFails("scsi0", "absent_devices").ExpectError("net0", "absent_devices")

	e.Config(stoppedVM(`absent_devices = ["scsi0", "net0"]`)).Converge()
	vm.Expect("scsi0=", "net0=")
	vm.ExpectMoved(marks, "scsi0", "unused0")

	vm.Set("net0=virtio,bridge=" + e.Bridge)
	e.Converge().ExpectOnly(harness.Update, web)
	vm.Expect("net0=")
}

// inherited-cloudinit-drive
func TestAccAnInheritedCloudInitDriveKeepsItsSlot(t *testing.T) {
	e := harness.New(t)
	goldenTemplate(e, "ide0="+e.Storage+":cloudinit", "ciuser=debian", "searchdomain=example.com")
	const block = "cloud_init {\n user = \"ops\"\n ip_configs = { net0 = { ipv4 = \"192.0.2.10/24\" } }\n}"
	e.Config(runningVM(block)).Apply()
	vm := e.Guest(e.ID)

	e.Edit("192.0.2.10", "192.0.2.11").Converge().ExpectOnly(harness.Update, web)
	vm.Expect("ciuser=ops", "searchdomain=example.com", "ipconfig0.ip=192.0.2.11/24")
	vm.ExpectVolumes("scsi0", "ide0")
	vm.ExpectPending()
	e.State(web).Expect("cloud_init.slot=ide0", "ipv4_address=192.0.2.11")

	e.Config(runningVM("")).Converge().ExpectNoWarning("first boot")
	vm.Expect("ide0=", "ciuser=", "searchdomain=", "ipconfig0=")
	vm.ExpectVolumes("scsi0")
}
