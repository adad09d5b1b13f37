package firewall

import (
	"context"
	"crypto/sha1" //nolint:gosec // Proxmox's digests are SHA-1.
	"encoding/hex"
	"maps"
	"slices"
	"strconv"

	"terraform.local/pve/proxmox/internal/engine/object"
	"terraform.local/pve/proxmox/internal/option"
	"terraform.local/pve/proxmox/internal/pve"
)

// mirror is a copy of a list of rules that is kept current without reading the whole list after each write.
// Proxmox shows the digest of the whole list with any one rule. If the copy has that digest, it is the list.
type mirror struct {
	c    *object.Cluster
	path string
	// rules are in the form of ruleRows, and hashed holds each one's share of the digest's input.
	rules  []option.Config
	hashed [][]byte
	digest string
	// opaque is set if the digest does not follow from what Proxmox shows.
	opaque bool
}

// read reads the whole list.
func (m *mirror) read(ctx context.Context) error {
	rows, err := m.c.List(ctx, m.path, nil)
	slices.SortFunc(rows, byPosition)
	m.hashed, m.digest = nil, ""
	for _, row := range rows {
		m.hashed, m.digest = append(m.hashed, digestInput(row)), row["digest"]
	}
	m.rules, m.opaque = fromWire(rows), len(rows) > 0 && m.digest != digestOf(m.hashed)
	return object.GoneIfMissing(err)
}

func (m *mirror) at(position int) string { return m.path + "/" + strconv.Itoa(position) }

// send writes a step. Proxmox checks the digest of all but an insertion, which addresses no other rule.
func (m *mirror) send(ctx context.Context, s step) error {
	switch s.verb {
	case insert:
		return m.c.Post(ctx, m.path, object.Edit{Want: onWire(s.rule)}.Params(), nil)
	case move:
		return m.c.Put(ctx, m.at(s.at), pve.Params{}.SetInt("moveto", s.to).Set("digest", m.digest), nil)
	case rewrite:
		return m.c.Put(ctx, m.at(s.at), object.Edit{Have: onWire(m.rules[s.at]), Want: onWire(s.rule)}.Params().Set("digest", m.digest), nil)
	default:
		return m.c.Delete(ctx, m.at(s.at), pve.Params{}.Set("digest", m.digest), nil)
	}
}

// follow brings the copy up to date after a step, and reports whether that step is all that has happened to the list.
func (m *mirror) follow(ctx context.Context, s step) (asExpected bool, _ error) {
	if m.rules = take(s, m.rules, s.rule); m.confirm(ctx, s) {
		return true, nil
	}
	expected := m.rules
	err := m.read(ctx)
	return slices.EqualFunc(m.rules, expected, identical), err
}

// confirm reads one rule: the one that the step wrote, which Proxmox may have respelled or added keys to, or else the first.
func (m *mirror) confirm(ctx context.Context, s step) bool {
	at := 0
	if s.verb == rewrite {
		at = s.at
	}
	var row object.FlatObject
	if m.opaque || len(m.rules) == 0 || m.c.Get(ctx, m.at(at), nil, &row) != nil { // Reading the list reports a failure that lasts.
		return false
	}
	m.hashed, m.digest = take(s, m.hashed, digestInput(option.Config(row))), row["digest"]
	stored := fromWire([]option.Config{option.Config(row).Clone()})[0]
	if m.digest != digestOf(m.hashed) || !identical(stored, m.rules[at]) {
		return false
	}
	m.rules[at] = stored
	return true
}

// digestInput returns what Proxmox hashes of a rule: a line for each key that it stores or derives, in their order.
func digestInput(row option.Config) (lines []byte) {
	for _, key := range slices.Sorted(maps.Keys(row)) {
		if key != "pos" && key != "digest" && key != "errors" {
			lines = append(lines, key+":"+row[key]+"\n"...)
		}
	}
	return lines
}

func digestOf(hashed [][]byte) string {
	hash := sha1.New() //nolint:gosec // Proxmox's digests are SHA-1.
	for _, lines := range hashed {
		hash.Write(lines)
	}
	return hex.EncodeToString(hash.Sum(nil))
}
