package contract

import (
	"context"
	"sync"
)

// followUps has the functions of AfterApply, by the object that each waits for.
type followUps struct {
	mu      sync.Mutex
	waiting map[Ref][]func(context.Context)
}

// AfterApply has a function called once if this run goes on to apply the resource that has an object in state, before
// the CLI hears the result. It is for work that must follow a resource that depends on the caller's, where Await cannot help.
func (r *Run) AfterApply(object Ref, do func(context.Context)) {
	r.followUps.mu.Lock()
	defer r.followUps.mu.Unlock()
	put(&r.followUps.waiting, object, append(r.followUps.waiting[object], do))
}

func (f *followUps) call(ctx context.Context, objects []Ref) {
	for _, object := range objects {
		f.mu.Lock()
		due := f.waiting[object]
		delete(f.waiting, object)
		f.mu.Unlock()
		for _, do := range due {
			do(ctx)
		}
	}
}
