package file_test

import (
	"crypto/sha256"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"terraform.local/pve/proxmox/internal/area/areatest"
	"terraform.local/pve/proxmox/internal/option"
	"terraform.local/pve/proxmox/internal/pvesim"
)

// site is a web server. Unless texts has another, a file's text is its own path. The folder says how it misbehaves.
type site struct {
	URL      string
	texts    sync.Map
	requests atomic.Int64
}

func newSite(t *testing.T) *site {
	s := &site{}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		s.requests.Add(1)
		text, found := s.texts.Load(r.URL.Path)
		switch folder := strings.Split(r.URL.Path, "/")[1]; {
		case folder == "missing", folder == "hides-from-head" && r.Method == http.MethodHead:
			w.WriteHeader(http.StatusNotFound)
		case folder == "denied", folder == "signed" && r.Method == http.MethodHead:
			w.WriteHeader(http.StatusForbidden)
		case folder == "busy":
			w.WriteHeader(http.StatusServiceUnavailable)
		case found:
			_, _ = io.WriteString(w, text.(string))
		default:
			_, _ = io.WriteString(w, r.URL.Path)
		}
	}))
	t.Cleanup(server.Close)
	s.URL = server.URL
	return s
}

func onLocal(format string, args ...any) option.Value {
	return areatest.Value(`{"node": "pve", "storage": "local", ` + fmt.Sprintf(format, args...) + `}`)
}

func (s *site) file(path string) option.Value { return onLocal(`"url": %q`, s.URL+path) }

func digest(text string) string { return fmt.Sprintf("%x", sha256.Sum256([]byte(text))) }

// apply expects one run to succeed, and the next plan to be empty.
func apply(t *testing.T, it *areatest.Instance, config option.Value) areatest.Diagnostics {
	t.Helper()
	diags := it.ApplyRun(t.Context(), it.PlanRun(config))
	if areatest.Failed(diags) {
		t.Fatal(areatest.Render(diags))
	}
	if next := it.PlanRun(config); !next.IsEmpty() {
		t.Fatalf("the next plan is not empty: %s", next.Reply)
	}
	return diags
}

// expectISOs expects exactly these ISO images beside the fixture's, each given as "name=text".
func expectISOs(t *testing.T, sim *pvesim.Sim, images ...string) {
	t.Helper()
	var got, want []string
	for _, v := range sim.Volumes() {
		if _, name, isISO := strings.Cut(v.ID, ":iso/"); isISO && name != "tiny.iso" {
			got = append(got, name+"="+v.Origin)
		}
	}
	for _, image := range images {
		name, text, _ := strings.Cut(image, "=")
		want = append(want, name+"="+digest(text))
	}
	if slices.Sort(got); !slices.Equal(got, want) {
		t.Fatalf("the storages have %q, want %q, which is %q", got, want, images)
	}
}
