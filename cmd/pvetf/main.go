// Command pvetf holds the tools that go with the Proxmox provider.
package main

import (
	"context"
	"errors"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"
)

// version is set when a release is linked.
var version = "dev"

// root is the command to which each tool adds itself from its own file.
var root = &cobra.Command{
	Use:          "pvetf",
	Short:        "Tools for the Proxmox provider of Terraform and OpenTofu",
	Version:      version,
	SilenceUsage: true,
}

func main() {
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
