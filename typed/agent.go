package typed

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/structpb"

	"github.com/parley-a2a/parley"
	"github.com/parley-a2a/parley/a2a"
	a2av1 "github.com/parley-a2a/parley/gen/a2a/v1"
	"github.com/parley-a2a/parley/internal/protovalue"
)

// An Agent is a [parley.Agent] that routes each message to a typed skill. It adds
// the skills and their schemas to the card, and refuses bad input before a task
// is made. Its fields must not change once it is served.
//
// A message that continues a task, such as the answer to a question, runs the task's
// skill again: with its first data part as the input, or else with the latest input.
type Agent struct {
	Skills []Skill
	// Fallback gets the messages that are for none of Skills, such as plain text.
	// Without it, they are answered with a list of the skills.
	Fallback parley.Agent
}

// Options implements [parley.Configurer].
func (a *Agent) Options() []parley.AgentOption {
	cards, schemas := make([]*parley.Skill, len(a.Skills)), map[string]any{}
	for i, s := range a.Skills {
		cards[i] = s.card()
		schemas[s.ID] = map[string]any{
			"input": json.RawMessage(s.InputSchema), "output": json.RawMessage(s.OutputSchema), "streaming": s.streaming,
		}
	}
	options := []parley.AgentOption{parley.WithSkills(cards...), parley.WithExtension(&parley.Extension{
		URI:         a2a.ExtensionTypedSkills,
		Description: "JSON Schemas of the skills. Name a skill in the message's metadata." + a2a.SkillKey + ", and send its input as a data part.",
		Params:      map[string]any{"skills": schemas},
		Start:       a.start,
		Admit:       a.admit,
	})}
	if fallback, ok := a.Fallback.(parley.Configurer); ok {
		options = append(options, fallback.Options()...)
	}
	return options
}

func (a *Agent) start(context.Context, parley.Remember) error {
	for _, s := range a.Skills {
		if err := compileRules(s.input); err != nil {
			return fmt.Errorf("skill %q: %w", s.ID, err)
		}
	}
	return nil
}

// A call is what one message asks for.
type call struct {
	id    string          // the skill that it is for; "" if it does not say
	skill *Skill          // nil if that is no typed skill
	input *structpb.Value // its first data part, if it has one
	// unchecked is set if only the task tells the skill, which admission cannot see.
	unchecked bool
}

// callOf reads a message. One that starts a task need not name the only skill.
func (a *Agent) callOf(m *a2a.Message, startsTask bool) call {
	c := call{id: a2a.SkillOf(m)}
	if i := slices.IndexFunc(m.Parts, isData); i >= 0 {
		c.input = m.Parts[i].GetData()
	}
	if c.id == "" && startsTask && c.input != nil && len(a.Skills) == 1 && a.Fallback == nil {
		c.id = a.Skills[0].ID
	}
	for i := range a.Skills {
		if a.Skills[i].ID == c.id {
			c.skill = &a.Skills[i]
		}
	}
	return c
}

func isData(part *a2a.Part) bool { return part.GetData() != nil }

func (a *Agent) admit(_ context.Context, req *parley.Request) ([]byte, error) {
	startsTask := req.Message.TaskId == ""
	switch c := a.callOf(req.Message, startsTask); {
	case c.skill == nil && c.id != "" && a.Fallback == nil:
		return nil, a2a.Errorf(a2a.ErrInvalidParams, "message.metadata.%s: no skill has the id %.100q. %s", a2a.SkillKey, c.id, a.list())
	case c.skill == nil, c.input == nil && !startsTask:
		return nil, nil
	case c.input == nil && c.skill.input.Descriptor().Fields().Len() > 0:
		return nil, a2a.Errorf(a2a.ErrInvalidParams, "message.parts: the skill %q takes its input in a data part", c.id)
	case c.input == nil:
		return nil, nil
	default:
		input, err := c.check()
		if err == nil {
			admitted.Put(&decoded{c, input})
		}
		return nil, err
	}
}

// check returns the call's input, or the reason to refuse it.
func (c call) check() (proto.Message, error) {
	input := c.skill.input.New().Interface()
	if err := check(protovalue.Decoder{}, c.input, input); err != nil {
		return nil, invalid(fmt.Sprintf("input for the skill %q", c.id), err)
	}
	return input, nil
}

// admitted passes a checked input on to its turn, which as a rule starts next. A
// turn that finds another call's there, or none, decodes its own again.
var admitted sync.Pool

type decoded struct {
	call    call
	message proto.Message
}

// decode returns the call's input, which it checks unless admission has.
func (c call) decode() (proto.Message, error) {
	if c.unchecked && c.input != nil {
		return c.check()
	}
	if d, ok := admitted.Get().(*decoded); ok && d.call == c {
		return d.message, nil
	}
	input := c.skill.input.New().Interface()
	if c.input == nil {
		return input, nil
	}
	return input, protovalue.Decoder{DiscardUnknown: true}.Decode(c.input, input)
}

// Run implements [parley.Agent].
func (a *Agent) Run(ctx context.Context, t *parley.Turn) error {
	c := a.callOf(t.Message(), false)
	if c.id == "" || c.skill != nil && c.input == nil {
		c = a.recall(t)
	}
	if c.skill == nil {
		if a.Fallback != nil {
			return a.Fallback.Run(ctx, t)
		}
		return t.Reply(a2a.Text(a.list()))
	}
	if c.input == nil && c.skill.input.Descriptor().Fields().Len() > 0 {
		return t.Ask(fmt.Sprintf("The skill %q takes its input in a data part.", c.id))
	}
	input, err := c.decode()
	if refusal, ok := errors.AsType[*a2a.Error](err); ok {
		return t.Ask(refusal.Message)
	}
	if err != nil {
		return err
	}
	return c.skill.run(ctx, t, input)
}

// recall completes the turn's call from the task's earlier messages: with the skill
// that was last named, and unless it has its own, the latest valid input for that.
func (a *Agent) recall(t *parley.Turn) call {
	var calls []call
	var last call
	own := 0 // Newer messages than the turn's own are waiting for their turns.
	for i, m := range t.History() {
		if m.Role == a2av1.Role_ROLE_AGENT && m.MessageId != t.Message().MessageId {
			continue
		}
		c := a.callOf(m, i == 0)
		if c.id == "" {
			c.id, c.skill, c.unchecked = last.id, last.skill, true
		}
		if m.MessageId == t.Message().MessageId {
			own = len(calls)
		}
		calls, last = append(calls, c), c
	}
	found := calls[own]
	if found.skill == nil || found.input != nil {
		return found
	}
	for _, c := range slices.Backward(calls[:own]) {
		if c.id != found.id || c.input == nil {
			continue
		}
		if _, err := c.decode(); err == nil {
			return c
		}
	}
	return found
}

// Cancel implements [parley.Canceler] for the sake of the fallback.
func (a *Agent) Cancel(ctx context.Context, task *a2a.Task, saved []byte) {
	if fallback, ok := a.Fallback.(parley.Canceler); ok {
		fallback.Cancel(ctx, task, saved)
	}
}

func (a *Agent) list() string {
	var b strings.Builder
	fmt.Fprintf(&b, "Name one of these skills in the message's metadata.%s, and send its input as a data part:", a2a.SkillKey)
	for _, s := range a.Skills {
		summary, _, _ := strings.Cut(s.Description, "\n")
		fmt.Fprintf(&b, "\n- %s: %s", s.ID, summary)
		if len(s.Examples) > 0 {
			fmt.Fprintf(&b, " Example: %s", s.Examples[0])
		}
	}
	return b.String()
}
