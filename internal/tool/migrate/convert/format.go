package convert

import (
	"slices"

	"github.com/hashicorp/hcl/v2/hclwrite"

	"terraform.local/pve/proxmox/internal/tool/tfconfig"
)

func formatted(source string) string { return string(hclwrite.Format([]byte(source))) }

// A layout describes the old text of a file.
type layout struct {
	sections map[string]bool
	// isFormatted says that `tofu fmt -check` passes, as far as the blocks that are not large tell.
	isFormatted bool
}

func (r *migration) layoutOf(file *tfconfig.File) layout {
	return remembered(&r.layouts, file, func() layout {
		sections := tfconfig.Sections(file.Source)
		old := layout{sections: map[string]bool{}}
		for _, text := range sections {
			old.sections[text] = true
		}
		old.isFormatted = !slices.ContainsFunc(sections, func(text string) bool { return !isLarge(text) && formatted(text) != text })
		return old
	})
}

// finished returns a section of the file's new text, formatted if the old text was. It fails if that is not valid.
func (old layout) finished(text string) (string, error) {
	switch {
	case old.sections[text]:
		return text, nil
	case isLarge(text):
		return text, tfconfig.Check("", text)
	case old.isFormatted:
		text = formatted(text)
	}
	_, err := tfconfig.Reparse("", text)
	return text, err
}
