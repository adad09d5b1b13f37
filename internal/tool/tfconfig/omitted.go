package tfconfig

import (
	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
)

// Omissions returns a test of whether no resource of a type has a name anywhere in it.
// It holds only in a run of OpenTofu that prints a plan, and only if all modules can be read.
func (c Command) Omissions(dir, dataDir string) func(typeName, name string) bool {
	never := func(string, string) bool { return false }
	if c.Terraform || !c.PrintsPlan {
		return never
	}
	modules, err := c.Load(dir, dataDir)
	if err != nil {
		return never
	}
	written := map[[2]string]bool{}
	for _, module := range modules {
		for _, call := range module.Calls {
			if call.Child == nil {
				return never
			}
		}
		for _, block := range module.Blocks("resource") {
			_ = hclsyntax.VisitAll(block.Body, func(node hclsyntax.Node) hcl.Diagnostics {
				switch node := node.(type) {
				case *hclsyntax.Attribute:
					written[[2]string{block.Labels[0], node.Name}] = true
				case *hclsyntax.ObjectConsExpr: // In JSON, a block is an object.
					for _, item := range node.Items {
						written[[2]string{block.Labels[0], Literal(item.KeyExpr)}] = true
					}
				}
				return nil
			})
		}
	}
	return func(typeName, name string) bool { return !written[[2]string{typeName, name}] }
}
