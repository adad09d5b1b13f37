package tfconfig

import (
	"fmt"
	"reflect"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/hashicorp/hcl/v2/hclsyntax"
)

var repeat = strings.Repeat

func numbered(n int, format string) string {
	var text strings.Builder
	for i := range n {
		fmt.Fprintf(&text, format, i)
	}
	return text.String()
}

func TestEachLimitHoldsExactly(t *testing.T) {
	for _, c := range []struct {
		limit int
		want  string
		value func(n int) string
	}{
		{maxDepth, "nested more than 200", func(n int) string { return repeat("(", n) + "1" + repeat(")", n) }},
		{maxDepth, "nested more than 200", func(n int) string { return repeat(`"${`, n) + "1" + repeat(`}"`, n) }},
		{maxDepth - 1, "nested more than 200", func(n int) string { return `"` + repeat("%{if a}", n) + repeat("%{endif}", n) + `"` }},
		{maxChain, "chains more than 1000", func(n int) string { return repeat("a ? 1 : ", n) + "2" }},
		{maxChain, "chains more than 1000", func(n int) string { return "(" + repeat("1 + ", n/2) + "1)" + repeat(" * 2", n-n/2) }},
		{maxChain, "chains more than 1000", func(n int) string { return repeat("!", n) + "a" }},
		{maxChain, "chains more than 1000", func(n int) string { return "a" + repeat(".b", n) }},
		{maxChain - 1, "chains more than 1000", func(n int) string { return "a" + repeat("[*]", n) }},
		{maxStringParts, "more than 10000 lines", func(n int) string { return `"` + repeat("a${b}", n) + `"` }},
		{maxDigits, "more than 1000 digits", func(n int) string { return repeat("1", n) }},
		{maxDigits - 1, "more than 1000 digits", func(n int) string { return fmt.Sprint("1e", n) }},
	} {
		if _, err := Parse("a.tf", "\na = "+c.value(c.limit)+"\n"); err != nil {
			t.Errorf("%s: %v", c.value(2), err)
		}
		_, err := Parse("a.tf", "\na = "+c.value(c.limit+1)+"\n")
		if !IsPastLimit(err) || !strings.HasPrefix(err.Error(), "a.tf:2: ") || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s: got %v, want %s", c.value(2), err, c.want)
		}
	}
}

func TestOperatorsOfSeparateItemsAreNoChain(t *testing.T) {
	n := maxChain + 1
	if _, err := Parse("a.tf", numbered(n, "a%d = b.c\n")+"d = {\n"+numbered(n, "a%d = b.c # note\n")+"}\ne = f("+repeat("b.c, ", n)+")\n"); err != nil {
		t.Error(err)
	}
}

func TestWhatCannotBeReadInPiecesHasALimit(t *testing.T) {
	parse := func(text string) error { _, err := Parse("d", text); return err }
	decode := func(_ hclsyntax.Expression, err error) error { return err }
	for want, err := range map[string]error{
		"d:1: a line, string or comment": parse("/*" + repeat(" ", maxTextSize) + "*/"),
		"d:1: more than 500000 tokens":   parse("a = f(" + repeat("1,", maxUncut/2) + ")"),
		"d:1: a template or value":       decode(ParseTemplate(repeat(" ", maxTextSize+1), start("d"))),
		"d:1: the YAML is larger":        decode(DecodeYAML(repeat(" ", maxTextSize+1), start("d"))),
		"d:2: the JSON has more":         decode(DecodeJSON("[\n"+repeat("1,", maxJSONValues)+"1]", start("d"))),
		"d:2: a number has more":         decode(DecodeJSON("[\n1e99999999]", start("d"))),
	} {
		if !IsPastLimit(err) || !strings.HasPrefix(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}

func TestPiecesGiveTheSameTreeAsTheWhole(t *testing.T) {
	const n = pieceTokens / 4
	text := "first {}\n" + numbered(n, "b \"%d\" { a = 1 }\n") +
		"locals {\n" + numbered(n, "  a%d = \"é, ${b}\" # c, d\n") +
		"  object = f({\n" + numbered(n, "    a%d = <<E\n },\nE\n    for = 1\n") + "  })\n" +
		"  line = [" + numbered(3*n, "%d, ") + "]\n" +
		"  nested = [for a in [[\n" + numbered(n, "{ a = %d },\n") + "], 1] : a]\n" +
		"  /*\n" + repeat("a, \"\n", windowSize) + "*/\n  last = 1\n}\n"
	for _, text := range []string{text, strings.ReplaceAll(text, "\n", "\r\n")} {
		pieces, _ := surveyFile("a.tf", []byte(text))
		for _, in := range []container{inBody, inObject, inTuple} {
			if !slices.ContainsFunc(pieces, func(p piece) bool { return p.container == in }) {
				t.Errorf("no piece of kind %d", in)
			}
		}
		got, err := Parse("a.tf", text)
		want, wholeErr := Reparse("a.tf", text)
		if err != nil || wholeErr != nil || !reflect.DeepEqual(got.Body.Blocks, want.Body.Blocks) {
			t.Errorf("the trees differ: %v, %v", err, wholeErr)
		}
	}
}

func TestASyntaxErrorInAPieceHasItsLine(t *testing.T) {
	items := numbered(pieceTokens, "a%d = 1\n")
	for _, wrong := range []string{"b = = 1\n", "b = \"open\n", "b = `\n"} {
		if err := Check("a.tf", "c = {\n"+items+wrong+items+"}\n"); err == nil || !strings.HasPrefix(err.Error(), "a.tf:10002: syntax error") {
			t.Errorf("%q: got %v", wrong, err)
		}
	}
}

// Holding all tokens at once allocates over a hundred times the text, most of it as their slice grows.
func TestAChainIsRefusedBeforeTheRestIsLexed(t *testing.T) {
	text := "a = (" + repeat("b ? 1 :\n", 500_000) + "2)\n"
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	_, err := Parse("a.tf", text)
	runtime.ReadMemStats(&after)
	if allocated := int(after.TotalAlloc - before.TotalAlloc); !IsPastLimit(err) || allocated > 5*len(text) {
		t.Errorf("got %v after allocating %d bytes", err, allocated)
	}
}

func TestSectionsEndWithTopLevelBlocks(t *testing.T) {
	want := []string{"a {\n b {\n }\n c = <<E\n}\nE\n}\n", "\n# note\nd = {}\ne {} # aligned\nf {}\r\n", "# end"}
	if got := Sections(strings.Join(want, "")); !slices.Equal(got, want) {
		t.Errorf("got %q", got)
	}
}

func TestCostlyExpressionsAreNotEvaluated(t *testing.T) {
	for text, want := range map[string]string{
		`"%{for a in [1, 2]}${a}%{endfor}"`:                                     "12",
		`"` + repeat("%{for a in [1, 2]}", 50) + repeat("%{endfor}", 50) + `a"`: "",
		`"a${` + repeat("1e999 * ", 900) + `1}"`:                                "",
	} {
		if got := Literal(new(embedded).expression(text, start(""))); got != want {
			t.Errorf("%.40s: got %.40q", text, got)
		}
	}
}
