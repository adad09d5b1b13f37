package core

import (
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"

	"terraform.local/pve/proxmox/internal/pvesim/api"
)

// Area is one part of the API.
type Area struct {
	// Routes declares its calls. It runs once for each version, not for each cluster.
	Routes func(r *Router)
	// Setup, if set, adds its fixture and hooks to a new cluster. Keep it cheap.
	Setup func(c *Cluster)
}

// Handler answers a call with the reply's data.
type Handler func(r *Request) (any, error)

// Route declares one call.
type Route struct {
	Method string
	// Path is below /api2/json, as "/nodes/{node}/qemu/{vmid}". A last part
	// "{name...}" takes the rest. A call below /nodes/{node} runs on that node.
	Path string
	// Allow is the declared permission. Nil means root only.
	Allow Permission
	// Params declares the parameters. Those in Path are added if missing.
	Params api.Schema
	// ParamsFor, if set, replaces Params for calls whose schema depends on their type.
	ParamsFor func(c *Cluster, input api.Input) api.Schema
	// NoTokens closes the call to API tokens.
	NoTokens bool
	Handle   Handler
}

// Request is a call that has passed authentication.
type Request struct {
	*Worker
	Method string
	// Path is the unescaped path below /api2/json.
	Path string
	// Params includes the path's parameters. A Permission sees them unvalidated.
	Params api.Params
	// Nulls names the parameters that were sent as JSON null.
	Nulls []string
	// Entry is the node that received the request, whichever node runs it.
	Entry string
	// Upload is the file of a multipart request.
	Upload *File
	// Extra is added to the reply beside "data", as "total" and "changes" are.
	Extra api.Object
}

// VMID returns the parameter vmid.
func (r *Request) VMID() int { return r.Params.Int("vmid") }

// Router finds the route for a request.
type Router struct {
	// Version is the release whose calls are being declared.
	Version Version
	root    branch
}

type branch struct {
	children map[string]*branch
	routes   map[string]*Route
}

const anyPart, restParts = "{}", "{...}"

func pathParts(path string) []string {
	return strings.FieldsFunc(path, func(r rune) bool { return r == '/' })
}

// placeholder returns the parameter that a part of a route's path stands for.
func placeholder(part string) (name string, rest bool) {
	if !strings.HasPrefix(part, "{") {
		return "", false
	}
	return strings.CutSuffix(strings.Trim(part, "{}"), "...")
}

// Add declares calls.
func (rt *Router) Add(routes ...Route) {
	for _, route := range routes {
		at := &rt.root
		for _, part := range pathParts(route.Path) {
			if name, rest := placeholder(part); rest {
				part = restParts
			} else if name != "" {
				part = anyPart
			}
			if at.children == nil {
				at.children = map[string]*branch{}
			}
			if at.children[part] == nil {
				at.children[part] = &branch{routes: map[string]*Route{}}
			}
			at = at.children[part]
		}
		if at.routes[route.Method] != nil {
			panic("pvesim: " + route.Method + " " + route.Path + " is declared twice")
		}
		route.Params = route.withPathParams(route.Params)
		at.routes[route.Method] = &route
	}
}

// Get declares a GET call.
func (rt *Router) Get(path string, allow Permission, params api.Schema, handle Handler) {
	rt.Add(Route{Method: http.MethodGet, Path: path, Allow: allow, Params: params, Handle: handle})
}

// Post declares a POST call.
func (rt *Router) Post(path string, allow Permission, params api.Schema, handle Handler) {
	rt.Add(Route{Method: http.MethodPost, Path: path, Allow: allow, Params: params, Handle: handle})
}

// Put declares a PUT call.
func (rt *Router) Put(path string, allow Permission, params api.Schema, handle Handler) {
	rt.Add(Route{Method: http.MethodPut, Path: path, Allow: allow, Params: params, Handle: handle})
}

// Delete declares a DELETE call.
func (rt *Router) Delete(path string, allow Permission, params api.Schema, handle Handler) {
	rt.Add(Route{Method: http.MethodDelete, Path: path, Allow: allow, Params: params, Handle: handle})
}

func (route *Route) withPathParams(declared api.Schema) api.Schema {
	implied := api.Schema{}
	for _, part := range pathParts(route.Path) {
		switch name, _ := placeholder(part); name {
		case "":
		case "node":
			implied[name] = api.Node()
		case "vmid":
			implied[name] = api.VMID()
		case "storage":
			implied[name] = api.Storage()
		default:
			implied[name] = api.String()
		}
	}
	return implied.With(declared)
}

func (rt *Router) find(method, path string) (*Route, api.Params) {
	parts, at := pathParts(path), &rt.root
	for _, part := range parts {
		next := at.children[part]
		if next == nil {
			next = at.children[anyPart]
		}
		if next == nil {
			at = at.children[restParts]
			break
		}
		at = next
	}
	if at == nil || at.routes[method] == nil {
		return nil, nil
	}
	route, params := at.routes[method], api.Params{}
	for i, part := range pathParts(route.Path) {
		if name, rest := placeholder(part); rest {
			params[name] = strings.Join(parts[i:], "/")
		} else if name != "" {
			params[name] = parts[i]
		}
	}
	return route, params
}

// Parameters returns the names of a call's parameters, but for those in its path. It reports false if there is no such call.
func (rt *Router) Parameters(c *Cluster, method, path string, input api.Input) ([]string, bool) {
	route, inPath := rt.find(method, path)
	if route == nil {
		return nil, false
	}
	schema := route.Params
	if route.ParamsFor != nil {
		schema = route.ParamsFor(c, input)
	}
	return slices.DeleteFunc(slices.Sorted(maps.Keys(schema)), inPath.Has), true
}

// The statuses with which a node reports that it cannot connect to another, and that such a connection broke.
const (
	StatusNoRoute   = 595
	StatusBrokenHop = 596
)

// Serve checks a request in PVE's order (route, permission, proxy, schema) and
// handles it. The caller holds the mutex.
func (rt *Router) Serve(r *Request, input api.Input) (any, error) {
	route, pathParams := rt.find(r.Method, r.Path)
	if route == nil {
		return nil, &api.Error{Status: http.StatusNotImplemented, Message: fmt.Sprintf("Method '%s %s' not implemented", r.Method, r.Path)}
	}
	if err := r.bind(pathParams, input); err != nil {
		return nil, err
	}
	whole := r.Cluster
	if r.Method == http.MethodGet {
		r.Cluster = whole.seenFrom(r.Node)
	}
	if err := route.authorize(r); err != nil {
		return nil, err
	}
	if strings.HasPrefix(route.Path, "/nodes/{node}/") {
		if err := r.proxyTo(pathParams["node"]); err != nil {
			return nil, err
		}
		if r.Method == http.MethodGet {
			r.Cluster = whole.seenFrom(r.Node)
		}
	}
	schema := route.Params
	if route.ParamsFor != nil {
		schema = route.withPathParams(route.ParamsFor(r.Cluster, input))
	}
	params, err := schema.Validate(input)
	if err != nil {
		return nil, err
	}
	r.Params, r.Extra = params, api.Object{}
	return route.Handle(r)
}

// bind merges the path's parameters into input and exposes the plain ones.
func (r *Request) bind(pathParams api.Params, input api.Input) error {
	for _, name := range slices.Sorted(maps.Keys(pathParams)) {
		if sent, ok := input[name]; ok && sent != any(pathParams[name]) {
			return api.BadParamf(name, "duplicate parameter (already defined in URI) with conflicting values!")
		}
		input[name] = pathParams[name]
	}
	r.Params = make(api.Params, len(input))
	for name, value := range input {
		if text, ok := value.(string); ok {
			r.Params[name] = text
		} else if value == nil {
			r.Nulls = append(r.Nulls, name)
		}
	}
	return nil
}

func (route *Route) authorize(r *Request) error {
	switch {
	case route.NoTokens && strings.Contains(r.User, "!"):
		return api.Forbidden("URI '" + r.Path + "' not available with API token, need proper ticket.\n")
	case r.IsRoot():
		return nil
	case route.Allow == nil:
		return api.Forbidden("user != root@pam")
	}
	return route.Allow(r)
}

func (r *Request) proxyTo(name string) error {
	if name == "localhost" {
		return nil
	}
	node := r.FindNode(name)
	if node == nil {
		return api.Failf("hostname lookup '%s' failed - failed to get address info for: %s: Temporary failure in name resolution", name, name)
	}
	if err := r.CheckRoute(node); err != nil {
		return err
	}
	r.Node = name
	return nil
}
