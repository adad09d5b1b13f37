package network

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"

	"terraform.local/pve/proxmox/internal/engine/object"
	"terraform.local/pve/proxmox/internal/pve"
)

const (
	sdnPath    = "/cluster/sdn"
	lockIsHeld = "invalid lock token"
	// lockWait is short, because the SDN's lock never expires: one that was left behind would be waited for in vain.
	lockWait = 2 * time.Minute
)

var errPending = errors.New("the SDN has pending edits, which this change would put into effect too. Apply or roll them back first, under Datacenter > SDN")

func stageSDN(ctx context.Context, c *object.Cluster, write func(token pve.Params) error) error {
	return c.Stage(ctx, sdnPath, &sdnApply{c: c}, write)
}

// sdnApply is one round of SDN edits, under PVE 9's global lock where there is one.
type sdnApply struct {
	c     *object.Cluster
	token string
	// committed says that there is nothing left to drop or release.
	committed bool
}

func (a *sdnApply) Begin(ctx context.Context) error {
	nodes, err := onlineNodes(ctx, a.c)
	for i := 0; i < len(nodes) && err == nil; i++ {
		// A node that cannot be reached cannot be reloaded either.
		if err = (staging{a.c, nodes[i]}).Begin(ctx); errors.Is(err, pve.ErrUnreachable) {
			err = nil
		}
	}
	if err != nil {
		return err
	}
	err = pve.RetryFor(ctx, lockWait, func(err error) bool { return object.Says(err, lockIsHeld) }, func() error {
		// The lock never expires, so an interruption must not lose its token.
		cleanup, cancel := pve.CleanupContext(ctx)
		defer cancel()
		return a.c.Post(cleanup, sdnPath+"/lock", nil, &a.token)
	})
	switch {
	case errors.Is(err, pve.ErrNotImplemented):
		return a.checkPending(ctx)
	case object.Says(err, "pending changes"):
		return errPending
	case object.Says(err, lockIsHeld):
		return errors.New("someone else holds the SDN's lock. If nobody is at work, break it with `pvesh delete /cluster/sdn/lock --force 1`")
	}
	return err
}

// checkPending does on PVE 8 what taking the lock does on 9.
func (a *sdnApply) checkPending(ctx context.Context) error {
	paths := []string{sdnPath + "/vnets", sdnPath + "/zones", sdnPath + "/controllers"}
	for i := 0; i < len(paths); i++ {
		list, err := a.c.List(ctx, paths[i], pve.Params{}.SetBool("pending", true))
		if err != nil {
			return err
		}
		for _, entry := range list {
			if entry["state"] != "" {
				return errPending
			}
			if i == 0 {
				paths = append(paths, subnetsPath(entry["vnet"]))
			}
		}
	}
	return nil
}

func (a *sdnApply) Params() pve.Params { return pve.Params{}.SetNonEmpty("lock-token", a.token) }

// releasing asks for the release, which PVE documents as the default but does not do unasked.
func (a *sdnApply) releasing() pve.Params {
	params := a.Params()
	if a.token != "" {
		params.SetBool("release-lock", true)
	}
	return params
}

func (a *sdnApply) Commit(ctx context.Context) error {
	// What is staged is applied even after an interruption: PVE 8 cannot take it back.
	cleanup, cancel := pve.CleanupContext(ctx)
	defer cancel()
	var task pve.UPID
	err := pve.Retry(cleanup, pve.Contended, func() (err error) {
		task, err = a.c.Start(cleanup, http.MethodPut, sdnPath, a.releasing())
		return err
	})
	if err != nil {
		return err
	}
	a.committed = true
	if !task.IsZero() {
		_, err = a.c.Wait(ctx, task)
	}
	return err
}

func (a *sdnApply) Abort(ctx context.Context) error {
	if a.token == "" || a.committed {
		return nil
	}
	err := pve.Retry(ctx, pve.Contended, func() error { return a.c.Post(ctx, sdnPath+"/rollback", a.releasing(), nil) })
	if err != nil && a.c.Delete(ctx, sdnPath+"/lock", a.Params(), nil) != nil {
		return fmt.Errorf("the SDN is left locked; run `pvesh delete /cluster/sdn/lock --force 1`: %w", err)
	}
	return err
}

func onlineNodes(ctx context.Context, c *object.Cluster) ([]string, error) {
	resources, err := c.Resources(ctx)
	return resources.OnlineNodeNames(), err
}
