package object

import (
	"context"

	"golang.org/x/sync/errgroup"
)

// readsAtOnce bounds the reads that one data source has under way.
const readsAtOnce = 8

// readEach reads something for each of the keys, and returns the results in their order. The first failure ends it.
func readEach[K, V any](ctx context.Context, keys []K, read func(context.Context, K) (V, error)) ([]V, error) {
	results := make([]V, len(keys))
	all, ctx := errgroup.WithContext(ctx)
	all.SetLimit(readsAtOnce)
	for i, key := range keys {
		all.Go(func() (err error) {
			if err = ctx.Err(); err == nil {
				results[i], err = read(ctx, key)
			}
			return err
		})
	}
	return results, all.Wait()
}
