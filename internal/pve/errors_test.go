package pve_test

import (
	"context"
	"errors"
	"log/slog"
	"net/http"
	"slices"
	"strings"
	"testing"

	"terraform.local/pve/proxmox/internal/pve"
)

func kindsOf(err error) []error {
	return slices.DeleteFunc([]error{
		pve.ErrNotFound, pve.ErrGuestNotOnNode, pve.ErrAlreadyExists, pve.ErrForbidden, pve.ErrUnauthenticated, pve.ErrRootOnly,
		pve.ErrLockTimeout, pve.ErrConfigLocked, pve.ErrDigestMismatch, pve.ErrHotplug, pve.ErrInvalidParameters,
		pve.ErrNotImplemented, pve.ErrUnreachable, pve.ErrOutcomeUnknown,
	}, func(kind error) bool { return !errors.Is(err, kind) })
}

func failure(t *testing.T, answers ...answer) *pve.Error {
	t.Helper()
	_, err := script(answers...).client(t).Run(t.Context(), http.MethodPost, "/x", nil)
	e, ok := errors.AsType[*pve.Error](err)
	if !ok {
		t.Fatalf("got %v, want a *pve.Error", err)
	}
	return e
}

func TestATextHasTheSameKindsWhereverItComes(t *testing.T) {
	for text, want := range map[string][]error{
		"Configuration file 'nodes/pve/lxc/9999.conf' does not exist":         {pve.ErrNotFound, pve.ErrGuestNotOnNode},
		"unable to find configuration file for VM 9999 on node 'pve'":         {pve.ErrNotFound, pve.ErrGuestNotOnNode},
		"delete storage failed: storage 'rec-dir' does not exist":             {pve.ErrNotFound},
		"no such user ('rec@pve')":                                            {pve.ErrNotFound},
		"unable to create VM 9002: config file already exists":                {pve.ErrAlreadyExists},
		"create storage failed: storage ID 'rec-dir' already defined":         {pve.ErrAlreadyExists},
		"only root can set 'arch' config":                                     {pve.ErrRootOnly},
		"Only root can pass arbitrary filesystem paths.":                      {pve.ErrRootOnly},
		"Permission check failed (bind is only allowed for root@pam)":         {pve.ErrForbidden, pve.ErrRootOnly},
		"Permission check failed (pool 'nope' does not exist)":                {pve.ErrForbidden},
		"can't lock file '/var/lock/qemu-server/lock-9.conf' - got timeout":   {pve.ErrLockTimeout},
		"cfs-lock 'storage-a' error: got lock request timeout":                {pve.ErrLockTimeout},
		"cfs-lock 'file-user_cfg' error: no quorum!":                          {pve.ErrLockTimeout},
		"'storage-a'-locked command timed out - aborting":                     {pve.ErrOutcomeUnknown},
		"CT is locked (snapshot-delete)":                                      {pve.ErrConfigLocked},
		"checksum mismatch (file change by other user?)":                      {pve.ErrDigestMismatch},
		"detected modified configuration - file changed by other user?":       {pve.ErrDigestMismatch},
		"checksum mismatch: got 'c9' != expect '00', aborting":                {},
		"VM quit/powerdown failed - got timeout":                              {},
		"hostname lookup 'nope' failed - failed to get address info for nope": {},

		"400 Parameter verification failed. net0: hotplug problem - interface vmbr99 does not exist": {pve.ErrHotplug, pve.ErrInvalidParameters},
	} {
		t.Run(text, func(t *testing.T) {
			equal(t, kindsOf(failure(t, refusal(500, text))), want)
			equal(t, kindsOf(failure(t, answer{status: 500, reason: "500 " + text, body: `{"data":null}`})), want)
			equal(t, kindsOf(failure(t, answer{status: 500, reason: "500 Internal Server Error", body: text})), want)
			equal(t, kindsOf(failure(t, started, ended(text), data("[]"))), want)
		})
	}
}

func TestErrorsCarryTheirDetails(t *testing.T) {
	e := failure(t, refusal(403, "Permission check failed (/storage/local, Datastore.Audit|Datastore.AllocateSpace)"))
	equal(t, e.ACLPath, "/storage/local")
	equal(t, e.Privileges, []pve.Privilege{pve.DatastoreAudit, pve.DatastoreAllocateSpace})

	equal(t, failure(t, refusal(500, "VM is locked (backup)")).Lock, "backup")

	e = failure(t, answer{status: 400, reason: "400 Parameter verification failed.", body: `{"data":null,"errors":{"name":"too long\n","cores":"too few"}}`})
	equal(t, e.Params, map[string]string{"name": "too long", "cores": "too few"})
	equal(t, e.Error(), "POST /x: Parameter verification failed.\n  cores: too few\n  name: too long")

	equal(t, kindsOf(failure(t, refusal(501, "Method 'GET /nope' not implemented"))), []error{pve.ErrNotImplemented})
}

func TestAGatewaysPageIsNeitherSuccessNorAMissingObject(t *testing.T) {
	equal(t, kindsOf(failure(t, answer{status: 404, body: "this page does not exist"})), []error{})
	for _, body := range []string{"<html>Sign in</html>", `{"login":"required"}`, ""} {
		wantError(t, failure(t, answer{status: 200, body: body}), pve.ErrOutcomeUnknown, "did not answer like")
	}
}

func TestSecretsReachNeitherErrorsNorLogs(t *testing.T) {
	secrets := []string{tokenSecret, "gate-key-value", "guest-password", "url-password", "url-signature"}
	const url = "https://me:url-password@files.test/a.iso?sig=url-signature"
	var said strings.Builder
	for _, server := range []*fake{
		script(refusal(500, "echo "+token+" gate-key-value guest-password "+url)),
		script(droppedConnection),
		script(started, ended("download of "+url+" failed"), data(`[{"t":"downloading `+url+`"}]`)),
	} {
		c := server.client(t, func(c *pve.Config) {
			c.Headers = map[string]string{"X-Key": "gate-key-value"}
			c.Log = func(_ context.Context, _ slog.Level, line string) { said.WriteString(line + "\n") }
		})
		_, err := c.Run(t.Context(), http.MethodDelete, "/x", pve.Params{"cipassword": {"guest-password"}, "url": {url}})
		wantError(t, err, nil)
		said.WriteString(err.Error() + pve.Advice(err) + "\n")
	}
	if text := said.String(); !strings.Contains(text, "DELETE /x: 500") || !strings.Contains(text, "files.test/a.iso") ||
		slices.ContainsFunc(secrets, func(secret string) bool { return strings.Contains(text, secret) }) {
		t.Errorf("want requests and causes but no secret:\n%s", text)
	}
}
