package pve_test

import (
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"terraform.local/pve/proxmox/internal/pve"
)

func heedingQuorum(cfg *pve.Config) { cfg.IgnoreQuorum = false }

// byPath answers each path below the API's root, and any other with success.
func byPath(answers map[string]answer) *fake {
	return &fake{respond: func(r *http.Request) answer {
		if a, found := answers[strings.TrimPrefix(r.URL.Path, "/api2/json")]; found {
			return a
		}
		return data("null")
	}}
}

func clusterStatus(quorate string) answer {
	return data(`[{"type":"cluster","quorate":` + quorate + `},{"type":"node","name":"a","online":1},{"type":"node","name":"b","online":0}]`)
}

func TestQuorumIsToldForAnyLoginAndAnyCluster(t *testing.T) {
	forbidden := refusal(403, "Permission check failed (/, Sys.Audit)")
	oneOfTwo := data(`[{"node":"a","status":"online"},{"node":"b","status":"offline"}]`)
	onItsOwn := data(`[{"type":"node","name":"a","online":1}]`)
	const status, probe, ha = "/cluster/status", "/nodes/localhost/qemu", "/cluster/ha/status/current"
	for name, test := range map[string]struct {
		answers map[string]answer
		quorate bool
	}{
		"a QDevice":                        {map[string]answer{status: clusterStatus("1")}, true},
		"one of two":                       {map[string]answer{status: clusterStatus("0")}, false},
		"a QDevice, no Sys.Audit":          {map[string]answer{status: forbidden, "/nodes": oneOfTwo, probe: refusal(500, "pipe requires cli environment")}, true},
		"a QDevice, no rights at all":      {map[string]answer{status: forbidden, "/nodes": oneOfTwo, probe: refusal(403, "Permission check failed")}, true},
		"one of two, no Sys.Audit":         {map[string]answer{status: forbidden, "/nodes": oneOfTwo, probe: refusal(500, "cluster not ready - no quorum?")}, false},
		"a single node":                    {map[string]answer{status: onItsOwn, ha: data(`[{"type":"quorum","quorate":1}]`)}, true},
		"a member booted without corosync": {map[string]answer{status: onItsOwn, ha: data(`[{"type":"quorum","quorate":0}]`)}, false},
	} {
		t.Run(name, func(t *testing.T) {
			f := byPath(test.answers)
			err := f.client(t, heedingQuorum).Post(t.Context(), "/pools", nil, nil)
			if equal(t, f.count("/pools") == 1, test.quorate); !test.quorate {
				wantError(t, err, pve.ErrNoQuorum, "has no quorum", "fallback_endpoints")
			}
		})
	}
}

func TestReadsShareOneCheckOfQuorumAndEachWriteHasItsOwn(t *testing.T) {
	f := byPath(map[string]answer{"/cluster/status": clusterStatus("1")})
	c := f.client(t, heedingQuorum)
	for range 5 {
		must(t, c.Get(t.Context(), "/nodes/a/qemu", nil, nil))
	}
	equal(t, f.count("/cluster/status"), 1)
	must(t, c.Post(t.Context(), "/nodes/a/qemu", nil, nil))
	equal(t, f.count("/cluster/status"), 2)
}

func TestALossOfQuorumInMidRunIsWaitedOutForAWhile(t *testing.T) {
	for outage, bearable := range map[time.Duration]bool{20 * time.Second: true, time.Minute: false} {
		synctest.Test(t, func(t *testing.T) {
			var back time.Time
			f := &fake{respond: func(*http.Request) answer {
				if time.Now().Before(back) {
					return clusterStatus("0")
				}
				return clusterStatus("1")
			}}
			c := f.client(t, heedingQuorum)
			must(t, c.RequireQuorum(t.Context()))
			back = time.Now().Add(outage)
			err := c.Post(t.Context(), "/pools", nil, nil)
			equal(t, err == nil, bearable)
			equal(t, f.count("/pools") == 1, bearable)
		})
	}
}

func TestFallbacksOfTheEnvironmentGoOnlyWithItsEndpoint(t *testing.T) {
	getenv := func(name string) string {
		return map[string]string{"PROXMOX_VE_ENDPOINT": "a", "PROXMOX_VE_FALLBACK_ENDPOINTS": "b, c"}[name]
	}
	for endpoint, want := range map[string][]string{"": {"b", "c"}, "elsewhere": nil} {
		cfg, err := pve.Config{Endpoint: endpoint}.WithEnvironment(getenv)
		must(t, err)
		equal(t, cfg.FallbackEndpoints, want)
	}
}
