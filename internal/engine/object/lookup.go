package object

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"terraform.local/pve/proxmox/internal/contract"
	"terraform.local/pve/proxmox/internal/option"
	"terraform.local/pve/proxmox/internal/pve"
)

// Lookup returns the data source that reads one object of a type. Its arguments are the object's identity.
func Lookup(r *Resource) *contract.DataSource {
	var arguments option.Rows
	for _, name := range r.Identity.Names {
		argument := *r.Rows.Find(name)
		argument.Spec.Fixed, argument.Spec.Sticky = false, false
		arguments = append(arguments, argument.Input())
	}
	return &contract.DataSource{
		Schema: contract.Schema{
			Name: r.Name, Rows: append(arguments, r.reported()...),
			Doc: fmt.Sprintf("Reads an existing object of the kind that the resource `proxmox_%s` manages. It changes nothing, and does not return secrets.", r.Name),
		},
		Fetch: func(ctx context.Context, run *contract.Run, config option.Value) (contract.Result, error) {
			for _, row := range arguments {
				config = config.With(config.Get(row.Name).Or(row.Spec.Default), row.Name)
			}
			state, err := r.read(ctx, ClusterOf(run), config.With(r.ID(config), ID))
			if errors.Is(err, pve.ErrGone) {
				var ids []string
				if r.List != nil {
					ids, _ = r.List(ctx, ClusterOf(run)) // They are only a hint.
				}
				err = notFound(r.Label(config)+": not found", ids)
			}
			return contract.Result{State: state}, err
		},
	}
}

// mostSuggestions is how many ids an error names.
const mostSuggestions = 20

// notFound is the error of a data source whose object is not among those with the ids.
func notFound(summary string, ids []string) error {
	detail := "Check the arguments, and that the provider's login has the privileges to see the object."
	if len(ids) > 0 && len(ids) <= mostSuggestions {
		detail += " The login can see " + option.Enumerate(slices.Sorted(slices.Values(ids)), "and") + "."
	}
	return contract.Problem{Summary: summary, Detail: detail}
}

// LookupAll returns the data source that reads all objects of a type. attribute holds the list.
func LookupAll(r *Resource, name, attribute string) *contract.DataSource {
	var identity option.Rows
	for _, name := range r.Identity.Names {
		row := *r.Rows.Find(name)
		identity = append(identity, row.Output())
	}
	list := option.List(attribute, option.Object("", append(identity, r.reported()...)...)).Output().Doc("The results, sorted by `id`.")
	return &contract.DataSource{
		Schema: contract.Schema{
			Name: name, Rows: option.Rows{list},
			Doc: fmt.Sprintf("Lists every `proxmox_%s` that the provider's user or token can see, whether or not Terraform manages it. It does not return secrets.", r.Name),
		},
		Fetch: func(ctx context.Context, run *contract.Run, _ option.Value) (contract.Result, error) {
			ids, err := r.sortedIDs(ctx, run)
			if err != nil {
				return contract.Result{}, err
			}
			items, err := readEach(ctx, ids, func(ctx context.Context, id string) (option.Value, error) {
				state, err := r.Import(id)
				if err == nil {
					state, err = r.read(ctx, ClusterOf(run), state)
				}
				if err != nil && !errors.Is(err, pve.ErrGone) {
					return state, fmt.Errorf("%s %s: %w", r.Noun, id, err)
				}
				return state, nil
			})
			if err != nil {
				return contract.Result{}, err
			}
			items = slices.DeleteFunc(items, option.Value.IsNull)
			return contract.Result{State: option.Null().With(option.ListOf(items...), attribute)}, nil
		},
	}
}

// reported returns the outputs of a data source: all that can be read but the identity and secrets.
func (r *Resource) reported() option.Rows {
	rows := slices.DeleteFunc(r.allRows(), func(row *option.Option) bool {
		return row.Name == Imported || row.Name == overwrite || slices.Contains(r.Identity.Names, row.Name)
	})
	return rows.Outputs(func(row *option.Option) bool { return row.Spec.Sensitive })
}
