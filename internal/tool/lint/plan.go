package lint

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/hashicorp/hcl/v2/hclsyntax"

	"terraform.local/pve/proxmox/internal/contract"
	"terraform.local/pve/proxmox/internal/option"
	"terraform.local/pve/proxmox/internal/tool/tfconfig"
)

// maxShown is how many errors a run shows. Of the warnings it shows one for each name.
const maxShown = 20

// A Reviewer checks the files once, and hands each finding to the first resource that it reaches. One that reaches none,
// as in a resource with count = 0, stops nothing. It is safe for concurrent use.
type Reviewer struct {
	Dir, DataDir string
	Command      func() tfconfig.Command

	mutex   sync.Mutex
	checked bool
	left    []Finding
	errors  int
	warned  map[string]bool
}

// Review returns the problems of a resource with this type and configuration.
func (r *Reviewer) Review(typeName string, config option.Value) (problems contract.Problems) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	if !r.checked {
		r.checked, r.warned = true, map[string]bool{}
		problems = r.check()
	}
	planned := instance{typeName, config, map[*hclsyntax.Block]bool{}}
	r.left = slices.DeleteFunc(r.left, func(f Finding) bool {
		if r.errors == maxShown || f.Doubtful && r.warned[f.name] {
			return true
		}
		for _, u := range f.uses {
			if path, found := planned.holds(u); found {
				problem := f.problem(u.block, path)
				if f.Doubtful {
					r.warned[f.name] = true
				} else if r.errors++; r.errors == maxShown {
					problem.Detail += "\n\nThere may be more. `pvetf lint` lists them all."
				}
				problems = append(problems, problem)
				return true
			}
		}
		return false
	})
	return problems
}

func (r *Reviewer) check() contract.Problems {
	command := r.Command()
	if command.Destroys || command.SavedPlan {
		return nil
	}
	report, err := Check(r.Dir, r.DataDir, command)
	if errors.Is(err, tfconfig.ErrNoFiles) {
		return nil
	}
	if err != nil {
		return contract.Problems{{Summary: "The configuration is not checked for misspelled names", Detail: err.Error()}}
	}
	r.left = report.Findings
	if i := slices.IndexFunc(report.Unread, tfconfig.IsPastLimit); i >= 0 {
		return contract.Problems{{Summary: "A file is not checked for misspelled names", Detail: report.Unread[i].Error()}}
	}
	return nil
}

func (f Finding) problem(block *hclsyntax.Block, path option.Path) contract.Problem {
	severity, wayOut := contract.Error, "Correct it or remove it."
	if f.Doubtful {
		severity, wayOut = contract.Warning, "If the name is there for another purpose, you can ignore this warning."
	}
	return contract.Problem{
		Severity: severity, Path: path,
		Summary: fmt.Sprintf("%s:%d: %s has no %q", f.At.Filename, f.At.Start.Line, path, f.name),
		Detail:  fmt.Sprintf("%s\n\nTerraform and OpenTofu silently ignore this name, so it has no effect on %s. %s", f.advice, strings.Join(block.Labels, "."), wayOut),
	}
}
