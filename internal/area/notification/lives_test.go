package notification_test

import (
	"testing"

	"terraform.local/pve/proxmox/internal/area/areatest"
	"terraform.local/pve/proxmox/internal/area/notification"
)

func TestLives(t *testing.T) { areatest.RunObjects(t, notification.Area(), lives) }

func TestEveryKeyOfProxmoxHasAnAttributeOrAReason(t *testing.T) {
	areatest.RunKeys(t, notification.Area(), nil)
}

const (
	endpoints      = "/cluster/notifications/endpoints"
	errorsPath     = "/cluster/notifications/matchers/errors"
	defaultMatcher = "/cluster/notifications/matchers/default-matcher"
	mailToRoot     = endpoints + "/sendmail/mail-to-root"
	makeOps        = "POST " + endpoints + "/sendmail name=ops mailto=ops@example.com"
)

var lives = []areatest.Life{{
	Name: "notification_target/webhook", ID: "ops", At: endpoints + "/webhook/ops",
	Least: `{"name": "ops", "webhook": {"url": "https://chat.example.com/hook/{{ secrets.key }}", "secrets": {"key": "a,b=c"}}}`,
	More:  `{"enabled": false, "comment": " Zoë’s chat ", "webhook": {"method": "PUT", "headers": {"Content-Type": "text/plain", "X-A": "1,name=2"}, "body": "{{ title }}\n"}}`,
	Facts: areatest.Facts(`"method":"put" | "body":"e3sgdGl0bGUgfX0K" | "header":["name=Content-Type,value=dGV4dC9wbGFpbg==","name=X-A,value=MSxuYW1lPTI="] | "secret":["name=key"] | "disable":1`),
	Edit:  areatest.Calls("PUT " + endpoints + "/webhook/ops header=name=B,value=eA== secret=name=other,value=eA=="), Remove: areatest.Calls("DELETE " + endpoints + "/webhook/ops"),
}, {
	Name: "notification_target/sendmail", ID: "ops", At: endpoints + "/sendmail/ops", Least: `{"name": "ops", "sendmail": {"to_users": ["root@pam"]}}`,
	More:  `{"sendmail": {"to": ["b@example.com", "a@example.com"], "from": "pve@example.com", "author": "The lab"}}`,
	Facts: areatest.Facts(`"mailto":["a@example.com","b@example.com"] | "from-address":"pve@example.com" | "author":"The lab"`),
	Edit:  areatest.Calls("PUT " + endpoints + "/sendmail/ops mailto=x@example.com delete=author"), Remove: areatest.Calls("DELETE " + endpoints + "/sendmail/ops"),
}, {
	Name: "notification_target/smtp", ID: "ops", At: endpoints + "/smtp/ops",
	Least: `{"name": "ops", "smtp": {"server": "mail.example.com", "from": "pve@example.com", "to": ["ops@example.com"]}}`,
	More:  `{"smtp": {"port": 2525, "mode": "starttls", "username": "pve", "password": "first-secret"}}`, Facts: areatest.Facts(`"port":2525 | "mode":"starttls" | "username":"pve"`),
	Edit: areatest.Calls("PUT " + endpoints + "/smtp/ops mode=insecure"), Remove: areatest.Calls("DELETE " + endpoints + "/smtp/ops"),
}, {
	Name: "notification_target/gotify", ID: "ops", At: endpoints + "/gotify/ops", Least: `{"name": "ops", "gotify": {"url": "https://push.example.com", "token": "first-secret"}}`,
	More: `{"comment": "Phones"}`, Facts: areatest.Facts(`"server":"https://push.example.com" | "comment":"Phones"`),
	Edit: areatest.Calls("PUT " + endpoints + "/gotify/ops server=http://x"), Remove: areatest.Calls("DELETE " + endpoints + "/gotify/ops"),
}, {
	Name: "notification_target/built-in", ID: "mail-to-root", At: mailToRoot, Least: `{"name": "mail-to-root", "sendmail": {}}`,
	More: `{"comment": "Ours", "enabled": false, "sendmail": {"to_users": ["terraform@pve"]}}`, Facts: areatest.Facts(`"origin":"modified-builtin" | "mailto-user":["terraform@pve"]`),
	Edit: areatest.Calls("DELETE " + mailToRoot),
}, {
	Name: "notification_matcher", ID: "errors", At: errorsPath, Setup: areatest.Calls(makeOps), Least: `{"name": "errors", "field": []}`,
	More: `{"targets": ["ops", "mail-to-root"], "severities": ["Warning", "error"], "times": ["sat,sun  0:00-23:59", "8-17"], "mode": "any", "invert": true, "enabled": false, "comment": "Bad news",
		"field": [{"name": "type", "values": ["vzdump", "fencing"]}, {"name": "hostname", "regex": "^pve(1|2), =x$"}]}`,
	Facts: areatest.Facts(`"target":["mail-to-root","ops"] | "match-severity":["error,warning"] | "match-calendar":["8-17","sat,sun 0:00-23:59"] | "invert-match":1 | ` +
		`"match-field":["regex:hostname=^pve(1|2), =x$","exact:type=fencing,vzdump"]`),
	Edit: areatest.Calls("PUT " + errorsPath + " target=ops match-field=exact:type=x delete=match-severity"), Remove: areatest.Calls("DELETE " + errorsPath),
}, {
	Name: "notification_matcher/built-in", ID: "default-matcher", At: defaultMatcher, Setup: areatest.Calls(makeOps), Least: `{"name": "default-matcher", "field": []}`,
	More:  `{"targets": ["ops"], "mode": "any", "comment": "Ours", "field": [{"name": "type", "values": ["vzdump"]}]}`,
	Facts: areatest.Facts(`"origin":"modified-builtin" | "target":["ops"]`), Edit: areatest.Calls("DELETE " + defaultMatcher),
}}
