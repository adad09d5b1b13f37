package file

import (
	"bytes"
	"cmp"
	"context"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/url"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"terraform.local/pve/proxmox/internal/cloudinit"
	"terraform.local/pve/proxmox/internal/pve"
)

const probeTimeout = 10 * time.Second

// Origin is where a file's bytes come from: URL, else Path, else Seed, else Text.
type Origin struct {
	URL, Path, Text string
	// Seed holds the files of a NoCloud image.
	Seed     map[string][]byte
	Checksum Checksum
	// Insecure accepts any TLS certificate from URL.
	Insecure bool
}

var (
	ociScheme = regexp.MustCompile(`^(?i)(?:oci|docker)://`)
	ociTag    = regexp.MustCompile(`:[\w.-]+$`)
)

// Check refuses an origin that can never be fetched.
func (o Origin) Check() error {
	if reference := o.ociReference(); reference != "" {
		if o.Checksum.Hex != "" || strings.Contains(reference, "@") {
			return errors.New("Proxmox pulls an OCI image by its tag and builds the archive itself, so neither a digest nor checksum can be used. Pin a tag instead")
		}
		return nil
	}
	if o.isAppliance() {
		return o.checkAppliance()
	}
	if u, err := url.Parse(o.URL); o.URL != "" && (err != nil || u.Host == "" || u.Scheme != "http" && u.Scheme != "https") {
		return errors.New("url must be a valid address that starts with https://, http://, oci:// or appliance://. For a file on this machine, use source")
	}
	return nil
}

// ociReference returns the image that an oci:// URL names, with its tag.
func (o Origin) ociReference() string {
	if !ociScheme.MatchString(o.URL) {
		return ""
	}
	reference := ociScheme.ReplaceAllString(o.URL, "")
	if !ociTag.MatchString(reference) {
		reference += ":latest"
	}
	return reference
}

// String describes the origin without a URL's password or query, which may be secret.
func (o Origin) String() string {
	if o.URL == "" {
		return cmp.Or(o.Path, "content")
	}
	u, err := url.Parse(o.URL)
	if err != nil {
		return "url"
	}
	return u.Scheme + "://" + u.Host + u.Path
}

func (o Origin) isText() bool { return o.URL == "" && o.Path == "" && o.Seed == nil }

// baseName is the name that the file has at its origin.
func (o Origin) baseName() string {
	switch {
	case o.ociReference() != "":
		return path.Base(o.ociReference()) + ".tar"
	case o.isAppliance():
		return o.appliance()
	case o.URL != "":
		return path.Base(o.String())
	case o.Path != "":
		return filepath.Base(o.Path)
	case o.Seed != nil:
		return "cloud-init-" + o.seedKey()[:12] + ".iso"
	}
	return "snippet-" + Digest(o.Text)[:12] + ".yaml"
}

// NameSuffices reports whether Resolve gives the same for every origin.
func NameSuffices(name string) bool {
	_, err := inferContent(name)
	return err == nil && !strings.EqualFold(path.Ext(packedSuffix.ReplaceAllString(name, "")), ".img")
}

// Resolve returns the content type and stored name of a file. Either argument
// may be empty, and is then inferred.
func (o Origin) Resolve(ctx context.Context, name string, content pve.ContentType) (pve.ContentType, string, error) {
	if name == "" {
		name = o.baseName()
	}
	if o.ociReference() != "" {
		if content != "" && content != pve.ContentTemplate {
			return "", "", errors.New(`an OCI image is stored as a container template. Leave content_type out, or set it to "vztmpl"`)
		}
		if _, err := inferContent(name); err != nil {
			name += ".tar"
		}
	}
	if o.isAppliance() {
		if content != "" && content != pve.ContentTemplate {
			return "", "", errors.New(`an appliance is a container template. Leave content_type out, or set it to "vztmpl"`)
		}
		content = pve.ContentTemplate
	}
	if content == "" {
		var err error
		if content, err = inferContent(name); err != nil && o.isText() {
			content = pve.ContentSnippets
		} else if err != nil {
			return "", "", err
		}
	}
	name, err := storedName(name, content, func() string { return o.imageFormat(ctx) })
	return content, name, err
}

// imageFormat looks at an image's first bytes. If only the node can reach them
// it follows custom: vendors compress raw images, and publish qcow2 as it is.
func (o Origin) imageFormat(ctx context.Context) string {
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	if body, err := o.open(ctx); err == nil {
		defer func() { _ = body.Close() }()
		if image, err := unpack(body); err == nil {
			defer image.close()
			if head, _ := image.Peek(magicLength); len(head) == magicLength {
				return formatOf(head)
			}
		}
	}
	if packedSuffix.MatchString(o.baseName()) {
		return "raw"
	}
	return "qcow2"
}

// open returns the bytes as published. Reading them ends with ctx.
func (o Origin) open(ctx context.Context) (io.ReadCloser, error) {
	if o.URL != "" {
		return o.get(ctx)
	}
	if o.isText() {
		return io.NopCloser(strings.NewReader(o.Text)), nil
	}
	if o.Seed != nil {
		image, err := cloudinit.ISO(o.Seed)
		return io.NopCloser(bytes.NewReader(image)), err
	}
	// Opening a pipe would block, and it could not be read twice.
	if info, err := os.Stat(o.Path); err == nil && !info.Mode().IsRegular() {
		return nil, fmt.Errorf("%s is not a regular file", o.Path)
	}
	f, err := os.Open(o.Path)
	if err != nil {
		return nil, err
	}
	return cancellable{ctx.Err, f}, nil
}

type cancellable struct {
	cancelled func() error
	io.ReadCloser
}

func (c cancellable) Read(p []byte) (int, error) {
	if err := c.cancelled(); err != nil {
		return 0, err
	}
	return c.ReadCloser.Read(p)
}

// Identity is what can be learnt of an origin without downloading it.
type Identity struct {
	// Key changes with the URL, the local bytes or the checksum.
	Key string
	// Size and Sum describe local bytes.
	Size int64
	Sum  Checksum
}

// Identify hashes a local origin. An ErrChecksum comes with a valid Identity.
func (o Origin) Identify(ctx context.Context) (Identity, error) {
	if o.URL != "" {
		return Identity{Key: Digest("url", o.URL, o.Checksum.Hex)}, nil
	}
	if o.Seed != nil {
		return Identity{Key: o.seedKey()}, nil
	}
	body, err := o.open(ctx)
	if err != nil {
		return Identity{}, err
	}
	defer func() { _ = body.Close() }()
	h := o.Checksum.newHash()
	size, err := io.Copy(h, body)
	if err != nil {
		return Identity{}, err
	}
	sum := Checksum{cmp.Or(o.Checksum.Algorithm, "sha256"), hex.EncodeToString(h.Sum(nil))}
	return Identity{Key: Digest("bytes", sum.Hex, o.Checksum.Hex), Size: size, Sum: sum}, o.Checksum.verify(h)
}

// seedKey hashes the files, as the image holds the time at which it was built.
func (o Origin) seedKey() string {
	parts := []string{"seed"}
	for _, name := range slices.Sorted(maps.Keys(o.Seed)) {
		parts = append(parts, name, string(o.Seed[name]))
	}
	return Digest(parts...)
}

// MayBe reports whether a stored file of unknown history may have come from
// this origin. Proxmox keeps no checksum, so often only the size can tell.
func (o Origin) MayBe(id Identity, content pve.ContentType, stored Stamp) bool {
	switch {
	case o.URL != "" || o.Seed != nil || unpacks(content) && packedSuffix.MatchString(o.baseName()):
		return true
	case content == pve.ContentSnippets:
		return id.Sum == Checksum{"sha256", stored.SHA256}
	}
	return id.Size == stored.Size
}
