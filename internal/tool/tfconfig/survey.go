package tfconfig

import (
	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
)

// pieceTokens is the length from which a run of items is parsed on its own.
const pieceTokens = 10_000

// A container is what a pair of brackets holds, as far as that decides where its items end.
type container uint8

const (
	inOther container = iota
	inBody
	inObject
	inTuple
)

// A survey goes over the tokens before the parser does. It checks the limits, and finds the pieces to parse.
type survey struct {
	open   []level
	pieces []piece
	// uncut counts the tokens that are in no piece.
	tokens, uncut int
	previous      hclsyntax.TokenType
}

// A level is a bracket or a string that is open, or the whole text.
type level struct {
	container
	closer       hclsyntax.TokenType
	start, depth int
	// parts and directives count, in a string, the runs of fixed text and the %{if} and %{for} that are open.
	parts, directives int
	// links counts the operators and steps of the current item, inner those of the longest chain in its brackets, and
	// longest those of any item.
	links, inner, longest int
	inItem, isArgument    bool
	// run is the start of the first item that is in no piece, and uncutAtRun the survey's count there.
	run        hcl.Pos
	uncutAtRun int
}

func newSurvey(whole container) *survey { return &survey{open: []level{{container: whole, start: -1}}} }

func (s *survey) innermost() *level { return &s.open[len(s.open)-1] }

func (s *survey) add(token hclsyntax.Token) error {
	switch in := s.innermost(); {
	case token.Type == in.closer:
		s.open = s.open[:len(s.open)-1]
		s.innermost().inner = max(s.innermost().inner, in.longest)
	case token.Type == hclsyntax.TokenComma, endsLine(token) && (in.container == inBody || in.container == inObject):
		in.links, in.inner, in.inItem, in.isArgument = 0, 0, false, false
	case token.Type == hclsyntax.TokenNewline, token.Type == hclsyntax.TokenComment, token.Type == hclsyntax.TokenEOF:
	default:
		if !in.inItem {
			s.startItem(token)
		}
		s.count(token)
	}
	s.tokens, s.uncut = s.tokens+1, s.uncut+1
	return s.check(token)
}

// startItem ends a piece before the item, if the run is long enough.
func (s *survey) startItem(first hclsyntax.Token) {
	in := s.innermost()
	in.inItem = true
	switch isFor := string(first.Bytes) == "for" && in.container != inBody; {
	case in.run.Line == 0 && isFor:
		in.container = inOther
	case in.run.Line == 0:
		in.run, in.uncutAtRun = first.Range.Start, s.uncut
	case in.container != inOther && !isFor && s.uncut-in.uncutAtRun >= pieceTokens: // A piece that starts with "for" would be a loop.
		s.pieces = append(s.pieces, piece{container: in.container, owner: in.start, start: in.run, end: first.Range.Start.Byte})
		in.run, s.uncut = first.Range.Start, in.uncutAtRun
	}
}

func (s *survey) count(token hclsyntax.Token) {
	in := s.innermost()
	switch token.Type {
	case hclsyntax.TokenEqual:
		in.isArgument = true
	case hclsyntax.TokenQuotedLit, hclsyntax.TokenStringLit:
		in.parts++
	case hclsyntax.TokenIdent:
		if s.previous == hclsyntax.TokenTemplateControl && len(s.open) > 1 {
			text := &s.open[len(s.open)-2]
			text.directives = max(text.directives+directiveDepth[string(token.Bytes)], 0)
		}
	case hclsyntax.TokenQuestion, hclsyntax.TokenDot, hclsyntax.TokenOBrack, hclsyntax.TokenBang, hclsyntax.TokenAnd, hclsyntax.TokenOr,
		hclsyntax.TokenPlus, hclsyntax.TokenMinus, hclsyntax.TokenStar, hclsyntax.TokenSlash, hclsyntax.TokenPercent,
		hclsyntax.TokenEqualOp, hclsyntax.TokenNotEqual, hclsyntax.TokenLessThan, hclsyntax.TokenLessThanEq,
		hclsyntax.TokenGreaterThan, hclsyntax.TokenGreaterThanEq:
		in.links++
	}
	if s.previous = token.Type; closerOf[token.Type] != 0 {
		s.open = append(s.open, in.opened(token))
	}
}

var directiveDepth = map[string]int{"if": 1, "for": 1, "endif": -1, "endfor": -1}

// opened returns the level that a token opens in this one.
func (l *level) opened(token hclsyntax.Token) level {
	inner := level{closer: closerOf[token.Type], start: token.Range.Start.Byte, depth: l.depth + l.directives + 1}
	switch {
	case token.Type == hclsyntax.TokenOQuote, token.Type == hclsyntax.TokenOHeredoc:
		inner.depth = l.depth
	case token.Type == hclsyntax.TokenOBrack:
		inner.container = inTuple // or an index, which has one item
	case token.Type == hclsyntax.TokenOBrace && l.container == inBody && !l.isArgument:
		inner.container = inBody
	case token.Type == hclsyntax.TokenOBrace:
		inner.container = inObject
	}
	return inner
}

func (s *survey) check(token hclsyntax.Token) error {
	in, at := s.innermost(), token.Range
	in.longest = max(in.longest, in.links+in.inner)
	switch {
	case in.depth > maxDepth:
		return PastLimit(at, "brackets are nested more than %d deep, with blocks and %%{...}; check that each is closed, or move inner parts into locals", maxDepth)
	case in.longest > maxChain:
		return PastLimit(at, "an expression chains more than %d operators, conditions and steps; split it into locals, or look the value up in a map", maxChain)
	case in.parts > maxStringParts:
		return PastLimit(at, "a string has more than %d lines or parts; move the text to a file of its own, and read that with file()", maxStringParts)
	case s.uncut > maxUncut:
		return PastLimit(at, "more than %d tokens are in one call, loop or string, or between two items; split it into locals", maxUncut)
	case s.tokens > maxTokens:
		return PastLimit(at, "the file has more than %d tokens; split it into several files", maxTokens)
	case token.Type == hclsyntax.TokenNumberLit:
		return checkNumber(string(token.Bytes), at)
	}
	return nil
}

// surveyFile returns the pieces of a file that is within the limits, the inner ones first.
func surveyFile(path string, source []byte) ([]piece, error) {
	s := newSurvey(inBody)
	for token, err := range tokensOf(source, start(path)) {
		if err == nil {
			err = s.add(token)
		}
		if err != nil {
			return nil, err
		}
	}
	return s.pieces, nil
}

// checkLimits is for a template or an expression, which is parsed whole.
func checkLimits(text string, at hcl.Range, lex func([]byte, string, hcl.Pos) (hclsyntax.Tokens, hcl.Diagnostics)) error {
	if len(text) > maxTextSize {
		return PastLimit(at, "a template or value is larger than 1 MB; split it")
	}
	tokens, _ := lex([]byte(text), at.Filename, at.Start) // The parser reports what is wrong.
	s := newSurvey(inOther)
	for _, token := range tokens {
		err := s.add(token)
		if err == nil && s.tokens > maxUncut {
			err = PastLimit(token.Range, "a template or value has more than %d tokens; split it", maxUncut)
		}
		if err != nil {
			return err
		}
	}
	return nil
}
