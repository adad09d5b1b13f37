package lint

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// check returns the findings in a root module and its module ./child, each as "line: text".
func check(t *testing.T, root, child string) string {
	t.Helper()
	t.Chdir(t.TempDir())
	for path, text := range map[string]string{"main.tf": root, "child/main.tf": child} {
		if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	report, err := Check(".")
	if err != nil {
		t.Fatal(err)
	}
	var lines []string
	for _, finding := range report.Findings {
		lines = append(lines, filepath.ToSlash(finding.String()))
	}
	return strings.Join(lines, "\n")
}

func vm(body string) string { return "resource \"proxmox_vm\" \"web\" {\n" + body + "\n}\n" }

func TestAMisspelledNameGetsItsPlaceAndTheNearestRightOne(t *testing.T) {
	got := check(t, "\uFEFF"+strings.ReplaceAll(vm(`disks = { scsi0 = { cahce = "none", size = 1 } }`), "\n", "\r\n"), "")
	if want := `main.tf:2:21: proxmox_vm.web.disks.scsi0 has no "cahce", and the CLI drops it silently. Did you mean "cache"?`; got != want {
		t.Errorf("got %s", got)
	}
}

func TestNamesAreFollowedToWhereTheyAreWritten(t *testing.T) {
	for name, c := range map[string]struct{ root, child, want string }{
		"for":         {root: vm(`nics = { for i, b in var.b : "net${i}" => { brigde = b } }`), want: `"bridge"?`},
		"merge":       {root: vm(`disks = merge({}, var.on ? { scsi1 = merge(local.x, { "sise" = 1 }) } : {})`), want: `"size"?`},
		"spread":      {root: vm(`disks = merge([for d in var.d : { (d) = { storge = "a" } }]...)`), want: `"storage"?`},
		"nested":      {root: vm(`disks = { scsi0 = { limits = { read_mbs = 1 } } }`), want: `"read_mbps"?`},
		"too shallow": {root: vm(`disks = { scsi0 = { read_iops = 1 } }`), want: `"limits.read_iops"?`},
		"other name":  {root: vm(`nics = { net0 = { vlan_id = 1 } }`), want: `"vlan"?`},
		"case":        {root: vm(`nics = { net0 = { MTU = 1 } }`), want: `"mtu"?`},
		"far off":     {root: vm(`cdroms = { ide0 = { quantity = 1 } }`), want: "It takes file."},
		"dynamic":     {root: vm("dynamic \"cloud_init\" {\nfor_each = [{ a = { net0 = { gatway4 = 1 } } }]\ncontent { ip_configs = cloud_init.value.a }\n}"), want: `"gateway4"?`},
		"each":        {root: "locals { vms = { a = { disks = { scsi0 = { dicard = true } } } } }\n" + vm("for_each = local.vms\ndisks = each.value.disks"), want: `main.tf:1:44:`},
		"type":        {root: `variable "d" { type = map(object({ iothraed = optional(bool) })) }` + "\n" + vm("disks = var.d"), want: `"iothread"?`},
		"container":   {root: `resource "proxmox_container" "c" { mounts = { mp0 = { pth = "/a" } } }`, want: `"path"?`},
		"module": {
			root: "module \"m\" {\nsource = \"./child\"\ndisks = { scsi0 = { sdd = true } }\n}", child: "variable \"disks\" {}\n" + vm("disks = var.disks"),
			want: `main.tf:3:21: proxmox_vm.web.disks.scsi0 has no "sdd"`,
		},
	} {
		if got := check(t, c.root, c.child); !strings.Contains(got, c.want) || strings.Contains(got, "\n") {
			t.Errorf("%s: got %q, want one finding with %s", name, got, c.want)
		}
	}
}

func TestWhatIsRightIsNotReported(t *testing.T) {
	for name, root := range map[string]string{
		"free keys":      vm(`extra_config = { anything = "x" }` + "\n" + `disks = { scsi0 = { size = 1, limits = null } }`),
		"read elsewhere": `locals { d = [{ slot = "scsi0", size = 1 }] }` + "\n" + vm(`disks = { for d in local.d : d.slot => d }`),
		"cycle":          "locals {\na = local.b\nb = { x = local.a.x }\n}\n" + vm("disks = local.a"),
		"other provider": "terraform {\nrequired_providers {\nproxmox = { source = \"bpg/proxmox\" }\n}\n}\n" + vm(`cdroms = { ide0 = { file_id = 1 } }`),
	} {
		if got := check(t, root, ""); got != "" {
			t.Errorf("%s: got %s", name, got)
		}
	}
}
