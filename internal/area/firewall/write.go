package firewall

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"terraform.local/pve/proxmox/internal/engine/object"
	"terraform.local/pve/proxmox/internal/option"
	"terraform.local/pve/proxmox/internal/pve"
)

// writeRules brings a list to want. Rules have no id but their position, so
// each write is for a list that has just been confirmed, and carries its digest.
func writeRules(ctx context.Context, c *object.Cluster, path string, want []option.Config) error {
	return writeSafely(ctx, c, path, want, func([]option.Config, swap) bool { return true })
}

// refusal is Proxmox's answer to a rule that it does not take.
type refusal struct {
	error
	rule option.Config
	// before is the list as it was before the first step.
	before []option.Config
}

func (r refusal) Unwrap() error { return r.error }

// writeSafely is writeRules that takes the detour if a list on the short way is not safe.
// After a refusal it puts the list back, because half of a new one can block what both lists let through.
func writeSafely(ctx context.Context, c *object.Cluster, path string, want []option.Config, isSafe safety) error {
	err := takeSteps(ctx, c, path, want, isSafe)
	refused, isRefused := errors.AsType[refusal](err)
	if !isRefused {
		return err
	}
	for before := refused.before; ; {
		failure := pve.Retry(ctx, pve.RetryPolicy(), func() error { return takeSteps(ctx, c, path, before, isSafe) })
		again, isRefused := errors.AsType[refusal](failure)
		switch {
		case failure == nil:
			return fmt.Errorf("%w\n\nThe list of rules is as it was before the apply", err)
		case !isRefused || !errors.Is(failure, pve.ErrInvalidParameters):
			return fmt.Errorf("%w\n\nThe previous list of rules could not be restored: %v", err, failure) //nolint:errorlint // Only the refusal's kinds hold.
		}
		// Proxmox does not take back a rule that it was skipping.
		before = slices.DeleteFunc(before, func(rule option.Config) bool { return traffic(rule) == traffic(again.rule) })
	}
}

func takeSteps(ctx context.Context, c *object.Cluster, path string, want []option.Config, isSafe safety) error {
	list := &mirror{c: c, path: path}
	if err := list.read(ctx); err != nil {
		return err
	}
	before := slices.Clone(list.rules)
	steps := shortWay(before, want)
	onDetour := !isSafeThroughout(before, steps, isSafe)
	if onDetour {
		steps = stacked(before, want)
	}
	for budget := stepLimit(before, want); len(steps) > 0; budget-- {
		if budget == 0 {
			return errKeepsChanging
		}
		next := steps[0]
		switch err := list.send(ctx, next); {
		case err == nil:
		case next.rule == nil || pve.Contended(err) || pve.Transient(err) || ctx.Err() != nil:
			return err
		default:
			return refusal{fmt.Errorf("the rule %s: %w", describe(next.rule), err), next.rule, before}
		}
		switch asExpected, err := list.follow(ctx, next); {
		case err != nil:
			return err
		case asExpected:
			steps = steps[1:]
		case next.rule != nil && !slices.ContainsFunc(list.rules, func(rule option.Config) bool { return identical(rule, next.rule) }):
			return fmt.Errorf("Proxmox did not keep this rule as written, or someone else is editing the list: %s", describe(next.rule))
		case onDetour && len(steps) > 1:
			return errKeepsChanging
		default:
			steps, onDetour = shortWay(list.rules, want), false
		}
	}
	return nil
}

var errKeepsChanging = errors.New("the list of rules keeps changing; someone else is editing it")
