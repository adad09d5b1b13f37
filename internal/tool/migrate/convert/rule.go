package convert

import (
	"slices"
	"strings"

	"terraform.local/pve/proxmox/internal/tool/migrate/expr"
)

// A Mapping says how one old type becomes one of ours.
type Mapping struct {
	From  string // the names of the old type, separated by spaces
	To    string
	Rules Rules
	// IsClone gives the condition under which a guest is a clone.
	IsClone ExprFunc
	// After writes what no single argument asks for.
	After func(Cursor)
	// SingleOnly limits the mapping to blocks without count and for_each.
	SingleOnly bool
}

// A Rule says what becomes of one old argument or block. The same rule converts
// it, its entry in ignore_changes, and references to it.
type Rule struct {
	From string
	// To is a dotted path from the enclosing target, or from the resource if it starts with "/".
	// A block with none spreads its rules over the enclosing target.
	To string
	// alsoWrites holds further paths that custom writes.
	alsoWrites []string

	// toNew turns the old value, "@", into the new one, and back the new into the old.
	toNew, toOld string
	// Read replaces `to` and back in references: "@" is the enclosing target, "@2" its key and "@3" the resource.
	Read        string
	ReadOnly    bool
	caveat      string // about what read gives
	onReference func(*Reference) bool

	defaults []oldDefault
	custom   func(Cursor)
	when     ExprFunc
	Obsolete string // why the argument is not needed here
	Advice   string // what to do about an argument that has no counterpart

	Rules   Rules
	nesting nesting
	Slot    ExprFunc
	// implied gives the condition under which the fallbacks of an absent block count.
	implied       ExprFunc
	amends        bool
	ignoreUnknown bool // the old provider paid no heed to the arguments that have no rule
}

// An ExprFunc builds an expression from the old block at the cursor.
type ExprFunc func(Cursor) expr.Expr

// nesting is how an old block is written.
type nesting uint8

const (
	notNested nesting = iota
	oneBlock
	oneObject
	manyBlocks
)

// A oldDefault is a default of the old provider.
type oldDefault struct {
	value expr.Expr
	// when gives the condition under which it has to be written out.
	when         ExprFunc
	since, until string
	sameAsOurs   bool
}

func Arg(from, to string) *Rule { return &Rule{From: from, To: to} }

// Keep declares an argument that keeps its name.
func Keep(name string) *Rule { return Arg(name, name) }

// SlotArg declares the argument that names a block's slot, which is now its key in a map.
func SlotArg(name string) *Rule { return Arg(name, "").ReadAs("@2") }

// Same declares arguments that keep their names.
func Same(names string) Rules { return Each(names, Keep) }

// Obsolete declares arguments that nothing here needs.
func Obsolete(names, reason string) Rules {
	return Each(names, func(name string) *Rule { return &Rule{From: name, Obsolete: reason} })
}

// Unsupported declares arguments that have no counterpart.
func Unsupported(names, advice string) Rules {
	return Each(names, func(name string) *Rule { return &Rule{From: name, Advice: advice} })
}

// ReadElsewhere declares arguments that another rule reads.
func ReadElsewhere(names string) Rules {
	return Each(names, func(name string) *Rule { return &Rule{From: name} })
}

// Computed declares an attribute that is only read.
func Computed(from, read string) *Rule { return &Rule{From: from, Read: read, ReadOnly: true} }

// SameComputed declares computed attributes that keep their names.
func SameComputed(names string) Rules {
	return Each(names, func(name string) *Rule { return Computed(name, "@."+name) })
}

func Each(names string, build func(name string) *Rule) (all Rules) {
	for name := range strings.FieldsSeq(names) {
		all = append(all, build(name))
	}
	return all
}

// Block declares a block of which there is at most one.
func Block(from, to string, rules ...RuleSet) *Rule {
	return &Rule{From: from, To: to, nesting: oneBlock, Rules: List(rules...)}
}

// Object declares an argument that holds one object.
func Object(from, to string, rules ...RuleSet) *Rule {
	return &Rule{From: from, To: to, nesting: oneObject, Rules: List(rules...)}
}

// Blocks declares blocks that become the elements of a map, or with no slot, of a list.
func Blocks(from, to string, slot ExprFunc, rules ...RuleSet) *Rule {
	return &Rule{From: from, To: to, nesting: manyBlocks, Slot: slot, Rules: List(rules...)}
}

// A RuleSet is one rule or a list of them, so that a table can mix both.
type RuleSet interface{ all() Rules }

// Rules holds rules in the order in which they are tried.
type Rules []*Rule

func (r *Rule) all() Rules { return Rules{r} }
func (l Rules) all() Rules { return l }

// List joins rules into one list.
func List(sets ...RuleSet) (all Rules) {
	for _, set := range sets {
		all = append(all, set.all()...)
	}
	return all
}

func (r *Rule) Via(via, back string) *Rule   { r.toNew, r.toOld = via, back; return r }
func (r *Rule) ReadAs(template string) *Rule { r.Read = template; return r }
func (r *Rule) Caveat(caveat string) *Rule   { r.caveat = caveat; return r }
func (r *Rule) IgnoreUnknown() *Rule         { r.ignoreUnknown = true; return r }
func (r *Rule) Amends() *Rule                { r.amends = true; return r }

func (r *Rule) Custom(custom func(Cursor), also ...string) *Rule {
	r.custom, r.alsoWrites = custom, also
	return r
}

// When adds a condition under which the rule counts.
func (r *Rule) When(condition ExprFunc) *Rule {
	if earlier := r.when; earlier != nil {
		r.when = func(c Cursor) expr.Expr { return expr.If(earlier(c), condition(c), expr.False) }
	} else {
		r.when = condition
	}
	return r
}

func (r *Rule) OnReference(f func(*Reference) bool) *Rule { r.onReference = f; return r }

func (r *Rule) ImpliedIf(condition ExprFunc) *Rule { r.implied = condition; return r }

// Default sets an old default that differs from ours.
func (r *Rule) Default(value expr.Expr) *Rule { return r.DefaultIf(Fixed(expr.True), value) }

// CloneDefault sets an old default that equals ours. The old provider gave it to a
// clone too, which here would keep its template's value.
func (r *Rule) CloneDefault(value expr.Expr) *Rule {
	r.DefaultIf(func(c Cursor) expr.Expr { return expr.Bool(c.IsClone != expr.False) }, value)
	r.defaults[len(r.defaults)-1].sameAsOurs = true
	return r
}

// DefaultIf sets an old default that counts only under a condition.
func (r *Rule) DefaultIf(on ExprFunc, value expr.Expr) *Rule {
	r.defaults = append(r.defaults, oldDefault{value: value, when: on})
	return r
}

// Since and until limit the latest default to versions of the old provider, both inclusive.
func (r *Rule) Since(version string) *Rule { r.defaults[len(r.defaults)-1].since = version; return r }
func (r *Rule) Until(version string) *Rule { r.defaults[len(r.defaults)-1].until = version; return r }

func Fixed(value expr.Expr) ExprFunc { return func(Cursor) expr.Expr { return value } }
func Cloned(c Cursor) expr.Expr      { return c.IsClone }
func NotCloned(c Cursor) expr.Expr   { return expr.Not(c.IsClone) }

// The conversions that many arguments share.
func (r *Rule) Positive() *Rule    { return r.Via("@ > 0 ? @ : null", "coalesce(@, 0)") }
func (r *Rule) NotNegative() *Rule { return r.Via("@ >= 0 ? @ : null", "coalesce(@, -1)") }
func (r *Rule) NonEmpty() *Rule    { return r.Via(emptyIsNull, "") }
func (r *Rule) Inverted() *Rule    { return r.Via("!@", "!@") }

// NumericFlag reads a flag that was 0 or 1, or in some versions a boolean.
func (r *Rule) NumericFlag() *Rule {
	return r.Via(`contains(["1", "true"], tostring(@))`, "@ ? 1 : 0")
}

// Split splits a string at the characters, of which the first joins it again.
func (r *Rule) Split(separators string) *Rule {
	return r.Via(`regexall("[^`+separators+`\\s]+", @)`, `try(join("`+separators[:1]+`", @), "")`)
}

// SlotByPosition gives each block the slot of its position.
func SlotByPosition(prefix string) ExprFunc {
	return func(c Cursor) expr.Expr { return expr.Join(expr.Quote(prefix), c.Position()) }
}

func SlotFrom(name string) ExprFunc {
	return func(c Cursor) expr.Expr { return c.Arg(name) }
}

// Enabled is the condition that a block's enabled argument is true.
func Enabled(byDefault expr.Expr) ExprFunc {
	return func(c Cursor) expr.Expr { return c.BoolOr("enabled", byDefault) }
}

// Unset is the condition that a string argument is null or empty.
func Unset(name string) ExprFunc {
	return func(c Cursor) expr.Expr { return expr.Not(c.IsSet(name)) }
}

// Ranges turns "0-3;8" into the numbers that it stands for.
func (r *Rule) Ranges() *Rule {
	return r.Via(`flatten([for run in regexall("([0-9]+)(?:-([0-9]+))?", @) : range(run[0], coalesce(run[1], run[0]) + 1)])`, `try(join(";", @), "")`)
}

func (r *Rule) Seconds() *Rule { return r.Via(`"${@}s"`, "") }

// Renamed declares arguments that only change their names, given as pairs.
func Renamed(pairs ...string) (rules Rules) {
	for pair := range slices.Chunk(pairs, 2) {
		rules = append(rules, Arg(pair[0], pair[1]))
	}
	return rules
}

// Under returns copies of the rules that write into the block at the path.
func Under(path string, rules ...RuleSet) (moved Rules) {
	for _, r := range List(rules...) {
		copied := *r
		copied.To, moved = path+"."+r.To, append(moved, &copied)
	}
	return moved
}

// OnlyTrue leaves a false out, as a moved state does, so that the two agree.
func (r *Rule) OnlyTrue() *Rule { return r.Via("@ ? true : null", "@ == true") }
