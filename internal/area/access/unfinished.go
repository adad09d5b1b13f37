package access

import (
	"errors"
	"sync"

	"terraform.local/pve/proxmox/internal/contract"
	"terraform.local/pve/proxmox/internal/engine/object"
	"terraform.local/pve/proxmox/internal/pve"
)

// unfinished notes, by id, a user or token that this configuration has made, and whose creation has not ended well.
// Unlike any other that is replaced, it is known to have the configured password and nobody else's ACL entries.
const unfinished contract.Note[bool] = "unfinished"

// created has the ids of those that the run has made.
type created struct{ sync.Map }

func createdBy(c *object.Cluster) *created {
	return contract.Shared(c.Session, func() *created { return &created{} })
}

func isUnfinished(c *object.Cluster, id string) bool {
	_, found := unfinished.Get(c.Session, id)
	return found
}

// createNoted runs a creation that is unfinished until finish is called.
func createNoted(c *object.Cluster, id string, create func() error) error {
	unfinished.Put(c.Session, id, true)
	err := create()
	if err == nil {
		createdBy(c).Store(id, true)
	} else if errors.Is(err, pve.ErrAlreadyExists) {
		unfinished.Drop(c.Session, id)
	}
	return err
}

// finish is called when an object has been read, which is the last part of its creation.
func finish(c *object.Cluster, id string) {
	if _, made := createdBy(c).LoadAndDelete(id); made {
		c.Session.AtClose(func() { unfinished.Drop(c.Session, id) })
	}
}
