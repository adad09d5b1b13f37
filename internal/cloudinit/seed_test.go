package cloudinit

import (
	"bytes"
	"encoding/base64"
	"io"
	mime "mime/multipart"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"go.yaml.in/yaml/v3"
	"pgregory.net/rapid"
)

const testKey = "ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIOMqqnkVzrm0SdG6UOoqKLsabgH5C9okWi0dh2l9GKJl ops: #1 'laptop'"

func fullSeed() Seed {
	return Seed{
		InstanceID: "0123", Hostname: "web", User: "ops", Password: "correct horse", PasswordRevision: "1",
		SSHKeys: []string{testKey + "\r\n"}, DNSServers: []string{"192.0.2.53"}, DNSDomains: []string{"example.com"},
		Upgrade: true,
		NICs: []NIC{
			{Index: 0, MAC: "52:54:00:12:34:56", IPv4: "192.0.2.10/24", Gateway4: "192.0.2.1", IPv6: "2001:db8::10/64", Gateway6: "2001:db8::1"},
			{Index: 1, MAC: "BC:24:11:00:00:01"},
			{Index: 2, MAC: "BC:24:11:00:00:02", IPv4: "dhcp", IPv6: "auto"},
		},
		UserData: "#cloud-config\r\n# größe\r\npackages: [htop]",
	}
}

func filesOf(t *testing.T, s Seed) map[string][]byte {
	t.Helper()
	files, err := s.Files()
	if err != nil {
		t.Fatal(err)
	}
	return files
}

// vendorParts returns the documents in the vendor data.
func vendorParts(t rapid.TB, s Seed) (parts []string) {
	t.Helper()
	data, err := s.vendorData()
	if err != nil {
		t.Fatal(err)
	}
	boundary := regexp.MustCompile(`boundary="(\w+)"`).FindSubmatch(data)[1]
	for reader := mime.NewReader(bytes.NewReader(data), string(boundary)); ; {
		part, err := reader.NextPart()
		if err != nil {
			return parts
		}
		body, _ := io.ReadAll(part)
		if part.Header.Get("Content-Transfer-Encoding") == "base64" {
			body, _ = base64.StdEncoding.DecodeString(string(body))
		}
		parts = append(parts, string(body))
	}
}

func TestOwnDocumentsPassThroughByteForByte(t *testing.T) {
	for _, data := range []string{"#!/bin/sh\necho $HOME\n", "version: v1alpha1\nmachine: {}\n---\nkind: X", "MIME-Version: 1.0\r\n\r\n\x00"} {
		s := fullSeed()
		s.UserData, s.NetworkData = data, "version: 2\r\n"
		files := filesOf(t, s)
		if string(files[UserDataFile]) != data || string(files[NetworkDataFile]) != s.NetworkData {
			t.Errorf("%q became %q beside %q", data, files[UserDataFile], files[NetworkDataFile])
		}
	}
}

func TestTextStaysText(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		text := rapid.OneOf(rapid.StringN(1, -1, -1), rapid.SampledFrom([]string{"no", "010", "<<", "~", "a\nruncmd: [x]", "*a"})).Draw(t, "text")
		s := Seed{InstanceID: text, Hostname: text, User: text, Former: &Login{User: text}}
		files, err := s.Files()
		if err != nil {
			t.Fatal(err)
		}
		var meta metaData
		var vendor vendorConfig
		if yaml.Unmarshal(files[MetaDataFile], &meta) != nil || yaml.Unmarshal([]byte(vendorParts(t, s)[0]), &vendor) != nil ||
			meta.InstanceID != text || meta.Hostname != text || vendor.User.Name != text {
			t.Fatalf("%q did not survive:\n%s\n%s", text, files[MetaDataFile], files[VendorDataFile])
		}
	})
}

func TestImageHoldsNoPlainPasswordAndLeavesNoFile(t *testing.T) {
	tmp := t.TempDir()
	t.Setenv("TMPDIR", tmp)
	image, err := fullSeed().Image()
	if err != nil {
		t.Fatal(err)
	}
	if bytes.Contains(image, []byte("correct horse")) || !bytes.Contains(image, []byte(`"$6$`)) {
		t.Error("the image must hold the password's hash and only that")
	}
	if len(image) != imageUnit {
		t.Errorf("size = %d", len(image))
	}
	if left, _ := os.ReadDir(tmp); len(left) > 0 {
		t.Errorf("left behind: %v", left)
	}
}

func TestAHashIsNotHashedAgain(t *testing.T) {
	const yescrypt = "$y$j9T$abcdefgh$0123456789abcdefghijklmnopqrstuvwxyzABCDEFG"
	s := Seed{InstanceID: "i", User: "ops", Password: yescrypt}
	if vendor := filesOf(t, s)[VendorDataFile]; !bytes.Contains(vendor, []byte(yescrypt)) {
		t.Errorf("vendor data:\n%s", vendor)
	}
	s.User = ""
	if _, err := s.Files(); err == nil || strings.Contains(err.Error(), yescrypt) {
		t.Errorf("a hash that the guest would take for plain text gave %v", err)
	}
}

func TestDigestFollowsMeaning(t *testing.T) {
	base := fullSeed().Digest()
	for name, c := range map[string]struct {
		edit    func(*Seed)
		changes bool
	}{
		"instance id":   {func(s *Seed) { s.InstanceID = "other" }, false},
		"password text": {func(s *Seed) { s.Password = "other" }, false},
		"key spelling":  {func(s *Seed) { s.SSHKeys = []string{"# mine\n" + testKey, testKey} }, false},
		"MAC case":      {func(s *Seed) { s.NICs[2].MAC = "bc:24:11:00:00:02" }, false},
		"unused NIC":    {func(s *Seed) { s.NICs = slices.Delete(s.NICs, 1, 2) }, false},
		"password":      {func(s *Seed) { s.PasswordRevision = "2" }, true},
		"comment":       {func(s *Seed) { s.UserData += "\n#" }, true},
		"other file":    {func(s *Seed) { s.UserData, s.VendorData = "", s.UserData }, true},
		"network data":  {func(s *Seed) { s.NetworkData = "version: 2" }, true},
		"hostname":      {func(s *Seed) { s.Hostname = "db" }, true},
		"user":          {func(s *Seed) { s.User = "root" }, true},
		"keys":          {func(s *Seed) { s.SSHKeys = nil }, true},
		"upgrade":       {func(s *Seed) { s.Upgrade = false }, true},
		"DNS":           {func(s *Seed) { s.DNSServers = nil }, true},
		"MAC":           {func(s *Seed) { s.NICs[0].MAC = "52:54:00:00:00:00" }, true},
		"gateway":       {func(s *Seed) { s.NICs[0].Gateway6 = "" }, true},
	} {
		s := fullSeed()
		c.edit(&s)
		if changed := s.Digest() != base; changed != c.changes {
			t.Errorf("%s: digest changed = %t", name, changed)
		}
	}
}

// Guests carry the digest, so a release that changed it would rewrite every seed.
func TestDigestIsStableAcrossReleases(t *testing.T) {
	if got := fullSeed().Digest(); got != "ed054b156d1306c026ee0f6ca36361744f60bd691c8d463b448d23fd32b6c463" {
		t.Errorf("digest = %s", got)
	}
}

func TestATemplatesSeedNamesNoHostOrDevice(t *testing.T) {
	files := filesOf(t, fullSeed().ForClones())
	if _, has := files[NetworkDataFile]; has || bytes.Contains(files[MetaDataFile], []byte("hostname")) {
		t.Errorf("files = %q", files)
	}
	if !bytes.Contains(files[MetaDataFile], []byte(testKey)) || !bytes.Contains(files[VendorDataFile], []byte(`"ops"`)) {
		t.Errorf("the login is lost: %q", files)
	}
}

func TestDNSAloneKeepsDHCP(t *testing.T) {
	s := Seed{InstanceID: "i", DNSServers: []string{"192.0.2.53"}, NICs: []NIC{{MAC: "52:54:00:12:34:56"}}}
	if network := string(filesOf(t, s)[NetworkDataFile]); !strings.Contains(network, `"dhcp"`) || !strings.Contains(network, "192.0.2.53") {
		t.Errorf("network-config:\n%s", network)
	}
}

// cloud-init goes by the vendor data of the boot before, so the first seed must say it.
func TestEverySeedHasTheNetworkAppliedAtEachBoot(t *testing.T) {
	if config := vendorParts(t, Seed{InstanceID: "i"})[0]; !strings.Contains(config, `- "boot"`) {
		t.Errorf("vendor data:\n%s", config)
	}
}

// Cloudbase-Init skips these two types of subnet, and takes any other for a static one.
func TestWindowsGetsOnlySubnetsThatCloudbaseInitKnows(t *testing.T) {
	s := fullSeed()
	s.Windows = true
	var network networkConfig
	if err := yaml.Unmarshal(filesOf(t, s)[NetworkDataFile], &network); err != nil {
		t.Fatal(err)
	}
	var dynamic []string
	for _, entry := range network.Config {
		for _, subnet := range entry.Subnets {
			if subnet.Address == "" {
				dynamic = append(dynamic, subnet.Type)
			}
		}
	}
	if !slices.Equal(dynamic, []string{"dhcp", "dhcp6"}) {
		t.Errorf("the subnets without an address are %q", dynamic)
	}
}

func TestAnAddressNeedsItsPrefixLength(t *testing.T) {
	s := fullSeed()
	s.NICs[2].IPv4 = "192.0.2.7"
	if _, err := s.Image(); err == nil || !strings.Contains(err.Error(), "net2") {
		t.Errorf("err = %v", err)
	}
}
