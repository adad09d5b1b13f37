package main

import (
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"slices"

	"github.com/hashicorp/go-version"
)

const (
	ours       = "ours"
	ourSource  = "terraform.local/pve/proxmox"
	ourVersion = "0.2.0"
	platform   = runtime.GOOS + "_" + runtime.GOARCH
)

// configs has a folder for each configuration, in which each provider's file declares the same objects.
// Those in vms are full clones with two disks, a NIC and cloud-init.
//
//go:embed configs
var configs embed.FS

// provider is one contestant, and its unpacked program.
type provider struct{ name, source, version, program string }

func findProviders(s settings) ([]provider, error) {
	found := []provider{{ours, ourSource, ourVersion, s.program}}
	if s.mirror != "" {
		if _, err := os.Stat(s.mirror); err != nil {
			return nil, fmt.Errorf("-mirror: %w", err)
		}
		for _, name := range []string{"bpg", "telmate"} {
			if peer, ok := findPeer(s.mirror, name); ok {
				found = append(found, peer)
			}
		}
	}
	for _, name := range s.providers {
		if !slices.ContainsFunc(found, func(p provider) bool { return p.name == name }) {
			return nil, fmt.Errorf("-providers has %q: choose ours, or bpg or telmate with a -mirror that has HOST/NAME/proxmox/VERSION/%s/", name, platform)
		}
	}
	return slices.DeleteFunc(found, func(p provider) bool { return len(s.providers) > 0 && !slices.Contains(s.providers, p.name) }), nil
}

// findPeer returns the newest version in the mirror.
func findPeer(mirror, name string) (peer provider, found bool) {
	programs, _ := filepath.Glob(filepath.Join(mirror, "*", name, "proxmox", "*", platform, "terraform-provider-proxmox*"))
	var newest *version.Version
	for _, program := range programs {
		text := filepath.Base(filepath.Dir(filepath.Dir(program)))
		if v, err := version.NewVersion(text); err == nil && (newest == nil || v.GreaterThan(newest)) {
			newest, peer = v, provider{name, "terraform.local/" + name + "/proxmox", text, program}
		}
	}
	return peer, newest != nil
}

// config returns the provider's file in a folder of configs, or nil if it has none.
func (p provider) config(folder string) []byte {
	text, _ := configs.ReadFile("configs/" + folder + "/" + p.name + ".tf")
	return text
}

// install writes a configuration into dir, with a mirror that holds only this provider.
func (p provider) install(dir, folder string) error {
	program, err := filepath.Abs(p.program)
	if err != nil {
		return err
	}
	if _, err := os.Stat(program); err != nil {
		return fmt.Errorf("%w; run make build", err)
	}
	preamble := fmt.Sprintf(`terraform {
  required_providers {
    proxmox = { source = %q, version = %q }
  }
}
variable "size" { type = number }
variable "agent" { type = bool }
variable "running" { type = bool }
variable "description" { default = "before" }
`, p.source, p.version)
	mirror := filepath.Join(dir, "mirror")
	pack := filepath.Join(mirror, p.source, p.version, platform)
	return errors.Join(
		copyModule(dir, folder),
		os.MkdirAll(pack, 0o700),
		os.Symlink(program, filepath.Join(pack, filepath.Base(program))),
		os.WriteFile(filepath.Join(dir, "main.tf"), append([]byte(preamble), p.config(folder)...), 0o600),
		os.WriteFile(filepath.Join(dir, "cli.tfrc"), fmt.Appendf(nil, "provider_installation {\n  filesystem_mirror { path = %q }\n}\n", mirror), 0o600),
	)
}

// copyModule copies a configuration's module, if it has one.
func copyModule(dir, folder string) error {
	const name = "guest"
	module, err := fs.Sub(configs, "configs/"+folder+"/"+name)
	if err == nil {
		err = os.CopyFS(filepath.Join(dir, name), module)
	}
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}
