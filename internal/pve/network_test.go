package pve_test

import (
	"encoding/pem"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"terraform.local/pve/proxmox/internal/pve"
)

func TestCertificatesAreVerified(t *testing.T) {
	var requests atomic.Int32
	server, _ := serve(t, func(w http.ResponseWriter, _ *http.Request) {
		requests.Add(1)
		_, _ = io.WriteString(w, `{"data":null}`)
	})
	fingerprint := pve.Fingerprint(server.Certificate())
	other := strings.Repeat("00", 32)
	ca := string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}))
	caFile := filepath.Join(t.TempDir(), "ca.pem")
	must(t, os.WriteFile(caFile, []byte(ca), 0o600))
	get := func(cfg pve.Config) error {
		cfg.Endpoint, cfg.APIToken = server.URL, token
		return newClient(t, cfg).Get(t.Context(), "/version", nil, nil)
	}

	for _, cfg := range []pve.Config{{}, {Fingerprint: other}, {Fingerprint: other, CACertificate: ca}, {Fingerprint: other, Insecure: true}} {
		err := get(cfg)
		wantError(t, err, pve.ErrUnreachable, fingerprint, "ca_certificate", "insecure")
		if _, ok := errors.AsType[*pve.CertificateError](err); !ok {
			t.Errorf("%v is no CertificateError", err)
		}
	}
	equal(t, requests.Load(), 0)
	for _, cfg := range []pve.Config{
		{Insecure: true}, {CACertificate: ca}, {CACertificate: caFile}, {Fingerprint: fingerprint},
		{Fingerprint: other + ", " + strings.ToLower(strings.ReplaceAll(fingerprint, ":", ""))},
	} {
		must(t, get(cfg))
	}
}

func TestUsersTextArrivesUnchanged(t *testing.T) {
	const text = "a;b&c=d+e %41\n/?#ü"
	var got []string
	_, cfg := serve(t, func(w http.ResponseWriter, r *http.Request) {
		got = append(got, r.Method, r.URL.Path, r.URL.Query().Get("v"), r.PostFormValue("v"))
		equal(t, r.Header.Get("Authorization"), "PVEAPIToken="+token)
		equal(t, r.Header.Get("X-Gate"), "open")
		_, _ = io.WriteString(w, `{"data":null,"changes":"diff"}`)
	})
	cfg.Headers = map[string]string{"x-gate": "open"}
	c := newClient(t, cfg)
	params := pve.Params{}.Set("v", text)
	must(t, c.Put(t.Context(), pve.Path("pools", text), params, nil))
	reply, err := c.Do(t.Context(), http.MethodDelete, "/pools", params)
	must(t, err)
	equal(t, got, []string{"PUT", "/api2/json/pools/" + text, "", text, "DELETE", "/api2/json/pools", text, ""})
	var changes string
	must(t, reply.Decode("changes", &changes))
	equal(t, changes, "diff")

	for _, name := range []string{"", ".", ".."} {
		wantError(t, c.Delete(t.Context(), pve.Path("pools", name), nil, nil), nil, "empty")
	}
}

// net/http replays some requests when a reused connection dies.
func TestAWriteOnADroppedConnectionIsSentOnce(t *testing.T) {
	var writes atomic.Int32
	_, cfg := serve(t, func(w http.ResponseWriter, r *http.Request) {
		if r.Method != http.MethodGet {
			writes.Add(1)
			panic(http.ErrAbortHandler)
		}
		_, _ = io.WriteString(w, `{"data":null}`)
	})
	cfg.FallbackEndpoints = []string{cfg.Endpoint}
	c := newClient(t, cfg)
	for _, method := range []string{http.MethodPost, http.MethodPut, http.MethodDelete} {
		must(t, c.Get(t.Context(), "/version", nil, nil))
		_, err := c.Do(t.Context(), method, "/x", pve.Params{"size": {"+1G"}})
		wantError(t, err, pve.ErrOutcomeUnknown)
		equal(t, writes.Swap(0), 1)
	}
}

func TestAWriteMovesOnFromAnEndpointThatFailsItsHandshake(t *testing.T) {
	var writes atomic.Int32
	_, cfg := serve(t, func(w http.ResponseWriter, _ *http.Request) {
		writes.Add(1)
		_, _ = io.WriteString(w, `{"data":null}`)
	})
	plain := httptest.NewServer(http.NotFoundHandler())
	defer plain.Close()
	cfg.Endpoint, cfg.FallbackEndpoints = plain.Listener.Addr().String(), []string{cfg.Endpoint}
	must(t, newClient(t, cfg).Post(t.Context(), "/x", nil, nil))
	equal(t, writes.Load(), 1)
}

func TestRedirectsAreNotFollowed(t *testing.T) {
	var requests atomic.Int32
	_, cfg := serve(t, func(w http.ResponseWriter, r *http.Request) {
		requests.Add(1)
		http.Redirect(w, r, "/login", http.StatusTemporaryRedirect)
	})
	wantError(t, newClient(t, cfg).Post(t.Context(), "/x", nil, nil), nil, "HTTP 307", "headers")
	equal(t, requests.Load(), 1)
}

func upload(content string, size int) pve.Upload {
	return pve.Upload{
		Node: "pve", Storage: "local", Content: pve.ContentISO, Name: "a.iso", ChecksumAlgorithm: "md5", Checksum: "abc", Size: int64(size),
		Open: func() (io.ReadCloser, error) { return io.NopCloser(strings.NewReader(content)), nil },
	}
}

func TestUploadSendsItsFieldsInOrderAndNeverACutFile(t *testing.T) {
	stored := make(chan []string, 3)
	server, cfg := serve(t, func(w http.ResponseWriter, r *http.Request) {
		form, err := r.MultipartReader()
		if err != nil || r.ContentLength <= 0 {
			w.WriteHeader(http.StatusBadRequest)
			return
		}
		var parts []string
		part, err := form.NextPart()
		for ; err == nil; part, err = form.NextPart() {
			value, _ := io.ReadAll(part)
			parts = append(parts, part.FormName()+":"+part.FileName()+":"+string(value))
		}
		if err == io.EOF { //nolint:errorlint // A wrapped EOF is a form without its end.
			stored <- parts
			_, _ = io.WriteString(w, data(`"`+taskID+`"`).body)
		}
	})
	c := newClient(t, cfg)
	task, err := c.Upload(t.Context(), upload("hello", 5))
	must(t, err)
	equal(t, task.String(), taskID)
	equal(t, <-stored, []string{"content::iso", "checksum-algorithm::md5", "checksum::abc", "filename:a.iso:hello"})

	for _, size := range []int{4, 6} {
		_, err = c.Upload(t.Context(), upload("hello", size))
		wantError(t, err, nil, "changed its size")
	}
	server.Close()
	equal(t, len(stored), 0)
}

func TestAnUploadThatIsHungUpOnGetsItsReason(t *testing.T) {
	for kind, second := range map[error]answer{
		pve.ErrForbidden:      refusal(403, "Permission check failed (/storage/local, Datastore.AllocateTemplate)"),
		pve.ErrOutcomeUnknown: refusal(400, "Parameter verification failed."),
	} {
		file, opened := upload("hello", 5), 0
		open := file.Open
		file.Open = func() (io.ReadCloser, error) { opened++; return open() }
		_, err := script(droppedConnection, second).client(t).Upload(t.Context(), file)
		equal(t, kindsOf(err), []error{kind})
		equal(t, opened, 1)
	}
}
