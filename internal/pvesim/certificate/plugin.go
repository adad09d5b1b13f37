package certificate

import (
	"encoding/base64"
	"strings"

	"terraform.local/pve/proxmox/internal/pvesim/api"
	"terraform.local/pve/proxmox/internal/pvesim/core"
	"terraform.local/pve/proxmox/internal/pvesim/section"
)

// scripts are the DNS providers that acme.sh has a script for. Proxmox's list grows with each release.
//
//nolint:misspell // They are names.
var scripts = strings.Fields(`1984hosting acmedns acmeproxy active24 ad ali anx arvan aurora autodns aws azion azure cf clouddns cloudns cn conoha constellix cx
	cyon da ddnss desec df dgon dnsimple do doapi domeneshop dp dpi dreamhost duckdns durabledns dyn dynu dynv6 easydns edgedns euserv
	exoscale freedns gandi_livedns gcloud gd gdnsdk he hetzner hexonet hostingde huaweicloud infoblox infomaniak internetbs inwx ionos
	ispconfig jd joker kappernet kas kinghost knot leaseweb lexicon linode linode_v4 loopia lua maradns me miab misaka myapi mydevil
	mydnsjp namecheap namecom namesilo nederhost neodigit netcup netlify nic njalla nm nsd nsone nsupdate nw oci one online
	openprovider openstack opnsense ovh pdns pleskxml pointhq porkbun rackcorp rackspace rcode0 regru scaleway schlundtech selectel
	servercow simply tele3 transip ultra unoeuro variomedia vscale vultr websupport world4you yandex zilore zone zonomi`)

const standalone = "standalone"

// plugins always has the standalone plugin, even after its deletion.
func plugins(c *core.Cluster) section.File {
	file := stateOf(c).plugins
	if file[standalone] == nil {
		file[standalone] = api.Params{"type": standalone}
	}
	return file
}

func pluginRoutes(rt *core.Router) {
	allow := core.Need("/", "Sys.Modify")
	col := &section.Collection{
		Table: section.Table{
			Props: api.Schema{
				"api": api.Enum(scripts...), "data": api.String(), "disable": api.Bool(),
				"nodes": api.String().List(api.NodeName), "validation-delay": api.Int().Range(0, 2*24*60*60),
			},
			Types: map[string]section.Options{"dns": section.Takes("api* data disable nodes validation-delay"), standalone: section.Takes("disable nodes")},
		},
		Path: "/cluster/acme/plugins", Key: "id", KeyProp: api.String().Format(api.ConfigID),
		Allow: map[section.Verb]core.Permission{section.Create: allow, section.Update: allow, section.Delete: allow},
		Load:  plugins, Locked: section.Locking("file-priv_acme_plugins_cfg", nil), ChecksInLock: true, DeleteIsIdempotent: true,
		Exists: "ACME plugin ID '%s' already exists", Missing: "ACME plugin ID '%s' does not exist",
	}
	col.AddWrites(rt)
	show := func(file section.File, id string) api.Object {
		object := col.Props.JSON(file[id])
		object["plugin"], object["digest"] = id, file.Digest()
		if file[id].Has("data") {
			object["data"] = decodeData(file[id]["data"])
		}
		return object
	}
	rt.Get(col.Path, allow, api.Schema{"type": col.TypeProp()}, func(r *core.Request) (any, error) {
		file, rows := plugins(r.Cluster), []api.Object{}
		for _, id := range file.IDs() {
			if kind := file[id]["type"]; r.Params.Or("type", kind) == kind {
				rows = append(rows, show(file, id))
			}
		}
		return rows, nil
	})
	rt.Get(col.EntryPath(), allow, col.KeySchema(), func(r *core.Request) (any, error) {
		file, id := plugins(r.Cluster), r.Params["id"]
		if file[id] == nil {
			return nil, api.Failf("ACME plugin '%s' not defined", id)
		}
		return show(file, id), nil
	})
	rt.Get("/cluster/acme/challenge-schema", core.Anyone, nil, func(*core.Request) (any, error) {
		rows := make([]api.Object, len(scripts))
		for i, id := range scripts {
			rows[i] = api.Object{"id": id, "name": id, "type": "dns", "schema": api.Object{}}
			if id == "cf" {
				rows[i]["name"] = "Cloudflare"
			}
		}
		return rows, nil
	})
}

// decodeData takes either alphabet of base64, and reads the bytes as Latin-1.
func decodeData(text string) string {
	data, _ := base64.RawStdEncoding.DecodeString(strings.NewReplacer("-", "+", "_", "/", "=", "").Replace(text)) // Perl keeps what it could read too.
	letters := make([]rune, len(data))
	for i, b := range data {
		letters[i] = rune(b)
	}
	return string(letters)
}
