package migrate

import (
	"fmt"
	"os"
	"strings"
	"testing"
)

// chained returns a line for each number below n. In the format, the first argument is that number and the second the next.
func chained(n int, format string) string {
	var text strings.Builder
	for i := range n {
		fmt.Fprintf(&text, format+"\n", i, i+1)
	}
	return text.String()
}

func modulesInARow(n int, calls string) map[string]string {
	files := map[string]string{"a.tf": "module \"a\" { source = \"./m0\" }\noutput \"a\" { value = module.a }\n", fmt.Sprintf("m%d/a.tf", n): oneVM}
	for i := range n {
		for _, name := range calls {
			files[fmt.Sprintf("m%d/%c.tf", i, name)] = fmt.Sprintf("module \"%c\" { source = \"../m%d\" }\noutput \"%[1]c\" { value = module.%[1]c }\n", name, i+1)
		}
	}
	return files
}

func TestAConversionPastItsLimitsIsRefused(t *testing.T) {
	locals := func(lines string) map[string]string {
		return map[string]string{"a.tf": oneVM, "b.tf": "locals {\nx0 = proxmox_vm_qemu.a\ny0 = proxmox_vm_qemu.a\n" + lines + "}\n"}
	}
	for want, files := range map[string]map[string]string{
		"b.tf:204: this value nests":         locals(chained(300, "x%[2]d = [local.x%[1]d]")),
		"b.tf:20004: following the old":      locals(chained(21_000, "z%[1]d = local.z%[2]d")),
		"takes over 2000000 steps":           locals(chained(60, "x%[2]d = { a = local.x%[1]d, b = local.y%[1]d }\ny%[2]d = { a = local.y%[1]d, b = local.x%[1]d }")),
		"a.tf:1: this block is larger":       {"a.tf": "resource \"proxmox_vm_qemu\" \"a\" {\n#" + strings.Repeat(" ", 500_000) + "\n}\n"},
		"a.tf:1: modules call each other mo": modulesInARow(101, "a"),
	} {
		inTree(t, files)
		if _, err := Plan("."); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want an error with %q", err, want)
		}
	}
}

func TestWhatDoublesIsNotWrittenOut(t *testing.T) {
	vm := func(body string) map[string]string {
		return map[string]string{"a.tf": "resource \"proxmox_vm_qemu\" \"a\" {\n" + body + "\n}\n"}
	}
	terragrunt := func(locals string) map[string]string {
		return map[string]string{"a.tf": oneVM, "terragrunt.hcl": "locals {\n" + locals + "}\ngenerate \"a\" {\npath = local.l60\ncontents = \"\"\n}\n"}
	}
	for name, files := range map[string]map[string]string{
		"modules": modulesInARow(60, "ab"),
		"loops":   vm("tags = " + strings.Repeat("[for a in [1, 2] : ", 60) + "1" + strings.Repeat("]", 60)),
		"dynamic": vm(strings.Repeat("dynamic \"d\" {\nfor_each = [[d.value, d.value]]\ncontent {\n", 60) + strings.Repeat("}\n}\n", 60)),
		"locals":  terragrunt("l0 = \"a\"\n" + chained(60, `l%[2]d = "${local.l%[1]d}${local.l%[1]d}"`)),
		"replace": terragrunt("l0 = \"aa\"\n" + chained(60, `l%[2]d = replace(local.l%[1]d, "a", local.l%[1]d)`)),
		"format":  terragrunt(`l60 = format("%99999999999s", "a")` + "\n"),
	} {
		inTree(t, files)
		if result, err := Plan("."); err != nil || result.Converted != 1 {
			t.Errorf("%s: got %v", name, err)
		}
	}
}

func TestReferencesInALargeBlockAreConverted(t *testing.T) {
	entries := "  a = {\n" + chained(6000, `    k%[1]d = "`+strings.Repeat("x", 80)+`"`)
	inTree(t, map[string]string{"a.tf": oneVM + "locals {\n" + entries + "    id = proxmox_vm_qemu.a.vmid\n  }\n}\n"})
	migrateHere(t)
	if text := string(must(os.ReadFile("a.tf"))(t)); !strings.Contains(text, entries+"    id = proxmox_vm.a.vm_id\n") {
		t.Errorf("the file ends in %s", text[len(text)-200:])
	}
}
