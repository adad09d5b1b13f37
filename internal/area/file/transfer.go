package file

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"path"
	"strings"

	"terraform.local/pve/proxmox/internal/pve"
)

// transfer stores the file by the first route that works.
func (m *Manager) transfer(ctx context.Context, o Origin, id Identity, t Target, exists bool) error {
	byProvider := func() error { return m.viaProvider(ctx, o, id, t) }
	byNode := func() error {
		if err := m.viaNode(ctx, o, t, exists); err != nil {
			return fmt.Errorf("node %s could not download it: %w", t.Node, withoutURL{err, o})
		}
		return nil
	}
	first, second := byNode, byProvider
	switch {
	case o.ociReference() != "":
		return byNode()
	case !nodeCanDownload(o, t):
		return byProvider()
	case exists:
		// An upload replaces a file in one step; the node's download cannot.
		first, second = byProvider, byNode
	}
	err := first()
	if err == nil || ctx.Err() != nil || errors.Is(err, ErrChecksum) || errors.Is(err, pve.ErrOutcomeUnknown) || errors.Is(err, pve.ErrAlreadyExists) {
		return err
	}
	if again := second(); again != nil {
		return errors.Join(again, err)
	}
	return nil
}

// nodeCompression returns the origin's compression as download-url spells it.
func nodeCompression(o Origin, t Target) string {
	if m := packedSuffix.FindStringSubmatch(o.baseName()); m != nil && unpacks(t.Content) {
		return strings.ToLower(m[1])
	}
	return ""
}

func nodeCanDownload(o Origin, t Target) bool {
	if o.URL == "" || t.Content == pve.ContentSnippets {
		return false
	}
	if compression := nodeCompression(o, t); compression != "" {
		return t.Content == pve.ContentISO && compression != "xz"
	}
	// The node does not inspect a raw image, so only trust one that is published as such.
	return path.Ext(t.Name) != ".raw" || strings.EqualFold(path.Ext(o.baseName()), ".raw")
}

func (m *Manager) viaProvider(ctx context.Context, o Origin, id Identity, t Target) error {
	s, err := stage(ctx, o, id, t)
	if err != nil {
		return fmt.Errorf("reading %s: %w", o, err)
	}
	defer s.discard()
	if t.Content == pve.ContentSnippets {
		return m.putSnippet(ctx, t, s)
	}
	return m.client.Store(ctx, pve.Upload{
		Node: t.Node, Storage: t.Storage, Content: t.Content, Name: t.Name,
		ChecksumAlgorithm: s.sum.Algorithm, Checksum: s.sum.Hex, Size: s.size, Open: s.open,
	})
}

func (m *Manager) viaNode(ctx context.Context, o Origin, t Target, exists bool) error {
	if exists {
		// The node can neither overwrite nor rename. A trial proves that the
		// new file is to be had before the old one goes.
		trial := t
		trial.Name = "trial-" + strings.ToLower(rand.Text()[:6]) + "-" + t.Name
		if err := m.download(ctx, o, trial); err != nil {
			return err
		}
		cleanup, cancel := pve.CleanupContext(ctx)
		defer cancel()
		if err := m.client.DeleteVolume(cleanup, t.Node, trial.ID()); err != nil {
			return err
		}
		if err := m.client.DeleteVolume(ctx, t.Node, t.ID()); err != nil {
			return err
		}
	}
	return m.download(ctx, o, t)
}

func (m *Manager) download(ctx context.Context, o Origin, t Target) error {
	call, params := "oci-registry-pull", pve.Params{"reference": {o.ociReference()}, "filename": {strings.TrimSuffix(t.Name, ".tar")}}
	if o.ociReference() == "" {
		u, err := url.Parse(o.URL)
		if err != nil {
			return o.Check()
		}
		call, params = "download-url", pve.Params{"url": {u.String()}, "content": {string(t.Content)}, "filename": {t.Name}}
		params.SetNonEmpty("checksum-algorithm", o.Checksum.Algorithm).SetNonEmpty("checksum", o.Checksum.Hex)
		params.SetNonEmpty("compression", nodeCompression(o, t))
		if o.Insecure {
			params.SetBool("verify-certificates", false)
		}
	}
	task, err := m.client.Start(ctx, http.MethodPost, pve.Path("nodes", t.Node, "storage", t.Storage, call), params)
	if err != nil {
		return err
	}
	if _, err = m.client.Wait(ctx, task); err != nil && ctx.Err() != nil {
		// Left running, it would store a file that no state knows of.
		ctx, cancel := pve.CleanupContext(ctx)
		defer cancel()
		_ = m.client.StopTask(ctx, task) // It may have ended; Wait tells.
		_, err = m.client.Wait(ctx, task)
	}
	if err != nil && strings.Contains(err.Error(), ErrChecksum.Error()) {
		return mismatch{err}
	}
	return err
}

// mismatch is the node's report of ErrChecksum.
type mismatch struct{ error }

func (e mismatch) Unwrap() []error { return []error{e.error, ErrChecksum} }

// withoutURL hides a URL's password and query, which the node's log repeats.
type withoutURL struct {
	err    error
	origin Origin
}

func (e withoutURL) Unwrap() error { return e.err }

func (e withoutURL) Error() string {
	text := e.err.Error()
	if u, err := url.Parse(e.origin.URL); err == nil {
		password, _ := u.User.Password()
		for _, secret := range []string{u.User.String(), password, u.RawQuery} {
			if secret != "" {
				text = strings.ReplaceAll(text, secret, "***")
			}
		}
	}
	return text
}
