package guest

import (
	"context"
	"errors"
	"net/http"
	"time"

	"terraform.local/pve/proxmox/internal/pve"
)

// status is the reply of status/current.
type status struct {
	Status string  `json:"status"`
	Lock   string  `json:"lock"`
	PID    pve.Int `json:"pid"`
	Uptime pve.Int `json:"uptime"`
	HA     struct {
		Managed pve.Bool `json:"managed"`
		State   haState  `json:"state"`
	} `json:"ha"`
}

func (s status) uptime() time.Duration { return time.Duration(s.Uptime) * time.Second }

// readStatus asks the node about the guest at a path.
func readStatus(ctx context.Context, client *pve.Client, guestPath string) (now status, err error) {
	err = client.Get(ctx, guestPath+"/status/current", nil, &now)
	return now, err
}

// underHA reports whether HA is in charge of the guest.
func (s status) underHA() bool { return bool(s.HA.Managed) && s.HA.State != "ignored" }

func (s status) running() bool { return s.Status == "running" }

type startStep struct{}

func (startStep) String() string { return "start it" }

func (s startStep) Run(ctx context.Context, h *Handle) error {
	start := func() error { return h.task(ctx, http.MethodPost, nil, "status", "start") }
	if !h.Record.Seen.HA {
		return h.unlessPowerIs(ctx, true, start())
	}
	node := h.Record.Seen.Node()
	err := h.commandHA(ctx, haCommand{send: start, anyTime: true, outcome: func(now status) (bool, error) { return now.running(), nil }})
	switch now := h.Record.Seen.Node(); {
	case errors.Is(err, errLeftHA):
		return s.Run(ctx, h)
	case err == nil && now != node && h.Sent[movedByHA]:
		return errTakenAway(node, now)
	}
	return err
}

// unlessPowerIs returns the failure of a start or shutdown, unless the guest is in the wanted state anyway.
func (h *Handle) unlessPowerIs(ctx context.Context, running bool, failure error) error {
	if failure == nil {
		return nil
	}
	if now, err := readStatus(ctx, h.Client, h.Path()); err == nil && now.running() == running {
		return nil
	}
	return failure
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
