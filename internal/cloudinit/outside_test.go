//go:build outside

package cloudinit

import (
	"bytes"
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// These tests judge the image with programs that others wrote, from Debian's
// util-linux, genisoimage, cloud-init and openssl packages.

func run(t *testing.T, program string, args ...string) string {
	t.Helper()
	var stderr bytes.Buffer
	cmd := exec.CommandContext(t.Context(), program, args...)
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil {
		t.Fatalf("%s %q: %v\n%s%s", program, args, err, out, &stderr)
	}
	return string(out)
}

// unpack writes the image and what isoinfo finds in it to a new directory.
func unpack(t *testing.T, s Seed) (dir, iso string) {
	t.Helper()
	image, err := s.Image()
	if err != nil {
		t.Fatal(err)
	}
	dir = t.TempDir()
	iso = filepath.Join(dir, "seed.iso")
	write := func(path string, data []byte) {
		if err := os.WriteFile(path, data, 0o600); err != nil {
			t.Fatal(err)
		}
	}
	write(iso, image)
	for _, name := range strings.Fields(run(t, "isoinfo", "-R", "-f", "-i", iso)) {
		write(filepath.Join(dir, name), []byte(run(t, "isoinfo", "-R", "-x", name, "-i", iso)))
	}
	return dir, iso
}

func TestOutsideToolsReadTheImage(t *testing.T) {
	t.Parallel()
	s := fullSeed()
	_, iso := unpack(t, s)
	if got := run(t, "blkid", "-p", iso); !strings.Contains(got, `LABEL="cidata"`) || !strings.Contains(got, `TYPE="iso9660"`) {
		t.Errorf("blkid: %s", got)
	}
	for _, extension := range []string{"-R", "-J"} {
		names := strings.Fields(strings.ReplaceAll(run(t, "isoinfo", extension, "-f", "-i", iso), ";1", ""))
		slices.Sort(names)
		if want := []string{"/meta-data", "/network-config", "/user-data", "/vendor-data"}; !slices.Equal(names, want) {
			t.Errorf("isoinfo %s: %q", extension, names)
		}
	}
	if got := run(t, "isoinfo", "-R", "-x", "/user-data", "-i", iso); got != s.UserData {
		t.Errorf("user-data = %q", got)
	}
}

func TestCloudInitsSchemaAcceptsTheSettings(t *testing.T) {
	t.Parallel()
	for _, user := range []string{"ops", "root", ""} {
		s := fullSeed()
		s.User, s.UserData = user, ""
		dir, _ := unpack(t, s)
		if err := os.WriteFile(filepath.Join(dir, VendorDataFile), []byte(vendorParts(t, s)[0]), 0o600); err != nil {
			t.Fatal(err)
		}
		for _, name := range []string{VendorDataFile, UserDataFile} {
			if out := run(t, "cloud-init", "schema", "--config-file", filepath.Join(dir, name)); !strings.HasPrefix(out, "Valid") {
				t.Errorf("user %q, %s: %s", user, name, out)
			}
		}
	}
}

func TestCloudInitRendersTheNetwork(t *testing.T) {
	t.Parallel()
	dir, _ := unpack(t, fullSeed())
	for renderer, path := range map[string]string{
		"netplan":  "etc/netplan/50-cloud-init.yaml",
		"networkd": "etc/systemd/network/10-cloud-init-eth0.network",
	} {
		out := t.TempDir()
		run(t, "cloud-init", "devel", "net-convert", "-p", filepath.Join(dir, NetworkDataFile), "-k", "yaml", "-d", out, "-D", "debian", "-O", renderer)
		rendered, err := os.ReadFile(filepath.Join(out, path))
		if err != nil {
			t.Fatal(err)
		}
		for _, want := range []string{"52:54:00:12:34:56", "192.0.2.10/24", "192.0.2.1\n", "2001:db8::10/64", "2001:db8::1\n", "192.0.2.53", "example.com"} {
			if !bytes.Contains(rendered, []byte(want)) {
				t.Errorf("%s lacks %q:\n%s", renderer, want, rendered)
			}
		}
	}
}

func TestCloudInitFindsOwnVendorDataBesideTheSettings(t *testing.T) {
	t.Parallel()
	const split = `
import json, sys
from cloudinit import helpers, user_data, util
message = user_data.UserDataProcessor(helpers.Paths({})).process(open(sys.argv[1], "rb").read())
parts = [p for p in message.walk() if not p.is_multipart()]
print(json.dumps([[p.get_content_type(), util.decode_binary(util.fully_decoded_payload(p))] for p in parts]))`
	const script = "#!/bin/sh\necho hi\n--\n"
	for _, c := range []struct{ data, kind, body string }{
		{script, "text/x-shellscript", script},
		{"#cloud-config\r\nfinal_message: größe ✓", "text/cloud-config", "#cloud-config\r\nfinal_message: größe ✓"},
		{string(multipart(mimePart("text/x-shellscript", script))), "text/x-shellscript", script},
	} {
		s := fullSeed()
		s.VendorData = c.data
		dir, _ := unpack(t, s)
		var parts [][2]string
		if err := json.Unmarshal([]byte(run(t, "/usr/bin/python3", "-c", split, filepath.Join(dir, VendorDataFile))), &parts); err != nil {
			t.Fatal(err)
		}
		if len(parts) != 3 || parts[0][0] != "text/cloud-config" || !strings.Contains(parts[0][1], `"ops"`) || parts[1][0] != "text/cloud-boothook" || parts[2] != [2]string{c.kind, c.body} {
			t.Errorf("%q became %q", c.data, parts)
		}
	}
}

func TestOpenSSLComputesTheSameHash(t *testing.T) {
	t.Parallel()
	hash, err := HashPassword("pä$$ word", "guest")
	if err != nil {
		t.Fatal(err)
	}
	if want := run(t, "openssl", "passwd", "-6", "-salt", strings.Split(hash, "$")[2], "pä$$ word"); hash+"\n" != want {
		t.Errorf("hash = %s, openssl says %s", hash, want)
	}
}
