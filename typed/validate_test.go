package typed

import (
	"strings"
	"testing"

	"google.golang.org/protobuf/encoding/prototext"
	"google.golang.org/protobuf/reflect/protodesc"
	"google.golang.org/protobuf/types/descriptorpb"
	"google.golang.org/protobuf/types/dynamicpb"
)

func TestAMistakeInANestedRuleIsFoundAtTheStart(t *testing.T) {
	t.Parallel()
	source := new(descriptorpb.FileDescriptorProto)
	if err := prototext.Unmarshal([]byte(`name: "a.proto" syntax: "proto3"
		message_type { name: "Outer"
			field { name: "self" number: 1 type: TYPE_MESSAGE type_name: ".Outer" }
			field { name: "rows" number: 2 type: TYPE_MESSAGE type_name: ".Inner" label: LABEL_REPEATED } }
		message_type { name: "Inner"
			field { name: "size" number: 1 type: TYPE_INT32 options { [buf.validate.field] { cel { id: "x" expression: "thjs > 0" } } } } }`), source); err != nil {
		t.Fatal(err)
	}
	file, err := protodesc.NewFile(source, nil)
	if err != nil {
		t.Fatal(err)
	}
	if err := compileRules(dynamicpb.NewMessageType(file.Messages().Get(0))); err == nil || !strings.Contains(err.Error(), "thjs") {
		t.Errorf("got %v", err)
	}
}
