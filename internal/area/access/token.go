package access

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"strings"
	"time"

	"terraform.local/pve/proxmox/internal/engine/object"
	"terraform.local/pve/proxmox/internal/option"
	"terraform.local/pve/proxmox/internal/pve"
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
var Token = &object.Kind{
	Name: "user_token", Noun: "Token", Identity: object.Joined("!", "user_id", "name"), Store: tokens{},
	Doc: "An API token. Proxmox shows its secret once, so it is kept in state, and an imported token has none. " +
		"The ephemeral resource of the same name makes a token that never enters state.",
	Rows: option.Rows{
		tokenOwner,
		tokenName("name").Required().Doc("The token's name."),
		object.On("privilege_separation").Key("privsep").Initial(option.Of(true)).
			Doc("With it the token has only the rights that ACL entries give to both the token and its user. Without, it has all of its user's."),
		expires(), comment(), tokenValue, tokenSecret,
	},
	Review: func(_ context.Context, c *object.Cluster, change object.Change) []object.Finding {
		return warnOfLockout(change, c.Identity())
	},
}

type tokens struct{}

func (tokens) endpoint(token option.Value) object.Endpoint {
	return object.Endpoint{Path: pve.Path("access", "users", token.Get("user_id").Text(), "token"), Name: token.Get("name").Text(), Blank: true}
}

func (t tokens) Read(ctx context.Context, c *object.Cluster, token option.Value) (option.Config, error) {
	return t.endpoint(token).Read(ctx, c, token)
}

func (t tokens) Create(ctx context.Context, c *object.Cluster, edit object.Edit) (option.Config, error) {
	var reply object.Record
	err := c.Post(ctx, t.endpoint(edit.Object).At(edit.Object), edit.Params(), &reply)
	return option.Config{"value": reply["full-tokenid"] + "=" + reply["value"], "secret": reply["value"]}, err
}

func (t tokens) Update(ctx context.Context, c *object.Cluster, edit object.Edit) error {
	return t.endpoint(edit.Object).Update(ctx, c, edit)
}

func (t tokens) Delete(ctx context.Context, c *object.Cluster, edit object.Edit) error {
	return t.endpoint(edit.Object).Delete(ctx, c, edit)
}

const defaultLifetime = time.Hour

// TemporaryToken holds the rows of a token that lasts for one run.
var TemporaryToken = option.Rows{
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

// OpenToken makes a token from the rows of TemporaryToken, and returns them complete.
func OpenToken(ctx context.Context, c *object.Cluster, config option.Value) (option.Value, error) {
	roles := config.Get("roles")
	token := option.ObjectOf(option.Fields{
		"user_id": config.Get("user_id"), "comment": config.Get("comment"), "privilege_separation": option.Of(roles.IsSet()),
		"name":    option.Of(config.Get("name_prefix").Or(option.Of("terraform")).Text() + "-" + strings.ToLower(rand.Text()[:10])),
		"expires": option.Of(time.Now().Add(config.Get("lifetime").Duration(defaultLifetime)).Format(time.RFC3339)),
	})
	token, err := create(ctx, c, Token, token)
	for _, at := range roles.Names() {
		if err == nil {
			_, err = create(ctx, c, ACL, option.ObjectOf(option.Fields{"path": option.Of(at), "role": roles.Get(at), "token_id": token.Get(object.ID)}))
		}
	}
	if err != nil && !token.IsNull() {
		err = errors.Join(err, CloseToken(ctx, c, token.Get(object.ID).Text()))
	}
	for _, name := range []string{object.ID, "value", "secret"} {
		config = config.With(token.Get(name), name)
	}
	return config, err
}

func create(ctx context.Context, c *object.Cluster, kind *object.Kind, config option.Value) (option.Value, error) {
	planned, _ := kind.Plan(option.Null(), config, nil)
	outcome, err := kind.Create(ctx, c, object.Change{Planned: planned, Config: config})
	return outcome.State, err
}

// CloseToken removes a token, and with it its ACL entries.
func CloseToken(ctx context.Context, c *object.Cluster, id string) error {
	lasting, cancel := object.Lasting(ctx)
	defer cancel()
	token, err := Token.Import(id)
	if err == nil {
		err = Token.Delete(lasting, c, token, nil)
	}
	if err != nil {
		return fmt.Errorf("token %s is left until it expires: %w", id, err)
	}
	return nil
}
