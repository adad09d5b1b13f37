package qemu

import (
	"cmp"
	"fmt"
	"strings"

	"terraform.local/pve/proxmox/internal/pvesim/api"
	"terraform.local/pve/proxmox/internal/pvesim/core"
	"terraform.local/pve/proxmox/internal/pvesim/guest"
)

// emulator is the QEMU of a release.
type emulator struct{ version, machine string }

var emulators = map[core.Version]emulator{core.PVE8: {"9.2.0", "9.2"}, core.PVE9: {"10.0.13", "10.0"}}

// machineVersions are the versions of both chipsets, newest first.
const machineVersions = `10.0+pve1 10.0 9.2+pve1 9.2 9.1 9.0 8.2 8.1 8.0 7.2 7.1 7.0 6.2 6.1 6.0 5.2 5.1 5.0 4.2 4.1+pve2 4.1+pve1 4.1 4.0.1 4.0
	3.1 3.0 2.12 2.11 2.10 2.9 2.8 2.7 2.6 2.5 2.4`

// revisions holds what the API says of PVE's own revisions of a machine.
var revisions = map[string]string{
	"10.0+pve1": "Set host_mtu vNIC option even with default value for migration compat.",
	"9.2+pve1":  "Disables S3/S4 power states by default.",
	"4.1+pve2":  "Increases the number of SCSI drives supported.",
	"4.1+pve1":  "Introduction of pveX versioning, no changes.",
}

func capabilityRoutes(rt *core.Router) {
	const base = "/nodes/{node}/capabilities"
	arch := api.Schema{"arch": choice("x86_64 aarch64")}
	guest.Index(rt, base, "name", "qemu")
	guest.Index(rt, base+"/qemu", "name", "cpu", "cpu-flags", "machines", "migration")
	rt.Get(base+"/qemu/cpu", core.Anyone, arch, func(r *core.Request) (any, error) {
		rows := customModelRows(r)
		for vendor, models := range cpuModels {
			for model := range strings.FieldsSeq(models) {
				if model == "max" || model == "host" || (vendor == "ARM") == (r.Params["arch"] == "aarch64") {
					rows = append(rows, api.Object{"name": model, "vendor": vendor, "custom": 0})
				}
			}
		}
		return rows, nil
	})
	rt.Get(base+"/qemu/machines", core.Anyone, arch, func(r *core.Request) (any, error) {
		var rows []api.Object
		for version := range strings.FieldsSeq(machineVersions[strings.Index(machineVersions, emulators[r.Version].machine):]) {
			for _, chipset := range []string{"i440fx", "q35"} {
				row := api.Object{"id": "pc-" + chipset + "-" + version, "type": chipset, "version": version}
				if revisions[version] != "" {
					row["changes"] = revisions[version]
				}
				if version != "4.0.1" || chipset == "q35" {
					rows = append(rows, row)
				}
			}
		}
		return rows, nil
	})
}

// versionedMachine adds a version to "pc", "q35", "virt" or "". Other types have one.
func versionedMachine(machineType, arch, version string) string {
	if machineType == "" && arch == "aarch64" {
		machineType = "virt"
	}
	if prefix, ok := map[string]string{"": "pc-i440fx-", "pc": "pc-i440fx-", "q35": "pc-q35-", "virt": "virt-"}[machineType]; ok {
		return prefix + version
	}
	return machineType
}

// pinnedMachine returns the VM's machine, with a fixed version if it is to run Windows.
func (v vm) pinnedMachine(ostype string) (string, error) {
	machine, _ := machineKeys.Parse(v.Config["machine"])
	if isWindows(ostype) {
		machine["type"] = versionedMachine(machine["type"], v.Config["arch"], emulators[v.Version].machine+"+pve1")
	}
	return machineKeys.Print(machine), checkMachine(v.Config["machine"])
}

func checkMachine(value string) error {
	machine := guest.ReadProps(value, "type")
	intel, width := machine["viommu"] == "intel", machine["aw-bits"]
	return guest.First(
		guest.FailIf(intel && !strings.Contains(machine["type"], "q35"), "to use Intel vIOMMU please set the machine type to q35"),
		guest.FailIf(intel && width != "" && !guest.Among(width, "39 48"), "Intel vIOMMU supports only 39 or 48 bits as address width"),
		guest.FailIf(width != "" && !machine.Has("viommu"), "cannot set aw-bits if no vIOMMU is configured"),
	)
}

// runningMachine is the machine that QEMU starts for a configuration. Only a NIC needs the revision +pve1.
func (v vm) runningMachine(config api.Params) string {
	machine := versionedMachine(guest.ReadProps(config["machine"], "type")["type"], config["arch"], emulators[v.Version].machine)
	if strings.Contains(machine, "+pve") {
		return machine
	}
	revised := strings.HasSuffix(machine, "-10.0") && len(guest.KeysOf(config, "net")) > 0
	return fmt.Sprintf("%s+pve%d", machine, api.Flag(revised))
}

// compareMachine compares a machine's version with one such as "7.1".
func compareMachine(machine, version string) int {
	read := func(text string) (major, minor int) {
		_, _ = fmt.Sscanf(text[strings.LastIndex(text, "-")+1:], "%d.%d", &major, &minor)
		return major, minor
	}
	major, minor := read(machine)
	wantedMajor, wantedMinor := read(version)
	return cmp.Or(major-wantedMajor, minor-wantedMinor)
}

func checkDisplay(value string) error {
	vga := guest.ReadProps(value, "type")
	unfit := vga["type"] == "none" || strings.HasPrefix(vga["type"], "serial")
	return guest.FailIf(vga.Has("clipboard") && unfit, "vga type %s is not compatible with VNC clipboard", vga["type"])
}
