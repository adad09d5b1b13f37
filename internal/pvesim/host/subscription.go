package host

import (
	"maps"
	"strings"
	"time"

	"terraform.local/pve/proxmox/internal/pvesim/api"
	"terraform.local/pve/proxmox/internal/pvesim/core"
)

// The simulated shop accepts every key but those with these endings.
const (
	unknownSerial = "0000000000"
	// unansweredSerial makes the shop's connection fail, which leaves the key stored and unchecked.
	unansweredSerial = "ffffffffff"
)

func subscriptionRoutes(rt *core.Router) {
	const path = "/nodes/{node}/subscription"
	rt.Get(path, core.Anyone, nil, readSubscription)
	rt.Put(path, mayModify, api.Schema{"key": api.String().Required().MaxLen(32).Pattern(`\s*pve[1248][cbsp]-(arm-)?[0-9a-f]{10}\s*`)}, func(r *core.Request) (any, error) {
		d, key := diskOf(r), strings.TrimSpace(r.Params["key"])
		if strings.Contains(key, "-arm-") {
			return nil, api.Failf("subscription key is for the 'arm64' architecture, but this host is 'amd64'")
		}
		switch d.key, d.status = key, "active"; {
		case strings.HasSuffix(key, unknownSerial):
			d.status = "invalid"
		case strings.HasSuffix(key, unansweredSerial):
			d.status = "new"
			return nil, api.Failf("Error checking subscription: the shop did not answer")
		}
		return nil, nil
	})
	rt.Delete(path, mayModify, nil, func(r *core.Request) (any, error) {
		diskOf(r).key = ""
		return nil, nil
	})
}

func readSubscription(r *core.Request) (any, error) {
	d := diskOf(r)
	reply := api.Object{"status": d.status, "url": "https://www.proxmox.com/en/proxmox-virtual-environment/pricing"}
	if d.key == "" {
		reply["status"], reply["message"] = "notfound", "There is no subscription key"
	}
	if !r.Can("/nodes/"+r.Node, "Sys.Audit") {
		return reply, nil
	}
	if reply["serverid"] = strings.Repeat("0", 32); d.key == "" {
		return reply, nil
	}
	maps.Copy(reply, api.Object{"key": d.key, "sockets": 1, "checktime": time.Now().Unix()})
	if d.status == "active" {
		maps.Copy(reply, api.Object{"level": d.key[4:5], "productname": "Simulated subscription", "regdate": "2026-01-01 00:00:00", "nextduedate": "2040-01-01"})
	}
	return reply, nil
}
