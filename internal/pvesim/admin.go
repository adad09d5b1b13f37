package pvesim

import (
	"crypto/rand"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"time"

	"terraform.local/pve/proxmox/internal/pvesim/access"
	"terraform.local/pve/proxmox/internal/pvesim/api"
	"terraform.local/pve/proxmox/internal/pvesim/core"
	"terraform.local/pve/proxmox/internal/pvesim/ha"
	"terraform.local/pve/proxmox/internal/pvesim/httpd"
	"terraform.local/pve/proxmox/internal/pvesim/nodes"
)

// Params are the parameters of Call.
type Params = map[string]string

// Call does what an admin would do by hand: it calls the API as root, waits for
// the task if there is one, and returns the reply's data. It is not logged and
// meets no faults.
func (s *Sim) Call(method, path string, params Params) (json.RawMessage, error) {
	call := httpd.Call{Node: FirstNode, Method: method, Path: path, User: core.Root, Input: api.Input{}}
	for name, value := range params {
		call.Input[name] = value
	}
	reply := s.execute(call)
	if reply.Status != http.StatusOK {
		return nil, fmt.Errorf("%s %s: %d %s %s", method, path, reply.Status, reply.Reason, reply.Body)
	}
	var body struct {
		Data json.RawMessage `json:"data"`
	}
	if err := json.Unmarshal(reply.Body, &body); err != nil {
		return nil, fmt.Errorf("%s %s: %w", method, path, err)
	}
	if task := s.findTask(func(t *core.Task) bool { return `"`+t.UPID+`"` == string(body.Data) }); task != nil {
		if <-task.Done(); task.Err != nil {
			return nil, fmt.Errorf("%s %s: the task failed: %w", method, path, task.Err)
		}
	}
	return body.Data, nil
}

// MustCall is Call for a test, which it fails on an error.
func (s *Sim) MustCall(t TB, method, path string, params Params) json.RawMessage {
	t.Helper()
	data, err := s.Call(method, path, params)
	if err != nil {
		t.Fatalf("%v", err)
	}
	return data
}

func (s *Sim) findTask(match func(*core.Task) bool) (task *core.Task) {
	s.cluster.Do(func() { task, _ = first(s.cluster.Tasks, match) })
	return task
}

// WaitForTasks returns once no task is running.
func (s *Sim) WaitForTasks() {
	for task := s.findTask((*core.Task).Running); task != nil; task = s.findTask((*core.Task).Running) {
		<-task.Done()
	}
}

// Settle returns once no task is running and the HA manager has nothing left to do.
func (s *Sim) Settle() {
	for busy := true; busy; {
		s.WaitForTasks()
		if s.cluster.Do(func() { busy = ha.Busy(s.cluster) }); busy {
			select {
			case <-time.After(s.cluster.Timing.HA / 4):
			case <-s.cluster.Closed():
				return
			}
		}
	}
}

// RefreshList brings /cluster/resources up to date now.
func (s *Sim) RefreshList() { s.cluster.Do(func() { nodes.Report(s.cluster) }) }

// UpgradeToPVE9 upgrades a PVE 8 cluster in place. HA groups become rules, and
// roles lose the privilege VM.Monitor.
func (s *Sim) UpgradeToPVE9() {
	s.cluster.Do(func() {
		c := s.cluster
		c.Version = core.PVE9
		for role, privileges := range c.Access.Roles {
			c.Access.Roles[role] = slices.DeleteFunc(slices.Clone(privileges), func(name string) bool { return name == "VM.Monitor" })
		}
		maps.Copy(c.Access.Roles, core.BuiltinRoles(core.PVE9))
		ha.MigrateGroups(c)
	})
}

// ExpireTickets makes every ticket issued so far invalid.
func (s *Sim) ExpireTickets() { s.cluster.Do(func() { access.ExpireTickets(s.cluster) }) }

// RequireTOTP gives a user a second factor, and returns the source of its codes.
func (s *Sim) RequireTOTP(user string) (code func() string, err error) {
	secret := []byte(rand.Text())
	s.cluster.Do(func() {
		if found := s.cluster.Access.Users[user]; found != nil {
			found.TOTPSecret = secret
		} else {
			err = fmt.Errorf("there is no user %s", user)
		}
	})
	return func() string { return access.TOTP(secret, time.Now()) }, err
}

// NewToken makes a user "name@pve" with only the given roles (a comma-separated
// list for each ACL path) and returns its API token.
func (s *Sim) NewToken(t TB, name string, roles map[string]string) string {
	t.Helper()
	user := name + "@pve"
	s.MustCall(t, http.MethodPost, "/access/users", Params{"userid": user})
	for path, list := range roles {
		s.MustCall(t, http.MethodPut, "/access/acl", Params{"path": path, "roles": list, "users": user})
	}
	var token struct {
		Value string `json:"value"`
	}
	if err := json.Unmarshal(s.MustCall(t, http.MethodPost, "/access/users/"+user+"/token/"+tokenName, Params{"privsep": "0"}), &token); err != nil {
		t.Fatalf("reading the new token: %v", err)
	}
	return user + "!" + tokenName + "=" + token.Value
}
