package guest

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	mathrand "math/rand/v2"
	"net/http"
	"strconv"
	"strings"

	"terraform.local/pve/proxmox/internal/contract"
	"terraform.local/pve/proxmox/internal/option"
	"terraform.local/pve/proxmox/internal/pve"
)

// Create makes a guest, or takes up one that a killed apply left half made, and then reconciles it.
func (m Manager) Create(ctx context.Context, want, planned option.Value) (Result, error) {
	traits := m.Kind.Traits()
	b := &creation{m: m, want: withoutBlanks(traits.Rows, want), marker: newCreationMarker(traits, want, rand.Text())}
	creating.Store(b.marker.token, true)
	defer creating.Delete(b.marker.token)
	defer m.releaseVolumes(b.marker.token)

	record := newGuestRecord()
	b.h = m.handle(&record, traits.LabelOf(want))
	err := b.begin(ctx)
	if record.Seen.ID() == 0 {
		return Result{Warnings: b.h.warnings}, err
	}
	set(m.shared, m.created, record.Seen.ID(), b.marker.token)
	record.Notes.CreatedBy = b.marker.token
	b.h.label = traits.Label(record.Seen.ID(), want.Get("name").Text())
	j := &job{m: m, h: b.h, in: Input{Kind: m.Kind, Phase: Creating, Want: want, Node: b.node, Nonce: b.marker.token}}
	if err == nil {
		err = j.reconcile(ctx)
	}
	if err != nil {
		j.cleanUp(ctx)
		return Result{State: Observe(m.Kind, planned.Fill(option.Null()), record), Record: record, Warnings: b.h.warnings}, err
	}
	return j.finish(want, planned), nil
}

// creation is the part of a creation before the guest exists.
type creation struct {
	newGuest
	m      Manager
	h      *Handle
	want   option.Value
	marker creationMarker
}

// begin leaves the guest in the handle's record, if there is one or may be.
func (b *creation) begin(ctx context.Context) error {
	var resumed *halfMade
	if err := pve.Retry(ctx, pve.RetryPolicy(), func() (err error) { resumed, err = b.findResumable(ctx); return err }); err != nil {
		return err
	}
	want := b.want
	if allowed, _ := AllowedNodes(want); resumed != nil && len(allowed) == 0 {
		want = want.With(option.Of(resumed.Node()), "node")
	}
	var problems contract.Problems
	b.newGuest, problems = b.m.planNew(ctx, want, b.marker.token)
	if resumed == nil && len(problems.Blocking()) > 0 {
		return problems.Blocking()
	}
	if b.source != nil {
		b.h.Record.CloneSource = b.source.config
	}
	if resumed != nil {
		b.h.Warn(fmt.Sprintf("took up guest %d", resumed.ID()), "An earlier apply was cut short while it created that guest.")
		b.h.Record.CreationToken, b.h.Record.Seen = resumed.marker.token, resumed.Observed
		// Its own mark keeps any other run from taking the guest up too.
		return pve.Retry(ctx, pve.RetryPolicy(), func() error {
			if err := b.m.reread(ctx, b.h); err != nil {
				return err
			}
			b.h.Record.CreationToken = ""
			return Write{Set: option.Config{KeyDescription: b.marker.String()}}.Run(ctx, b.h)
		})
	}
	if b.source == nil {
		b.h.Record.Notes = b.delta.Record.Notes
	}
	if err := b.createGuest(ctx); err != nil {
		if _, refused := errors.AsType[contract.Problems](err); refused {
			return err
		}
		return contract.Failed(b.h.label+": cannot create it", err)
	}
	return nil
}

// findResumable returns the guest that a killed apply began for this resource, if there is one.
func (b *creation) findResumable(ctx context.Context) (*halfMade, error) {
	m, id := b.m, b.want.Get("vm_id").Int()
	if id == 0 {
		for _, found := range m.findHalfMade(ctx, b.want.Get("name").Text()) {
			switch {
			case found.marker.isUnderWay():
			case found.marker.sourceDigest == b.marker.sourceDigest && found.marker.host == thisHost():
				if m.plans.Claim(contract.GuestRef(found.ID())) {
					return &found, nil
				}
			default:
				b.h.Warn(fmt.Sprintf("guest %d is half made, and may be an earlier try at this one", found.ID()), fmt.Sprintf(
					"It was begun on another machine or from another source, and that apply may still be running, so a new guest is made. If it is not, destroy guest %d by hand.", found.ID()))
			}
		}
		return nil, nil
	}
	if free, err := m.client.IDIsFree(ctx, id); err != nil || free {
		return nil, contract.Failed(b.h.label+": cannot create it", err)
	}
	occupant, err := m.readCreated(ctx, id)
	marker, marked := readCreationMarker(occupant.Current)
	switch {
	case errors.Is(err, pve.ErrGone):
		return nil, nil
	case ctx.Err() != nil || pve.Transient(err):
		return nil, contract.Failed(b.h.label+": cannot read the guest that has its id", err)
	case isCreationLock(occupant.Current[KeyLock]):
		return nil, contract.Failed(b.h.label+": cannot create it", errAbandoned(occupant))
	case !marked || marker.isUnderWay():
		return nil, m.refuseID(b.want, occupant, err)
	case marker.sourceDigest != b.marker.sourceDigest:
		return nil, contract.Problems{{Severity: contract.Error, Summary: fmt.Sprintf("%s: guest %d is half made, from another source or under another name", b.h.label, id),
			Detail: "An earlier apply was cut short while it created that guest. Destroy it by hand, and apply again."}}
	}
	return &halfMade{occupant, marker}, nil
}

// nextID returns an id that this run has not given out. PVE reserves none, so
// after losing races it skips a few at random, to part ways with the rival.
func (m Manager) nextID(ctx context.Context, lost int) (int, error) {
	id, err := m.client.NextID(ctx)
	if err != nil {
		return 0, err
	}
	resources, _ := m.client.Resources(pve.Stale(ctx))
	if lost > 1 {
		id += mathrand.IntN(4 * lost)
	}
	for first := id; ; id++ {
		if _, listed := resources.Guest(id); (!listed || id == first) && m.plans.Claim(contract.GuestRef(id)) {
			return id, nil
		}
	}
}

var errLostID = errors.New("another client took the id first")

// createGuest sends the request that creates the guest, until one has.
func (b *creation) createGuest(ctx context.Context) error {
	written, id, lost := b.want.Get("vm_id").Int(), 0, 0
	again := pve.RetryPolicy()
	return pve.Retry(ctx, func(err error) bool { return errors.Is(err, errLostID) || again(err) }, func() (err error) {
		if id = cmp.Or(id, written); id == 0 {
			if id, err = b.m.nextID(ctx, lost); err != nil {
				return err
			}
		}
		err = b.tryID(ctx, id)
		if errors.Is(err, errLostID) && written != 0 {
			return b.m.refuseID(b.want, Observed{}, nil)
		}
		if errors.Is(err, errLostID) {
			id, lost = 0, lost+1
		}
		return err
	})
}

func (b *creation) tryID(ctx context.Context, id int) error {
	record := b.h.Record
	if record.Seen.ID() != 0 { // An earlier request may have run, and could not be read back then.
		if err := b.checkFailure(ctx, id, errNotCreated); !errors.Is(err, errNotCreated) {
			return err
		}
	}
	path, params, node := b.request(id)
	record.CreationToken = b.marker.token
	record.Seen = Observed{Current: option.Config{KeyID: strconv.Itoa(id), KeyNode: node, KeyRunning: "0"}}
	record.Seen.Current.Put(KeyPool, params.Get("pool"))
	result, err := b.m.client.Run(ctx, http.MethodPost, path, params)
	if len(result.Warnings) > 0 {
		b.h.Warn("its creation ended with warnings", strings.Join(result.Warnings, "\n"))
	}
	switch {
	case err == nil:
		for key := range params {
			b.h.Sent[key] = b.source == nil
		}
		return nil
	case ctx.Err() != nil:
		return err // The record names the id, and the mark tells later whether the guest is ours.
	case errors.Is(err, pve.ErrAlreadyExists) && strings.Contains(err.Error(), "unable to create") && !strings.Contains(err.Error(), "volume"):
		if free, freeErr := b.m.client.IDIsFree(ctx, id); freeErr == nil && !free {
			record.Seen = Observed{}
			return errLostID
		}
	}
	return b.checkFailure(ctx, id, err)
}

var errNotCreated = errors.New("the guest was not created")

// checkFailure finds out what a failed request did. It returns nil if the guest exists after all, and cause if the id is free.
func (b *creation) checkFailure(ctx context.Context, id int, cause error) error {
	client := b.m.client
	if b.source != nil && (errors.Is(cause, pve.ErrOutcomeUnknown) || errors.Is(cause, errNotCreated)) {
		// A clone claims its id only inside its task, which runs under the source's id.
		if err := pve.Poll(ctx, func() (bool, error) {
			tasks, err := client.ActiveTasks(ctx, b.source.node, b.source.id)
			free, _ := client.IDIsFree(ctx, id)
			return len(tasks) == 0 || !free, err
		}); err != nil {
			return err
		}
	}
	free, err := client.IDIsFree(ctx, id)
	var now Observed
	if err == nil && !free {
		now, err = b.m.readCreated(ctx, id)
	}
	marker, _ := readCreationMarker(now.Current)
	switch {
	case marker.token == b.marker.token:
		b.h.Record.Seen.Current[KeyNode] = now.Node()
		return nil
	case free || errors.Is(err, pve.ErrGone):
		b.h.Record.Seen = Observed{}
		if errors.Is(cause, pve.ErrNoWorker) {
			return errors.Join(cause, pve.ErrUnreachable) // Nothing was done, so it is tried again.
		}
		return cause
	case errors.Is(cause, pve.ErrNoWorker) && isCreationLock(now.Current[KeyLock]):
		b.h.Warn(fmt.Sprintf("Proxmox failed to start the task, and left id %d locked", id), errAbandoned(now).Error()+".")
		fallthrough
	case err == nil || errors.Is(err, ErrOtherGuest) || errors.Is(err, pve.ErrGuestHidden):
		b.h.Record.Seen = Observed{}
		return errLostID
	}
	return err
}

// request returns the call that creates the guest, and the node on which it will then be.
func (b *creation) request(id int) (path string, params pve.Params, node string) {
	traits, target := b.m.Kind.Traits(), b.delta.Target
	params = pve.Params{}.SetNonEmpty("pool", target[KeyPool])
	if s := b.source; s != nil {
		clone := b.want.Get("clone")
		params.SetInt("newid", id).SetBool("full", clone.Get("full").Text() != "0").Set(KeyDescription, b.marker.String()).
			SetNonEmpty(traits.NameKey, b.want.Get("name").Text()).SetNonEmpty("storage", s.storage).SetNonEmpty("snapname", clone.Get("snapshot").Text())
		if node = s.node; s.direct {
			node = b.node
			params.Set("target", node)
		}
		return pve.GuestPath(s.node, traits.Type, s.id, "clone"), params, node
	}
	config := option.Config{}
	for key, text := range target {
		if isOption(key) && key != KeyProtection {
			config.Put(key, text)
		}
	}
	putConfig(params, traits, config)
	b.m.Kind.CreateParams(b.want, params)
	return pve.Path("nodes", b.node, string(traits.Type)), params.SetInt("vmid", id).Set(KeyDescription, b.marker.String()), b.node
}
