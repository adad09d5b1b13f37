package realm_test

import (
	"testing"

	"terraform.local/pve/proxmox/internal/area/areatest"
	"terraform.local/pve/proxmox/internal/area/realm"
)

func TestLives(t *testing.T) { areatest.RunObjects(t, realm.Area(), lives) }

func TestAnotherProvidersStateIsTakenOverWithoutAWrite(t *testing.T) {
	areatest.RunMoves(t, realm.Area(), lives, []areatest.Move{
		{Life: "realm/ldap", From: "proxmox_realm_ldap", State: `"id": "corp", "realm": "corp", "server1": "ldap.example.com", "bind_password": "first-secret", "secure": false`},
		{Life: "realm/openid", From: "proxmox_virtual_environment_realm_openid", State: `"id": "sso", "realm": "sso", "client_key": "first-secret", "client_key_wo": null, "scopes": "email profile"`},
	})
}

func TestEveryKeyOfProxmoxHasAnAttributeOrAReason(t *testing.T) {
	areatest.RunKeys(t, realm.Area(), areatest.Reasons{"realm": {
		"secure": "mode has replaced it", `sync-defaults-options\.(full|purge)`: "remove-vanished has replaced them", `tfa\.key`: "is yubico_key",
		"check-connection": "a failed check leaves the new password stored; realm_sync with dry_run checks without a write",
	}}, "realm.yubico_key_wo")
}

const (
	makeCorp = "POST /access/domains realm=corp type=ldap server1=ldap.example.com base_dn=dc=example user_attr=uid"
	corpPath = "/access/domains/corp"
	jobPath  = "/cluster/jobs/realm-sync/nightly"
)

var lives = []areatest.Life{{
	Name: "realm/ldap", ID: "corp", At: corpPath,
	Least: `{"name": "corp", "ldap": {"server": "ldap.example.com", "base_dn": "dc=example", "user_attribute": "uid"}}`,
	More: `{"default": true, "comment": "Zoë’s 100% ", "ldap": {"fallback_server": "[2001:db8::1]", "port": 1636, "mode": "LDAPS", "tls_version": "tlsv1_3", "verify_certificate": false,
		"ca_path": "/etc/ssl/corp.pem", "client_certificate_path": "/etc/ssl/pve.pem", "client_key_path": "/etc/ssl/pve.key", "bind_dn": "cn=bind, dc=example", "bind_password": "first-secret",
		"case_sensitive": false, "user_filter": "(&(ou=IT)(sn=Łoś))", "user_classes": ["person", "account"], "group_dn": "ou=Büro,dc=example", "group_filter": "(cn=pve*)",
		"group_classes": ["posixGroup"], "group_name_attribute": "cn", "sync_attributes": {"email": "mail", "lastname": "sn"}, "sync_scope": "users", "sync_enable_new_users": false,
		"sync_remove_vanished": ["entry", "acl"], "second_factor": "oath", "oath_digits": 8, "oath_step": 60}}`,
	Facts: areatest.Facts(`"server2":"2001:db8::1" | "mode":"ldaps" | "verify":0 | "group_dn":"ou=B\\c3\\bcro,dc=example" | "sync_attributes":"email=mail,lastname=sn" | ` +
		`"sync-defaults-options":"enable-new=0,remove-vanished=acl;entry,scope=users" | "tfa":"type=oath,digits=8,step=60" | "default":1`),
	Edit: areatest.Calls("PUT " + corpPath + " server1=other sync-defaults-options=full=1 sync_attributes=email=x delete=tfa,filter"), Remove: areatest.Calls("DELETE " + corpPath),
}, {
	Name: "realm/ad", ID: "win", At: "/access/domains/win",
	Least: `{"name": "win", "ad": {"server": "192.0.2.53", "domain": "corp.example.com"}}`,
	More:  `{"ad": {"base_dn": "dc=corp", "user_attribute": "cn", "second_factor": "yubico", "yubico_id": "7", "yubico_url": "https://otp.example.com/v?a=b", "yubico_key": "a2V5=="}}`,
	Facts: areatest.Facts(`"verify":1 | "user_attr":"cn" | "tfa":"type=yubico,id=7,url=https://otp.example.com/v?a=b,key=a2V5=="`),
	Edit:  areatest.Calls("PUT /access/domains/win domain=x tfa=type=yubico,key=other"), Remove: areatest.Calls("DELETE /access/domains/win"),
}, {
	Name: "realm/openid", ID: "sso", At: "/access/domains/sso",
	Least: `{"name": "sso", "openid": {"issuer_url": "https://id.example.com/", "client_id": "pve", "client_key": "first-secret", "username_claim": "email"}}`,
	More: `{"openid": {"create_users": true, "groups_claim": "groups", "create_groups": true, "overwrite_groups": true, "prompt": "login", "scopes": ["groups", "email"],
		"acr_values": ["urn:b", "urn:a"], "audiences": ["api", "web"], "query_userinfo": false}}`,
	Facts: areatest.Facts(`"client-key":"first-secret" | "scopes":"email groups" | "acr-values":"urn:b,urn:a" | "query-userinfo":0 | "autocreate":1`),
	Edit:  areatest.Calls("PUT /access/domains/sso client-key=other scopes=x"), Remove: areatest.Calls("DELETE /access/domains/sso"),
}, {
	Name: "realm/pam", ID: "pam", At: "/access/domains/pam", Least: `{"name": "pam", "pam": {}}`, More: `{"comment": "Linux", "pam": {"second_factor": "oath", "oath_digits": 7}}`,
	Facts: areatest.Facts(`"comment":"Linux" | "tfa":"type=oath,digits=7"`), Edit: areatest.Calls("PUT /access/domains/pam delete=tfa"),
}, {
	Name: "realm/pve", ID: "pve", At: "/access/domains/pve", Least: `{"name": "pve", "pve": {}}`, More: `{"default": true}`,
	Facts: areatest.Facts(`"default":1`), Edit: areatest.Calls("PUT /access/domains/pve default=0"),
}, {
	Name: "realm_sync_job", ID: "nightly", At: jobPath, Setup: areatest.Calls(makeCorp), Least: `{"name": "nightly", "realm": "corp", "schedule": "daily"}`,
	More:  `{"schedule": "mon..fri  03:00", "scope": "users", "remove_vanished": ["entry", "ACL"], "enable_new_users": true, "enabled": false, "comment": "Zoë’s"}`,
	Facts: areatest.Facts(`"schedule":"mon..fri 03:00" | "remove-vanished":"acl;entry" | "enable-new":1 | "enabled":0 | "scope":"users"`),
	Edit:  areatest.Calls("PUT " + jobPath + " schedule=hourly scope=both delete=remove-vanished"), Remove: areatest.Calls("DELETE " + jobPath),
}}
