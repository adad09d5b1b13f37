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
}

// Call is a module block.
type Call struct {
	Parent *Module
	File   *File
	Block  *hclsyntax.Block
	Source string
	// Child is nil unless the source is a local path.
	Child *Module
}

// Load reads the root modules in the directories and all local modules that they call, each once, callers first.
func Load(dirs ...string) ([]*Module, error) {
	l := loader{byDir: map[string]*Module{}}
	for _, dir := range dirs {
		module, err := l.load(filepath.Clean(dir))
		if err != nil {
			return nil, err
		}
		if len(module.Files)+len(module.JSONFiles) == 0 {
			return nil, fmt.Errorf("%s has no .tf files; name the directory of a root module%s", dir, suggestRoot(dir))
		}
	}
	return l.modules, nil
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
	byDir   map[string]*Module
	modules []*Module
}

func (l *loader) load(dir string) (*Module, error) {
	identity, err := filepath.Abs(dir)
	if err == nil {
		identity, err = filepath.EvalSymlinks(identity)
	}
	if err != nil {
		return nil, unreadable(dir, err)
	}
	if module := l.byDir[identity]; module != nil {
		return module, nil
	}
	module := &Module{Dir: dir}
	l.byDir[identity], l.modules = module, append(l.modules, module)
	if err := module.readFiles(); err != nil {
		return nil, err
	}
	module.Requirements = requirements(module)
	for file, block := range module.Blocks("module") {
		call := &Call{Parent: module, File: file, Block: block, Source: Literal(Argument(block.Body, "source"))}
		module.Calls = append(module.Calls, call)
		path := strings.ReplaceAll(call.Source, `\`, "/")
		if !strings.HasPrefix(path, "./") && !strings.HasPrefix(path, "../") {
			continue
		}
		childDir := filepath.Join(dir, path)
		if _, err := os.Stat(childDir); err != nil {
			return nil, fmt.Errorf("%s:%d: the module's source is missing: %w", file.Path, block.DefRange().Start.Line, unreadable(childDir, err))
		}
		if call.Child, err = l.load(childDir); err != nil {
			return nil, err
		}
		call.Child.Callers = append(call.Child.Callers, call)
	}
	return module, nil
}

func (m *Module) readFiles() error {
	if info, err := os.Stat(m.Dir); err == nil && !info.IsDir() {
		return fmt.Errorf("%s is a file; name its directory, %s", m.Dir, filepath.Dir(m.Dir))
	}
	entries, err := os.ReadDir(m.Dir)
	if err != nil {
		return unreadable(m.Dir, err)
	}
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
var labelCounts = map[string]int{"resource": 2, "data": 2, "ephemeral": 2, "module": 1, "provider": 1, "variable": 1, "output": 1}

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
