package rows

import (
	"slices"

	"github.com/hashicorp/terraform-plugin-framework/datasource/schema"

	"terraform.local/pve/proxmox/internal/option"
)

// DataSourceSchema returns the schema of a data source. The arguments can be
// written, and are reported if they are not; everything in reported is read-only.
func DataSourceSchema(doc string, arguments, reported option.Rows) schema.Schema {
	attributes := reportedAttributes(reported)
	for _, row := range arguments {
		required := row.Spec.Required
		attributes[row.Name] = dataAttribute(row, required, !required, !required && row.Spec.Role == option.Stored)
	}
	return schema.Schema{MarkdownDescription: doc, Attributes: attributes}
}

// Reported returns the rows without their inputs, at any depth: what can be read from PVE.
func Reported(table option.Rows) option.Rows {
	var reported option.Rows
	for _, row := range table {
		if row.Spec.Role == option.Input {
			continue
		}
		kept := *row
		if row.Spec.Elem != nil {
			elem := *row.Spec.Elem
			elem.Spec.Rows = Reported(elem.Spec.Rows)
			kept.Spec.Elem = &elem
		}
		kept.Spec.Rows = Reported(row.Spec.Rows)
		reported = append(reported, &kept)
	}
	return slices.Clip(reported)
}

func reportedAttributes(table option.Rows) map[string]schema.Attribute {
	attributes := make(map[string]schema.Attribute, len(table))
	for _, row := range table {
		attributes[row.Name] = dataAttribute(row, false, false, true)
	}
	return attributes
}

func dataAttribute(row *option.Option, required, optional, computed bool) schema.Attribute {
	doc := row.Spec.Doc
	object := schema.NestedAttributeObject{Attributes: reportedAttributes(row.Fields())}
	switch hasRows := row.Fields() != nil; {
	case row.Kind >= option.KindObject:
		return schema.SingleNestedAttribute{Attributes: object.Attributes, MarkdownDescription: doc, Computed: true}
	case row.Kind == option.KindMap && hasRows:
		return schema.MapNestedAttribute{NestedObject: object, MarkdownDescription: doc, Computed: true}
	case row.Kind == option.KindList && hasRows:
		return schema.ListNestedAttribute{NestedObject: object, MarkdownDescription: doc, Computed: true}
	case row.Kind == option.KindSet && hasRows:
		return schema.SetNestedAttribute{NestedObject: object, MarkdownDescription: doc, Computed: true}
	case row.Kind == option.KindMap:
		return schema.MapAttribute{ElementType: Type(row.Spec.Elem), MarkdownDescription: doc, Required: required, Optional: optional, Computed: computed}
	case row.Kind == option.KindList:
		return schema.ListAttribute{ElementType: Type(row.Spec.Elem), MarkdownDescription: doc, Required: required, Optional: optional, Computed: computed}
	case row.Kind == option.KindSet:
		return schema.SetAttribute{ElementType: Type(row.Spec.Elem), MarkdownDescription: doc, Required: required, Optional: optional, Computed: computed}
	case row.Kind == option.KindInt:
		return schema.Int64Attribute{MarkdownDescription: doc, Required: required, Optional: optional, Computed: computed}
	case row.Kind == option.KindFloat:
		return schema.NumberAttribute{MarkdownDescription: doc, Required: required, Optional: optional, Computed: computed}
	case row.Kind == option.KindBool:
		return schema.BoolAttribute{MarkdownDescription: doc, Required: required, Optional: optional, Computed: computed}
	}
	return schema.StringAttribute{MarkdownDescription: doc, Required: required, Optional: optional, Computed: computed, Sensitive: row.Spec.Sensitive}
}
