package provider

import (
	"context"

	"github.com/hashicorp/terraform-plugin-framework/attr"
	"github.com/hashicorp/terraform-plugin-framework/resource/identityschema"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema"
	"github.com/hashicorp/terraform-plugin-framework/types"
	"github.com/hashicorp/terraform-plugin-go/tftypes"

	"terraform.local/pve/proxmox/internal/option"
)

// scope is what the rows of an object inherit from the rows around them.
type scope struct {
	// describe is nil for a row's own description.
	describe  func(*option.Option) string
	role      option.Role
	writeOnly bool
	// inBlock holds in a single block. The CLI would demand a required attribute even where that block is absent, so Validate does it instead.
	inBlock bool
	// neverComputed is for an action, which has no result.
	neverComputed bool
}

func (s scope) enter(row *option.Option) scope {
	s.role, s.writeOnly, s.inBlock = max(s.role, row.Spec.Role), s.writeOnly || row.Spec.WriteOnly, row.Type == option.TypeBlock
	return s
}

func (s scope) doc(row *option.Option) string {
	switch {
	case s.role == option.Output: // Defaults and limits mean nothing for what is only reported.
		return row.Spec.Doc
	case s.describe == nil:
		return row.Describe()
	}
	return s.describe(row)
}

// members converts rows to attributes and blocks. The framework has a package of schema types for each kind
// of block, but the interfaces A and B of them all are the same. So the types of a resource serve for all.
func members[A schema.Attribute, B schema.Block](rows option.Rows, parent scope) (map[string]A, map[string]B) {
	attributes, blocks := map[string]A{}, map[string]B{}
	for _, row := range rows {
		s := parent.enter(row)
		if (row.Type == option.TypeBlock || row.IsRepeated()) && s.role != option.Output {
			blocks[row.Name] = block(row, s).(B)
		} else {
			attributes[row.Name] = attribute(row, s, parent.inBlock).(A)
		}
	}
	return attributes, blocks
}

func block(row *option.Option, s scope) schema.Block {
	var object schema.NestedBlockObject
	object.Attributes, object.Blocks = members[schema.Attribute, schema.Block](row.Fields(), s)
	switch row.Type {
	case option.TypeSet:
		return schema.SetNestedBlock{NestedObject: object, MarkdownDescription: s.doc(row)}
	case option.TypeList:
		return schema.ListNestedBlock{NestedObject: object, MarkdownDescription: s.doc(row)}
	default:
		return schema.SingleNestedBlock{Attributes: object.Attributes, Blocks: object.Blocks, MarkdownDescription: s.doc(row)}
	}
}

// attribute makes a stored value optional and computed, and an input only optional, unless it has a default.
// An attribute that holds objects is never computed, unless it is an output. Defaults and unknowns are the plan's business.
func attribute(row *option.Option, s scope, inBlock bool) schema.Attribute {
	hasRows, isOutput := row.Fields() != nil, s.role == option.Output
	required := row.Spec.Required && !inBlock && !isOutput
	doc, optional, sensitive, writeOnly := s.doc(row), !required && !isOutput, row.Spec.Sensitive || row.Spec.Elem != nil && row.Spec.Elem.Spec.Sensitive, s.writeOnly
	computed := isOutput || !row.Spec.Required && !hasRows && !writeOnly && !s.neverComputed && (s.role == option.Stored || row.Spec.Default.IsSet())
	var object schema.NestedAttributeObject
	object.Attributes, _ = members[schema.Attribute, schema.Block](row.Fields(), s)

	switch typ := row.Type; {
	case typ >= option.TypeObject:
		return schema.SingleNestedAttribute{Attributes: object.Attributes, MarkdownDescription: doc, Required: required, Optional: optional, Computed: computed, Sensitive: sensitive, WriteOnly: writeOnly}
	case typ == option.TypeMap && hasRows:
		return schema.MapNestedAttribute{NestedObject: object, MarkdownDescription: doc, Required: required, Optional: optional, Computed: computed, Sensitive: sensitive, WriteOnly: writeOnly}
	case typ == option.TypeList && hasRows:
		return schema.ListNestedAttribute{NestedObject: object, MarkdownDescription: doc, Required: required, Optional: optional, Computed: computed, Sensitive: sensitive, WriteOnly: writeOnly}
	case typ == option.TypeSet && hasRows: // Terraform has no write-only sets, so a test refuses such a row.
		return schema.SetNestedAttribute{NestedObject: object, MarkdownDescription: doc, Required: required, Optional: optional, Computed: computed, Sensitive: sensitive}
	case typ == option.TypeSet:
		return schema.SetAttribute{ElementType: frameworkType(row.Spec.Elem), MarkdownDescription: doc, Required: required, Optional: optional, Computed: computed, Sensitive: sensitive}
	case typ == option.TypeMap:
		return schema.MapAttribute{ElementType: frameworkType(row.Spec.Elem), MarkdownDescription: doc, Required: required, Optional: optional, Computed: computed, Sensitive: sensitive, WriteOnly: writeOnly}
	case typ == option.TypeList:
		return schema.ListAttribute{ElementType: frameworkType(row.Spec.Elem), MarkdownDescription: doc, Required: required, Optional: optional, Computed: computed, Sensitive: sensitive, WriteOnly: writeOnly}
	case typ == option.TypeInt:
		return schema.Int64Attribute{MarkdownDescription: doc, Required: required, Optional: optional, Computed: computed, Sensitive: sensitive, WriteOnly: writeOnly}
	case typ == option.TypeFloat:
		return schema.NumberAttribute{MarkdownDescription: doc, Required: required, Optional: optional, Computed: computed, Sensitive: sensitive, WriteOnly: writeOnly}
	case typ == option.TypeBool:
		return schema.BoolAttribute{MarkdownDescription: doc, Required: required, Optional: optional, Computed: computed, Sensitive: sensitive, WriteOnly: writeOnly}
	}
	return schema.StringAttribute{MarkdownDescription: doc, Required: required, Optional: optional, Computed: computed, Sensitive: sensitive, WriteOnly: writeOnly}
}

// identitySchema converts the rows of an identity, which are strings and whole numbers.
func identitySchema(rows option.Rows) identityschema.Schema {
	attributes := map[string]identityschema.Attribute{}
	for _, row := range rows {
		doc, required := row.Spec.Doc, row.Spec.Required
		attributes[row.Name] = identityschema.StringAttribute{Description: doc, RequiredForImport: required, OptionalForImport: !required}
		if row.Type == option.TypeInt {
			attributes[row.Name] = identityschema.Int64Attribute{Description: doc, RequiredForImport: required, OptionalForImport: !required}
		}
	}
	return identityschema.Schema{Attributes: attributes}
}

func frameworkType(row *option.Option) attr.Type {
	switch row.Type {
	case option.TypeInt:
		return types.Int64Type
	case option.TypeFloat:
		return types.NumberType
	case option.TypeBool:
		return types.BoolType
	case option.TypeList:
		return types.ListType{ElemType: frameworkType(row.Spec.Elem)}
	case option.TypeSet:
		return types.SetType{ElemType: frameworkType(row.Spec.Elem)}
	case option.TypeMap:
		return types.MapType{ElemType: frameworkType(row.Spec.Elem)}
	case option.TypeObject, option.TypeBlock:
		fields := make(map[string]attr.Type, len(row.Spec.Rows))
		for _, field := range row.Spec.Rows {
			fields[field.Name] = frameworkType(field)
		}
		return types.ObjectType{AttrTypes: fields}
	default:
		return types.StringType
	}
}

// ValueType returns the type of a block with the rows.
func ValueType(rows option.Rows) tftypes.Type {
	return frameworkType(option.Object("", rows...)).TerraformType(context.Background())
}
