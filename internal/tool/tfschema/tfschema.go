// Package tfschema gives the tools the provider's address, version and schema, as the CLI sees it.
package tfschema

import (
	"context"
	"sync"

	"github.com/hashicorp/terraform-plugin-go/tfprotov6"

	"terraform.local/pve/proxmox/internal/provider"
)

// Form is how something is written.
type Form uint8

// The forms. Object, Map and List are attributes whose objects have Fields; Blocks may be repeated.
const (
	Value Form = iota
	Object
	Map
	List
	Block
	Blocks
)

// Shape describes an attribute, a block or a whole resource.
type Shape struct {
	Form     Form
	Fields   map[string]*Shape
	ReadOnly bool
	// Unreported is set for an attribute that has only the value which a configuration gives it.
	Unreported bool
}

// Find returns the shape at the path of names below this one, or nil.
func (s *Shape) Find(path ...string) *Shape {
	for _, name := range path {
		if s == nil {
			return nil
		}
		s = s.Fields[name]
	}
	return s
}

// IsBlock reports whether the shape is that of a block, and not of an attribute.
func (s *Shape) IsBlock() bool { return s.Form == Block || s.Form == Blocks }

// HasObjects reports whether the shape is that of an attribute that holds objects, or of a block with one. It may be nil.
func (s *Shape) HasObjects() bool {
	if s == nil || !s.IsBlock() {
		return s != nil && s.Form != Value
	}
	for _, field := range s.Fields {
		if field.HasObjects() {
			return true
		}
	}
	return false
}

// Of returns the shape of a top-level block, such as ("resource", "proxmox_vm") or ("provider", "proxmox"), or nil.
func Of(blockType, name string) *Shape {
	if shapes, found := resources()[name]; found && blockType == "resource" {
		return shapes().Find(blockType, name)
	}
	return all().Find(blockType, name)
}

var all = sync.OnceValue(func() *Shape { return served(provider.Options{Areas: provider.Areas()}) })

// resources makes the shapes of one area at a time, because every plan asks for those of a few.
var resources = sync.OnceValue(func() map[string]func() *Shape {
	byName := map[string]func() *Shape{}
	for i, area := range provider.Areas() {
		shapes := sync.OnceValue(func() *Shape { return served(provider.Options{Areas: provider.Areas()[i : i+1]}) })
		for _, r := range area.Resources {
			byName[r.TypeName()] = shapes
		}
	}
	return byName
})

func served(options provider.Options) *Shape {
	// The schema is static and a test pins it, so the call cannot fail.
	schemas, _ := provider.NewServer(options).GetProviderSchema(context.Background(), &tfprotov6.GetProviderSchemaRequest{})
	group := func(byName map[string]*tfprotov6.Schema) *Shape {
		shape := &Shape{Fields: map[string]*Shape{}}
		for name, schema := range byName {
			shape.Fields[name] = ofBlock(schema.Block)
		}
		return shape
	}
	return &Shape{Fields: map[string]*Shape{
		"provider":  group(map[string]*tfprotov6.Schema{"proxmox": schemas.Provider}),
		"resource":  group(schemas.ResourceSchemas),
		"data":      group(schemas.DataSourceSchemas),
		"ephemeral": group(schemas.EphemeralResourceSchemas),
	}}
}

func ofBlock(block *tfprotov6.SchemaBlock) *Shape {
	shape := &Shape{Form: Block, Fields: ofAttributes(block.Attributes)}
	for _, nested := range block.BlockTypes {
		shape.Fields[nested.TypeName] = ofBlock(nested.Block)
		if nested.Nesting != tfprotov6.SchemaNestedBlockNestingModeSingle {
			shape.Fields[nested.TypeName].Form = Blocks
		}
	}
	return shape
}

var forms = map[tfprotov6.SchemaObjectNestingMode]Form{
	tfprotov6.SchemaObjectNestingModeSingle: Object,
	tfprotov6.SchemaObjectNestingModeMap:    Map,
	tfprotov6.SchemaObjectNestingModeList:   List,
	tfprotov6.SchemaObjectNestingModeSet:    List,
}

func ofAttributes(attributes []*tfprotov6.SchemaAttribute) map[string]*Shape {
	fields := map[string]*Shape{}
	for _, attribute := range attributes {
		shape := &Shape{ReadOnly: !attribute.Optional && !attribute.Required, Unreported: attribute.Optional && !attribute.Computed}
		if nested := attribute.NestedType; nested != nil {
			shape.Form, shape.Fields = forms[nested.Nesting], ofAttributes(nested.Attributes)
		}
		fields[attribute.Name] = shape
	}
	return fields
}
