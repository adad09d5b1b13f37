package file

import (
	"bufio"
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"os"
	"path"
	"strings"

	"terraform.local/pve/proxmox/internal/pve"
)

// staged is a file that is verified and ready to send. Proxmox wants the size
// first, so what is downloaded or unpacked waits in a temporary file.
type staged struct {
	open    func() (io.ReadCloser, error)
	size    int64
	sum     Checksum
	discard func()
}

func stage(ctx context.Context, o Origin, id Identity, t Target) (staged, error) {
	body, err := o.open(ctx)
	if err != nil {
		return staged{}, err
	}
	defer func() { _ = body.Close() }()
	published := o.Checksum.newHash()
	raw := io.TeeReader(body, published)
	in := unpacked{Reader: bufio.NewReader(raw)}
	if unpacks(t.Content) {
		if in, err = unpack(raw); err != nil {
			return staged{}, fmt.Errorf("unpacking: %w", err)
		}
		defer in.close()
	}
	head, err := in.Peek(magicLength)
	if err != nil && !errors.Is(err, io.EOF) {
		return staged{}, err
	}
	if err := checkFormat(t, head); err != nil {
		return staged{}, err
	}
	if o.URL == "" && o.Seed == nil && !in.wasPacked {
		// Should it change meanwhile, the node's check of the sum refuses it.
		return staged{func() (io.ReadCloser, error) { return o.open(ctx) }, id.Size, id.Sum, func() {}}, nil
	}
	s, err := spool(cancellable{ctx.Err, io.NopCloser(in)})
	if err != nil {
		return staged{}, err
	}
	// The checksum also covers whatever follows the compressed stream.
	if _, err = io.Copy(io.Discard, raw); err == nil {
		err = o.Checksum.verify(published)
	}
	if err != nil {
		s.discard()
	}
	return s, err
}

// checkFormat matters most for .raw: Proxmox would import any bytes under that
// name, and the guest would not boot.
func checkFormat(t Target, head []byte) error {
	if len(head) == 0 && t.Content != pve.ContentSnippets {
		return errors.New("the file is empty")
	}
	named, found := strings.TrimPrefix(path.Ext(t.Name), "."), formatOf(head)
	if t.Content != pve.ContentImport || named == "ova" || named == found {
		return nil
	}
	return fmt.Errorf("its name says %s, but it does not start as a %s image does. If it is a %s image, set name = %q",
		named, named, found, strings.TrimSuffix(t.Name, named)+found)
}

func spool(r io.Reader) (staged, error) {
	f, err := os.CreateTemp("", "proxmox-file-")
	if err != nil {
		return staged{}, fmt.Errorf("%w; TMPDIR chooses the directory", err)
	}
	// Where an open file can be unlinked, even a killed process leaves nothing.
	unlinked := os.Remove(f.Name()) == nil
	discard := func() {
		_ = f.Close()
		if !unlinked {
			_ = os.Remove(f.Name())
		}
	}
	h, out := sha256.New(), &sparseWriter{file: f}
	size, err := io.CopyBuffer(io.MultiWriter(h, out), r, make([]byte, blockSize))
	if err == nil {
		err = f.Truncate(size)
	}
	if err != nil {
		discard()
		return staged{}, err
	}
	open := func() (io.ReadCloser, error) { return io.NopCloser(io.NewSectionReader(f, 0, size)), nil }
	return staged{open, size, Checksum{"sha256", hex.EncodeToString(h.Sum(nil))}, discard}, nil
}

// sparseWriter leaves holes for zeros, which are most of a raw image.
type sparseWriter struct {
	file   *os.File
	offset int64
}

func (w *sparseWriter) Write(p []byte) (int, error) {
	if bytes.Count(p, []byte{0}) < len(p) {
		if n, err := w.file.WriteAt(p, w.offset); err != nil {
			return n, fmt.Errorf("%w; TMPDIR chooses the directory", err)
		}
	}
	w.offset += int64(len(p))
	return len(p), nil
}
