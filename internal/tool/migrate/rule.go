package migrate

import (
	"slices"
	"strings"

	"terraform.local/pve/proxmox/internal/tool/migrate/expr"
)

// A mapping says how one old type becomes one of ours.
type mapping struct {
	from  string // the names of the old type, separated by spaces
	to    string
	rules ruleList
	// isClone gives the condition under which a guest is a clone.
	isClone exprFunc
	// after writes what no single argument asks for.
	after func(site)
	// single limits the mapping to blocks without count and for_each.
	single bool
}

// A rule says what becomes of one old argument or block. The same rule converts
// it, its entry in ignore_changes, and references to it.
type rule struct {
	from string
	// to is a dotted path from the enclosing target, or from the resource if it starts with "/".
	// A block with none spreads its rules over the enclosing target.
	to string
	// also holds further paths that custom writes.
	also []string

	// via turns the old value, "@", into the new one, and back the new into the old.
	via, back string
	// read replaces `to` and back in references: "@" is the enclosing target, "@2" its key and "@3" the resource.
	read     string
	readOnly bool
	caveat   string // about what read gives
	idiom    func(*reference) bool

	fallbacks []fallback
	custom    func(site)
	when      exprFunc
	obsolete  string // why the argument is not needed here
	advice    string // what to do about an argument that has no counterpart

	rules   ruleList
	nesting nesting
	slot    exprFunc
	// implied gives the condition under which the fallbacks of an absent block count.
	implied exprFunc
	amends  bool
	lenient bool // the old provider paid no heed to the arguments that have no rule
}

// An exprFunc builds an expression from the old block at the cursor.
type exprFunc func(site) expr.Expr

// nesting is how an old block is written.
type nesting uint8

const (
	notNested nesting = iota
	oneBlock
	oneObject
	manyBlocks
)

// A fallback is a default of the old provider.
type fallback struct {
	value expr.Expr
	// on gives the condition under which it has to be written out.
	on           exprFunc
	since, until string
	likeOurs     bool
}

func arg(from, to string) *rule { return &rule{from: from, to: to} }

// keep declares an argument that keeps its name.
func keep(name string) *rule { return arg(name, name) }

// slotArg declares the argument that names a block's slot, which is now its key in a map.
func slotArg(name string) *rule { return arg(name, "").reads("@2") }

// same declares arguments that keep their names.
func same(names string) ruleList { return each(names, keep) }

// obsolete declares arguments that nothing here needs.
func obsolete(names, reason string) ruleList {
	return each(names, func(name string) *rule { return &rule{from: name, obsolete: reason} })
}

// unmatched declares arguments that have no counterpart.
func unmatched(names, advice string) ruleList {
	return each(names, func(name string) *rule { return &rule{from: name, advice: advice} })
}

// helping declares arguments that another rule reads.
func helping(names string) ruleList {
	return each(names, func(name string) *rule { return &rule{from: name} })
}

// output declares an attribute that is only read.
func output(from, read string) *rule { return &rule{from: from, read: read, readOnly: true} }

// unchanged declares computed attributes that keep their names.
func unchanged(names string) ruleList {
	return each(names, func(name string) *rule { return output(name, "@."+name) })
}

func each(names string, build func(name string) *rule) (all ruleList) {
	for name := range strings.FieldsSeq(names) {
		all = append(all, build(name))
	}
	return all
}

// block declares a block of which there is at most one.
func block(from, to string, rules ...ruleSet) *rule {
	return &rule{from: from, to: to, nesting: oneBlock, rules: list(rules...)}
}

// object declares an argument that holds one object.
func object(from, to string, rules ...ruleSet) *rule {
	return &rule{from: from, to: to, nesting: oneObject, rules: list(rules...)}
}

// devices declares blocks that become the elements of a map, or with no slot, of a list.
func devices(from, to string, slot exprFunc, rules ...ruleSet) *rule {
	return &rule{from: from, to: to, nesting: manyBlocks, slot: slot, rules: list(rules...)}
}

// A ruleSet is one rule or a list of them, so that a table can mix both.
type ruleSet interface{ all() ruleList }

// ruleList holds rules in the order in which they are tried.
type ruleList []*rule

func (r *rule) all() ruleList    { return ruleList{r} }
func (l ruleList) all() ruleList { return l }

// list joins rules into one list.
func list(sets ...ruleSet) (all ruleList) {
	for _, set := range sets {
		all = append(all, set.all()...)
	}
	return all
}

func (r *rule) converted(via, back string) *rule { r.via, r.back = via, back; return r }
func (r *rule) reads(template string) *rule      { r.read = template; return r }
func (r *rule) warns(caveat string) *rule        { r.caveat = caveat; return r }
func (r *rule) heedless() *rule                  { r.lenient = true; return r }
func (r *rule) amending() *rule                  { r.amends = true; return r }

func (r *rule) by(custom func(site), also ...string) *rule {
	r.custom, r.also = custom, also
	return r
}

// provided adds a condition under which the rule counts.
func (r *rule) provided(condition exprFunc) *rule {
	if earlier := r.when; earlier != nil {
		r.when = func(s site) expr.Expr { return expr.If(earlier(s), condition(s), expr.False) }
	} else {
		r.when = condition
	}
	return r
}

func (r *rule) onReference(f func(*reference) bool) *rule { r.idiom = f; return r }

func (r *rule) impliedIf(condition exprFunc) *rule { r.implied = condition; return r }

// or sets an old default that differs from ours.
func (r *rule) or(value expr.Expr) *rule { return r.orIf(fixed(expr.True), value) }

// orOnClone sets an old default that equals ours. The old provider gave it to a
// clone too, which here would keep its template's value.
func (r *rule) orOnClone(value expr.Expr) *rule {
	r.orIf(func(s site) expr.Expr { return expr.Bool(s.isClone != expr.False) }, value)
	r.fallbacks[len(r.fallbacks)-1].likeOurs = true
	return r
}

// orIf sets an old default that counts only under a condition.
func (r *rule) orIf(on exprFunc, value expr.Expr) *rule {
	r.fallbacks = append(r.fallbacks, fallback{value: value, on: on})
	return r
}

// since and until limit the latest default to versions of the old provider, both inclusive.
func (r *rule) since(version string) *rule { r.fallbacks[len(r.fallbacks)-1].since = version; return r }
func (r *rule) until(version string) *rule { r.fallbacks[len(r.fallbacks)-1].until = version; return r }

func fixed(value expr.Expr) exprFunc { return func(site) expr.Expr { return value } }
func cloned(s site) expr.Expr        { return s.isClone }
func fresh(s site) expr.Expr         { return expr.Not(s.isClone) }

// The conversions that many arguments share.
func (r *rule) positive() *rule    { return r.converted("@ > 0 ? @ : null", "coalesce(@, 0)") }
func (r *rule) notNegative() *rule { return r.converted("@ >= 0 ? @ : null", "coalesce(@, -1)") }
func (r *rule) nonEmpty() *rule    { return r.converted(emptyIsNull, "") }
func (r *rule) inverted() *rule    { return r.converted("!@", "!@") }

// numericFlag reads a flag that was 0 or 1, or in some versions a boolean.
func (r *rule) numericFlag() *rule {
	return r.converted(`contains(["1", "true"], tostring(@))`, "@ ? 1 : 0")
}

// words splits a string at the characters, of which the first joins it again.
func (r *rule) words(separators string) *rule {
	return r.converted(`regexall("[^`+separators+`\\s]+", @)`, `try(join("`+separators[:1]+`", @), "")`)
}

// numbered gives each block the slot of its position.
func numbered(prefix string) exprFunc {
	return func(s site) expr.Expr { return expr.Join(expr.Quote(prefix), s.position()) }
}

func namedBy(name string) exprFunc {
	return func(s site) expr.Expr { return s.arg(name) }
}

// enabled is the condition that a block's enabled argument is true.
func enabled(byDefault expr.Expr) exprFunc {
	return func(s site) expr.Expr { return s.flagOr("enabled", byDefault) }
}

// unset is the condition that a string argument is null or empty.
func unset(name string) exprFunc {
	return func(s site) expr.Expr { return expr.Not(s.isSet(name)) }
}

// ranges turns "0-3;8" into the numbers that it stands for.
func (r *rule) ranges() *rule {
	return r.converted(`flatten([for run in regexall("([0-9]+)(?:-([0-9]+))?", @) : range(run[0], coalesce(run[1], run[0]) + 1)])`, `try(join(";", @), "")`)
}

func (r *rule) seconds() *rule { return r.converted(`"${@}s"`, "") }

// renamed declares arguments that only change their names, given as pairs.
func renamed(pairs ...string) (rules ruleList) {
	for pair := range slices.Chunk(pairs, 2) {
		rules = append(rules, arg(pair[0], pair[1]))
	}
	return rules
}

// under returns copies of the rules that write into the block at the path.
func under(path string, rules ...ruleSet) (moved ruleList) {
	for _, r := range list(rules...) {
		copied := *r
		copied.to, moved = path+"."+r.to, append(moved, &copied)
	}
	return moved
}

// onlyTrue leaves a false out, as a moved state does, so that the two agree.
func (r *rule) onlyTrue() *rule { return r.converted("@ ? true : null", "@ == true") }
