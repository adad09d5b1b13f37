package cloudinit

import (
	"bytes"
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/GehirnInc/crypt/sha512_crypt"
)

// vendorConfig is the cloud-config with the login. It goes in vendor data, so it works
// with user data of any format, and the user's own keys override it.
type vendorConfig struct {
	ManageEtcHosts string    `yaml:"manage_etc_hosts"`
	User           *account  `yaml:"user,omitempty"`
	DisableRoot    *bool     `yaml:"disable_root,omitempty"`
	Password       string    `yaml:"password,omitempty"`
	Chpasswd       *chpasswd `yaml:"chpasswd,omitempty"`
	Upgrade        bool      `yaml:"package_upgrade,omitempty"`
	Updates        updates   `yaml:"updates"`
}

type account struct {
	Name         string `yaml:"name"`
	PasswordHash string `yaml:"hashed_passwd,omitempty"`
	LockPassword *bool  `yaml:"lock_passwd,omitempty"`
}

type chpasswd struct {
	Expire bool `yaml:"expire"`
}

type updates struct {
	Network struct {
		When []string `yaml:"when"`
	} `yaml:"network"`
}

var (
	cryptHash = regexp.MustCompile(`^\$(1|2[aby]|5|6|7|g?y)(\$[./0-9A-Za-z=]+){2,}$`)
	// cloud-init's password key takes any other hash for plain text.
	classicHash = regexp.MustCompile(`^\$(1|2[ay]|5|6)\$`)
)

// CheckPassword refuses a password that the guest would not receive as meant.
func CheckPassword(user, password string) error {
	if user == "" && cryptHash.MatchString(password) && !classicHash.MatchString(password) {
		return errors.New("cloud-init accepts this kind of password hash only for a named user: set user, or give a SHA-512 hash ($6$)")
	}
	return nil
}

// HashPassword returns a SHA-512 crypt hash, or the password itself if it is a
// hash already. Equal scopes give equal hashes, so use one scope for each guest.
func HashPassword(password, scope string) (string, error) {
	if cryptHash.MatchString(password) {
		return password, nil
	}
	salt := sha256.Sum256([]byte(scope))
	hash, err := sha512_crypt.New().Generate([]byte(password), fmt.Appendf(nil, "$6$%x", salt[:8]))
	if err != nil {
		return "", fmt.Errorf("hashing the password: %w", err)
	}
	return hash, nil
}

func (s Seed) vendorConfig(passwordHash string) vendorConfig {
	// "localhost" makes the hostname resolve and leaves the rest of /etc/hosts alone.
	c := vendorConfig{ManageEtcHosts: "localhost", Upgrade: s.Upgrade}
	if s.User != "" {
		c.User = &account{Name: s.User}
	}
	if s.User == "root" {
		c.DisableRoot = new(false)
	}
	// Otherwise a new address or MAC would need a new instance id. cloud-init reads this
	// one boot late, so it must be there before there is anything to update.
	c.Updates.Network.When = []string{"boot-new-instance", "boot"}
	switch {
	case passwordHash == "":
	case c.User != nil:
		c.User.PasswordHash, c.User.LockPassword = passwordHash, new(false)
	default:
		c.Password, c.Chpasswd = passwordHash, &chpasswd{}
	}
	return c
}

// PasswordHash returns the password as the guest gets it, or "" if there is none.
func (s Seed) PasswordHash() (string, error) {
	if s.Password == "" {
		return "", nil
	}
	hash, err := HashPassword(s.Password, s.InstanceID)
	return hash, errors.Join(err, CheckPassword(s.User, s.Password))
}

// vendorData is the settings and the boot hook, followed by the user's own vendor data if any.
func (s Seed) vendorData() ([]byte, error) {
	hash, hashErr := s.PasswordHash()
	config, configErr := marshal(s.vendorConfig(hash))
	hook, hookErr := s.bootHook(hash)
	if err := errors.Join(hashErr, configErr, hookErr); err != nil {
		return nil, err
	}
	parts := []string{mimePart("text/cloud-config", cloudConfigHeader+"\n"+string(config)), mimePart("text/cloud-boothook", hook)}
	if s.VendorData != "" {
		parts = append(parts, vendorPart(s.VendorData))
	}
	return multipart(parts...), nil
}

func vendorPart(data string) string {
	// cloud-init's own test for a MIME message, which then brings its own headers.
	if strings.Contains(strings.ToLower(data[:min(len(data), 4096)]), "mime-version:") && !strings.HasPrefix(data, "#") {
		return data
	}
	// cloud-init finds the real type of a text/plain part from its first line.
	return mimePart("text/plain", data)
}

func mimePart(contentType, body string) string {
	head := "Content-Type: " + contentType + "; charset=\"utf-8\"\n"
	if !strings.ContainsFunc(body, func(r rune) bool { return r > '~' || r == '\r' || r == 0 }) {
		return head + "\n" + body
	}
	// Python's mail parser mangles anything but ASCII.
	lines := slices.Collect(slices.Chunk([]byte(base64.StdEncoding.EncodeToString([]byte(body))), 76))
	return head + "Content-Transfer-Encoding: base64\n\n" + string(bytes.Join(lines, []byte("\n")))
}

// multipart joins whole parts. mime/multipart cannot: it writes each part's
// headers itself, and the user's message has its own.
func multipart(parts ...string) []byte {
	// No part can contain its own hash, so none can end the message early.
	boundary := fmt.Sprintf("%x", sha256.Sum256([]byte(strings.Join(parts, ""))))
	out := fmt.Appendf(nil, "Content-Type: multipart/mixed; boundary=%q\nMIME-Version: 1.0\n", boundary)
	for _, part := range parts {
		out = fmt.Appendf(out, "\n--%s\n%s", boundary, part)
	}
	return fmt.Appendf(out, "\n--%s--\n", boundary)
}
