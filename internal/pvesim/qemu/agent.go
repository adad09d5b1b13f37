package qemu

import (
	"cmp"
	b64 "encoding/base64"
	"net/http"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"golang.org/x/text/encoding/charmap"

	"terraform.local/pve/proxmox/internal/pvesim/api"
	"terraform.local/pve/proxmox/internal/pvesim/core"
	"terraform.local/pve/proxmox/internal/pvesim/guest"
)

const (
	pingTimeout  = 3 * time.Second
	unrestricted = "VM.GuestAgent.Unrestricted"
)

// agentCommand is a command that takes no arguments.
type agentCommand struct {
	method, privilege string
	answer            func(v vm) any
}

func agentCommands() map[string]agentCommand {
	const audit, fileSystems = "VM.GuestAgent.Audit", "VM.GuestAgent.FileSystemMgmt"
	fixed := func(method, privilege string, answer any) agentCommand {
		return agentCommand{method, privilege, func(vm) any { return answer }}
	}
	return map[string]agentCommand{
		"ping":            fixed(http.MethodPost, audit, api.Object{}),
		"info":            fixed(http.MethodGet, audit, api.Object{"version": "10.0.13", "supported_commands": []api.Object{}}),
		"get-users":       fixed(http.MethodGet, audit, []api.Object{}),
		"get-timezone":    fixed(http.MethodGet, audit, api.Object{"zone": "UTC", "offset": 0}),
		"get-fsinfo":      fixed(http.MethodGet, audit, []api.Object{{"name": "sda1", "mountpoint": "/", "type": "ext4", "disk": []api.Object{}}}),
		"fsfreeze-status": fixed(http.MethodPost, audit, "thawed"),
		"fsfreeze-freeze": fixed(http.MethodPost, fileSystems, 1),
		"fsfreeze-thaw":   fixed(http.MethodPost, fileSystems, 1),
		"fstrim":          fixed(http.MethodPost, fileSystems, api.Object{"paths": []api.Object{}}),
		"get-osinfo": fixed(http.MethodGet, audit, api.Object{
			"id": "tiny", "name": "Tiny", "version-id": "1", "machine": "x86_64",
			"kernel-release": "6.12.117+deb13-cloud-amd64", "kernel-version": "#1 SMP PREEMPT_DYNAMIC Debian 6.12.117-1 (2026-11-12)",
		}),
		"get-time":               {http.MethodGet, audit, func(vm) any { return time.Now().UnixNano() }},
		"get-host-name":          {http.MethodGet, audit, func(v vm) any { return api.Object{"host-name": v.guestHostName()} }},
		"network-get-interfaces": {http.MethodGet, audit, vm.agentInterfaces},
		"shutdown": {http.MethodPost, "VM.PowerMgmt", func(v vm) any {
			_, _ = v.AwaitShutdown(0)
			return api.Object{}
		}},
	}
}

func agentRoutes(rt *core.Router) {
	commands := agentCommands()
	add := func(method, name, privilege string, params api.Schema, handle func(v vm, p api.Params) (any, error)) {
		allow := guest.On(slices.Compact([]string{privilege, unrestricted})...)
		if rt.Version == core.PVE8 {
			allow = guest.On("VM.Monitor")
		}
		rt.Add(core.Route{Method: method, Path: path + "/agent/" + name, Allow: allow, Params: params,
			Handle: opened(func(v vm, p api.Params) (any, error) {
				if err := guest.First(guest.FailIf(!v.Config.Has("agent"), "No QEMU guest agent configured"),
					guest.FailIf(!v.IsRunning(), "VM %d is not running", v.ID)); err != nil {
					return nil, err
				}
				if err := v.pingAgent(); err != nil {
					return nil, err
				}
				return handle(v, p)
			})})
	}
	for name, command := range commands {
		add(command.method, name, command.privilege, nil, func(v vm, _ api.Params) (any, error) { return api.Object{"result": command.answer(v)}, nil })
	}
	guest.Index(rt, path+"/agent", "name", append(guest.Keys(commands), "exec", "exec-status", "file-read", "file-write", "set-user-password")...)
	add(http.MethodPost, "", unrestricted, api.Schema{"command": api.Enum(guest.Keys(commands)...).Required()},
		func(v vm, p api.Params) (any, error) {
			return api.Object{"result": commands[p["command"]].answer(v)}, nil
		})
	add(http.MethodPost, "exec", unrestricted, api.Schema{"command": api.Array(text).Required(), "input-data": text.MaxLen(65536)}, vm.exec)
	add(http.MethodGet, "exec-status", unrestricted, api.Schema{"pid": api.Int().Required()}, vm.execStatus)
	read := api.Schema{"file": text.Required()}
	if rt.Version >= core.PVE9 {
		read = read.With(api.Schema{"count": api.Int().Range(1, 1<<24), "offset": api.Int().Min(0), "decode": flag})
	}
	add(http.MethodGet, "file-read", "VM.GuestAgent.FileRead", read, vm.readFile)
	add(http.MethodPost, "file-write", "VM.GuestAgent.FileWrite",
		api.Schema{"file": text.Required(), "content": text.MaxLen(61440).Required(), "encode": flag}, vm.writeFile)
	add(http.MethodPost, "set-user-password", unrestricted,
		api.Schema{"username": text.Required(), "password": text.MinLen(5).MaxLen(1024).Required(), "crypted": flag},
		func(vm, api.Params) (any, error) { return api.Object{"result": api.Object{}}, nil })
}

// stuckAgents holds the process ids of the VMs whose agent waits for the rest of a request.
type stuckAgents []int

// pingAgent waits up to three seconds for the agent.
func (v vm) pingAgent() error {
	life, behaviour, silent := v.Life(), v.Behaviour(), api.Failf("QEMU guest agent is not running")
	if !agentEnabled(life.Booted) {
		return silent
	}
	wait := time.Until(life.Up.Add(behaviour.AgentDelay))
	isStuck := slices.Contains(*core.State[stuckAgents](v.Cluster), life.PID)
	if !life.HasSystem || life.Paused || isStuck || behaviour.NoAgent || wait > v.Scaled(pingTimeout) {
		return guest.First(v.Sleep(v.Scaled(pingTimeout)), silent)
	}
	return v.Sleep(wait)
}

// seeded reports whether this run's cloud-init read PVE's own drive.
func (v vm) seeded() bool { return v.cloudInitSlot(v.Life().Booted, "") != "" }

func (v vm) guestHostName() string {
	if !v.seeded() {
		return "tiny"
	}
	host, _ := hostName(v.Life().Booted, v.ID)
	return host
}

// agentInterfaces reports the addresses that cloud-init set at boot. Any other NIC asks DHCP.
func (v vm) agentInterfaces() any {
	var nics []guest.NIC
	for _, key := range slices.DeleteFunc(guest.Series("net", 32), func(key string) bool { return !v.Config.Has(key) }) {
		device := readNIC(v.Config[key])
		nic := guest.NIC{Name: "eth" + key[len("net"):], MAC: device["macaddr"], IPv4: "dhcp", Down: device.Bool("link_down")}
		if ipconfig := ipconfigOf(v.Life().Booted, key); ipconfig != nil && v.seeded() {
			nic.IPv4, nic.IPv6 = ipconfig["ip"], ipconfig["ip6"]
		}
		nics = append(nics, nic)
	}
	rows := []api.Object{}
	for _, i := range v.Interfaces(nics) {
		row := api.Object{"name": i.Name, "statistics": zeros("rx-bytes rx-dropped rx-errs rx-packets tx-bytes tx-dropped tx-errs tx-packets", api.Object{})}
		if i.MAC != "" {
			row["hardware-address"] = i.MAC
		}
		if len(i.Addresses) > 0 {
			row["ip-addresses"] = i.AddressRows("ipv4", "ipv6")
		}
		rows = append(rows, row)
	}
	return rows
}

func (v vm) cloudInitLeft() time.Duration {
	return max(time.Until(v.Life().Up.Add(v.Behaviour().CloudInitTime)), 0)
}

// file returns a file in the guest: one that was written, one that the test gave, or one that the system keeps.
func (v vm) file(name string) (string, bool) {
	own := map[string]string{"/etc/hostname": v.guestHostName() + "\n"}
	if v.cloudInitLeft() == 0 {
		own["/var/lib/cloud/instance/boot-finished"] = "4.00 - v. 25.1\n"
		own["/run/cloud-init/result.json"] = `{"v1": {"datasource": "DataSourceNoCloud", "errors": []}}` + "\n"
	}
	for _, files := range []map[string]string{v.Life().Files, v.Behaviour().Files, own} {
		if content, ok := files[name]; ok {
			return content, true
		}
	}
	return "", false
}

func (v vm) readFile(p api.Params) (any, error) {
	content, ok := v.file(p["file"])
	if !ok {
		return nil, api.Failf("Agent error: failed to open file '%s' (mode: 'r'): No such file or directory", p["file"])
	}
	content = content[min(p.Int("offset"), len(content)):]
	read := content[:min(p.IntOr("count", len(content)), len(content))]
	reply := api.Object{"content": read, "bytes-read": len(read)}
	if !p.BoolOr("decode", true) {
		reply["content"] = b64.StdEncoding.EncodeToString([]byte(read))
	}
	if len(read) < len(content) {
		reply["truncated"] = 1
	}
	return reply, nil
}

func (v vm) writeFile(p api.Params) (any, error) {
	life, content := v.Life(), p["content"]
	if !p.BoolOr("encode", true) {
		decoded, err := b64.StdEncoding.DecodeString(content)
		if err != nil {
			return nil, api.Failf("Agent error: Base64 data contains invalid characters")
		}
		content = string(decoded)
	}
	if life.Files == nil {
		life.Files = map[string]string{}
	}
	life.Files[p["file"]] = content
	return nil, nil
}

// run is the guest's own few programs.
func (v vm) run(command []string) guest.ExecResult {
	switch program := command[0][strings.LastIndex(command[0], "/")+1:]; program {
	case "true":
		return guest.ExecResult{}
	case "false":
		return guest.ExecResult{ExitCode: 1}
	case "echo":
		return guest.ExecResult{Stdout: strings.Join(command[1:], " ") + "\n"}
	case "hostname":
		return guest.ExecResult{Stdout: v.guestHostName() + "\n"}
	case "sh", "bash":
		return v.run(append(strings.Fields(cmp.Or(strings.Join(command[min(2, len(command)):], " "), "true")), ""))
	case "cloud-init":
		if left := v.cloudInitLeft(); left == 0 || slices.Contains(command, "--wait") {
			return guest.ExecResult{Stdout: "status: done\n", Duration: left}
		}
		return guest.ExecResult{Stdout: "status: running\n"}
	}
	return guest.ExecResult{NotFound: true}
}

func (v vm) exec(p api.Params) (any, error) {
	command := p.Array("command")
	input, err := charmap.ISO8859_1.NewEncoder().String(p["input-data"])
	if err != nil {
		return nil, api.Failf("Wide character in subroutine entry at /usr/share/perl5/PVE/QemuServer/Agent.pm line 135.")
	}
	// PVE writes as many bytes as the request has characters. It can spare one, the last line end.
	if text := p["command"]; len(text) > utf8.RuneCountInString(text)+1 {
		stuck := core.State[stuckAgents](v.Cluster)
		*stuck = append(*stuck, v.Life().PID)
		return nil, api.Failf("VM %d qga command 'guest-exec' failed - got timeout", v.ID)
	}
	result := v.run(command)
	if answer := v.Behaviour().Exec; answer != nil {
		result = answer(command, input)
	}
	if result.NotFound { // The agent's message has curly quotes, on which PVE's daemon fails.
		return nil, &api.Error{Status: core.StatusBrokenHop, Message: "Broken pipe"}
	}
	processes, pid := v.Life().Processes, 500
	for used := range processes {
		pid = max(pid, used+1)
	}
	processes[pid] = guest.Process{ExecResult: result, Ends: time.Now().Add(result.Duration)}
	return api.Object{"pid": pid}, nil
}

// execStatus gives a command's result only once, as the agent does.
func (v vm) execStatus(p api.Params) (any, error) {
	process, ok := v.Life().Processes[p.Int("pid")]
	switch {
	case !ok:
		return nil, api.Failf("Agent error: PID %s does not exist", p["pid"])
	case time.Now().Before(process.Ends):
		return api.Object{"exited": 0}, nil
	}
	delete(v.Life().Processes, p.Int("pid"))
	reply := api.Object{"exited": 1, "exitcode": process.ExitCode}
	for stream, data := range map[string]string{"out": process.Stdout, "err": process.Stderr} {
		if data != "" {
			data, _ = charmap.ISO8859_1.NewDecoder().String(data) // Each byte is a character there.
			reply[stream+"-data"], reply[stream+"-truncated"] = data, 0
		}
	}
	return reply, nil
}
