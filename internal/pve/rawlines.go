package pve

import (
	"context"
	"encoding/json"
	"strings"
	"unicode"
	"unicode/utf8"
)

// RawLines are a container's lxc.* lines in their order, each as "key: value". The API shows them, but cannot write them.
type RawLines []string

// UnmarshalJSON reads the pairs that a config has under "lxc".
func (l *RawLines) UnmarshalJSON(data []byte) error {
	var pairs [][2]Text
	err := json.Unmarshal(data, &pairs)
	for _, pair := range pairs {
		l.add(string(pair[0]), string(pair[1]))
	}
	return err
}

func (l *RawLines) add(key, value string) {
	*l = append(*l, strings.TrimSpace(key+": "+fromBytes(value)))
}

// fromBytes undoes how the API sends a file's text, which is with a character for each byte.
func fromBytes(text string) string {
	var bytes []byte
	for _, r := range text {
		if r > unicode.MaxLatin1 {
			return text
		}
		bytes = append(bytes, byte(r))
	}
	if !utf8.Valid(bytes) {
		return text
	}
	return string(bytes)
}

// RawLines reads a container's lines, which GuestConfig lacks, and the digest of the file that they are from.
func (c *Client) RawLines(ctx context.Context, guest Guest) (lines RawLines, digest string, err error) {
	var config struct {
		Lines  RawLines `json:"lxc"`
		Digest Text     `json:"digest"`
	}
	err = c.Get(ctx, guest.Path("config"), nil, &config)
	return config.Lines, string(config.Digest), err
}

// ErrorOnNode returns the failure of Proxmox's own code that was run on a node. It has the same kinds as a request's.
func ErrorOnNode(message string) error {
	e := &Error{Message: message}
	e.classify()
	return e
}
