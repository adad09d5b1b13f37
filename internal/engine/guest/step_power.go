package guest

import (
	"context"
	"errors"
	"fmt"
	"net/http"

	"terraform.local/pve/proxmox/internal/pve"
)

// status is the reply of status/current.
type status struct {
	Status string  `json:"status"`
	Lock   string  `json:"lock"`
	PID    pve.Int `json:"pid"`
	HA     struct {
		Managed pve.Bool `json:"managed"`
		State   string   `json:"state"`
	} `json:"ha"`
}

func (s status) running() bool { return s.Status == "running" }

type startStep struct{}

func (startStep) String() string { return "start it" }

func (startStep) Run(ctx context.Context, h *Handle) error {
	return h.awaitPower(ctx, true, h.task(ctx, http.MethodPost, nil, "status", "start"), haFailure)
}

// awaitPower returns the outcome of a start or shutdown. HA only queues the request, so it waits
// for that, until giveUp finds fault with HA's state. A request that failed counts as done if the guest is in the wanted state anyway.
func (h *Handle) awaitPower(ctx context.Context, running bool, failure error, giveUp func(haState string) error) error {
	if failure == nil && !h.Record.Seen.HA {
		return nil
	}
	err := pve.Poll(ctx, func() (bool, error) {
		var now status
		switch err := h.Client.Get(ctx, h.Path("status", "current"), nil, &now); {
		case err == nil && now.running() == running:
			return true, nil
		case failure != nil:
			return false, failure
		case errors.Is(err, pve.ErrGuestNotOnNode): // HA may start it on another node.
			return false, h.followNode(ctx)
		case err != nil:
			return false, err
		}
		return false, giveUp(now.HA.State)
	})
	return waitingForHA(ctx, err, failure == nil)
}

func haFailure(state string) error {
	if state == "error" {
		return errors.New(`HA has put it in the state "error"; set its HA state to "disabled", mend the cause, and apply again`)
	}
	return nil
}

func waitingForHA(ctx context.Context, err error, waited bool) error {
	if err != nil && waited && ctx.Err() != nil {
		return fmt.Errorf("HA took the request, but has not carried it out; `ha-manager status` may tell why: %w", err)
	}
	return err
}

// followNode points the handle at the node that the cluster now lists the guest on.
func (h *Handle) followNode(ctx context.Context) error {
	h.Client.Forget()
	row, err := h.Client.FindGuest(ctx, h.Record.Seen.ID())
	if err == nil {
		h.Record.Seen.put(KeyNode, row.Node)
	}
	return err
}
