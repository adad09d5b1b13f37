package e2e

import (
	"strings"
	"testing"

	"terraform.local/pve/proxmox/e2e/harness"
	"terraform.local/pve/proxmox/internal/pvesim"
)

// What only containers have. The other files test them beside the VMs.

// template-is-stable
func TestAccAContainerBecomesATemplateInPlace(t *testing.T) {
	e := harness.New(t)
	e.Config(boxContainer("template = false\n" + `mounts = { mp0 = { storage = local.storage, size = "1G", path = "/data" } }`)).Apply()
	ct := e.Guest(e.ID + 1)
	marks := ct.Mark("rootfs", "mp0")

	e.Edit("template = false", "template = true").Converge().ExpectOnly(harness.Update, box).ExpectPower(ct.ID, "shutdown")
	ct.Expect("template=1")
	ct.ExpectCopied(marks, "rootfs")
	ct.ExpectCopied(marks, "mp0")

	e.Edit("template = true", "template = false").Plan().ExpectOnly(harness.Replace, box).ExpectWarning("replaced", "template")
}

func TestAContainersSecretsAreSetOnceAndNeverShown(t *testing.T) {
	e := harness.New(t)
	const secret = "never-in-state"
	e.Config(boxContainer(`password_wo = "` + secret + `"` + "\npassword_wo_version = 1\n" + `ssh_keys = ["` + firstKey + `", "` + secondKey + `"]`))
	e.ConvergeRendered().ExpectNoText(secret)
	ct, _ := e.Sim().Guest(e.ID + 1)
	if keys := ct.Secrets["ssh-public-keys"]; ct.Secrets["password"] != secret || !strings.Contains(keys, firstKey) || !strings.Contains(keys, secondKey) {
		t.Errorf("the container was made with %q", ct.Secrets)
	}
	if strings.Contains(e.StateFile().String(), secret) {
		t.Error("the password is in state")
	}
	e.Edit("version = 1", "version = 2").Converge().ExpectWarning("only at creation").ExpectNoWrites()
	e.Edit("version = 2", "version = 2\nunprivileged = false").UseRoot()
	e.Converge().ExpectOnly(harness.Replace, box).ExpectWarning("replaced", "unprivileged")
	e.Guest(ct.ID).Expect("unprivileged=")
}

func TestAContainerRunsAnOCIImage(t *testing.T) {
	e := harness.New(t)
	e.Config(fileNamed("app", `url = "oci://registry.example.com/team/app:1.2"`)+boxContainer(dhcpNIC)).Edit("local.os_template", "proxmox_file.app.id")
	e.Converge().ExpectNoWarning()
	ct := e.Guest(e.ID + 1)
	image := ct.Config()
	if !image.Has("entrypoint") || !e.State(box).Has("ipv4_address") {
		t.Fatalf("the container has no entrypoint or address: %s", e.State(box))
	}

	const own = "entrypoint = \"/bin/app --port 80\"\nenvironment = { MODE = \"a,b=c\" }\n"
	e.Edit(dhcpNIC, dhcpNIC+own).Converge().ExpectWarning("will restart").ExpectPower(ct.ID, "shutdown", "start")
	ct.Expect("entrypoint=/bin/app --port 80", "env=MODE=a,b=c\x00"+image.Get("env"))
	e.Edit(`MODE = "a,b=c"`, `PATH = "/opt"`).Converge()
	ct.Expect("env=PATH=/opt")
	e.Edit(`PATH = "/opt"`, `MODE = "a,b=c"`).Converge("-replace=" + box)
	ct.Expect("env=MODE=a,b=c\x00" + image.Get("env"))

	e.Edit(own, "").Converge()
	ct.Config().ExpectSame(image, "entrypoint", "env")
}

// destroy-unresponsive-guest
func TestAContainerThatIgnoresShutdownIsStoppedHardAfterItsTimeout(t *testing.T) {
	e := harness.New(t)
	e.Sim().SetBehaviour(pvesim.EveryGuest, pvesim.Behaviour{IgnoresShutdown: true})
	e.Config(boxContainer("tty = 2\ntimeouts { shutdown = \"1m\" }")).Apply()
	e.Edit("tty = 2", "tty = 1").Converge()
	if ct, _ := e.Sim().Guest(e.ID + 1); ct.Kills != 1 || !ct.Running {
		t.Errorf("the container was stopped hard %d times, and running is %t", ct.Kills, ct.Running)
	}
	e.Destroy()
	e.Guest(e.ID + 1).ExpectGone()
}

func TestAContainersRawLinesAreReadWithoutSSH(t *testing.T) {
	e := harness.New(t)
	check(t, e.Sim().LoadGuest(pvesim.RawGuest{ID: 130, Type: "lxc", Running: true, Config: "arch: amd64\nostype: alpine\nunprivileged: 1\nrootfs: local-lvm:vm-130-disk-0,size=1G\n" +
		"lxc.idmap: u 0 200000 65536\nlxc.cap.drop:\nlxc.idmap: g 0 200000 65536\nlxc.cap.drop: mknod\n"}))
	e.Config(`import {
	  to = proxmox_container.box
	  id = "130"
	}
	resource "proxmox_container" "box" {
	  id_map     = ["g:0:200000:65536", "u:0:200000:65536"]
	  lxc_config = ["lxc.cap.drop =", "lxc.cap.drop = mknod"]
	}`).Converge().ExpectNoWarning().ExpectNoWrites()
	e.Edit("mknod", "sys_time").ApplyFails("it takes SSH to write lxc_config").ExpectNoWrites()
}
