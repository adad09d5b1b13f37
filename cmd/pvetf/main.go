// Command pvetf holds the tools that go with the Proxmox provider.
package main

import (
	"context"
	"errors"
	"os"
	"os/signal"
	"runtime/debug"
	"syscall"

	"github.com/spf13/cobra"

	"terraform.local/pve/proxmox/internal/provider"
)

func main() {
	if os.Getenv("GOMEMLIMIT") == "" {
		debug.SetMemoryLimit(420 << 20) // Beyond this, garbage is collected sooner. Nothing fails.
	}
	root := &cobra.Command{Use: "pvetf", Short: "Tools for the Proxmox provider of Terraform and OpenTofu", Version: provider.Version, SilenceUsage: true}
	root.AddCommand(adoptCommand(), doctorCommand(), installCommand(), lintCommand(), migrateCommand(), mirrorCommand(), simCommand())
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := root.ExecuteContext(ctx)
	stop()
	if status, ok := errors.AsType[statusError](err); ok {
		os.Exit(int(status))
	}
	if err != nil {
		os.Exit(1)
	}
}
