package qemu

import (
	"strconv"
	"strings"

	"terraform.local/pve/proxmox/internal/pvesim/api"
	"terraform.local/pve/proxmox/internal/pvesim/guest"
)

// cpuModels lists QEMU's and PVE's CPU models by vendor.
var cpuModels = map[string]string{
	"GenuineIntel": `486 pentium pentium2 pentium3 coreduo core2duo Conroe Penryn Nehalem Nehalem-IBRS Westmere Westmere-IBRS SandyBridge
		SandyBridge-IBRS IvyBridge IvyBridge-IBRS Haswell Haswell-IBRS Haswell-noTSX Haswell-noTSX-IBRS Broadwell Broadwell-IBRS
		Broadwell-noTSX Broadwell-noTSX-IBRS Skylake-Client Skylake-Client-IBRS Skylake-Client-noTSX-IBRS Skylake-Client-v4
		Skylake-Server Skylake-Server-IBRS Skylake-Server-noTSX-IBRS Skylake-Server-v4 Skylake-Server-v5 Cascadelake-Server
		Cascadelake-Server-v2 Cascadelake-Server-noTSX Cascadelake-Server-v4 Cascadelake-Server-v5 Cooperlake Cooperlake-v2
		KnightsMill Icelake-Server Icelake-Server-noTSX Icelake-Server-v3 Icelake-Server-v4 Icelake-Server-v5 Icelake-Server-v6
		Icelake-Server-v7 SapphireRapids SapphireRapids-v2 SapphireRapids-v3 SapphireRapids-v4 GraniteRapids GraniteRapids-v2
		GraniteRapids-v3 SierraForest SierraForest-v2 SierraForest-v3 ClearwaterForest`,
	"AuthenticAMD": `athlon phenom Opteron_G1 Opteron_G2 Opteron_G3 Opteron_G4 Opteron_G5 EPYC EPYC-IBPB EPYC-v3 EPYC-v4 EPYC-v5 EPYC-Rome
		EPYC-Rome-v2 EPYC-Rome-v3 EPYC-Rome-v4 EPYC-Rome-v5 EPYC-Milan EPYC-Milan-v2 EPYC-Milan-v3 EPYC-Genoa EPYC-Genoa-v2
		EPYC-Turin`,
	"default": `kvm32 kvm64 qemu32 qemu64 max host x86-64-v2 x86-64-v2-AES x86-64-v3 x86-64-v4`,
	"ARM":     `a64fx cortex-a35 cortex-a53 cortex-a55 cortex-a57 cortex-a710 cortex-a72 cortex-a76 neoverse-n1 neoverse-n2 neoverse-v1`,
}

const cpuFlags = "aes amd-no-ssb amd-ssbd hv-evmcs hv-tlbflush ibpb md-clear nested-virt pcid pdpe1gb spec-ctrl ssbd virt-ssbd"

var cpuKeys = api.Schema{
	"cputype": text.DefaultKey(), "reported-model": text, "hidden": flag, "hv-vendor-id": text.Pattern(`[a-zA-Z0-9]{1,12}`),
	"flags": text.Pattern(`[+-][\w.-]+(;[+-][\w.-]+)*`), "guest-phys-bits": api.Int().Range(32, 64), "level": api.Int().Range(0, 1<<32-1),
	"phys-bits": text.Format(api.Satisfying(func(value string) bool {
		bits, _ := strconv.Atoi(value)
		return value == "host" || bits >= 8 && bits <= 64
	}, "value must be an integer between 8 and 64 or 'host'")),
}

// checkCPU runs after the keys were checked. A custom model is left to checkCustomModel.
func checkCPU(value string) error {
	cpu := guest.ReadProps(value, "cputype")
	model, known := cpu["cputype"], false
	for _, models := range cpuModels {
		known = known || guest.Among(model, models)
	}
	return guest.First(
		guest.FailIf(model == "", "CPU is missing cputype"),
		guest.FailIf(!known && !strings.HasPrefix(model, customPrefix), "Built-in cputype '%s' is not defined (missing 'custom-' prefix?)", model),
		guest.Each(cpu.List("flags"), func(flag string) error {
			return guest.FailIf(!guest.Among(flag[1:], cpuFlags), "VM-specific CPU flags must be a subset of: %s", strings.ReplaceAll(cpuFlags, " ", ", "))
		}),
		guest.FailIf(cpu.Has("reported-model"), "Property 'reported-model' not allowed in VM-specific CPU config."),
	)
}

// maxCPUs is how many processors a VM has when all are plugged in.
func maxCPUs(config api.Params) int { return config.IntOr("sockets", 1) * config.IntOr("cores", 1) }
