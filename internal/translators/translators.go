// Package translators translates between the two dialects of A2A v0.3 and v1.0.
//
// For each v0.3 message X there are methods XToV1 and XFromV1, generated from
// the options in the protos. The other files hold the rules that no option can
// state. A translation never changes its input, but shares with it whatever
// both versions have alike, so both are read-only afterwards. An error is an
// [a2a.ErrInvalidParams] that names the v0.3 field.
package translators

import (
	"github.com/parley-a2a/parley/a2a"
	a2av03 "github.com/parley-a2a/parley/gen/a2a/v03"
	a2av03rpc "github.com/parley-a2a/parley/gen/a2a/v03rpc"
	a2av1 "github.com/parley-a2a/parley/gen/a2a/v1"
)

// Proto translates the v0.3 proto, as used on gRPC and REST.
type Proto struct {
	common

	// Base64Files says that file_with_bytes holds base64 text. See [ProtoFor].
	Base64Files bool
}

// RPC translates the v0.3 JSON-RPC dialect.
type RPC struct{ common }

// common has the rules that are the same in both dialects.
type common struct{}

// Event translates an event of a stream. If final, the stream ends with it.
func (t Proto) Event(in *a2av1.StreamResponse, final bool) *a2av03.StreamResponse {
	out := t.StreamResponseFromV1(in)
	if update := out.GetStatusUpdate(); update != nil {
		update.Final = final
	}
	return out
}

// Event translates an event of a stream. If final, the stream ends with it.
func (t RPC) Event(in *a2av1.StreamResponse, final bool) *a2av03rpc.StreamResponse {
	out := t.StreamResponseFromV1(in)
	if update := out.GetStatusUpdate(); update != nil {
		update.Final = final
	}
	return out
}

func invalid(field string, err error) error {
	return a2a.Errorf(a2a.ErrInvalidParams, "%s: %v", field, err)
}

func listToV1[A, B any](in []A, translate func(A) (B, error)) (out []B, err error) {
	out = make([]B, len(in))
	for i, item := range in {
		if out[i], err = translate(item); err != nil {
			return nil, err
		}
	}
	return out, nil
}

func listFromV1[A, B any](in []A, translate func(A) B) []B {
	if len(in) == 0 {
		return nil
	}
	out := make([]B, len(in))
	for i, item := range in {
		out[i] = translate(item)
	}
	return out
}

func mapToV1[A, B any](in map[string]A, translate func(A) (B, error)) (out map[string]B, err error) {
	out = make(map[string]B, len(in))
	for key, item := range in {
		if out[key], err = translate(item); err != nil {
			return nil, err
		}
	}
	return out, nil
}

func mapFromV1[A, B any](in map[string]A, translate func(A) B) map[string]B {
	out := make(map[string]B, len(in))
	for key, item := range in {
		out[key] = translate(item)
	}
	return out
}
