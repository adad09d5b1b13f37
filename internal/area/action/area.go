// Package action holds the actions on one guest.
package action

import (
	"context"
	"fmt"
	"time"

	"terraform.local/pve/proxmox/internal/contract"
	"terraform.local/pve/proxmox/internal/engine/guest"
	"terraform.local/pve/proxmox/internal/option"
)

// Area lists what the package adds to the provider.
func Area() contract.Area {
	return contract.Area{Actions: []*contract.Action{power, rollback, exec}}
}

// switchLimit is how long a start, a rollback or HA may take beyond the time that the guest gets to shut down.
const switchLimit = 30 * time.Minute

// switching makes the Do of an action that turns a guest on or off.
func switching(do func(ctx context.Context, s guest.Switch, config option.Value, tell func(format string, args ...any)) error) contract.ActionFunc {
	return func(ctx context.Context, run *contract.Run, config option.Value, progress func(string)) (contract.Problems, error) {
		id := config.Get("vm_id").Int()
		ctx, cancel := context.WithTimeout(ctx, config.Get("timeout").Duration(0)+switchLimit)
		defer cancel()
		s, err := guest.SwitchOf(ctx, run, id)
		if err != nil {
			return nil, contract.Failed(fmt.Sprintf("Guest %d: cannot find it", id), err)
		}
		step := "begin"
		err = do(ctx, s, config, func(format string, args ...any) {
			step = fmt.Sprintf(format, args...)
			progress(fmt.Sprintf("Guest %d: %s", id, step))
		})
		return s.Warnings(), contract.Failed(fmt.Sprintf("Guest %d: %s failed", id, step), err)
	}
}
