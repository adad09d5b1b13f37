package pve_test

import (
	"strings"
	"testing"

	"terraform.local/pve/proxmox/internal/pve"
	"terraform.local/pve/proxmox/internal/pvesim"
)

func TestARequestTellsItsConnection(t *testing.T) {
	sim := pvesim.Start(t, pvesim.Options{})
	config := pve.Config{Endpoint: sim.Endpoint(), APIToken: pvesim.Token, CACertificate: sim.CACertificate(), ClientAddress: "10.0.0.0/8"}
	if _, err := pve.New(config); err == nil || !strings.Contains(err.Error(), "not one IP address") {
		t.Errorf("a network passes for the client's address: %v", err)
	}
	config.ClientAddress = ""
	client, err := pve.New(config)
	if err != nil {
		t.Fatal(err)
	}
	var conn pve.Connection
	if err := client.Get(conn.Trace(t.Context()), "/version", nil, nil); err != nil || "https://"+conn.Remote.String() != sim.Endpoint() || !conn.Local.Addr().IsLoopback() {
		t.Errorf("the connection to %s is %v (%v)", sim.Endpoint(), conn, err)
	}
}
