package e2e

import (
	"net/url"
	"slices"
	"strings"
	"testing"

	"terraform.local/pve/proxmox/e2e/harness"
)

// The five reports against other providers that this one was written to make impossible.

// resize-makes-blank-disk, grow-keeps-volume
func TestAccReportGrowingADiskKeepsItsVolume(t *testing.T) {
	e := harness.New(t)
	goldenTemplate(e)
	e.Config(runningVM(`disks = { scsi0 = { size = "20G" } }`)).Apply()
	vm := e.Guest(e.ID)
	marks, before := vm.Mark("scsi0"), vm.Status().Expect("status=running")

	plan := e.Edit("20G", "50G").Plan().ExpectUpdate(web, "disks.scsi0.size")
	if changed := plan.Changed(web); len(changed) != 1 {
		t.Errorf("the plan changes %q, want the size alone", changed)
	}
	plan.ExpectNoWarning()
	plan.Converge().ExpectWrites(1).ExpectPower(e.ID)

	vm.ExpectKept(marks, "scsi0")
	vm.ExpectSize("scsi0", 50*harness.GiB)
	vm.ExpectVolumes("scsi0")
	vm.Expect("unused0=")
	vm.Status().ExpectSame(before, "pid")
}

// disk-created-twice
func TestAccReportDisksAreCreatedOnce(t *testing.T) {
	e := harness.New(t)
	goldenTemplate(e, "scsi1="+e.Storage+":1")
	e.Config(stoppedVM(`disks = {
	  scsi0 = { storage = local.storage, size = "3G" }
	  scsi1 = { storage = local.storage, size = "2G" }
	  scsi2 = { storage = local.dir_storage, size = "1G" }
	}`) + namedVM("bare", 1, cloneOfGolden)).Apply()
	vm, bare := e.Guest(e.ID), e.Guest(e.ID+1)
	marks, bareMarks := vm.Mark("scsi0", "scsi1", "scsi2"), bare.Mark("scsi0", "scsi1")

	for range 20 {
		e.ExpectEmptyPlan()
	}
	for range 2 {
		e.Apply().ExpectActions(nil).ExpectNoWrites()
	}

	vm.ExpectVolumes("scsi0", "scsi1", "scsi2")
	vm.ExpectKept(marks, "scsi0", "scsi1", "scsi2")
	bare.ExpectVolumes("scsi0", "scsi1")
	bare.ExpectKept(bareMarks, "scsi0", "scsi1")
}

// disks-reshuffle, disk-order-irrelevant
func TestAccReportTheOrderOfDisksMeansNothing(t *testing.T) {
	e := harness.New(t)
	const middle = `virtio1 = { storage = local.storage, size = "4G" }`
	disks := []string{
		`scsi0 = { storage = local.storage, size = "8G" }`,
		middle,
		`scsi10 = { storage = local.storage, size = "2G" }`,
		`sata0 = { storage = local.storage, size = "1G" }`,
		`scsi2 = { storage = local.storage, size = "3G" }`,
	}
	cdroms := []string{`ide0 = { file = local.iso }`, `sata1 = {}`}
	declare := func() []string {
		return []string{
			"disks = {\n" + strings.Join(disks, "\n") + "\n}",
			`cloud_init { slot = "ide2" }`,
			"cdroms = {\n" + strings.Join(cdroms, "\n") + "\n}",
		}
	}
	e.Config(stoppedVM(strings.Join(declare(), "\n"))).Converge()
	vm := e.Guest(e.ID)
	marks, before := vm.Mark("scsi0", "virtio1", "scsi10", "sata0", "scsi2"), vm.Config()

	slices.Reverse(disks)
	slices.Reverse(cdroms)
	parts := declare()
	slices.Reverse(parts)
	e.Config(stoppedVM(strings.Join(parts, "\n"))).ExpectEmptyPlan()

	plan := e.Edit(middle, "").Plan().ExpectUpdate(web, "disks.virtio1", "unlisted_data").ExpectPlannedAction(web, "detach", "virtio1")
	plan.ExpectWarning("virtio1")
	plan.Converge().ExpectWrites(1)
	vm.Expect("virtio1=").ExpectSame(before, "scsi0", "scsi2", "scsi10", "sata0", "sata1", "ide0", "ide2")
	vm.ExpectKept(marks, "scsi0", "scsi2", "scsi10", "sata0")
	vm.ExpectMoved(marks, "virtio1", "unused0")
}

// cloud-init-replaces-vm, add-ssh-key
func TestAccReportCloudInitEditsKeepTheVM(t *testing.T) {
	e := harness.New(t)
	goldenTemplate(e)
	declare := func(cloudInit string) string { return runningVM("nics = { net0 = {} }\n" + cloudInit) }
	e.Config(declare(`cloud_init {
	  user       = "ops"
	  password   = "first-secret"
	  ssh_keys   = ["` + firstKey + `"]
	  ip_configs = { net0 = { ipv4 = "192.0.2.10/24", gateway4 = "192.0.2.1" } }
	}`)).Apply()
	vm := e.Guest(e.ID)
	marks, before := vm.Mark("scsi0"), vm.Config()
	inPlace := func(r *harness.Result) {
		t.Helper()
		if r.Actions()[web] != harness.Update {
			t.Fatalf("want an update in place\n%s", r)
		}
		vm.Config().ExpectSame(before, "net0", "smbios1", "vmgenid")
		vm.ExpectKept(marks, "scsi0")
	}

	e.Edit(firstKey, firstKey+`", "`+secondKey)
	inPlace(e.Apply().ExpectWarning("first boot").ExpectPower(e.ID))
	if keys, _ := url.PathUnescape(vm.Config().Get("sshkeys")); !strings.Contains(keys, firstKey) || !strings.Contains(keys, secondKey) {
		t.Errorf("the keys are %q, want both", keys)
	}
	for _, item := range vm.Get("/cloudinit").List("") {
		if item.Has("pending") || item.Has("delete") {
			t.Errorf("the cloud-init drive lacks %s", item)
		}
	}

	e.Edit(`"ops"`, `"admin"`).Edit("first-secret", "second-secret").Edit("192.0.2.10", "192.0.2.11")
	changed := e.ConvergeRendered().ExpectWarning("first boot").ExpectNoText("second-secret")
	inPlace(changed)
	vm.Expect("ciuser=admin", "ipconfig0.ip=192.0.2.11/24")
	if !slices.ContainsFunc(changed.Requests, func(r harness.Request) bool { return r.Params.Has("cipassword") }) {
		t.Errorf("the new password was not sent\n%s", changed)
	}

	e.WriteFile("snippet.tf", `resource "terraform_data" "snippet" { input = local.snippet }`)
	e.Config(declare(`cloud_init { user_data_file = terraform_data.snippet.output }`))
	inPlace(e.ConvergeRendered().ExpectText("(known after apply)").ExpectWarning("first boot"))
	vm.Expect("cicustom.user="+e.Snippet, "ciuser=", "cipassword=", "sshkeys=", "ipconfig0=ip=dhcp")

	e.Config(declare("replace_on = [\"user_data\"]\ncloud_init { vendor_data_file = local.snippet }"))
	e.Plan().ExpectOnly(harness.Replace, web)

	inPlace(e.Config(declare("")).Converge())
	vm.Expect("cicustom=")
	vm.ExpectVolumes("scsi0")
	vm.ExpectPending()
}

// template-never-settles, template-is-stable
func TestAccReportATemplateSettles(t *testing.T) {
	e := harness.New(t)
	const golden = "proxmox_vm.golden"
	e.Config(namedVM("golden", 9, `
	  template    = true
	  agent       = true
	  arch        = "x86_64"
	  bios        = "ovmf"
	  machine     = "q35"
	  description = "Debian 13\n\nBuilt weekly.\n"
	  tags        = ["template", "Debian", "base"]
	  cpu_flags   = ["+aes", "-pcid"]
	  disks       = { scsi0 = { storage = local.storage, size = "4G", import_from = local.image } }
	  nics        = { net0 = { bridge = local.bridge } }
	  efi_disk { type = "4m" }
	  tpm { version = "v2.0" }
	  cloud_init {}`)).Converge().ExpectPower(e.ID + 9).ExpectNoWarning()
	e.ExpectEmptyPlan().ExpectNoWarning()
	template := e.Guest(e.ID + 9)
	template.Expect("template=1", "bios=ovmf", "arch=", "efidisk0.efitype=4m", "tpmstate0.version=v2.0")
	template.ExpectSize("scsi0", 4*harness.GiB)
	e.State(golden).Expect("disks.scsi0.format=raw", "running=false")

	e.Edit(`size = "4G"`, `size = "4G", format = "qcow2"`).PlanFails(e.Storage, "qcow2", "raw")

	e.Edit(`, format = "qcow2"`, "").Edit("weekly", "daily")
	e.Plan().ExpectUpdate(golden, "description").Converge().ExpectWrites(1)
}
