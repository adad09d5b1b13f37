package realm

import (
	"context"
	"errors"

	"terraform.local/pve/proxmox/internal/engine/object"
	"terraform.local/pve/proxmox/internal/option"
)

type realms struct{ object.Endpoint }

var store = realms{object.Endpoint{Path: realmsPath, Param: "realm"}}

func (r realms) Read(ctx context.Context, c *object.Cluster, realm option.Value) (option.Config, error) {
	config, err := r.Endpoint.Read(ctx, c, realm)
	if err != nil {
		return nil, err
	}
	if config["secure"] == "1" && config["mode"] == "" {
		config["mode"] = "ldaps"
	}
	// Proxmox has turned these two into remove-vanished, and would do so again after that is removed.
	config.Put(syncDefaults, config.Props(syncDefaults).Without("full", "purge").String())
	config.Put(yubicoKey, config.Props("tfa").Get("key"))
	config.Put("tfa", config.Props("tfa").Without("key").String())
	return config, nil
}

func (r realms) Create(ctx context.Context, c *object.Cluster, edit object.Edit) (option.Config, error) {
	return r.Endpoint.Create(ctx, c, asStored(edit))
}

func (r realms) Update(ctx context.Context, c *object.Cluster, edit object.Edit) error {
	return r.Endpoint.Update(ctx, c, asStored(edit))
}

func (r realms) Delete(ctx context.Context, c *object.Cluster, edit object.Edit) error {
	switch {
	case isBuiltIn(edit.Object):
		return r.Update(ctx, c, edit)
	case logsInThrough(c.Client, edit.Object):
		return errors.New(lockedOut(c.Client, realmRemoved).Error())
	}
	return r.Endpoint.Delete(ctx, c, edit)
}

// asStored undoes what Read has rearranged.
func asStored(edit object.Edit) object.Edit {
	edit.Have, edit.Want = withYubicoKey(edit.Have), withYubicoKey(edit.Want)
	if edit.Want["mode"] != edit.Have["mode"] {
		delete(edit.Want, "secure")
	}
	return edit
}

func withYubicoKey(config option.Config) option.Config {
	config = config.Clone()
	switch factor := config.Props("tfa"); {
	case factor.Get("type") == "":
		delete(config, "tfa")
	case factor.Get("type") == "yubico" && config[yubicoKey] != "":
		config["tfa"] = factor.With(config[yubicoKey], "key").String()
	}
	delete(config, yubicoKey)
	return config
}
