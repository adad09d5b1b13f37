package file

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"terraform.local/pve/proxmox/internal/pve"
	"terraform.local/pve/proxmox/internal/pvesim"
)

// The simulator's registry has every tag, so it cannot list them.
func TestAnOCITagIsLookedUpThroughTheNode(t *testing.T) {
	node := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch r.URL.Query().Get("reference") {
		case "registry.example.com:5000/nginx":
			_, _ = io.WriteString(w, `{"data": ["1.29", "latest"]}`)
		case "forbidden":
			w.WriteHeader(http.StatusForbidden)
		default:
			w.WriteHeader(http.StatusInternalServerError)
			_, _ = io.WriteString(w, `{"data": null, "message": "command 'skopeo list-tags' failed: exit code 1"}`)
		}
	}))
	defer node.Close()
	m := &Manager{client: must(pve.New(pve.Config{Endpoint: node.URL, APIToken: pvesim.Token, Insecure: true, IgnoreQuorum: true}))}
	for reference, want := range map[string]string{
		"registry.example.com:5000/nginx:1.29": "<nil>", "registry.example.com:5000/nginx": "<nil>", "forbidden:1": "<nil>",
		"registry.example.com:5000/nginx:1.92": `no tag "1.92"`, "ngnix:1.29": "cannot list the tags of ngnix",
	} {
		if got := fmt.Sprint(m.Probe(t.Context(), Origin{URL: "oci://" + reference}, Target{Node: "pve"})); !strings.Contains(got, want) {
			t.Errorf("%s: %s", reference, got)
		}
	}
}
