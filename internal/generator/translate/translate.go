// Package translate generates internal/translators from the options of
// parley/mapping.proto.
package translate

import (
	"cmp"
	"errors"
	"strings"

	"google.golang.org/protobuf/compiler/protogen"

	parleypb "github.com/parley-a2a/parley/gen/parley"
	"github.com/parley-a2a/parley/internal/generator/shape"
)

const (
	v1Package = "lf.a2a.v1"

	// Package is where the translators go.
	Package = protogen.GoImportPath("github.com/parley-a2a/parley/internal/translators")
)

// Generate writes the translators of each file that names one. It fails with a
// line for everything, in either version, that has no mapping.
func Generate(p *protogen.Plugin) error {
	var errs []error
	for _, f := range p.Files {
		name := Translator(f)
		if !f.Generate || name == "" {
			continue
		}
		plan, err := newPlan(p, f)
		if err != nil {
			errs = append(errs, err)
			continue
		}
		g := p.NewGeneratedFile(string(Package)+"/"+strings.ToLower(name)+".gen.go", Package)
		(&writer{GeneratedFile: g, plan: plan, translator: name}).file(f)
	}
	return errors.Join(errs...)
}

// Translator returns the Go type that has a file's translators, or "" if the
// file is no v0.3 schema.
func Translator(f *protogen.File) string {
	return shape.Option[string](f.Desc, parleypb.E_Translator)
}

// V1Method returns the name that a method has in v1.0.
func V1Method(m *protogen.Method) string {
	return cmp.Or(shape.Option[string](m.Desc, parleypb.E_V1Method), string(m.Desc.Name()))
}

// JSONRPCMethod returns the name that a method has in JSON-RPC.
func JSONRPCMethod(m *protogen.Method) string {
	return cmp.Or(shape.Option[string](m.Desc, parleypb.E_JsonrpcMethod), string(m.Desc.Name()))
}
