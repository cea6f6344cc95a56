package auth

// A Caller is who made a request. The zero value is an anonymous caller.
type Caller struct {
	// Name identifies the caller. Tasks belong to it.
	Name string
	// Scopes are what the caller's credentials allow.
	Scopes []string
	// Claims holds whatever else the credentials said.
	Claims map[string]any
}
