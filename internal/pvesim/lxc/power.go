package lxc

import (
	"time"

	"terraform.local/pve/proxmox/internal/pvesim/api"
	"terraform.local/pve/proxmox/internal/pvesim/core"
	"terraform.local/pve/proxmox/internal/pvesim/guest"
)

const bootTime = time.Second

func powerRoutes(rt *core.Router) {
	const status = path + "/status"
	timeout, mayPower := api.Int().Min(0), guest.On("VM.PowerMgmt")
	guest.Index(rt, status, "subdir", "current", "start", "stop", "shutdown", "reboot", "migrate")
	rt.Get(status+"/current", guest.On("VM.Audit"), nil, opened(func(c ct, _ api.Params) (any, error) { return c.CurrentStatus(), nil }))
	rt.Post(status+"/start", mayPower, api.Schema{"debug": flag, "skiplock": flag}, unopened(func(c ct, p api.Params) (any, error) {
		if err := guest.First(c.RootOnly(p, "skiplock"), guest.FailIf(c.IsRunning(), "CT %d already running", c.ID), c.CheckQuorum()); err != nil {
			return nil, err
		}
		return c.ForkStart(p.Bool("skiplock")).UPID, nil
	}))
	stop := func(verb string, params api.Schema) {
		rt.Post(status+"/"+verb, mayPower, params, unopened(func(c ct, p api.Params) (any, error) {
			if !c.IsRunning() {
				return nil, guest.First(c.RootOnly(p, "skiplock"), api.Failf("CT %d not running", c.ID))
			}
			return c.ForkStop(guest.Stop{Clean: verb == "shutdown", Timeout: p.IntOr("timeout", guest.ShutdownTimeout), Force: p.Bool("forceStop")}, p)
		}))
	}
	stop("stop", api.Schema{"overrule-shutdown": flag, "skiplock": flag})
	stop("shutdown", api.Schema{"forceStop": flag, "timeout": timeout})
	rt.Post(status+"/reboot", mayPower, api.Schema{"timeout": timeout}, unopened(func(c ct, p api.Params) (any, error) {
		if !c.IsRunning() {
			return nil, api.Failf("VM %d not running", c.ID)
		}
		return c.task("vzreboot", func(c ct) error {
			if err := c.Kind.Stop(c.Handle, guest.Stop{Clean: true, Timeout: p.IntOr("timeout", guest.ShutdownTimeout), Force: true}); err != nil {
				return err
			}
			return c.Kind.Start(c.Handle)
		})
	}))
	rt.Get(path+"/interfaces", guest.On("VM.Audit"), nil, unopened(ct.interfaces))
}

// checkMountable fails if a mount point's volume is missing.
func (c ct) checkMountable() error {
	return guest.Each(c.Disks(c.Config), func(d guest.Disk) (err error) {
		if !d.IsPath() {
			_, err = c.Activate(d.Volume)
		}
		return err
	})
}

// Start applies what is pending and starts the container.
func (kind) Start(h *guest.Handle) error {
	c := ct{h}
	for _, d := range c.Disks(c.Config) {
		if d.Options.Bool("quota") && c.Config.Bool("unprivileged") {
			return api.Failf("Quotas are not supported by unprivileged containers.")
		}
	}
	if err := guest.Steps(c.applyAll, c.checkMountable, c.RunPreStartHook); err != nil {
		return err
	}
	if c.mountAll() != nil {
		return api.Failf("startup for container '%d' failed", c.ID)
	}
	if text := c.Behaviour().StartError; text != "" {
		return api.Failf("%s", text)
	}
	for _, key := range guest.KeysOf(c.Config, "net") {
		if nic := guest.ReadProps(c.Config[key], ""); !c.BridgeExists(nic) {
			c.Logf("bridge '%s' does not exist", nic["bridge"])
			return api.Failf("startup for container '%d' failed", c.ID)
		}
	}
	c.PowerOn(true, bootTime)
	return nil
}

// Stop ends the container and applies what is pending.
func (kind) Stop(h *guest.Handle, how guest.Stop) error {
	if how.Clean {
		off, err := h.AwaitShutdown(how.Wait())
		if err := guest.First(err, guest.FailIf(!off && !how.Force, "container did not stop")); err != nil {
			return err
		}
	}
	if h.Entry.Running {
		guest.PowerOff(h.Entry, false)
	}
	return ct{h}.applyAll()
}

// interfaces needs no agent. It is null unless the container runs.
func (c ct) interfaces(api.Params) (any, error) {
	if !c.IsRunning() {
		return nil, nil
	}
	if err := c.Load(); err != nil {
		return nil, err
	}
	var nics []guest.NIC
	for _, key := range guest.KeysOf(c.Config, "net") {
		nic := guest.ReadProps(c.Config[key], "")
		nics = append(nics, guest.NIC{Name: nic["name"], MAC: nic["hwaddr"], IPv4: nic["ip"], IPv6: nic["ip6"], Down: nic.Bool("link_down")})
	}
	var rows []api.Object
	for _, i := range c.Interfaces(nics) {
		row := api.Object{"name": i.Name, "hwaddr": i.MAC, "hardware-address": i.MAC, "ip-addresses": i.AddressRows("inet", "inet6")}
		// The last address of each family wins, which for IPv6 is the link-local one.
		for _, prefix := range i.Prefixes() {
			row[map[bool]string{true: "inet", false: "inet6"}[prefix.Addr().Is4()]] = prefix.String()
		}
		rows = append(rows, row)
	}
	return rows, nil
}
