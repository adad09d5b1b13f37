package pve

import (
	"context"
	"fmt"
	"time"

	"github.com/cenkalti/backoff/v5"
)

// Poll calls check until it reports done or fails, or ctx ends. The pauses
// start at milliseconds and grow to a second.
func Poll(ctx context.Context, check func() (done bool, err error)) error {
	pause := newBackoff(10*time.Millisecond, 1.25, time.Second)
	for {
		if done, err := check(); done || err != nil {
			return err
		}
		if err := sleep(ctx, pause.NextBackOff()); err != nil {
			return err
		}
	}
}

// Retry calls try again for as long as it fails with an error that retryable
// accepts, such as Contended. The pauses grow and vary, so that rivals for a
// lock part ways. When ctx ends, the error wraps ctx's and the last failure.
func Retry(ctx context.Context, retryable func(error) bool, try func() error) error {
	pause := newBackoff(20*time.Millisecond, 2, 3*time.Second)
	var last error
	for {
		err := try()
		switch {
		case err == nil:
			return nil
		case retryable(err):
			last = err
		case last != nil && ctx.Err() != nil:
			// The try was cut short. What it was waiting for is the real cause.
			return fmt.Errorf("%w; the try before it: %v", err, last) //nolint:errorlint // Only err's kinds still hold.
		default:
			return err
		}
		if sleep(ctx, pause.NextBackOff()) != nil {
			return fmt.Errorf("gave up retrying (%w): %w", ctx.Err(), last)
		}
	}
}

func newBackoff(first time.Duration, factor float64, longest time.Duration) *backoff.ExponentialBackOff {
	return &backoff.ExponentialBackOff{InitialInterval: first, Multiplier: factor, MaxInterval: longest, RandomizationFactor: 0.3}
}

func sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
	case <-ctx.Done():
	}
	return ctx.Err()
}
