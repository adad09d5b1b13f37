package firewall

import (
	"context"
	"fmt"

	"terraform.local/pve/proxmox/internal/contract"
	"terraform.local/pve/proxmox/internal/engine/object"
	"terraform.local/pve/proxmox/internal/option"
)

// The CLI compares each block of a set with every other, in a refresh and twice in an apply. A map has no such cost.
// So an IP set takes its entries as a map too. All other code sees them as blocks.

// mostImportedBlocks is the size above which an import fills the map.
const mostImportedBlocks = 200

var entryMap = option.Map("entries", option.Object("", entryRows[1:]...)).Doc(fmt.Sprintf(
	"The IP set's entries as a map, in place of `entry` blocks. Each key is an address, a network or the name of an alias, and its value can be `{}`. "+
		"Use it for a large set, because the time that Terraform takes for blocks grows with the square of their number. "+
		"An import fills this attribute if the set has more than %d entries, and `entry` otherwise.", mostImportedBlocks))

func withEntryMap(r *object.Resource) *contract.Resource {
	return object.Extend(r, func(usual object.Handler) object.Handler { return entryMapHandler{usual} }, entryMap)
}

func hasMap(v option.Value) bool { return v.IsSet() && !v.Get(entryMap.Name).IsNull() }

// asBlocks moves an IP set's entries from the map, if they are there, to blocks.
func asBlocks(v option.Value) option.Value {
	if !hasMap(v) {
		return v
	}
	entries, blocks := v.Get(entryMap.Name), option.Unknown()
	if entries.IsSet() {
		var items []option.Value
		for _, cidr := range entries.Names() {
			block := option.Fields{"cidr": option.Of(cidr)}
			for _, row := range entryMap.Fields() {
				block[row.Name] = entries.Get(cidr, row.Name)
			}
			items = append(items, option.ObjectOf(block))
		}
		blocks = option.ListOf(items...)
	}
	return v.Without(entryMap.Name).With(blocks, entryBlocks.Name)
}

// asMap undoes asBlocks.
func asMap(v option.Value) option.Value {
	if v.IsNull() {
		return v
	}
	entries := option.Fields{}
	for _, block := range v.Get(entryBlocks.Name).Items() {
		entries[block.Get("cidr").Text()] = block.Without("cidr")
	}
	return v.With(option.ListOf(), entryBlocks.Name).With(option.ObjectOf(entries), entryMap.Name)
}

// withDefaults fills in what the entries of a map leave out.
func withDefaults(entries option.Value) option.Value {
	if !entries.IsSet() {
		return entries
	}
	filled := option.Fields{}
	for _, cidr := range entries.Names() {
		filled[cidr] = entries.Get(cidr)
		for _, row := range entryMap.Fields() {
			if filled[cidr].Get(row.Name).IsNull() {
				filled[cidr] = filled[cidr].With(row.Spec.Default, row.Name)
			}
		}
	}
	return option.ObjectOf(filled)
}

type entryMapHandler struct{ object.Handler }

func (h entryMapHandler) Validate(config option.Value) contract.Problems {
	entries := config.Get(entryMap.Name)
	problems := append(h.Handler.Validate(config), contract.Validate(option.Rows{entryMap}, config)...)
	// A module may offer both, and leave it to its variables which one is empty.
	if blocks := config.Get(entryBlocks.Name); len(blocks.Items()) > 0 && (entries.IsSet() || entries.IsUnknown() && !blocks.HasUnknown()) {
		problems = append(problems, contract.Invalid(entryMap.Name, "cannot be set together with entry blocks; put all entries in one or the other")...)
	}
	spellings := map[string]string{}
	for _, cidr := range entries.Names() {
		if err := checkEntry(option.Of(cidr)); err != nil {
			problems.AddInvalid(option.Path{entryMap.Name, cidr}, "%v", err)
		} else if other, seen := spellings[network(cidr)]; seen {
			problems.AddInvalid(option.Path{entryMap.Name, cidr}, "is the same as %q; remove one of them", other)
		}
		spellings[network(cidr)] = cidr
	}
	return problems
}

// Import leaves an empty map, which the refresh keeps if the set is large.
func (h entryMapHandler) Import(ctx context.Context, run *contract.Run, id string) (option.Value, error) {
	state, err := h.Handler.Import(ctx, run, id)
	return asMap(state), err
}

// inBlocks makes a call with the entries as blocks.
func inBlocks(ctx context.Context, req *object.Request, call func(context.Context, *object.Request) (contract.Result, error)) (contract.Result, error) {
	given := req.Change
	defer func() { req.Change = given }()
	req.Change = contract.Change{Prior: asBlocks(given.Prior), Config: asBlocks(given.Config), Planned: asBlocks(given.Planned)}
	result, err := call(ctx, req)
	if hasMap(given.Planned.Or(given.Config).Or(given.Prior)) {
		result.State = asMap(result.State)
	}
	return result, err
}

func (h entryMapHandler) Read(ctx context.Context, req *object.Request) (contract.Result, error) {
	result, err := inBlocks(ctx, req, h.Handler.Read)
	isImport := req.Prior.Get(object.Imported).Bool() && len(req.Prior.Get(entryMap.Name).Names()) == 0
	if isImport && len(result.State.Get(entryMap.Name).Names()) <= mostImportedBlocks {
		result.State = asBlocks(result.State)
	}
	return result, err
}

func (h entryMapHandler) Plan(ctx context.Context, req *object.Request) (contract.Result, error) {
	result, err := inBlocks(ctx, req, h.Handler.Plan)
	if req.Config.IsNull() {
		return result, err
	}
	was, is := asBlocks(req.Prior).Get(entryBlocks.Name), asBlocks(req.Config).Get(entryBlocks.Name)
	// The CLI takes only the old map as a whole, or one with the keys of the configuration.
	if hasMap(req.Config) && (!hasMap(req.Prior) || !entryBlocks.Same(was, is)) {
		result.State = result.State.With(withDefaults(req.Config.Get(entryMap.Name)), entryMap.Name).With(req.Config.Get(entryBlocks.Name), entryBlocks.Name)
	}
	if hasMap(req.Prior) != hasMap(req.Config) && len(was.Items()) > 0 && len(is.Items()) > 0 && len(result.Replace) == 0 {
		result.Problems = append(result.Problems, contract.Labelled(h.Label(result.State), contract.Problems{changeOfForm(was, is)})...)
	}
	return result, err
}

// changeOfForm counts the real changes where the entries go from blocks to the map, or back.
func changeOfForm(was, is option.Value) contract.Problem {
	old := map[string]option.Value{}
	for _, entry := range was.Items() {
		old[network(entry.Get("cidr").Text())] = entry
	}
	var added, changed int
	for _, entry := range is.Items() {
		cidr := network(entry.Get("cidr").Text())
		if before, found := old[cidr]; !found {
			added++
		} else if !entryBlocks.Spec.Elem.Same(before, entry) {
			changed++
		}
		delete(old, cidr)
	}
	return contract.Problem{Summary: "its entries are written in another form", Detail: fmt.Sprintf(
		"The plan shows every entry as removed and added, because they move between the entry blocks and the entries map. "+
			"In Proxmox the real changes are: %d added, %d changed and %d removed.", added, changed, len(old))}
}

func (h entryMapHandler) Create(ctx context.Context, req *object.Request) (contract.Result, error) {
	return inBlocks(ctx, req, h.Handler.Create)
}

func (h entryMapHandler) Update(ctx context.Context, req *object.Request) (contract.Result, error) {
	return inBlocks(ctx, req, h.Handler.Update)
}
