package e2e

import (
	"testing"

	"terraform.local/pve/proxmox/e2e/harness"
	"terraform.local/pve/proxmox/internal/pvesim"
)

// tags-normalised, description-round-trip, size-units
func TestAccSpellingsThatMeanTheSamePlanNothing(t *testing.T) {
	e := harness.New(t)
	const both = `
	  tags        = ["web", "Prod", "db"]
	  description = "First line\n\n  third: 100% \"ünï\" #1\n"
	  nics        = { net0 = { bridge = local.bridge, mac = "bc:24:11:aa:bb:cc" } }
	  `
	const keys = `ssh_keys = ["` + firstKey + `"]`
	e.Config(stoppedVM(both+`disks = {
	    scsi0 = { storage = local.storage, size = "512M" }
	    scsi1 = { storage = local.storage, size = "100G" }
	    scsi2 = { storage = local.dir_storage, size = "4096G" }
	  }
	  cloud_init { `+keys+` }`) +
		boxContainer("running = false"+both+keys) +
		namedVM("untagged", 2, "running = false\ntags = []") +
		namedContainer("hello", 3, fromArchive+"running = false\ndescription = \"hello\"")).Converge()
	vm := e.Guest(e.ID)
	vm.ExpectSize("scsi0", 512*harness.MiB)
	vm.ExpectSize("scsi1", 100*harness.GiB)
	vm.ExpectSize("scsi2", 4096*harness.GiB)
	vm.Expect("scsi2.size=4T", "tags=db;prod;web")

	e.Guest(e.ID + 2).Set("tags= ")
	e.Edit(`"512M"`, `"0.5 GiB"`).Edit(`"100G"`, `100`).Edit(`"4096G"`, `"4t"`).EditAll(`"2G"`, `"2048 MB"`)
	e.EditAll(`["web", "Prod", "db"]`, `["DB", "prod", "web"]`).EditAll("bc:24:11:aa:bb:cc", "BC:24:11:AA:BB:CC")
	e.EditAll(`line\n\n`, `line\r\n\r\n`).EditAll(`#1\n`, `#1`).Edit(`= "hello"`+"\n}", `= "hello\n"`+"\n}")
	e.EditAll(firstKey, firstKey+`\r\n`)
	e.ExpectEmptyPlan().ExpectNoWarning()
}

// api-value-types-vary
func TestOptionsOfANewerProxmoxSurviveAnEdit(t *testing.T) {
	e := harness.New(t)
	e.Config(stoppedVM("memory = 2048\n"+`disks = { scsi0 = { storage = local.storage, size = "3G" } }`) +
		boxContainer("running = false\nmemory = 2048\n"+`mounts = { mp0 = { storage = local.storage, size = "3G", path = "/data" } }`)).Apply()
	vm, ct := e.Guest(e.ID), e.Guest(e.ID+1)
	// Proxmox sends a VM's memory as a string and a container's as a number.
	check(t, e.Sim().SetConfig(vm.ID, pvesim.Params{"memory": "current=2048", "scsi0": vm.Config().Get("scsi0") + ",secs=63"}))
	e.ExpectEmptyPlan()

	e.EditAll(`size = "3G"`, `size = "5G"`).Converge().ExpectActions(bothUpdated)
	vm.Expect("scsi0.size=5G", "scsi0.secs=63")
	ct.Expect("mp0.size=5G", "memory=2048")
}

func TestAccWhatProxmoxTrimsFromAGuestSettlesOrIsRefused(t *testing.T) {
	e := harness.New(t)
	e.Config(stoppedVM(`description = "0"
	  disks = { scsi0 = { storage = local.storage, size = 1, vendor = "acme " } }`) +
		boxContainer(`running = false
	  environment = { A = " a", B = "b" }
	  mounts = { mp0 = { storage = local.storage, size = 1, path = "/data " } }`)).Converge()
	e.Guest(e.ID).Expect("scsi0.vendor=acme")
	e.Guest(e.ID+1).Expect("mp0.mp=/data", "env=A= a\x00B=b")

	e.Edit(`" a"`, `"a "`).Edit(`description = "0"`, `extra_config = { future = "a " }`)
	e.PlanFails("environment", "space at the end of A").ExpectError("extra_config.future", "trimspace")
}
