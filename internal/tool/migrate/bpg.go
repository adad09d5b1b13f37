package migrate

import (
	"regexp"
	"slices"

	"terraform.local/pve/proxmox/internal/tool/migrate/expr"
)

const bpgPrefix = "proxmox_virtual_environment_"

func bpg() *peer {
	return &peer{
		name: "bpg", source: "bpg/proxmox", covers: "0.50 to 0.111", typePrefix: bpgPrefix,
		mentioned: regexp.MustCompile(`(?i)bpg/proxmox|` + bpgPrefix),
		owns:      regexp.MustCompile(`^` + bpgPrefix + `|^proxmox_(download_file|cloned_vm|oci_image)$`),
		mappings: map[string][]*mapping{
			"provider": {bpgProvider()},
			"resource": slices.Concat([]*mapping{bpgVM(), bpgNextVM(), bpgContainer()}, bpgFiles(),
				bpgAccess(), bpgStorages(), bpgJobs(), bpgHardware(), bpgHA(), bpgNetwork(), bpgSDN(), bpgFirewall()),
			"data": append(bpgGuestData(), bpgData()...),
		},
		advice: map[string]string{
			"sdn_applier":     "SDN objects now apply themselves, so delete it, with what refers to it, and take it out of state with `state rm`",
			"pool_membership": "to switch it, set pool on the guest, or storages on the pool, and take it out of state with `state rm`",
		},
	}
}

// bothNames returns the long and the short name of a type.
func bothNames(name string) string { return bpgPrefix + name + " proxmox_" + name }

func bpgProvider() *mapping {
	return &mapping{from: "proxmox", to: "proxmox", after: impliedSSH, rules: list(
		same("endpoint api_token username password otp insecure"),
		obsolete("min_tls", "TLS 1.2 and later are accepted"),
		obsolete("tmp_dir", "temporary files go where TMPDIR says"),
		obsolete("random_vm_ids random_vm_id_start random_vm_id_end", "parallel runs get different ids anyway"),
		unmatched("auth_ticket csrf_prevention_token", "log in with api_token, or with username and password"),
		block("ssh", "ssh",
			same("username password private_key agent agent_socket"),
			obsolete("agent_forwarding", "no command is run on the nodes"),
			obsolete("node_address_source", "a node's address is the cluster's, unless ssh.nodes has another"),
			unmatched("socks5_server socks5_username socks5_password", "forward a local port to each node and name it in ssh.nodes"),
			block("node", "", helping("name address port")).by(func(site) {}),
		),
	)}
}

// impliedSSH gathers the nodes' addresses, and spells out that bpg used the API's login for SSH too.
func impliedSSH(s site) {
	for _, ssh := range s.nested("ssh") {
		var maps []expr.Expr
		for _, node := range ssh.nested("node") {
			address := node.arg("address")
			if node.arg("port") != expr.Null {
				address = expr.Join(address, `":"`, node.argOr("port", "22"))
			}
			maps = append(maps, node.asMap(node.arg("name"), address))
		}
		if len(maps) > 1 {
			ssh.set("ssh.nodes", "merge(\n"+expr.List(maps, ",\n")+",\n)")
		} else if len(maps) == 1 {
			ssh.set("ssh.nodes", maps[0])
		}
		if ssh.has("password") || ssh.has("private_key") || ssh.arg("agent") == expr.True {
			if !ssh.has("username") {
				s.set("ssh.username", s.facts.through(sshUser, s.arg("username")))
			}
			return
		}
	}
	if !s.anyBlockHas(bpgPrefix+"file", "snippets") {
		return
	}
	if s.has("password") {
		s.set("ssh.username", s.facts.through(sshUser, s.arg("username")))
		s.set("ssh.password", s.arg("password"))
	} else if !s.has("ssh") {
		s.note("to write a snippet again, the provider needs an ssh block or PROXMOX_VE_SSH_PASSWORD; it does not use the API's password")
	}
}

// sshUser cuts the realm off. The escape keeps the sign from being read as the placeholder.
const sshUser = `split("\u0040", @)[0]`
