package volume

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"terraform.local/pve/proxmox/internal/contract"
	"terraform.local/pve/proxmox/internal/engine/guest"
	"terraform.local/pve/proxmox/internal/option"
	"terraform.local/pve/proxmox/internal/pve"
)

// manager holds the requests that the calls share.
type manager struct{ Client *pve.Client }

// stat returns the size of a volume, if it exists.
func (m manager) stat(ctx context.Context, node string, id pve.VolumeID) (size option.Size, exists bool, err error) {
	listed, found, err := m.Client.Volume(ctx, node, id, pve.ContentImages)
	if err != nil || found {
		return option.Size(listed.Size), found, err
	}
	// The list leaves out what the login may not use. Each type of storage has its own words for a missing volume.
	bytes, err := m.Client.VolumeSize(ctx, node, id)
	if answer, answered := errors.AsType[*pve.Error](err); answered && answer.Status == 500 {
		return 0, false, nil
	}
	return option.Size(bytes), err == nil, err
}

// Create allocates a blank volume. It never takes over one that exists.
func (handler) Create(ctx context.Context, req *request) (contract.Result, error) {
	m := manager{req.Client}
	state, problems := m.planCreate(ctx, req.Config)
	if blocking := problems.Blocking(); len(blocking) > 0 {
		return contract.Result{}, blocking
	}
	node, id, size := state.Get("node").Text(), idOf(state), state.Get("size").Size()
	if _, _, err := m.Client.Storage(ctx, node, state.Get("storage").Text()); err != nil || id == "" {
		return contract.Result{}, errors.Join(errors.New("its storage cannot be read"), err)
	}
	if _, exists, err := m.stat(ctx, node, id); err != nil {
		return contract.Result{}, err
	} else if exists {
		return contract.Result{}, contract.Problems{problem(contract.Error, state, "name", "it exists already",
			fmt.Sprintf("This resource did not create it, and has left it as it is. Choose another name, or import it with the id %q.", node+"/"+string(id)))}
	}
	if err := m.allocate(ctx, node, id, size); err != nil {
		return contract.Result{}, err
	}
	// Failing now would taint the volume, and the next refresh corrects the size.
	if have, exists, _ := m.stat(ctx, node, id); exists {
		size = have
	}
	return contract.Result{State: state.With(option.Of(size.String()), "current_size")}, nil
}

func (m manager) allocate(ctx context.Context, node string, id pve.VolumeID, size option.Size) error {
	params := pve.Params{}.Set("filename", id.FileName()).SetInt("vmid", id.Owner()).Set("format", id.Format()).Set("size", fmt.Sprint(int64(size/option.KiB)))
	var unsure bool
	return pve.Retry(ctx, pve.RetryPolicy(), func() error {
		err := m.Client.Post(ctx, pve.Path("nodes", node, "storage", id.Storage(), "content"), params, nil)
		if unsure && err != nil {
			if _, exists, _ := m.stat(ctx, node, id); exists {
				return nil
			}
		}
		unsure = unsure || errors.Is(err, pve.ErrOutcomeUnknown)
		return err
	})
}

func (handler) Read(ctx context.Context, req *request) (contract.Result, error) {
	m, state := manager{req.Client}, req.Prior
	node, id := state.Get("node").Text(), idOf(state)
	have, exists, err := m.stat(ctx, node, id)
	if err != nil || !exists {
		return contract.Result{}, err
	}
	state = state.With(option.Of(have.String()), "current_size")
	if size := state.Get("size"); size.IsNull() || size.Size() > have && !m.awaitsGuest(ctx, node, id, size.Size()) {
		state = state.With(option.Of(have.String()), "size")
	}
	var problems contract.Problems
	if cluster, err := m.Client.Resources(ctx); err == nil {
		if _, taken := cluster.Guest(id.Owner()); taken {
			problems = append(problems, problem(contract.Warning, state, "owner_id", fmt.Sprintf("guest %d has its owner_id", id.Owner()),
				"Destroying that guest can free the volume. Give the guest another id, by cloning it."))
		}
	}
	return contract.Result{State: state, Problems: problems}, nil
}

// awaitsGuest reports whether growth is noted, and still cannot be carried out.
func (m manager) awaitsGuest(ctx context.Context, node string, id pve.VolumeID, size option.Size) bool {
	notes, _ := guest.GrowthNotes(ctx, m.Client, node, id)
	if !slices.ContainsFunc(notes, func(note guest.GrowthNote) bool { return note.Size == size }) {
		return false
	}
	holders, _ := m.holders(ctx, node, id)
	return !slices.ContainsFunc(holders, canGrow)
}

// Update grows a volume, or leaves a note for the guest that attaches it next.
func (handler) Update(ctx context.Context, req *request) (result contract.Result, err error) {
	m, planned := manager{req.Client}, req.Planned
	node, id, size := planned.Get("node").Text(), idOf(planned), planned.Get("size").Size()
	var have option.Size
	err = pve.Retry(ctx, pve.RetryPolicy(), func() error {
		var exists bool
		if have, exists, err = m.stat(ctx, node, id); err != nil {
			return err
		} else if !exists {
			return errors.New("it no longer exists")
		} else if have >= size {
			return nil
		}
		holders, err := m.holders(ctx, node, id)
		if i := slices.IndexFunc(holders, canGrow); i >= 0 {
			if err = m.grow(ctx, holders[i], size); err == nil {
				have = size
			}
		}
		return err
	})
	if err == nil {
		err = m.dropNotes(ctx, node, id)
	}
	if err == nil && have < size {
		err = m.addNote(ctx, node, id, size)
		result.Problems = contract.Problems{problem(contract.Warning, planned, "size", fmt.Sprintf("it grows to %s when it is next attached", size),
			fmt.Sprintf("Proxmox grows only a volume that a guest holds, with no change of its slot pending. Until then the tiny volume %s stands beside it as a reminder.", guest.GrowthNoteName(id, size)))}
	}
	if err != nil {
		return contract.Result{}, err
	}
	if planned.Get("current_size").IsUnknown() {
		planned = planned.With(option.Of(have.String()), "current_size")
	}
	result.State = planned
	return result, nil
}

// addNote asks the next guest that attaches the volume to grow it.
func (m manager) addNote(ctx context.Context, node string, id pve.VolumeID, size option.Size) error {
	storage, _, err := m.Client.Storage(ctx, node, id.Storage())
	if err != nil {
		return err
	}
	return m.allocate(ctx, node, idOn(storage, id.Owner(), guest.GrowthNoteName(id, size), "raw"), option.MiB)
}

func (m manager) dropNotes(ctx context.Context, node string, id pve.VolumeID) error {
	return pve.Retry(ctx, pve.RetryPolicy(), func() error {
		notes, err := guest.GrowthNotes(ctx, m.Client, node, id)
		for _, note := range notes {
			err = errors.Join(err, m.Client.DeleteVolume(ctx, node, note.ID))
		}
		return err
	})
}

// Delete frees a volume once no guest has it attached. PVE would free it under a running guest.
func (handler) Delete(ctx context.Context, req *request) (contract.Problems, error) {
	m, node, id := manager{req.Client}, req.Prior.Get("node").Text(), idOf(req.Prior)
	err := pve.Retry(ctx, pve.RetryPolicy(), func() error {
		if _, exists, err := m.stat(ctx, node, id); err != nil || !exists {
			return err
		}
		if err := m.release(ctx, node, id); err != nil {
			return err
		}
		return m.Client.DeleteVolume(ctx, node, id)
	})
	if err != nil {
		return nil, err
	}
	return nil, m.dropNotes(ctx, node, id)
}

// Import reads "node/storage:name". The node may be left out where there is only one.
func (handler) Import(ctx context.Context, run *contract.Run, text string) (option.Value, error) {
	text = strings.TrimSpace(text)
	node, id, found := strings.Cut(text, "/")
	if !found || strings.Contains(node, ":") {
		cluster, err := run.Client.Resources(ctx)
		if err != nil {
			return option.Null(), err
		}
		if len(cluster.Nodes) != 1 {
			return option.Null(), fmt.Errorf("the cluster has several nodes; name the one in the configuration, as in %q", "NODE/"+text)
		}
		node, id = cluster.Nodes[0].Name, text
	}
	state, err := stateOf(node, pve.VolumeID(id))
	if err != nil {
		return state, err
	}
	owner := state.Get("owner_id").Int()
	free, err := run.Client.IDIsFree(ctx, owner)
	if err == nil && !free {
		err = fmt.Errorf("it belongs to guest %d, and goes when that is destroyed; declare it among the guest's disks instead", owner)
	}
	return state, err
}
