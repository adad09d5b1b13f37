package file

import (
	"bytes"
	"encoding/hex"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"
	"github.com/ulikunitz/xz"

	"terraform.local/pve/proxmox/internal/pve"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// image ends in zeros, which a sparse copy must not lose.
var image = "QFI\xfb" + strings.Repeat("\x00", 3*blockSize)

// packed returns image in each compression, by suffix.
func packed() map[string]string {
	all := map[string]string{"": image, ".bz2": string(must(hex.DecodeString("425a68393141592653594489c315000608c600c000012020000008200030cd0052919a40b29046ffdb9405c2ee48a70a1208913862a0")))}
	for suffix, writer := range map[string]func(io.Writer) io.WriteCloser{
		".gz":  func(w io.Writer) io.WriteCloser { return gzip.NewWriter(w) },
		".xz":  func(w io.Writer) io.WriteCloser { return must(xz.NewWriter(w)) },
		".zst": func(w io.Writer) io.WriteCloser { return must(zstd.NewWriter(w)) },
	} {
		var out bytes.Buffer
		w := writer(&out)
		must(io.WriteString(w, image))
		must(0, w.Close())
		all[suffix] = out.String()
	}
	return all
}

// serve publishes files by name, and returns their common prefix.
func serve(t *testing.T, files map[string]string) string {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		content, ok := files[strings.TrimPrefix(r.URL.Path, "/")]
		if !ok {
			w.WriteHeader(http.StatusNotFound)
		}
		_, _ = io.WriteString(w, content)
	}))
	t.Cleanup(server.Close)
	return server.URL + "/"
}

func TestNamesAreInferred(t *testing.T) {
	site := serve(t, map[string]string{"noble.img": image, "plain.img": "\xeb\x63\x90\x00", "packed.img.xz": packed()[".xz"]})
	for _, c := range []struct {
		url, name string
		content   pve.ContentType
		want      string
	}{
		{url: "debian.qcow2?sig=a/b#c", want: "import/debian.qcow2"},
		{url: "My%20Disk+1.QCOW2.XZ", want: "import/My_Disk_1.qcow2"},
		{url: "noble.img", want: "import/noble.qcow2"},
		{url: "plain.img", want: "import/plain.raw"},
		{url: "packed.img.xz", want: "import/packed.qcow2"},
		{url: "unreachable.img", want: "import/unreachable.qcow2"},
		{url: "unreachable.img.gz", want: "import/unreachable.raw"},
		{url: "noble.img", name: "base.img", want: "import/base.qcow2"},
		{url: "noble.img", content: "iso", want: "iso/noble.img"},
		{url: "rescue.ISO.bz2", want: "iso/rescue.ISO"},
		{url: "debian_13.tar.zst", want: "vztmpl/debian_13.tar.zst"},
		{url: "rootfs.tgz", want: "vztmpl/rootfs.tar.gz"},
		{url: "user.yaml", want: "snippets/user.yaml"},
		{url: "download?id=3", name: "a.ova", want: "import/a.ova"},
		{url: "oci://registry.example.com:5000/library/alpine", want: "vztmpl/alpine_latest.tar"},
		{url: "oci://alpine:3.20", name: "base", want: "vztmpl/base.tar"},
		{url: "download?id=3", want: "Set name"},
		{url: "a.vhd", want: "Set name"},
		{url: "a.iso", content: "import", want: ".qcow2, .raw"},
		{url: "a.iso", name: "../a.iso", want: "directory"},
		{url: "a.yaml", name: ".a.yaml", want: "not a dot"},
	} {
		o := Origin{URL: c.url}
		if o.ociReference() == "" {
			o.URL = site + c.url
		}
		content, name, err := o.Resolve(t.Context(), c.name, c.content)
		if got := string(content) + "/" + name; got != c.want && (err == nil || !strings.Contains(err.Error(), c.want)) {
			t.Errorf("%+v gave %q, %v", c, got, err)
		}
	}
}

func TestChecksumSpellings(t *testing.T) {
	sum := Digest("x")
	for _, text := range []string{"sha256:" + sum, "SHA-256: " + strings.ToUpper(sum) + "\r\n"} {
		if got, err := ParseChecksum(text); got != (Checksum{"sha256", sum}) {
			t.Errorf("%q gave %v, %v", text, got, err)
		}
	}
	for _, text := range []string{"", sum, "crc32:00", "sha512:" + sum, "sha256:" + sum[1:] + "g"} {
		if _, err := ParseChecksum(text); err == nil {
			t.Errorf("%q is accepted", text)
		}
	}
}

var qcow2Target = Target{Content: pve.ContentImport, Name: "a.qcow2"}

func TestEveryCompressionIsVerifiedAndUnpacked(t *testing.T) {
	tmp := t.TempDir()
	t.Setenv("TMPDIR", tmp)
	for suffix, content := range packed() {
		o := Origin{URL: serve(t, map[string]string{"a": content, "cut": content[:len(content)-9]}) + "a", Checksum: Checksum{"sha256", Digest(content)}}
		s, err := stage(t.Context(), o, Identity{}, qcow2Target)
		if err != nil {
			t.Fatalf("%q: %v", suffix, err)
		}
		if got := must(io.ReadAll(must(s.open()))); string(got) != image || s.size != int64(len(image)) || s.sum.Hex != Digest(image) {
			t.Errorf("%q: got %d bytes, size %d, sum %s", suffix, len(got), s.size, s.sum.Hex)
		}
		s.discard()

		o.Checksum.Hex = Digest("other")
		if _, err := stage(t.Context(), o, Identity{}, qcow2Target); !errors.Is(err, ErrChecksum) {
			t.Errorf("%q with a wrong checksum: %v", suffix, err)
		}
		if _, err := stage(t.Context(), Origin{URL: strings.TrimSuffix(o.URL, "a") + "cut"}, Identity{}, qcow2Target); err == nil && suffix != "" {
			t.Errorf("%q: a truncated archive is accepted", suffix)
		}
	}
	if left := must(os.ReadDir(tmp)); len(left) > 0 {
		t.Errorf("left behind: %v", left)
	}
}

func TestWhatFollowsTheLastStreamIsLeftOut(t *testing.T) {
	const signature = "# fake certificate\x00\x00\x00\x00FWx0"
	for suffix, stream := range packed() {
		trailers := []string{signature, strings.Repeat("\x00", 2*blockSize) + signature}
		if suffix == "" {
			continue
		} else if suffix == ".gz" {
			trailers = append(trailers, "\n")
		}
		for _, trailer := range trailers {
			content := stream + stream + trailer
			o := Origin{URL: serve(t, map[string]string{"a": content}) + "a", Checksum: Checksum{"sha256", Digest(content)}}
			if s, err := stage(t.Context(), o, Identity{}, qcow2Target); err != nil || s.sum.Hex != Digest(image+image) {
				t.Errorf("%s with %d more bytes: got %d bytes, %v", suffix, len(trailer), s.size, err)
			} else {
				s.discard()
			}
		}
		cut := Origin{URL: serve(t, map[string]string{"a": stream + stream[:len(stream)-9] + signature}) + "a"}
		if _, err := stage(t.Context(), cut, Identity{}, qcow2Target); err == nil {
			t.Errorf("%s: a second stream that is cut short is accepted", suffix)
		}
	}
}

func TestAQcow2ImageIsNotStoredAsRaw(t *testing.T) {
	path := filepath.Join(t.TempDir(), "a.img")
	must(0, os.WriteFile(path, []byte(image), 0o600))
	_, err := stage(t.Context(), Origin{Path: path}, Identity{}, Target{Content: pve.ContentImport, Name: "a.raw"})
	if err == nil || !strings.Contains(err.Error(), `name = "a.qcow2"`) {
		t.Errorf("err = %v", err)
	}
}

func TestAURLsSecretsStayOutOfErrors(t *testing.T) {
	o := Origin{URL: "https://ops:hunter2@images.example.com/a.iso?token=hunter3"}
	if text := (withoutURL{errors.New("downloading " + o.URL), o}).Error() + o.String(); strings.Contains(text, "hunter") {
		t.Error(text)
	}
}

func TestImportIDsNameOneFile(t *testing.T) {
	for id, valid := range map[string]bool{
		"local:iso/a.iso": true, "local:snippets/a": true, "local:snippets/..": false, "local:snippets/../../a": false,
		"local:backup/a.vma": false, "local-lvm:vm-100-disk-0": false, "a.iso": false,
	} {
		if _, err := TargetOf("pve", id); (err == nil) != valid {
			t.Errorf("%s: %v", id, err)
		}
	}
}
