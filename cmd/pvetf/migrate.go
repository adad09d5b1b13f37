package main

import (
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"terraform.local/pve/proxmox/internal/tool/migrate"
)

func migrateCommand() *cobra.Command {
	var write bool
	cmd := &cobra.Command{
		Use:   "migrate [--write] [DIR...]",
		Short: "Convert a configuration for the Telmate or bpg provider",
		Long: `Convert the root module in DIR (default: here) and its local modules from the
Telmate or bpg provider to this one, and add the moved blocks that carry the
state over. Name all root modules that share a local module in one run.

Without --write, the diff goes to standard output and no file changes. The
report goes to standard error. Nothing is sent to Proxmox.

Exit status: 0 if the conversion is complete; 2 if something needs your hand,
which a "pvetf:" comment marks until you delete it; 1 if nothing could be done.`,
		Example: "  pvetf migrate | less\n  pvetf migrate --write envs/prod envs/test",
		RunE: func(cmd *cobra.Command, dirs []string) error {
			result, err := migrate.Plan(orHere(dirs)...)
			if err != nil {
				return err
			}
			if write {
				err = result.Write()
			} else {
				_, err = io.WriteString(cmd.OutOrStdout(), result.Diff())
			}
			if err != nil {
				return err
			}
			if _, err = io.WriteString(cmd.ErrOrStderr(), result.Report(write)); err == nil && len(result.Todos(write)) > 0 {
				cmd.SilenceErrors = true
				return statusError(2)
			}
			return err
		},
	}
	cmd.Flags().BoolVarP(&write, "write", "w", false, "change the files: all of them or none")
	return cmd
}

// statusError ends a command that has already said why, with an exit status.
type statusError int

func (s statusError) Error() string { return fmt.Sprint("exit status ", int(s)) }
