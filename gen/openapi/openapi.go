// Package openapi embeds the generated OpenAPI 3.1 documents of the REST surfaces.
package openapi

import _ "embed" // for the documents

// V1 describes A2A v1.0, in JSON.
//
//go:embed a2a-v1.openapi.json
var V1 string

// V03 describes A2A v0.3, in JSON.
//
//go:embed a2a-v03.openapi.json
var V03 string
