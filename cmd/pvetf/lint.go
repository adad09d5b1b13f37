package main

import (
	"fmt"

	"github.com/spf13/cobra"

	"terraform.local/pve/proxmox/internal/tool/lint"
)

func lintCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "lint [DIR...]",
		Short: "Find misspelled names inside disks, nics and the other maps",
		Long: `Check the root module in DIR (default: here) and its local modules for names
that Terraform and OpenTofu drop without a word: those inside maps such as disks,
nics and ip_configs. Values are followed through locals, variables, module
arguments, merge, conditionals and for expressions. Nothing is sent to Proxmox.

The exit status is 1 if there is a finding.`,
		RunE: func(cmd *cobra.Command, dirs []string) error {
			report, err := lint.Check(orHere(dirs)...)
			if err != nil {
				return err
			}
			for _, finding := range report.Findings {
				if _, err := fmt.Fprintln(cmd.OutOrStdout(), finding); err != nil {
					return err
				}
			}
			for _, path := range report.Skipped {
				cmd.PrintErrf("%s is not checked: only native syntax is read.\n", path)
			}
			cmd.PrintErrf("Resources checked: %d. Findings: %d.\n", report.Checked, len(report.Findings))
			if len(report.Findings) > 0 {
				cmd.SilenceErrors = true
				return statusError(1)
			}
			return nil
		},
	}
}

func orHere(dirs []string) []string {
	if len(dirs) == 0 {
		return []string{"."}
	}
	return dirs
}
