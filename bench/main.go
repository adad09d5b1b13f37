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
	"slices"
	"strconv"
	"strings"
	"time"

	"terraform.local/pve/proxmox/internal/pvesim"
)

// settings are the command line.
type settings struct {
	cli, program, mirror string
	providers, scenarios []string
	sizes                []int
	churn, fleet, silent int
	plans                int
	agent, stopped       bool
	timeout              time.Duration
	sim                  pvesim.Options
}

func parse() (settings, error) {
	s := settings{sim: pvesim.RealTime()}
	s.sim.CPUs = 64
	flag.StringVar(&s.cli, "cli", "tofu", "the CLI")
	flag.StringVar(&s.program, "provider", "bin/terraform-provider-proxmox", "this provider's program")
	flag.StringVar(&s.mirror, "mirror", "", "an unpacked filesystem mirror that holds bpg/proxmox or telmate/proxmox")
	providers := flag.String("providers", "", "some of ours, bpg and telmate (default ours and every peer in the mirror)")
	scenarios := flag.String("scenarios", "lifecycle,churn,silent", "lifecycle: create, empty plan, update and destroy at each size; churn: create and destroy; silent: plan with silent agents")
	sizes := flag.String("sizes", "10,100,1000", "VMs in the lifecycle scenario")
	flag.IntVar(&s.churn, "churn", churnSize, "VMs in the churn scenario")
	flag.IntVar(&s.fleet, "fleet", 200, "VMs in the silent scenario")
	flag.IntVar(&s.silent, "silent", 20, "how many of those have a silent agent")
	flag.IntVar(&s.plans, "plans", 3, "runs of each empty plan, of which the median counts")
	flag.BoolVar(&s.agent, "agent", false, "turn the guest agent on in the lifecycle and churn scenarios too")
	flag.BoolVar(&s.stopped, "stopped", false, "never start the VMs of the lifecycle and churn scenarios, which leaves out the guests' own time to shut down")
	flag.DurationVar(&s.timeout, "timeout", 30*time.Minute, "limit for one command")
	flag.DurationVar(&s.sim.Latency, "latency", 25*time.Millisecond, "delay of every request")
	flag.DurationVar(&s.sim.TaskDuration, "task-duration", 200*time.Millisecond, "least time that a task takes")
	flag.Float64Var(&s.sim.TimeScale, "time-scale", 1, "factor for Proxmox's own waits: boots, shutdowns, locks, a silent agent")
	flag.Parse()

	list := func(text string) []string { return strings.Fields(strings.ReplaceAll(strings.ToLower(text), ",", " ")) }
	s.providers, s.scenarios = list(*providers), list(*scenarios)
	for _, text := range list(*sizes) {
		size, err := strconv.Atoi(text)
		if err != nil || size < 1 {
			return s, fmt.Errorf("-sizes has %q: give numbers of VMs, as in 10,100", text)
		}
		s.sizes = append(s.sizes, size)
	}
	for _, name := range s.scenarios {
		if !slices.Contains([]string{lifecycle, churn, silent}, name) {
			return s, fmt.Errorf("-scenarios has %q: choose from lifecycle, churn and silent", name)
		}
	}
	if min(s.churn, s.fleet, s.silent, s.plans) < 1 || s.silent > s.fleet || s.sim.TimeScale <= 0 {
		return s, errors.New("-churn, -fleet, -silent, -plans and -time-scale must be above zero, and -silent at most -fleet")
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
			log.Printf("%s, %s with %d VMs: %v", t.provider.name, t.scenario, t.size, err)
			if t.provider.name == ours {
				ownFailure = errors.New("this provider failed a scenario")
			}
		}
	}
	out.targets()
	return ownFailure
}
