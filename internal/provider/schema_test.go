package provider_test

import (
	"cmp"
	"slices"
	"testing"

	"github.com/hashicorp/terraform-plugin-go/tfprotov6"

	"terraform.local/pve/proxmox/internal/area/areatest"
	"terraform.local/pve/proxmox/internal/contract"
	"terraform.local/pve/proxmox/internal/option"
	"terraform.local/pve/proxmox/internal/provider"
)

// lostFlags lists the rows that are sensitive or write-only, where the schema that the CLI gets is not.
func lostFlags(path string, rows option.Rows, attributes []*tfprotov6.SchemaAttribute, blocks []*tfprotov6.SchemaNestedBlock) (lost []string) {
	for _, row := range rows {
		at, attribute := path+"."+row.Name, &tfprotov6.SchemaAttribute{}
		if i := slices.IndexFunc(attributes, func(a *tfprotov6.SchemaAttribute) bool { return a.Name == row.Name }); i >= 0 {
			attribute = attributes[i]
		}
		element := cmp.Or(row.Spec.Elem, row)
		if (row.Spec.Sensitive || element.Spec.Sensitive) && !attribute.Sensitive || (row.Spec.WriteOnly || element.Spec.WriteOnly) && !attribute.WriteOnly {
			lost = append(lost, at)
		}
		if attribute.NestedType != nil {
			lost = append(lost, lostFlags(at, row.Fields(), attribute.NestedType.Attributes, nil)...)
		} else if i := slices.IndexFunc(blocks, func(b *tfprotov6.SchemaNestedBlock) bool { return b.TypeName == row.Name }); i >= 0 {
			lost = append(lost, lostFlags(at, row.Fields(), blocks[i].Block.Attributes, blocks[i].Block.BlockTypes)...)
		}
	}
	return lost
}

func lostFlagsOf(t *testing.T, areas ...contract.Area) (lost []string) {
	schemas := areatest.Must(provider.NewServer(provider.Options{Areas: areas}).GetProviderSchema(t.Context(), &tfprotov6.GetProviderSchemaRequest{}))
	if len(schemas.Diagnostics) > 0 {
		t.Fatal(areatest.Render(schemas.Diagnostics))
	}
	check := func(declared contract.Schema, served *tfprotov6.Schema) {
		lost = append(lost, lostFlags(declared.Name, declared.Rows, served.Block.Attributes, served.Block.BlockTypes)...)
	}
	for _, area := range areas {
		for _, r := range area.Resources {
			check(r.Schema, schemas.ResourceSchemas[r.TypeName()])
		}
		for _, d := range area.DataSources {
			check(d.Schema, schemas.DataSourceSchemas[d.TypeName()])
		}
		for _, e := range area.Ephemerals {
			check(e.Schema, schemas.EphemeralResourceSchemas[e.TypeName()])
		}
		for _, a := range area.Actions {
			check(a.Schema, schemas.ActionSchemas[a.TypeName()].Schema)
		}
	}
	return lost
}

func TestEverySecretIsHiddenInTheSchema(t *testing.T) {
	if lost := lostFlagsOf(t, provider.Areas()...); lost != nil {
		t.Errorf("Terraform would show or store %v. A block can be neither sensitive nor write-only, and a set not write-only: mark the attributes of a block, and use a list.", lost)
	}
}

// A pattern is compiled when it is first used, and panics then if it is malformed.
func TestEveryCheckCanRun(t *testing.T) {
	refusals := 0
	var try func(option.Rows)
	try = func(rows option.Rows) {
		for _, row := range rows {
			for _, check := range row.Spec.Checks {
				if check(option.Of("\x01")) != nil {
					refusals++
				}
			}
			if try(row.Spec.Rows); row.Spec.Elem != nil {
				try(option.Rows{row.Spec.Elem})
			}
		}
	}
	for _, schema := range schemasOf(provider.Areas()) {
		try(schema.Rows)
	}
	if refusals == 0 {
		t.Error("no check has refused a control character")
	}
}

func schemasOf(areas []contract.Area) (all []contract.Schema) {
	for _, area := range areas {
		for _, r := range area.Resources {
			all = append(all, r.Schema)
		}
		for _, d := range area.DataSources {
			all = append(all, d.Schema)
		}
		for _, e := range area.Ephemerals {
			all = append(all, e.Schema)
		}
		for _, a := range area.Actions {
			all = append(all, a.Schema)
		}
	}
	return all
}

func TestSensitiveAndWriteOnlyReachEveryTypeThatCanHaveThem(t *testing.T) {
	rows := func(mark func(*option.Option) *option.Option) (rows option.Rows) {
		object := func(name string) *option.Option { return option.Object(name, option.String("inner")) }
		for _, row := range []*option.Option{
			option.String("string"), option.Int("int"), option.Float("float"), option.Bool("bool"), object("object"),
			option.List("list", option.Int("")), option.Map("map", option.Int("")), option.Set("set", option.Int("")),
			option.List("objects", object("")), option.Map("by_name", object("")), option.Set("object_set", object("")), option.Block("block"),
		} {
			rows = append(rows, mark(row))
		}
		return rows
	}
	schema := func(name string, mark func(*option.Option) *option.Option) contract.Schema {
		return contract.Schema{Name: name, Rows: rows(mark)}
	}
	got := lostFlagsOf(t, contract.Area{
		Resources: []*contract.Resource{
			contract.NewResource(contract.Definition{Schema: schema("sensitive", (*option.Option).Sensitive)}, &echo{}),
			contract.NewResource(contract.Definition{Schema: schema("write_only", func(row *option.Option) *option.Option {
				if row.Name == "object_set" { // The framework itself refuses write-only attributes in it.
					return row
				}
				return row.WriteOnly()
			})}, &echo{}),
		},
		DataSources: []*contract.DataSource{{Schema: schema("data", func(row *option.Option) *option.Option { return row.Sensitive().Output() })}},
		Ephemerals:  []*contract.Ephemeral{{Schema: schema("ephemeral", (*option.Option).Sensitive)}},
	})
	if want := []string{"sensitive.block", "write_only.set", "write_only.block", "ephemeral.block"}; !slices.Equal(got, want) {
		t.Errorf("the flags are lost on %v, and Terraform lacks them only on %v", got, want)
	}
}
