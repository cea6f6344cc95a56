// Command echo is the smallest agent.
package main

import (
	"context"

	"github.com/parley-a2a/parley"
)

func main() {
	agent := parley.AgentFunc(func(_ context.Context, t *parley.Turn) error {
		return t.WriteText("You said: " + t.Text())
	})
	parley.Main(&parley.Card{Name: "Echo", Description: "Repeats you."}, agent)
}
