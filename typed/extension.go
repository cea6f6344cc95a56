package typed

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/structpb"

	"github.com/parley-a2a/parley"
	"github.com/parley-a2a/parley/a2a"
	"github.com/parley-a2a/parley/client"
	a2av1 "github.com/parley-a2a/parley/gen/a2a/v1"
	"github.com/parley-a2a/parley/internal/protovalue"
)

// An Extension is an A2A extension whose metadata is a Data, kept under its URI,
// and whose params in the card are a Params. It is generated from a message with
// the option (parley.extension). Members that either message lacks are ignored.
type Extension[Data, Params proto.Message] struct {
	URI, Description string
	Required         bool
}

// Annotated is anything that has metadata: a message, part, artifact, task, event
// or request.
type Annotated interface{ GetMetadata() *structpb.Struct }

// Serve declares the extension in an agent's card, with params unless they are
// nil. The agent then refuses a message that activates it with invalid metadata.
func (e Extension[Data, Params]) Serve(params Params) parley.AgentOption {
	declared := &parley.Extension{URI: e.URI, Description: e.Description, Required: e.Required}
	var failure error
	if params.ProtoReflect().IsValid() {
		var encoded *structpb.Value
		encoded, failure = protovalue.Encode(params)
		declared.Params = encoded.GetStructValue().AsMap()
	}
	declared.Start = func(context.Context, parley.Remember) error {
		if failure != nil {
			return fmt.Errorf("params: %w", failure)
		}
		return compileRules(typeOf[Data]())
	}
	declared.Admit = func(_ context.Context, req *parley.Request) ([]byte, error) {
		if !slices.Contains(req.Extensions, e.URI) {
			return nil, nil
		}
		_, err := e.Get(e.holder(req.SendMessageRequest))
		return nil, invalid("metadata for the extension "+e.URI, err)
	}
	return parley.WithExtension(declared)
}

// holder returns the message if it has the extension's metadata, or else the request.
func (e Extension[Data, Params]) holder(req *a2av1.SendMessageRequest) Annotated {
	if req.GetMessage().GetMetadata().GetFields()[e.URI] != nil {
		return req.GetMessage()
	}
	return req
}

// Of returns the metadata that came with a turn's message, or else with its
// request, and whether the caller activated the extension. The metadata is nil if
// there is none, or the extension is not active.
func (e Extension[Data, Params]) Of(t *parley.Turn) (data Data, active bool) {
	if active = slices.Contains(t.Extensions(), e.URI); active {
		data, _ = e.Get(e.holder(t.Request())) // It was checked when the message was admitted.
	}
	return data, active
}

// Get returns the extension's metadata, validated, or nil if holder has none.
func (e Extension[Data, Params]) Get(holder Annotated) (Data, error) {
	return checked[Data](holder.GetMetadata().GetFields()[e.URI])
}

// Set returns a copy of metadata, which may be nil, that holds data too.
func (e Extension[Data, Params]) Set(metadata *structpb.Struct, data Data) (*structpb.Struct, error) {
	encoded, err := protovalue.Encode(data)
	if err != nil {
		return metadata, fmt.Errorf("metadata for the extension %s: %w", e.URI, err)
	}
	fields := map[string]*structpb.Value{}
	maps.Copy(fields, metadata.GetFields())
	fields[e.URI] = encoded
	return &structpb.Struct{Fields: fields}, nil
}

// Attach puts data in a message and lists the extension there, so that Parley's
// client activates it when it sends the message.
func (e Extension[Data, Params]) Attach(m *a2a.Message, data Data) (err error) {
	if !slices.Contains(m.Extensions, e.URI) {
		m.Extensions = append(m.Extensions, e.URI)
	}
	m.Metadata, err = e.Set(m.Metadata, data)
	return err
}

// With is [Extension.Attach] for the call of a typed skill.
func (e Extension[Data, Params]) With(data Data) CallOption {
	return func(r *request) error { return e.Attach(r.Message, data) }
}

// Activate asks for the extension in a call's header, without any metadata.
func (e Extension[Data, Params]) Activate() client.CallOption { return client.Extensions(e.URI) }

// Params returns the extension's params in a card, validated, or nil if the card
// does not declare the extension. They are empty if it declares it without any.
func (e Extension[Data, Params]) Params(card *parley.Card) (none Params, _ error) {
	for _, declared := range card.GetCapabilities().GetExtensions() {
		if declared.GetUri() != e.URI {
			continue
		}
		if declared.GetParams() == nil {
			return empty[Params](), nil
		}
		return checked[Params](structpb.NewStructValue(declared.GetParams()))
	}
	return none, nil
}

func checked[M proto.Message](v *structpb.Value) (none M, _ error) {
	if v == nil {
		return none, nil
	}
	m := empty[M]()
	if err := check(protovalue.Decoder{DiscardUnknown: true}, v, m); err != nil {
		return none, err
	}
	return m, nil
}

func empty[M proto.Message]() M {
	m, _ := typeOf[M]().New().Interface().(M)
	return m
}
