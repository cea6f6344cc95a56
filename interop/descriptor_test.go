package interop

import (
	"fmt"
	"slices"
	"testing"

	officialv03 "github.com/a2aproject/a2a-go/a2apb"
	officialv1 "github.com/a2aproject/a2a-go/v2/a2apb/v1"
	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"google.golang.org/genproto/googleapis/api/annotations"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/reflect/protoregistry"

	a2av03 "github.com/parley-a2a/parley/gen/a2a/v03"
	a2av1 "github.com/parley-a2a/parley/gen/a2a/v1"
)

// TestDescriptors compares every fact that shows on the wire with the official Go SDK's descriptors.
func TestDescriptors(t *testing.T) {
	t.Parallel()
	for _, test := range []struct {
		ours, official         protoreflect.FileDescriptor
		onlyOurs, onlyOfficial []string
	}{
		{
			ours: a2av1.File_a2a_v1_a2a_proto, official: officialv1.File_a2av1_proto,
			// Subscribe is GET in the official proto and POST in the specification's text.
			onlyOurs: []string{
				"lf.a2a.v1.A2AService.SubscribeToTask post /tasks/{id=*}:subscribe body=",
				"lf.a2a.v1.A2AService.SubscribeToTask post /{tenant}/tasks/{id=*}:subscribe body=",
			},
		},
		{
			ours: a2av03.File_a2a_v03_a2a_proto, official: officialv03.File_a2a_proto,
			// The v0.3.0 tag and every REST client say content. gRPC sees only the number.
			onlyOurs:     []string{"a2a.v1.Message.content = 5 json=content repeated a2a.v1.Part"},
			onlyOfficial: []string{"a2a.v1.Message.parts = 5 json=parts repeated a2a.v1.Part"},
		},
	} {
		ours, official := wireFacts(test.ours), wireFacts(test.official)
		if len(official) < 200 {
			t.Fatalf("%s has only %d facts", test.official.Package(), len(official))
		}
		if diff := cmp.Diff(test.onlyOurs, factsNotIn(ours, official), cmpopts.EquateEmpty()); diff != "" {
			t.Errorf("only in Parley (-want +got):\n%s", diff)
		}
		if diff := cmp.Diff(test.onlyOfficial, factsNotIn(official, ours), cmpopts.EquateEmpty()); diff != "" {
			t.Errorf("only in a2a-go (-want +got):\n%s", diff)
		}
	}
}

// TestLinksWithA2AGo runs at all only because this binary, which links both, did not panic at
// start-up. It checks that the global names are a2a-go's, and that the two read each other's bytes.
func TestLinksWithA2AGo(t *testing.T) {
	t.Parallel()
	for ours, official := range map[proto.Message]proto.Message{
		&a2av1.Task{Id: "t"}:  &officialv1.Task{Id: "t"},
		&a2av03.Task{Id: "t"}: &officialv03.Task{Id: "t"},
	} {
		registered, err := protoregistry.GlobalTypes.FindMessageByName(proto.MessageName(ours))
		if err != nil {
			t.Fatal(err)
		}
		wire, err := proto.Marshal(ours)
		if err != nil {
			t.Fatal(err)
		}
		got := registered.New().Interface()
		if err := proto.Unmarshal(wire, got); err != nil || !proto.Equal(got, official) {
			t.Errorf("the global registry read %T %v (error %v), want %T %v", got, got, err, official, official)
		}
	}
}

func factsNotIn(facts, others []string) []string {
	return slices.DeleteFunc(slices.Clone(facts), func(fact string) bool { return slices.Contains(others, fact) })
}

// wireFacts lists a file's messages, fields, enum values, methods and routes, one to a line.
func wireFacts(file protoreflect.FileDescriptor) []string {
	facts := typeFacts(file)
	for _, service := range descriptors(file.Services()) {
		for _, m := range descriptors(service.Methods()) {
			facts = append(facts, fmt.Sprintf("%s(%s) %s stream=%t", m.FullName(), m.Input().Name(), m.Output().Name(), m.IsStreamingServer()))
			rule := proto.GetExtension(m.Options(), annotations.E_Http).(*annotations.HttpRule)
			for _, r := range append([]*annotations.HttpRule{rule}, rule.GetAdditionalBindings()...) {
				route := r.ProtoReflect()
				verb := route.WhichOneof(route.Descriptor().Oneofs().ByName("pattern"))
				facts = append(facts, fmt.Sprintf("%s %s %s body=%s", m.FullName(), verb.Name(), route.Get(verb), r.GetBody()))
			}
		}
	}
	slices.Sort(facts)
	return facts
}

func typeFacts(scope interface {
	Enums() protoreflect.EnumDescriptors
	Messages() protoreflect.MessageDescriptors
},
) []string {
	var facts []string
	for _, enum := range descriptors(scope.Enums()) {
		for _, value := range descriptors(enum.Values()) {
			facts = append(facts, fmt.Sprintf("%s.%s = %d", enum.FullName(), value.Name(), value.Number()))
		}
	}
	for _, message := range descriptors(scope.Messages()) {
		facts = append(append(facts, string(message.FullName())), typeFacts(message)...)
		for _, field := range descriptors(message.Fields()) {
			facts = append(facts, fieldFact(field))
		}
	}
	return facts
}

func fieldFact(f protoreflect.FieldDescriptor) string {
	kind := protoreflect.FullName(f.Kind().String())
	if f.Message() != nil {
		kind = f.Message().FullName()
	} else if f.Enum() != nil {
		kind = f.Enum().FullName()
	}
	fact := fmt.Sprintf("%s = %d json=%s %s %s", f.FullName(), f.Number(), f.JSONName(), f.Cardinality(), kind)
	if oneof := f.ContainingOneof(); oneof != nil {
		fact += " oneof=" + string(oneof.Name())
	}
	return fact
}

func descriptors[T any](list interface {
	Len() int
	Get(int) T
},
) []T {
	all := make([]T, list.Len())
	for i := range all {
		all[i] = list.Get(i)
	}
	return all
}
