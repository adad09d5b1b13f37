package object

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"maps"
	"net/http"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"terraform.local/pve/proxmox/internal/option"
	"terraform.local/pve/proxmox/internal/pve"
)

// Endpoint is the store of a collection that follows PVE's usual pattern: POST
// to Path, and GET, PUT and DELETE below it.
type Endpoint struct {
	Path string
	// Param is the parameter that names a new object.
	Param string
	// Name is the object's name in the collection. The default is its id.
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
	// Extra is added to every write.
	Extra pve.Params
}

func (e Endpoint) name(object option.Value) string {
	if e.Name != "" {
		return e.Name
	}
	return object.Get(ID).Text()
}

// At returns the path of one object.
func (e Endpoint) At(object option.Value) string { return e.Path + pve.Path(e.name(object)) }

// Read implements Store.
func (e Endpoint) Read(ctx context.Context, c *Cluster, object option.Value) (option.Config, error) {
	var record Record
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
	return nil, c.Post(ctx, e.Path, e.Params(edit).Set(e.Param, e.name(edit.Object)), nil)
}

// Update implements Store.
func (e Endpoint) Update(ctx context.Context, c *Cluster, edit Edit) error {
	if len(edit.Changed()) == 0 {
		return nil
	}
	return c.Put(ctx, e.At(edit.Object), e.Params(edit), nil)
}

// Delete implements Store.
func (e Endpoint) Delete(ctx context.Context, c *Cluster, edit Edit) error {
	_, err := c.Do(ctx, http.MethodDelete, e.At(edit.Object), e.Extra)
	return err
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
	maps.Copy(params, e.Extra)
	return params
}

// GoneIfMissing turns the failure of reading an object that does not exist into ErrGone.
func GoneIfMissing(err error) error {
	if errors.Is(err, pve.ErrNotFound) {
		return ErrGone
	}
	return err
}

// Says reports whether PVE answered with a message that contains the text.
func Says(err error, text string) bool {
	failure, ok := errors.AsType[*pve.Error](err)
	return ok && failure.Status != http.StatusForbidden && strings.Contains(failure.Message, text)
}

// Record is an object of a reply as text by key. An array in it becomes lines,
// and an object a property string.
type Record option.Config

// UnmarshalJSON implements json.Unmarshaler.
func (r *Record) UnmarshalJSON(data []byte) error {
	var fields map[string]flat
	if err := json.Unmarshal(data, &fields); err != nil {
		return err
	}
	*r = Record{}
	for key, text := range fields {
		option.Config(*r).Put(key, string(text))
	}
	return nil
}

type flat string

func (f *flat) UnmarshalJSON(data []byte) (err error) {
	switch {
	case bytes.HasPrefix(data, []byte("{")):
		var record Record
		err = json.Unmarshal(data, &record)
		*f = flat(propertyString(option.Config(record)))
	case bytes.HasPrefix(data, []byte("[")):
		var items []flat
		err = json.Unmarshal(data, &items)
		for i, item := range items {
			if i > 0 {
				*f += "\n"
			}
			*f += item
		}
	default:
		err = json.Unmarshal(data, (*pve.Text)(f))
		*f = flat(mended(string(*f)))
	}
	return err
}

// mended undoes PVE's reading of UTF-8 as Latin-1, which befalls every entry of
// some files once one of them has a character beyond Latin-1.
func mended(text string) string {
	var raw []byte
	for _, r := range text {
		if r > unicode.MaxLatin1 {
			return text
		}
		raw = append(raw, byte(r))
	}
	if len(raw) == len(text) || !utf8.Valid(raw) {
		return text
	}
	return mended(string(raw))
}

func propertyString(config option.Config) string {
	var props pve.Props
	for _, key := range config.Keys() {
		props = props.With(config[key], key)
	}
	return props.String()
}

// List reads a list of objects.
func (c *Cluster) List(ctx context.Context, path string, params pve.Params) ([]option.Config, error) {
	var records []Record
	err := c.Get(ctx, path, params, &records)
	configs := make([]option.Config, len(records))
	for i, record := range records {
		configs[i] = option.Config(record)
	}
	return configs, err
}

// Find returns the first object of a list that has all of the wanted values, or ErrGone.
func (c *Cluster) Find(ctx context.Context, path string, params pve.Params, wanted option.Config) (option.Config, error) {
	list, err := c.List(ctx, path, params)
	if err != nil {
		return nil, GoneIfMissing(err)
	}
	for _, config := range list {
		if !slices.ContainsFunc(wanted.Keys(), func(key string) bool { return config[key] != wanted[key] }) {
			return config, nil
		}
	}
	return nil, ErrGone
}
