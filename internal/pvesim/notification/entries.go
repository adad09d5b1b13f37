package notification

import (
	"maps"
	"net/http"
	"slices"
	"strings"

	"terraform.local/pve/proxmox/internal/pvesim/api"
	"terraform.local/pve/proxmox/internal/pvesim/core"
	"terraform.local/pve/proxmox/internal/pvesim/section"
)

// kind is a type of target, or the matchers.
type kind struct {
	name  string
	props api.Schema
	// lasting are the optional keys that "delete" does not take.
	lasting []string
}

var (
	nameParam = api.Schema{"name": api.String().Format(api.ConfigID).Required()}
	common    = api.Schema{"comment": api.String(), "disable": api.Bool()}
	texts     = api.Array(api.String())
	mail      = common.With(api.Schema{
		"mailto": api.Array(api.String().Format(api.EmailOrUsername)), "from-address": api.String(), "author": api.String(),
		"mailto-user": api.Array(api.String().Format(api.Matching(`[^\s:/]+@[A-Za-z][A-Za-z0-9._-]+`, "value '%s' does not look like a valid user name"))),
	})
)

var kinds = []kind{
	{name: "sendmail", props: mail},
	{name: "smtp", lasting: []string{"mode"}, props: mail.With(api.Schema{
		"server": api.String().Required(), "from-address": api.String().Required(), "port": api.Int(),
		"mode": api.Enum("insecure", "starttls", "tls"), "username": api.String(), "password": api.String(),
	})},
	{name: "gotify", props: common.With(api.Schema{"server": api.String().Required(), "token": api.String().Required()})},
	{name: "webhook", props: common.With(api.Schema{
		"url": api.String().Required(), "method": api.Enum("post", "put", "get").Required(), "body": api.String(), "header": texts, "secret": texts,
	})},
	{name: matcher, props: common.With(api.Schema{
		"target": api.Array(api.String().Format(api.ConfigID)), "match-field": texts, "match-severity": texts, "match-calendar": texts,
		"mode": api.Enum("all", "any"), "invert-match": api.Bool(),
	})},
}

func (k kind) routes(rt *core.Router, use core.Permission) {
	path, remove := base+"/endpoints/"+k.name, core.Need(acl, "Mapping.Modify")
	read := core.Either(core.NeedAny(acl, "Mapping.Modify", "Mapping.Audit"))
	list, modify := read, core.All(remove, core.Either(core.Need("/", "Sys.Audit", "Sys.Modify"), core.Need("/", "Sys.AccessNetwork")))
	switch k.name {
	case matcher:
		path, list, modify = base+"/matchers", use, remove
	case "gotify", "webhook":
		list = core.Need(acl, "Mapping.Audit")
	}
	write := func(change func(file section.File, name string, params api.Params) error) core.Handler {
		return func(r *core.Request) (any, error) {
			return nil, r.WithClusterLock("file-notifications_cfg", func() error { return change(fileOf(r.Cluster), r.Params.Take("name"), r.Params) })
		}
	}
	rt.Get(path, list, nil, func(r *core.Request) (any, error) {
		file, rows := fileOf(r.Cluster), []api.Object{}
		for _, name := range file.IDs() {
			if file[name]["type"] == k.name {
				rows = append(rows, k.describe(name, file[name]))
			}
		}
		return rows, nil
	})
	rt.Get(path+"/{name}", read, nameParam, func(r *core.Request) (any, error) {
		file, name := fileOf(r.Cluster), r.Params["name"]
		object := k.describe(name, file[name])
		object["digest"] = file.Digest()
		return object, k.check(file, name)
	})
	rt.Post(path, modify, k.props.With(nameParam), write(k.create))
	rt.Put(path+"/{name}", modify, k.props.Optional().With(nameParam, api.Schema{"digest": api.Digest(), "delete": api.Array(api.String().Format(api.ConfigID))}), write(k.update))
	rt.Delete(path+"/{name}", remove, nameParam, write(k.remove))
}

func (k kind) check(file section.File, name string) error {
	switch {
	case file[name]["type"] == k.name:
		return nil
	case k.name == matcher:
		return fail(http.StatusNotFound, "matcher '%s' not found", name)
	}
	return fail(http.StatusNotFound, "endpoint '%s' not found", name)
}

func (k kind) describe(name string, entry api.Params) api.Object {
	object := k.props.JSON(entry)
	object["name"], object["origin"] = name, origin(name, entry)
	for _, hidden := range []string{"type", "password", "token"} {
		delete(object, hidden)
	}
	if secrets := entry.Array("secret"); secrets != nil {
		for i, secret := range secrets {
			secrets[i] = "name=" + pairOf(secret)["name"]
		}
		object["secret"] = secrets
	}
	return object
}

func (k kind) create(file section.File, name string, params api.Params) error {
	if file[name] != nil {
		return fail(http.StatusBadRequest, "Cannot create '%s', an entity with the same name already exists", name)
	}
	return k.save(file, name, api.Params{"type": k.name}, params)
}

func (k kind) update(file section.File, name string, params api.Params) error {
	removed := params.Array("delete")
	delete(params, "delete")
	for _, key := range removed {
		if prop, known := k.props[key]; !known || prop.IsRequired() || slices.Contains(k.lasting, key) {
			return api.Failf("unknown variant `%s`", key)
		}
	}
	if digest := params.Take("digest"); digest != "" && digest != file.Digest() {
		return fail(http.StatusBadRequest, "detected modified configuration - file changed by other user? Try again.")
	}
	if err := k.check(file, name); err != nil {
		return err
	}
	entry := maps.Clone(file[name])
	if err := keepSecrets(entry, params); err != nil {
		return err
	}
	maps.DeleteFunc(entry, func(key, _ string) bool { return slices.Contains(removed, key) })
	return k.save(file, name, entry, params)
}

func (k kind) save(file section.File, name string, entry, settings api.Params) error {
	for key, text := range settings {
		stored, err := normalize(key, text)
		if err != nil {
			return err
		}
		entry[key] = stored
	}
	if _, mails := k.props["mailto"]; mails && !entry.Has("mailto") && !entry.Has("mailto-user") {
		return fail(http.StatusBadRequest, "must at least provide one recipient, either in mailto or in mailto-user")
	}
	if err := checkTargets(file, settings.Array("target")...); err != nil {
		return err
	}
	if err := checkWritable(name, entry); err != nil {
		return err
	}
	file[name] = entry
	return nil
}

// remove resets a built-in entry, even one that is in use.
func (k kind) remove(file section.File, name string, _ api.Params) error {
	if err := k.check(file, name); err != nil {
		return err
	}
	users := slices.DeleteFunc(file.IDs(), func(other string) bool { return !slices.Contains(file[other].Array("target"), name) })
	if len(users) > 0 && builtIn[name] == nil {
		return fail(http.StatusBadRequest, "cannot delete '%s', referenced by: %s", name, strings.Join(users, ", "))
	}
	delete(file, name)
	return nil
}
