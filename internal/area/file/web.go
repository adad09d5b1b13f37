package file

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"time"
)

// stallTimeout ends a download from a server that has stopped sending. There is
// no limit on the whole, since images are large and links slow.
const stallTimeout = 2 * time.Minute

func (o Origin) request(ctx context.Context, method string) (*http.Response, error) {
	req, err := http.NewRequestWithContext(ctx, method, o.URL, nil)
	if err != nil {
		return nil, errors.New("url is not a valid address")
	}
	client := http.Client{Transport: &http.Transport{
		Proxy:                 http.ProxyFromEnvironment,
		DialContext:           (&net.Dialer{Timeout: 15 * time.Second}).DialContext,
		TLSClientConfig:       &tls.Config{InsecureSkipVerify: o.Insecure},
		TLSHandshakeTimeout:   15 * time.Second,
		ResponseHeaderTimeout: stallTimeout,
		DisableKeepAlives:     true,
		// The checksum is of the bytes as published.
		DisableCompression: true,
	}}
	resp, err := client.Do(req)
	if withURL, ok := errors.AsType[*url.Error](err); ok {
		return nil, withURL.Err
	} else if err != nil {
		return nil, err
	}
	if resp.StatusCode != http.StatusOK {
		_ = resp.Body.Close()
		return nil, statusError{resp.StatusCode, resp.Status}
	}
	return resp, nil
}

// statusError is an answer that brings no file.
type statusError struct {
	code int
	text string
}

func (e statusError) Error() string { return "the server answered " + e.text }

// ask requests the URL, and reads none of the file. Signed URLs refuse HEAD.
func (o Origin) ask(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	resp, err := o.request(ctx, http.MethodGet)
	if err == nil {
		_ = resp.Body.Close()
	}
	return err
}

func (o Origin) get(ctx context.Context) (io.ReadCloser, error) {
	ctx, cancel := context.WithCancelCause(ctx)
	resp, err := o.request(ctx, http.MethodGet) //nolint:bodyclose // The caller closes it.
	if err != nil {
		cancel(nil)
		return nil, err
	}
	stalled := func() { cancel(fmt.Errorf("the server sent nothing for %s", stallTimeout)) }
	return &watchedBody{resp.Body, time.AfterFunc(stallTimeout, stalled), cancel}, nil
}

type watchedBody struct {
	body   io.ReadCloser
	stall  *time.Timer
	cancel context.CancelCauseFunc
}

func (b *watchedBody) Read(p []byte) (int, error) {
	b.stall.Reset(stallTimeout)
	return b.body.Read(p)
}

func (b *watchedBody) Close() error {
	b.stall.Stop()
	defer b.cancel(nil)
	return b.body.Close()
}

// Version returns a text that changes when the file behind the URL does.
func (o Origin) Version(ctx context.Context) (string, error) {
	if o.ociReference() != "" {
		return "", errors.New("an OCI tag cannot be followed")
	}
	if o.isAppliance() {
		return "", errors.New("an appliance's name holds its version, so it does not change")
	}
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	// Signed URLs refuse HEAD. The body is not read.
	resp, err := o.request(ctx, http.MethodGet)
	if err != nil {
		return "", err
	}
	defer func() { _ = resp.Body.Close() }()
	// Mirrors of one file agree on its date, but not on its ETag.
	stamp := cmp.Or(resp.Header.Get("Last-Modified"), resp.Header.Get("ETag"))
	if stamp == "" && resp.ContentLength < 0 {
		return "", errors.New("the server gives neither a size, a date nor an ETag")
	}
	return fmt.Sprint(resp.ContentLength, " ", stamp), nil
}
