package container

import (
	"terraform.local/pve/proxmox/internal/engine/guest"
	"terraform.local/pve/proxmox/internal/option"
)

// An OCI image brings values of its own, without which the container might not start.

const keyEnvironment = "env"

// resetToImage makes a deleted line go back to what the image set.
func resetToImage(d *guest.Draft) {
	if d.Record.CloneSource != nil {
		return
	}
	reset := func(attribute, key string, fromImage *string) {
		switch written := !d.Want.Get(attribute).IsNull(); {
		case d.Phase == guest.Creating && *fromImage == "" && (!written || d.Changes(key)):
			*fromImage = d.Current[key]
		case *fromImage != "" && !written && d.WasWritten(option.Path{attribute}):
			d.Target[key] = *fromImage
		}
	}
	reset("entrypoint", "entrypoint", &d.Record.Notes.ImageEntrypoint)
	reset("console_mode", "cmode", &d.Record.Notes.ImageConsoleMode)
}

// addToEnvironment lays the written variables over those that the container had before any were written.
func addToEnvironment(d *guest.Draft) {
	path := option.Path{"environment"}
	want, have, fromImage := d.Want.Get(path...), decodeEnvironment(d.Base[keyEnvironment]), &d.Record.Notes.ImageEnvironment
	if d.Phase == guest.NotCreated || want.HasUnknown() {
		return
	}
	if *fromImage == "" && !d.WasWritten(path) {
		own := have
		if overlay(have, want).Equal(have) { // The written ones are in it already.
			for _, name := range want.Names() {
				own = own.Without(name)
			}
		}
		*fromImage = encodeEnvironment(own)
	}
	switch whole := overlay(decodeEnvironment(*fromImage), want); {
	case *fromImage == "" || !d.Changes(keyEnvironment):
	case whole.Equal(have):
		d.Target[keyEnvironment] = d.Base[keyEnvironment]
	case whole.Equal(decodeEnvironment(d.Current[keyEnvironment])): // That takes the pending change back.
		d.Target[keyEnvironment] = d.Current[keyEnvironment]
	default:
		d.Target[keyEnvironment] = encodeEnvironment(whole)
	}
}

// Satisfies implements guest.Kind: the environment and the raw lines also have the image's own.
func (Kind) Satisfies(field option.Field, want option.Value, config option.Config) bool {
	if field.Key == guest.KeyRawLines {
		return withImageLines(config[guest.KeyImageLines], writtenLines(want)) == config[field.Key]
	}
	return field.Key == keyEnvironment && overlay(decodeEnvironment(config[guest.KeyImageEnvironment]), want).Equal(decodeEnvironment(config[keyEnvironment]))
}

func overlay(base, top option.Value) option.Value {
	for _, name := range top.Names() {
		base = base.With(top.Get(name), name)
	}
	return base
}
