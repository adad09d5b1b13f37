package realm_test

import (
	"slices"
	"strings"
	"testing"

	"terraform.local/pve/proxmox/internal/area/areatest"
	"terraform.local/pve/proxmox/internal/option"
)

const (
	syncCorp = "POST " + corpPath + "/sync scope=both"
	asAlice  = `"username": "alice@corp", "password": "alice-password"`
)

// corp is the configuration of what makeCorp makes, with more settings in its block.
func corp(more string) option.Value {
	return areatest.Value(`{"name": "corp", "ldap": {"server": "ldap.example.com", "base_dn": "dc=example", "user_attribute": "uid"` + more + `}}`)
}

var (
	corpAsAD     = areatest.Value(`{"name": "corp", "ad": {"server": "dc.example.com", "domain": "example.com"}}`)
	corpAsOpenID = areatest.Value(`{"name": "corp", "openid": {"issuer_url": "https://id.example.com", "client_id": "pve"}}`)
	nightly      = areatest.Value(`{"name": "nightly", "realm": "corp", "schedule": "daily"}`)
)

// withAlice returns the realm corp, which the admin alice is in.
func withAlice(t *testing.T) *areatest.Instance {
	it := areatest.Simple(t).Resource("realm")
	it.Converge(corp(""))
	it.Admin(syncCorp, "PUT /access/acl path=/ roles=Administrator groups=admins-corp")
	return it
}

func run(t *testing.T, it *areatest.Instance, config option.Value) {
	t.Helper()
	it.Quiet(it.ApplyRun(t.Context(), it.PlanRun(config)))
	if next := it.PlanRun(config); !next.IsEmpty() {
		t.Fatalf("the next plan is not empty: %s", next.Reply)
	}
}

func TestMistakesAreRefusedInThePlan(t *testing.T) {
	r := areatest.Simple(t)
	const ldap = `"ldap": {"server": "a", "base_dn": "dc=x", "user_attribute": "uid"`
	for config, words := range map[string]string{
		`{"name": "other", "pam": {}}`:                                      `name must be "pam"`,
		`{"name": "pve", ` + ldap + `}}`:                                    "built-in realm",
		`{"name": "corp", "ad": {"server": "ldaps://dc", "domain": "x"}}`:   "without a scheme",
		`{"name": "corp", ` + ldap + `, "bind_dn": "cn=x"}}`:                "bind_dn needs its password",
		`{"name": "corp", ` + ldap + `, "bind_password": "a\n"}}`:           "must be one line",
		`{"name": "corp", ` + ldap + `, "second_factor": "yubico"}}`:        "Yubico needs its key",
		`{"name": "corp", ` + ldap + `, "sync_attributes": {"mail": "m"}}}`: `but not "mail"`,
		`{"name": "pve", "pve": {"oath_digits": 8}}`:                        `no effect without second_factor = "oath"`,
	} {
		r.Refuses("realm", config, words)
	}
	r.Connect(areatest.AsToken)
	r.Says(r.Resource("realm_sync_job").Plan(nightly).Diags, "there is no realm corp")
	r.Says(r.Resource("realm_sync_job").Plan(nightly.With(option.Of("pve"), "realm")).Diags, "cannot be synced")

	r.Quiet(r.Resource("realm").Plan(corp("").With(option.Of(true), "default")).Diags)
	r.Refuses("realm", `{"name": "pve", "default": true, "pve": {}}`, "The realm corp has default = true too")
}

func TestWhatNeedsARealmOfTheSameRunPassesThePlan(t *testing.T) {
	r := areatest.Simple(t)
	r.Quiet(r.Resource("realm").Plan(corp("")).Diags)
	r.Quiet(r.Resource("user").Plan(areatest.Value(`{"user_id": "ann@corp"}`)).Diags)
	r.Quiet(r.Resource("realm_sync_job").Plan(nightly).Diags)
}

func TestAPasswordLoginCannotChangeHowItIsChecked(t *testing.T) {
	it := withAlice(t)
	it.Connect(asAlice)
	it.WroteNothing(func() {
		for _, plan := range []areatest.RunPlan{
			it.PlanRun(corp(`, "port": 9`)), it.PlanRun(corp(`, "second_factor": "oath"`)), it.PlanRun(corp(`, "bind_password_wo": "x", "bind_password_wo_version": 2`)),
			it.PlanRun(option.Null()), it.PlanRun(corpAsAD), it.PlanReplacement(corp("")),
		} {
			it.Says(plan.Diags, "ERROR: Realm corp: this could lock the provider out", "API token")
		}
	})
	run(t, it, corp(`, "fallback_server": "b.example.com", "user_filter": "(uid=alice)"`).With(option.Of("Staff"), "comment"))

	it.Connect(areatest.AsUser)
	it.Refuses("realm", `{"name": "pve", "pve": {"second_factor": "oath"}}`, "could lock the provider out")
	it.Resource("realm").Converge(areatest.Value(`{"name": "pve", "comment": "Staff", "pve": {}}`))
	run(t, it, corp(`, "port": 9`))
}

func TestATokenOfTheRealmCanChangeIt(t *testing.T) {
	it := withAlice(t)
	token := areatest.Value(string(areatest.Must(it.Try("POST /access/users/alice@corp/token/ci privsep=0"))))
	it.Connect(`"api_token": "alice@corp!ci=` + token.Get("value").Text() + `"`)
	run(t, it, corp(`, "port": 9, "second_factor": "oath"`))
}

func TestARealmWithUsersOrJobsIsNotRemoved(t *testing.T) {
	it := withAlice(t)
	it.Resource("realm_sync_job").Converge(nightly)
	it.WroteNothing(func() {
		it.Says(it.ApplyRun(t.Context(), it.PlanRun(option.Null())), "ERROR: Realm corp is still in use", "sync job nightly, user alice@corp")
	})
}

func TestAUserOfTheConfigurationKeepsItsRealmUnlessItGoesToo(t *testing.T) {
	r, ann := areatest.Simple(t), areatest.Value(`{"user_id": "ann@corp"}`)
	it, user := r.Resource("realm"), r.Resource("user")
	it.Converge(corp(""))
	user.Converge(ann)
	r.Connect(areatest.AsToken)
	r.Quiet(user.Plan(ann).Diags)
	r.Says(it.Plan(option.Null()).Diags, "ERROR: Realm corp is still in use")

	r.Connect(areatest.AsToken)
	r.Quiet(user.Destroy())
	r.Quiet(it.Destroy())
	r.Holds(corpPath, "absent")
}

func TestASwitchOfTypeKeepsUsersRightsAndJobs(t *testing.T) {
	it := withAlice(t)
	it.Resource("realm_sync_job").Converge(nightly)
	const kept = "/access/acl & /access/groups & /access/users/alice@corp & " + jobPath
	before := it.Look(kept)
	run(t, it, corpAsAD)
	it.Holds(corpPath, `"type":"ad"`)
	it.Holds(kept, before)
	it.Says(it.PlanRun(corpAsOpenID).Diags, "ERROR", "sync job nightly")
}

func TestSecretsCanStayOutOfState(t *testing.T) {
	r := areatest.Simple(t)
	ldap, openID := r.Resource("realm"), r.Resource("realm")
	for version, secret := range []string{"first-secret", "second-secret"} {
		ldap.Converge(corp(`, "bind_dn": "cn=x", "second_factor": "yubico"`).With(option.Of(secret), "ldap", "bind_password_wo").With(option.Of(version), "ldap", "bind_password_wo_version").
			With(option.Of(secret), "ldap", "yubico_key_wo").With(option.Of(version), "ldap", "yubico_key_wo_version"))
		openID.Converge(corpAsOpenID.With(option.Of("sso"), "name").With(option.Of(secret), "openid", "client_key_wo").With(option.Of(version), "openid", "client_key_wo_version"))
		r.Holds(corpPath+" & /access/domains/sso", `"tfa":"type=yubico,key=`+secret, `"client-key":"`+secret)
		if state := areatest.Show(ldap.State) + areatest.Show(openID.State); r.Sim.RealmPassword("corp") != secret || strings.Contains(state, secret) {
			t.Fatalf("the server has %q, and the state %s", r.Sim.RealmPassword("corp"), state)
		}
	}
	r.Says(openID.PlanRun(corpAsOpenID.With(option.Of("sso"), "name").With(option.Of("email"), "openid", "username_claim")).Diags, "ERROR", "would lose the client's secret")
}

func TestTheOldSwitchForTLSCountsAsAMode(t *testing.T) {
	it := areatest.Simple(t).Resource("realm")
	it.Admin(makeCorp + " secure=1")
	it.Quiet(it.Import("corp"))
	it.WroteNothing(func() { it.Converge(corp(`, "mode": "ldaps"`)) })
	it.Converge(corp(`, "mode": "ldap"`))
	if realm := it.Look(corpPath); strings.Contains(realm, "secure") {
		t.Fatalf("the realm still uses TLS: %s", realm)
	}
}

func TestDestroyingABuiltInRealmResetsOnlyWhatItWrote(t *testing.T) {
	it := areatest.Simple(t).Resource("realm")
	it.Admin("PUT /access/domains/pam comment=Theirs tfa=type=yubico,id=1,key=theirs")
	before := it.Look("/access/domains/pam")
	it.Converge(areatest.Value(`{"name": "pam", "default": true, "pam": {}}`))
	it.Quiet(it.Destroy())
	it.Holds("/access/domains/pam", before)
}

func TestAJobRemovesOnlyWhatIsWritten(t *testing.T) {
	it := areatest.Simple(t).Resource("realm_sync_job")
	it.Admin(makeCorp + " sync-defaults-options=remove-vanished=entry")
	it.Converge(nightly)
	it.Holds(jobPath, `"remove-vanished":"none"`)
	for _, edit := range []string{"delete=remove-vanished", "remove-vanished=acl"} {
		it.Admin("PUT " + jobPath + " schedule=daily " + edit)
		it.Converge(nightly)
		it.Holds(jobPath, `"remove-vanished":"none"`)
	}
}

func TestASyncRemovesOnlyWhatIsWritten(t *testing.T) {
	r := areatest.Simple(t)
	sync := func(more string) []string {
		log, diags := r.Invoke("realm_sync", `{"realm": "corp"`+more+`}`)
		r.Quiet(diags)
		return log
	}
	r.Admin(makeCorp + " sync-defaults-options=remove-vanished=entry;acl,enable-new=0")
	if log := sync(`, "dry_run": true`); !slices.Contains(log, "adding user 'bob@corp'") {
		t.Fatalf("the dry run says %q", log)
	}
	r.Holds("/access/users/bob@corp", "absent")
	sync("")
	r.Admin("PUT " + corpPath + " filter=(uid=alice)")
	sync("")
	r.Holds("/access/users/bob@corp & /access/groups/admins-corp", `"enable":0`, `"members":["alice@corp"]`)
	sync(`, "remove_vanished": ["entry"]`)
	r.Holds("/access/users/bob@corp", "absent")

	r.Admin("PUT " + corpPath + " port=9")
	for realm, words := range map[string]string{"corp": "Connection refused", "pve": "cannot be synced", "nope": "there is no realm nope"} {
		_, diags := r.Invoke("realm_sync", `{"realm": "`+realm+`"}`)
		r.Says(diags, "ERROR", words)
	}
}

func TestASyncSparesTheProvidersOwnUserAndGroups(t *testing.T) {
	it := withAlice(t)
	it.Connect(asAlice)
	const everything = "/access/users & /access/groups & /access/acl"
	before := it.Look(everything)
	for filters, lost := range map[string]string{"filter=(uid=bob) delete=group_filter": "alice@corp", "group_filter=(cn=devs) delete=filter": "admins-corp"} {
		it.Admin("PUT " + corpPath + " " + filters)
		_, diags := it.Invoke("realm_sync", `{"realm": "corp", "remove_vanished": ["acl", "entry"]}`)
		it.Says(diags, "ERROR", "could lock the provider out", "no longer returns "+lost)
		it.Holds(everything, before)
	}
	it.Admin("PUT " + corpPath + " filter=(uid=alice) delete=group_filter")
	_, diags := it.Invoke("realm_sync", `{"realm": "corp", "remove_vanished": ["entry"]}`)
	it.Quiet(diags)
	it.Holds("/access/users/bob@corp", "absent")
}
