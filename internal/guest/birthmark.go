package guest

import (
	"context"
	"errors"
	"fmt"
	"os"
	"regexp"
	"runtime"
	"strconv"
	"strings"
	"sync"
	"syscall"

	"terraform.local/pve/proxmox/internal/option"
	"terraform.local/pve/proxmox/internal/pve"
)

// birthMark is the description of a guest until its creation is finished. By it
// an apply finds what a killed one left behind, and tells its own guest from a rival's.
type birthMark struct {
	// token is random. design is a digest of the guest's name and sources.
	token, design string
	// host, a digest, and pid name the process that is creating the guest.
	host string
	pid  int
}

var birthMarkText = regexp.MustCompile(`^Terraform has not finished creating this guest\. Mark: (\w+)-(\w+)-(\w+)-(\d+)\s*$`)

// creating holds the tokens of the creations under way in this process.
var creating sync.Map

var thisHost = sync.OnceValue(func() string {
	name, _ := os.Hostname()
	// Containers can share a host name, but not their process ids.
	namespace, _ := os.Readlink("/proc/self/ns/pid")
	return digest(name + namespace)
})

func newBirthMark(traits *Traits, want option.Value, token string) birthMark {
	design := digest(want.Get("name").Text() + "\n" + digests(traits.Rows, want)[TriggerSource])
	return birthMark{token: token, design: design, host: thisHost(), pid: os.Getpid()}
}

func (b birthMark) String() string {
	return fmt.Sprintf("Terraform has not finished creating this guest. Mark: %s-%s-%s-%d", b.token, b.design, b.host, b.pid)
}

func readBirthMark(config option.Config) (birthMark, bool) {
	match := birthMarkText.FindStringSubmatch(config[KeyDescription])
	if match == nil {
		return birthMark{}, false
	}
	pid, _ := strconv.Atoi(match[4])
	return birthMark{token: match[1], design: match[2], host: match[3], pid: pid}, true
}

// isUnderWay reports whether the process that set the mark is known to be at work still.
func (b birthMark) isUnderWay() bool {
	if b.host != thisHost() {
		return false
	}
	if b.pid == os.Getpid() {
		_, active := creating.Load(b.token)
		return active
	}
	process, err := os.FindProcess(b.pid)
	if err != nil {
		return false
	}
	defer process.Release() //nolint:errcheck // Nothing depends on it.
	if runtime.GOOS == "windows" {
		return true
	}
	// A killed process that nobody has waited for still takes signals.
	stat, _ := os.ReadFile(fmt.Sprintf("/proc/%d/stat", b.pid))
	err = process.Signal(syscall.Signal(0))
	return (err == nil || errors.Is(err, syscall.EPERM)) && !strings.Contains(string(stat), ") Z ")
}

// halfMade is a guest that carries a birth mark.
type halfMade struct {
	Snapshot
	mark birthMark
}

// findHalfMade returns the guests of a name that were half made when this run first looked.
func (m Manager) findHalfMade(ctx context.Context, name string) []halfMade {
	key := string(m.Kind.Traits().Type) + "/" + name
	return locked(m.Run, func() func() []halfMade {
		if m.halfMade[key] == nil {
			m.halfMade[key] = sync.OnceValue(func() []halfMade { return m.scan(ctx, name) })
		}
		return m.halfMade[key]
	})()
}

// defaultName matches what PVE lists a guest as that was given no name.
var defaultName = regexp.MustCompile(`^((VM ?|CT)\d+|Copy-of-.*|)$`)

func (m Manager) scan(ctx context.Context, name string) []halfMade {
	var found []halfMade
	guests, _ := List(pve.Stale(ctx), m.client, m.Kind.Traits().Type)
	for _, g := range guests {
		unfinished := g.Lock == "clone" || g.Lock == "create"
		if locked(m.Run, func() bool { return m.claimed[g.ID] }) || !unfinished && g.Name != name && (name != "" || !defaultName.MatchString(g.Name)) {
			continue
		}
		now, err := m.readAt(ctx, g.Node, g.ID, g.Pool)
		if _, marked := readBirthMark(now.Current); err == nil && !marked && unfinished {
			now, _ = m.readBorn(ctx, g.ID)
		}
		if mark, marked := readBirthMark(now.Current); marked {
			found = append(found, halfMade{now, mark})
		}
	}
	return found
}

// readBorn reads a guest once the task that creates it has ended, which is when its description can be trusted.
func (m Manager) readBorn(ctx context.Context, id int) (Snapshot, error) {
	var now Snapshot
	err := pve.Poll(ctx, func() (bool, error) {
		var err error
		m.client.Forget()
		if now, err = m.find(ctx, id, Snapshot{}); err != nil {
			return false, err
		}
		return now.Current[KeyLock] != "clone" && now.Current[KeyLock] != "create", nil
	})
	return now, err
}
