package object_test

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/hashicorp/terraform-plugin-framework/providerserver"
	"github.com/hashicorp/terraform-plugin-go/tfprotov6"
	"github.com/hashicorp/terraform-plugin-go/tftypes"

	"terraform.local/pve/proxmox/internal/engine/object"
	"terraform.local/pve/proxmox/internal/engine/object/catalog"
	"terraform.local/pve/proxmox/internal/option"
	"terraform.local/pve/proxmox/internal/provider"
	"terraform.local/pve/proxmox/internal/provider/rows"
	"terraform.local/pve/proxmox/internal/pvesim"
)

// rig plays the CLI's part over the plugin protocol, against a simulator in this process.
type rig struct {
	t       *testing.T
	sim     *pvesim.Sim
	server  tfprotov6.ProviderServer
	schemas *tfprotov6.GetProviderSchemaResponse
}

// endpointAddress is only a name for the simulator in this process. As an address it needs no lookup.
const endpointAddress = "198.51.100.99"

const (
	asToken = `"api_token": "` + pvesim.Token + `"`
	asUser  = `"username": "` + pvesim.User + `", "password": "` + pvesim.Password + `"`
	asRoot  = `"username": "` + pvesim.RootUser + `", "password": "` + pvesim.RootPassword + `"`
)

func newRig(t *testing.T, options pvesim.Options, login string) *rig {
	t.Helper()
	t.Parallel()
	options.ListLag = pvesim.NoLag
	r := &rig{t: t, sim: pvesim.InProcess(t, options)}
	r.connect(login)
	return r
}

var schemas = sync.OnceValue(func() *tfprotov6.GetProviderSchemaResponse {
	return must(providerserver.NewProtocol6(provider.New("test")())().GetProviderSchema(context.Background(), &tfprotov6.GetProviderSchemaRequest{}))
})

// connect starts the provider anew.
func (r *rig) connect(login string) {
	r.t.Helper()
	r.server = providerserver.NewProtocol6(provider.NewWithTransport("test", r.sim.Transport())())()
	r.schemas = schemas()
	r.quiet(r.schemas.Diagnostics)
	// The framework learns the provider's name from the first of these calls.
	r.quiet(must(r.server.GetMetadata(r.t.Context(), &tfprotov6.GetMetadataRequest{})).Diagnostics)
	config := encode(r.schemas.Provider, value(fmt.Sprintf(`{"endpoint": %q, %s}`, endpointAddress, login)))
	r.quiet(must(r.server.ConfigureProvider(r.t.Context(), &tfprotov6.ConfigureProviderRequest{Config: config})).Diagnostics)
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

// value reads a configuration from JSON, in which "?" is a value that is not known yet.
func value(text string) option.Value {
	var convert func(v any) option.Value
	convert = func(v any) option.Value {
		switch v := v.(type) {
		case map[string]any:
			fields := option.Fields{}
			for name, field := range v {
				fields[name] = convert(field)
			}
			return option.ObjectOf(fields)
		case []any:
			items := make([]option.Value, len(v))
			for i, item := range v {
				items[i] = convert(item)
			}
			return option.ListOf(items...)
		case bool:
			return option.Of(v)
		case float64:
			return option.Of(v)
		case string:
			if v == "?" {
				return option.Unknown()
			}
			return option.Of(v)
		}
		return option.Null()
	}
	var parsed any
	if err := json.Unmarshal([]byte(text), &parsed); err != nil {
		panic(fmt.Sprintf("%v in %s", err, text))
	}
	return convert(parsed)
}

func encode(schema *tfprotov6.Schema, v option.Value) *tfprotov6.DynamicValue {
	return new(must(tfprotov6.NewDynamicValue(schema.ValueType(), rows.Raw(v, schema.ValueType()))))
}

func decode(schema *tfprotov6.Schema, v *tfprotov6.DynamicValue) option.Value {
	if v == nil {
		return option.Null()
	}
	return rows.Value(must(v.Unmarshal(schema.ValueType())))
}

type diagnostics = []*tfprotov6.Diagnostic

func render(diags diagnostics) string {
	var text strings.Builder
	for _, d := range diags {
		fmt.Fprintf(&text, "%s: %s: %s\n", d.Severity, d.Summary, d.Detail)
	}
	return text.String()
}

func failed(diags diagnostics) bool {
	return slices.ContainsFunc(diags, func(d *tfprotov6.Diagnostic) bool { return d.Severity == tfprotov6.DiagnosticSeverityError })
}

// quiet expects neither errors nor warnings.
func (r *rig) quiet(diags diagnostics) {
	r.t.Helper()
	if len(diags) > 0 {
		r.t.Fatalf("unexpected diagnostics:\n%s", render(diags))
	}
}

func (r *rig) says(diags diagnostics, words ...string) {
	r.t.Helper()
	for _, word := range words {
		if !strings.Contains(render(diags), word) {
			r.t.Fatalf("the diagnostics lack %q:\n%s", word, render(diags))
		}
	}
}

// admin makes calls by hand, each written as "METHOD /path key=value ...".
func (r *rig) admin(calls ...string) {
	r.t.Helper()
	for _, call := range calls {
		if _, err := r.try(call); err != nil {
			r.t.Fatalf("%s: %v", call, err)
		}
	}
}

func (r *rig) try(call string) (json.RawMessage, error) {
	words, params := strings.Fields(call), pvesim.Params{}
	for _, word := range words[2:] {
		name, text, _ := strings.Cut(word, "=")
		params[name] = text
	}
	return r.sim.Call(words[0], words[1], params)
}

// look returns the answers to GETs of the paths, which are joined by " & ", less what differs from run to run.
func (r *rig) look(paths string) string {
	var steady func(v any)
	steady = func(v any) {
		switch v := v.(type) {
		case map[string]any:
			for _, name := range []string{"digest", "priority", "mac"} {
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
		if data, err := r.try("GET " + path); err != nil {
			answer = "absent"
		} else if err := json.Unmarshal(data, &answer); err != nil {
			r.t.Fatal(err)
		}
		steady(answer)
		answers = append(answers, string(must(json.Marshal(answer))))
	}
	return strings.Join(answers, "\n")
}

func (r *rig) holds(paths string, facts ...string) {
	r.t.Helper()
	for _, fact := range facts {
		if answer := r.look(paths); !strings.Contains(answer, fact) {
			r.t.Fatalf("%s lacks %s:\n%s", paths, fact, answer)
		}
	}
}

// writes returns what the provider wrote during a function.
func (r *rig) writes(during func()) []string {
	r.sim.ClearRequests()
	during()
	var writes []string
	for _, request := range r.sim.Requests() {
		if request.IsWrite() {
			writes = append(writes, request.String())
		}
	}
	return writes
}

// instance is one resource with its state.
type instance struct {
	*rig
	kind     *object.Kind
	typeName string
	schema   *tfprotov6.Schema
	state    option.Value
	private  []byte
}

func (r *rig) resource(kind string) *instance {
	return &instance{rig: r, kind: catalog.Find(kind), typeName: "proxmox_" + kind, schema: r.schemas.ResourceSchemas["proxmox_"+kind]}
}

func (i *instance) validate(config option.Value) diagnostics {
	return must(i.server.ValidateResourceConfig(i.t.Context(), &tfprotov6.ValidateResourceConfigRequest{
		TypeName: i.typeName, Config: encode(i.schema, config),
		ClientCapabilities: &tfprotov6.ValidateResourceConfigClientCapabilities{WriteOnlyAttributesAllowed: true},
	})).Diagnostics
}

func (i *instance) refresh() diagnostics {
	if i.state.IsNull() {
		return nil
	}
	resp := must(i.server.ReadResource(i.t.Context(), &tfprotov6.ReadResourceRequest{TypeName: i.typeName, CurrentState: encode(i.schema, i.state), Private: i.private}))
	i.state, i.private = decode(i.schema, resp.NewState), resp.Private
	return resp.Diagnostics
}

type plan struct {
	config, planned option.Value
	replace         []*tftypes.AttributePath
	private         []byte
	diags           diagnostics
}

// plan validates, refreshes and plans. A null configuration plans the destruction.
func (i *instance) plan(config option.Value) plan {
	p := plan{config: config}
	if !config.IsNull() {
		p.diags = i.validate(config)
	}
	if p.diags = append(p.diags, i.refresh()...); failed(p.diags) {
		return p
	}
	resp := must(i.server.PlanResourceChange(i.t.Context(), &tfprotov6.PlanResourceChangeRequest{
		TypeName: i.typeName, PriorState: encode(i.schema, i.state), PriorPrivate: i.private,
		Config: encode(i.schema, config), ProposedNewState: encode(i.schema, config),
	}))
	p.planned, p.replace, p.private, p.diags = decode(i.schema, resp.PlannedState), resp.RequiresReplace, resp.PlannedPrivate, append(p.diags, resp.Diagnostics...)
	return p
}

func (i *instance) carryOut(p plan) diagnostics {
	if failed(p.diags) || p.planned.Equal(i.state) {
		return p.diags
	}
	resp := must(i.server.ApplyResourceChange(i.t.Context(), &tfprotov6.ApplyResourceChangeRequest{
		TypeName: i.typeName, PriorState: encode(i.schema, i.state), PlannedState: encode(i.schema, p.planned),
		Config: encode(i.schema, p.config), PlannedPrivate: p.private,
	}))
	i.state, i.private = decode(i.schema, resp.NewState), resp.Private
	if !failed(resp.Diagnostics) && !p.planned.Fill(i.state).Equal(i.state) {
		i.t.Errorf("the result differs from the plan:\nplanned %v\ngot     %v", p.planned, i.state)
	}
	return append(p.diags, resp.Diagnostics...)
}

// apply plans and applies a change in place.
func (i *instance) apply(config option.Value) diagnostics {
	i.t.Helper()
	p := i.plan(config)
	if len(p.replace) > 0 {
		i.t.Errorf("the plan replaces it because of %v", p.replace)
	}
	return i.carryOut(p)
}

// converge applies without a diagnostic, and expects the next plan to be empty.
func (i *instance) converge(config option.Value) {
	i.t.Helper()
	i.quiet(i.apply(config))
	i.settled(config)
}

func (i *instance) settled(config option.Value) {
	i.t.Helper()
	before := i.state
	p := i.plan(config)
	if i.quiet(p.diags); !p.planned.Equal(i.state) {
		i.t.Fatalf("the plan is not empty:\napplied %v\nstate   %v\nplanned %v", before, i.state, p.planned)
	}
}

func (i *instance) destroy() diagnostics { return i.apply(option.Null()) }

func (i *instance) importing(id string) diagnostics {
	resp := must(i.server.ImportResourceState(i.t.Context(), &tfprotov6.ImportResourceStateRequest{TypeName: i.typeName, ID: id}))
	if failed(resp.Diagnostics) {
		return resp.Diagnostics
	}
	i.state, i.private = decode(i.schema, resp.ImportedResources[0].State), resp.ImportedResources[0].Private
	return i.refresh()
}
