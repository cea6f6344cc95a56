package openapi

import (
	"regexp"
	"slices"
	"strings"

	"google.golang.org/genproto/googleapis/api/annotations"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/parley-a2a/parley/internal/generator/shape"
)

// A route is one HTTP binding of a method.
type route struct {
	verb      string
	path      string              // in OpenAPI's form
	variables []string            // of the path
	bound     []protoreflect.Name // the fields that the path sets
	body      string              // "", "*" or the name of a field
}

func routesOf(m protoreflect.MethodDescriptor) []route {
	rule := shape.Option[*annotations.HttpRule](m, annotations.E_Http)
	var routes []route
	for _, rule := range slices.Concat([]*annotations.HttpRule{rule}, rule.GetAdditionalBindings()) {
		for verb, template := range map[string]string{
			"get": rule.GetGet(), "post": rule.GetPost(), "put": rule.GetPut(), "patch": rule.GetPatch(), "delete": rule.GetDelete(),
		} {
			if template != "" {
				r := route{verb: verb, body: rule.GetBody()}
				r.parse(template, m.Input())
				routes = append(routes, r)
			}
		}
	}
	return routes
}

var variable = regexp.MustCompile(`\{([^=}]+)(?:=([^}]+))?\}`)

// parse turns a path template into OpenAPI's form, whose variables are single
// segments: {name=tasks/*} becomes tasks/{taskId}.
func (r *route) parse(template string, input protoreflect.MessageDescriptor) {
	r.path = variable.ReplaceAllStringFunc(template, func(match string) string {
		groups := variable.FindStringSubmatch(match)
		name, segments := groups[1], strings.Split(groups[2], "/")
		r.bound = append(r.bound, protoreflect.Name(name))
		if f := input.Fields().ByName(protoreflect.Name(name)); f != nil {
			name = f.JSONName()
		}
		for i, segment := range segments {
			if segment == "" || strings.HasPrefix(segment, "*") {
				if i > 0 {
					name = strings.TrimSuffix(segments[i-1], "s") + "Id"
				}
				r.variables = append(r.variables, name)
				segments[i] = "{" + name + "}"
			}
		}
		return strings.Join(segments, "/")
	})
}
