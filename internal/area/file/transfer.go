package file

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"path"
	"strings"

	"terraform.local/pve/proxmox/internal/pve"
)

// write is the storing of one file.
type write struct {
	origin   Origin
	identity Identity
	target   Target
	// revision follows from the origin.
	revision string

	// Put sets these.
	*Manager
	key string
	// trace is that of the present try.
	trace trace
}

// try stores the file, unless an earlier try, of this run or another, turns out to have done so.
func (w *write) try(ctx context.Context, overwrite bool) (Stamp, error) {
	earlier, _ := traces.Get(w.run, w.key)
	f, err := w.settle(ctx, w.target, earlier, earlier.Revision != w.revision)
	if err == nil {
		err = w.removeTrial(ctx, w.target)
	}
	switch {
	case err != nil:
		return Stamp{}, err
	case f.arrived && earlier.Revision == w.revision:
		return f.stamp, nil
	case f.exists && !f.ours && !overwrite:
		traces.Drop(w.run, w.key)
		return Stamp{}, ErrExists
	}
	w.trace = traceOf(w.target, Stamp{})
	if w.trace.Before = f.stamp; f.ours {
		w.trace.Kept = f.stamp
	}
	if err = w.transfer(ctx, f.exists); err != nil {
		if !f.ours && ctx.Err() == nil && !pve.Transient(err) && !errors.Is(err, pve.ErrAlreadyExists) {
			traces.Drop(w.run, w.key)
		}
		return Stamp{}, err
	}
	ctx, cancel := pve.CleanupContext(ctx)
	defer cancel()
	// The file is stored, so this is no failure: the next refresh stamps it.
	stamp, _, _ := w.Stat(ctx, w.target)
	return stamp, nil
}

// begin leaves a trace of the request that is about to be sent.
func (w *write) begin(task string, sent Stamp) {
	w.trace.Revision, w.trace.Task, w.trace.Sent = w.revision, task, sent
	traces.Put(w.run, w.key, w.trace)
}

// transfer stores the file by the first route that works.
func (w *write) transfer(ctx context.Context, exists bool) error {
	o, t := w.origin, w.target
	byProvider := func() error { return w.viaProvider(ctx) }
	byNode := func() error {
		if err := w.viaNode(ctx, exists); err != nil {
			return fmt.Errorf("node %s could not download it: %w", t.Node, withoutURL{err, o})
		}
		return nil
	}
	first, second := byNode, byProvider
	switch {
	case o.ociReference() != "" || o.isAppliance():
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

func (w *write) viaProvider(ctx context.Context) error {
	t := w.target
	s, err := stage(ctx, w.origin, w.identity, t)
	if err != nil {
		return fmt.Errorf("reading %s: %w", w.origin, err)
	}
	defer s.discard()
	if t.Content == pve.ContentSnippets {
		sent := Stamp{Size: s.size}
		if s.sum.Algorithm == "sha256" {
			sent.SHA256 = s.sum.Hex
		}
		w.begin("", sent)
		return w.putSnippet(ctx, t, s)
	}
	w.begin(taskUpload, Stamp{Size: s.size})
	return w.client.Store(ctx, pve.Upload{
		Node: t.Node, Storage: t.Storage, Content: t.Content, Name: t.Name,
		ChecksumAlgorithm: s.sum.Algorithm, Checksum: s.sum.Hex, Size: s.size, Open: s.open,
	})
}

func (w *write) viaNode(ctx context.Context, exists bool) error {
	o, t, task := w.origin, w.target, taskDownload
	if o.ociReference() != "" {
		task = taskPull
	}
	w.begin(task, Stamp{})
	if !exists {
		return w.download(ctx, o, t)
	}
	if nodeCanVerify(o, t) {
		if err := w.download(ctx, o, t); !errors.Is(err, ErrChecksum) {
			return err
		}
	}
	if err := w.checkGap(ctx, t); err != nil {
		return err
	}
	// A trial proves that the new file is to be had before the old one goes.
	if err := w.download(ctx, o, trialOf(t)); err != nil {
		return err
	}
	cleanup, cancel := pve.CleanupContext(ctx)
	defer cancel()
	if err := w.removeVolume(cleanup, trialOf(t)); err != nil {
		return err
	}
	if err := w.removeVolume(ctx, t); err != nil {
		return err
	}
	w.trace.Before, w.trace.Kept = Stamp{}, Stamp{}
	w.begin(task, Stamp{})
	return w.download(ctx, o, t)
}

// nodeCanVerify reports whether the node's download passes a stored file that has the checksum already.
func nodeCanVerify(o Origin, t Target) bool {
	return (o.Checksum.Hex != "" || o.isAppliance()) && nodeCompression(o, t) == ""
}

// checkGap refuses to have the node download over a file that is in use. It can neither overwrite nor rename.
func (m *Manager) checkGap(ctx context.Context, t Target) error {
	users, err := m.users(ctx, t)
	if users != nil {
		return fmt.Errorf("to download it again, the node would have to delete the stored file first. %s Give the new file another name, or let this machine reach url", usedBy(users))
	}
	return err
}

// trialOf is always the same for a file, so that a later run finds a trial that was left behind.
func trialOf(t Target) Target {
	t.Name = "trial-" + Digest(string(t.ID()))[:6] + "-" + t.Name
	return t
}

func (m *Manager) removeTrial(ctx context.Context, t Target) error {
	if t.Content == pve.ContentSnippets {
		return nil
	}
	if _, exists, err := m.Stat(ctx, trialOf(t)); err != nil || !exists {
		return err
	}
	return m.removeVolume(ctx, trialOf(t))
}

// nodeParams name the URL to the node.
func (o Origin) nodeParams() (pve.Params, error) {
	u, err := url.Parse(o.URL)
	if err != nil {
		return nil, o.Check()
	}
	params := pve.Params{"url": {u.String()}}
	if o.Insecure {
		params.SetBool("verify-certificates", false)
	}
	return params, nil
}

// downloadCall returns the request that makes the node fetch a file.
func (m *Manager) downloadCall(ctx context.Context, o Origin, t Target) (call string, params pve.Params, err error) {
	storage := pve.Path("nodes", t.Node, "storage", t.Storage)
	switch {
	case o.ociReference() != "":
		return storage + "/oci-registry-pull", pve.Params{"reference": {o.ociReference()}, "filename": {strings.TrimSuffix(t.Name, ".tar")}}, nil
	case o.appliance() == t.Name: // This call takes fewer privileges, but no other name.
		return appliancesAt(t.Node), pve.Params{"storage": {t.Storage}, "template": {t.Name}}, nil
	case o.isAppliance():
		if o, err = m.locateAppliance(ctx, o, t.Node); err != nil {
			return "", nil, err
		}
	}
	if params, err = o.nodeParams(); err != nil {
		return "", nil, err
	}
	params.Set("content", string(t.Content)).Set("filename", t.Name).SetNonEmpty("compression", nodeCompression(o, t))
	return storage + "/download-url", params.SetNonEmpty("checksum-algorithm", o.Checksum.Algorithm).SetNonEmpty("checksum", o.Checksum.Hex), nil
}

func (m *Manager) download(ctx context.Context, o Origin, t Target) error {
	call, params, err := m.downloadCall(ctx, o, t)
	if err != nil {
		return err
	}
	task, err := m.client.Start(ctx, http.MethodPost, call, params)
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
