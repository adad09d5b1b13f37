package adopt

import (
	"cmp"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2/hclwrite"
	"github.com/zclconf/go-cty/cty"

	"terraform.local/pve/proxmox/internal/option"
	"terraform.local/pve/proxmox/internal/pve"
)

// generated names what Proxmox makes up for each guest, and nobody wants to read.
var generated = []string{"smbios.uuid", "vm_generation_id"}

// first names the attributes that lead a resource.
var first = []string{"vm_id", "name", "node"}

// body prints one resource.
type body struct {
	*candidate
	links links
}

func (b body) print() string {
	table := slices.Clone(b.resource.Rows)
	rank := func(row *option.Option) int {
		switch i := slices.Index(first, row.Name); {
		case b.isGuest && i >= 0:
			return i - len(first)
		case b.resource.Identity.Rows.Find(row.Name) != nil:
			return -1
		case row.IsRepeated():
			return 2 + int(option.TypeBlock)
		case row.IsGroup():
			return 1 + int(row.Type)
		}
		return 0
	}
	slices.SortStableFunc(table, func(one, other *option.Option) int { return rank(one) - rank(other) })
	return b.braces(table, b.state, nil)
}

// braces returns what differs from the defaults in an object.
func (b body) braces(table option.Rows, object option.Value, path option.Path) string {
	object = b.withForeignVolume(table, object)
	var lines []string
	for _, row := range table {
		line := b.line(row, object.Get(row.Name), path.Child(row.Name))
		if line != "" && (row.IsGroup() || row.IsRepeated()) && lines != nil && len(path) < 2 {
			line = "\n" + line
		}
		if line != "" {
			lines = append(lines, line)
		}
	}
	if lines == nil {
		return "{}"
	}
	return "{\n" + strings.Join(lines, "\n") + "\n}"
}

// withForeignVolume names a volume that is not the guest's own, instead of describing a new one like it.
func (b body) withForeignVolume(table option.Rows, device option.Value) option.Value {
	volume := device.Get("volume_id")
	if !b.isGuest || table.Find("volume") == nil || !volume.IsSet() || pve.VolumeID(volume.Text()).Owner() == b.guest {
		return device
	}
	return device.With(volume, "volume").Without("storage").Without("size").Without("format")
}

func (b body) line(row *option.Option, value option.Value, path option.Path) string {
	switch {
	case !value.IsSet() || row.Spec.Role == option.Output || row.Spec.Sensitive || slices.Contains(generated, path.String()):
		return ""
	case row.Spec.Slots != nil:
		var entries []string
		for _, slot := range value.Names() {
			entries = append(entries, slot+" = "+oneLine(b.braces(row.Fields(), value.Get(slot), path.Child(slot))))
		}
		if entries == nil {
			return ""
		}
		return row.Name + " = {\n" + strings.Join(entries, "\n") + "\n}"
	case row.IsRepeated():
		blocks := make([]string, len(value.Items()))
		for i, item := range value.Items() {
			blocks[i] = row.Name + " " + b.braces(row.Fields(), item, path)
		}
		return strings.Join(blocks, "\n\n")
	case row.IsGroup():
		content := b.braces(row.Fields(), value, path)
		// The block of any other object tells its type.
		if content == "{}" && b.isGuest && (!row.IsDevice() || row.Spec.MayBeEmpty) {
			return ""
		}
		if row.Type == option.TypeBlock {
			return row.Name + " " + content
		}
		return row.Name + " = " + oneLine(content)
	case row.Same(value, row.Spec.Initial.Or(row.Spec.Default)) && !row.Spec.Required, b.isGuest && row.Name == "format" && value.Text() == "raw":
		return ""
	}
	if lines := heredoc(row, value); lines != "" {
		return row.Name + " = " + lines
	}
	return row.Name + " = " + b.expression(row, value, path)
}

// lineWidth is the longest that an object may be on one line.
const lineWidth = 100

func oneLine(object string) string {
	inner := strings.TrimSuffix(strings.TrimPrefix(object, "{\n"), "\n}")
	if inner == object || len(inner) > lineWidth || strings.Contains(inner, "[\n") || strings.Contains(inner, "{\n") || strings.Contains(inner, "<<-") {
		return object
	}
	return "{ " + strings.ReplaceAll(inner, "\n", ", ") + " }"
}

func (b body) expression(row *option.Option, value option.Value, path option.Path) string {
	if reference := b.links.reference(b.candidate, path.String(), value.Text()); reference != "" {
		return reference
	}
	switch row.Type {
	case option.TypeString:
		return quote(trimmed(row, value))
	case option.TypeObject:
		return oneLine(b.braces(row.Fields(), value, path))
	case option.TypeMap:
		var entries []string
		for _, key := range value.Names() {
			entries = append(entries, quote(key)+" = "+b.expression(row.Spec.Elem, value.Get(key), path.Child(key)))
		}
		return "{\n" + strings.Join(entries, "\n") + "\n}"
	case option.TypeList, option.TypeSet:
		items := make([]string, len(value.Items()))
		for i, item := range value.Items() {
			items[i] = b.expression(row.Spec.Elem, item, path)
		}
		if joined := strings.Join(items, ", "); len(joined) <= lineWidth {
			return "[" + joined + "]"
		}
		return "[\n" + strings.Join(items, ",\n") + ",\n]"
	}
	return row.Literal(value)
}

func quote(s string) string { return string(hclwrite.TokensForValue(cty.StringVal(s)).Bytes()) }

// trimmed returns a text without its last line ends, unless they count.
func trimmed(row *option.Option, value option.Value) string {
	if text := strings.TrimRight(value.Text(), "\n"); row.Same(option.Of(text), value) {
		return text
	}
	return value.Text()
}

// heredoc returns a text of several lines in that form, or "" if it is no such text, or would be changed by it.
func heredoc(row *option.Option, value option.Value) string {
	lines := strings.Split(strings.TrimRight(value.Text(), "\n"), "\n")
	isPlain := func(line string) bool {
		return strings.TrimSpace(line) != "EOT" && !strings.Contains(line, "${") && !strings.Contains(line, "%{") && strings.TrimRight(line, " \t\r") == line
	}
	if len(lines) == 1 || cmp.Or(lines[0], " ")[0] <= ' ' || slices.ContainsFunc(lines, func(line string) bool { return !isPlain(line) }) ||
		!row.Same(option.Of(strings.Join(lines, "\n")+"\n"), value) {
		return ""
	}
	return "<<-EOT\n" + strings.ReplaceAll("    "+strings.Join(lines, "\n    ")+"\n", "\n    \n", "\n\n") + "  EOT"
}
