package object

import (
	"terraform.local/pve/proxmox/internal/contract"
	"terraform.local/pve/proxmox/internal/option"
)

type (
	// Handler serves a type of object.
	Handler = contract.Handler[private]
	// Request is a call to a Handler.
	Request = request
)

// Extend is Resources for a type that does more than rows and a store can say. wrap gets the usual handler, to embed it.
// own are rows of the schema that only the wrapper handles.
func Extend(r *Resource, wrap func(Handler) Handler, own ...*option.Option) *contract.Resource {
	definition := Resources(r)[0].Definition
	definition.Rows = append(r.allRows(), own...)
	return contract.NewResource(definition, wrap(handler{r}))
}
