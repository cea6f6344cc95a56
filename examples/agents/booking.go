package main

import (
	"context"
	"encoding/json"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/parley-a2a/parley"
	"github.com/parley-a2a/parley/a2a"
)

func bookingMain() {
	parley.Main(&parley.Card{Name: "Booking", Description: "Books a table."}, parley.AgentFunc(book))
}

// A booking is what the agent has learned so far.
type booking struct {
	Guests int    `json:"guests"`
	Time   string `json:"time"`
}

// book runs once for each message. Between them it holds nothing in memory, so
// the answer may come next week, or to another replica.
func book(_ context.Context, t *parley.Turn) error {
	var b booking
	ask := func(question string) error {
		state, err := json.Marshal(b)
		if err != nil {
			return err
		}
		t.Save(state)
		return t.Ask(question)
	}
	if t.Saved() == nil {
		return ask("For how many guests?")
	}
	if err := json.Unmarshal(t.Saved(), &b); err != nil {
		return err
	}

	answer := strings.TrimSpace(t.Text())
	if b.Guests == 0 {
		guests, err := strconv.Atoi(answer)
		switch {
		case err != nil || guests < 1:
			return ask("Please give the guests as a number, such as 2.")
		case guests > 12:
			return t.Reject("Our largest table seats 12.")
		}
		b.Guests = guests
		return ask("At what time?")
	}
	if _, err := time.Parse("15:04", answer); err != nil {
		return ask("Please give a time such as 19:30.")
	}
	b.Time = answer
	data, err := a2a.Data(b)
	if err != nil {
		return err
	}
	return t.WriteParts(a2a.Text(fmt.Sprintf("A table for %d at %s.", b.Guests, b.Time)), data)
}
