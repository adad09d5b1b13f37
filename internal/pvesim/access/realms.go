package access

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"terraform.local/pve/proxmox/internal/pvesim/api"
	"terraform.local/pve/proxmox/internal/pvesim/core"
	"terraform.local/pve/proxmox/internal/pvesim/job"
	"terraform.local/pve/proxmox/internal/pvesim/section"
)

// realms is domains.cfg, and the passwords that are kept beside it.
type realms struct {
	file      section.File
	passwords map[string]string
}

var builtInComments = map[string]string{"pam": "Linux PAM standard authentication", "pve": "Proxmox VE authentication server"}

func realmsOf(c *core.Cluster) *realms {
	st := core.State[realms](c)
	if st.file == nil {
		st.file, st.passwords = section.File{}, map[string]string{}
	}
	for name, comment := range builtInComments {
		if st.file[name] == nil {
			st.file[name] = api.Params{"type": name}
		}
		st.file[name]["comment"] = cmp.Or(st.file[name]["comment"], comment)
	}
	return st
}

func realmType(c *core.Cluster, name string) string { return realmsOf(c).file[name]["type"] }

const syncDefaults = "sync-defaults-options"

var (
	realmName  = api.String().MaxLen(32).Format(api.Matching(namePattern, "value does not look like a valid realm"))
	realmParam = api.Schema{"realm": realmName.Required()}

	syncOptions = api.Schema{
		"scope": api.Enum("users", "groups", "both"), "enable-new": api.Bool(), "full": api.Bool(), "purge": api.Bool(),
		"remove-vanished": api.String().Pattern(`(?:(?:(?:acl|properties|entry);)*(?:acl|properties|entry))|none`),
	}
	secondFactor = api.Schema{
		"type": api.Enum("yubico", "oath").Required(), "id": api.String(), "key": api.String(), "url": api.String(),
		"digits": api.Int().Range(6, 8), "step": api.Int().Min(10),
	}
)

var realmTable = func() section.Table {
	const directory = "server1* server2 port secure sslversion mode verify capath cert certkey bind_dn password filter sync_attributes user_classes " +
		"group_dn group_name_attr group_filter group_classes sync-defaults-options case-sensitive default comment tfa "
	attribute, short := api.Matching(`[a-zA-Z0-9]+`, "value '%s' does not look like a simple ldap attribute name"), api.String().MaxLen(256)
	props := api.Schema{
		"comment": api.String().MaxLen(4096), "tfa": api.String().MaxLen(128).Props(secondFactor), syncDefaults: api.String().Props(syncOptions),
		"port": api.Int().Range(1, 65535), "mode": api.Enum("ldap", "ldaps", "ldap+starttls"), "sslversion": api.Enum("tlsv1", "tlsv1_1", "tlsv1_2", "tlsv1_3"),
		"domain": short.Pattern(`\S+`), "user_attr": short.Pattern(`\S{2,}`), "group_name_attr": short.Format(attribute),
		"sync_attributes": api.String().Pattern(`\w+=[^,]+(,\s*\w+=[^,]+)*`), "groups-claim": short.Pattern(`[A-Za-z0-9._-]+`), "prompt": api.String().Pattern(`\S+`),
	}
	section.Declare(props, api.Bool(), "default secure verify case-sensitive autocreate groups-autocreate groups-overwrite query-userinfo")
	section.Declare(props, api.String(), "password capath cert certkey username-claim scopes")
	section.Declare(props, short, "base_dn bind_dn group_dn issuer-url client-id client-key")
	section.Declare(props, short.Format(api.Address), "server1 server2")
	section.Declare(props, api.String().MaxLen(2048), "filter group_filter")
	section.Declare(props, api.String().List(attribute), "user_classes group_classes")
	section.Declare(props, api.String().Pattern(`[^\x00-\x1F\x7F <>#"]*`), "acr-values audiences")
	return section.Table{Props: props, Types: map[string]section.Options{
		"ldap": section.Takes(directory + "base_dn* user_attr*"), "ad": section.Takes(directory + "domain* base_dn user_attr"),
		"openid": section.Takes("issuer-url* client-id* client-key autocreate username-claim~ groups-claim groups-autocreate groups-overwrite " +
			"prompt scopes acr-values audiences query-userinfo default comment"),
		"pam": section.Takes("default comment tfa"), "pve": section.Takes("default comment tfa"),
	}}
}()

func realmRoutes(rt *core.Router) {
	const path = "/access/domains/{realm}"
	allocate, common := core.Need("/access/realm", "Realm.Allocate"), realmParam.With(api.Schema{"check-connection": api.Bool()})
	rt.Get("/access/domains", core.Anyone, nil, listRealms)
	rt.Get(path, core.NeedAny("/access/realm", "Realm.Allocate", "Sys.Audit"), realmParam, readRealm)
	rt.Post("/access/domains", allocate, realmTable.Props.With(common, api.Schema{"type": realmTable.TypeProp().Required()}), editRealms("add", createRealm))
	rt.Put(path, allocate, realmTable.EditableProps().With(common, api.Schema{"digest": api.Digest(), "delete": api.String().List(api.ConfigID).MaxLen(4096)}), editRealms("update", updateRealm))
	rt.Delete(path, allocate, realmParam, editRealms("delete", func(r *core.Request, st *realms, name string) error {
		if st.file[name] == nil {
			return api.Failf("authentication domain '%s' does not exist", name)
		}
		delete(st.file, name)
		delete(st.passwords, name)
		return nil
	}))
	rt.Post(path+"/sync", syncsRealm, syncOptions.With(realmParam, api.Schema{"dry-run": api.Bool()}), syncRealm)
	job.RealmSyncRoutes(rt, syncsRealm, api.Schema{
		"realm": realmName, "scope": syncOptions["scope"], "enable-new": api.Bool(), "remove-vanished": syncOptions["remove-vanished"],
	}, realmType)
}

func editRealms(verb string, change func(r *core.Request, st *realms, name string) error) core.Handler {
	return func(r *core.Request) (any, error) {
		if err := r.WithClusterLock("file-domains_cfg", func() error { return change(r, realmsOf(r.Cluster), r.Params.Take("realm")) }); err != nil {
			return nil, api.Failf("%s auth server failed: %v", verb, err)
		}
		return nil, nil
	}
}

func listRealms(r *core.Request) (any, error) {
	file, rows := realmsOf(r.Cluster).file, []api.Object{}
	for _, name := range file.IDs() {
		row := WithComment(api.Object{"realm": name, "type": file[name]["type"]}, file[name]["comment"])
		if file[name].Bool("default") {
			row["default"] = 1
		}
		if factor, _ := secondFactor.Parse(file[name]["tfa"]); factor.Has("type") {
			row["tfa"] = factor["type"]
		}
		rows = append(rows, row)
	}
	return rows, nil
}

func readRealm(r *core.Request) (any, error) {
	file, name := realmsOf(r.Cluster).file, r.Params["realm"]
	if file[name] == nil {
		return nil, api.Failf("domain '%s' does not exist", name)
	}
	object := realmTable.Props.JSON(file[name])
	if object["digest"] = file.Digest(); name == "pam" {
		object["plugin"] = "PVE::Auth::PAM"
	}
	return object, nil
}

func createRealm(r *core.Request, st *realms, name string) error {
	switch kind := r.Params["type"]; {
	case st.file[name] != nil:
		return api.Failf("domain '%s' already exists", name)
	case builtInComments[kind] != "":
		return api.Failf("unable to create builtin type '%s'", kind)
	}
	entry, err := realmTable.New(r.Params["type"], realmSettings(r))
	if err != nil {
		return err
	}
	delete(st.passwords, name)
	return st.save(r, name, entry)
}

func updateRealm(r *core.Request, st *realms, name string) error {
	if err := core.CheckDigest(r.Params["digest"], st.file.Digest()); err != nil {
		return err
	}
	entry, settings := maps.Clone(st.file[name]), realmSettings(r)
	switch {
	case len(settings) == 0 && !r.Params.Bool("delete") && !r.Params.Has("password"):
		return api.Failf("no options specified")
	case entry == nil:
		return api.FailAt("API2/Domains.pm", 261, "cannot lookup undefined type!")
	}
	if err := realmTable.CheckSettings(entry["type"], settings); err != nil {
		return err
	}
	for _, key := range r.Params.List("delete") {
		if delete(entry, key); key == "password" {
			delete(st.passwords, name)
		}
	}
	maps.Copy(entry, settings)
	options := realmTable.Types[entry["type"]]
	for _, key := range sortedKeys(options) {
		if options[key].Required && !entry.Has(key) {
			return api.Failf("section '%s' - missing value for required option '%s'", name, key)
		}
	}
	return st.save(r, name, entry)
}

// realmSettings returns the request's options as they go into the file.
func realmSettings(r *core.Request) api.Params {
	settings := api.Params{}
	for key, text := range r.Params {
		switch _, isOption := realmTable.Props[key]; {
		case !isOption || key == "password":
		case key == "comment":
			settings[key] = text
		case key == syncDefaults:
			options, _ := syncOptions.Parse(text)
			settings[key] = syncOptions.Print(withoutLegacy(options))
		default:
			settings[key] = section.Garbled(text)
		}
	}
	return settings
}

// withoutLegacy turns the options full and purge into remove-vanished.
func withoutLegacy(options api.Params) api.Params {
	var removed []string
	if options.Bool("full") {
		removed = append(removed, "entry", "properties")
	}
	if options.Bool("purge") {
		removed = append(removed, "acl")
	}
	if removed != nil && !options.Has("remove-vanished") {
		options["remove-vanished"] = strings.Join(removed, ";")
	}
	delete(options, "full")
	delete(options, "purge")
	return options
}

func hasDirectory(kind string) bool { return slices.Contains([]string{"ldap", "ad"}, kind) }

// save stores the password before it checks the connection, as PVE does.
func (st *realms) save(r *core.Request, name string, entry api.Params) error {
	if r.Params.Has("check-connection") && !hasDirectory(entry["type"]) {
		return api.Failf("'check-connection' parameter can only be set for realms of type 'ldap' or 'ad'")
	}
	if r.Params.Has("password") && hasDirectory(entry["type"]) {
		st.passwords[name] = r.Params["password"]
	}
	if r.Params.Bool("check-connection") {
		if err := st.bind(name, entry); err != nil {
			return err
		}
	}
	if r.Params.Bool("default") {
		for _, other := range st.file {
			delete(other, "default")
		}
	}
	st.file[name] = realmTable.Stored(entry)
	return nil
}

// RealmPassword returns the password with which a realm binds to its directory.
func RealmPassword(c *core.Cluster, name string) string { return realmsOf(c).passwords[name] }
