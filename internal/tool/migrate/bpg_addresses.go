package migrate

import (
	"fmt"
	"regexp"
	"strconv"

	"github.com/hashicorp/hcl/v2/hclsyntax"

	"terraform.local/pve/proxmox/internal/tool/migrate/expr"
	"terraform.local/pve/proxmox/internal/tool/tfconfig"
)

// bpg lists addresses by the guest's interfaces, the loopback first; here they are by NIC slot.
func bpgAddresses(family, loopback string) *rule {
	name := family + "_addresses"
	return output(name, `concat([["`+loopback+`"]], values(@.`+name+`))`).
		warns("rebuilt as the loopback address followed by each NIC's addresses; interfaces that are no NICs, such as docker0, are not listed").
		onReference(func(ref *reference) bool { return pickAddress(ref, family) })
}

var interfaceName = regexp.MustCompile(`^(?:eth(\d+)|(?:ens|enp\ds)(\d\d))$`)

// firstNICPort is the PCI slot of net0, which Linux puts in the names ens18 and enp6s18.
const firstNICPort = 18

// pickAddress converts ipv4_addresses[interface][0] and its like.
func pickAddress(r *reference, family string) bool {
	if len(r.steps) < 2 || r.steps[1].key == nil {
		return false
	}
	nic, sure, ok := nicOf(r, r.steps[1])
	if !ok {
		return false
	}
	r.result, r.taken = instance+expr.Expr(fmt.Sprintf(`.%s_addresses["net%d"]`, family, nic)), 2
	// Where an error is caught, it has to remain one: a missing ipv4_address is only null.
	if len(r.steps) > 2 && r.steps[2].written == nil && r.steps[2].key != nil && r.steps[2].key() == "0" && nic == 0 && !r.inTry {
		r.result, r.taken = instance+expr.Expr("."+family+"_address"), 3
	}
	if nics := r.top().nested("network_device"); !sure && (len(nics) > 1 || len(nics) == 1 && nics[0].inLoop()) {
		r.advice = fmt.Sprintf("this interface is taken to be net%d; if it is another NIC, use %s_addresses with its slot", nic, family)
	} else if !sure {
		r.caveat = "this interface is taken to be the only NIC, net0"
	}
	return true
}

// nicOf returns the NIC that an index into bpg's list of interfaces stands for.
func nicOf(r *reference, index step) (nic int, sure, ok bool) {
	if index.written == nil {
		position, err := strconv.Atoi(string(index.key()))
		if position >= 1 && position <= max(len(r.top().nested("network_device")), 1) {
			return position - 1, true, true
		}
		// Talos, for one, has several interfaces of its own before the first NIC.
		return 0, false, err == nil && position > 0
	}
	call, isCall := index.written.(*hclsyntax.FunctionCallExpr)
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

// bpgMACs converts mac_addresses, which with the agent on has the loopback's first.
func bpgMACs() *rule {
	return obsolete("mac_addresses", "each NIC has its own mac")[0].onReference(func(ref *reference) bool {
		macs := "[for nic in merge({}, " + instance + ".nics) : nic.mac]"
		agent := expr.False
		for _, block := range ref.top().nested("agent") {
			agent = expr.Bool(!isZero(block.arg("enabled")))
		}
		ref.result = expr.If(agent, `concat(["00:00:00:00:00:00"], `+macs+`)`, macs)
		ref.caveat = "rebuilt from the NICs that the configuration names; better use nics[slot].mac"
		return true
	})
}

func bpgInterfaceNames() *rule {
	return output("network_interface_names", "").onReference(func(ref *reference) bool {
		ref.result = `concat(["lo"], keys(` + instance + `.ipv4_addresses))`
		ref.advice = "the guest's own interface names are not reported, so this gives NIC slots such as net0; check what reads it"
		return true
	})
}

// bpgContainerAddresses converts a map of one address by interface name.
func bpgContainerAddresses(family string) *rule {
	addresses := "@." + family + "_addresses[slot][0]"
	return output(family, "{ for slot, nic in merge({}, @.nics) : nic.name => "+addresses+" if can("+addresses+") }").onReference(func(ref *reference) bool {
		nics := ref.top().nested("network_interface")
		if len(ref.steps) < 2 || len(nics) == 0 || nics[0].isDynamic() || ref.inTry || nics[0].arg("name") != expr.Quote(ref.steps[1].name) {
			return false
		}
		ref.result, ref.taken = instance+expr.Expr("."+family+"_address"), 2
		return true
	})
}
