package main

import (
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"terraform.local/pve/proxmox/internal/pvesim"
)

func simCommand() *cobra.Command {
	opts, listen := pvesim.RealTime(), ""
	cmd := &cobra.Command{
		Use:   "sim",
		Short: "Serve a simulated Proxmox VE cluster",
		Long: `Serve a simulated Proxmox VE cluster over HTTPS until interrupted.

When it is ready it prints the provider's environment as "export" lines.
Its state is kept in memory and starts afresh each time.`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			switch {
			case opts.Nodes < 1:
				return fmt.Errorf("--nodes is %d: a cluster needs at least one", opts.Nodes)
			case opts.Version == 0:
				return fmt.Errorf("PVE %d is not simulated: choose 8 or 9", opts.Version)
			case opts.Latency < 0:
				return fmt.Errorf("--latency is %s: give zero or more", opts.Latency)
			case opts.TaskDuration < 0, opts.CopyDuration < 0:
				return fmt.Errorf("--task-duration is %s and --copy-duration is %s: give zero or more", opts.TaskDuration, opts.CopyDuration)
			case opts.TimeScale <= 0, opts.CPUs < 1:
				return fmt.Errorf("--time-scale is %g and --cpus is %d: both must be above zero", opts.TimeScale, opts.CPUs)
			}
			sim, err := pvesim.New(opts)
			if err != nil {
				return err
			}
			defer sim.Close()
			if err := sim.Listen(listen); err != nil {
				return fmt.Errorf("%w\nChoose another address with --listen; port 0 picks a free one", err)
			}
			describeSim(cmd.ErrOrStderr(), sim)
			_, err = fmt.Fprintf(cmd.OutOrStdout(), "export PROXMOX_VE_ENDPOINT=%s\nexport PROXMOX_VE_API_TOKEN='%s'\nexport PROXMOX_VE_INSECURE=true\n",
				sim.Endpoint(), pvesim.Token)
			if err != nil {
				return fmt.Errorf("printing the environment: %w", err)
			}
			<-cmd.Context().Done()
			return nil
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&listen, "listen", "127.0.0.1:8006", "address of the first node; port 0 picks a free one")
	flags.IntVar(&opts.Nodes, "nodes", 1, `number of nodes; several share the storage "shared"`)
	flags.IntVar(&opts.Version, "pve-version", 9, "major version of Proxmox VE: 8 or 9")
	flags.DurationVar(&opts.Latency, "latency", 0, "delay added to every request, such as 25ms")
	flags.DurationVar(&opts.TaskDuration, "task-duration", opts.TaskDuration, "time that every task takes at least")
	flags.DurationVar(&opts.CopyDuration, "copy-duration", 0, "time that cloning, importing or moving one disk takes")
	flags.IntVar(&opts.CPUs, "cpus", opts.CPUs, "processors of each node, and so the most that a running VM can have")
	flags.Float64Var(&opts.TimeScale, "time-scale", opts.TimeScale, "factor for Proxmox's own waits, such as lock timeouts and HA's delay")
	return cmd
}

// describeSim writes shell comments, so that all output can be evaluated together.
func describeSim(out io.Writer, sim *pvesim.Sim) {
	for _, node := range sim.Nodes() {
		_, _ = fmt.Fprintf(out, "# node %s: %s\n", node, sim.NodeEndpoint(node))
	}
	_, _ = fmt.Fprintf(out, "# logins: %s with password %s, %s with password %s\n# root's token: %s\n# cloud image: %s\n",
		pvesim.User, pvesim.Password, pvesim.RootUser, pvesim.RootPassword, pvesim.RootToken, pvesim.ImageURL)
}
