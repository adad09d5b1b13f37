package e2e

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/diskfs/go-diskfs/backend/file"
	"github.com/diskfs/go-diskfs/filesystem/iso9660"

	"terraform.local/pve/proxmox/e2e/harness"
	"terraform.local/pve/proxmox/internal/pvesim"
)

const (
	seedSlot  = "virtio15"
	userData  = "#cloud-config\npackages: [nginx]\n"
	imageDisk = "disks = { scsi0 = { storage = local.storage, import_from = local.image } }\nnics = { net0 = { bridge = local.bridge } }\n"
)

func inline(more string) string {
	return fmt.Sprintf("cloud_init {\n  user_data = %q\n%s\n}\n", userData, more)
}

// seeds reads the images that carry inline data. The simulator knows of a disk only which upload it came from.
type seeds struct {
	t       *testing.T
	e       *harness.Env
	uploads sync.Map
}

func watchSeeds(t *testing.T, e *harness.Env) *seeds {
	s := &seeds{t: t, e: e}
	e.OnRequest(`^(POST|PUT) .*/config$`, func(harness.Request) {
		for _, v := range e.Sim().Volumes() {
			if v.Data != nil {
				s.uploads.Store(v.Origin, v.Data)
			}
		}
	})
	return s
}

// in returns the documents, by name, that a guest would read in a slot.
func (s *seeds) in(g harness.Guest, slot string) map[string]string {
	s.t.Helper()
	volume, _ := s.e.Sim().Volume(g.Volume(slot))
	data, found := s.uploads.Load(volume.Origin)
	if !found {
		s.t.Fatalf("%s of guest %d holds no uploaded image", slot, g.ID)
	}
	image, err := os.Open(s.e.WriteFile(filepath.Join("seeds", volume.Origin), string(data.([]byte))))
	if err != nil {
		s.t.Fatal(err)
	}
	defer image.Close()
	iso, err := iso9660.Read(file.New(image, true), 0, 0, 0)
	if err != nil {
		s.t.Fatal(err)
	}
	documents := map[string]string{}
	for _, name := range []string{"user-data", "meta-data", "vendor-data", "network-config"} {
		text, _ := fs.ReadFile(iso, name)
		documents[name] = string(text)
	}
	return documents
}

func (s *seeds) instanceID(g harness.Guest, slot string) string {
	s.t.Helper()
	id := regexp.MustCompile(`instance-id: .+`).FindString(s.in(g, slot)["meta-data"])
	if id == "" {
		s.t.Fatalf("guest %d has no instance id", g.ID)
	}
	return id
}

func expectAllIn(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Fatalf("%q is missing from:\n%s", part, text)
		}
	}
}

// expectSeedFiles expects that the guest's uploads on any node are just those that are in these slots.
func expectSeedFiles(t *testing.T, e *harness.Env, g harness.Guest, slots ...string) {
	t.Helper()
	var got, want []string
	for _, node := range e.API.Get("/nodes").List("") {
		for _, content := range []string{"iso", "import"} {
			for _, v := range e.API.Get("/nodes/"+node.Get("node")+"/storage/"+e.FileStorage+"/content", "content="+content).List("") {
				if strings.Contains(v.Get("volid"), fmt.Sprint("cidata-", g.ID)) {
					got = append(got, v.Get("volid"))
				}
			}
		}
	}
	for _, slot := range slots {
		want = append(want, g.Volume(slot))
	}
	if !slices.Equal(got, want) {
		t.Fatalf("the uploads of guest %d are %q, want %q", g.ID, got, want)
	}
}

func TestUserDataWithTokenOnly(t *testing.T) {
	e := harness.New(t)
	e.API.Put("/storage/local", "content=iso,import")
	seeds, vm := watchSeeds(t, e), e.Guest(e.ID)
	e.Config(webVM(imageDisk+"agent = true\n"+inline(fmt.Sprintf(`
	  user        = "ops"
	  password    = "hunter2: {x}"
	  ssh_keys    = [%q]
	  dns_servers = ["192.0.2.53"]
	  ip_configs  = { net0 = { ipv4 = "192.0.2.10/24", gateway4 = "192.0.2.1" } }`, firstKey)))).Converge().ExpectNoWarning().ExpectPower(e.ID, "start")

	seed := seeds.in(vm, seedSlot)
	if seed["user-data"] != userData || strings.Contains(seed["vendor-data"], "hunter2") {
		t.Fatalf("the guest reads %q", seed)
	}
	expectAllIn(t, seed["meta-data"], "web", firstKey)
	expectAllIn(t, seed["vendor-data"], "ops", "$6$")
	expectAllIn(t, seed["network-config"], "192.0.2.10/24", "192.0.2.1", "192.0.2.53", strings.ToLower(vm.Config().Get("net0.virtio")))
	vm.Expect(seedSlot+".ro=", "boot=order=scsi0;net0", "cipassword=")
	vm.ExpectVolumes("scsi0", seedSlot)
	expectSeedFiles(t, e, vm)
	if state := e.State(web).Expect("ipv4_address=192.0.2.10"); !slices.Equal(state.Keys("disks"), []string{"scsi0"}) {
		t.Fatalf("disks = %s", state.At("disks"))
	}

	e.LoseState()
	e.Import(web, fmt.Sprint(e.ID))
	e.Apply().ExpectNoWrites()
	e.Destroy()
	vm.ExpectGone()
	expectSeedFiles(t, e, vm)
}

func TestAccUserDataIsEditedInPlace(t *testing.T) {
	e := harness.New(t)
	vm, base := e.Guest(e.ID), imageDisk+"agent = true\n"
	e.Config(webVM(base + inline(""))).Apply()
	marks, before := vm.Mark("scsi0"), vm.Config()

	e.Edit("[nginx]", "[nginx] # a comment").Converge().ExpectOnly(harness.Update, web).ExpectWarning("will not run first boot again").ExpectPower(e.ID)
	if vm.Config().Get(seedSlot+".serial") == before.Get(seedSlot+".serial") {
		t.Fatal("the VM still has the old data")
	}
	vm.ExpectVolumes("scsi0", seedSlot)
	vm.ExpectPending()
	expectSeedFiles(t, e, vm)

	e.Config(webVM(base)).Converge().ExpectOnly(harness.Update, web).ExpectPower(e.ID)
	vm.Expect(seedSlot+"=", "unused0=").ExpectSame(before, "net0", "smbios1", "boot")
	vm.ExpectKept(marks, "scsi0")
	vm.ExpectVolumes("scsi0")
}

func TestInstanceIDChangesOnlyWhenAsked(t *testing.T) {
	e := harness.New(t)
	seeds, vm := watchSeeds(t, e), e.Guest(e.ID)
	e.Config(stoppedVM(imageDisk + inline("rerun_on_change = false"))).Apply()
	first := seeds.instanceID(vm, seedSlot)

	e.Edit("nginx", "caddy").Edit(`name = "web"`, `name = "www"`).Apply()
	expectAllIn(t, seeds.in(vm, seedSlot)["user-data"], "caddy")
	expectAllIn(t, seeds.in(vm, seedSlot)["meta-data"], first, "www")

	e.Edit("rerun_on_change = false", "rerun_on_change = true").Apply().ExpectNoWrites()
	plan := e.Edit("caddy", "apache2").Plan()
	plan.ExpectWarning("will run first boot again")
	plan.ExpectPlannedAction(web, "new instance id").Apply()
	if seeds.instanceID(vm, seedSlot) == first {
		t.Fatal("the instance id stayed")
	}
	vm.ExpectVolumes("scsi0", seedSlot)
}

func TestInlineDataIsCheckedOrPassedThrough(t *testing.T) {
	e := harness.New(t)
	seeds := watchSeeds(t, e)
	e.Config(stoppedVM(imageDisk+`cloud_init { user_data = "#cloud-config\nusers: []\nruncmd: [a\n\tb: c" }`)).PlanFails("user_data", "line")

	const script, network = "#!/bin/sh\r\necho 'größe: \"$1\"' \\", "version: 2\nethernets: {eth0: {dhcp4: true}}"
	e.Config(stoppedVM(imageDisk + fmt.Sprintf("cloud_init {\nuser_data = %q\nnetwork_data = %q\nvendor_data = %q\n}", script, network, userData))).Apply()
	seed := seeds.in(e.Guest(e.ID), seedSlot)
	if seed["user-data"] != script || seed["network-config"] != network {
		t.Fatalf("the guest reads %q", seed)
	}
	expectAllIn(t, seed["vendor-data"], userData)
}

func TestInlineDataAndProxmoxsDriveReplaceEachOther(t *testing.T) {
	e := harness.New(t)
	goldenTemplate(e, "ide0="+e.Storage+":cloudinit", "ciuser=admin", "ipconfig0=ip=dhcp")
	seeds, vm := watchSeeds(t, e), e.Guest(e.ID)
	e.Config(runningVM(inline(""))).Converge().ExpectPower(e.ID, "start")
	vm.Expect("ide0=")
	vm.ExpectVolumes("scsi0", seedSlot)
	expectAllIn(t, seeds.in(vm, seedSlot)["vendor-data"], "admin")

	e.Config(runningVM(`cloud_init { user = "ops" }`)).Converge().ExpectWarning("first boot again")
	slot := e.State(web).Get("cloud_init.slot")
	vm.Expect(seedSlot+"=", "ciuser=ops")
	vm.ExpectVolumes("scsi0", slot)

	e.Config(runningVM(inline(""))).Converge().ExpectWarning("first boot again")
	vm.ExpectVolumes("scsi0", seedSlot)
	vm.ExpectPending()
}

func TestClonesOfATemplateWithInlineData(t *testing.T) {
	e := harness.New(t)
	seeds, heir, own := watchSeeds(t, e), e.Guest(e.ID+1), e.Guest(e.ID+2)
	const clone = "running = false\nclone {\nvm_id = proxmox_vm.web.vm_id\nfull = false\n}\n"
	e.Config(webVM("template = true\n"+imageDisk+inline(`user = "ops"`)) + namedVM("heir", 1, clone) +
		namedVM("own", 2, clone+strings.Replace(inline(""), "nginx", "caddy", 1))).Converge()
	if seed := seeds.in(heir, seedSlot); seed["user-data"] != userData || strings.Contains(seed["meta-data"], "web") {
		t.Fatalf("the heir reads %q", seed)
	}
	expectAllIn(t, seeds.in(own, seedSlot)["user-data"], "caddy")
	expectAllIn(t, seeds.in(own, seedSlot)["meta-data"], "own")
	if seeds.instanceID(own, seedSlot) == seeds.instanceID(heir, seedSlot) {
		t.Fatal("the clone kept its template's instance id")
	}
	own.ExpectVolumes("scsi0", seedSlot)

	e.Edit("nginx", "apache2").Converge().ExpectOnly(harness.Update, web)
	e.Guest(e.ID).Post("/clone", fmt.Sprint("newid=", e.ID+3), "full=0")
	expectAllIn(t, seeds.in(e.Guest(e.ID+3), seedSlot)["user-data"], "apache2")
	expectAllIn(t, seeds.in(heir, seedSlot)["user-data"], "nginx")
	e.Guest(e.ID + 3).Remove()
	e.Destroy()
	for id := range 3 {
		e.Guest(e.ID + id).ExpectGone()
		expectSeedFiles(t, e, e.Guest(e.ID+id))
	}
}

func TestInlineDataFollowsAMigration(t *testing.T) {
	for name, controller := range map[string]string{"disk": "virtio-scsi-single", "ISO": "lsi"} {
		t.Run(name, func(t *testing.T) {
			e := harness.NewWith(t, pvesim.Options{Nodes: 2})
			e.API.Put("/storage/shared", "content=images")
			seeds, vm := watchSeeds(t, e), e.Guest(e.ID)
			e.Config(webVM(imageDisk + fmt.Sprintf("scsi_controller = %q\n", controller) + inline(""))).Apply()
			slot, marks := e.State(web).Get("cloud_init.slot"), vm.Mark("scsi0")
			id := seeds.instanceID(vm, slot)

			e.Edit("local.node", "\"pve2\"\ndescription = \"moved\"").Converge().ExpectOnly(harness.Update, web).ExpectPower(e.ID).ExpectNoWarning("first boot")
			vm.Row().Expect("node=pve2")
			vm.ExpectCopied(marks, "scsi0")
			if seeds.instanceID(vm, slot) != id || seeds.in(vm, slot)["user-data"] != userData {
				t.Fatalf("the guest now reads %q", seeds.in(vm, slot))
			}
			e.Destroy()
			vm.ExpectGone()
			expectSeedFiles(t, e, vm)
		})
	}
}

func TestInlineDataFallsBackToAnISO(t *testing.T) {
	e := harness.New(t)
	goldenTemplate(e)
	e.API.Put("/storage/local", "content=iso")
	seeds, vm := watchSeeds(t, e), e.Guest(e.ID)
	e.Config(runningVM(inline(""))).Converge()
	slot := e.State(web).Get("cloud_init.slot")
	vm.Expect(slot+".media=cdrom", "boot=order=scsi0")
	id := seeds.instanceID(vm, slot)

	e.Edit("nginx", "caddy").Converge().ExpectPower(e.ID)
	expectAllIn(t, seeds.in(vm, slot)["user-data"], "caddy")
	expectAllIn(t, seeds.in(vm, slot)["meta-data"], id)
	vm.Expect("boot=order=scsi0")
	vm.ExpectPending()
	expectSeedFiles(t, e, vm, slot)

	e.Config(runningVM("")).Apply()
	vm.Expect(slot + "=")
	expectSeedFiles(t, e, vm)

	e.API.Put("/storage/local", "content=vztmpl")
	e.Config(runningVM(inline(""))).ApplyFails("cannot reach node", "content").ExpectNoWrites()
}

func TestAFailedDeliveryLeavesNothingBehind(t *testing.T) {
	e := harness.New(t)
	seeds, vm := watchSeeds(t, e), e.Guest(e.ID)
	refuseImport := func() {
		e.Sim().Inject(pvesim.Fault{Kind: pvesim.FailBefore, Message: "no space left", Match: func(r pvesim.Request) bool { return r.Params[seedSlot] != "" }})
	}
	refuseImport()
	e.Config(stoppedVM(imageDisk+inline(""))).ApplyFails("cloud-init data", "no space left")
	expectSeedFiles(t, e, vm)
	e.Apply()

	refuseImport()
	e.Edit("nginx", "caddy").ApplyFails("no space left")
	expectSeedFiles(t, e, vm)
	expectAllIn(t, seeds.in(vm, seedSlot)["user-data"], "nginx")

	// The new disk is in place, and the power fails before the old one and the upload are cleared away.
	gate := e.Hold(`^(DELETE .*/content/|POST .*/config$)`)
	apply := e.StartApply()
	gate.Wait(apply)
	next := e.Hold(`^(DELETE .*/content/|POST .*/config$)`)
	gate.Release()
	next.Wait(apply)
	apply.Kill()
	next.Drop()
	e.Converge()
	expectAllIn(t, seeds.in(vm, seedSlot)["user-data"], "caddy")
	vm.ExpectVolumes("scsi0", seedSlot)
	expectSeedFiles(t, e, vm)
}

func TestWriteOnlyUserDataIsKeptNowhere(t *testing.T) {
	e := harness.New(t)
	seeds, log := watchSeeds(t, e), e.WriteFile("trace.log", "")
	e.Setenv("TF_LOG_PROVIDER", "TRACE")
	e.Setenv("TF_LOG_PATH", log)
	e.Setenv("TF_VAR_token", "join-one")
	e.Config("variable \"token\" { ephemeral = true }\n" +
		stoppedVM(imageDisk+"cloud_init {\nuser_data_wo = \"#!/bin/sh\\necho ${var.token}\"\nuser_data_wo_version = 1\n}")).ApplyRendered().ExpectNoText("join-one")
	e.Setenv("TF_VAR_token", "join-two")
	e.ExpectEmptyPlan()
	e.Edit("_version = 1", "_version = 2").ApplyRendered().ExpectText("Send the present value of user_data_wo").ExpectNoText("join-two")
	expectAllIn(t, seeds.in(e.Guest(e.ID), seedSlot)["user-data"], "join-two")

	// The folder has the state, the notes and the log.
	_ = filepath.WalkDir(filepath.Dir(log), func(name string, entry fs.DirEntry, _ error) error {
		if entry.Name() == "seeds" { // The copies that watchSeeds makes.
			return fs.SkipDir
		}
		if text, _ := os.ReadFile(name); regexp.MustCompile(`join-(one|two)`).Match(text) || name == log && !strings.Contains(string(text), "/upload") {
			t.Errorf("%s has the secret, or is a log without the upload", name)
		}
		return nil
	})
}

func TestWriteOnlyPasswordIsSentOnlyWhenItsVersionChanges(t *testing.T) {
	const login = "user = \"ops\"\npassword_wo = var.password\npassword_wo_version = var.revision"
	e := harness.New(t)
	seeds, plain := watchSeeds(t, e), e.Guest(e.ID+1)
	hashes := func() [2]string {
		stored, _ := e.Sim().Guest(plain.ID)
		return [2]string{regexp.MustCompile(`\$6\$[^"\s]+`).FindString(seeds.in(e.Guest(e.ID), seedSlot)["vendor-data"]), stored.Config["cipassword"]}
	}
	e.Setenv("TF_VAR_password", "first-secret")
	e.Setenv("TF_VAR_revision", "1")
	e.Config("variable \"password\" { ephemeral = true }\nvariable \"revision\" {}\n" + stoppedVM(imageDisk+inline(login)) +
		namedVM("plain", 1, "running = false\n"+imageDisk+"cloud_init {\n"+login+"\n}")).ApplyRendered().ExpectNoText("first-secret")
	before := hashes()

	e.Setenv("TF_VAR_password", "second-secret")
	e.ExpectEmptyPlan()
	e.Setenv("TF_VAR_revision", "2")
	e.Converge()
	for i, hash := range hashes() {
		if !strings.HasPrefix(hash, "$6$") || !strings.HasPrefix(before[i], "$6$") || hash == before[i] {
			t.Errorf("the stored password went from %q to %q", before[i], hash)
		}
	}
	for _, request := range e.Requests() {
		if strings.Contains(request.Params.Encode()+e.StateFile().String(), "-secret") {
			t.Fatalf("the password is in the state, or in %s", request)
		}
	}
}
