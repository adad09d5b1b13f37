package qemu

import (
	"fmt"
	"net"
	"strconv"
	"strings"

	"terraform.local/pve/proxmox/internal/pvesim/api"
	"terraform.local/pve/proxmox/internal/pvesim/core"
	"terraform.local/pve/proxmox/internal/pvesim/guest"
)

// document builds the text of a file.
type document struct{ strings.Builder }

func (d *document) line(format string, args ...any) { fmt.Fprintf(d, format+"\n", args...) }

// given adds a line for the key's value, if there is one.
func (d *document) given(values api.Params, key, format string) {
	if values.Has(key) {
		d.line(format, values[key])
	}
}

// list adds a heading and a line for each item, if there are any.
func (d *document) list(heading, format string, items []string) {
	for i, item := range items {
		if i == 0 {
			d.line("%s", heading)
		}
		d.line(format, item)
	}
}

func (v vm) usesNoCloud() bool {
	return v.Config["citype"] == "nocloud" || !v.Config.Has("citype") && !isWindows(v.Config["ostype"])
}

func hostName(config api.Params, id int) (host, fqdn string) {
	fqdn = config.Or("name", "VM"+strconv.Itoa(id))
	host, _, qualified := strings.Cut(fqdn, ".")
	if !qualified && config.Has("searchdomain") {
		fqdn += "." + config["searchdomain"]
	}
	return host, fqdn
}

func (v vm) userData() string {
	var d document
	host, fqdn := hostName(v.Config, v.ID)
	d.line("#cloud-config\nhostname: %s\nmanage_etc_hosts: true\nfqdn: %s", host, fqdn)
	d.given(v.Config, "ciuser", "user: %s")
	asRoot := v.Config["ciuser"] == "root"
	if asRoot {
		d.line("disable_root: False")
	}
	d.given(v.Config, "cipassword", "password: %s")
	if v.Config.Has("sshkeys") {
		d.line("ssh_authorized_keys:")
	}
	for key := range strings.SplitSeq(guest.Unescape(v.Config["sshkeys"]), "\n") {
		if strings.TrimSpace(key) != "" {
			d.line("  - %s", key)
		}
	}
	if d.line("chpasswd:\n  expire: False"); !asRoot {
		d.line("users:\n  - default")
	}
	if v.Config.BoolOr("ciupgrade", true) {
		d.line("package_upgrade: true")
	}
	return d.String()
}

func (v vm) metaData(user, network string) string {
	id := core.Digest(user + network)
	if v.usesNoCloud() {
		return "instance-id: " + id + "\n"
	}
	return fmt.Sprintf("{\n     \"uuid\": %q,\n     \"network_config\": { \"content_path\": \"/content/0000\" }\n}\n", id)
}

// ipconfigOf returns the addresses for a NIC, or nil if cloud-init leaves it alone.
func ipconfigOf(config api.Params, nic string) api.Params {
	key := "ipconfig" + strings.TrimPrefix(nic, "net")
	if !config.Has(key) {
		return nil
	}
	ipconfig := guest.ReadProps(config[key], "")
	if !ipconfig.Has("ip") && !ipconfig.Has("ip6") {
		return api.Params{"ip": "dhcp", "ip6": "dhcp"}
	}
	// PVE stores a gateway beside DHCP, and then ignores the whole option.
	if ipconfig.Has("gw") && ipconfig["ip"] == "dhcp" || ipconfig.Has("gw6") && !strings.Contains(ipconfig["ip6"], ":") {
		return api.Params{}
	}
	return ipconfig
}

func splitIPv4(cidr string) (address, mask string) {
	ip, network, err := net.ParseCIDR(cidr)
	if err != nil {
		return cidr, ""
	}
	return ip.String(), net.IP(network.Mask).String()
}

func (v vm) networkData() string {
	dns := v.FindNode(v.Node).DNS
	servers := strings.Fields(v.Config.Or("nameserver", dns["dns1"]+" "+dns["dns2"]+" "+dns["dns3"]))
	domains := strings.Fields(v.Config.Or("searchdomain", dns["search"]))
	if !v.usesNoCloud() {
		return v.interfacesFile(servers, domains)
	}
	var d document
	d.line("version: 1\nconfig:")
	for _, key := range guest.KeysOf(v.Config, "net") {
		ipconfig := ipconfigOf(v.Config, key)
		if ipconfig == nil {
			continue
		}
		d.line("    - type: physical\n      name: eth%s\n      mac_address: '%s'\n      subnets:", key[len("net"):], strings.ToLower(readNIC(v.Config[key])["macaddr"]))
		if ip := ipconfig["ip"]; ip == "dhcp" {
			d.line("      - type: dhcp4")
		} else if ip != "" {
			address, mask := splitIPv4(ip)
			d.line("      - type: static\n        address: '%s'\n        netmask: '%s'", address, mask)
			d.given(ipconfig, "gw", "        gateway: '%s'")
		}
		if method := map[string]string{"dhcp": "dhcp6", "auto": "ipv6_slaac"}[ipconfig["ip6"]]; method != "" {
			d.line("      - type: %s", method)
		} else {
			d.given(ipconfig, "ip6", "      - type: static6\n        address: '%s'")
			d.given(ipconfig, "gw6", "        gateway: '%s'")
		}
	}
	d.line("    - type: nameserver")
	d.list("      address:", "      - '%s'", servers)
	d.list("      search:", "      - '%s'", domains)
	return d.String()
}

// interfacesFile is the network in Debian's notation, as a config drive has it.
func (v vm) interfacesFile(servers, domains []string) string {
	var d document
	if d.line("auto lo\niface lo inet loopback\n"); len(servers) > 0 {
		d.line("        dns_nameservers %s", strings.Join(servers, " "))
	}
	if len(domains) > 0 {
		d.line("        dns_search %s", strings.Join(domains, " "))
	}
	for _, key := range guest.KeysOf(v.Config, "net") {
		ipconfig, name := ipconfigOf(v.Config, key), "eth"+key[len("net"):]
		if ipconfig != nil {
			d.line("auto %s", name)
		}
		for _, family := range []struct{ name, ip, gateway string }{{"inet", "ip", "gw"}, {"inet6", "ip6", "gw6"}} {
			ip := ipconfig[family.ip]
			address, mask, static := strings.Cut(ip, "/")
			if family.name == "inet" {
				address, mask = splitIPv4(ip)
			}
			if static {
				d.line("iface %s %s static\n        address %s\n        netmask %s", name, family.name, address, mask)
				d.given(ipconfig, family.gateway, "        gateway %s")
			} else if ip != "" {
				d.line("iface %s %s %s", name, family.name, ip)
			}
		}
	}
	return d.String()
}
