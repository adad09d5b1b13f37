package guest

import (
	"context"
	"fmt"
	"strconv"

	"terraform.local/pve/proxmox/internal/contract"
	"terraform.local/pve/proxmox/internal/option"
	"terraform.local/pve/proxmox/internal/pve"
)

// Consent is what a guest's plan has announced, and so allows the applies of its moving volumes to do.
type Consent struct {
	Label string `json:"label"`
	// Volumes are those that may be detached, by slot.
	Volumes map[string]pve.VolumeID `json:"volumes"`
	// Shutdown is nil if the plan found the guest off.
	Shutdown *shutdownStep `json:"shutdown,omitempty"`
}

// consents are noted by the guest's id.
const consents contract.Note[Consent] = "volume-move"

// ConsentOf returns what the last plan of a guest allows. That may be nothing.
func ConsentOf(run *contract.Run, id int) Consent {
	c, _ := consents.Get(run, strconv.Itoa(id))
	return c
}

// WithdrawConsent lets nothing more be done to a guest until it is planned again.
func WithdrawConsent(run *contract.Run, id int) { consents.Drop(run, strconv.Itoa(id)) }

// handle reads the guest for the steps below, which take no Kind.
func (c Consent) handle(ctx context.Context, run *contract.Run, g pve.Guest) (*Handle, error) {
	config, err := run.Client.GuestConfig(ctx, g)
	if err != nil {
		return nil, err
	}
	now, err := readStatus(ctx, run.Client, g.Path())
	if err != nil {
		return nil, err
	}
	if now.underHA() {
		return nil, fmt.Errorf("%s has been put under HA since the plan", c.Label)
	}
	seen := Observed{Current: option.Config{KeyID: strconv.Itoa(g.ID), KeyNode: g.Node, KeyDescription: config.Current[KeyDescription]}, Uptime: now.uptime(), Digest: config.Digest}
	seen.Restarting = takeRestartMarker(seen.Current)
	seen.setPower(now.Status, int(now.PID))
	traits := &Traits{Type: g.Type, IsDrive: func(string) bool { return false }}
	return &Handle{Client: run.Client, Traits: traits, Record: &Record{Seen: seen}, Sent: map[string]bool{}, run: run, label: c.Label}, nil
}

// PowerOff shuts the guest down, if it runs. The restart marker has its next apply start it, even after a kill.
func (c Consent) PowerOff(ctx context.Context, run *contract.Run, g pve.Guest) error {
	h, err := c.handle(ctx, run, g)
	if err != nil || !h.Record.Seen.Running() {
		return err
	}
	if c.Shutdown == nil {
		return fmt.Errorf("%s has been started since the plan, which announced no restart. Plan again", c.Label)
	}
	if other, found := notBack.Get(run, ""); found && run.MaxRestarts > 0 && other != c.Label {
		return fmt.Errorf("%s has not come back from its restart, and max_restarts is set, so %s keeps running", other, c.Label)
	}
	if c.Shutdown.Restart && !h.Record.Seen.Restarting {
		err = markRestart(ctx, h)
	}
	if err == nil {
		err = c.Shutdown.Run(ctx, h)
	}
	if err != nil {
		return fmt.Errorf("cannot shut down %s: %w", c.Label, err)
	}
	return nil
}

// PowerOn undoes PowerOff for a guest that was to restart.
func (c Consent) PowerOn(ctx context.Context, run *contract.Run, g pve.Guest) error {
	if c.Shutdown == nil || !c.Shutdown.Restart {
		return nil
	}
	h, err := c.handle(ctx, run, g)
	if err == nil && !h.Record.Seen.Running() {
		err = startStep{}.Run(ctx, h)
	}
	if err != nil || !h.Record.Seen.Restarting {
		return err
	}
	if h, err = c.handle(ctx, run, g); err != nil { // A start can change the config.
		return err
	}
	return describe(h.Record.Seen.Current[KeyDescription]).Run(ctx, h)
}
