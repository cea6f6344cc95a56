package store

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
)

// An Opener opens the store that url names. It gets the whole URL.
type Opener func(ctx context.Context, url string) (Store, error)

// ErrBadURL means that a store's URL is wrong as it is written, so that trying
// again cannot help.
var ErrBadURL = errors.New("bad store URL")

var openers sync.Map // scheme to Opener

// Register makes [Open] use open for URLs that are scheme, or start with
// scheme and a colon. A store's package calls it when it is imported.
func Register(scheme string, open Opener) {
	openers.Store(scheme, open)
}

// Open opens "memory", "sqlite:PATH", "postgres://..." or a URL of any other
// registered scheme.
func Open(ctx context.Context, url string) (Store, error) {
	scheme, _, _ := strings.Cut(url, ":")
	registered, _ := openers.Load(scheme)
	if open, ok := registered.(Opener); ok {
		return open(ctx, url)
	}
	if scheme == "postgresql" {
		scheme = "postgres"
	}
	switch scheme {
	case "memory", "sqlite", "postgres":
		return nil, fmt.Errorf(`store: this program does not link the %s store: add import _ "github.com/parley-a2a/parley/store/%[1]s"`, scheme)
	}
	// The setting is not repeated, as it may hold a password.
	return nil, fmt.Errorf("%w: it must be memory, sqlite:PATH or postgres://HOST/DATABASE", ErrBadURL)
}
