package pve_test

import (
	"net/http"
	"testing"

	"terraform.local/pve/proxmox/internal/pve"
	"terraform.local/pve/proxmox/internal/pvesim"
)

func TestASecondFactorLogsIn(t *testing.T) {
	sim := pvesim.Start(t, pvesim.Options{})
	code, err := sim.RequireTOTP(pvesim.RootUser)
	must(t, err)
	root := newClient(t, pve.Config{Endpoint: sim.Endpoint(), Username: pvesim.RootUser, Password: pvesim.RootPassword, OTP: code(), Fingerprint: sim.Fingerprint()})
	_, err = root.Version(t.Context())
	must(t, err)
	requests := sim.Requests()
	equal(t, requests[len(requests)-1].User, pvesim.RootUser)
}

func TestAnUploadSurvivesAnExpiredTicketAndShowsInTheCachedList(t *testing.T) {
	sim := pvesim.Start(t, pvesim.Options{})
	c := newClient(t, pve.Config{Endpoint: sim.Endpoint(), Username: pvesim.User, Password: pvesim.Password, CACertificate: sim.CACertificate()})
	_, found, err := c.Volume(t.Context(), "pve", "local:iso/a.iso", pve.ContentISO)
	must(t, err)
	equal(t, found, false)

	sim.ExpireTickets()
	file := upload("hello", 5)
	file.Checksum = "5d41402abc4b2a76b9719d911017c592"
	task, err := c.Upload(t.Context(), file)
	must(t, err)
	_, err = c.Wait(t.Context(), task)
	must(t, err)
	volume, _, err := c.Volume(t.Context(), "pve", "local:iso/a.iso", pve.ContentISO)
	must(t, err)
	equal(t, volume.Size, 5)
}

func TestARunOutlivesTheNodeThatItTalksTo(t *testing.T) {
	sim := pvesim.Start(t, pvesim.Options{Nodes: 3})
	c := newClient(t, pve.Config{Endpoint: sim.Endpoint(), FallbackEndpoints: []string{sim.NodeEndpoint("pve2")}, APIToken: pvesim.Token, CACertificate: sim.CACertificate()})
	_, err := c.NextID(t.Context())
	must(t, err)
	must(t, sim.SetNodeState("pve", pvesim.NodeDown))

	_, err = c.Storages(t.Context(), "pve")
	wantError(t, err, pve.ErrUnreachable, "node is down")
	must(t, c.Post(t.Context(), "/pools", pve.Params{"poolid": {"a"}}, nil))
	writes := sim.Writes()
	equal(t, []string{writes[0].Node, writes[0].Method}, []string{"pve2", http.MethodPost})
	equal(t, len(writes), 1)
}
