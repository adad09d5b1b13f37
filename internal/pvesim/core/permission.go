package core

import (
	"regexp"
	"strings"

	"terraform.local/pve/proxmox/internal/pvesim/api"
)

// Permission is the check that a route declares. It runs before validation.
type Permission func(r *Request) error

// Anyone admits every caller that is logged in.
func Anyone(*Request) error { return nil }

// Need demands all the privileges on a path such as "/vms/{vmid}".
func Need(template string, privileges ...string) Permission {
	return func(r *Request) error { return r.Check(r.expand(template), privileges...) }
}

// NeedAny demands one of the privileges.
func NeedAny(template string, privileges ...string) Permission {
	return func(r *Request) error { return r.CheckAny(r.expand(template), privileges...) }
}

// Given refuses unless the parameter was sent, and then applies check.
func Given(param string, check Permission) Permission {
	return func(r *Request) error {
		if !r.Params.Has(param) {
			return api.Forbidden("")
		}
		return check(r)
	}
}

// All demands every check.
func All(checks ...Permission) Permission {
	return func(r *Request) error {
		for _, check := range checks {
			if err := check(r); err != nil {
				return err
			}
		}
		return nil
	}
}

// Either demands one of the checks. Its refusal names none of them.
func Either(checks ...Permission) Permission {
	return func(r *Request) error {
		for _, check := range checks {
			if check(r) == nil {
				return nil
			}
		}
		return api.Forbidden("")
	}
}

func (r *Request) expand(template string) string {
	parts := strings.Split(template, "/")
	for i, part := range parts {
		if name, _ := placeholder(part); name != "" {
			parts[i] = r.Params[name]
		}
	}
	return ACLPath(strings.Join(parts, "/"))
}

var aclPathChars = regexp.MustCompile(`^[A-Za-z0-9._/-]+$`)

// ACLPath normalises a path of the ACL tree. It returns "" for an invalid one,
// on which nobody but root has rights.
func ACLPath(path string) string {
	if !aclPathChars.MatchString(path) {
		return ""
	}
	return "/" + strings.Join(pathParts(path), "/")
}
