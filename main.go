// Command terraform-provider-proxmox is the Terraform and OpenTofu provider
// for Proxmox VE.
package main

import (
	"flag"
	"log"
	"os"
	"runtime/debug"
	"strings"
	"sync"

	"github.com/hashicorp/terraform-plugin-go/tfprotov6"
	"github.com/hashicorp/terraform-plugin-go/tfprotov6/tf6server"

	"terraform.local/pve/proxmox/internal/provider"
	"terraform.local/pve/proxmox/internal/tool/lint"
	"terraform.local/pve/proxmox/internal/tool/tfconfig"
)

func main() {
	debugging := flag.Bool("debug", false, "serve until interrupted, for a debugger and TF_REATTACH_PROVIDERS")
	flag.Parse()
	if err := tune(); err != nil {
		log.Fatal(err)
	}
	var options []tf6server.ServeOpt
	if *debugging {
		options = append(options, tf6server.WithManagedDebug())
	}
	dataDir, command := provider.DataDir(), sync.OnceValue(tfconfig.ParentCommand)
	reviewer := &lint.Reviewer{Dir: ".", DataDir: dataDir, Command: command}
	omissions := sync.OnceValue(func() func(string, string) bool { return command().Omissions(".", dataDir) })
	server := provider.NewServer(provider.Options{
		Version: provider.Version, Areas: provider.Areas(), DataDir: dataDir, Review: reviewer.Review,
		Omits:                func(typeName, attribute string) bool { return omissions()(typeName, attribute) },
		Refreshes:            func() bool { return command().AppliesAfterRefresh() },
		DestroysAfterRefresh: func() bool { return command().DestroysAfterRefresh() },
	})
	if err := tf6server.Serve(provider.Address, func() tfprotov6.ProviderServer { return server }, options...); err != nil {
		log.Fatal(err)
	}
	server.Close()
}

// tune removes two costs of a large plan: the framework's trace logs, which it
// writes even when nobody reads them, and collecting its garbage too often.
func tune() error {
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(200)
	}
	for _, variable := range os.Environ() {
		if name, value, _ := strings.Cut(variable, "="); strings.HasPrefix(name, "TF_LOG") && name != "TF_LOG_PATH" && value != "" {
			return nil
		}
	}
	for _, name := range []string{"TF_LOG_SDK", "TF_LOG_SDK_FRAMEWORK", "TF_LOG_SDK_PROTO"} {
		if err := os.Setenv(name, "off"); err != nil {
			return err
		}
	}
	return nil
}
