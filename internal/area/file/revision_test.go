package file_test

import (
	"os"
	"path/filepath"
	"testing"

	"terraform.local/pve/proxmox/internal/area/areatest"
	"terraform.local/pve/proxmox/internal/area/file"
	"terraform.local/pve/proxmox/internal/contract"
	"terraform.local/pve/proxmox/internal/option"
	"terraform.local/pve/proxmox/internal/pve"
	"terraform.local/pve/proxmox/internal/pvesim"
)

// watched is a file whose plans are made where the test can read the run's facts.
type watched struct {
	*contract.Resource
	t       *testing.T
	sim     *pvesim.Sim
	notes   string
	state   option.Value
	private []byte
}

func watch(t *testing.T) *watched {
	t.Parallel()
	return &watched{Resource: file.Area().Resources[0], t: t, sim: pvesim.InProcess(t, pvesim.Options{Nodes: 2}), notes: t.TempDir()}
}

func (w *watched) newRun() *contract.Run {
	client := areatest.Must(pve.New(pve.Config{Endpoint: w.sim.Endpoint(), APIToken: pvesim.Token, Transport: w.sim.Transport()}))
	return &contract.Run{Client: client, Notes: contract.Notebook{Dir: w.notes}}
}

func (w *watched) keep(reply contract.Reply) {
	w.t.Helper()
	if reply.Problems.HasError() {
		w.t.Fatal(reply.Problems)
	}
	w.state, w.private = reply.State, reply.Private
}

// run plans and applies, and returns the revision that the plan told.
func (w *watched) run(config option.Value, replace bool) contract.Revision {
	w.t.Helper()
	run := w.newRun()
	if !w.state.IsNull() {
		w.keep(w.Read(w.t.Context(), run, w.state, w.private))
	}
	plan := w.Plan(w.t.Context(), run, config, w.state, w.private)
	if replace {
		plan = w.Plan(w.t.Context(), run, config, option.Null(), plan.Private)
	}
	told, found := run.Plans.Revision(contract.Ref{Kind: contract.RefFile, Name: plan.State.Get("id").Text()})
	if plan.Problems.HasError() || !found {
		w.t.Fatalf("found = %v: %v", found, plan.Problems)
	}
	run = w.newRun()
	defer run.Close()
	if replace {
		w.keep(w.Apply(w.t.Context(), run, contract.Change{Prior: w.state}, plan.Private))
	}
	w.keep(w.Apply(w.t.Context(), run, contract.Change{Prior: w.state, Config: config, Planned: plan.State}, plan.Private))
	if told.Planned.IsSet() && !told.Planned.Equal(w.state.Get("revision")) {
		w.t.Fatalf("the plan told %s, and the state has %s", told.Planned.Text(), w.state.Get("revision").Text())
	}
	return told
}

func (w *watched) expect(what string, changes bool, config option.Value, replace bool) {
	w.t.Helper()
	before := w.state.Get("revision")
	if told := w.run(config, replace); told.Planned.Equal(told.Now) == changes || !told.Now.Equal(before) {
		w.t.Fatalf("%s: the revision %s is told as %s, then %s", what, areatest.Show(before), areatest.Show(told.Now), areatest.Show(told.Planned))
	}
}

func (w *watched) expectSameAfterDeletion(config option.Value) {
	w.t.Helper()
	before := w.state.Get("revision")
	w.sim.MustCall(w.t, "DELETE", "/nodes/pve/storage/local/content/"+w.state.Get("id").Text(), nil)
	if told := w.run(config, false); !told.Now.IsNull() || !told.Planned.Equal(before) {
		w.t.Fatalf("stored again, the revision %s is told as %s, then %s", before.Text(), areatest.Show(told.Now), areatest.Show(told.Planned))
	}
}

func withSum(config option.Value, text string) option.Value {
	return config.With(option.Of("sha256:"+digest(text)), "checksum")
}

func TestADownloadsRevisionFollowsItsContent(t *testing.T) {
	w, www := watch(t), newSite(t)
	plain := www.file("/a.iso")
	followed := plain.With(option.Of(true), "follow_changes")
	w.expect("a new file", true, plain, false)
	w.expect("no edit", false, plain, false)
	w.expect("-replace", false, plain, true)
	w.expect("follow_changes", false, followed, false)
	www.texts.Store("/a.iso", "the second")
	w.expect("another file behind the url", true, followed, false)
	w.expectSameAfterDeletion(followed)
	w.expect("a checksum", false, withSum(plain, "the second"), false)
	w.expect("-replace with that checksum", false, withSum(plain, "the second"), true)
	w.expectSameAfterDeletion(withSum(plain, "the second"))
	www.texts.Store("/mirror/a.iso", "the second")
	w.expect("a mirror with the same checksum", false, withSum(www.file("/mirror/a.iso"), "the second"), false)
	www.texts.Store("/mirror/a.iso", "the third")
	w.expect("another checksum", true, withSum(www.file("/mirror/a.iso"), "the third"), false)
	w.expect("another url", true, www.file("/b.iso"), false)
	w.expect("another storage", false, www.file("/b.iso").With(option.Of("shared"), "storage"), false)
	w.expect("-replace with another url", true, www.file("/c.iso"), true)
}

func TestAnUploadsRevisionFollowsItsContent(t *testing.T) {
	w, path := watch(t), filepath.Join(t.TempDir(), "a.iso")
	config := onLocal(`"source": %q`, path)
	areatest.Must(0, os.WriteFile(path, []byte("one"), 0o600))
	w.expect("a new file", true, config, false)
	areatest.Must(0, w.sim.PutFile("", "local:iso/a.iso", []byte("damaged")))
	w.expect("a repair", false, config, false)
	expectISOs(t, w.sim, "a.iso=one")
	w.expect("-replace", false, config, true)
	w.expectSameAfterDeletion(config)
	w.expect("a checksum", false, withSum(config, "one"), false)
	areatest.Must(0, os.WriteFile(path, []byte("two"), 0o600))
	w.expect("other bytes", true, config, false)

	w.state, w.private = w.Import(t.Context(), w.newRun(), "pve/local:iso/a.iso").State, nil
	w.expect("the plan after an import", false, config, false)
}

func TestOneIDOnTwoNodesTellsNoFalseChange(t *testing.T) {
	w, www := watch(t), newSite(t)
	run := w.newRun()
	w.Plan(t.Context(), run, www.file("/1/a.iso"), option.Null(), nil)
	w.Plan(t.Context(), run, www.file("/2/a.iso").With(option.Of("pve2"), "node"), option.Null(), nil)
	both, _ := run.Plans.Revision(contract.Ref{Kind: contract.RefFile, Name: "local:iso/a.iso"})
	one, _ := run.Plans.Revision(contract.Ref{Kind: contract.RefFile, Name: "pve2/local:iso/a.iso"})
	if !both.Planned.IsNull() || !one.Planned.IsSet() {
		t.Fatalf("the id tells %s, and with its node %s", areatest.Show(both.Planned), areatest.Show(one.Planned))
	}
}

func TestAFileExcusesOnlyTheImagesThatItMayBe(t *testing.T) {
	w, www := watch(t), newSite(t)
	run := w.newRun()
	w.Plan(t.Context(), run, www.file("/box.ova"), option.Null(), nil)
	w.Plan(t.Context(), run, www.file("").With(option.Unknown(), "url").With(option.Of("shared"), "storage"), option.Null(), nil)
	w.Plan(t.Context(), run, www.file("/missing/a.iso"), option.Null(), nil)
	for id, want := range map[string]bool{"local:import/box.ova": true, "shared:import/any.qcow2": true, "local:import/misspelled.qcow2": false} {
		if got := run.Plans.Writes(contract.Ref{Kind: contract.RefFile, Name: id}); got != want {
			t.Errorf("Writes(%s) = %v", id, got)
		}
	}
	if !run.Plans.Doubts(contract.Ref{Kind: contract.RefFile, Name: "local:iso/a.iso"}) {
		t.Error("a url that gives no file raises no doubt")
	}
}
