package file

import (
	"context"
	"encoding/binary"
	"errors"
	"io"
	"sync"
	"time"

	"terraform.local/pve/proxmox/internal/contract"
	"terraform.local/pve/proxmox/internal/option"
	"terraform.local/pve/proxmox/internal/pve"
)

// The CLI destroys a guest before it stores the file that the guest's replacement is made from.
// So the plan of that replacement has the file read from its origin, and keeps none of it.

// previewTimeout limits that. What has not been read by then is not checked.
const previewTimeout = 5 * time.Minute

// verified notes, by Identity.Key and name, the disk size of a download that had its checksum, so that it is read only once.
const verified contract.Note[option.Size] = "verified"

// preview returns nil for a file of which reading it would tell nothing more.
func (p *planner) preview() contract.Preview {
	o, t, run := p.origin(), p.target(), p.run
	if o.URL == "" {
		o.Checksum = Checksum{} // Identify has checked it.
	}
	if p.identity.Key == "" || t.Content != pve.ContentImport && o.Checksum.Hex == "" {
		return nil
	}
	key := p.identity.Key + " " + t.Name
	var once sync.Once
	var size option.Size
	var flaw error
	return func(ctx context.Context) (option.Size, error) {
		once.Do(func() {
			var found bool
			if size, found = verified.Get(run, key); found {
				return
			}
			ctx, cancel := context.WithTimeout(ctx, previewTimeout)
			defer cancel()
			var err error
			if size, flaw, err = o.inspect(ctx, t); flaw == nil && err == nil && o.Checksum.Hex != "" {
				verified.Put(run, key, size)
			}
		})
		return size, flaw
	}
}

// inspect reads as much of a file as it takes to tell its disk size, and whether it can be stored. flaw says why not.
// err says only that this machine could not read it.
func (o Origin) inspect(ctx context.Context, t Target) (size option.Size, flaw, err error) {
	body, err := o.open(ctx)
	if err != nil {
		return 0, nil, err
	}
	defer func() { _ = body.Close() }()
	sum := o.Checksum.newHash()
	published := io.TeeReader(body, sum)
	if t.Content == pve.ContentImport && !t.HasDisks() {
		if size, flaw, err = diskSize(published, t); flaw != nil || err != nil {
			return 0, flaw, err
		}
	}
	if o.Checksum.Hex == "" {
		return size, nil, nil
	}
	if _, err := io.Copy(io.Discard, published); err != nil {
		return size, nil, err
	}
	return size, o.Checksum.verify(sum), nil
}

// diskSize returns the size that a guest would see of an image, which may be packed.
func diskSize(r io.Reader, t Target) (_ option.Size, flaw, err error) {
	const headerLength, sector = 32, 512
	image, err := unpack(r)
	if err != nil {
		return 0, nil, err
	}
	defer image.close()
	head, err := image.Peek(headerLength)
	if err != nil && !errors.Is(err, io.EOF) {
		return 0, nil, err
	}
	switch format, flaw := formatOf(head), checkFormat(t, head); {
	case flaw != nil || len(head) < headerLength:
		return 0, flaw, nil
	case format == "qcow2":
		return option.Size(binary.BigEndian.Uint64(head[24:])), nil, nil //nolint:gosec // An absurd size counts as none.
	case format == "vmdk":
		return option.Size(binary.LittleEndian.Uint64(head[12:]) * sector), nil, nil //nolint:gosec // The same.
	}
	length, err := io.Copy(io.Discard, image)
	return option.Size(length), nil, err
}
