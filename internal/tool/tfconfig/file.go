// Package tfconfig reads a user's configuration: root modules, the modules that they call, the providers that each
// requires, and the variables, JSON and YAML that a run feeds them.
package tfconfig

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
)

// File is one file of a module.
type File struct {
	Path string
	// Source is the file's text without a byte-order mark. Ranges in Body refer to it.
	Source string
	Body   *hclsyntax.Body
	// Heredoc is set for a file that Terragrunt generates. Path is then that of Terragrunt's file.
	Heredoc *Heredoc

	byteOrderMark, identity string
}

// Read returns the text of a regular file of at most MaxFileSize.
func Read(path string) (string, error) {
	info, err := os.Stat(path)
	switch {
	case err != nil:
		return "", unreadable(path, err)
	case !info.Mode().IsRegular():
		return "", fmt.Errorf("%s is not a regular file; move it out of the module", path)
	case info.Size() > MaxFileSize:
		return "", LimitError(path + " is larger than 10 MB; split it into several files")
	}
	data, err := os.ReadFile(path)
	if err != nil {
		return "", unreadable(path, err)
	}
	if bytes.HasPrefix(data, []byte{0xFF, 0xFE}) || bytes.HasPrefix(data, []byte{0xFE, 0xFF}) {
		return "", fmt.Errorf("%s is saved as UTF-16, which Terraform cannot read either; save it as UTF-8", path)
	}
	return string(data), nil
}

func unreadable(path string, err error) error {
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		err = pathErr.Err
	}
	return fmt.Errorf("cannot read %s: %w", path, err)
}

// Parse reads the text of a file, if it is within the limits.
func Parse(path, text string) (*File, error) {
	source, pieces := strings.TrimPrefix(text, "\uFEFF"), parsedPieces{}
	body, err := parseInPieces(path, source, pieces.add)
	if err != nil {
		return nil, err
	}
	pieces.putInto(body)
	return &File{Path: path, Source: source, Body: body, byteOrderMark: text[:len(text)-len(source)]}, nil
}

// Check returns the error that Parse would, and holds little memory meanwhile.
func Check(path, source string) error {
	_, err := parseInPieces(path, source, func(int, hclsyntax.Node) {})
	return err
}

// Reparse reads a block or a few that were made from what Parse has accepted. No limits apply.
func Reparse(path, source string) (*File, error) {
	body, err := parseBody([]byte(source), path, hcl.InitialPos)
	return &File{Path: path, Source: source, Body: body}, err
}

func syntaxError(diags hcl.Diagnostics) error {
	for _, diag := range diags {
		if diag.Severity == hcl.DiagError {
			return fmt.Errorf("%s:%d: syntax error: %s. %s", diag.Subject.Filename, diag.Subject.Start.Line, diag.Summary, diag.Detail)
		}
	}
	return nil
}

// Text returns the source in the range.
func (f *File) Text(r hcl.Range) string { return f.Source[r.Start.Byte:r.End.Byte] }

// OnDisk returns a source as this file stores it: with its byte-order mark, if it had one.
func (f *File) OnDisk(source string) string { return f.byteOrderMark + source }

// IsOverride reports whether the file's blocks amend those of other files.
func (f *File) IsOverride() bool {
	name := f.Path
	if f.Heredoc != nil {
		name = f.Heredoc.name
	}
	name = strings.TrimSuffix(strings.TrimSuffix(strings.TrimSuffix(name, ".json"), ".tf"), ".tofu")
	name = name[strings.LastIndexAny(name, `/\`)+1:]
	return name == "override" || strings.HasSuffix(name, "_override")
}
