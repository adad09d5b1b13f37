package node

import (
	"slices"
	"strings"
)

// hostEntry is an address of /etc/hosts with its names.
type hostEntry struct {
	address string
	names   []string
	// line is the entry as the file has it, and above the comments and blank lines that lead up to it.
	line, above string
}

type hostEntries []hostEntry

// addressesOf returns the addresses that the entries give a name, in their order.
func (entries hostEntries) addressesOf(name string) (addresses []string) {
	for _, entry := range entries {
		if slices.ContainsFunc(entry.names, func(other string) bool { return strings.EqualFold(name, other) }) {
			addresses = append(addresses, entry.address)
		}
	}
	return addresses
}

// hostsFile is /etc/hosts. head and tail are what stands before its first entry and after its last.
type hostsFile struct {
	head, tail string
	entries    hostEntries
}

func parseHosts(text string) (file hostsFile) {
	for line := range strings.Lines(text) {
		entry, comment, commented := strings.Cut(strings.TrimSpace(line), "#")
		words := strings.Fields(entry)
		if len(words) < 2 {
			file.tail += strings.TrimSpace(line) + "\n"
			continue
		}
		if file.entries == nil {
			file.head, file.tail = file.tail, ""
		}
		if commented { // Proxmox refuses to write a comment on the line of an entry.
			file.tail += "#" + comment + "\n"
		}
		file.entries = append(file.entries, hostEntry{address("").Normal(words[0]), words[1:], strings.TrimSpace(entry), file.tail})
		file.tail = ""
	}
	return file
}

// with returns the file's text with other entries. A comment stays above the entry of its address, or goes to the end if that is gone.
func (f hostsFile) with(entries hostEntries) string {
	var text strings.Builder
	text.WriteString(f.head)
	rest := slices.Clone(f.entries)
	for _, entry := range entries {
		line := entry.address + " " + strings.Join(entry.names, " ")
		if i := slices.IndexFunc(rest, func(old hostEntry) bool { return old.address == entry.address }); i >= 0 {
			if text.WriteString(rest[i].above); slices.Equal(rest[i].names, entry.names) {
				line = rest[i].line
			}
			rest = slices.Delete(rest, i, i+1)
		}
		text.WriteString(line + "\n")
	}
	for _, gone := range rest {
		text.WriteString(gone.above)
	}
	return text.String() + f.tail
}
