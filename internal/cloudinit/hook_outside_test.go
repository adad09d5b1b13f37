//go:build outside

package cloudinit

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// guestOnPaper runs the login script of each seed in turn with cloud-init's library, on homes in a folder and a
// system that only notes what it is asked for. It prints those notes and all authorized keys after each boot.
const guestOnPaper = `
import os, re, sys, types
from unittest import mock
from cloudinit import helpers, ssh_util, stages, user_data, util

root, accounts, asked = sys.argv[1], {"root"}, []
def keys_of(user):
    path = os.path.join(root, "home", user)
    return path, ssh_util.parse_authorized_keys([path])
def create(name, **config):
    accounts.add(name)
    asked.append("create " + name)
ssh_util.extract_authorized_keys, util.is_user = keys_of, accounts.__contains__
distro = types.SimpleNamespace(
    get_default_user=lambda: {"name": "debian", "sudo": ["ALL"]}, create_user=create,
    write_sudo_rules=lambda name, rules: asked.append("sudo " + name), lock_passwd=lambda name: asked.append("lock " + name),
    set_passwd=lambda name, secret, hashed: asked.append("passwd %s %s" % (name, secret)))
for name in os.listdir(os.path.join(root, "home")):
    accounts.add(name)

for seed in sys.argv[2:]:
    read = lambda name: util.read_conf(os.path.join(seed, name))
    message = user_data.UserDataProcessor(helpers.Paths({})).process(open(os.path.join(seed, "vendor-data"), "rb").read())
    parts = {p.get_content_type(): util.decode_binary(util.fully_decoded_payload(p)) for p in message.walk() if not p.is_multipart()}
    init = mock.Mock(distro=distro, cfg=util.mergemanydict([read("user-data"), util.load_yaml(parts["text/cloud-config"]), {"users": ["default"]}]))
    init.paths.get_cpath.return_value = root
    init.fetch().get_instance_id.return_value = read("meta-data")["instance-id"]
    init.fetch().get_public_ssh_keys.return_value = read("meta-data").get("public-keys", [])
    stages.Init = lambda **_: init
    exec(re.search("<<'END_OF_PYTHON'\n(.*?)\nEND_OF_PYTHON", parts["text/cloud-boothook"], re.S)[1], {})
    for user in sorted(accounts):
        names = sorted(line.comment + "!" * bool(line.options) for line in keys_of(user)[1])
        asked.extend(["%s:%s" % (user, ",".join(names))] if names else [])
    print("; ".join(asked))
    asked.clear()
`

func keysNamed(names ...string) (keys []string) {
	for _, name := range names {
		keys = append(keys, "ssh-ed25519 AAAA"+name+" "+name)
	}
	return keys
}

func TestTheLoginFollowsTheSeed(t *testing.T) {
	const one, two = "$6$s$one", "$6$s$two"
	type boot struct {
		seed Seed
		// want has a "!" after each key that only tells root to log in as another user.
		want string
	}
	former := &Login{User: "ops", Keys: keysNamed("a", "b"), Password: "set"}
	for name, c := range map[string]struct {
		homes map[string][]string
		boots []boot
	}{
		"keys, password and user": {map[string][]string{"debian": keysNamed("hand")}, []boot{
			{Seed{Password: one, SSHKeys: keysNamed("a", "b")}, "passwd debian $6$s$one; debian:a,b,hand; root:a!,b!"},
			{Seed{Password: one, SSHKeys: keysNamed("b", "c")}, "debian:b,c,hand; root:b!,c!"},
			{Seed{Password: two, SSHKeys: keysNamed("c")}, "passwd debian $6$s$two; debian:c,hand; root:c!"},
			{Seed{User: "ops", Password: two, SSHKeys: keysNamed("c")}, "create ops; passwd ops $6$s$two; lock debian; debian:hand; ops:c; root:c!"},
			{Seed{User: "ops"}, "lock ops; debian:hand"},
		}},
		"root": {nil, []boot{
			{Seed{User: "root", SSHKeys: keysNamed("a", "b")}, "root:a,b"},
			{Seed{User: "ops", SSHKeys: keysNamed("a")}, "create ops; ops:a; root:a!"},
		}},
		"a guest without a record": {map[string][]string{"ops": keysNamed("a", "b", "hand"), "root": keysNamed("a")}, []boot{
			{Seed{User: "ops", Former: former, SSHKeys: keysNamed("b")}, "lock ops; ops:b,hand; root:b!"},
			{Seed{User: "ops", Former: former, SSHKeys: keysNamed("c")}, "ops:c,hand; root:c!"},
		}},
		"a password with a version": {map[string][]string{"debian": nil}, []boot{
			{Seed{Password: one, PasswordVersion: "1"}, "passwd debian $6$s$one"},
			{Seed{Password: two, PasswordVersion: "1"}, ""},
			{Seed{Password: two, PasswordVersion: "2"}, "passwd debian $6$s$two"},
		}},
		"what the user data gives": {map[string][]string{"ops": nil}, []boot{
			{Seed{User: "ops", Password: one, SSHKeys: keysNamed("a", "b", "c")}, "passwd ops $6$s$one; ops:a,b,c; root:a!,b!,c!"},
			{Seed{User: "ops", UserData: "#cloud-config\npassword: own\nssh_authorized_keys: [ssh-ed25519 AAAAa a]\nusers: [{name: ops, ssh_authorized_keys: [ssh-ed25519 AAAAb b]}]"},
				"ops:a,b; root:a!"},
		}},
		"no default user": {map[string][]string{"debian": nil}, []boot{
			{Seed{SSHKeys: keysNamed("a", "b")}, "debian:a,b; root:a!,b!"},
			{Seed{SSHKeys: keysNamed("a"), UserData: "#cloud-config\nusers: [other]"}, "debian:a; root:a!"},
		}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			root := t.TempDir()
			if err := os.Mkdir(filepath.Join(root, "home"), 0o700); err != nil {
				t.Fatal(err)
			}
			for user, keys := range c.homes {
				if err := os.WriteFile(filepath.Join(root, "home", user), []byte(strings.Join(keys, "\n")), 0o600); err != nil {
					t.Fatal(err)
				}
			}
			args, want := []string{"-c", guestOnPaper, root}, ""
			for _, b := range c.boots {
				b.seed.InstanceID = "i"
				dir, _ := unpack(t, b.seed)
				args, want = append(args, dir), want+b.want+"\n"
			}
			if got := run(t, "/usr/bin/python3", args...); got != want {
				t.Errorf("the boots gave:\n%swant:\n%s", got, want)
			}
		})
	}
}

func TestNetplanGetsTheDNSServersBesideDHCP(t *testing.T) {
	t.Parallel()
	dir, _ := unpack(t, fullSeed())
	run(t, "cloud-init", "devel", "net-convert", "-p", filepath.Join(dir, NetworkDataFile), "-k", "yaml", "-d", dir, "-D", "debian", "-O", "netplan")
	const merge = `
import sys
rendered = util.read_conf(sys.argv[1] + RENDERED)
print(json.dumps(util.mergemanydict([dns_beside_dhcp(rendered, ["192.0.2.53"], ["example.com"]), rendered])))`
	var netplan struct {
		Network struct {
			Ethernets map[string]struct {
				Nameservers struct{ Addresses, Search []string }
				Overrides   map[string]bool `json:"dhcp4-overrides"`
			}
		}
	}
	if err := json.Unmarshal([]byte(run(t, "/usr/bin/python3", "-c", networkScript+merge, dir)), &netplan); err != nil {
		t.Fatal(err)
	}
	for name, overrides := range map[string]int{"eth0": 0, "eth2": 1} {
		nic := netplan.Network.Ethernets[name]
		if dns := strings.Join(append(nic.Nameservers.Addresses, nic.Nameservers.Search...), " "); dns != "192.0.2.53 example.com" || len(nic.Overrides) != overrides || nic.Overrides["use-dns"] {
			t.Errorf("%s has %+v", name, nic)
		}
	}
}
