package codec

import (
	"strconv"

	"google.golang.org/protobuf/compiler/protogen"

	"github.com/parley-a2a/parley/internal/generator/shape"
)

func (g file) encoder(m *protogen.Message) {
	g.P()
	g.P("// MarshalJSON returns the message's wire JSON.")
	g.P("func (x *", m.GoIdent, ") MarshalJSON() ([]byte, error) { return x.AppendJSON(nil), nil }")
	g.P()
	g.P("// AppendJSON appends the message's wire JSON to b. A nil message is an empty one.")
	g.P("func (x *", m.GoIdent, ") AppendJSON(b []byte) []byte {")
	defer g.P("}")
	g.emptyIfNil(m)
	switch {
	case !shape.Unwrapped(m.Desc):
		g.encodeObject(m)
	case len(m.Fields) == 0:
		g.P(`return append(b, "null"...)`)
	default:
		g.encodeValue(m.Fields[0], read(m.Fields[0]))
		g.P("return b")
	}
}

func (g file) emptyIfNil(m *protogen.Message) {
	if len(m.Fields) > 0 {
		g.P("if x == nil {")
		g.P("x = new(", m.GoIdent, ")")
		g.P("}")
	}
}

func (g file) encodeObject(m *protogen.Message) {
	g.P("start := len(b)")
	if o := flattened(m); o != nil {
		g.eachChoice(o, func(f *protogen.Field, value string) {
			g.encodeValue(f, value)
			g.P("b = b[:len(b)-1] // keep the object open")
		})
	}
	if tag := shape.Tag(m.Desc); tag != nil {
		g.literal(key(tag.GetKey()) + strconv.Quote(tag.GetValue()))
	}
	for _, f := range members(m) {
		if !shape.InOneof(f) {
			g.encodeMember(f)
		} else if f == f.Oneof.Fields[0] {
			g.encodeOneof(f.Oneof)
		}
	}
	g.P("return ", g.wire("CloseObject"), "(b, start)")
}

func (g file) encodeMember(f *protogen.Field) {
	if !shape.Always(f.Desc) && (!shape.Required(f.Desc) || f.Desc.HasPresence()) {
		g.P("if ", g.isSet(f), " {")
		defer g.P("}")
	}
	g.literal(key(f.Desc.JSONName()))
	g.encodeValue(f, read(f))
}

func (g file) encodeOneof(o *protogen.Oneof) {
	g.eachChoice(o, func(f *protogen.Field, value string) {
		text := key(f.Desc.JSONName())
		if discriminator := shape.Discriminator(o.Desc); discriminator != "" {
			text = key(discriminator) + strconv.Quote(f.Desc.JSONName()) + text
		}
		g.literal(text)
		g.encodeValue(f, value)
	})
}

// eachChoice writes a switch over a oneof, with the body of each case from body.
func (g file) eachChoice(o *protogen.Oneof, body func(f *protogen.Field, value string)) {
	g.P("switch v := x.", o.GoName, ".(type) {")
	for _, f := range o.Fields {
		g.P("case *", f.GoIdent, ":")
		body(f, "v."+f.GoName)
	}
	g.P("}")
}

func (g file) encodeValue(f *protogen.Field, value string) {
	encode := g.typeOf(f).encode
	switch {
	case f.Desc.IsMap():
		g.P("b = ", g.wire("AppendMap"), "(b, ", value, ", func(b []byte, v ", g.goType(f), ") []byte { return ", g.code(encode, "v"), " })")
	case f.Desc.IsList():
		start := "start" + f.GoName
		g.P(start, " := len(b)")
		g.P("for _, v := range ", value, " {")
		g.P("b = append(b, ',')")
		g.P("b = ", g.code(encode, "v"))
		g.P("}")
		g.P("b = ", g.wire("CloseArray"), "(b, ", start, ")")
	default:
		g.P("b = ", g.code(encode, value))
	}
}

func (g file) literal(text string) { g.P("b = append(b, `", text, "`...)") }

func key(name string) string { return "," + strconv.Quote(name) + ":" }
