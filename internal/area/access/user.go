package access

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"terraform.local/pve/proxmox/internal/contract"
	"terraform.local/pve/proxmox/internal/engine/object"
	"terraform.local/pve/proxmox/internal/option"
	"terraform.local/pve/proxmox/internal/pve"
)

const (
	realmPattern = `[A-Za-z][A-Za-z0-9._-]+`
	userPattern  = `[^\s:/,;]+@` + realmPattern
	never        = "never"
)

func userID(name string) *option.Option {
	return option.String(name).Pattern(userPattern, `a name with its realm, such as "ops@pve"`).Check(object.AtMost(64))
}

func plainName(name string) *option.Option {
	return option.String(name).Pattern(`[A-Za-z0-9._-]+`, "made of letters, digits, ., - and _")
}

func comment() *option.Option { return object.Remark("comment").Doc("A note.") }

// expires declares a moment that PVE keeps in Unix time, where 0 is never.
func expires() *option.Option {
	return option.String("expires").Key("expire").Default(option.Of(never)).Initial(option.Of(never)).
		Doc("When it stops working: a date such as `2030-01-31` (midnight UTC), an RFC 3339 time, or `never`.").
		Check(func(v option.Value) error {
			_, err := unixTime(v.Text())
			return err
		}).
		Coded(func(v option.Value) string {
			seconds, _ := unixTime(v.Text())
			return strconv.FormatInt(seconds, 10)
		}, func(text string) option.Value {
			if seconds := option.Of(text).Int(); seconds > 0 {
				return option.Of(time.Unix(int64(seconds), 0).UTC().Format(time.RFC3339))
			}
			return option.Of(never)
		})
}

func unixTime(text string) (int64, error) {
	if text == "" || strings.EqualFold(text, never) {
		return 0, nil
	}
	for _, layout := range []string{time.RFC3339, time.DateOnly} {
		if t, err := time.Parse(layout, strings.ToUpper(text)); err == nil && t.Unix() >= 0 {
			return t.Unix(), nil
		}
	}
	return 0, fmt.Errorf(`must be a date such as "2030-01-31", a time such as "2030-01-31T12:00:00Z", or "never", not %q`, text)
}

var userSettings = option.Rows{
	userID("user_id").Key("userid").Required().Doc("The name with its realm, such as `ops@pve`."),
	object.On("enabled").Key("enable").Initial(option.Of(true)).Doc("Whether the user and its tokens can log in."),
	expires(),
	option.Set("groups", plainName("")).Doc("The groups that the user is in."),
	object.Line("first_name").Key("firstname").Check(object.AtMost(1024)).Doc("The first name."),
	object.Line("last_name").Key("lastname").Check(object.AtMost(1024)).Doc("The last name."),
	option.String("email").Pattern(`[\w+~.-]+@[a-zA-Z0-9.-]+`, `an address such as "ops@example.com"`).Doc("The email address."),
	comment().Check(object.AtMost(2048)),
}

// User is a login.
var User = &object.Resource{
	Name: "user", Noun: "User", Identity: object.Named("user_id"),
	Peers: object.PeersByID([]string{"user"}, "user_id", "id"),
	Doc:   "A user. Destroying it also removes its tokens and ACL entries.",
	Rows: append(object.Secret("password", "password",
		"The password. Proxmox lets a token set it only on a new user; changing it takes a provider that logs in with `username` and `password`.",
		func(v option.Value) error {
			if n := len([]rune(v.Text())); n < 8 || n > 64 {
				return errors.New("must have 8 to 64 characters")
			}
			return nil
		}), userSettings...),
	Store: users{object.Endpoint{Path: "/access/users", Param: "userid", Blank: true}},
	Review: func(_ context.Context, c *object.Cluster, change contract.Change) contract.Problems {
		if object.SendsSecret(change, "password") && !change.Alters("user_id") && strings.Contains(c.Identity(), "!") {
			return object.Refuse("a token cannot change a password",
				"Proxmox changes passwords only for a login with a password. Set the provider's username and password, or undo this change and run `pveum passwd %s` on a node.",
				change.Prior.Get("user_id").Text())
		}
		owner, _, _ := strings.Cut(c.Identity(), "!")
		return warnOfLockout(change, owner)
	},
}

// warnOfLockout warns before the provider removes its own login.
func warnOfLockout(change contract.Change, own string) contract.Problems {
	if change.Prior.Get(object.ID).Text() != own || !change.Planned.IsNull() && !change.Alters(object.ID) {
		return nil
	}
	return contract.Problems{{Summary: "the provider logs in with it", Detail: "Every request after its removal will be refused, also those of this run."}}
}

type users struct{ object.Endpoint }

func (u users) Update(ctx context.Context, c *object.Cluster, edit object.Edit) error {
	if err := u.Endpoint.Update(ctx, c, edit.Except("password")); err != nil || edit.Want["password"] == "" {
		return err
	}
	params := pve.Params{}.Set("userid", edit.Object.Get(object.ID).Text()).Set("password", edit.Want["password"])
	if !c.IsRoot() {
		params.SetNonEmpty("confirmation-password", c.Password)
	}
	return c.Put(ctx, "/access/password", params, nil)
}

// Group is a set of users.
var Group = &object.Resource{
	Name: "group", Noun: "Group", Identity: object.Named("name"),
	Peers: object.PeersByID([]string{"group"}, "group_id", "id"),
	Doc:   "A group of users. Each user names its own groups.",
	Rows:  option.Rows{plainName("name").Key("groupid").Required().Doc("The group's name."), comment()},
	Store: object.Endpoint{Path: "/access/groups", Param: "groupid", Blank: true},
}

// Users lists the users.
var Users = &object.Listing{
	Name: "users", Attribute: "users", Doc: "The users that the provider's login may see.", Rows: userSettings,
	Path: "/access/users", Params: pve.Params{}.SetBool("full", true),
}

// Groups lists the groups.
var Groups = &object.Listing{
	Name: "groups", Attribute: "groups", Doc: "The groups that the provider's login may see.",
	Rows: append(Group.Rows, option.Set("members", option.String("")).Key("users").Doc("The ids of the users in it.")),
	Path: "/access/groups",
}
