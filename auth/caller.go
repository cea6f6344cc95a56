package auth

import (
	"net/url"
	"slices"
)

// A Caller is who made a request. The zero value is an anonymous caller.
// Requests with the same credentials may share its slice and map, so they are
// read-only.
type Caller struct {
	// Name identifies the caller among those of its scheme and issuer.
	Name string
	// Scheme is the name of the [Scheme] that accepted the credentials. The
	// server sets it.
	Scheme string
	// Issuer is who vouches for the name, if the scheme has several.
	Issuer string
	// Scopes are what the caller's credentials allow.
	Scopes []string
	// Claims holds whatever else the credentials said, as JSON values.
	Claims map[string]any
}

// ID is what tasks belong to. It differs between callers of different schemes
// or issuers that have the same name, and is empty for an anonymous caller.
func (c Caller) ID() string {
	if c.Name == "" {
		return ""
	}
	return url.PathEscape(c.Scheme) + "/" + url.PathEscape(c.Issuer) + "/" + url.PathEscape(c.Name)
}

// HasScopes reports whether the caller has all of the scopes.
func (c Caller) HasScopes(scopes ...string) bool {
	return !slices.ContainsFunc(scopes, func(scope string) bool { return !slices.Contains(c.Scopes, scope) })
}
