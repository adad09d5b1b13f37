package pve

import (
	"fmt"
	"net/url"
	"strings"
	"unicode"
)

// Proxmox decodes parameters as UTF-8, but takes each byte of a path, a header and its list of users for a character.

// IsLatin1 reports whether Proxmox can store a user id with one byte for each character.
func IsLatin1(text string) bool {
	return !strings.ContainsFunc(text, func(r rune) bool { return r > unicode.MaxLatin1 })
}

// withUserIDAsStored respells the id in a path below /access/users.
func withUserIDAsStored(path string) string {
	const users = "/access/users/"
	rest, namesUser := strings.CutPrefix(path, users)
	id, _, _ := strings.Cut(rest, "/")
	text, err := url.PathUnescape(id)
	if !namesUser || err != nil || !IsLatin1(text) {
		return path
	}
	var stored []byte
	for _, r := range text {
		stored = append(stored, byte(r))
	}
	return users + url.PathEscape(string(stored)) + rest[len(id):]
}

// tokenAsStored respells the user id in a token, for a header.
func tokenAsStored(token string) string {
	var stored strings.Builder
	for _, r := range token {
		if r > unicode.MaxASCII && IsLatin1(token) {
			fmt.Fprintf(&stored, "%%%X", r)
		} else {
			stored.WriteRune(r)
		}
	}
	return stored.String()
}
