package translate_test

import (
	"slices"
	"strings"
	"testing"

	"google.golang.org/protobuf/compiler/protogen"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protodesc"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/descriptorpb"
	"google.golang.org/protobuf/types/pluginpb"

	a2av03 "github.com/parley-a2a/parley/gen/a2a/v03"
	a2av03rpc "github.com/parley-a2a/parley/gen/a2a/v03rpc"
	"github.com/parley-a2a/parley/internal/generator/translate"
)

type file = descriptorpb.FileDescriptorProto

// generate runs the generator on the real schemas, after edit has changed them.
func generate(t *testing.T, edit func(v1, v03, rpc *file)) (string, error) {
	t.Helper()
	req := &pluginpb.CodeGeneratorRequest{}
	files := map[string]*file{}
	var add func(protoreflect.FileDescriptor)
	add = func(d protoreflect.FileDescriptor) {
		if files[d.Path()] != nil {
			return
		}
		for i := range d.Imports().Len() {
			add(d.Imports().Get(i))
		}
		files[d.Path()] = protodesc.ToFileDescriptorProto(d)
		req.ProtoFile = append(req.ProtoFile, files[d.Path()])
		req.FileToGenerate = append(req.FileToGenerate, d.Path())
	}
	add(a2av03.File_a2a_v03_a2a_proto)
	add(a2av03rpc.File_a2a_v03rpc_a2a_proto)
	edit(files["a2a/v1/a2a.proto"], files["a2a/v03/a2a.proto"], files["a2a/v03rpc/a2a.proto"])

	plugin, err := protogen.Options{}.New(req)
	if err != nil {
		t.Fatal(err)
	}
	if err := translate.Generate(plugin); err != nil {
		return "", err
	}
	var code strings.Builder
	for _, f := range plugin.Response().GetFile() {
		code.WriteString(f.GetContent())
	}
	return code.String(), nil
}

func addField(f *file, message string, kind descriptorpb.FieldDescriptorProto_Type) {
	m := f.MessageType[slices.IndexFunc(f.MessageType, func(m *descriptorpb.DescriptorProto) bool { return m.GetName() == message })]
	m.Field = append(m.Field, &descriptorpb.FieldDescriptorProto{Name: new("mood"), Number: proto.Int32(99), Type: kind.Enum()})
}

const (
	text   = descriptorpb.FieldDescriptorProto_TYPE_STRING
	number = descriptorpb.FieldDescriptorProto_TYPE_INT32
)

func TestFieldOfOneNameAndTypeMapsByItself(t *testing.T) {
	t.Parallel()
	code, err := generate(t, func(v1, v03, rpc *file) {
		for _, f := range []*file{v1, v03, rpc} {
			addField(f, "Task", text)
		}
	})
	if n := strings.Count(code, "out.Mood = in.Mood"); err != nil || n != 4 {
		t.Errorf("it is copied in %d of 4 translators: %v", n, err)
	}
}

func TestWhatHasNoMappingFailsByName(t *testing.T) {
	t.Parallel()
	for want, edit := range map[string]func(v1, v03, rpc *file){
		`lf.a2a.v1.Task.mood: no field of a2a.v1.Task maps to it; add one there, or option (parley.maps) = {drops: "mood"}`: func(v1, _, _ *file) {
			addField(v1, "Task", text)
		},
		`lf.a2a.v1.Part.mood: no field of parley.a2a.v03rpc.Part maps`: func(v1, v03, _ *file) {
			addField(v1, "Part", text)
			addField(v03, "Part", text)
		},
		`a2a.v1.FilePart.mood: lf.a2a.v1.Part has no field mood; write [(parley.map)`: func(_, v03, _ *file) {
			addField(v03, "FilePart", text)
		},
		`a2a.v1.Task.mood: it is int32, but lf.a2a.v1.Task.mood is string`: func(v1, v03, _ *file) {
			addField(v1, "Task", text)
			addField(v03, "Task", number)
		},
		`lf.a2a.v1.MOODY: no value of a2a.v1.TaskState maps to it`: func(v1, _, _ *file) {
			v1.EnumType[0].Value = append(v1.EnumType[0].Value, &descriptorpb.EnumValueDescriptorProto{Name: new("MOODY"), Number: proto.Int32(99)})
		},
		`a2a.v1.Mood: v1.0 has no message Mood`: func(_, v03, _ *file) {
			v03.MessageType = append(v03.MessageType, &descriptorpb.DescriptorProto{Name: new("Mood")})
		},
	} {
		if _, err := generate(t, edit); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v\nwant %s", err, want)
		}
	}
}
