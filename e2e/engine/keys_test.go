package engine_test

import (
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"terraform.local/pve/proxmox/internal/option"
)

// leftOut gives the reason for each key and sub-key that has no attribute of its own.
var leftOut = map[string]map[string]string{
	"vm": {
		`background_delay|delete|digest|force|node|revert|skiplock|vmid`:    "steers the request, and is no option",
		`import-working-storage|\w+\.(import-from|file|volume|size|format)`: "written through a disk's storage, size, format, volume and import_from",
		`(ide|sata|scsi|virtio)0\.media`:                                    "follows from whether the drive is under disks or cdroms",
		`\w+\.bps(_rd|_wr)?`:                                                "PVE turns it into mbps, which limits has",
		`\w+\.(m?bps|iops)_(rd|wr)_length`:                                  "another spelling of the limit's max_length",
		`net0\.(e1000.*|i825.*|ne2k.*|pcnet|rtl8139|virtio|vmxnet3)`:        "another spelling of model and mac",
		`cdrom|smp|bootdisk`:                                                "an old spelling of ide2, sockets and boot",
		`cipassword`:                                                        "written through cloud_init.password, and never readable",
		`autostart`:                                                         "PVE ignores it",
		`lock`:                                                              "PVE's own mark of work in progress",
		`unused0(\..*)?`:                                                    "PVE's list of detached volumes",
		`efidisk0\.ms-cert`:                                                 "written through efi_disk.enroll_2023_certificates",
	},
	"container": {
		`delete|digest|node|revert|vmid`: "steers the request, and is no option",
		`\w+\.(volume|size)`:             "written through a volume's storage, size and volume",
		`net0\.type`:                     "has one value only",
		`lock`:                           "PVE's own mark of work in progress",
		`unused0(\..*)?`:                 "PVE's list of detached volumes",
	},
}

// addresses lists what the rows write, as "key" and "key.sub". The sub-key without a name is "key.".
func addresses(rows option.Rows, device string) []string {
	var all []string
	for _, row := range rows {
		switch field := option.Locate(row, nil, device); {
		case row.Spec.Slots != nil:
			for _, family := range row.Spec.Slots {
				key := row.KeyOf(family.Slot(0))
				all = append(append(all, key), addresses(row.Fields(), key)...)
			}
		case row.IsDevice():
			all = append(append(all, row.Spec.Key), addresses(row.Fields(), row.Spec.Key)...)
		case row.IsGroup() && row.Spec.Role == option.Stored:
			all = append(all, addresses(row.Fields(), device)...)
		case field.IsPlain() && row.FitsBus(device):
			all = append(all, field.Key)
			for _, sub := range field.Subs {
				all = append(all, field.Key+"."+sub)
			}
		}
	}
	return all
}

func TestEveryKeyOfProxmoxHasAnAttributeOrAReason(t *testing.T) {
	for name, k := range kinds {
		text, err := os.ReadFile("testdata/" + name + "-keys.txt")
		if err != nil {
			t.Fatal(err)
		}
		declared, used := addresses(k.kind.Traits().Rows, ""), map[string]bool{}
		check := func(address string, spellings ...string) {
			if slices.ContainsFunc(append(spellings, address), func(s string) bool { return slices.Contains(declared, s) }) {
				return
			}
			for pattern := range leftOut[name] {
				if regexp.MustCompile(`^(` + pattern + `)$`).MatchString(address) {
					used[pattern] = true
					return
				}
			}
			t.Errorf("%s: %s has neither an attribute nor a reason", name, address)
		}
		for _, line := range strings.Split(strings.TrimSpace(string(text)), "\n")[1:] {
			words := strings.Fields(line)
			check(words[0])
			for _, word := range words[1:] {
				if sub, isMain := strings.CutSuffix(word, "*"); isMain {
					check(words[0]+"."+sub, words[0]+".")
				} else {
					check(words[0] + "." + sub)
				}
			}
		}
		for pattern := range leftOut[name] {
			if !used[pattern] {
				t.Errorf("%s: no key is left out as %s", name, pattern)
			}
		}
	}
}
