package provider_test

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"testing"

	"github.com/hashicorp/terraform-plugin-go/tfprotov6"

	"terraform.local/pve/proxmox/internal/area/areatest"
	"terraform.local/pve/proxmox/internal/contract"
	"terraform.local/pve/proxmox/internal/option"
	"terraform.local/pve/proxmox/internal/provider"
)

// sample returns a value in which every attribute that keep selects is set, at any depth.
func sample(row *option.Option, keep func(*option.Option) bool) option.Value {
	switch row.Type {
	case option.TypeString:
		return option.Of("007 ü")
	case option.TypeInt:
		return option.Of(4294967295)
	case option.TypeFloat:
		return option.Of(0.1)
	case option.TypeBool:
		return option.Of(false)
	case option.TypeList, option.TypeSet:
		return option.ListOf(sample(row.Spec.Elem, keep))
	case option.TypeMap:
		return option.ObjectOf(option.Fields{"key": sample(row.Spec.Elem, keep)})
	}
	fields := option.Fields{}
	for _, field := range row.Spec.Rows {
		if keep(field) {
			fields[field.Name] = sample(field, keep)
		}
	}
	return option.ObjectOf(fields)
}

// echo is a handler that does nothing to a cluster, so that both paths can be sent the same apply.
// It answers with state, and reports all that it was given in a warning.
type echo struct {
	state option.Value
	paths []option.Path
	err   error
}

func (*echo) Label(option.Value) string { return "Thing" }

func (e *echo) Validate(config option.Value) (problems contract.Problems) {
	for _, path := range e.paths {
		problems = append(problems, contract.Problem{Path: path, Summary: "got " + path.String(), Detail: areatest.Show(config)})
	}
	return problems
}

func (e *echo) Import(context.Context, *contract.Run, string) (option.Value, error) {
	return e.state, nil
}

func (e *echo) Read(_ context.Context, req *contract.Request[int]) (contract.Result, error) {
	req.Private++
	return contract.Result{State: e.state, Problems: e.Validate(option.ListOf(req.Prior, req.Config, req.Planned))}, e.err
}

func (e *echo) Plan(ctx context.Context, req *contract.Request[int]) (contract.Result, error) {
	result, err := e.Read(ctx, req)
	if !req.Prior.IsNull() {
		result.Replace = e.paths[1:]
	}
	return result, err
}

func (e *echo) Create(ctx context.Context, req *contract.Request[int]) (contract.Result, error) {
	return e.Read(ctx, req)
}

func (e *echo) Update(ctx context.Context, req *contract.Request[int]) (contract.Result, error) {
	return e.Read(ctx, req)
}

func (e *echo) Delete(ctx context.Context, req *contract.Request[int]) (contract.Problems, error) {
	result, err := e.Read(ctx, req)
	return result.Problems, err
}

// The areas' own tests compare the paths with the real handlers, wherever a call can be made twice.
func TestEveryTypeGetsTheSameRepliesOnBothPaths(t *testing.T) {
	for _, area := range provider.Areas() {
		for _, resource := range area.Resources {
			t.Run(resource.Name, func(t *testing.T) { compareBothPaths(t, resource.Definition) })
		}
	}
}

func compareBothPaths(t *testing.T, definition contract.Definition) {
	// The first path leads nowhere, as that of a Proxmox key without an attribute does.
	root, handler := option.Object("", definition.Rows...), &echo{paths: []option.Path{{"no_such_attribute"}, {contract.TimeoutsBlock, "read"}}}
	for _, row := range definition.Rows {
		if row.Spec.Elem != nil {
			handler.paths = append(handler.paths, option.Path{row.Name, map[bool]string{true: "key", false: "0"}[row.Type == option.TypeMap]})
		}
	}
	it := areatest.Simple(t, contract.Area{Resources: []*contract.Resource{contract.NewResource(definition, handler)}}).Resource(definition.Name)
	same := func(what string, call func(tfprotov6.ProviderServer) areatest.Reply) areatest.Reply {
		t.Helper()
		ours, theirs := call(it.Server), call(it.Server.FrameworkServer)
		if ours.String() != theirs.String() {
			t.Fatalf("%s: the direct path answers\n%s\nand the framework\n%s", what, ours, theirs)
		}
		return ours
	}
	plan := func(what string, config option.Value) areatest.Plan {
		t.Helper()
		return areatest.Plan{Config: config, Reply: same(what, func(s tfprotov6.ProviderServer) areatest.Reply { return it.PlanOn(s, config) })}
	}
	apply := func(what string, p areatest.Plan) areatest.Reply {
		t.Helper()
		return same(what, func(s tfprotov6.ProviderServer) areatest.Reply { return it.ApplyOn(t.Context(), s, p) })
	}

	full := sample(root, func(*option.Option) bool { return true })
	config := sample(root, func(row *option.Option) bool { return row.Spec.Role != option.Output && !row.Spec.WriteOnly })
	least := sample(root, func(row *option.Option) bool { return row.Spec.Required })
	configs := []option.Value{least, config, sample(root, func(row *option.Option) bool { return row.Spec.Role != option.Output })}
	for _, name := range config.Names() {
		configs = append(configs, least.With(option.Unknown(), name))
	}
	for _, c := range configs {
		handler.state = c
		same("validate", func(s tfprotov6.ProviderServer) areatest.Reply { return it.ValidateOn(s, c) })
		plan("plan to create", c)
	}

	handler.state = full
	created := apply("create", plan("plan to create", config))
	if want := it.Type.WithoutWriteOnly(full); !created.State.Equal(want) || created.Identity.IsNull() || len(created.Diags) != len(handler.paths) {
		t.Fatalf("the creation lost something:\n%s", created)
	}
	it.State, it.Identity, it.Private = created.State, created.Identity, created.Private
	saved := string(areatest.Must(json.Marshal(asJSON(root, it.State))))
	if upgraded := same("upgrade", func(s tfprotov6.ProviderServer) areatest.Reply { return it.UpgradeOn(s, it.Type.Version(), saved) }); !upgraded.State.Equal(it.State) {
		t.Fatalf("the state %s was read as\n%s", saved, upgraded)
	}

	renamed := sample(option.Object("", definition.Identity.Rows...), func(*option.Option) bool { return true })
	for _, name := range least.Names() {
		renamed = renamed.With(least.Get(name), name)
	}
	for _, failure := range []error{nil, errors.New("no luck"), contract.Problem{Path: handler.paths[1], Summary: "refused"}} {
		for _, handler.state = range []option.Value{full, renamed} {
			handler.err = nil
			update, destroy := plan("plan to update", config), plan("plan to destroy", option.Null())
			handler.err = failure
			plan("plan to update", least)
			same("read", it.ReadOn)
			apply("update", update)
			apply("destroy", destroy)
		}
	}
	handler.state, handler.err = option.Null(), nil
	same("read of what is gone", it.ReadOn)
	it.State, it.Identity, it.Private, handler.err = option.Null(), option.Null(), nil, errors.New("no luck")
	for _, handler.state = range []option.Value{option.Null(), full} {
		apply("create that fails", areatest.Plan{Config: config, Reply: areatest.Reply{State: created.State}})
	}
}

// asJSON returns a value as the CLI saves it in state.
func asJSON(row *option.Option, v option.Value) json.RawMessage {
	var items []json.RawMessage
	fields := map[string]json.RawMessage{}
	for _, item := range v.Items() {
		items = append(items, asJSON(row.Spec.Elem, item))
	}
	for _, name := range v.Names() {
		fields[name] = asJSON(cmp.Or(row.Spec.Elem, option.Rows(row.Spec.Rows).Find(name)), v.Get(name))
	}
	switch {
	case v.IsNull():
		return json.RawMessage("null")
	case row.Type >= option.TypeMap:
		return areatest.Must(json.Marshal(fields))
	case row.Type >= option.TypeList:
		return areatest.Must(json.Marshal(items))
	}
	return json.RawMessage(row.Literal(v))
}
