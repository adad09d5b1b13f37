package object

import (
	"cmp"
	"context"
	"net/http"
	"regexp"
	"slices"
	"strings"

	"terraform.local/pve/proxmox/internal/option"
	"terraform.local/pve/proxmox/internal/pve"
)

// Endpoint is the store of a collection that follows PVE's usual pattern: POST
// to Path, and GET, PUT and DELETE below it. A write that starts a task ends when the task does.
type Endpoint struct {
	// Path can name attributes of the object in braces, as in "/nodes/{node}/network".
	Path string
	// Param is the parameter that names a new object.
	Param string
	// Name is the object's name in the collection, with attributes in braces too. The default is "{id}".
	Name string
	// Repeat lists the keys that every update must carry.
	Repeat []string
	// Needs gives, for a key, another that PVE wants in the same request.
	Needs map[string]string
	// Blank marks a collection that has no "delete" parameter, and takes an empty value instead.
	Blank bool
	// Arrays are the keys whose lines travel as an array, and Blocks those whose
	// repeated blocks travel as an array of property strings.
	Arrays, Blocks []string
}

var placeholder = regexp.MustCompile(`\{[\w-]+\}`)

// fill replaces each attribute in braces with the object's value, as spell writes it.
func fill(template string, object option.Value, spell func(text string) string) string {
	return placeholder.ReplaceAllStringFunc(template, func(name string) string { return spell(object.Get(strings.Trim(name, "{}")).Text()) })
}

func fillPath(template string, object option.Value) string {
	return fill(template, object, func(text string) string { return strings.TrimPrefix(pve.Path(text), "/") })
}

func (e Endpoint) name(object option.Value) string {
	return fill(cmp.Or(e.Name, "{"+ID+"}"), object, func(text string) string { return text })
}

// Collection returns the path of the collection that an object is in.
func (e Endpoint) Collection(object option.Value) string { return fillPath(e.Path, object) }

// At returns the path of one object.
func (e Endpoint) At(object option.Value) string {
	return e.Collection(object) + pve.Path(e.name(object))
}

// Read implements Store.
func (e Endpoint) Read(ctx context.Context, c *Cluster, object option.Value) (option.Config, error) {
	var record FlatObject
	if err := c.Get(ctx, e.At(object), nil, &record); err != nil {
		return nil, GoneIfMissing(err)
	}
	return e.Decode(option.Config(record)), nil
}

// Decode puts the Blocks of a reply in the form that their rows read.
func (e Endpoint) Decode(config option.Config) option.Config {
	for _, key := range e.Blocks {
		var items []option.Config
		for line := range strings.Lines(config[key]) {
			item := option.Config{}
			for _, prop := range pve.ParseProps(strings.TrimSpace(line)) {
				item[prop.Name] = prop.Value
			}
			items = append(items, item)
		}
		config.Put(key, JoinItems(items))
	}
	return config
}

// Create implements Store.
func (e Endpoint) Create(ctx context.Context, c *Cluster, edit Edit) (option.Config, error) {
	return nil, edit.Send(ctx, c, http.MethodPost, e.Collection(edit.Object), e.Params(edit).Set(e.Param, e.name(edit.Object)))
}

// Update implements Store.
func (e Endpoint) Update(ctx context.Context, c *Cluster, edit Edit) error {
	if len(edit.Changed()) == 0 {
		return nil
	}
	return edit.Send(ctx, c, http.MethodPut, e.At(edit.Object), e.Params(edit))
}

// Delete implements Store.
func (e Endpoint) Delete(ctx context.Context, c *Cluster, edit Edit) error {
	return edit.Send(ctx, c, http.MethodDelete, e.At(edit.Object), nil)
}

// Params returns the parameters that make an edit.
func (e Endpoint) Params(edit Edit) pve.Params {
	params := edit.Params()
	if e.Blank {
		for _, key := range pve.SplitList(params.Get("delete")) {
			params.Set(key, "")
		}
		delete(params, "delete")
	}
	for _, key := range e.Repeat {
		params.SetNonEmpty(key, edit.Want[key])
	}
	for key, needed := range e.Needs {
		if params[key] != nil {
			params.SetNonEmpty(needed, edit.Want[needed])
		}
	}
	for key := range params {
		switch text := params.Get(key); {
		case slices.Contains(e.Arrays, key):
			params[key] = strings.Split(text, "\n")
		case slices.Contains(e.Blocks, key):
			params[key] = nil
			for _, item := range SplitItems(text) {
				params.Add(key, propertyString(item))
			}
		}
	}
	return params
}
