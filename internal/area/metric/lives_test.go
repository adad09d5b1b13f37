package metric_test

import (
	"strings"
	"testing"

	"terraform.local/pve/proxmox/internal/area/areatest"
	"terraform.local/pve/proxmox/internal/area/metric"
	"terraform.local/pve/proxmox/internal/option"
	"terraform.local/pve/proxmox/internal/pvesim"
)

func TestLives(t *testing.T) { areatest.RunObjects(t, metric.Area(), lives) }

func TestAnotherProvidersStateIsTakenOverWithoutAWrite(t *testing.T) {
	areatest.RunMoves(t, metric.Area(), lives, []areatest.Move{
		{Life: "metric_server/influxdb", From: "proxmox_metrics_server", State: `"id": "stats", "name": "stats", "type": "influxdb", "influx_token": "first-secret", "port": 8086`},
		{Life: "metric_server/opentelemetry", From: "proxmox_virtual_environment_metrics_server", State: `"id": "stats", "name": "stats", "type": "opentelemetry", "disable": null`},
	})
}

func TestEveryKeyOfProxmoxHasAnAttributeOrAReason(t *testing.T) {
	areatest.RunKeys(t, metric.Area(), nil)
}

const (
	path  = "/cluster/metrics/server/stats"
	stats = `{"name": "stats", "server": "stats.example.com", "port": 8086, `
)

var lives = []areatest.Life{{
	Name: "metric_server/influxdb", ID: "stats", At: path, Least: stats + `"influxdb": {}}`,
	More: `{"enabled": false, "influxdb": {"protocol": "HTTPS", "organization": "lab", "bucket": "pve", "path_prefix": "influx", "max_body_size": 1000, "verify_certificate": false,
		"mtu": 9000, "timeout": 0, "token": "first-secret"}}`,
	Facts: areatest.Facts(`"influxdbproto":"https" | "disable":1 | "verify-certificate":0 | "timeout":0 | "api-path-prefix":"influx"`),
	Edit:  areatest.Calls("PUT " + path + " server=other port=1 delete=bucket"), Remove: areatest.Calls("DELETE " + path),
}, {
	Name: "metric_server/graphite", ID: "stats", At: path, Least: stats + `"graphite": {}}`, More: `{"graphite": {"protocol": "tcp", "path": "pve.lab"}}`,
	Facts: areatest.Facts(`"proto":"tcp" | "path":"pve.lab"`), Edit: areatest.Calls("PUT " + path + " server=other port=1 path=x"), Remove: areatest.Calls("DELETE " + path),
}, {
	Name: "metric_server/opentelemetry", ID: "stats", At: path, Least: stats + `"opentelemetry": {"headers": {"X-Team": "lab"}}}`,
	More:  `{"opentelemetry": {"protocol": "http", "path": "/otlp", "timeout": 9, "verify_certificate": false, "max_body_size": 2048, "compression": "none", "resource_attributes": {"site": "Zürich"}}}`,
	Facts: areatest.Facts(`"otel-headers":"eyJYLVRlYW0iOiJsYWIifQ==" | "otel-resource-attributes":"eyJzaXRlIjoiWsO8cmljaCJ9" | "otel-verify-ssl":0`),
	Edit:  areatest.Calls("PUT " + path + " server=other port=1 otel-resource-attributes=e30= delete=otel-headers"), Remove: areatest.Calls("DELETE " + path),
}}

func TestSecretsCanStayOutOfState(t *testing.T) {
	r := areatest.Simple(t)
	influx, collector := r.Resource("metric_server"), r.Resource("metric_server")
	for _, c := range [][3]string{{"1", "first-secret", "eyJBIjoiZmlyc3Qtc2VjcmV0In0="}, {"2", "second-secret", "eyJBIjoic2Vjb25kLXNlY3JldCJ9"}} {
		version, secret, encoded := c[0], c[1], c[2]
		influx.Converge(areatest.Value(stats + `"influxdb": {"token_wo": "` + secret + `\n", "token_wo_version": ` + version + `}}`))
		collector.Converge(areatest.Value(stats+`"opentelemetry": {"headers_wo": {"A": "`+secret+`"}, "headers_wo_version": `+version+`}}`).With(option.Of("otel"), "name"))
		r.Holds("/cluster/metrics/server/otel", encoded)
		seen := areatest.Show(option.ListOf(influx.State, collector.State, r.Data("metric_server", `{"name": "otel"}`)))
		if r.Sim.MetricToken("stats") != secret || strings.Contains(seen, secret) {
			t.Fatalf("the server has %q, and the states %s", r.Sim.MetricToken("stats"), seen)
		}
	}
}

func TestAnotherSpellingOfTheSameJSONIsNoChange(t *testing.T) {
	it := areatest.Simple(t).Resource("metric_server")
	it.Admin("POST " + path + " type=opentelemetry server=stats.example.com port=8086 otel-headers=eyAiQSI6ICJiIiB9 otel-resource-attributes=eyAiQSI6ICJiIiB9")
	it.Quiet(it.Import("stats"))
	it.WroteNothing(func() {
		it.Converge(areatest.Value(stats + `"opentelemetry": {"headers": {"A": "b"}, "resource_attributes": {"A": "b"}}}`))
	})
}

func TestAServerThatDoesNotAnswerIsNamed(t *testing.T) {
	it := areatest.Simple(t).Resource("metric_server")
	closed := areatest.Value(stats+`"influxdb": {"protocol": "http"}}`).With(option.Of(9), "port")
	it.Says(it.Apply(closed), "ERROR", "Connection refused", "Check that stats.example.com answers on port 9")
	it.Holds(path, "absent")
	it.Converge(closed.With(option.Of(false), "enabled"))
}

func TestOpenTelemetryIsRefusedBeforeProxmoxVE9(t *testing.T) {
	areatest.New(t, pvesim.Options{Version: 8}, areatest.AsToken).Refuses("metric_server", stats+`"opentelemetry": {}}`, "needs Proxmox VE 9")
}
