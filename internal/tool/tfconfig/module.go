package tfconfig

import (
	"errors"
	"fmt"
	"iter"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2/hclsyntax"
)

// Module is one directory of configuration.
type Module struct {
	Dir   string
	Files []*File
	// Tests are the module's test files.
	Tests []*File
	// JSONFiles are the paths of files that are part of the module, but are not parsed.
	JSONFiles    []string
	Calls        []*Call
	Callers      []*Call
	Requirements []Requirement
	// Root is set if the CLI runs in the module, so that its variables also get values that no call shows.
	Root bool
	// Units are the directories of the Terragrunt units that run it, and Generated the files that these have left in it.
	Units     []string
	Generated []*File
	// Package is nil for a module that is not downloaded from elsewhere.
	Package *Package
}

// Call is a module block.
type Call struct {
	Parent *Module
	File   *File
	Block  *hclsyntax.Block
	Source string
	// Child is nil for a module that is not read.
	Child *Module
}

// ErrNoFiles is the error for a directory without a configuration.
var ErrNoFiles = errors.New("no .tf files")

// IsRemote reports whether the block names a source that is no local path.
func (c *Call) IsRemote() bool {
	return c.Block.Body.Attributes["source"] != nil && !isLocalSource(c.Source)
}

func (c *Call) tooDeep() error {
	return PastLimit(c.Block.TypeRange, "modules call each other more than %d deep; call the inner ones from nearer the root", maxModuleDepth)
}

func (l *loader) loadRoot(dir string) (*Module, error) {
	module, err := l.load(filepath.Clean(dir), "")
	if err != nil {
		return nil, err
	}
	if len(module.Files)+len(module.JSONFiles)+len(module.Generated) == 0 {
		return nil, fmt.Errorf("%s has %w; name the directory of a root module%s", dir, ErrNoFiles, suggestRoot(dir))
	}
	module.Root = true
	return module, nil
}

func suggestRoot(dir string) string {
	for _, pattern := range []string{"*/*.tf", "*/*/*.tf"} {
		if found, _ := filepath.Glob(filepath.Join(dir, pattern)); len(found) > 0 {
			return ", such as " + filepath.Dir(found[0])
		}
	}
	return ""
}

type loader struct {
	read func(*Module, []os.DirEntry) error
	// installed holds the folders of modules whose source is no local path.
	installed map[string]installed
	// added holds what Terragrunt adds to a module, and outputs the files that it overwrites, both by identity.
	added   map[string][]*File
	outputs []string
	byDir   map[string]*Module
	modules []*Module
}

// load reads a module. prefix is the path of names that leads to it, such as "a.b.".
func (l *loader) load(dir, prefix string) (*Module, error) {
	identity := identityOf(dir)
	if module := l.byDir[identity]; module != nil {
		return module, nil
	}
	module := &Module{Dir: dir}
	l.byDir[identity], l.modules = module, append(l.modules, module)
	entries, err := list(dir)
	if err == nil {
		err = l.read(module, entries)
	}
	if err != nil {
		return nil, err
	}
	if l.added != nil {
		l.swapGenerated(module, identity)
	}
	module.Requirements = requirements(module)
	for file, block := range module.Blocks("module") {
		call := &Call{Parent: module, File: file, Block: block, Source: Literal(Argument(block.Body, "source"))}
		module.Calls = append(module.Calls, call)
		childDir := l.installed[prefix+block.Labels[0]].Dir
		if isLocalSource(call.Source) {
			childDir = filepath.Join(dir, strings.ReplaceAll(call.Source, `\`, "/"))
		} else if childDir == "" {
			continue
		}
		if _, err := os.Stat(childDir); err != nil {
			return nil, fmt.Errorf("%s:%d: the module's source is missing: %w", file.Path, block.TypeRange.Start.Line, unreadable(childDir, err))
		}
		if strings.Count(prefix, ".") >= maxModuleDepth {
			return nil, call.tooDeep()
		}
		if call.Child, err = l.load(childDir, prefix+block.Labels[0]+"."); err != nil {
			return nil, err
		}
		call.Child.Callers = append(call.Child.Callers, call)
	}
	return module, nil
}

// swapGenerated puts what Terragrunt generates in the place of the files that it has generated earlier.
func (l *loader) swapGenerated(m *Module, identity string) {
	m.Files = slices.DeleteFunc(m.Files, func(file *File) bool {
		generated := file.IsSigned() || l.outputs != nil && slices.Contains(l.outputs, identityOf(file.Path))
		if generated {
			m.Generated = append(m.Generated, file)
		}
		return generated
	})
	for _, added := range l.added[identity] {
		if added.Heredoc == nil || !slices.ContainsFunc(m.Files, func(file *File) bool { return file.Heredoc != nil && file.Heredoc.Block == added.Heredoc.Block }) {
			m.Files = append(m.Files, added)
		}
	}
}

func list(dir string) ([]os.DirEntry, error) {
	if info, err := os.Stat(dir); err == nil && !info.IsDir() {
		return nil, fmt.Errorf("%s is a file; name its directory, %s", dir, filepath.Dir(dir))
	}
	entries, err := os.ReadDir(dir)
	if err != nil {
		return nil, unreadable(dir, err)
	}
	return entries, nil
}

func (m *Module) readFiles(entries []os.DirEntry) (err error) {
	tests, _ := os.ReadDir(filepath.Join(m.Dir, "tests")) // most modules have none
	for _, entry := range tests {
		if name := entry.Name(); isTest(name) {
			err = errors.Join(err, readInto(&m.Tests, filepath.Join(m.Dir, "tests", name)))
		}
	}
	for _, entry := range entries {
		name, path := entry.Name(), filepath.Join(m.Dir, entry.Name())
		switch {
		case entry.IsDir() || strings.HasPrefix(name, "."):
		case endsIn(name, ".tf.json", ".tofu.json"):
			m.JSONFiles = append(m.JSONFiles, path)
		case isTest(name):
			err = errors.Join(err, readInto(&m.Tests, path))
		case endsIn(name, ".tf", ".tofu"):
			err = errors.Join(err, readInto(&m.Files, path))
		}
	}
	return err
}

func isTest(name string) bool { return endsIn(name, ".tftest.hcl", ".tofutest.hcl") }

func endsIn(name, a, b string) bool { return strings.HasSuffix(name, a) || strings.HasSuffix(name, b) }

func readInto(files *[]*File, path string) error {
	file, err := parseFile(path)
	*files = append(*files, file)
	return err
}

func parseFile(path string) (*File, error) {
	text, err := Read(path)
	if err != nil {
		return nil, err
	}
	return Parse(path, text)
}

// labelCounts lets Blocks pass over malformed blocks, which the CLI reports itself.
var labelCounts = map[string]int{"resource": 2, "data": 2, "ephemeral": 2, "action": 2, "check": 1, "module": 1, "provider": 1, "variable": 1, "output": 1}

// Blocks yields the module's top-level blocks of the types.
func (m *Module) Blocks(types ...string) iter.Seq2[*File, *hclsyntax.Block] {
	return func(yield func(*File, *hclsyntax.Block) bool) {
		for _, file := range m.Files {
			for _, block := range file.Body.Blocks {
				if slices.Contains(types, block.Type) && len(block.Labels) == labelCounts[block.Type] && !yield(file, block) {
					return
				}
			}
		}
	}
}
