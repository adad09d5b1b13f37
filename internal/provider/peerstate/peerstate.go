// Package peerstate reads the states of the Telmate and bpg providers, of any
// version. It takes what identifies an object and passes over all the rest.
package peerstate

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/hashicorp/terraform-plugin-framework/diag"
	"github.com/hashicorp/terraform-plugin-framework/resource"
	"github.com/hashicorp/terraform-plugin-framework/tfsdk"
	"github.com/hashicorp/terraform-plugin-go/tfprotov6"

	"terraform.local/pve/proxmox/internal/provider/rows"
)

// State holds the attributes of an old resource, or of a block in it.
type State map[string]json.RawMessage

// Parse reads a state as the CLI hands it over.
func Parse(raw *tfprotov6.RawState) (State, error) {
	if raw == nil || raw.JSON == nil && raw.Flatmap == nil {
		return nil, errors.New("the old state is empty")
	}
	state := State{}
	if raw.JSON == nil {
		for name, text := range raw.Flatmap {
			state[name], _ = json.Marshal(text) // a string always encodes
		}
	} else if json.Unmarshal(raw.JSON, &state) != nil {
		// The decoder's own error may quote the state, which holds secrets.
		return nil, errors.New("the old state is not a JSON object")
	}
	return state, nil
}

// Text returns the first of the attributes that is a string, number or boolean and not empty.
func (s State) Text(names ...string) string {
	for _, name := range names {
		value := bytes.TrimSpace(s[name])
		text := string(value)
		if len(value) == 0 || text == "null" || value[0] == '[' || value[0] == '{' || value[0] == '"' && json.Unmarshal(value, &text) != nil {
			continue
		}
		if text != "" {
			return text
		}
	}
	return ""
}

// Block returns the first block of the name, which is empty if there is none.
func (s State) Block(name string) State {
	var blocks []State
	if json.Unmarshal(s[name], &blocks) != nil || len(blocks) == 0 {
		return nil
	}
	return blocks[0]
}

// GuestID returns a guest's id. The id attribute comes first, because some versions leave 0 in the others.
func (s State) GuestID() (int, error) {
	id := s.Text("id")
	for _, text := range []string{id[strings.LastIndexByte(id, '/')+1:], s.Text("vm_id"), s.Text("vmid"), s.Text("guest_id")} {
		if n, err := strconv.Atoi(text); err == nil && n >= 100 && n <= 999999999 {
			return n, nil
		}
	}
	return 0, errors.New("the old state holds no guest id")
}

// Adopt fills a new state from an old one of the type, named without "proxmox_" and "virtual_environment_".
type Adopt func(ctx context.Context, typeName string, old State, into Target) error

// Target is the state that an old one becomes.
type Target struct {
	State *tfsdk.State
	// Identity is nil unless the resource has one and the state is moved.
	Identity *tfsdk.ResourceIdentity
	Diags    *diag.Diagnostics
}

func (adopt Adopt) run(ctx context.Context, typeName string, raw *tfprotov6.RawState, into Target) {
	old, err := Parse(raw)
	if err == nil {
		err = adopt(ctx, typeName, old, into)
	}
	if err != nil {
		into.Diags.AddError("Cannot take over the state of another provider's "+typeName,
			fmt.Sprintf("%s. Remove the resource with `state rm`, and import it instead.", strings.ToUpper(err.Error()[:1])+err.Error()[1:]))
	}
}

// Movers returns what serves moved blocks from the types. It matches on the name
// alone, because the CLIs disagree on the old provider's address.
func (adopt Adopt) Movers(types ...string) []resource.StateMover {
	return []resource.StateMover{{StateMover: func(ctx context.Context, req resource.MoveStateRequest, resp *resource.MoveStateResponse) {
		name := strings.TrimPrefix(strings.TrimPrefix(req.SourceTypeName, "proxmox_"), "virtual_environment_")
		if req.SourceSchemaVersion < rows.SchemaVersion && slices.Contains(types, name) {
			adopt.run(ctx, name, req.SourceRawState, Target{&resp.TargetState, resp.TargetIdentity, &resp.Diagnostics})
		}
	}}}
}

// Upgraders returns what serves another provider's type that has our name. The
// CLI hands its state over as an older version of our own.
func (adopt Adopt) Upgraders(typeName string) map[int64]resource.StateUpgrader {
	upgraders := make(map[int64]resource.StateUpgrader, rows.SchemaVersion)
	for version := range int64(rows.SchemaVersion) {
		upgraders[version] = resource.StateUpgrader{StateUpgrader: func(ctx context.Context, req resource.UpgradeStateRequest, resp *resource.UpgradeStateResponse) {
			adopt.run(ctx, typeName, req.RawState, Target{State: &resp.State, Diags: &resp.Diagnostics})
		}}
	}
	return upgraders
}
