package provider

import (
	"context"

	"github.com/hashicorp/terraform-plugin-go/tfprotov6"

	"terraform.local/pve/proxmox/internal/contract"
)

// This file keeps the CLI from printing what is not true.

// GetProviderSchema implements the protocol. OpenTofu shows a write-only attribute as changed in every update of
// its block, even if nobody has written it. So one that no resource of its type sets passes for a plain one.
// No secret can leak by that: if it were set after all, the CLI would refuse the plan, which has it null.
func (s *Server) GetProviderSchema(ctx context.Context, req *tfprotov6.GetProviderSchemaRequest) (*tfprotov6.GetProviderSchemaResponse, error) {
	resp, err := s.FrameworkServer.GetProviderSchema(ctx, req)
	if err != nil || s.provider.Omits == nil {
		return resp, err
	}
	for typeName, schema := range resp.ResourceSchemas {
		s.hideUnusedWriteOnly(typeName, schema.Block)
	}
	return resp, nil
}

func (s *Server) hideUnusedWriteOnly(typeName string, block *tfprotov6.SchemaBlock) {
	for _, attribute := range block.Attributes {
		attribute.WriteOnly = attribute.WriteOnly && !s.provider.Omits(typeName, attribute.Name)
	}
	for _, nested := range block.BlockTypes {
		s.hideUnusedWriteOnly(typeName, nested.Block)
	}
}

// withoutRepeats drops the warnings of the second plan, which the CLI makes during an apply and prints after it.
func (s *Server) withoutRepeats(reply contract.Reply) contract.Problems {
	if reply.Unrefreshed && !reply.Problems.HasError() && s.provider.Refreshes != nil && s.provider.Refreshes() {
		return nil
	}
	return reply.Problems
}
