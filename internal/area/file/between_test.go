package file_test

import (
	"context"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"terraform.local/pve/proxmox/internal/area/areatest"
	"terraform.local/pve/proxmox/internal/option"
	"terraform.local/pve/proxmox/internal/pvesim"
)

func withISO(node, id, volume string) string {
	return "POST /nodes/" + node + "/qemu vmid=" + id + " name=desk ide2=" + volume + ",media=cdrom"
}

func TestAnInferredNameFollowsItsOrigin(t *testing.T) {
	r, www := areatest.Simple(t), newSite(t)
	it := r.Resource("file")
	apply(t, it, www.file("/22.04.iso"))

	r.Says(it.ApplyRun(t.Context(), it.PlanRun(www.file("/busy/24.04.iso"))), "ERROR", "cannot be stored")
	expectISOs(t, r.Sim, "22.04.iso=/22.04.iso")

	r.Says(apply(t, it, www.file("/24.04.iso")), "takes the place of local:iso/22.04.iso")
	expectISOs(t, r.Sim, "24.04.iso=/24.04.iso")

	apply(t, it, www.file("/26.04.iso").With(option.Of("24.04.iso"), "name"))
	r.WroteNothing(func() { apply(t, it, www.file("/26.04.iso")) })
	expectISOs(t, r.Sim, "24.04.iso=/26.04.iso")

	apply(t, it, www.file("/28.04.iso").With(option.Of(true), "keep_on_destroy"))
	expectISOs(t, r.Sim, "24.04.iso=/26.04.iso", "28.04.iso=/28.04.iso")
	r.Says(it.ApplyRun(t.Context(), it.PlanRun(www.file("/24.04.iso"))), "ERROR", "exists already")
	expectISOs(t, r.Sim, "24.04.iso=/26.04.iso", "28.04.iso=/28.04.iso")

	image := r.Resource("file")
	apply(t, image, onLocal(`"url": "oci://registry.example.com/nginx:1.29"`))
	apply(t, image, onLocal(`"url": "oci://registry.example.com/nginx:1.30"`))
	if got := r.Look("/nodes/pve/storage/local/content content=vztmpl"); !strings.Contains(got, "nginx_1.30.tar") || strings.Contains(got, "1.29") {
		t.Fatal(got)
	}
}

func TestAnImportedFileKeepsItsName(t *testing.T) {
	r, www := areatest.Simple(t), newSite(t)
	it := r.Resource("file")
	r.Quiet(it.Import("local:iso/tiny.iso"))
	r.WroteNothing(func() { apply(t, it, www.file("/other.iso")) })
	r.Has(it.State, `{"id": "local:iso/tiny.iso"}`)
}

func TestAFormerFileStaysWhileAGuestKeepsIt(t *testing.T) {
	r, www := areatest.Simple(t), newSite(t)
	it, next := r.Resource("file"), www.file("/b.iso")
	apply(t, it, www.file("/a.iso"))
	r.Admin(withISO("pve", "100", "local:iso/a.iso"))
	apply(t, it, next)
	r.Says(it.PlanRun(next).Diags, "local:iso/a.iso is still on node pve", "VM 100 (desk) in ide2")
	expectISOs(t, r.Sim, "a.iso=/a.iso", "b.iso=/b.iso")

	r.Admin("PUT /nodes/pve/qemu/100/config delete=ide2")
	if writes := r.Writes(func() { r.Says(apply(t, it, next), "local:iso/a.iso will be deleted") }); len(writes) != 1 {
		t.Fatal(writes)
	}
	expectISOs(t, r.Sim, "b.iso=/b.iso")
}

func TestAFileInUseIsNotDestroyed(t *testing.T) {
	r, www := areatest.New(t, pvesim.Options{Nodes: 2}, areatest.AsToken), newSite(t)
	local, shared, kept := r.Resource("file"), r.Resource("file"), r.Resource("file")
	apply(t, local, www.file("/a.iso"))
	apply(t, shared, www.file("/b.iso").With(option.Of("shared"), "storage"))
	apply(t, kept, www.file("/c.iso").With(option.Of(true), "keep_on_destroy"))
	areatest.Must(0, r.Sim.PutFile("pve2", "local:iso/a.iso", []byte("its own")))
	r.Admin(withISO("pve2", "100", "local:iso/a.iso"), withISO("pve2", "101", "shared:iso/b.iso"), withISO("pve", "102", "local:iso/c.iso"))

	r.WroteNothing(func() {
		r.Says(shared.ApplyRun(t.Context(), shared.PlanRun(option.Null())), "ERROR", "is still in use", "VM 101 (desk) in ide2")
	})
	r.Quiet(apply(t, local, option.Null()))
	r.Quiet(apply(t, kept, option.Null()))
	expectISOs(t, r.Sim, "a.iso=its own", "b.iso=/b.iso", "c.iso=/c.iso")
}

func TestASnippetInUseIsNotDestroyed(t *testing.T) {
	r := areatest.Simple(t)
	r.Admin("POST /nodes/pve/qemu vmid=100 cicustom=user=local:snippets/user.yaml")
	it := r.Resource("file")
	r.Quiet(it.Import("local:snippets/user.yaml"))
	r.WroteNothing(func() { r.Says(it.ApplyRun(t.Context(), it.PlanRun(option.Null())), "ERROR", "VM 100 in cicustom") })
}

func TestAFileInUseIsReplacedWithoutAGap(t *testing.T) {
	r, www := areatest.Simple(t), newSite(t)
	it, config := r.Resource("file"), www.file("/a.iso")
	apply(t, it, config)
	r.Admin(withISO("pve", "100", "local:iso/a.iso"))
	www.texts.Store("/a.iso", "anew")
	deletions := r.Sim.Inject(pvesim.Fault{Method: http.MethodDelete})

	refusal := r.Sim.Inject(pvesim.Fault{Kind: pvesim.FailBefore, Path: "/upload", Message: "no space left"})
	r.Says(it.ApplyRun(t.Context(), it.PlanReplacement(config)), "ERROR", "no space left", "VM 100 (desk) in ide2")
	expectISOs(t, r.Sim, "a.iso=/a.iso")
	refusal.Remove()

	r.Quiet(apply(t, it, config))
	expectISOs(t, r.Sim, "a.iso=anew")
	r.Quiet(it.ApplyRun(t.Context(), it.PlanReplacement(config)))
	if deletions.Hits() > 0 {
		t.Fatal("the file was deleted on the way")
	}
}

func TestAFileInUseThatOnlyTheNodeCanFetchIsNotDeletedForIt(t *testing.T) {
	r := areatest.Simple(t)
	// The simulator answers for this host itself, and only to the node.
	it, config := r.Resource("file"), onLocal(`"name": "a.iso", "url": %q`, strings.Replace(pvesim.ImageURL, "debian-13.qcow2", "tiny.iso", 1))
	apply(t, it, config)
	r.Admin(withISO("pve", "100", "local:iso/a.iso"))
	r.Says(it.PlanReplacement(config).Diags, "ERROR", "VM 100 (desk) in ide2", "another name")
}

func TestTwoFilesCannotShareAnID(t *testing.T) {
	r, www := areatest.New(t, pvesim.Options{Nodes: 2}, areatest.AsToken), newSite(t)
	plan := func(config option.Value) areatest.Diagnostics { return r.Resource("file").Plan(config).Diags }
	onShared := func(node, path string) option.Value {
		return www.file(path).With(option.Of("shared"), "storage").With(option.Of(node), "node")
	}
	held := r.Resource("file")
	apply(t, held, www.file("/c.iso"))
	r.Quiet(plan(www.file("/1/a.iso")))
	r.Quiet(plan(www.file("/2/a.iso").With(option.Of("pve2"), "node")))
	r.Says(plan(www.file("/2/a.iso")), "ERROR", "local:iso/a.iso is declared twice", "/1/a.iso", "/2/a.iso")
	r.Quiet(plan(onShared("pve", "/b.iso")))
	r.Says(plan(onShared("pve2", "/b.iso")), "ERROR", "declared twice")
	r.Says(plan(www.file("/2/c.iso")), "ERROR", "declared twice")
}

func TestAPlanFindsAnOriginThatGivesNoFile(t *testing.T) {
	r, www, closed := areatest.Simple(t), newSite(t), httptest.NewServer(nil)
	closed.Close()
	for url, words := range map[string]string{
		www.URL + "/missing/a.iso?key=hunter2": "404", www.URL + "/missing/a.qcow2.xz": "404", www.URL + "/denied/a.iso": "403", closed.URL + "/a.iso": "neither node pve nor",
		www.URL + "/signed/a.iso": "", www.URL + "/hides-from-head/a.iso": "", www.URL + "/busy/a.iso": "", closed.URL + "/a.iso.xz?key=1": "", pvesim.ImageURL: "",
	} {
		diags := r.Resource("file").PlanRun(onLocal(`"url": %q`, url)).Diags
		if text := areatest.Render(diags); (words == "") != (text == "") || !strings.Contains(text, words) || strings.Contains(text, "hunter2") {
			t.Errorf("%s, want %q:\n%s", url, words, text)
		}
	}
	it := r.Resource("file")
	apply(t, it, www.file("/a.iso"))
	asked := www.requests.Load()
	if it.PlanRun(www.file("/a.iso")); www.requests.Load() != asked {
		t.Error("an empty plan asks the server")
	}
	r.Says(it.PlanRun(www.file("/missing/b.iso")).Diags, "its url gives no file", "the apply stops")
	r.Says(it.PlanReplacement(www.file("/missing/b.iso")).Diags, "ERROR", "the plan stops here")
	r.Says(it.PlanRun(onLocal(`"source": %q`, filepath.Join(t.TempDir(), "b.iso"))).Diags, "its source is not usable", "the apply stops")
}

// strike applies with a fault at the first request to a path. After a kill the state stays as it was.
func strike(t *testing.T, it *areatest.Instance, config option.Value, path string, kind pvesim.FaultKind, killed bool) {
	t.Helper()
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	plan, before := it.PlanRun(config), *it
	it.Sim.Inject(pvesim.Fault{Kind: kind, Path: path, Do: cancel})
	it.Says(it.ApplyRun(ctx, plan), "ERROR")
	if it.Sim.WaitForTasks(); killed {
		*it = before
	}
}

func TestAnInterruptedWriteTakesOnlyItsOwnFile(t *testing.T) {
	www, source := newSite(t), filepath.Join(t.TempDir(), "b.iso")
	areatest.Must(0, os.WriteFile(source, []byte("/b.iso"), 0o600))
	for path, config := range map[string]option.Value{"/download-url": www.file("/b.iso"), "/upload": onLocal(`"source": %q`, source)} {
		for name, c := range map[string]struct{ killed, renames bool }{"interrupted": {}, "killed": {killed: true}, "interrupted rename": {renames: true}, "killed rename": {true, true}} {
			start := func(t *testing.T, kind pvesim.FaultKind) (it *areatest.Instance, former []string) {
				if it = areatest.Simple(t).Resource("file"); c.renames {
					apply(t, it, www.file("/a.iso"))
					former = []string{"a.iso=/a.iso"}
				}
				strike(t, it, config, path, kind, c.killed)
				return it, former
			}
			t.Run(name+path+"/finished", func(t *testing.T) {
				it, _ := start(t, pvesim.DropAfter)
				apply(t, it, config)
				expectISOs(t, it.Sim, "b.iso=/b.iso")
			})
			t.Run(name+path+"/a stranger's", func(t *testing.T) {
				it, former := start(t, pvesim.DropBefore)
				areatest.Must(0, it.Sim.PutFile("", "local:iso/b.iso", []byte("theirs")))
				it.Says(it.ApplyRun(t.Context(), it.PlanRun(config)), "ERROR", "exists already")
				expectISOs(t, it.Sim, append(former, "b.iso=theirs")...)
				apply(t, it, option.Null())
				expectISOs(t, it.Sim, "b.iso=theirs")
			})
			if !c.killed {
				t.Run(name+path+"/destroyed", func(t *testing.T) {
					it, _ := start(t, pvesim.DropAfter)
					apply(t, it, option.Null())
					expectISOs(t, it.Sim)
				})
			}
		}
	}
}
