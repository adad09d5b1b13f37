package ha

import (
	"context"
	"errors"
	"strings"

	"terraform.local/pve/proxmox/internal/contract"
	"terraform.local/pve/proxmox/internal/engine/object"
	"terraform.local/pve/proxmox/internal/option"
)

const resourcePath = "/cluster/ha/resources"

func comment() *option.Option { return object.Comment().Check(object.AtMost(4096)) }

// Resource is a guest under HA.
var Resource = &object.Resource{
	Name: "ha_resource", Noun: "HA resource", Identity: resourceIdentity(), Guest: object.InGuest, Lasting: true, IfTaken: object.IfOverwritable,
	List: listResources, Peers: object.PeersByID([]string{"haresource"}, "resource_id", "id"),
	Doc: "Puts a VM or container under high availability (HA). " +
		"Destroying the resource removes the guest from HA and from its HA rules, and does not change the guest itself.",
	Store: resources{object.Endpoint{Path: resourcePath, Param: "sid"}},
	Rows: option.Rows{
		option.GuestID("vm_id").Required().Doc("The id of the VM or container."),
		option.Enum("state", "started", "stopped", "disabled", "ignored").Sticky().Doc(
			"The state that HA keeps the guest in. Proxmox rewrites it whenever the guest is started or stopped, " +
				"so leave it out if the guest's `running` attribute should decide. " +
				"If it is left out, a new HA resource gets `started` or `stopped` to match the guest."),
		option.Int("max_restart").Min(0).Default(option.Of(1)).Doc("How many times HA tries again on the same node when the guest fails to start."),
		option.Int("max_relocate").Min(0).Default(option.Of(1)).Doc("How many other nodes HA tries when the guest still fails to start after `max_restart` retries."),
		object.On("failback").Doc("Whether HA moves the guest back when a node with a higher priority comes online again. Needs Proxmox VE 9."),
		object.Name("group").Doc("The name of the guest's HA group. Only Proxmox VE 8 has groups."),
		comment(), object.Overwrite("guest's HA entry"),
	},
	Review: func(ctx context.Context, c *object.Cluster, change contract.Change) contract.Problems {
		switch {
		case change.Alters("group") && change.Planned.Get("group").Text() != "" && groupsAreGone(ctx, c):
			return object.Refuse("this cluster has no HA groups", groupsAdvice)
		case change.Alters("failback") && change.Planned.Get("failback").Equal(option.Of(false)) && isVersion8(ctx, c):
			return object.Refuse("failback needs Proxmox VE 9", "On version 8, set failback on the guest's proxmox_ha_group.")
		}
		return nil
	},
}

// resourceIdentity also takes PVE's own spelling, "vm:100" or "ct:100".
func resourceIdentity() object.Identity {
	identity := object.Named("vm_id")
	parse := identity.Parse
	identity.Parse = func(id string) option.Value { return parse(guestOf(id)) }
	return identity
}

func listResources(ctx context.Context, c *object.Cluster) ([]string, error) {
	ids, err := object.ListAt(resourcePath, "{sid}")(ctx, c)
	for i, sid := range ids {
		ids[i] = guestOf(sid)
	}
	return ids, err
}

func guestOf(sid string) string { return sid[strings.IndexByte(sid, ':')+1:] }

func isVersion8(ctx context.Context, c *object.Cluster) bool {
	version, err := c.Version(ctx)
	return err == nil && !version.AtLeast(9, 0)
}

type resources struct{ object.Endpoint }

func (r resources) Read(ctx context.Context, c *object.Cluster, resource option.Value) (option.Config, error) {
	config, err := r.Endpoint.Read(ctx, c, resource)
	if state := config["state"]; err == nil && (state == "" || state == "enabled") {
		config["state"] = "started"
	}
	return config, err
}

// Create keeps a stopped guest stopped, where PVE's default would start it.
func (r resources) Create(ctx context.Context, c *object.Cluster, edit object.Edit) (option.Config, error) {
	id := edit.Object.Get("vm_id").Int()
	g, err := c.LocateGuest(ctx, id)
	if err != nil {
		return nil, err
	}
	if edit.Want["state"] == "" {
		var current object.FlatObject
		if err := c.Get(ctx, g.Path("status", "current"), nil, &current); err != nil {
			return nil, err
		}
		if current["template"] == "1" {
			return nil, errors.New("a template cannot be under HA")
		}
		if edit.Want["state"] = "started"; current["status"] == "stopped" {
			edit.Want["state"] = "stopped"
		}
	}
	return r.Endpoint.Create(ctx, c, edit)
}
