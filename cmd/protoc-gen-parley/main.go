// Command protoc-gen-parley is Parley's plugin for buf and protoc.
//
// From a user's protos it generates typed skills and extensions. With the
// parameter protocol=true it generates Parley's own protocol code instead.
package main

import (
	"flag"

	"google.golang.org/protobuf/compiler/protogen"

	"github.com/parley-a2a/parley/internal/generator"
)

func main() {
	var params flag.FlagSet
	protocol := params.Bool("protocol", false, "generate Parley's own protocol code")
	protogen.Options{ParamFunc: params.Set}.Run(func(p *protogen.Plugin) error {
		return generator.Run(p, *protocol)
	})
}
