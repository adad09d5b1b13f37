package convert

import (
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclwrite"

	"terraform.local/pve/proxmox/internal/tool/tfconfig"
)

// A draft is the edits to a file. What is left to do needs only its text, and is done one top-level block at a time.
type draft struct {
	// module is nil for a file of Terragrunt, which is not tidied.
	*module
	file  *tfconfig.File
	edits edits
	// converted holds the new resources, which are not formatted yet.
	converted []convertedBlock
}

type convertedBlock struct {
	at   hcl.Range
	text string
}

// text returns the file's new text, and the layout of the old one if the two differ.
func (d draft) text() (string, layout, error) {
	for _, block := range d.converted {
		if _, err := tfconfig.Reparse("", block.text+"\n"); err != nil {
			return "", layout{}, cannotConvert(d.file.Path, block.at.Start.Line)
		}
		d.edits.replace(block.at, formatted(block.text))
	}
	source := d.edits.applyToFile(d.file.Source)
	if source == d.file.Source {
		return source, layout{}, nil
	}
	old := layoutOf(d.file.Source)
	if d.module != nil {
		source = d.tidy(d.file, old, source)
	}
	return source, old, nil
}

func (r *migration) finishDrafts() error {
	r.dropSyntax()
	for i, d := range r.drafts {
		r.drafts[i] = draft{}
		source, old, err := d.text()
		if err == nil {
			err = r.record(d.file, old, source)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// dropSyntax lets go of the syntax trees, which are twenty times as large as the text. Formatting leaves so much garbage
// that the collector would otherwise go over them again and again.
func (r *migration) dropSyntax() {
	r.visited, r.parsed, r.mentions, r.remote = nil, nil, nil, nil
	for _, m := range r.modules {
		m.oldBlocks, m.removed, m.localCalls, m.Calls, m.Callers = nil, nil, nil, nil, nil
		for name := range m.declared {
			m.declared[name] = declaration{}
		}
		for _, file := range slices.Concat(m.Files, m.Tests) {
			file.Body = nil
		}
	}
}

func formatted(source string) string { return string(hclwrite.Format([]byte(source))) }

// A layout describes the old text of a file.
type layout struct {
	sections []string
	has      map[string]bool
	// isFormatted says that `tofu fmt -check` passes, as far as the blocks that are not large tell.
	isFormatted bool
}

func layoutOf(source string) layout {
	old := layout{sections: tfconfig.Sections(source), has: map[string]bool{}}
	for _, text := range old.sections {
		old.has[text] = true
	}
	old.isFormatted = !slices.ContainsFunc(old.sections, func(text string) bool { return !isLarge(text) && formatted(text) != text })
	return old
}

// finished returns the file's new text, formatted if the old text was. It fails if that is not valid.
func (old layout) finished(source string) (_ string, err error) {
	sections := tfconfig.Sections(source)
	for i, text := range sections {
		switch {
		case old.has[text]:
		case isLarge(text):
			err = tfconfig.Check("", text)
		default:
			if old.isFormatted {
				sections[i] = formatted(text)
			}
			_, err = tfconfig.Reparse("", sections[i])
		}
		if err != nil {
			return "", err
		}
	}
	return strings.Join(sections, ""), nil
}
