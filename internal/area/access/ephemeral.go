package access

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"strings"
	"time"

	"terraform.local/pve/proxmox/internal/contract"
	"terraform.local/pve/proxmox/internal/engine/object"
	"terraform.local/pve/proxmox/internal/option"
	"terraform.local/pve/proxmox/internal/pve"
)

const defaultLifetime = time.Hour

// EphemeralToken is a token that lasts for one run.
var EphemeralToken = &contract.Ephemeral{
	Schema: contract.Schema{
		Name: Token.Name, Rows: ephemeralRows,
		Doc: "An API token that lasts for one plan or apply and never enters plan or state. Each of them makes its own, and removes it at the end.",
	},
	Make: makeToken, Remove: removeToken,
}

var ephemeralRows = option.Rows{
	tokenOwner,
	tokenName("name_prefix").Input().Doc("What the token's name starts with, `terraform` by default. The rest is random."),
	comment().Input(),
	option.Duration("lifetime").Input().Doc("When the token expires, should the run be killed before it can remove it. The default is `1h`.").
		Check(func(v option.Value) error {
			if v.Duration(0) < time.Minute {
				return errors.New("must be at least a minute")
			}
			return nil
		}),
	option.Map("roles", plainName("")).Input().Doc("A role for each ACL path. With it the token has only these rights; without, all of its user's."),
	option.String(object.ID).Output().Doc("The token's id, `user@realm!name`."),
	tokenValue, tokenSecret,
}

func makeToken(ctx context.Context, run *contract.Run, config option.Value) (option.Value, error) {
	c, roles := object.ClusterOf(run), config.Get("roles")
	token := option.ObjectOf(option.Fields{
		"user_id": config.Get("user_id"), "comment": config.Get("comment"), "privilege_separation": option.Of(roles.IsSet()),
		"name":    option.Of(config.Get("name_prefix").Or(option.Of("terraform")).Text() + "-" + strings.ToLower(rand.Text()[:10])),
		"expires": option.Of(time.Now().Add(config.Get("lifetime").Duration(defaultLifetime)).Format(time.RFC3339)),
	})
	token, err := Token.Make(ctx, c, token)
	for _, at := range roles.Names() {
		if err == nil {
			_, err = ACL.Make(ctx, c, option.ObjectOf(option.Fields{"path": option.Of(at), "role": roles.Get(at), "token_id": token.Get(object.ID)}))
		}
	}
	if err != nil && !token.IsNull() {
		err = errors.Join(err, removeToken(ctx, run, token.Get(object.ID).Text()))
	}
	for _, name := range []string{object.ID, "value", "secret"} {
		config = config.With(token.Get(name), name)
	}
	return config, contract.Failed("Cannot make a token for "+config.Get("user_id").Text(), err)
}

// removeToken removes a token, and with it its ACL entries.
func removeToken(ctx context.Context, run *contract.Run, id string) error {
	cleanup, cancel := pve.CleanupContext(ctx)
	defer cancel()
	if err := Token.Remove(cleanup, object.ClusterOf(run), id); err != nil {
		return fmt.Errorf("token %s is left until it expires: %w", id, err)
	}
	return nil
}
