package engine_test

import (
	"flag"
	"fmt"
	"maps"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"terraform.local/pve/proxmox/e2e/harness"
	"terraform.local/pve/proxmox/internal/option"
	"terraform.local/pve/proxmox/internal/pvesim"
)

var (
	sequenceCount = flag.Int("sequences", 4, "how many random sequences to play on both the simulator and the cluster")
	firstSeed     = flag.Int("first-seed", 1, "the seed of the first of those sequences")
	sequenceFile  = flag.String("sequence", "", "a file with a sequence to play on both instead")
)

// portableScript suits small nodes. It leaves out the edits after which a VM's agent would not tell that it has booted,
// those that need a second bridge or an image on shared storage, and the TPM, whose emulator writes over a marker.
var portableScript = scope{unit: 64 * option.MiB, minRounds: 3, maxRounds: 4, leftOut: func(s step) bool {
	return slices.Contains([]string{"agent", "boot_order", "tpm"}, s.subject) || strings.Contains(s.value, "vmbr1") || strings.Contains(s.value, "shared:iso")
}}

// Each sequence must keep the promises on the simulator and on the cluster, and go alike on both.
// Without E2E_CLUSTER, the cluster is a second simulator.
func TestAccClusterAgreesWithTheSimulator(t *testing.T) {
	t.Parallel()
	if os.Getenv("E2E_CLUSTER") != "" && os.Getenv("E2E_MARKER") == "" {
		t.Fatal("set E2E_MARKER, so that the test can tell whether data is lost; see e2e/README.md")
	}
	sequences := map[string]func(*player){}
	for seed := *firstSeed; seed < *firstSeed+*sequenceCount; seed++ {
		sequences[fmt.Sprint("seed-", seed)] = rapid.Custom(portableScript.draw).Example(seed).play
	}
	if *sequenceFile != "" {
		sequences = map[string]func(*player){"file": readSequence(t, *sequenceFile).play}
	}
	for name, steps := range sequences {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			cluster := harness.NewWithoutCLI(t)
			played, faults := playOnBoth(cluster.Simulated(), cluster, steps)
			t.Logf("the steps:\n%s", played)
			for _, fault := range faults {
				t.Error(fault)
			}
		})
	}
}

func TestAPlantedDifferenceIsNoticed(t *testing.T) {
	t.Parallel()
	steps := parseSequence("create container\nby-hand snapshot\nset running true\napply")
	for want, plant := range map[string]func(sim *pvesim.Sim, id int) error{
		"config tty differs": func(sim *pvesim.Sim, id int) error { return sim.SetConfig(id, pvesim.Params{"tty": "1"}) },
		"plan differs":       (*pvesim.Sim).PowerOffInside,
		"error differs": func(sim *pvesim.Sim, id int) error {
			_, err := sim.Call("POST", fmt.Sprintf("/nodes/pve/lxc/%d/snapshot", id), pvesim.Params{"snapname": "hand"})
			return err
		},
		"volumes differs": func(sim *pvesim.Sim, id int) error {
			_, err := sim.Call("POST", "/nodes/pve3/storage/local-lvm/content", pvesim.Params{"vmid": fmt.Sprint(id), "filename": fmt.Sprintf("vm-%d-disk-0", id), "size": "64M"})
			return err
		},
		"on the cluster, after step 4: rootfs holds": func(sim *pvesim.Sim, id int) error {
			return sim.WriteMarker(fmt.Sprintf("local-lvm:vm-%d-disk-0", id), "")
		},
	} {
		t.Run(want, func(t *testing.T) {
			t.Parallel()
			cluster := harness.NewWithoutCLI(t)
			cluster.Sim().Inject(pvesim.Fault{
				Match: func(r pvesim.Request) bool { return r.IsWrite() && strings.HasSuffix(r.Path, "/snapshot") },
				Do: func() {
					if err := plant(cluster.Sim(), cluster.ID); err != nil {
						t.Error(err)
					}
				},
			})
			if _, faults := playOnBoth(cluster.Simulated(), cluster, steps.play); !strings.Contains(strings.Join(faults, "\n"), want) {
				t.Errorf("the faults are %q", faults)
			}
		})
	}
}

// playOnBoth returns the promises that either side broke, and the differences between them.
func playOnBoth(simulator, cluster *harness.Env, steps func(*player)) (played sequence, faults []string) {
	simulated, real := &remote{Env: simulator}, &remote{Env: cluster}
	for side, stage := range map[string]*remote{"simulator": simulated, "cluster": real} {
		sideSteps, err := play(stage.open, steps)
		if err != nil {
			faults = append(faults, fmt.Sprintf("on the %s, after step %d: %v", side, len(sideSteps), err))
		}
		if len(sideSteps) > len(played) {
			played = sideSteps
		}
	}
	return played, append(faults, differences(simulated.notes, real.notes)...)
}

// A notebook holds what happened on a stage, in the simulator's names and without what is random by nature.
type notebook struct{ notes []note }

type note struct {
	// after is the number of steps played, and 0 at the end.
	after int
	facts map[string]string
}

func (c *remote) note(played sequence, topic string, texts ...string) {
	c.write(played, map[string]string{topic: strings.Join(texts, "\n")})
}

func (c *remote) noteGuests(played sequence) {
	facts := map[string]string{}
	for _, g := range c.Guests() {
		facts["node"], facts["pool"], facts["running"] = g.Node, g.Pool, fmt.Sprint(g.Running)
		for key, value := range g.Config {
			facts["config "+key] = value
		}
		for key, value := range g.Pending {
			facts["pending "+key] = fmt.Sprintf("%q", value)
		}
	}
	var volumes []string
	for _, v := range c.Volumes() {
		volumes = append(volumes, c.comparable(fmt.Sprint(v.Node, " ", v.ID, " ", v.Format, " ", v.Size)))
	}
	facts["volumes"] = strings.Join(slices.Sorted(slices.Values(volumes)), "\n")
	c.write(played, facts)
}

func (c *remote) write(played sequence, facts map[string]string) {
	for topic, text := range facts {
		facts[topic] = c.comparable(text)
	}
	c.notes = append(c.notes, note{len(played), facts})
}

var (
	// random matches MAC addresses, UUIDs, digests, times, salted hashes and the tags of seeds.
	random = regexp.MustCompile(`BC:24:11(:[0-9A-F]{2}){3}|\b[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}\b|\b[0-9a-f]{40}\b|` +
		`creation-qemu=[\d.]+,ctime=\d+|UPID:\S+|cidata(-\d+-)?[a-z2-7]{4}[0-9a-f]{10}`)
	allocation = regexp.MustCompile(`^[\w-]+:[\d.]+(,|$)`)
	diskNumber = regexp.MustCompile(`-disk-\d+`)
)

func (c *remote) comparable(text string) string {
	back := map[string]string{}
	for simulated, real := range c.names {
		back[real] = simulated
	}
	text = random.ReplaceAllString(rename(text, back), "<random>")
	// Proxmox takes the keys of one request in any order, so it is luck which of two new disks gets which number.
	if slices.ContainsFunc(c.Writes(), func(write pvesim.Request) bool {
		return len(slices.DeleteFunc(slices.Collect(maps.Values(write.Params)), func(v string) bool { return !allocation.MatchString(v) })) > 1
	}) {
		text = diskNumber.ReplaceAllString(text, "-disk-N")
	}
	return text
}

// differences lists each topic at the first note in which the two sides differ on it.
func differences(simulated, real []note) (found []string) {
	differing := map[string]bool{}
	for i := range min(len(simulated), len(real)) {
		want, got := simulated[i], real[i]
		if want.after != got.after {
			return append(found, fmt.Sprintf("the two sides part ways after step %d", simulated[max(i-1, 0)].after))
		}
		for _, topic := range slices.Sorted(maps.Keys(merged(want.facts, got.facts))) {
			if want.facts[topic] != got.facts[topic] && !differing[topic] {
				differing[topic] = true
				found = append(found, fmt.Sprintf("after step %d, %s differs\nsimulator: %s\ncluster:   %s", want.after, topic, want.facts[topic], got.facts[topic]))
			}
		}
	}
	return found
}

func merged(a, b map[string]string) map[string]string {
	both := maps.Clone(a)
	maps.Copy(both, b)
	return both
}
