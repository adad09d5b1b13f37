package tfconfig

import (
	"bytes"
	"iter"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
)

// windowSize is how much text is lexed at once. A token takes about a hundred bytes, so a whole file's are too many to hold.
const windowSize = 16 << 10

// tokensOf yields the tokens of a text in the native syntax, or an error that ends them.
func tokensOf(source []byte, at hcl.Range) iter.Seq2[hclsyntax.Token, error] {
	return func(yield func(hclsyntax.Token, error) bool) {
		for len(source) > 0 {
			tokens, err := firstTokens(source, at)
			if err != nil {
				yield(hclsyntax.Token{}, err)
				return
			}
			for _, token := range tokens {
				if !yield(token, nil) {
					return
				}
			}
			end := tokens[len(tokens)-1].Range.End
			source, at.Start = source[end.Byte-at.Start.Byte:], end
		}
	}
}

// firstTokens returns the tokens up to a place where the lexer can start afresh.
func firstTokens(source []byte, at hcl.Range) (hclsyntax.Tokens, error) {
	for size := windowSize; ; size *= 2 {
		tokens, diags := hclsyntax.LexConfig(source[:min(size, len(source))], at.Filename, at.Start)
		if size < len(source) {
			tokens = settled(tokens)
		}
		for _, diag := range diags {
			if len(tokens) > 0 && diag.Subject.Start.Byte < tokens[len(tokens)-1].Range.End.Byte {
				return nil, syntaxError(hcl.Diagnostics{diag})
			}
		}
		if len(tokens) > 0 {
			return tokens, nil
		}
		if size >= maxTextSize {
			return nil, PastLimit(at, "a line, string or comment is larger than 1 MB; check that it is closed, split it, or move it to a file of its own")
		}
	}
}

// settled drops the tokens that the text after them could change: those after the last line end or comma outside a string.
func settled(tokens hclsyntax.Tokens) hclsyntax.Tokens {
	inStrings, end := 0, 0
	for i, token := range tokens {
		switch token.Type {
		case hclsyntax.TokenOQuote, hclsyntax.TokenOHeredoc:
			inStrings++
		case hclsyntax.TokenCQuote, hclsyntax.TokenCHeredoc:
			inStrings--
		case hclsyntax.TokenQuotedNewline: // The lexer reports the string that is not closed.
			return tokens[:i+1]
		case hclsyntax.TokenStar: // A comment whose end is not in sight is lexed as operators.
			if i > 0 && tokens[i-1].Type == hclsyntax.TokenSlash && tokens[i-1].Range.End == token.Range.Start {
				return tokens[:end]
			}
		}
		if inStrings == 0 && (endsLine(token) || token.Type == hclsyntax.TokenComma) {
			end = i + 1
		}
	}
	return tokens[:end]
}

func endsLine(token hclsyntax.Token) bool {
	return token.Type == hclsyntax.TokenNewline || token.Type == hclsyntax.TokenComment && bytes.HasSuffix(token.Bytes, []byte("\n"))
}

// Sections cuts a file's text after each line that ends a top-level block. Each section parses and formats on its own as
// it does in the file.
func Sections(source string) (sections []string) {
	depth, from, previous := 0, 0, hclsyntax.TokenNil
	isArgument := false
	for token, err := range tokensOf([]byte(source), start("")) {
		if err != nil {
			break // The parser reports it for the last section.
		}
		switch {
		case closerOf[token.Type] != 0:
			depth++
		case isCloser(token.Type):
			depth--
		case depth == 0 && token.Type == hclsyntax.TokenEqual:
			isArgument = true
		case depth == 0 && endsLine(token):
			if token.Type == hclsyntax.TokenNewline && previous == hclsyntax.TokenCBrace && !isArgument {
				sections, from = append(sections, source[from:token.Range.End.Byte]), token.Range.End.Byte
			}
			isArgument = false
		}
		previous = token.Type
	}
	return append(sections, source[from:])
}

var closerOf = map[hclsyntax.TokenType]hclsyntax.TokenType{
	hclsyntax.TokenOBrace: hclsyntax.TokenCBrace, hclsyntax.TokenOBrack: hclsyntax.TokenCBrack, hclsyntax.TokenOParen: hclsyntax.TokenCParen,
	hclsyntax.TokenOQuote: hclsyntax.TokenCQuote, hclsyntax.TokenOHeredoc: hclsyntax.TokenCHeredoc,
	hclsyntax.TokenTemplateInterp: hclsyntax.TokenTemplateSeqEnd, hclsyntax.TokenTemplateControl: hclsyntax.TokenTemplateSeqEnd,
}

func isCloser(token hclsyntax.TokenType) bool {
	switch token {
	case hclsyntax.TokenCBrace, hclsyntax.TokenCBrack, hclsyntax.TokenCParen, hclsyntax.TokenCQuote, hclsyntax.TokenCHeredoc, hclsyntax.TokenTemplateSeqEnd:
		return true
	}
	return false
}
