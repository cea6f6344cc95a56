// Package jsonschema embeds the generated JSON Schemas of the A2A wire dialects.
//
// Each file has one definition per message, such as "#/$defs/Task". They enforce
// required fields and oneofs, and allow unknown members.
package jsonschema

import "embed"

// The names of the files in [FS].
const (
	V1     = "a2a-v1.schema.json"     // v1.0, on JSON-RPC and REST
	V03    = "a2a-v03.schema.json"    // v0.3 on REST
	V03RPC = "a2a-v03rpc.schema.json" // v0.3 on JSON-RPC, and the card that has both versions' members
)

// FS holds the schemas.
//
//go:embed a2a-*.schema.json
var FS embed.FS
