package storagedef

import (
	"cmp"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"terraform.local/pve/proxmox/internal/pvesim/api"
	"terraform.local/pve/proxmox/internal/pvesim/core"
	"terraform.local/pve/proxmox/internal/pvesim/section"
)

const encryptionKey, masterKey = "encryption-key", "master-pubkey"

// Secret returns a storage's password, keyring, encryption-key or
// master-pubkey, which the API never shows, or "".
func Secret(c *core.Cluster, storage, name string) string {
	return core.State[state](c).secrets[storage][name]
}

// keepSecrets files the secrets of a write away from the definition.
func keepSecrets(c *section.Change) error {
	st := core.State[state](c.Cluster)
	secrets := api.Params{}
	maps.Copy(secrets, st.secrets[c.ID])
	for name := range strings.FieldsSeq(storageTypes[c.Type].secrets) {
		if c.Params.Has(name) {
			secrets[name] = c.Params[name]
		} else if slices.Contains(c.Removed, name) {
			delete(secrets, name)
		}
	}
	if c.Type == "esxi" && c.Verb == section.Create && !secrets.Has("password") {
		return api.Failf("missing password")
	}
	if c.Type == "pbs" {
		if err := markKeys(c, secrets); err != nil {
			return err
		}
	}
	if st.secrets == nil {
		st.secrets = section.File{}
	}
	st.secrets[c.ID] = secrets
	return nil
}

// markKeys leaves a trace of a backup server's keys in the definition. A new
// encryption key is also sent back, this once.
func markKeys(c *section.Change, secrets api.Params) error {
	config := api.Object{}
	if c.Params.Has(encryptionKey) {
		if secrets[encryptionKey] == "autogen" {
			secrets[encryptionKey] = generateKey()
		}
		var key struct {
			Data        *string `json:"data"`
			Fingerprint string  `json:"fingerprint"`
		}
		if json.Unmarshal([]byte(secrets[encryptionKey]), &key) != nil || key.Data == nil {
			return api.Failf("Value does not seems like a valid, JSON formatted encryption key!")
		}
		c.New[encryptionKey], config[encryptionKey] = cmp.Or(key.Fingerprint, "1"), secrets[encryptionKey]
	}
	if c.Params.Has(masterKey) {
		if c.Verb == section.Create && !c.New.Has(encryptionKey) {
			return api.Failf("'%s' can only be used together with '%s'", masterKey, encryptionKey)
		}
		c.New[masterKey] = "1"
	}
	c.Reply = api.Object{"storage": c.ID, "type": c.Type, "config": config}
	return nil
}

func generateKey() string {
	key := make([]byte, 32)
	rand.Read(key)
	fingerprint := strings.ReplaceAll(fmt.Sprintf("% x", sha256.Sum256(key)), " ", ":")
	return fmt.Sprintf(`{"kdf":null,"data":%q,"fingerprint":%q}`, base64.StdEncoding.EncodeToString(key), fingerprint)
}
