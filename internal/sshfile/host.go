package sshfile

import (
	"bufio"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"os"
	"path"
	"time"

	"github.com/pkg/sftp"
	"golang.org/x/crypto/ssh"
	"golang.org/x/sync/semaphore"
)

// Host is a connection to one node. It is safe for concurrent use.
type Host struct {
	ssh      *ssh.Client
	sftp     *sftp.Client
	user     string
	commands *semaphore.Weighted
}

// Info describes a file on a node.
type Info struct {
	Size     int64
	Modified time.Time
	SHA256   string
}

// Inspect reads a file. A missing one gives fs.ErrNotExist.
func (h *Host) Inspect(file string) (Info, error) {
	f, err := h.sftp.Open(file)
	if err != nil {
		return Info{}, h.explain("read", file, err)
	}
	defer func() { _ = f.Close() }()
	stat, err := f.Stat()
	if err != nil {
		return Info{}, h.explain("read", file, err)
	}
	sum := sha256.New()
	size, err := io.Copy(sum, f)
	return Info{size, stat.ModTime(), hex.EncodeToString(sum.Sum(nil))}, h.explain("read", file, err)
}

// Write replaces a file in one step, so that a guest that starts meanwhile
// never reads half of it. Only its owner and root can read it. A script is made
// executable, as Proxmox demands of a hook script.
func (h *Host) Write(file string, content io.Reader) error {
	dir := path.Dir(file)
	if err := h.sftp.MkdirAll(dir); err != nil {
		return h.explain("create", dir, err)
	}
	h.removePartials(file)
	partial := partialPrefix(file) + rand.Text()
	f, err := h.sftp.OpenFile(partial, os.O_WRONLY|os.O_CREATE|os.O_EXCL)
	if err != nil {
		return h.explain("write", file, err)
	}
	in, mode := bufio.NewReader(content), fs.FileMode(0o600)
	if head, _ := in.Peek(2); string(head) == "#!" {
		mode = 0o700
	}
	_ = f.Chmod(mode) // CIFS mounts refuse; there the mount decides.
	_, err = io.Copy(f, in)
	if err = errors.Join(err, f.Close()); err == nil {
		err = h.sftp.PosixRename(partial, file)
	}
	if err != nil {
		_ = h.sftp.Remove(partial)
	}
	return h.explain("write", file, err)
}

// Remove deletes a file.
func (h *Host) Remove(file string) error {
	h.removePartials(file)
	return h.explain("delete", file, h.sftp.Remove(file))
}

// partialPrefix starts the path under which a file is written. Proxmox does not list names that start with a dot.
func partialPrefix(file string) string {
	return path.Join(path.Dir(file), fmt.Sprintf(".partial-%.8x-", sha256.Sum256([]byte(path.Base(file)))))
}

// removePartials deletes what is left of writes that were cut off, which may hold secrets.
func (h *Host) removePartials(file string) {
	left, _ := h.sftp.Glob(partialPrefix(file) + "*")
	for _, partial := range left {
		_ = h.sftp.Remove(partial)
	}
}

// IsBroken reports whether an error of a Host is that of a connection that has ended. The pool makes it again.
func IsBroken(err error) bool {
	_, onSocket := errors.AsType[*net.OpError](err)
	return onSocket || errors.Is(err, sftp.ErrSSHFxConnectionLost) || errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF)
}

func (h *Host) explain(verb, file string, err error) error {
	switch {
	case err == nil:
		return nil
	case errors.Is(err, fs.ErrPermission):
		return fmt.Errorf("%s may not %s %s over SFTP: %w. Give that user write access to the directory", h.user, verb, file, err)
	}
	return fmt.Errorf("cannot %s %s over SFTP: %w", verb, file, err)
}
