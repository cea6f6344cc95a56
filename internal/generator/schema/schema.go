// Package schema describes messages in JSON Schema 2020-12.
package schema

import (
	"bytes"
	"encoding/json"
	"maps"
	"math"
	"slices"

	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/parley-a2a/parley/internal/generator/shape"
)

// Draft is the value of $schema.
const Draft = "https://json-schema.org/draft/2020-12/schema"

// Object is a JSON object, such as a schema.
type Object = map[string]any

// Marshal returns an indented document, with the keys of each object in order.
func Marshal(document Object) ([]byte, error) {
	var out bytes.Buffer
	encoder := json.NewEncoder(&out)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", "  ")
	err := encoder.Encode(document)
	return out.Bytes(), err
}

// A Builder collects the schemas of messages and of those that they refer to.
// They describe the JSON that is written; decoders take other spellings too.
type Builder struct {
	Defs   Object                                      // the schemas so far, by name
	Prefix string                                      // what goes before a name in a $ref
	Name   func(protoreflect.MessageDescriptor) string // a message's name in Defs

	// LooseOneofs leaves oneofs to the descriptions. Client generators take oneOf
	// for a union of types, and then send null for the choices that are not set.
	LooseOneofs bool
	// NonFinite allows the strings that ProtoJSON writes for NaN and the infinities.
	NonFinite bool
	// IgnoreBehavior passes over google.api.field_behavior, where nothing enforces it.
	IgnoreBehavior bool
	// Refine, if set, adds to the schema of each message.
	Refine func(m protoreflect.MessageDescriptor, schema Object)
}

// Ref returns a schema that refers to m's, which it adds to Defs. A well-known
// type has its schema in place.
func (b *Builder) Ref(m protoreflect.MessageDescriptor) Object {
	if s := b.wellKnown(m); s != nil {
		return s
	}
	name := b.Name(m)
	if b.Defs[name] == nil {
		b.Defs[name] = Object{} // ends the recursion of a message that holds itself
		b.Defs[name] = b.Message(m)
	}
	return Object{"$ref": b.Prefix + name}
}

// Message returns the schema of m, leaving out the fields that are named.
func (b *Builder) Message(m protoreflect.MessageDescriptor, without ...protoreflect.Name) Object {
	if s := b.wellKnown(m); s != nil {
		return s
	}
	if shape.Unwrapped(m) {
		if m.Fields().Len() == 0 {
			return Object{"type": "null"}
		}
		return describe(b.Field(m.Fields().Get(0)), m)
	}
	s, properties := Object{"type": "object"}, Object{}
	s["properties"] = properties
	if tag := shape.Tag(m); tag != nil {
		properties[tag.GetKey()] = Object{"const": tag.GetValue()}
		Require(s, tag.GetKey())
	}
	for i := range m.Fields().Len() {
		f := m.Fields().Get(i)
		if shape.Flattened(f.ContainingOneof()) || slices.Contains(without, f.Name()) {
			continue
		}
		properties[f.JSONName()] = b.Field(f)
		if b.required(f) || f.Cardinality() == protoreflect.Required {
			Require(s, f.JSONName())
		}
	}
	for i := range m.Oneofs().Len() {
		if o := m.Oneofs().Get(i); !o.IsSynthetic() {
			b.oneof(s, properties, o)
		}
	}
	if b.Refine != nil {
		b.Refine(m, s)
	}
	return describe(s, m)
}

func (b *Builder) required(f protoreflect.FieldDescriptor) bool {
	return !b.IgnoreBehavior && shape.Required(f)
}

// Require adds a member to those that an object must have.
func Require(s Object, name string) {
	if names, _ := s["required"].([]string); !slices.Contains(names, name) {
		s["required"] = append(names, name)
	}
}

// Constrain adds a schema that values of s must also match.
func Constrain(s, constraint Object) {
	all, _ := s["allOf"].([]Object)
	s["allOf"] = append(all, constraint)
}

// AnyMember returns a schema of objects that have at least one of o's fields.
func AnyMember(o protoreflect.OneofDescriptor) Object { return Object{"anyOf": memberChoices(o)} }

func memberChoices(o protoreflect.OneofDescriptor) []Object {
	choices := make([]Object, o.Fields().Len())
	for i, name := range Names(o.Fields()) {
		choices[i] = Object{"required": []string{name}}
	}
	return choices
}

// Names returns the JSON names of fields.
func Names(fields protoreflect.FieldDescriptors) []string {
	names := make([]string, fields.Len())
	for i := range names {
		names[i] = fields.Get(i).JSONName()
	}
	return names
}

func (b *Builder) oneof(s, properties Object, o protoreflect.OneofDescriptor) {
	names, choices := Names(o.Fields()), memberChoices(o)
	switch key := shape.Discriminator(o); {
	case shape.Flattened(o):
		for i := range choices {
			choices[i] = b.Ref(o.Fields().Get(i).Message())
		}
		Constrain(s, Object{"oneOf": choices})
		return
	case key != "":
		properties[key] = Object{"enum": names}
		Require(s, key)
		for _, name := range names {
			Constrain(s, Object{
				"if":   Object{"properties": Object{key: Object{"const": name}}},
				"then": Object{"required": []string{name}},
			})
		}
	}
	groups, _ := s["x-oneof"].([][]string)
	s["x-oneof"] = append(groups, names)
	if b.LooseOneofs {
		return
	}
	if !shape.OneofRequired(o) {
		choices = append(choices, Object{"not": AnyMember(o)})
	}
	Constrain(s, Object{"oneOf": choices})
}

// Field returns the schema of f.
func (b *Builder) Field(f protoreflect.FieldDescriptor) Object {
	var s Object
	switch {
	case f.IsMap():
		s = Object{"type": "object", "additionalProperties": b.value(f.MapValue())}
	case f.IsList():
		s = Object{"type": "array", "items": b.value(f)}
		// Only v1.0 says that a required list is not empty.
		if b.required(f) && !shape.Always(f) && f.ParentFile().Package() == "lf.a2a.v1" {
			s["minItems"] = 1
		}
	default:
		s = b.value(f)
	}
	return describe(s, f)
}

func (b *Builder) value(f protoreflect.FieldDescriptor) Object {
	switch f.Kind() {
	case protoreflect.MessageKind, protoreflect.GroupKind:
		return b.Ref(f.Message())
	case protoreflect.EnumKind:
		return b.enum(f)
	case protoreflect.StringKind:
		return Object{"type": "string"}
	case protoreflect.BoolKind:
		return Object{"type": "boolean"}
	case protoreflect.BytesKind:
		return Object{"type": "string", "format": "byte", "contentEncoding": "base64"}
	case protoreflect.FloatKind, protoreflect.DoubleKind:
		if b.NonFinite {
			return Object{"type": []string{"number", "string"}, "format": f.Kind().String(), "pattern": "^(NaN|-?Infinity)$"}
		}
		return Object{"type": "number", "format": f.Kind().String()}
	case protoreflect.Int32Kind, protoreflect.Sint32Kind, protoreflect.Sfixed32Kind:
		return Object{"type": "integer", "format": "int32"}
	case protoreflect.Uint32Kind, protoreflect.Fixed32Kind:
		return Object{"type": "integer", "minimum": 0, "maximum": uint32(math.MaxUint32)}
	case protoreflect.Uint64Kind, protoreflect.Fixed64Kind:
		return Object{"type": []string{"string", "integer"}, "format": "uint64", "pattern": "^[0-9]+$", "minimum": 0}
	default:
		return Object{"type": []string{"string", "integer"}, "format": "int64", "pattern": "^-?[0-9]+$"}
	}
}

func (b *Builder) enum(f protoreflect.FieldDescriptor) Object {
	if f.Enum().FullName() == "google.protobuf.NullValue" {
		return Object{"type": "null"}
	}
	var names []string
	for i := range f.Enum().Values().Len() {
		if v := f.Enum().Values().Get(i); v.Number() != 0 || !b.required(f) || shape.Always(f) {
			names = append(names, shape.Spellings(v)[0])
		}
	}
	return describe(Object{"type": "string", "enum": names}, f.Enum())
}

var wellKnownSchemas = map[protoreflect.Name]Object{
	"Any":       {"type": "object", "properties": Object{"@type": Object{"type": "string"}}},
	"Duration":  {"type": "string", "pattern": `^-?[0-9]+(\.[0-9]{1,9})?s$`},
	"Empty":     {"type": "object"},
	"FieldMask": {"type": "string"},
	"ListValue": {"type": "array"},
	"Struct":    {"type": "object"},
	"Timestamp": {"type": "string", "format": "date-time"},
	"Value":     {},
}

func (b *Builder) wellKnown(m protoreflect.MessageDescriptor) Object {
	switch {
	case m.ParentFile().Path() == "google/protobuf/wrappers.proto":
		return b.value(m.Fields().Get(0))
	case m.FullName().Parent() == "google.protobuf":
		return maps.Clone(wellKnownSchemas[m.Name()])
	}
	return nil
}

func describe(s Object, d protoreflect.Descriptor) Object {
	if text := shape.Comment(d); text != "" {
		s["description"] = text
	}
	return s
}
