package file

import (
	"crypto/md5"
	"crypto/sha1"
	"crypto/sha256"
	"crypto/sha512"
	"encoding/hex"
	"errors"
	"fmt"
	"hash"
	"strings"
)

// ErrChecksum is a file that does not have the checksum that the user gave.
var ErrChecksum = errors.New("checksum mismatch")

var algorithms = map[string]func() hash.Hash{
	"md5": md5.New, "sha1": sha1.New, "sha224": sha256.New224, "sha256": sha256.New, "sha384": sha512.New384, "sha512": sha512.New,
}

// Checksum is the expected hash of a file as it is published, before any
// unpacking. The zero value accepts every file.
type Checksum struct{ Algorithm, Hex string }

// ParseChecksum reads "algorithm:hex" in any case.
func ParseChecksum(text string) (Checksum, error) {
	algorithm, digits, _ := strings.Cut(strings.ToLower(text), ":")
	c := Checksum{strings.ReplaceAll(strings.TrimSpace(algorithm), "-", ""), strings.TrimSpace(digits)}
	if algorithms[c.Algorithm] == nil {
		return Checksum{}, errors.New(`write the checksum as "algorithm:hex", where the algorithm is md5, sha1, sha224, sha256, sha384 or sha512`)
	}
	if sum, err := hex.DecodeString(c.Hex); err != nil || len(sum) != c.newHash().Size() {
		return Checksum{}, fmt.Errorf("a %s checksum is %d hexadecimal digits, and %q is not", c.Algorithm, 2*c.newHash().Size(), c.Hex)
	}
	return c, nil
}

func (c Checksum) newHash() hash.Hash {
	if c.Algorithm == "" {
		return sha256.New()
	}
	return algorithms[c.Algorithm]()
}

func (c Checksum) verify(h hash.Hash) error {
	if got := hex.EncodeToString(h.Sum(nil)); c.Hex != "" && got != c.Hex {
		return fmt.Errorf("%w: the file has %s:%s, but checksum is %s:%s", ErrChecksum, c.Algorithm, got, c.Algorithm, c.Hex)
	}
	return nil
}

// Digest returns the SHA-256 of some texts, in hex.
func Digest(texts ...string) string {
	sum := sha256.Sum256([]byte(strings.Join(texts, "\x00")))
	return hex.EncodeToString(sum[:])
}
