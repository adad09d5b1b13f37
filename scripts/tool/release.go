package main

import (
	"archive/zip"
	"bytes"
	"crypto/sha256"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"time"
)

// A release is a zip archive and the list of checksums published beside it.
type release struct{ base, archive, sums string }

// of fills in the version and this machine's platform.
func (r release) of(version string) release {
	fill := strings.NewReplacer("{version}", version, "{os}", runtime.GOOS, "{arch}", runtime.GOARCH).Replace
	return release{fill(r.base), fill(r.archive), fill(r.sums)}
}

// download checks the archive against its checksum and unpacks the program that path names.
func (r release) download(path string) error {
	sums, err := get(r.base + r.sums)
	if err != nil {
		return err
	}
	archive, err := get(r.base + r.archive)
	if err != nil {
		return err
	}
	want := []string{fmt.Sprintf("%x", sha256.Sum256(archive)), r.archive}
	listed := func(line string) bool { return slices.Equal(strings.Fields(line), want) }
	if !slices.ContainsFunc(strings.Split(string(sums), "\n"), listed) {
		return fmt.Errorf("%s does not have the checksum that %s gives for it", r.archive, r.sums)
	}

	files, err := zip.NewReader(bytes.NewReader(archive), int64(len(archive)))
	if err != nil {
		return fmt.Errorf("%s: %w", r.archive, err)
	}
	binary, err := fs.ReadFile(files, filepath.Base(path))
	if err != nil {
		return fmt.Errorf("%s: %w", r.archive, err)
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return err
	}
	// Renamed into place, so that an interrupted run leaves no half program behind.
	if err := os.WriteFile(path+".part", binary, 0o755); err != nil {
		return err
	}
	return os.Rename(path+".part", path)
}

func get(url string) ([]byte, error) {
	client := http.Client{Timeout: 10 * time.Minute}
	resp, err := client.Get(url)
	if err != nil {
		return nil, err
	}
	defer resp.Body.Close()
	if resp.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("GET %s: %s", url, resp.Status)
	}
	return io.ReadAll(resp.Body)
}
