package contract_test

import (
	"strings"
	"testing"

	"terraform.local/pve/proxmox/internal/contract"
	"terraform.local/pve/proxmox/internal/option"
)

func TestTextCannotAddASubKey(t *testing.T) {
	rows := option.Rows{option.Slots("nics", []option.Family{{Prefix: "net", Count: 1}}, option.String("bridge"))}
	faults := contract.Validate(rows, option.Null().With(option.Of("vmbr0,firewall=0"), "nics", "net0", "bridge"))
	if len(faults) != 1 || !strings.Contains(faults[0].Error(), `nics.net0.bridge cannot contain ","`) {
		t.Errorf("got %v", faults)
	}
}
