package bpg

import (
	"fmt"
	"regexp"
	"strconv"

	"github.com/hashicorp/hcl/v2/hclsyntax"

	. "terraform.local/pve/proxmox/internal/tool/migrate/convert"
	"terraform.local/pve/proxmox/internal/tool/migrate/expr"
	"terraform.local/pve/proxmox/internal/tool/tfconfig"
)

// vmAddresses converts bpg's list by guest interface, which starts with loopback. Ours is a map by NIC slot.
func vmAddresses(family, loopback string) *Rule {
	name := family + "_addresses"
	return Computed(name, `concat([["`+loopback+`"]], values(@.`+name+`))`).
		Caveat("rebuilt as the loopback address followed by each NIC's addresses; interfaces that are no NICs, such as docker0, are not listed").
		OnReference(func(ref *Reference) bool { return pickAddress(ref, family) })
}

var interfaceName = regexp.MustCompile(`^(?:eth(\d+)|(?:ens|enp\ds)(\d\d))$`)

// firstNICPort is the PCI slot of net0, which Linux puts in the names ens18 and enp6s18.
const firstNICPort = 18

// pickAddress converts ipv4_addresses[interface][0] and its like.
func pickAddress(r *Reference, family string) bool {
	if len(r.Steps) < 2 || r.Steps[1].Key == nil {
		return false
	}
	nic, sure, ok := nicOf(r, r.Steps[1])
	if !ok {
		return false
	}
	r.Result, r.Used = Instance+expr.Expr(fmt.Sprintf(`.%s_addresses["net%d"]`, family, nic)), 2
	// try() relies on the error of a missing address, and ipv4_address would be null instead.
	if len(r.Steps) > 2 && r.Steps[2].Index == nil && r.Steps[2].Key != nil && r.Steps[2].Key() == "0" && nic == 0 && !r.InTry {
		r.Result, r.Used = Instance+expr.Expr("."+family+"_address"), 3
	}
	if nics := r.Top().Nested("network_device"); !sure && (len(nics) > 1 || len(nics) == 1 && nics[0].InLoop()) {
		r.Advice = fmt.Sprintf("this interface is taken to be net%d; if it is another NIC, use %s_addresses with its slot", nic, family)
	} else if !sure {
		r.Caveat = "this interface is taken to be the only NIC, net0"
	}
	return true
}

// nicOf returns the NIC that an index into bpg's list of interfaces stands for.
func nicOf(r *Reference, index Step) (nic int, sure, ok bool) {
	if index.Index == nil {
		position, err := strconv.Atoi(string(index.Key()))
		if position >= 1 && position <= max(len(r.Top().Nested("network_device")), 1) {
			return position - 1, true, true
		}
		// Talos, for one, has several interfaces of its own before the first NIC.
		return 0, false, err == nil && position > 0
	}
	call, isCall := index.Index.(*hclsyntax.FunctionCallExpr)
	if !isCall || call.Name != "index" || len(call.Args) != 2 || lastName(call.Args[0]) != "network_interface_names" {
		return 0, false, false
	}
	match := interfaceName.FindStringSubmatch(tfconfig.Literal(call.Args[1]))
	if match == nil {
		return 0, false, true
	}
	if nic, _ = strconv.Atoi(match[1] + match[2]); match[2] != "" {
		nic -= firstNICPort
	}
	return max(nic, 0), nic >= 0, true
}

func lastName(e hclsyntax.Expression) string {
	switch e := e.(type) {
	case *hclsyntax.ScopeTraversalExpr:
		return tfconfig.StepName(e.Traversal[len(e.Traversal)-1])
	case *hclsyntax.RelativeTraversalExpr:
		return tfconfig.StepName(e.Traversal[len(e.Traversal)-1])
	}
	return ""
}

// macAddresses converts mac_addresses. With the agent on, bpg listed loopback first.
func macAddresses() *Rule {
	return Obsolete("mac_addresses", "each NIC has its own mac")[0].OnReference(func(ref *Reference) bool {
		macs := "[for nic in merge({}, " + Instance + ".nics) : nic.mac]"
		agent := expr.False
		for _, block := range ref.Top().Nested("agent") {
			agent = expr.Bool(!IsZero(block.Arg("enabled")))
		}
		ref.Result = expr.If(agent, `concat(["00:00:00:00:00:00"], `+macs+`)`, macs)
		ref.Caveat = "rebuilt from the NICs that the configuration names; better use nics[slot].mac"
		return true
	})
}

func interfaceNames() *Rule {
	return Computed("network_interface_names", "").OnReference(func(ref *Reference) bool {
		ref.Result = `concat(["lo"], keys(` + Instance + `.ipv4_addresses))`
		ref.Advice = "the guest's own interface names are not reported, so this gives NIC slots such as net0; check what reads it"
		return true
	})
}

// containerAddresses converts bpg's map from interface name to one address.
func containerAddresses(family string) *Rule {
	addresses := "@." + family + "_addresses[slot][0]"
	return Computed(family, "{ for slot, nic in merge({}, @.nics) : nic.name => "+addresses+" if can("+addresses+") }").OnReference(func(ref *Reference) bool {
		nics := ref.Top().Nested("network_interface")
		if len(ref.Steps) < 2 || len(nics) == 0 || nics[0].IsDynamic() || ref.InTry || nics[0].Arg("name") != expr.Quote(ref.Steps[1].Name) {
			return false
		}
		ref.Result, ref.Used = Instance+expr.Expr("."+family+"_address"), 2
		return true
	})
}
