// Command bench times a real CLI against the simulator, with this provider and with any peer in a provider mirror.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"os/signal"
	"strconv"
	"strings"
	"time"

	"terraform.local/pve/proxmox/internal/pvesim"
)

// settings are the command line.
type settings struct {
	cli, program, mirror string
	providers, scenarios []string
	// sizes are those of each scenario.
	sizes          map[string][]int
	silent, plans  int
	agent, stopped bool
	timeout        time.Duration
	sim            pvesim.Options
}

const everyScenario = "lifecycle,churn,silent,ipset,blocks,rules,mixed"

func parse() (settings, error) {
	s := settings{sim: pvesim.RealTime(), sizes: map[string][]int{}}
	s.sim.CPUs = 64
	flag.StringVar(&s.cli, "cli", "tofu", "the CLI")
	flag.StringVar(&s.program, "provider", "bin/terraform-provider-proxmox", "this provider's program")
	flag.StringVar(&s.mirror, "mirror", "", "an unpacked filesystem mirror that holds bpg/proxmox or telmate/proxmox")
	providers := flag.String("providers", "", "some of ours, bpg and telmate (default ours and every peer in the mirror)")
	chosen := flag.String("scenarios", everyScenario, `lifecycle: create, empty plan, update and destroy of VMs
churn: create and destroy of VMs
silent: plan with silent agents
ipset: create and empty plan of one IP set, written as a map
blocks: the same with entry blocks
rules: create of one list of firewall rules
mixed: the lifecycle of stopped VMs and containers on three nodes, each with a firewall, an ACL entry and an HA entry`)
	sizes := map[string]*string{
		lifecycle: flag.String("sizes", "10,100,1000", "VMs in the lifecycle scenario"),
		churn:     flag.String("churn", "20", "VMs in the churn scenario"),
		silent:    flag.String("fleet", "200", "VMs in the silent scenario"),
		ipset:     flag.String("entries", "100,1000,5000", "entries in the ipset scenario"),
		blocks:    flag.String("blocks", "100,1000", "entries in the blocks scenario"),
		rules:     flag.String("rules", "50,500", "rules in the rules scenario"),
		mixed:     flag.String("guests", "100,1000", "guests in the mixed scenario"),
	}
	flag.IntVar(&s.silent, "silent", 20, "how many VMs of the silent scenario have a silent agent")
	flag.IntVar(&s.plans, "plans", 3, "runs of each empty plan, of which the median counts")
	flag.BoolVar(&s.agent, "agent", false, "turn the guest agent on in the lifecycle and churn scenarios too")
	flag.BoolVar(&s.stopped, "stopped", false, "never start the VMs of the lifecycle and churn scenarios, which leaves out the guests' own time to shut down")
	flag.DurationVar(&s.timeout, "timeout", 30*time.Minute, "limit for one command")
	flag.DurationVar(&s.sim.Latency, "latency", 25*time.Millisecond, "delay of every request")
	flag.DurationVar(&s.sim.TaskDuration, "task-duration", 200*time.Millisecond, "least time that a task takes")
	flag.Float64Var(&s.sim.TimeScale, "time-scale", 1, "factor for Proxmox's own waits: boots, shutdowns, locks, a silent agent")
	flag.Parse()

	list := func(text string) []string { return strings.Fields(strings.ReplaceAll(strings.ToLower(text), ",", " ")) }
	s.providers, s.scenarios = list(*providers), list(*chosen)
	for _, name := range s.scenarios {
		if sizes[name] == nil {
			return s, fmt.Errorf("-scenarios has %q: choose from %s", name, everyScenario)
		}
		for _, text := range list(*sizes[name]) {
			size, err := strconv.Atoi(text)
			if err != nil || size < 1 {
				return s, fmt.Errorf("%q is no size for the %s scenario: give numbers, as in 10,100", text, name)
			}
			if name == silent && size < s.silent {
				return s, errors.New("-silent must be at most -fleet")
			}
			s.sizes[name] = append(s.sizes[name], size)
		}
	}
	if min(s.silent, s.plans) < 1 || s.sim.TimeScale <= 0 {
		return s, errors.New("-silent, -plans and -time-scale must be above zero")
	}
	return s, nil
}

func main() {
	log.SetFlags(0)
	if err := run(); err != nil {
		log.Fatal(err)
	}
}

func run() error {
	s, err := parse()
	if err != nil {
		return err
	}
	providers, err := findProviders(s)
	if err != nil {
		return err
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	defer stop()
	out := newReport(os.Stdout, s, providers)
	var ownFailure error
	for _, t := range trials(s, providers) {
		if err := t.run(ctx, s, out); ctx.Err() != nil {
			return ctx.Err()
		} else if err != nil {
			// A peer that fails is a result.
			log.Printf("%s, %s of size %d: %v", t.provider.name, t.scenario.name, t.size, err)
			if t.provider.name == ours {
				ownFailure = errors.New("this provider failed a scenario")
			}
		}
	}
	out.targets()
	return ownFailure
}
