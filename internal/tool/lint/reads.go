package lint

import (
	"github.com/hashicorp/hcl/v2/hclsyntax"

	"terraform.local/pve/proxmox/internal/tool/tfconfig"
	"terraform.local/pve/proxmox/internal/tool/tfschema"
)

// traceReads traces the rest of the configuration, to learn which fields it reads and which objects escape.
// A variable's validation is left out: a name that is only validated still has no effect.
func (t *tracer) traceReads(modules []*tfconfig.Module) {
	for _, module := range modules {
		followed := map[*hclsyntax.Block]bool{}
		for _, call := range module.Calls {
			followed[call.Block] = call.Child != nil
		}
		for _, block := range module.Blocks("resource", "data", "ephemeral", "action", "module", "provider", "locals", "output", "check", "import") {
			escapes := !followed[block] && block.Type != "locals" && (block.Type != "output" || module == t.root)
			t.traceBody(block.Body, shapeOf(module, block), escapes, t.inside(module, block))
		}
	}
}

func (t *tracer) traceBody(body *hclsyntax.Body, shape *tfschema.Shape, escapes bool, in *env) {
	for _, attribute := range tfconfig.Attributes(body) {
		values := t.trace(attribute.Expr, in)
		if name := attribute.Name; escapes && name != "for_each" && name != "depends_on" && !shape.Find(name).HasObjects() {
			t.escape(values)
		}
	}
	for _, block := range body.Blocks {
		name, content, inside := t.open(block, in)
		t.traceBody(content, shape.Find(name), escapes, inside)
	}
}

// open returns the type, the body and the env of a nested block, which may be dynamic.
func (t *tracer) open(block *hclsyntax.Block, in *env) (string, *hclsyntax.Body, *env) {
	iterator, over, content, isDynamic := tfconfig.Dynamic(block)
	if !isDynamic {
		return block.Type, block.Body, in
	}
	t.trace(over, in)
	return block.Labels[0], content.Body, in.with(iterator, t.iterator(over, in))
}
