package e2e

import (
	"slices"
	"strings"
	"testing"

	"terraform.local/pve/proxmox/e2e/harness"
)

// expectEntries expects exactly these ACL entries, each as "PATH SUBJECT ROLE".
func expectEntries(t *testing.T, e *harness.Env, want ...string) {
	t.Helper()
	var got []string
	for _, row := range e.Root().Get("/access/acl").List("") {
		got = append(got, row.Get("path")+" "+row.Get("ugid")+" "+row.Get("roleid"))
	}
	slices.Sort(got)
	if slices.Sort(want); !slices.Equal(got, want) {
		t.Fatalf("the ACL entries are\n%s\nand not\n%s", strings.Join(got, "\n"), strings.Join(want, "\n"))
	}
}

const adminEntry = "/ terraform@pve Administrator"

func TestARotatedTokenKeepsItsRights(t *testing.T) {
	e := harness.New(t)
	e.Config(`
	resource "proxmox_user" "ci" { user_id = "ci@pve" }
	resource "proxmox_role" "ci" {
	  name       = "Watcher"
	  privileges = ["VM.Audit"]
	}
	resource "proxmox_group" "ci" { name = "robots" }
	resource "proxmox_user_token" "ci" {
	  user_id = proxmox_user.ci.user_id
	  name    = "ci"
	}
	resource "proxmox_acl" "ci" {
	  path     = "/vms/8650"
	  role     = proxmox_role.ci.name
	  token_id = proxmox_user_token.ci.id
	}`).Apply()
	e.API.Put("/access/acl", "path=/storage", "roles=Watcher", "tokens=ci@pve!ci", "users=ci@pve", "groups=robots")
	e.API.Put("/access/users/ci@pve", "groups=robots")
	entries := []string{adminEntry, "/vms/8650 ci@pve!ci Watcher", "/storage ci@pve!ci Watcher", "/storage ci@pve Watcher", "/storage robots Watcher"}
	secret := e.State("proxmox_user_token.ci").Get("secret")

	e.Converge("-replace=proxmox_user_token.ci", "-replace=proxmox_user.ci", "-replace=proxmox_role.ci", "-replace=proxmox_group.ci").ExpectNoWarning()
	expectEntries(t, e, entries...)
	e.API.Get("/access/users/ci@pve").Expect("groups.0=robots")
	if e.State("proxmox_user_token.ci").Get("secret") == secret {
		t.Error("the token has its old secret")
	}

	for _, request := range []string{`POST .*/token/ci`, `PUT /access/acl`} {
		state, gate := e.StateFile(), e.Hold(request)
		secret = e.State("proxmox_user_token.ci").Get("secret")
		killed := e.StartApply("-replace=proxmox_user_token.ci")
		gate.Wait(killed)
		killed.Kill()
		gate.Drop()
		e.WriteFile("terraform.tfstate", state.String()) // The CLI need not have saved the destruction.
		e.Converge()
		expectEntries(t, e, entries...)
		if e.State("proxmox_user_token.ci").Get("secret") == secret {
			t.Errorf("after a kill at %s, the state has the secret of the deleted token", request)
		}
	}
}

func TestTheProvidersOwnRightsAreReorganisedInOneApply(t *testing.T) {
	e := harness.New(t)
	const role = `
	resource "proxmox_role" "own" {
	  name       = "First"
	  privileges = ["Sys.Audit", "Sys.Modify", "Permissions.Modify", "User.Modify", "Group.Allocate"]
	}`
	e.API.Post("/access/groups", "groupid=ops")
	e.Config(role + `
	resource "proxmox_acl" "own" {
	  path    = "/"
	  role    = proxmox_role.own.name
	  user_id = "terraform@pve"
	}
	resource "proxmox_acl" "ops" {
	  path  = "/nodes"
	  role  = proxmox_role.own.name
	  group = "ops"
	}`).Apply()
	e.API.Put("/access/acl", "path=/", "roles=Administrator", "users=terraform@pve", "delete=1")

	e.Root().Put("/access/acl", "path=/sdn", "roles=First", "groups=ops")
	e.Edit(`"First"`, `"Second"`).ApplyFails("the ACL entry of ops on /sdn").ExpectNoWrites()
	e.Root().Put("/access/acl", "path=/sdn", "roles=First", "groups=ops", "delete=1")
	e.Apply()
	e.Edit(`"Second"`, `"Third"`).Converge()
	expectEntries(t, e, "/ terraform@pve Third", "/nodes ops Third")

	e.Run("destroy", "-auto-approve").ExpectError("would lock the provider out").ExpectNoWrites()

	// The role goes, and another resource takes its place.
	e.EditAll("proxmox_role.own", "proxmox_role.next").Edit(`"proxmox_role" "own"`, `"proxmox_role" "next"`).Edit(`"Third"`, `"Fourth"`).Converge().ExpectNoWarning()
	expectEntries(t, e, "/ terraform@pve Fourth", "/nodes ops Fourth")

	e.Config(`
	resource "proxmox_group" "admins" { name = "admins" }
	import {
	  to = proxmox_user.own
	  id = "terraform@pve"
	}
	resource "proxmox_user" "own" {
	  user_id = "terraform@pve"
	  groups  = [proxmox_group.admins.name]
	}
	resource "proxmox_acl" "admins" {
	  path  = "/"
	  role  = "Administrator"
	  group = proxmox_group.admins.name
	}`).Converge().ExpectNoWarning()
	expectEntries(t, e, "/ admins Administrator")
}

func TestEntriesThatSwapPlacesOrAreCreatedFirstAreAllRight(t *testing.T) {
	e := harness.New(t)
	e.Config(`
	locals { paths = ["/nodes", "/sdn"] }
	resource "proxmox_acl" "listed" {
	  count   = 2
	  path    = local.paths[count.index]
	  role    = "Administrator"
	  user_id = "terraform@pve"
	}
	resource "proxmox_acl" "early" {
	  path    = "/pool"
	  role    = "Administrator"
	  user_id = "terraform@pve"
	  lifecycle { create_before_destroy = true }
	}`).Apply()
	e.Edit(`["/nodes", "/sdn"]`, `["/sdn", "/storage"]`).Edit(`"/pool"`, `"/vms"`).Converge()
	expectEntries(t, e, adminEntry, "/sdn terraform@pve Administrator", "/storage terraform@pve Administrator", "/vms terraform@pve Administrator")
}

func TestAPoolGoesOnlyTogetherWithWhatIsInIt(t *testing.T) {
	e := harness.New(t)
	e.Config(`
	resource "proxmox_pool" "teams" { name = "teams" }
	resource "proxmox_pool" "web" { name = "${proxmox_pool.teams.name}/web" }
	resource "proxmox_vm" "web" {
	  vm_id = local.id
	  node  = local.node
	  pool  = proxmox_pool.web.name
	}`).Apply()
	e.Edit(`/web"`, `/shop"`).PlanFails("Pool teams/web is still in use", "guest")
	if warnings := e.Config("").Apply().ExpectWarning("VM 5000 will be destroyed").Warnings(); len(warnings) != 1 {
		t.Errorf("want no other warning: %q", warnings)
	}
	if pools := e.API.Get("/pools").List(""); len(pools) > 0 {
		t.Errorf("these pools are left: %v", pools)
	}
}
