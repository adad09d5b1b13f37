// Command tool prints the path of a program that the Makefile needs. One that is not on PATH is installed into .tools/,
// through micromamba or else from its official release. It is written in Go so that it needs no curl or unzip.
package main

import (
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
)

// A program is one pinned tool and the ways to get it.
type program struct {
	version string
	conda   string  // package on conda-forge
	release release // official download
	module  string  // for go install, in place of the two above
}

var programs = map[string]program{
	"tofu": {version: "1.11.5", conda: "opentofu", release: release{
		base:    "https://github.com/opentofu/opentofu/releases/download/v{version}/",
		archive: "tofu_{version}_{os}_{arch}.zip",
		sums:    "tofu_{version}_SHA256SUMS",
	}},
	"terraform": {version: "1.15.5", conda: "terraform", release: release{
		base:    "https://releases.hashicorp.com/terraform/{version}/",
		archive: "terraform_{version}_{os}_{arch}.zip",
		sums:    "terraform_{version}_SHA256SUMS",
	}},
	"golangci-lint": {version: "2.12.2", conda: "golangci-lint", module: "github.com/golangci/golangci-lint/v2/cmd/golangci-lint"},
	"goreleaser":    {version: "2.11.2", conda: "goreleaser", module: "github.com/goreleaser/goreleaser/v2"},
	"tfplugindocs":  {version: "0.25.0", module: "github.com/hashicorp/terraform-plugin-docs/cmd/tfplugindocs"},
}

func main() {
	pinned := flag.Bool("pinned", false, "ignore PATH, for output that depends on the program's version")
	if flag.Parse(); flag.NArg() != 1 {
		fmt.Fprintln(os.Stderr, "usage: go run ./scripts/tool [-pinned] NAME")
		os.Exit(2)
	}
	path, err := locate(flag.Arg(0), *pinned)
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	fmt.Println(path)
}

func locate(name string, pinned bool) (string, error) {
	if path, err := exec.LookPath(name); err == nil && !pinned {
		return filepath.Abs(path)
	}
	p, known := programs[name]
	if !known {
		return "", fmt.Errorf("%s is not on PATH, and is not a program that this repository can install", name)
	}
	prefix, err := filepath.Abs(filepath.Join(".tools", name+"-"+p.version))
	if err != nil {
		return "", err
	}
	if runtime.GOOS == "windows" {
		name += ".exe"
	}
	path := filepath.Join(prefix, "bin", name)
	if _, err := os.Stat(path); err == nil {
		return path, nil
	}

	fmt.Fprintf(os.Stderr, "Installing %s %s into .tools/\n", name, p.version)
	if err := p.install(prefix, path); err != nil {
		return "", fmt.Errorf("cannot install %s; put it on PATH and try again:\n%w", name, errors.Join(err, os.RemoveAll(prefix)))
	}
	return path, nil
}

// install tries each way in turn, and reports them all if none works.
func (p program) install(prefix, path string) error {
	var condaErr error
	if p.conda != "" {
		condaErr = run(nil, "micromamba", "create", "--yes", "--quiet", "--prefix", prefix,
			"--override-channels", "--channel", "conda-forge", p.conda+"="+p.version)
		if condaErr == nil {
			_, condaErr = os.Stat(path)
		}
		if condaErr == nil {
			return nil
		}
	}

	var err error
	if p.module != "" {
		err = run([]string{"GOBIN=" + filepath.Dir(path)}, "go", "install", p.module+"@v"+p.version)
	} else {
		err = p.release.of(p.version).download(path)
	}
	if err != nil {
		return errors.Join(condaErr, err)
	}
	return nil
}

func run(env []string, command ...string) error {
	cmd := exec.Command(command[0], command[1:]...)
	cmd.Env = append(os.Environ(), env...)
	if out, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w %s", command[0], err, strings.TrimSpace(string(out)))
	}
	return nil
}
