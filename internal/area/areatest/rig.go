// Package areatest plays the CLI's part over the plugin protocol, against a simulator in the same process. Each area's tests use it.
package areatest

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/hashicorp/terraform-plugin-go/tfprotov6"

	"terraform.local/pve/proxmox/internal/contract"
	"terraform.local/pve/proxmox/internal/option"
	"terraform.local/pve/proxmox/internal/provider"
	"terraform.local/pve/proxmox/internal/pvesim"
)

// Rig is a provider with a simulator of its own.
type Rig struct {
	Sim    *pvesim.Sim
	Server *provider.Server

	t     *testing.T
	areas []contract.Area
	path  path
	// dataDir is the CLI's own folder.
	dataDir string
	// login is that of the latest Connect.
	login string
}

// path says which of the provider's two paths gets the calls for resources.
type path uint8

const (
	direct path = iota
	framework
	// both sends each call that changes nothing down both paths, and expects the same reply.
	both
)

// EndpointAddress is only a name for the simulator in this process. As an address it needs no lookup.
const EndpointAddress = "198.51.100.99"

// The logins, as the provider's arguments in JSON.
const (
	AsToken = `"api_token": "` + pvesim.Token + `"`
	AsUser  = `"username": "` + pvesim.User + `", "password": "` + pvesim.Password + `"`
	AsRoot  = `"username": "` + pvesim.RootUser + `", "password": "` + pvesim.RootPassword + `"`
)

// Calls for Admin that many cases need.
const (
	MakeVM        = "POST /nodes/pve/qemu vmid=100"
	MakeContainer = "POST /nodes/pve2/lxc vmid=101 ostemplate=local:vztmpl/tiny-ct.tar.gz rootfs=local-lvm:1"
	ApplySDN      = "PUT /cluster/sdn"
)

// New starts a simulator and a provider, and lets the test run in parallel. The provider serves the areas, or all of its own if none is given.
func New(t *testing.T, options pvesim.Options, login string, areas ...contract.Area) *Rig {
	t.Helper()
	t.Parallel()
	options.ListLag = pvesim.NoLag
	r := &Rig{t: t, Sim: pvesim.InProcess(t, options), areas: areas, dataDir: t.TempDir()}
	if areas == nil {
		r.areas = provider.Areas()
	}
	r.Connect(login)
	return r
}

// Simple is New for one node and a token.
func Simple(t *testing.T, areas ...contract.Area) *Rig {
	return New(t, pvesim.Options{}, AsToken, areas...)
}

// Schemas returns the provider's schemas.
var Schemas = sync.OnceValue(func() *tfprotov6.GetProviderSchemaResponse {
	return Must(provider.NewServer(provider.Options{Areas: provider.Areas()}).GetProviderSchema(context.Background(), &tfprotov6.GetProviderSchemaRequest{}))
})

// Connect starts the provider anew, as the CLI does for each plan and each apply.
func (r *Rig) Connect(login string) {
	r.t.Helper()
	r.login = login
	r.Server = provider.NewServer(provider.Options{Version: "test", Areas: r.areas, DataDir: r.dataDir, Transport: r.Sim.Transport(), TaskPollTimeout: 100 * time.Millisecond})
	r.Quiet(Must(r.Server.GetMetadata(r.t.Context(), &tfprotov6.GetMetadataRequest{})).Diagnostics)
	config := Encode(Schemas().Provider.ValueType(), Value(fmt.Sprintf(`{"endpoint": %q, %s}`, EndpointAddress, login)))
	r.Quiet(Must(r.Server.ConfigureProvider(r.t.Context(), &tfprotov6.ConfigureProviderRequest{Config: config})).Diagnostics)
}

// InAnotherFolder returns the provider of another configuration on the same simulator.
func (r *Rig) InAnotherFolder() *Rig {
	other := *r
	other.dataDir = r.t.TempDir()
	other.Connect(r.login)
	return &other
}

// SetNodeState puts a node of the simulator in a state.
func (r *Rig) SetNodeState(node string, state pvesim.NodeState) {
	if err := r.Sim.SetNodeState(node, state); err != nil {
		r.t.Error(err)
	}
}

// CutOffDuring cuts the first node, which is the endpoint, off just as a request has reached it.
func (r *Rig) CutOffDuring(method, path string) {
	r.Sim.Inject(pvesim.Fault{Method: method, Path: path, Do: func() { r.SetNodeState(pvesim.FirstNode, pvesim.NodeCutOff) }})
}

// Quiet expects neither errors nor warnings.
func (r *Rig) Quiet(diags Diagnostics) {
	r.t.Helper()
	if len(diags) > 0 {
		r.t.Fatalf("unexpected Diagnostics:\n%s", Render(diags))
	}
}

// Says expects the diagnostics to have all the words.
func (r *Rig) Says(diags Diagnostics, words ...string) {
	r.t.Helper()
	for _, word := range words {
		if !strings.Contains(Render(diags), word) {
			r.t.Fatalf("the Diagnostics lack %q:\n%s", word, Render(diags))
		}
	}
}

// Admin makes calls by hand, each written as "METHOD /path key=value ...".
func (r *Rig) Admin(calls ...string) {
	r.t.Helper()
	for _, call := range calls {
		if _, err := r.Try(call); err != nil {
			r.t.Fatalf("%s: %v", call, err)
		}
	}
}

// Try is Admin for one call that may fail.
func (r *Rig) Try(call string) (json.RawMessage, error) {
	words, params := strings.Fields(call), pvesim.Params{}
	for _, word := range words[2:] {
		name, text, _ := strings.Cut(word, "=")
		params[name] = text
	}
	return r.Sim.Call(words[0], words[1], params)
}

// Look returns the answers to GETs of the paths, which are joined by " & ", less what differs from run to run.
func (r *Rig) Look(paths string) string {
	var steady func(v any)
	steady = func(v any) {
		switch v := v.(type) {
		case map[string]any:
			for _, name := range []string{"digest", "priority", "mac", "time", "localtime", "checktime"} {
				delete(v, name)
			}
			for _, field := range v {
				steady(field)
			}
		case []any:
			for _, item := range v {
				steady(item)
			}
		}
	}
	var answers []string
	for path := range strings.SplitSeq(paths, " & ") {
		var answer any
		if data, err := r.Try("GET " + path); err != nil {
			answer = "absent"
		} else if err := json.Unmarshal(data, &answer); err != nil {
			r.t.Fatal(err)
		}
		steady(answer)
		answers = append(answers, string(Must(json.Marshal(answer))))
	}
	return strings.Join(answers, "\n")
}

// Holds expects what Look returns to have all the facts.
func (r *Rig) Holds(paths string, facts ...string) {
	r.t.Helper()
	for _, fact := range facts {
		if answer := r.Look(paths); !strings.Contains(answer, fact) {
			r.t.Fatalf("%s lacks %s:\n%s", paths, fact, answer)
		}
	}
}

// Writes returns what the provider wrote during a function.
func (r *Rig) Writes(during func()) []string {
	r.Sim.ClearRequests()
	during()
	var writes []string
	for _, request := range r.Sim.Requests() {
		if request.IsWrite() {
			writes = append(writes, request.String())
		}
	}
	return writes
}

// WroteNothing expects no write during a function.
func (r *Rig) WroteNothing(during func()) {
	r.t.Helper()
	if writes := r.Writes(during); writes != nil {
		r.t.Fatalf("it wrote %v", writes)
	}
}

// ReadAtMost limits the GETs of a path in the simulator's log.
func (r *Rig) ReadAtMost(most int, path string) {
	r.t.Helper()
	reads := slices.DeleteFunc(r.Sim.Requests(), func(request pvesim.Request) bool { return request.IsWrite() || request.Path != path })
	if len(reads) > most {
		r.t.Errorf("%s was read %d times, want at most %d", path, len(reads), most)
	}
}

// NothingIsStaged expects no network or SDN edit to be waiting, and the SDN to be unlocked.
func (r *Rig) NothingIsStaged() {
	r.t.Helper()
	if sdn := r.Sim.SDN(); sdn.Locked || sdn.Pending || r.Sim.NetworkChanges("pve") != "" {
		r.t.Fatalf("something is left staged or locked: %+v %s", sdn, r.Sim.NetworkChanges("pve"))
	}
}

// Refuses expects the plan of a new resource to fail with the words, and to write nothing.
func (r *Rig) Refuses(name, config, words string) {
	r.t.Helper()
	r.WroteNothing(func() {
		if diags := r.Resource(name).Plan(Value(config)).Diags; !Failed(diags) || !strings.Contains(Render(diags), words) {
			r.t.Errorf("proxmox_%s %s is not refused with %q:\n%s", name, config, words, Render(diags))
		}
	})
}

// TryData validates and reads a data source.
func (r *Rig) TryData(name, arguments string) (option.Value, Diagnostics) {
	return r.readData(name, Value(arguments))
}

func (r *Rig) readData(name string, arguments option.Value) (option.Value, Diagnostics) {
	typ := Schemas().DataSourceSchemas["proxmox_"+name].ValueType()
	config := Encode(typ, arguments)
	if diags := Must(r.Server.ValidateDataResourceConfig(r.t.Context(), &tfprotov6.ValidateDataResourceConfigRequest{TypeName: "proxmox_" + name, Config: config})).Diagnostics; Failed(diags) {
		return option.Null(), diags
	}
	resp := Must(r.Server.ReadDataSource(r.t.Context(), &tfprotov6.ReadDataSourceRequest{TypeName: "proxmox_" + name, Config: config}))
	return Decode(typ, resp.State), resp.Diagnostics
}

// Data is TryData for a read that must be quiet.
func (r *Rig) Data(name, arguments string) option.Value {
	r.t.Helper()
	found, diags := r.TryData(name, arguments)
	r.Quiet(diags)
	return found
}

// Invoke validates and runs an action, and returns the lines of its progress.
func (r *Rig) Invoke(name, arguments string) (progress []string, diags Diagnostics) {
	typeName := "proxmox_" + name
	schemas := Must(r.Server.GetProviderSchema(r.t.Context(), &tfprotov6.GetProviderSchemaRequest{}))
	config := Encode(schemas.ActionSchemas[typeName].Schema.ValueType(), Value(arguments))
	if diags = Must(r.Server.ValidateActionConfig(r.t.Context(), &tfprotov6.ValidateActionConfigRequest{ActionType: typeName, Config: config})).Diagnostics; Failed(diags) {
		return nil, diags
	}
	for event := range Must(r.Server.InvokeAction(r.t.Context(), &tfprotov6.InvokeActionRequest{ActionType: typeName, Config: config})).Events {
		switch event := event.Type.(type) {
		case tfprotov6.ProgressInvokeActionEventType:
			progress = append(progress, event.Message)
		case tfprotov6.CompletedInvokeActionEventType:
			diags = append(diags, event.Diagnostics...)
		}
	}
	return progress, diags
}

// Has expects an object to have the attributes, which are given in JSON.
func (r *Rig) Has(object option.Value, attributes string) {
	r.t.Helper()
	want := Value(attributes)
	for _, name := range want.Names() {
		if !object.Get(name).Equal(want.Get(name)) {
			r.t.Errorf("%s is %s, not %s", name, Show(object.Get(name)), Show(want.Get(name)))
		}
	}
}
