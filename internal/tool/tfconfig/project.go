package tfconfig

import (
	"path/filepath"
	"slices"
	"strings"
)

// Project is the configurations in some directories, as they are written.
type Project struct {
	// Modules holds the roots and all that they call, local or downloaded: each once, callers first.
	Modules []*Module
	// Terragrunt holds the files of Terragrunt that were read, and Gaps what in them could not be followed.
	Terragrunt []*File
	Gaps       []Gap

	units []*unit
}

// Load reads the root modules or Terragrunt units in the directories. dataDir is the CLI's own folder in each.
func Load(dataDir string, dirs ...string) (*Project, error) {
	p := &Project{}
	l := loader{read: (*Module).readFiles, byDir: map[string]*Module{}, added: map[string][]*File{}}
	plain, err := p.readUnits(dirs)
	if err != nil {
		return nil, err
	}
	for _, u := range p.units {
		l.added[identityOf(u.source)] = append(l.added[identityOf(u.source)], u.added...)
	}
	l.outputs = p.outputs()
	found := downloads{loader: &l, packages: map[string]*Package{}}
	for _, dir := range plain {
		root, err := l.loadRoot(dir)
		if err == nil {
			err = found.follow(root, newSite(dir, dataDir, ""), "", nil)
		}
		if err != nil {
			return nil, err
		}
	}
	for _, u := range p.units {
		root, err := l.loadRoot(u.source)
		if err == nil {
			root.Units = append(root.Units, u.dir)
			err = found.follow(root, newSite(u.workDir(dataDir), dataDir, u.source), "", nil)
		}
		if err != nil {
			return nil, err
		}
	}
	p.Modules = l.modules
	return p, nil
}

// Drop forgets the modules that no root reaches any longer, once calls have lost their Child.
func (p *Project) Drop() {
	reached := map[*Module]bool{}
	for _, m := range p.Modules {
		if m.Root {
			for _, below := range m.Tree() {
				reached[below] = true
			}
		}
	}
	p.Modules = slices.DeleteFunc(p.Modules, func(m *Module) bool { return !reached[m] })
	for _, m := range p.Modules {
		m.Callers = slices.DeleteFunc(m.Callers, func(call *Call) bool { return call.Child == nil || !reached[call.Parent] })
	}
}

// Tree returns the module and all that it calls, each once.
func (m *Module) Tree() []*Module {
	tree, seen := []*Module{m}, map[*Module]bool{m: true}
	for i := 0; i < len(tree); i++ {
		for _, call := range tree[i].Calls {
			if call.Child != nil && !seen[call.Child] {
				tree, seen[call.Child] = append(tree, call.Child), true
			}
		}
	}
	return tree
}

// identityOf returns the same text for all paths to one file or directory.
func identityOf(path string) string {
	path = absolute(path)
	if resolved, err := filepath.EvalSymlinks(path); err == nil {
		return resolved
	}
	return path
}

func absolute(path string) string {
	if full, err := filepath.Abs(path); err == nil {
		return full
	}
	return path
}

// Relative returns the path that leads from a directory to a target, or the absolute path if there is none.
func Relative(dir, target string) string {
	if path, err := filepath.Rel(absolute(dir), absolute(target)); err == nil {
		return path
	}
	return absolute(target)
}

// Within reports whether a path is the directory or lies below it.
func Within(dir, path string) bool { return filepath.IsLocal(Relative(dir, path)) }

// CommonDir returns the deepest directory that holds both, spelled like the first.
func CommonDir(a, b string) string {
	for !Within(a, b) && absolute(a) != filepath.Dir(absolute(a)) {
		a = filepath.Join(a, "..")
	}
	return a
}

func isLocalSource(source string) bool {
	path := strings.ReplaceAll(source, `\`, "/")
	return strings.HasPrefix(path, "./") || strings.HasPrefix(path, "../")
}
