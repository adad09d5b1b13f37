package pve_test

import (
	"fmt"
	"net/http"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"terraform.local/pve/proxmox/internal/pve"
)

// realm issues tickets for the password "correct horse".
type realm struct {
	code string // the second factor, if there is one

	mu      sync.Mutex
	tickets map[string]time.Time
	issued  int
	writes  int
}

func (s *realm) respond(r *http.Request) answer {
	time.Sleep(time.Millisecond) // lets concurrent requests overlap
	s.mu.Lock()
	defer s.mu.Unlock()
	valid := func(ticket string) bool { return time.Since(s.tickets[ticket]) < 2*time.Hour }
	if !strings.HasSuffix(r.URL.Path, "/access/ticket") {
		cookie, err := r.Cookie("PVEAuthCookie")
		if err != nil || !valid(cookie.Value) || r.Header.Get("CSRFPreventionToken") != "csrf-"+cookie.Value {
			return answer{status: 401, reason: "401 Authentication failed!"}
		}
		s.writes++
		return data("null")
	}
	switch password := r.PostFormValue("password"); {
	case password == "correct horse" && s.code != "":
		return data(`{"ticket":"partial","NeedTFA":1}`)
	case password == "totp:"+s.code && r.PostFormValue("tfa-challenge") == "partial":
		s.code = "spent"
	case password != "correct horse" && !valid(password):
		return refusal(401, "authentication failure")
	}
	s.issued++
	ticket := fmt.Sprint("PVE:root@pam:", s.issued)
	s.tickets[ticket] = time.Now()
	return data(fmt.Sprintf(`{"ticket":%q,"CSRFPreventionToken":"csrf-%s"}`, ticket, ticket))
}

func (s *realm) client(t *testing.T, password, otp string) (*pve.Client, *fake) {
	s.tickets = map[string]time.Time{}
	server := &fake{respond: s.respond}
	return server.client(t, func(c *pve.Config) { c.APIToken, c.Username, c.Password, c.OTP = "", "root@pam", password, otp }), server
}

func tenWrites(t *testing.T, c *pve.Client) []error {
	errs := make([]error, 10)
	var wg sync.WaitGroup
	for i := range errs {
		wg.Go(func() { errs[i] = c.Put(t.Context(), "/x", nil, nil) })
	}
	wg.Wait()
	return errs
}

func TestConcurrentRequestsShareEachLogin(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := &realm{}
		c, _ := s.client(t, "correct horse", "")
		equal(t, tenWrites(t, c), make([]error, 10))
		clear(s.tickets)
		equal(t, tenWrites(t, c), make([]error, 10))
		time.Sleep(3 * time.Hour)
		equal(t, tenWrites(t, c), make([]error, 10))
		equal(t, []int{s.issued, s.writes}, []int{3, 30})
	})
}

func TestALongRunNeedsOnlyOneCode(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c, _ := (&realm{code: "123456"}).client(t, "correct horse", "123456")
		for range 10 {
			must(t, c.Put(t.Context(), "/x", nil, nil))
			time.Sleep(45 * time.Minute)
		}
	})
}

func TestARefusedLoginIsExplainedAndNotRepeated(t *testing.T) {
	for _, c := range []struct {
		password, otp, hint string
		requests            int
	}{
		{"wrong horse", "", "Check username", 1},
		{"correct horse", "", "PROXMOX_VE_OTP", 1},
		{"correct horse", "654321", "code was refused", 2},
	} {
		synctest.Test(t, func(t *testing.T) {
			client, server := (&realm{code: "123456"}).client(t, c.password, c.otp)
			for _, err := range tenWrites(t, client) {
				wantError(t, err, pve.ErrUnauthenticated, c.hint)
			}
			equal(t, server.count(""), c.requests)
		})
	}
}

func TestAFailedLoginLeavesNoDoubtAboutTheWrite(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := script(droppedConnection).client(t, func(c *pve.Config) { c.APIToken, c.Username, c.Password = "", "a@pve", "p" })
		equal(t, kindsOf(c.Put(t.Context(), "/x", nil, nil)), []error{pve.ErrUnreachable})
	})
}

func TestOnlyATicketOfRootIsRoot(t *testing.T) {
	root, _ := (&realm{}).client(t, "correct horse", "")
	equal(t, root.IsRoot(), true)
	equal(t, script().client(t, func(c *pve.Config) { c.APIToken = "root@pam!ci=abc" }).IsRoot(), false)
}
