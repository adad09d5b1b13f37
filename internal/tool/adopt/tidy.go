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

func (c *candidate) body() string {
	// A written power state would be enforced against whoever starts or stops the guest.
	state, table := c.result.State.Without("running"), slices.Clone(c.kind.Traits().Rows)
	// Pinning a guest that HA places would fight it.
	if c.HAState == "" {
		state = state.With(state.Get("current_node"), "node")
	}
	rank := func(row *option.Option) int {
		if i := slices.Index(first, row.Name); i >= 0 {
			return i - len(first)
		}
		if row.IsGroup() {
			return 1 + int(row.Type)
		}
		return 0
	}
	slices.SortStableFunc(table, func(a, b *option.Option) int { return rank(a) - rank(b) })
	return c.braces(table, state, nil)
}

// braces returns what differs from the defaults in an object.
func (c *candidate) braces(table option.Rows, object option.Value, path option.Path) string {
	object = c.withForeignVolume(table, object)
	var lines []string
	for _, row := range table {
		line := c.line(row, object.Get(row.Name), path.Child(row.Name))
		if line != "" && row.IsGroup() && lines != nil && len(path) < 2 {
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
func (c *candidate) withForeignVolume(table option.Rows, device option.Value) option.Value {
	volume := device.Get("volume_id")
	if table.Find("volume") == nil || !volume.IsSet() || pve.VolumeID(volume.Text()).Owner() == c.ID {
		return device
	}
	return device.With(volume, "volume").Without("storage").Without("size").Without("format")
}

func (c *candidate) line(row *option.Option, value option.Value, path option.Path) string {
	switch {
	case !value.IsSet() || row.Spec.Role == option.Output || row.Spec.Sensitive || slices.Contains(generated, path.String()):
		return ""
	case row.Spec.Slots != nil:
		var entries []string
		for _, slot := range value.Names() {
			entries = append(entries, slot+" = "+oneLine(c.braces(row.Fields(), value.Get(slot), path.Child(slot))))
		}
		if entries == nil {
			return ""
		}
		return row.Name + " = {\n" + strings.Join(entries, "\n") + "\n}"
	case row.IsGroup():
		content := c.braces(row.Fields(), value, path)
		if content == "{}" && (!row.IsDevice() || row.Spec.MayBeEmpty) {
			return ""
		}
		if row.Type == option.TypeBlock {
			return row.Name + " " + content
		}
		return row.Name + " = " + oneLine(content)
	case row.Same(value, row.Spec.Initial.Or(row.Spec.Default)) && !row.Spec.Required, row.Name == "format" && value.Text() == "raw":
		return ""
	}
	return row.Name + " = " + literal(row, value)
}

// lineWidth is the longest that an object may be on one line.
const lineWidth = 100

func oneLine(object string) string {
	inner := strings.TrimSuffix(strings.TrimPrefix(object, "{\n"), "\n}")
	if inner == object || len(inner) > lineWidth || strings.Contains(inner, "[\n") || strings.Contains(inner, "{\n") {
		return object
	}
	return "{ " + strings.ReplaceAll(inner, "\n", ", ") + " }"
}

func literal(row *option.Option, value option.Value) string {
	switch row.Type {
	case option.TypeString:
		return text(value.Text())
	case option.TypeMap:
		var entries []string
		for _, key := range value.Names() {
			entries = append(entries, quote(key)+" = "+literal(row.Spec.Elem, value.Get(key)))
		}
		return "{\n" + strings.Join(entries, "\n") + "\n}"
	case option.TypeList, option.TypeSet:
		items := make([]string, len(value.Items()))
		for i, item := range value.Items() {
			items[i] = literal(row.Spec.Elem, item)
		}
		if joined := strings.Join(items, ", "); len(joined) <= lineWidth {
			return "[" + joined + "]"
		}
		return "[\n" + strings.Join(items, ",\n") + ",\n]"
	}
	return row.Literal(value)
}

func quote(s string) string { return string(hclwrite.TokensForValue(cty.StringVal(s)).Bytes()) }

// text writes notes of several lines as a heredoc, unless that would change them.
func text(s string) string {
	lines := strings.Split(strings.TrimRight(s, "\n"), "\n")
	isPlain := func(line string) bool {
		return strings.TrimSpace(line) != "EOT" && !strings.Contains(line, "${") && !strings.Contains(line, "%{") && strings.TrimRight(line, " \t\r") == line
	}
	if len(lines) == 1 || cmp.Or(lines[0], " ")[0] <= ' ' || slices.ContainsFunc(lines, func(line string) bool { return !isPlain(line) }) {
		return quote(strings.Join(lines, "\n"))
	}
	return "<<-EOT\n" + strings.ReplaceAll("    "+strings.Join(lines, "\n    ")+"\n", "\n    \n", "\n\n") + "  EOT"
}
