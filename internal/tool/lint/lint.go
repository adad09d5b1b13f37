// Package lint finds mistakes in a configuration that the CLI lets through. Above
// all, the CLI silently drops a misspelled name inside a map such as disks.
package lint

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"

	"terraform.local/pve/proxmox/internal/tool/tfconfig"
	"terraform.local/pve/proxmox/internal/tool/tfschema"
)

// Finding is one mistake.
type Finding struct {
	At   hcl.Range
	Text string
}

func (f Finding) String() string {
	return fmt.Sprintf("%s:%d:%d: %s", f.At.Filename, f.At.Start.Line, f.At.Start.Column, f.Text)
}

// Report is the outcome of a check.
type Report struct {
	Findings []Finding
	Checked  int
	// Skipped holds the files that are not read.
	Skipped []string
}

// Check looks at the root modules in the directories and their local modules.
func Check(dirs ...string) (*Report, error) {
	modules, err := tfconfig.Load(dirs...)
	if err != nil {
		return nil, err
	}
	c := &checker{tracer: newTracer(modules), found: map[hcl.Range]string{}}
	report := &Report{}
	for _, module := range modules {
		report.Skipped = append(report.Skipped, module.JSONFiles...)
		for _, block := range module.Blocks("resource", "data", "ephemeral") {
			name, _ := tfconfig.ProviderOf(block)
			shape, source := tfschema.Of(block.Type, block.Labels[0]), module.SourceOf(name)
			if shape != nil && (source == tfschema.Address || source == "") {
				report.Checked++
				c.body(block.Body, shape, strings.Join(block.Labels, "."), &env{module: module, block: block})
			}
		}
	}
	for at, text := range c.found {
		report.Findings = append(report.Findings, Finding{at, text})
	}
	slices.SortFunc(report.Findings, func(a, b Finding) int {
		return cmp.Or(strings.Compare(a.At.Filename, b.At.Filename), a.At.Start.Byte-b.At.Start.Byte)
	})
	return report, nil
}

type checker struct {
	*tracer
	found map[hcl.Range]string
}

func (c *checker) report(at hcl.Range, format string, args ...any) {
	if c.found[at] == "" {
		c.found[at] = fmt.Sprintf(format, args...)
	}
}

// body checks the nested attributes in a block. The CLI checks the block's own names.
func (c *checker) body(body *hclsyntax.Body, shape *tfschema.Shape, path string, in *env) {
	for _, attribute := range tfconfig.Attributes(body) {
		if field := shape.Find(attribute.Name); field != nil {
			c.attribute(c.trace(attribute.Expr, in), field, path+"."+attribute.Name)
		}
	}
	for _, block := range body.Blocks {
		name, inner := block.Type, in
		if iterator, forEach, content, ok := tfconfig.Dynamic(block); ok {
			name, block, inner = block.Labels[0], content, in.with(iterator, iteration(c.elements(c.trace(forEach, in))))
		}
		if field := shape.Find(name); field != nil {
			c.body(block.Body, field, path+"."+name, inner)
		}
	}
}

func (c *checker) attribute(candidates []*value, shape *tfschema.Shape, path string) {
	switch shape.Form {
	case tfschema.Object:
		c.objects(candidates, shape, path)
	case tfschema.Map, tfschema.List:
		for _, collection := range candidates {
			for _, element := range collection.fields {
				c.objects(element.value(), shape, path+"."+element.name)
			}
			if collection.element != nil {
				c.objects(collection.element(), shape, path+"[*]")
			}
		}
	}
}

func (c *checker) objects(candidates []*value, shape *tfschema.Shape, path string) {
	for _, object := range candidates {
		for _, field := range object.fields {
			switch known := shape.Find(field.name); {
			case known == nil && c.isReadElsewhere(field):
			case known == nil:
				c.report(field.at, "%s has no %q, and the CLI drops it silently. %s", path, field.name, suggestion(field.name, writable(shape)))
			default:
				c.attribute(field.value(), known, path+"."+field.name)
			}
		}
	}
}

// writable returns the names that can be set in an object, with those one level down as "limits.read_mbps".
func writable(shape *tfschema.Shape) (names []string) {
	for _, name := range slices.Sorted(maps.Keys(shape.Fields)) {
		if field := shape.Fields[name]; !field.ReadOnly {
			names = append(names, name)
			for _, nested := range writable(field) {
				names = append(names, name+"."+nested)
			}
		}
	}
	return names
}
