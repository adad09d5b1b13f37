package migrate

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/aymanbagabas/go-udiff"
	"golang.org/x/tools/txtar"

	"terraform.local/pve/proxmox/internal/tool/tfconfig"
	"terraform.local/pve/proxmox/internal/tool/tfschema"
)

var update = flag.Bool("update", false, "write the expected results in testdata again")

func must[T any](value T, err error) func(testing.TB) T {
	return func(t testing.TB) T {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
		return value
	}
}

// inTree makes the files in a new directory, and enters it.
func inTree(t *testing.T, files map[string]string) {
	t.Helper()
	t.Chdir(t.TempDir())
	for path, text := range files {
		must(0, os.MkdirAll(filepath.Dir(path), 0o755))(t)
		must(0, os.WriteFile(path, []byte(text), 0o640))(t)
	}
}

func migrateHere(t *testing.T) *Result {
	t.Helper()
	result := must(Plan("."))(t)
	must(0, result.Write())(t)
	again := must(Plan("."))(t)
	if len(again.Changes) > 0 {
		t.Errorf("a second run changes:\n%s", again.Diff())
	}
	if got, want := fmt.Sprint(again.Todos(false)), fmt.Sprint(result.Todos(true)); got != want || len(result.Todos(false)) != len(result.Todos(true)) {
		t.Errorf("a second run leaves %s open, the first %s, and without writing %s", got, want, result.Todos(false))
	}
	return result
}

// Each archive holds old files, what they become under "new/", and the report.
func TestConversions(t *testing.T) {
	defer func(built string) { tfschema.Version = built }(tfschema.Version)
	tfschema.Version = "0.2.0"
	for _, name := range must(filepath.Glob("testdata/*.txtar"))(t) {
		path := must(filepath.Abs(name))(t)
		t.Run(filepath.Base(name), func(t *testing.T) {
			want := must(txtar.ParseFile(path))(t)
			got, old := &txtar.Archive{Comment: want.Comment}, map[string]string{}
			for _, file := range want.Files {
				if !strings.HasPrefix(file.Name, "new/") && file.Name != "report" {
					got.Files, old[file.Name] = append(got.Files, file), string(file.Data)
				}
			}
			inTree(t, old)
			result := migrateHere(t)
			for _, change := range result.Changes {
				got.Files = append(got.Files, txtar.File{Name: "new/" + change.Path, Data: must(os.ReadFile(change.Path))(t)})
			}
			got.Files = append(got.Files, txtar.File{Name: "report", Data: []byte(result.Report(true))})
			if *update {
				must(0, os.WriteFile(path, txtar.Format(got), 0o600))(t)
			} else if diff := udiff.Unified("want", "got", string(txtar.Format(want)), string(txtar.Format(got))); diff != "" {
				t.Error(diff)
			}

			// The same files, as a Windows editor saves them.
			windows := func(text string) string { return "\uFEFF" + strings.ReplaceAll(text, "\n", "\r\n") }
			for path, text := range old {
				old[path] = windows(text)
			}
			inTree(t, old)
			for i, change := range migrateHere(t).Changes {
				if diff := udiff.Unified("want", "got", windows(result.Changes[i].New), change.New); diff != "" {
					t.Errorf("with CRLF and a byte-order mark:\n%s", diff)
				}
			}
		})
	}
}

const oneVM = `resource "proxmox_vm_qemu" "a" { target_node = "pve" }` + "\n"

func TestBadInputIsNamed(t *testing.T) {
	for want, files := range map[string]map[string]string{
		"b.tf:2: syntax error":               {"a.tf": oneVM, "b.tf": "locals {\n  a = = 1\n}\n"},
		"b.tf.json:2: a .tf.json file":       {"a.tf": oneVM, "b.tf.json": "{\n\"resource\": {\"proxmox_lxc\": {}}}"},
		"b.tf is larger than 10 MB":          {"a.tf": oneVM, "b.tf": strings.Repeat("\n", tfconfig.MaxFileSize+1)},
		"a.tf is saved as UTF-16":            {"a.tf": "\xff\xfe#\x00"},
		"a.tf:1: brackets are nested":        {"a.tf": "locals { a = " + strings.Repeat("[", 100000)},
		"a.tf:1: the module's source":        {"a.tf": `module "m" { source = "./gone" }`},
		"root module, such as environments/": {"environments/prod/a.tf": oneVM},
	} {
		inTree(t, files)
		if _, err := Plan("."); err == nil || !strings.Contains(filepath.ToSlash(err.Error()), want) {
			t.Errorf("got %v, want an error with %q", err, want)
		}
	}
}

func TestNoFileIsWrittenUnlessAllCanBe(t *testing.T) {
	inTree(t, map[string]string{"a.tf": oneVM, "b.tf": strings.Replace(oneVM, `"a"`, `"b"`, 1)})
	result := must(Plan("."))(t)
	must(0, os.WriteFile("b.tf", []byte("# edited meanwhile\n"), 0o600))(t)
	if err := result.Write(); err == nil || !strings.Contains(err.Error(), "b.tf") {
		t.Errorf("got %v, want an error about b.tf", err)
	}
	if text, entries := must(os.ReadFile("a.tf"))(t), must(os.ReadDir("."))(t); string(text) != oneVM || len(entries) != 2 {
		t.Errorf("%d files are left, and a.tf holds:\n%s", len(entries), text)
	}
}

func TestWritingKeepsModesAndLinks(t *testing.T) {
	inTree(t, map[string]string{"shared/vm.hcl": oneVM})
	must(0, os.Symlink("shared/vm.hcl", "a.tf"))(t)
	migrateHere(t)
	if must(os.Lstat("a.tf"))(t).Mode().IsRegular() || must(os.Stat("shared/vm.hcl"))(t).Mode().Perm() != 0o640 {
		t.Error("the link or the mode is lost")
	}
}

// Allocated bytes stand in for time, which a busy machine makes unsteady.
func TestCostGrowsInLineWithSize(t *testing.T) {
	for name, input := range map[string]func(n int) string{
		"resources": func(n int) string {
			var text strings.Builder
			for i := range n {
				fmt.Fprintf(&text, "resource \"proxmox_vm_qemu\" \"a%d\" {\n # note\n pxe = true\n desc = proxmox_vm_qemu.a0.ssh_host\n}\n", i)
			}
			return text.String()
		},
		"blocks": func(n int) string {
			return "resource \"proxmox_virtual_environment_firewall_rules\" \"a\" {\n" + strings.Repeat("rule {\n# note\ndport = 1\n}\n", n) + "}\n"
		},
		"searches of the module": func(n int) string {
			const vm = "proxmox_virtual_environment_vm"
			return chained(n/4, `resource "`+vm+`" "a%[1]d" {}`+"\n"+`output "a%[1]d" { value = [`+vm+`.a%[1]d.network_interface_names[0]] }`) +
				"locals {\n names = \"" + strings.Repeat("eth0 ", 8*n) + "\"\n}\n"
		},
		"references": func(n int) string {
			return oneVM + "locals {\n a = [" + strings.Repeat("proxmox_vm_qemu.a.id, ", n) + "]\n}\n"
		},
	} {
		cost := func(n int) uint64 {
			inTree(t, map[string]string{"a.tf": input(n)})
			var before, after runtime.MemStats
			runtime.ReadMemStats(&before)
			must(Plan("."))(t).Diff()
			runtime.ReadMemStats(&after)
			return after.TotalAlloc - before.TotalAlloc
		}
		cost(1)
		if small, large := cost(210), cost(1680); large > 12*small {
			t.Errorf("eight times the %s cost %d times as much", name, large/small)
		}
	}
}

func FuzzConversionIsValidAndFinal(f *testing.F) {
	for _, name := range must(filepath.Glob("testdata/*.txtar"))(f) {
		for _, file := range must(txtar.ParseFile(name))(f).Files {
			if strings.HasSuffix(file.Name, ".tf") && !strings.HasPrefix(file.Name, "new/") {
				f.Add(string(file.Data))
			}
		}
	}
	f.Add(strings.Replace(requiresBpg, `" }`, `", configuration_aliases = [proxmox] }`, 1))
	f.Fuzz(func(t *testing.T, text string) {
		if file, err := tfconfig.Parse("", text); err != nil || file.IsSigned() || strings.Contains(text, "./") {
			return
		}
		inTree(t, map[string]string{"a.tf": text})
		result := must(Plan("."))(t)
		must(0, result.Write())(t)
		if again := must(Plan("."))(t); len(again.Changes) > 0 {
			t.Errorf("a second run changes:\n%s", again.Diff())
		}
	})
}
