package rows

import (
	"github.com/hashicorp/terraform-plugin-framework/attr"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"terraform.local/pve/proxmox/internal/option"
)

// SchemaVersion is where every resource starts. It is above the versions of
// other Proxmox providers, so that the CLI hands their states to our upgraders.
const SchemaVersion = 100

// Describe returns a row's description in the documentation.
type Describe func(row *option.Option) string

// Schema returns the schema of a resource with the rows.
//
// A stored value is optional and computed. An input is only optional, unless it
// has a default. Groups, and lists and maps of objects, are never computed.
// Defaults and unknowns are the business of the resource's ModifyPlan.
func Schema(doc string, table option.Rows, describe Describe) schema.Schema {
	s := schema.Schema{Version: SchemaVersion, MarkdownDescription: doc}
	s.Attributes, s.Blocks = members(table, describe, option.Stored, false)
	return s
}

// members converts the rows of one object. The CLI demands a required attribute
// even where its block is absent, so in a block Validate does that instead.
func members(table option.Rows, describe Describe, parent option.Role, inBlock bool) (map[string]schema.Attribute, map[string]schema.Block) {
	attributes, blocks := map[string]schema.Attribute{}, map[string]schema.Block{}
	for _, row := range table {
		role := max(parent, row.Spec.Role)
		if row.Kind == option.KindBlock {
			block := schema.SingleNestedBlock{MarkdownDescription: describe(row)}
			block.Attributes, block.Blocks = members(row.Fields(), describe, role, true)
			blocks[row.Name] = block
			continue
		}
		if row.IsRepeated() {
			blocks[row.Name] = repeatedBlock(row, describe, role)
			continue
		}
		attributes[row.Name] = attribute(row, describe, role, inBlock)
	}
	return attributes, blocks
}

func repeatedBlock(row *option.Option, describe Describe, role option.Role) schema.Block {
	var object schema.NestedBlockObject
	object.Attributes, object.Blocks = members(row.Fields(), describe, role, false)
	if row.Kind == option.KindSet {
		return schema.SetNestedBlock{NestedObject: object, MarkdownDescription: describe(row)}
	}
	return schema.ListNestedBlock{NestedObject: object, MarkdownDescription: describe(row)}
}

func attribute(row *option.Option, describe Describe, role option.Role, inBlock bool) schema.Attribute {
	spec, doc := row.Spec, describe(row)
	required := spec.Required && !inBlock
	optional := !required && role != option.Output
	computed := role == option.Output || !spec.Required && row.Fields() == nil &&
		(role == option.Stored || spec.Default.IsSet())
	nested, _ := members(row.Fields(), describe, role, false)
	object := schema.NestedAttributeObject{Attributes: nested}

	switch hasRows := row.Fields() != nil; {
	case row.Kind == option.KindObject:
		return schema.SingleNestedAttribute{Attributes: nested, MarkdownDescription: doc, Required: required, Optional: optional, Computed: computed, Sensitive: spec.Sensitive}
	case row.Kind == option.KindMap && hasRows:
		return schema.MapNestedAttribute{NestedObject: object, MarkdownDescription: doc, Required: required, Optional: optional, Computed: computed}
	case row.Kind == option.KindList && hasRows:
		return schema.ListNestedAttribute{NestedObject: object, MarkdownDescription: doc, Required: required, Optional: optional, Computed: computed}
	case row.Kind == option.KindSet && hasRows:
		return schema.SetNestedAttribute{NestedObject: object, MarkdownDescription: doc, Required: required, Optional: optional, Computed: computed}
	case row.Kind == option.KindMap:
		return schema.MapAttribute{ElementType: Type(spec.Elem), MarkdownDescription: doc, Required: required, Optional: optional, Computed: computed, Sensitive: spec.Sensitive}
	case row.Kind == option.KindList:
		return schema.ListAttribute{ElementType: Type(spec.Elem), MarkdownDescription: doc, Required: required, Optional: optional, Computed: computed, Sensitive: spec.Sensitive}
	case row.Kind == option.KindSet:
		return schema.SetAttribute{ElementType: Type(spec.Elem), MarkdownDescription: doc, Required: required, Optional: optional, Computed: computed, Sensitive: spec.Sensitive}
	case row.Kind == option.KindInt:
		return schema.Int64Attribute{MarkdownDescription: doc, Required: required, Optional: optional, Computed: computed, Sensitive: spec.Sensitive}
	case row.Kind == option.KindFloat:
		return schema.NumberAttribute{MarkdownDescription: doc, Required: required, Optional: optional, Computed: computed, Sensitive: spec.Sensitive}
	case row.Kind == option.KindBool:
		return schema.BoolAttribute{MarkdownDescription: doc, Required: required, Optional: optional, Computed: computed, Sensitive: spec.Sensitive}
	}
	return schema.StringAttribute{MarkdownDescription: doc, Required: required, Optional: optional, Computed: computed, Sensitive: spec.Sensitive, WriteOnly: spec.WriteOnly}
}

// Type returns the framework's type of a row.
func Type(row *option.Option) attr.Type {
	switch row.Kind {
	case option.KindInt:
		return types.Int64Type
	case option.KindFloat:
		return types.NumberType
	case option.KindBool:
		return types.BoolType
	case option.KindList:
		return types.ListType{ElemType: Type(row.Spec.Elem)}
	case option.KindSet:
		return types.SetType{ElemType: Type(row.Spec.Elem)}
	case option.KindMap:
		return types.MapType{ElemType: Type(row.Spec.Elem)}
	case option.KindObject, option.KindBlock:
		fields := make(map[string]attr.Type, len(row.Spec.Rows))
		for _, field := range row.Spec.Rows {
			fields[field.Name] = Type(field)
		}
		return types.ObjectType{AttrTypes: fields}
	default:
		return types.StringType
	}
}
