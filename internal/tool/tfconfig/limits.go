package tfconfig

import (
	"errors"
	"fmt"
	"strings"

	"github.com/hashicorp/hcl/v2"
)

// The limits on what is read. The guide to switching lists them.
const (
	// MaxFileSize is the size of the largest file.
	MaxFileSize = 10 << 20
	// maxTokens bounds the memory of a file's syntax tree, and maxUncut that of the tokens which are parsed at once.
	maxTokens = 4_000_000
	maxUncut  = 500_000
	// maxDepth and maxChain bound the height of a syntax tree, and so each recursion over it.
	maxDepth = 200
	maxChain = 1000
	// maxTextSize is that of a string, a comment, a template or a YAML document, which can only be read whole.
	maxTextSize = 1 << 20
	// The parser's time grows with the square of a string's lines, and of a number's digits.
	maxStringParts = 10_000
	maxDigits      = 1000
	maxJSONValues  = 500_000
	maxModuleDepth = 100
)

// A LimitError says that a file is past a limit, so that the CLI may well accept it.
type LimitError string

func (e LimitError) Error() string { return string(e) }

// IsPastLimit reports whether a LimitError is the cause.
func IsPastLimit(err error) bool {
	_, is := errors.AsType[LimitError](err)
	return is
}

// PastLimit returns a LimitError for a place. The text names the limit and the way out.
func PastLimit(at hcl.Range, format string, args ...any) error {
	return LimitError(fmt.Sprintf("%s:%d: ", at.Filename, at.Start.Line) + fmt.Sprintf(format, args...))
}

// checkNumber also bounds the exponent, because 1e999999999 is written out wherever it becomes a string.
func checkNumber(number string, at hcl.Range) error {
	_, exponent, _ := strings.Cut(strings.ToLower(number), "e")
	if len(number) > maxDigits || len(strings.TrimLeft(exponent, "+-0")) > 3 {
		return PastLimit(at, "a number has more than %d digits; if it is text, put it in quotes", maxDigits)
	}
	return nil
}
