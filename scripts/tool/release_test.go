package main

import (
	"archive/zip"
	"bytes"
	"crypto/sha256"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/fstest"
)

// publish serves an archive that holds "tofu", and the list of checksums that sums makes from the archive's own.
func publish(t *testing.T, sums func(sum [32]byte) string) release {
	t.Helper()
	var archive bytes.Buffer
	w := zip.NewWriter(&archive)
	if err := w.AddFS(fstest.MapFS{"tofu": {Data: []byte("program")}, "LICENSE": {}}); err != nil {
		t.Fatal(err)
	}
	if err := w.Close(); err != nil {
		t.Fatal(err)
	}
	server := httptest.NewServer(http.FileServerFS(fstest.MapFS{
		"v1.2.3/tofu_1.2.3.zip": {Data: archive.Bytes()},
		"v1.2.3/SUMS":           {Data: []byte(sums(sha256.Sum256(archive.Bytes())))},
	}))
	t.Cleanup(server.Close)
	return release{server.URL + "/v{version}/", "tofu_{version}.zip", "SUMS"}.of("1.2.3")
}

func TestDownloadUnpacksAVerifiedRelease(t *testing.T) {
	r := publish(t, func(sum [32]byte) string { return fmt.Sprintf("00  other.zip\n%x  tofu_1.2.3.zip\n", sum) })
	path := filepath.Join(t.TempDir(), "bin", "tofu")
	if err := r.download(path); err != nil {
		t.Fatal(err)
	}
	if got, _ := os.ReadFile(path); string(got) != "program" {
		t.Errorf("unpacked %q", got)
	}
}

func TestDownloadRefusesAWrongChecksum(t *testing.T) {
	r := publish(t, func(sum [32]byte) string { return fmt.Sprintf("%x  other.zip\n00  tofu_1.2.3.zip\n", sum) })
	path := filepath.Join(t.TempDir(), "tofu")
	if err := r.download(path); err == nil || !strings.Contains(err.Error(), "checksum") {
		t.Errorf("got %v, want a checksum error", err)
	}
	if _, err := os.Stat(path); err == nil {
		t.Error("the program was unpacked")
	}
}
