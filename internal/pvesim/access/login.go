package access

import (
	"cmp"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha1" //nolint:gosec // TOTP is defined over SHA-1.
	"encoding/binary"
	"fmt"
	"net/http"
	"strings"
	"time"

	"terraform.local/pve/proxmox/internal/pvesim/api"
	"terraform.local/pve/proxmox/internal/pvesim/core"
)

// ClusterName is the name of a cluster of several nodes.
const ClusterName = "sim"

const totpPeriod = 30 * time.Second

// Credentials are what a request offers to prove who sent it.
type Credentials struct {
	Ticket, CSRF, Token string
	// NeedsCSRF is set for a request that a ticket alone does not authorise.
	NeedsCSRF bool
}

type grantKind int

const (
	fullTicket grantKind = iota + 1
	partialTicket
	csrfToken
)

type grant struct {
	kind    grantKind
	user    string
	expires time.Time
}

// sessions holds the tickets and CSRF tokens that were issued.
type sessions struct{ grants map[string]grant }

func issue(c *core.Cluster, kind grantKind, user string) string {
	secret := fmt.Sprintf("%08X:%s", time.Now().Unix(), rand.Text())
	switch kind {
	case fullTicket:
		secret = "PVE:" + user + ":" + strings.Replace(secret, ":", "::", 1)
	case partialTicket:
		secret = "PVE:!tfa!%7B%22totp%22%3Atrue%7D:" + strings.Replace(secret, ":", "::", 1)
	case csrfToken:
	}
	s := core.State[sessions](c)
	if s.grants == nil {
		s.grants = map[string]grant{}
	}
	s.grants[secret] = grant{kind, user, time.Now().Add(c.Timing.Ticket)}
	return secret
}

// holder returns whom an unexpired secret of that kind was issued to, or "".
func holder(c *core.Cluster, kind grantKind, secret string) string {
	if g := core.State[sessions](c).grants[secret]; g.kind == kind && time.Now().Before(g.expires) {
		return g.user
	}
	return ""
}

// ExpireTickets ends every session.
func ExpireTickets(c *core.Cluster) { clear(core.State[sessions](c).grants) }

// IsPublic reports whether a call needs no login.
func IsPublic(method, path string) bool {
	return path == "/access/ticket" && (method == http.MethodGet || method == http.MethodPost) ||
		path == "/access/domains" && method == http.MethodGet
}

func unauthorized(reason string) error {
	return &api.Error{Status: http.StatusUnauthorized, Message: reason + "\n"}
}

// Authenticate returns the caller. A ticket wins over a token.
func Authenticate(c *core.Cluster, creds Credentials) (string, error) {
	failed := unauthorized("Authentication failed!")
	if creds.Ticket == "" && creds.Token != "" {
		id, secret, _ := strings.Cut(creds.Token, "=")
		owner, name, _ := strings.Cut(id, "!")
		if !enabled(c, owner) {
			return "", failed
		}
		if token := c.Access.Users[owner].Tokens[name]; token == nil || token.Secret != secret || expired(token.Expire) {
			return "", failed
		}
		return id, nil
	}
	user := holder(c, fullTicket, creds.Ticket)
	switch {
	case creds.Ticket == "", holder(c, partialTicket, creds.Ticket) != "":
		return "", unauthorized("No ticket")
	case !enabled(c, user):
		return "", failed
	case creds.NeedsCSRF && holder(c, csrfToken, creds.CSRF) != user:
		return "", unauthorized("Permission denied - invalid csrf token")
	}
	return user, nil
}

func expired(epoch int64) bool { return epoch != 0 && epoch < time.Now().Unix() }

func enabled(c *core.Cluster, id string) bool {
	user := c.Access.Users[id]
	return user != nil && !user.Disabled && !expired(user.Expire)
}

// TOTP returns the six-digit code for a moment (RFC 6238).
func TOTP(secret []byte, at time.Time) string {
	mac := hmac.New(sha1.New, secret)
	_ = binary.Write(mac, binary.BigEndian, at.Unix()/int64(totpPeriod.Seconds()))
	sum := mac.Sum(nil)
	return fmt.Sprintf("%06d", binary.BigEndian.Uint32(sum[sum[len(sum)-1]&0xf:])&0x7fffffff%1_000_000)
}

func validTOTP(user *core.User, response string) bool {
	for _, skew := range []time.Duration{0, -totpPeriod, totpPeriod} {
		if response == "totp:"+TOTP(user.TOTPSecret, time.Now().Add(skew)) {
			return true
		}
	}
	return false
}

func loginRoutes(rt *core.Router) {
	rt.Get("/access/ticket", core.Anyone, nil, func(*core.Request) (any, error) { return nil, nil })
	rt.Post("/access/ticket", core.Anyone, api.Schema{
		"username": api.String().MaxLen(64).Required(), "password": api.String().Required(),
		"realm": realmName,
		"otp":   api.String(), "tfa-challenge": api.String(), "new-format": api.Bool(),
		"path":  api.String().MaxLen(64).Requires("privs"),
		"privs": api.String().MaxLen(64).List(privilege(rt.Version)).Requires("path"),
	}, login)
	rt.Add(core.Route{
		Method: http.MethodPut, Path: "/access/password", NoTokens: true,
		Allow: core.Either(self, core.All(allocatesUsers, managesUser("User.Modify"))),
		Params: userParam.With(api.Schema{
			"password": api.String().MinLen(8).MaxLen(64).Required(), "confirmation-password": api.String().MinLen(5).MaxLen(64),
		}),
		Handle: changePassword,
	})
}

func login(r *core.Request) (any, error) {
	id := r.Params["username"]
	if r.Params.Bool("realm") {
		id += "@" + r.Params["realm"]
	}
	failed := unauthorized("authentication failure")
	if !enabled(r.Cluster, id) {
		return nil, failed
	}
	kind := ticketFor(r, id)
	if kind == 0 || r.Params.Has("path") && !r.Cluster.Worker(r.Node, id).Can(core.ACLPath(r.Params["path"]), r.Params.List("privs")...) {
		return nil, failed
	}
	reply := api.Object{"username": id, "ticket": issue(r.Cluster, kind, id), "CSRFPreventionToken": issue(r.Cluster, csrfToken, id)}
	if kind == partialTicket {
		reply["NeedTFA"] = 1
	} else {
		reply["cap"] = capabilities(&r.Access, id)
	}
	if len(r.Nodes) > 1 && r.Access.Privileges(id, "/").Has("Sys.Audit") {
		reply["clustername"] = ClusterName
	}
	return reply, nil
}

// ticketFor returns the kind of ticket that the request has earned, or 0.
func ticketFor(r *core.Request, id string) grantKind {
	user, password := r.Access.Users[id], r.Params["password"]
	earned := false
	switch {
	case r.Params.Has("tfa-challenge"):
		earned = holder(r.Cluster, partialTicket, r.Params["tfa-challenge"]) == id && validTOTP(user, cmp.Or(r.Params["otp"], password))
	case holder(r.Cluster, fullTicket, password) == id:
		earned = true
	case !isPassword(r.Cluster, id, password):
	case user.TOTPSecret == nil:
		earned = !realmsOf(r.Cluster).file[realmOf(id)].Has("tfa")
	case r.Params.Has("otp"):
		earned = validTOTP(user, "totp:"+strings.TrimPrefix(r.Params["otp"], "totp:"))
	default:
		return partialTicket
	}
	if earned {
		return fullTicket
	}
	return 0
}

// capabilityPrefixes says which privileges the web interface wants to hear of, by section.
var capabilityPrefixes = map[string][]string{
	"vms": {"VM.", "Permissions."}, "access": {"User.", "Group.", "Permissions."}, "storage": {"Datastore.", "Permissions."},
	"nodes": {"Sys.", "Permissions."}, "sdn": {"SDN.", "Permissions."}, "mapping": {"Mapping.", "Permissions."},
	"dc": {"Sys.Audit", "Sys.Modify", "SDN."},
}

func capabilities(a *core.Access, id string) map[string]map[string]int {
	paths := append(aclPaths(a), "/nodes", "/access/groups", "/vms", "/storage", "/sdn", "/mapping")
	sections := map[string]map[string]int{}
	for section, prefixes := range capabilityPrefixes {
		sections[section] = map[string]int{}
		for _, path := range paths {
			top := cmp.Or(strings.Split(path, "/")[1], "dc")
			if top != section && (top != "pool" || section != "vms" && section != "storage") {
				continue
			}
			for name := range a.Privileges(id, path) {
				for _, prefix := range prefixes {
					if strings.HasPrefix(name, prefix) {
						sections[section][name] = 1
					}
				}
			}
		}
	}
	return sections
}

func changePassword(r *core.Request) (any, error) {
	id := r.Params["userid"]
	user, err := findUser(r.Cluster, id)
	switch {
	case err != nil:
		return nil, err
	case r.IsRoot():
	case id == core.Root:
		return nil, api.Forbidden("")
	case !r.Params.Has("confirmation-password"):
		return nil, api.BadParamf("confirmation-password", "password is required to modify user")
	case r.Params["confirmation-password"] != r.Access.Users[r.User].Password:
		return nil, api.Failf("invalid credentials")
	case id != r.User && realmOf(id) == "pam":
		return nil, api.Forbidden("")
	}
	return nil, setPassword(r.Cluster, user, id, r.Params["password"])
}

func setPassword(c *core.Cluster, user *core.User, id, password string) error {
	switch realm := realmOf(id); {
	case realm == "pam" && id != core.Root:
		return api.Failf("change password failed: user '%s' does not exist", strings.TrimSuffix(id, "@pam"))
	case realmType(c, realm) == "":
		return api.Failf("auth domain '%s' does not exist", realm)
	case realm != "pam" && realm != "pve":
		return api.Failf("can't set password on auth type '%s'", realmType(c, realm))
	}
	user.Password = password
	return nil
}
