// Package cedar makes a cA2A policy from Cedar policies. It is a package of its
// own so that only its users link the evaluator.
package cedar

import (
	"fmt"

	"github.com/cedar-policy/cedar-go"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/parley-a2a/parley/ca2a"
)

// Policy parses Cedar policies. The result permits a capability if they let the
// principal Agent::"peer" take Action::"<capability>" on Task::"task", with no
// context and no entities. If any policy fails to evaluate, the capability is
// refused: Cedar itself would skip that policy, even a forbid.
func Policy(source []byte) (ca2a.Policy, error) {
	source, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), source)
	if err != nil {
		return nil, fmt.Errorf("cedar: %w", err)
	}
	policies, err := cedar.NewPolicySetFromBytes("policy", source)
	if err != nil {
		return nil, fmt.Errorf("cedar: %w", err)
	}
	return func(capability string) bool {
		decision, diagnostic := cedar.Authorize(policies, cedar.EntityMap{}, cedar.Request{
			Principal: cedar.NewEntityUID("Agent", "peer"),
			Action:    cedar.NewEntityUID("Action", cedar.String(capability)),
			Resource:  cedar.NewEntityUID("Task", "task"),
		})
		return decision == cedar.Allow && len(diagnostic.Errors) == 0
	}, nil
}
