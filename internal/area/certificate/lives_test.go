package certificate_test

import (
	"fmt"
	"testing"

	"terraform.local/pve/proxmox/internal/area/areatest"
	"terraform.local/pve/proxmox/internal/area/certificate"
)

func TestLives(t *testing.T) {
	areatest.RunObjects(t, certificate.Area(), lives)
}

func TestAnotherProvidersStateIsTakenOverWithoutAWrite(t *testing.T) {
	areatest.RunMoves(t, certificate.Area(), lives, []areatest.Move{
		{Life: "acme_account", From: "proxmox_acme_account", State: `"name": "ca", "contact": "a@example.test", "directory": null, "tos": "https://acme.invalid/terms",
			"eab_kid": "k", "eab_hmac_key": "secret", "created_at": "", "location": "https://acme.invalid/account/1"`},
		{Life: "acme_plugin", From: "proxmox_virtual_environment_acme_dns_plugin", State: `"plugin": "dns", "api": "hetzner", "data": {"Token": "a b=é"}, "data_wo": null, "data_wo_version": null,
			"digest": "0", "disable": true, "validation_delay": 0`},
		{Life: "acme_certificate", From: "proxmox_acme_certificate", State: `"id": "pve2", "node_name": "pve2", "account": "other", "force": false, "domains": [{"domain": "a.example.test", "plugin": null, "alias": null}],
			"fingerprint": "04:6F", "issuer": "/CN=CA", "subject": "", "subject_alternative_names": ["a.example.test"], "not_after": "2030-01-31T12:00:00Z"`},
		{Life: "node_certificate", From: "proxmox_virtual_environment_certificate",
			State: fmt.Sprintf(`"id": "pve2_certificate", "node_name": "pve2", "certificate": %q, "certificate_chain": "", "private_key": %q, "overwrite": false,
				"file_name": "pveproxy-ssl.pem", "issuer": "/CN=Company CA", "public_key_type": "ecdsa", "ssl_fingerprint": %q`, second.pem(), second.key(), second.fingerprint())},
	})
}

var lives = []areatest.Life{
	{
		Name: "acme_account", ID: "ca", At: "/cluster/acme/account/ca", Login: areatest.AsRoot,
		Least: `{"name": "ca", "directory": "` + directory + `", "accept_terms": true, "contacts": ["a@example.test"]}`,
		More:  `{"contacts": ["b@example.test", "a@example.test"], "eab_key_id": "k", "eab_key_wo": "secret"}`,
		Facts: areatest.Facts(`"mailto:a@example.test","mailto:b@example.test" | "tos":"https://acme.invalid/terms" | "directory":"` + directory),
		Edit:  areatest.Calls("PUT /cluster/acme/account/ca contact=c@example.test"), Remove: areatest.Calls("DELETE /cluster/acme/account/ca"),
	},
	{
		Name: "acme_plugin", ID: "dns", At: "/cluster/acme/plugins/dns",
		Least: `{"name": "dns", "api": "cf", "data": {"CF_Token": "one", "CF_Zone_ID": "z"}}`,
		More:  `{"api": "hetzner", "data": {"Token": "a b=é"}, "validation_delay": 0, "enabled": false, "nodes": ["pve2", "pve"]}`,
		Facts: areatest.Facts(`"api":"hetzner" | "data":"Token=a b= | "validation-delay":0 | "disable":1 | "nodes":"pve,pve2"`),
		Edit:  areatest.Calls("PUT /cluster/acme/plugins/dns api=ovh data=QT1i"), Remove: areatest.Calls("DELETE /cluster/acme/plugins/dns"),
	},
	{
		Name: "acme_certificate", ID: "pve2", Node: "pve2", At: "/nodes/pve2/config", Setup: areatest.Calls(makeAccount, makeOther, makePlugin),
		Least:  `{"node": "pve2", "domain": [{"name": "a.example.test"}]}`,
		More:   `{"account": "other", "domain": [{"name": "B.example.test"}, {"name": "a.example.test"}, {"name": "c.example.test", "plugin": "cf", "alias": "acme.example.test"}]}`,
		Facts:  areatest.Facts(`account=other,domains=a.example.test;b.example.test | domain=c.example.test,plugin=cf,alias=acme.example.test`),
		Edit:   areatest.Calls("PUT /nodes/pve2/config acme=account=default acmedomain3=d.example.test"),
		Remove: areatest.Calls("DELETE /nodes/pve2/certificates/custom", "PUT /nodes/pve2/config delete=acme,acmedomain0"),
	},
	{
		Name: "node_certificate", ID: "pve2", Node: "pve2", At: "/nodes/pve2/certificates/info", Least: first.on("pve2"), More: second.on("pve2"),
		Facts: areatest.Facts(second.fingerprint()),
		Edit:  areatest.Calls("DELETE /nodes/pve2/certificates/custom"), Remove: areatest.Calls("DELETE /nodes/pve2/certificates/custom"),
	},
}
