package contract

import (
	"crypto/rand"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"time"
)

// Notebook holds what one process of the provider must tell a later one, where the CLI gives it no way to: what a plan
// found out about other resources, and what an apply had begun when it was killed. Each note is a small file.
//
// The next process may run on another machine, and the folder may be read-only. So a missing note must lead to the
// careful choice, and failing to write one is no error. The zero value keeps its notes in memory.
type Notebook struct {
	// Dir is the folder of one workspace and one cluster. It is made when the first note is written.
	Dir string

	load  sync.Once
	mu    sync.Mutex
	notes map[string][]byte // by file name
}

// noteLifetime is how long a note counts.
const noteLifetime = 30 * 24 * time.Hour

// lock reads the folder on first use. The state's lock keeps other runs out of it.
func (n *Notebook) lock() (unlock func()) {
	n.load.Do(func() {
		n.notes = map[string][]byte{}
		entries, _ := os.ReadDir(n.Dir)
		for _, entry := range entries {
			path := filepath.Join(n.Dir, entry.Name())
			if info, err := entry.Info(); err == nil && time.Since(info.ModTime()) > noteLifetime {
				_ = os.Remove(path)
			} else if data, err := os.ReadFile(path); err == nil {
				n.notes[entry.Name()] = data
			}
		}
	})
	n.mu.Lock()
	return n.mu.Unlock
}

// Note is a kind of note, whose content is a T in JSON. The string starts the names of its files. A note holds no secret.
type Note[T any] string

func (kind Note[T]) fileName(key string) string {
	sum := sha256.Sum256([]byte(key))
	return fmt.Sprintf("%s-%x.json", string(kind), sum[:12])
}

// Put writes a note, in place of any other under the key.
func (kind Note[T]) Put(run *Run, key string, content T) {
	data, _ := json.Marshal(content) // It is plain data, which always encodes.
	n, name := &run.Notes, kind.fileName(key)
	defer n.lock()()
	if n.notes[name] = data; n.Dir == "" || os.MkdirAll(n.Dir, 0o700) != nil {
		return
	}
	// A kill must not leave half a note.
	if draft := filepath.Join(n.Dir, "draft-"+rand.Text()); os.WriteFile(draft, data, 0o600) == nil {
		_ = os.Rename(draft, filepath.Join(n.Dir, name))
	}
}

// Get reads a note of this run or an earlier one.
func (kind Note[T]) Get(run *Run, key string) (content T, found bool) {
	defer run.Notes.lock()()
	if len(run.Notes.notes) == 0 {
		return content, false
	}
	found = json.Unmarshal(run.Notes.notes[kind.fileName(key)], &content) == nil
	return content, found
}

// Drop deletes a note, if there is one.
func (kind Note[T]) Drop(run *Run, key string) {
	n := &run.Notes
	defer n.lock()()
	if name := kind.fileName(key); n.notes[name] != nil {
		if delete(n.notes, name); n.Dir != "" {
			_ = os.Remove(filepath.Join(n.Dir, name))
		}
	}
}
