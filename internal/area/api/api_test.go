package api_test

import (
	"testing"

	"terraform.local/pve/proxmox/internal/area/areatest"
)

func TestAPathIsReadHoweverItIsSpelled(t *testing.T) {
	r := areatest.Simple(t)
	r.Admin("POST /pools poolid=web comment=<ours>", "POST /pools poolid=shop")
	for _, arguments := range []string{
		`"path": "/pools", "parameters": {"poolid": "web"}`, `"path": " pools/?poolid=web"`, `"path": "/api2/json//p%6Fols", "parameters": {"poolid": "web"}`,
	} {
		r.WroteNothing(func() {
			r.Has(r.Data("api", "{"+arguments+"}"), `{"json": "[{\"comment\":\"\\u003cours\\u003e\",\"members\":[],\"poolid\":\"web\"}]"}`)
		})
	}
}

func TestAPathOutsideTheAPIIsRefused(t *testing.T) {
	r := areatest.Simple(t)
	for path, words := range map[string]string{
		"https://pve:8006/api2/json/version": "without the endpoint", "/nodes/../../x": `".."`, "/nodes/%2e%2e/x": `".."`, "/": "must be a path", "/100%": "%25", "/clutser": "not implemented",
		"/cluster/notifications/matchers/nope": "'nope' not found",
	} {
		_, diags := r.TryData("api", `{"path": "`+path+`"}`)
		r.Says(diags, "ERROR", words)
	}
}
