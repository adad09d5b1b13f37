package access

import (
	"context"
	"strings"

	"terraform.local/pve/proxmox/internal/contract"
	"terraform.local/pve/proxmox/internal/engine/object"
	"terraform.local/pve/proxmox/internal/option"
)

func tokenName(name string) *option.Option {
	return option.String(name).Pattern(realmPattern, "a letter followed by one or more letters, digits, ., - or _")
}

var (
	tokenOwner  = userID("user_id").Required().Doc("The user that owns the token, such as `ops@pve`.")
	tokenValue  = option.String("value").Output().Sensitive().Doc("The whole token, `user@realm!name=secret`, as the provider's `api_token` takes it.")
	tokenSecret = option.String("secret").Output().Sensitive().Doc("The secret alone.")
)

// Token is an API token.
var Token = &object.Resource{
	Name: "user_token", Noun: "Token", Identity: object.Joined("!", "user_id", "name"),
	Store: tokens{object.Endpoint{Path: "/access/users/{user_id}/token", Name: "{name}", Blank: true}},
	Peers: object.Peers{
		Types: []string{"user_token"}, Keep: keepSecret,
		ID: func(old contract.PeerState) string { return old.Text("user_id") + "!" + old.Text("token_name") },
	},
	Doc: "An API token. Proxmox shows its secret once, so it is kept in state, and an imported token has none. " +
		"The ephemeral resource of the same name makes a token that never enters state.",
	Rows: option.Rows{
		tokenOwner,
		tokenName("name").Required().Doc("The token's name."),
		object.On("privilege_separation").Key("privsep").Initial(option.Of(true)).
			Doc("With it the token has only the rights that ACL entries give to both the token and its user. Without, it has all of its user's."),
		expires(), comment(), tokenValue, tokenSecret,
	},
	Review: func(_ context.Context, c *object.Cluster, change contract.Change) contract.Problems {
		return warnOfLockout(change, c.Identity())
	},
}

// keepSecret carries a token's secret over. Proxmox never shows it again, so the old state has the only copy.
func keepSecret(old contract.PeerState, state option.Value) option.Value {
	value := old.Text("value")
	if value == "" {
		return state
	}
	secret := value[strings.LastIndexByte(value, '=')+1:]
	return state.With(option.Of(state.Get(object.ID).Text()+"="+secret), "value").With(option.Of(secret), "secret")
}

type tokens struct{ object.Endpoint }

func (t tokens) Create(ctx context.Context, c *object.Cluster, edit object.Edit) (option.Config, error) {
	var reply object.FlatObject
	err := c.Post(ctx, t.At(edit.Object), edit.Params(), &reply)
	return option.Config{"value": reply["full-tokenid"] + "=" + reply["value"], "secret": reply["value"]}, err
}
