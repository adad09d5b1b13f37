package object

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"slices"
	"strings"

	"terraform.local/pve/proxmox/internal/option"
	"terraform.local/pve/proxmox/internal/pve"
)

// GoneIfMissing turns the failure of reading an object that does not exist into pve.ErrGone.
func GoneIfMissing(err error) error {
	if errors.Is(err, pve.ErrNotFound) {
		return pve.ErrGone
	}
	return err
}

// Says reports whether PVE answered with a message that contains the text.
func Says(err error, text string) bool {
	failure, ok := errors.AsType[*pve.Error](err)
	return ok && failure.Status != http.StatusForbidden && strings.Contains(failure.Message, text)
}

// FlatObject is an object in a reply, as text by key. An array in it becomes lines, and an object a property string.
type FlatObject option.Config

// UnmarshalJSON implements json.Unmarshaler.
func (r *FlatObject) UnmarshalJSON(data []byte) error {
	var fields map[string]flat
	if err := json.Unmarshal(data, &fields); err != nil {
		return err
	}
	*r = FlatObject{}
	for key, text := range fields {
		option.Config(*r).Put(key, string(text))
	}
	return nil
}

// flat is one field of a FlatObject.
type flat string

func (f *flat) UnmarshalJSON(data []byte) (err error) {
	switch {
	case bytes.HasPrefix(data, []byte("{")):
		var record FlatObject
		err = json.Unmarshal(data, &record)
		*f = flat(propertyString(option.Config(record)))
	case bytes.HasPrefix(data, []byte("[")):
		var items []flat
		err = json.Unmarshal(data, &items)
		lines := make([]string, len(items))
		for i, item := range items {
			lines[i] = string(item)
		}
		*f = flat(strings.Join(lines, "\n"))
	default:
		err = json.Unmarshal(data, (*pve.Text)(f))
		*f = flat(pve.RepairUTF8(string(*f)))
	}
	return err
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
	var records []FlatObject
	err := c.Get(ctx, path, params, &records)
	configs := make([]option.Config, len(records))
	for i, record := range records {
		configs[i] = option.Config(record)
	}
	return configs, err
}

// Find returns the first object of a list that has all of the wanted values, or pve.ErrGone.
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
	return nil, pve.ErrGone
}
