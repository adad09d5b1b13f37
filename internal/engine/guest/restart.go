package guest

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strings"
	"unicode/utf8"

	"terraform.local/pve/proxmox/internal/option"
	"terraform.local/pve/proxmox/internal/pve"
)

// restartMarker ends a guest's description from before the shutdown of a restart until after its start. If the
// run is killed in between, it tells the next one, on any machine, that nobody meant the guest to stay off.
const restartMarker = "Terraform is restarting this guest. If it is still off, the next apply starts it."

const longestDescription = 8192

// takeRestartMarker removes the marker from a config, and reports whether it was there.
func takeRestartMarker(config option.Config) bool {
	before, after, found := strings.Cut(config[KeyDescription], restartMarker)
	if found {
		config.Put(KeyDescription, strings.TrimRight(strings.TrimSuffix(before, "\n\n")+after, "\n"))
	}
	return found
}

// markRestart is called before the shutdown. A guest whose description is full, or closed to the login, restarts without the marker.
func markRestart(ctx context.Context, h *Handle) error {
	description := restartMarker
	if own := strings.TrimRight(h.Record.Seen.Current[KeyDescription], "\n"); own != "" {
		description = own + "\n\n" + restartMarker
	}
	if utf8.RuneCountInString(description) > longestDescription {
		return nil
	}
	if err := describe(description).Run(ctx, h); !errors.Is(err, pve.ErrForbidden) {
		return err
	}
	return nil
}

// keepMarked makes the last write the one that sets the description, and so removes the marker.
func (s *scheduler) keepMarked(w *writes) {
	delete(w.main.Set, KeyDescription)
	w.main.Delete = slices.DeleteFunc(w.main.Delete, func(key string) bool { return key == KeyDescription })
	unmark := describe(s.Target[KeyDescription])
	maps.Copy(w.last.Set, unmark.Set)
	w.last.Delete = append(w.last.Delete, unmark.Delete...)
}

// describe returns the write that sets a description, which may be empty.
func describe(description string) Write {
	if description == "" {
		return Write{Delete: []string{KeyDescription}}
	}
	return Write{Set: option.Config{KeyDescription: description}}
}
