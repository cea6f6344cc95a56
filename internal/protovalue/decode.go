package protovalue

import (
	"math"
	"strconv"
	"strings"

	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/known/structpb"

	"github.com/parley-a2a/parley/internal/jsonwire"
)

// A Decoder reads messages. Its errors name the path of the field that is wrong.
type Decoder struct {
	// DiscardUnknown passes over members and enum names that a message lacks.
	DiscardUnknown bool
}

// Decode sets the empty message m from its ProtoJSON. m shares no memory with v
// that either can change.
func (d Decoder) Decode(v *structpb.Value, m proto.Message) error {
	return d.message(v, m.ProtoReflect())
}

func (d Decoder) message(v *structpb.Value, m protoreflect.Message) error {
	if isWellKnown(m.Descriptor()) {
		return d.wellKnown(v, m)
	}
	object := v.GetStructValue()
	if object == nil {
		return mismatch("an object", v)
	}
	fields := m.Descriptor().Fields()
	for name, member := range object.Fields {
		f := fields.ByJSONName(name)
		if f == nil {
			if f = fields.ByTextName(name); f != nil && object.Fields[f.JSONName()] != nil {
				return jsonwire.At(name, jsonwire.Duplicate())
			}
		}
		if err := d.field(member, m, f); err != nil {
			return jsonwire.At(name, err)
		}
	}
	required := m.Descriptor().RequiredNumbers()
	for i := range required.Len() {
		if f := fields.ByNumber(required.Get(i)); !m.Has(f) {
			return jsonwire.Missing(f.JSONName())
		}
	}
	return nil
}

var wellKnownForms = map[protoreflect.Name]string{
	"Timestamp": `a time in RFC 3339, such as "2030-01-31T12:00:00Z"`,
	"Duration":  `a number of seconds, such as "1.5s"`,
}

func (d Decoder) wellKnown(v *structpb.Value, m protoreflect.Message) error {
	err := protojson.UnmarshalOptions{DiscardUnknown: d.DiscardUnknown}.Unmarshal(jsonwire.AppendValue(nil, v), m.Interface())
	if err == nil {
		return nil
	}
	if form, ok := wellKnownForms[m.Descriptor().Name()]; ok {
		return mismatch(form, v)
	}
	return jsonwire.Errorf("must be a %s: %.200v", m.Descriptor().FullName(), err)
}

func (d Decoder) field(v *structpb.Value, m protoreflect.Message, f protoreflect.FieldDescriptor) error {
	switch _, null := v.GetKind().(*structpb.Value_NullValue); {
	case f == nil && d.DiscardUnknown, f != nil && null && !takesNull(f):
		return nil
	case f == nil:
		return jsonwire.Errorf("is not a field of %s", m.Descriptor().FullName())
	case f.IsMap():
		return d.entries(v, m.Mutable(f).Map(), f)
	case f.IsList():
		return d.elements(v, m.Mutable(f).List(), f)
	}
	if o := f.ContainingOneof(); o != nil && m.WhichOneof(o) != nil {
		return jsonwire.Conflict(string(o.Name()), m.WhichOneof(o).JSONName())
	}
	if f.Message() != nil {
		return d.message(v, m.Mutable(f).Message())
	}
	value, err := d.scalar(v, f)
	if err == nil && value.IsValid() {
		m.Set(f, value)
	}
	return err
}

func takesNull(f protoreflect.FieldDescriptor) bool {
	return !f.IsList() && (isNull(f) || f.Message() != nil && f.Message().FullName() == "google.protobuf.Value")
}

func (d Decoder) elements(v *structpb.Value, list protoreflect.List, f protoreflect.FieldDescriptor) error {
	if v.GetListValue() == nil {
		return mismatch("an array", v)
	}
	for i, element := range v.GetListValue().Values {
		value, err := d.value(element, f, list.NewElement)
		if err != nil {
			return jsonwire.AtIndex(i, err)
		}
		if value.IsValid() {
			list.Append(value)
		}
	}
	return nil
}

func (d Decoder) entries(v *structpb.Value, entries protoreflect.Map, f protoreflect.FieldDescriptor) error {
	if v.GetStructValue() == nil {
		return mismatch("an object", v)
	}
	for name, member := range v.GetStructValue().Fields {
		spelled := structpb.NewStringValue(name)
		if f.MapKey().Kind() == protoreflect.BoolKind && (name == "true" || name == "false") {
			spelled = structpb.NewBoolValue(name == "true")
		}
		key, err := d.scalar(spelled, f.MapKey())
		if err != nil {
			return jsonwire.At(name, jsonwire.Errorf("is not a key of type %s", f.MapKey().Kind()))
		}
		if entries.Has(key.MapKey()) {
			return jsonwire.At(name, jsonwire.Duplicate())
		}
		value, err := d.value(member, f.MapValue(), entries.NewValue)
		if err != nil {
			return jsonwire.At(name, err)
		}
		if value.IsValid() {
			entries.Set(key.MapKey(), value)
		}
	}
	return nil
}

func (d Decoder) value(v *structpb.Value, f protoreflect.FieldDescriptor, empty func() protoreflect.Value) (protoreflect.Value, error) {
	if f.Message() == nil {
		return d.scalar(v, f)
	}
	value := empty()
	return value, d.message(v, value.Message())
}

// scalar returns an invalid Value, and no error, for an enum name to pass over.
func (d Decoder) scalar(v *structpb.Value, f protoreflect.FieldDescriptor) (none protoreflect.Value, _ error) {
	text, isText := v.GetKind().(*structpb.Value_StringValue)
	switch f.Kind() {
	case protoreflect.StringKind:
		if !isText {
			return none, mismatch("a string", v)
		}
		return protoreflect.ValueOfString(text.StringValue), nil
	case protoreflect.BytesKind:
		if !isText {
			return none, mismatch("a base64 string", v)
		}
		b, err := jsonwire.ParseBytes([]byte(text.StringValue))
		return protoreflect.ValueOfBytes(b), err
	case protoreflect.BoolKind:
		if _, ok := v.GetKind().(*structpb.Value_BoolValue); !ok {
			return none, mismatch("true or false", v)
		}
		return protoreflect.ValueOfBool(v.GetBoolValue()), nil
	case protoreflect.EnumKind:
		return d.enum(v, f)
	case protoreflect.FloatKind:
		n, err := float(v, 32)
		return protoreflect.ValueOfFloat32(float32(n)), err
	case protoreflect.DoubleKind:
		n, err := float(v, 64)
		return protoreflect.ValueOfFloat64(n), err
	case protoreflect.Int32Kind, protoreflect.Sint32Kind, protoreflect.Sfixed32Kind:
		n, err := integer[int32](v)
		return protoreflect.ValueOfInt32(n), err
	case protoreflect.Uint32Kind, protoreflect.Fixed32Kind:
		n, err := integer[uint32](v)
		return protoreflect.ValueOfUint32(n), err
	case protoreflect.Uint64Kind, protoreflect.Fixed64Kind:
		n, err := integer[uint64](v)
		return protoreflect.ValueOfUint64(n), err
	default:
		n, err := integer[int64](v)
		return protoreflect.ValueOfInt64(n), err
	}
}

func (d Decoder) enum(v *structpb.Value, f protoreflect.FieldDescriptor) (none protoreflect.Value, _ error) {
	values := f.Enum().Values()
	switch kind := v.GetKind().(type) {
	case *structpb.Value_NullValue:
		if isNull(f) {
			return protoreflect.ValueOfEnum(0), nil
		}
	case *structpb.Value_NumberValue:
		n, err := integer[int32](v)
		if number := protoreflect.EnumNumber(n); err == nil && (d.DiscardUnknown || values.ByNumber(number) != nil) {
			return protoreflect.ValueOfEnum(number), nil
		}
	case *structpb.Value_StringValue:
		if known := values.ByName(protoreflect.Name(kind.StringValue)); known != nil {
			return protoreflect.ValueOfEnum(known.Number()), nil
		}
		if d.DiscardUnknown {
			return none, nil
		}
	}
	names := make([]string, values.Len())
	for i := range names {
		names[i] = strconv.Quote(string(values.Get(i).Name()))
	}
	return none, mismatch("one of "+strings.Join(names, ", "), v)
}

func integer[T int32 | int64 | uint32 | uint64](v *structpb.Value) (n T, _ error) {
	ok := false
	switch kind := v.GetKind().(type) {
	case *structpb.Value_StringValue:
		n, ok = jsonwire.ParseInteger[T]([]byte(kind.StringValue))
	case *structpb.Value_NumberValue:
		// A data part holds doubles, so a larger number may have been rounded already.
		if math.Abs(kind.NumberValue) >= 1<<53 {
			return 0, jsonwire.Errorf("is too large to be exact as a JSON number: write it in a string")
		}
		n = T(int64(kind.NumberValue))
		ok = float64(n) == kind.NumberValue
	}
	if !ok {
		return 0, jsonwire.Errorf("must be an integer that fits %T, not %s", n, describe(v))
	}
	return n, nil
}

func float(v *structpb.Value, bits int) (float64, error) {
	switch kind := v.GetKind().(type) {
	case *structpb.Value_StringValue:
		return jsonwire.ParseFloat([]byte(kind.StringValue), bits)
	case *structpb.Value_NumberValue:
		if bits == 64 || !math.IsInf(float64(float32(kind.NumberValue)), 0) {
			return kind.NumberValue, nil
		}
	}
	return 0, mismatch("a number that fits float"+strconv.Itoa(bits), v)
}

func mismatch(want string, v *structpb.Value) error {
	return jsonwire.Errorf("must be %s, not %s", want, describe(v))
}

func describe(v *structpb.Value) string {
	switch kind := v.GetKind().(type) {
	case *structpb.Value_StructValue:
		return "an object"
	case *structpb.Value_ListValue:
		return "an array"
	case *structpb.Value_StringValue:
		if len(kind.StringValue) > 64 {
			return "a long string"
		}
	}
	return string(jsonwire.AppendValue(nil, v))
}
