// Package typed serves and calls skills whose input and output are protobuf
// messages, and gives A2A extensions typed metadata.
//
// From a proto service, protoc-gen-parley generates an interface to implement, a
// function that turns the implementation into [Skill] values for an [Agent], and
// a client. On the wire a call is plain A2A: a message that names the skill in its
// metadata, with the input's ProtoJSON in a data part.
package typed

import (
	"context"
	"errors"
	"fmt"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/parley-a2a/parley"
	"github.com/parley-a2a/parley/a2a"
	"github.com/parley-a2a/parley/auth"
	a2av1 "github.com/parley-a2a/parley/gen/a2a/v1"
	"github.com/parley-a2a/parley/internal/protovalue"
)

// IsAtLeastVersion1 is named by generated code, so that a runtime that is too old
// for it fails to compile.
const IsAtLeastVersion1 = true

const mediaType = "application/json"

// A Spec is what a card says of a typed skill.
type Spec struct {
	ID, Name, Description  string
	Tags, Examples, Scopes []string
	// InputSchema and OutputSchema are JSON Schemas, in JSON.
	InputSchema, OutputSchema string
}

// A Skill is an RPC together with its implementation. Generated code makes it,
// with [Unary] or [Streaming].
type Skill struct {
	Spec

	streaming bool
	input     protoreflect.MessageType
	run       func(ctx context.Context, t *parley.Turn, input proto.Message) error
}

// Unary returns a skill whose output is one artifact. A handler that has ended the
// turn itself, with a question for instance, returns a nil output. From any other,
// nil is the empty message, as in gRPC.
func Unary[In, Out proto.Message](spec Spec, handle func(context.Context, *parley.Turn, In) (Out, error)) Skill {
	run := func(ctx context.Context, t *parley.Turn, input proto.Message) error {
		in, _ := input.(In)
		out, err := handle(ctx, t, in)
		if err != nil {
			return err
		}
		err = write(t, spec.ID, a2a.NewID(), out, &a2a.Chunk{LastChunk: true})
		if !out.ProtoReflect().IsValid() {
			return nil // The turn has ended, or the type has no empty form.
		}
		return err
	}
	return Skill{Spec: spec, input: typeOf[In](), run: run}
}

// Streaming returns a skill whose outputs are the chunks of one artifact. The
// handler must not call send concurrently. It may reuse a message once it is sent.
func Streaming[In, Out proto.Message](spec Spec, handle func(ctx context.Context, t *parley.Turn, in In, send func(Out) error) error) Skill {
	run := func(ctx context.Context, t *parley.Turn, input proto.Message) error {
		in, _ := input.(In)
		artifactID, started := a2a.NewID(), false
		err := handle(ctx, t, in, func(out Out) error {
			err := write(t, spec.ID, artifactID, out, &a2a.Chunk{Append: started})
			started = started || err == nil
			return err
		})
		if err != nil || !started {
			return err
		}
		// Only now is it known which output was the last, and a chunk must have a part.
		end := &a2a.Artifact{ArtifactId: artifactID, Name: spec.ID, Parts: []*a2a.Part{a2a.Text("")}}
		if err := t.WriteChunk(&a2a.Chunk{Artifact: end, Append: true, LastChunk: true}); !errors.Is(err, parley.ErrTurnOver) {
			return err
		}
		return nil
	}
	return Skill{Spec: spec, streaming: true, input: typeOf[In](), run: run}
}

// write sends an output as chunk. The artifact has the skill's id as its name,
// which tells it from any others that the handler writes.
func write(t *parley.Turn, skillID, artifactID string, out proto.Message, chunk *a2a.Chunk) error {
	part, err := dataPart(out)
	if err != nil {
		return fmt.Errorf("output of the skill %q: %w", skillID, err)
	}
	chunk.Artifact = &a2a.Artifact{ArtifactId: artifactID, Name: skillID, Parts: []*a2a.Part{part}}
	return t.WriteChunk(chunk)
}

func dataPart(m proto.Message) (*a2a.Part, error) {
	data, err := protovalue.Encode(m)
	return &a2a.Part{Content: &a2av1.Part_Data{Data: data}, MediaType: mediaType}, err
}

func typeOf[M proto.Message]() protoreflect.MessageType {
	var m M
	return m.ProtoReflect().Type()
}

func (s *Skill) card() *parley.Skill {
	skill := &parley.Skill{
		Id: s.ID, Name: s.Name, Description: s.Description, Tags: s.Tags, Examples: s.Examples,
		InputModes: []string{mediaType}, OutputModes: []string{mediaType},
	}
	if len(s.Scopes) > 0 {
		skill.SecurityRequirements = auth.Require("", s.Scopes...)
	}
	return skill
}
