// Package proto embeds the proto file that users' own protos import.
package proto

import _ "embed" // for Skill

// Skill is the source of parley/skill.proto.
//
//go:embed parley/skill.proto
var Skill string
