package host

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
	_ "time/tzdata" // The nodes know their zones wherever the simulator runs.

	"terraform.local/pve/proxmox/internal/pvesim/api"
	"terraform.local/pve/proxmox/internal/pvesim/core"
)

func systemRoutes(rt *core.Router) {
	server := api.String().Format(api.IP)
	rt.Get("/nodes/{node}/dns", mayAudit, nil, func(r *core.Request) (any, error) { return r.FindNode(r.Node).DNS, nil })
	rt.Put("/nodes/{node}/dns", mayModify, api.Schema{"search": api.String().Required(), "dns1": server, "dns2": server, "dns3": server}, setDNS)

	rt.Get("/nodes/{node}/time", mayAudit, nil, func(r *core.Request) (any, error) {
		zone, err := time.LoadLocation(diskOf(r).timeZone)
		if err != nil {
			return nil, api.Failf("%v", err)
		}
		now := time.Now().In(zone)
		_, offset := now.Zone()
		return api.Object{"time": now.Unix(), "localtime": now.Unix() + int64(offset), "timezone": diskOf(r).timeZone}, nil
	})
	rt.Put("/nodes/{node}/time", mayModify, api.Schema{"timezone": api.String().Required()}, func(r *core.Request) (any, error) {
		name := r.Params["timezone"]
		if _, err := time.LoadLocation(name); err != nil || name == "" || name == "Local" {
			return nil, api.BadParamf("timezone", "No such timezone")
		}
		diskOf(r).timeZone = name
		return nil, nil
	})

	rt.Get("/nodes/{node}/hosts", core.Need("/", "Sys.Audit"), nil, func(r *core.Request) (any, error) {
		return api.Object{"data": diskOf(r).hosts, "digest": core.Digest(diskOf(r).hosts)}, nil
	})
	rt.Post("/nodes/{node}/hosts", mayModify, api.Schema{"data": api.String().Required(), "digest": api.Digest()}, setHosts)
}

// setDNS keeps what reads back from resolv.conf: the first search domain, and each usable server once.
func setDNS(r *core.Request) (any, error) {
	dns := api.Params{}
	if domains := strings.Fields(r.Params["search"]); len(domains) > 0 && r.Params.Bool("search") {
		dns["search"] = domains[0]
	}
	var servers []string
	for _, key := range []string{"dns1", "dns2", "dns3"} {
		if server := r.Params[key]; server != "" && server != "0.0.0.0" && !slices.Contains(servers, server) {
			servers = append(servers, server)
			dns["dns"+strconv.Itoa(len(servers))] = server
		}
	}
	r.FindNode(r.Node).DNS = dns
	return nil, nil
}

func installedHosts(node *core.Node) string {
	return fmt.Sprintf("127.0.0.1 localhost.localdomain localhost\n%s %s.example.test %[2]s\n", node.Address, node.Name)
}

var (
	hostName = regexp.MustCompile(`^[.\-a-zA-Z0-9]+$`)
	spaces   = regexp.MustCompile(`\s+`)
)

// setHosts checks only how addresses and names are spelled. A space before an entry, or a comment after it, fails that check.
func setHosts(r *core.Request) (any, error) {
	if err := core.CheckDigest(r.Params["digest"], core.Digest(diskOf(r).hosts)); err != nil {
		return nil, err
	}
	for line := range strings.Lines(r.Params["data"]) {
		if text := strings.TrimSpace(line); text == "" || text[0] == '#' {
			continue
		}
		words := spaces.Split(strings.TrimRight(line, " \t\r\n"), -1)
		if api.IP(words[0]) != nil {
			return nil, api.BadParamf("data", "Invalid IP '%s'", words[0])
		}
		for _, name := range words[1:] {
			if !hostName.MatchString(name) {
				return nil, api.BadParamf("data", "Invalid Hostname '%s'", name)
			}
		}
	}
	diskOf(r).hosts = r.Params["data"]
	return nil, nil
}
