// Package notification simulates notification targets and matchers. It delivers nothing.
// It follows the source of Proxmox's crate proxmox-notify, and has no recording.
package notification

import (
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"

	"terraform.local/pve/proxmox/internal/pvesim/api"
	"terraform.local/pve/proxmox/internal/pvesim/core"
	"terraform.local/pve/proxmox/internal/pvesim/section"
)

// Area is this part of the API.
var Area = core.Area{Routes: routes}

const (
	base    = "/cluster/notifications"
	acl     = "/mapping/notifications"
	matcher = "matcher"
)

// builtIn has the entries that are there whenever the file lacks them.
var builtIn = section.File{
	"mail-to-root":    {"type": "sendmail", "comment": "Send mails to root@pam's email address", "mailto-user": "root@pam"},
	"default-matcher": {"type": matcher, "comment": "Route all notifications to mail-to-root", "mode": "all", "target": "mail-to-root"},
}

// state has the entries with their secrets, which PVE keeps in a second file.
type state struct{ file section.File }

func fileOf(c *core.Cluster) section.File {
	st := core.State[state](c)
	if st.file == nil {
		st.file = section.File{}
	}
	for name, entry := range builtIn {
		if st.file[name] == nil {
			st.file[name] = maps.Clone(entry)
		}
	}
	return st.file
}

// Secrets returns a target's password or token, or the items of its "secret" on a line each.
func Secrets(c *core.Cluster, name string) string {
	entry := fileOf(c)[name]
	return entry["password"] + entry["token"] + strings.Join(entry.Array("secret"), "\n")
}

func fail(status int, format string, args ...any) error {
	return &api.Error{Status: status, Message: fmt.Sprintf(format, args...) + "\n"}
}

func origin(name string, entry api.Params) string {
	switch {
	case builtIn[name] == nil:
		return "user-created"
	case maps.Equal(entry, builtIn[name]):
		return "builtin"
	}
	return "modified-builtin"
}

func routes(rt *core.Router) {
	use := core.Either(core.NeedAny(acl, "Mapping.Modify", "Mapping.Audit", "Mapping.Use"))
	for _, k := range kinds {
		k.routes(rt, use)
	}
	rt.Get(base+"/targets", use, nil, func(r *core.Request) (any, error) {
		file, rows := fileOf(r.Cluster), []api.Object{}
		for _, name := range file.IDs() {
			row := common.JSON(file[name])
			maps.DeleteFunc(row, func(key string, _ any) bool { return !slices.Contains([]string{"type", "comment", "disable"}, key) })
			if row["name"], row["origin"] = name, origin(name, file[name]); row["type"] != matcher {
				rows = append(rows, row)
			}
		}
		return rows, nil
	})
	rt.Post(base+"/targets/{name}/test", use, nameParam, func(r *core.Request) (any, error) { return nil, test(fileOf(r.Cluster), r.Params["name"]) })
}

func checkTargets(file section.File, names ...string) error {
	for _, name := range names {
		if file[name] == nil || file[name]["type"] == matcher {
			return fail(http.StatusNotFound, "endpoint '%s' does not exist", name)
		}
	}
	return nil
}

func test(file section.File, name string) error {
	if err := checkTargets(file, name); err != nil {
		return err
	}
	const failed = "Could not test target: could not notify via endpoint(s): %s: %s"
	switch target := file[name]; {
	case target.Has("username") && !target.Has("password"):
		return fail(http.StatusInternalServerError, failed, name, "username is set but no password was provided")
	case target["port"] == core.ClosedPort || strings.Contains(target["server"]+target["url"]+"/", ":"+core.ClosedPort+"/"):
		return fail(http.StatusInternalServerError, failed, name, "Connection refused")
	}
	return nil
}
