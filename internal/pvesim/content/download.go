package content

import (
	"compress/bzip2"
	"compress/gzip"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"mime"
	"net/http"
	"net/url"
	"strings"

	"github.com/klauspost/compress/zstd"

	"terraform.local/pve/proxmox/internal/pvesim/api"
	"terraform.local/pve/proxmox/internal/pvesim/core"
	"terraform.local/pve/proxmox/internal/pvesim/image"
)

// The exit codes of wget, which PVE downloads with.
const (
	exitNetwork = 4
	exitTLS     = 5
	exitServer  = 8
)

var decompressors = map[string]string{"gz": "zcat", "bz2": "bzcat -q", "zst": "zstd -q -d -c", "lzo": "lzop -d -c"}

func downloadRoutes(rt *core.Router) {
	mayFetch := core.Either(core.Need("/", "Sys.Audit", "Sys.Modify"), core.Need("/nodes/{node}", "Sys.AccessNetwork"))
	source := api.Schema{"url": api.String().Pattern(`https?://.*`).Required(), "verify-certificates": api.Bool()}
	rt.Get("/nodes/{node}/query-url-metadata", mayFetch, source, queryURL)
	rt.Post(storagePath+"/download-url", core.All(mayAddFiles, mayFetch), fileParams.With(source, api.Schema{"compression": api.String()}), download)
}

// fileStorage finds the storage for a download.
func fileStorage(r *core.Request, content string) error {
	storage, err := r.ActiveStorage(r.Params["storage"])
	switch {
	case err != nil:
		return err
	case !storage.FileBased():
		return api.Failf("can't upload to storage type '%s', not a file based storage!", storage.Type)
	case !storage.Holds(content):
		return api.Failf("storage '%s' is not configured for content-type '%s'", storage.ID, content)
	}
	return nil
}

// sample looks a URL up on the fixture's web server. A sample without a file is a 404.
func sample(rawURL string) (found image.Sample, onFixture bool) {
	address, err := url.Parse(rawURL)
	if err != nil || address.Host != image.Host {
		return found, false
	}
	name := strings.TrimPrefix(address.Path, "/")
	if name == applianceName {
		name = applianceSample
	}
	if served := image.Samples()[name]; served.MIMEType != "" {
		found = served
	}
	return found, true
}

// request asks a real web server, without the cluster's mutex, and gives the response to read.
func request(w *core.Worker, method string, params api.Params, read func(*http.Response) error) (err error) {
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	go func() {
		select {
		case <-w.Interrupted():
		case <-w.Closed():
		case <-ctx.Done():
		}
		cancel()
	}()
	req, err := http.NewRequestWithContext(ctx, method, params["url"], nil)
	if err != nil {
		return fmt.Errorf("reading the URL: %w", err)
	}
	client := http.Client{Transport: &http.Transport{
		Proxy: http.ProxyFromEnvironment, DisableKeepAlives: true, DisableCompression: true,
		TLSClientConfig: &tls.Config{InsecureSkipVerify: !params.BoolOr("verify-certificates", true)}, //nolint:gosec // The caller's choice.
	}}
	w.Outside(func() {
		var resp *http.Response
		if resp, err = client.Do(req); err == nil {
			err = read(resp)
			_ = resp.Body.Close()
		}
	})
	return err
}

func isTLSFailure(err error) bool {
	_, ok := errors.AsType[*tls.CertificateVerificationError](err)
	return ok
}

func queryURL(r *core.Request) (any, error) {
	address, _, _ := strings.Cut(r.Params["url"], "?")
	status, size, mimeType, name := "404 File not found", int64(0), "", address[strings.LastIndex(address, "/")+1:]
	if found, onFixture := sample(r.Params["url"]); found.File != nil {
		status, size, mimeType = "200 OK", found.File.Size, found.MIMEType
	} else if !onFixture {
		err := request(r.Worker, http.MethodHead, r.Params, func(resp *http.Response) error {
			status, size = resp.Status, resp.ContentLength
			mimeType, _, _ = strings.Cut(resp.Header.Get("Content-Type"), ";")
			if _, options, _ := mime.ParseMediaType(resp.Header.Get("Content-Disposition")); options["filename"] != "" {
				name = options["filename"]
			}
			return nil
		})
		if err != nil {
			status = connectFailure(r.Params["url"], err)
		}
	}
	if !strings.HasPrefix(status, "200") {
		return nil, api.Failf("invalid server response: '%s'", status)
	}
	reply := api.Object{}
	for key, value := range (api.Object{"filename": name, "size": max(size, 0), "mimetype": mimeType}) {
		if value != any("") && value != any(int64(0)) {
			reply[key] = value
		}
	}
	return reply, nil
}

func connectFailure(rawURL string, err error) string {
	cause := "Connection refused"
	if isTLSFailure(err) {
		cause = "certificate verify failed"
	}
	_, rest, _ := strings.Cut(rawURL, "://")
	host, _, _ := strings.Cut(rest, "/")
	return fmt.Sprintf("500 Can't connect to %s (%s)", host, cause)
}

// download never overwrites.
func download(r *core.Request) (any, error) {
	if err := fileStorage(r, r.Params["content"]); err != nil {
		return nil, err
	}
	name, err := destination(r)
	if err != nil {
		return nil, err
	}
	return r.Fork("download", name.Name, func(w *core.Worker) error { return runDownload(w, name, r.Params) }).UPID, nil
}

func runDownload(w *core.Worker, name core.VolumeName, params api.Params) error {
	compression := params["compression"]
	switch {
	case compression != "" && name.Content != "iso":
		return api.Failf("decompression not supported for %s", name.Content)
	case compression != "" && decompressors[compression] == "":
		return api.Failf("ERROR: unknown compression '%s' for format 'iso'", compression)
	}
	w.Logf("downloading %s to %s", params["url"], name.Path())
	if existing := w.FindVolume(name.ID); existing != nil {
		if !params.Bool("checksum") {
			return api.Failf("refusing to override existing file '%s'", name.Path())
		}
		return verifyChecksum(existing.File, params, ", aborting")
	}
	fetched, err := fetch(w, params)
	if err != nil {
		return err
	}
	if err := verifyChecksum(fetched.File, params, ""); err != nil {
		return err
	}
	file, temporary := fetched.File, fmt.Sprintf("%s.tmp_dwnl.%d", name.Path(), w.Task.PID)
	if compression != "" {
		if file = fetched.Unpacked; file == nil {
			return api.Failf("command '%s %s' failed: exit code 1", decompressors[compression], temporary)
		}
	}
	if err := verifyContents(file, name, temporary); err != nil {
		return api.Failf("failed to verify file: %v", err)
	}
	if _, err := w.PutFile(name.ID, file); err != nil {
		return err
	}
	w.Logf("download of '%s' to '%s' finished", params["url"], name.Path())
	return nil
}

func fetch(w *core.Worker, params api.Params) (image.Sample, error) {
	fetched, onFixture := sample(params["url"])
	if params["compression"] != "gz" {
		fetched.Unpacked = nil
	}
	status := "404 File not found"
	var err error
	if !onFixture {
		err = request(w, http.MethodGet, params, func(resp *http.Response) (err error) {
			if status = resp.Status; resp.StatusCode == http.StatusOK {
				fetched, err = receive(resp.Body, params)
			}
			return err
		})
	}
	code := exitNetwork
	switch {
	case w.Sleep(0) != nil:
		return fetched, api.Failf("got interrupted by signal")
	case err == nil && fetched.File != nil:
		return fetched, nil
	case err == nil:
		code, err = exitServer, api.Failf("ERROR %s.", strings.Replace(status, " ", ": ", 1))
	case isTLSFailure(err):
		code = exitTLS
	}
	w.Logf("%v", err)
	return fetched, api.Failf("download failed: exit code %d", code)
}

// receive describes a stream and, in the same pass, what it decompresses to.
func receive(body io.Reader, params api.Params) (image.Sample, error) {
	if !params.Bool("compression") {
		file, err := image.Inspect(body, params["checksum-algorithm"])
		return image.Sample{File: file}, err
	}
	packed, feed := io.Pipe()
	unpacked := make(chan *core.File)
	go func() {
		file := unpack(packed, params["compression"])
		_, _ = io.Copy(io.Discard, packed)
		unpacked <- file
	}()
	file, err := image.Inspect(io.TeeReader(body, feed), params["checksum-algorithm"])
	_ = feed.Close()
	return image.Sample{File: file, Unpacked: <-unpacked}, err
}

// unpack returns nil if the stream is not in that format. It cannot read lzo.
func unpack(packed io.Reader, compression string) *core.File {
	var stream io.Reader
	switch compression {
	case "gz":
		if reader, err := gzip.NewReader(packed); err == nil {
			stream = reader
		}
	case "bz2":
		stream = bzip2.NewReader(packed)
	case "zst":
		if reader, err := zstd.NewReader(packed, zstd.WithDecoderConcurrency(1)); err == nil {
			defer reader.Close()
			stream = reader
		}
	}
	if stream == nil {
		return nil
	}
	file, _ := image.Inspect(stream, "")
	return file
}
