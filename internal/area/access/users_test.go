package access_test

import (
	"testing"

	"terraform.local/pve/proxmox/internal/area/areatest"
)

func TestAGroupsAdministratorEditsItsUsers(t *testing.T) {
	r := areatest.Simple(t)
	r.Admin("POST /access/groups groupid=ops", "POST /access/groups groupid=dev", "POST /access/groups groupid=board",
		"POST /access/users userid=lead@pve password=a-long-secret", "PUT /access/acl path=/access/realm/pve roles=PVEUserAdmin users=lead@pve",
		"PUT /access/acl path=/access/groups/ops roles=PVEUserAdmin users=lead@pve", "PUT /access/acl path=/access/groups/dev roles=PVEUserAdmin users=lead@pve")
	r.Connect(`"username": "lead@pve", "password": "a-long-secret"`)
	user := r.Resource("user")
	user.Converge(areatest.Value(`{"user_id": "ann@pve", "groups": ["ops"]}`))
	user.Converge(areatest.Value(`{"user_id": "ann@pve", "groups": ["ops"], "comment": "Nights"}`))

	// A group that is someone else's stays, and need not be named in a request.
	r.Admin("PUT /access/users/ann@pve groups=board append=1")
	user.Converge(areatest.Value(`{"user_id": "ann@pve", "groups": ["board", "ops"], "comment": "Days"}`))
	user.Converge(areatest.Value(`{"user_id": "ann@pve", "groups": ["board", "dev", "ops"], "comment": "Days"}`))
	r.Holds("/access/users/ann@pve", `"comment":"Days"`, `"groups":["board","dev","ops"]`)
	user.Converge(areatest.Value(`{"user_id": "ann@pve", "groups": ["dev"]}`))
	r.Holds("/access/users/ann@pve", `"groups":["dev"]`)
}

func TestAUserIDWithAnUmlautIsReadBackAndLogsIn(t *testing.T) {
	r := areatest.Simple(t)
	user, token := r.Resource("user"), r.Resource("user_token")
	user.Converge(areatest.Value(`{"user_id": "jürgen@pve"}`))
	user.Converge(areatest.Value(`{"user_id": "jürgen@pve", "comment": "Nights"}`))
	token.Converge(areatest.Value(`{"user_id": "jürgen@pve", "name": "ci"}`))
	r.Holds("/access/users", `"userid":"jürgen@pve"`, `"comment":"Nights"`)

	r.Connect(`"api_token": "` + token.State.Get("value").Text() + `"`)
	r.Data("version", `{}`)

	r.Connect(areatest.AsToken)
	r.Quiet(user.Destroy())
	r.Holds("/access/users/jürgen@pve", "absent")
	r.Refuses("user", `{"user_id": "łukasz@pve"}`, "Latin-1")
}
