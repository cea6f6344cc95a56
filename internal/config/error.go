package config

// An InvalidError is a fault in how a server was set up, as against one of the
// machine, such as a port in use or a database that is down.
type InvalidError struct{ Err error }

func (e InvalidError) Error() string { return e.Err.Error() }
func (e InvalidError) Unwrap() error { return e.Err }
