package access

import (
	"github.com/google/uuid"

	"terraform.local/pve/proxmox/internal/pvesim/api"
	"terraform.local/pve/proxmox/internal/pvesim/core"
)

func tokenRoutes(rt *core.Router) {
	const path = "/access/users/{userid}/token/{tokenid}"
	allow := core.Either(self, managesUser("User.Modify"))
	name := userParam.With(api.Schema{"tokenid": api.String().Pattern(namePattern)})
	create := name.With(api.Schema{"comment": api.String(), "expire": api.Int().Min(0), "privsep": api.Bool()})
	update := create
	if rt.Version >= core.PVE9 {
		update = create.With(api.Schema{"delete": api.String().List(api.ConfigID), "regenerate": api.Bool()})
	}
	rt.Get("/access/users/{userid}/token", allow, userParam, func(r *core.Request) (any, error) {
		user, err := findUser(r.Cluster, r.Params["userid"])
		if err != nil {
			return nil, err
		}
		return tokenRows(user), nil
	})
	rt.Post(path, allow, create, createToken)
	rt.Get(path, allow, name, withToken(func(_ *core.Request, token *core.Token) (any, error) { return describeToken(token), nil }))
	rt.Put(path, allow, update, withToken(updateToken))
	rt.Delete(path, allow, name, withToken(func(r *core.Request, _ *core.Token) (any, error) {
		return Edit("deleting token failed", deleteToken)(r)
	}))
}

func findToken(c *core.Cluster, owner, name string) (*core.Token, error) {
	user, err := findUser(c, owner)
	if err != nil {
		return nil, err
	}
	if user.Tokens[name] == nil {
		return nil, api.Failf("no such token '%s' for user '%s'", name, owner)
	}
	return user.Tokens[name], nil
}

func withToken(handle func(*core.Request, *core.Token) (any, error)) core.Handler {
	return func(r *core.Request) (any, error) {
		token, err := findToken(r.Cluster, r.Params["userid"], r.Params["tokenid"])
		if err != nil {
			return nil, err
		}
		return handle(r, token)
	}
}

func fullTokenID(r *core.Request) string { return r.Params["userid"] + "!" + r.Params["tokenid"] }

func describeToken(token *core.Token) api.Object {
	return WithComment(api.Object{"expire": token.Expire, "privsep": api.Flag(token.Separated)}, token.Comment)
}

func tokenRows(user *core.User) []api.Object {
	rows := []api.Object{}
	for _, name := range sortedKeys(user.Tokens) {
		row := describeToken(user.Tokens[name])
		row["tokenid"] = name
		rows = append(rows, row)
	}
	return rows
}

// applyToken changes a token and describes it. PVE echoes what was sent as text.
func applyToken(r *core.Request, token *core.Token) api.Object {
	token.Separated = r.Params.BoolOr("privsep", token.Separated)
	token.Expire = int64(r.Params.IntOr("expire", int(token.Expire)))
	token.Comment = Stored(r.Params.Or("comment", token.Comment))
	info := describeToken(token)
	for _, name := range []string{"expire", "privsep", "comment"} {
		if r.Params[name] != "" {
			info[name] = r.Params[name]
		}
	}
	return info
}

func createToken(r *core.Request) (any, error) {
	user, err := findUser(r.Cluster, r.Params["userid"])
	if err != nil {
		return nil, err
	}
	if user.Tokens[r.Params["tokenid"]] != nil {
		return nil, api.BadParamf("tokenid", "Token already exists.")
	}
	token := &core.Token{Secret: uuid.NewString(), Separated: true}
	info := applyToken(r, token)
	if !r.Params.Has("expire") {
		delete(info, "expire")
	}
	_, err = Edit("generating token failed", func(r *core.Request) error {
		user.Tokens[r.Params["tokenid"]] = token
		return nil
	})(r)
	return api.Object{"full-tokenid": fullTokenID(r), "info": info, "value": token.Secret}, err
}

func updateToken(r *core.Request, token *core.Token) (any, error) {
	var info api.Object
	_, err := Edit("updating token info failed", func(r *core.Request) error {
		for _, name := range r.Params.List("delete") {
			if name != "comment" {
				return api.BadParamf("delete", "unknown option '%s'", name)
			}
			r.Params[name] = ""
		}
		info = applyToken(r, token)
		if r.Params.Bool("regenerate") {
			token.Secret = uuid.NewString()
			info["value"], info["full-tokenid"] = token.Secret, fullTokenID(r)
		}
		return nil
	})(r)
	return info, err
}

func deleteToken(r *core.Request) error {
	if user := r.Access.Users[r.Params["userid"]]; user != nil {
		delete(user.Tokens, r.Params["tokenid"])
	}
	r.Access.RemoveACL(func(e core.ACLEntry) bool { return e.Subject == fullTokenID(r) })
	return nil
}
