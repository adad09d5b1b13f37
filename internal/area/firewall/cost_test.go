package firewall

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"testing"

	"terraform.local/pve/proxmox/internal/engine/object"
	"terraform.local/pve/proxmox/internal/option"
	"terraform.local/pve/proxmox/internal/pve"
	"terraform.local/pve/proxmox/internal/pvesim"
)

// tap hands the body of each reply to a function, which returns the one to pass on.
type tap struct {
	http.RoundTripper
	see func(body []byte) []byte
}

func (t tap) RoundTrip(req *http.Request) (*http.Response, error) {
	resp, err := t.RoundTripper.RoundTrip(req)
	if err != nil {
		return nil, err
	}
	defer resp.Body.Close()
	body, err := io.ReadAll(resp.Body)
	body = t.see(body)
	resp.Body, resp.ContentLength = io.NopCloser(bytes.NewReader(body)), int64(len(body))
	return resp, err
}

func tappedServer(t *testing.T, see func(body []byte) []byte) server {
	s := newServer(t)
	client, err := pve.New(pve.Config{Endpoint: s.Endpoint(), APIToken: pvesim.Token, Transport: tap{s.Transport(), see}})
	if err != nil {
		t.Fatal(err)
	}
	return server{s.Sim, t, &object.Cluster{Client: client}}
}

// manyRules returns rules to which Proxmox adds a key, and whose macro it respells.
func manyRules(first, count int) (rules []option.Config) {
	for i := first; i < first+count; i++ {
		rules = append(rules, option.Config{"type": "in", "action": "ACCEPT", "macro": "ssh", "source": fmt.Sprintf("10.0.%d.%d", i/250, i%250),
			"comment": "Büro", "enable": "1", "log": "nolog"})
	}
	return rules
}

func reversed(rules []option.Config) []option.Config {
	rules = slices.Clone(rules)
	slices.Reverse(rules)
	return rules
}

func TestTheBytesReadGrowOnlyWithTheNumberOfRules(t *testing.T) {
	const count = 50
	var read int
	s := tappedServer(t, func(body []byte) []byte { read += len(body); return body })
	for _, c := range []struct {
		name string
		want []option.Config
	}{
		{"creating", manyRules(0, count/2)}, {"appending", manyRules(0, count)}, {"reversing", reversed(manyRules(0, count))},
		{"rewriting", manyRules(count, count)}, {"removing", nil},
	} {
		read = 0
		if err := writeRules(t.Context(), s.c, listPath, c.want); err != nil || read > 1000*count {
			t.Errorf("%s read %d bytes for each rule: %v", c.name, read/count, err)
		}
		if have, err := readRules(t.Context(), s.c, listPath); err != nil || !slices.EqualFunc(have, c.want, identical) {
			t.Errorf("%s left %v: %v", c.name, have, err)
		}
	}
}

func TestAnEditByAnotherIsSeenBeforeTheNextWrite(t *testing.T) {
	for skip := range 4 {
		s := newServer(t)
		if _, err := s.change("abcde"); err != nil {
			t.Fatal(err)
		}
		// The edit leaves the first rule and the one that was just written where they are.
		s.Inject(pvesim.Fault{Method: http.MethodGet, Skip: 1 + skip, Do: func() {
			s.MustCall(t, http.MethodPut, listPath+"/3", pvesim.Params{"moveto": "9"})
		}})
		if moments, err := s.change("axbcd"); err != nil || moments[len(moments)-1] != "axbcd" {
			t.Errorf("after %d writes the list went through %q: %v", skip+1, moments, err)
		}
	}
}

func TestRulesAreWrittenWhereTheDigestCannotBePredicted(t *testing.T) {
	s := tappedServer(t, func(body []byte) []byte {
		return bytes.ReplaceAll(body, []byte(`"pos":`), []byte(`"unhashed":1,"pos":`))
	})
	for _, letters := range []string{"abc", "cxaB", ""} {
		if moments, err := s.change(letters); err != nil || moments[len(moments)-1] != strings.ToLower(letters) {
			t.Errorf("the way to %q was %q: %v", letters, moments, err)
		}
	}
}

func TestWorkingOutTheStepsGrowsOnlyWithTheNumberOfRules(t *testing.T) {
	allocations := func(count int) float64 {
		have, want := manyRules(0, count), reversed(manyRules(count/2, count))
		return testing.AllocsPerRun(1, func() {
			isSafeThroughout(have, shortWay(have, want), func([]option.Config, swap) bool { return true })
		})
	}
	if few, many := allocations(50), allocations(500); many > 12*few {
		t.Errorf("50 rules take %.0f allocations, and 500 take %.0f", few, many)
	}
}
