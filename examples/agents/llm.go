package main

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"io"
	"net/http"
	"os"
	"strings"

	"github.com/parley-a2a/parley"
	"github.com/parley-a2a/parley/a2a"
)

func llmMain() {
	agent := &llm{key: os.Getenv("OPENAI_API_KEY")}
	flag.StringVar(&agent.url, "endpoint", "http://localhost:11434/v1", "base `URL` of an OpenAI-compatible API")
	flag.StringVar(&agent.model, "model", "llama3.2", "the model's `name`")
	parley.Main(&parley.Card{Name: "Assistant", Description: "Answers with a language model.", DefaultInputModes: []string{"text/plain"}}, agent)
}

// An llm streams the answers of a model behind an OpenAI-compatible API.
type llm struct{ url, model, key string }

type chatMessage struct {
	Role    string `json:"role"`
	Content string `json:"content"`
}

func (l *llm) Run(ctx context.Context, t *parley.Turn) error {
	messages, err := conversation(ctx, t)
	if err != nil {
		return err
	}
	body, err := json.Marshal(map[string]any{"model": l.model, "messages": messages, "stream": true})
	if err != nil {
		return err
	}
	// With the turn's ctx, canceling the task stops the model.
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, strings.TrimSuffix(l.url, "/")+"/chat/completions", bytes.NewReader(body))
	if err != nil {
		return err
	}
	req.Header.Set("Content-Type", "application/json")
	if l.key != "" {
		req.Header.Set("Authorization", "Bearer "+l.key)
	}
	resp, err := http.DefaultClient.Do(req)
	if err != nil {
		return err
	}
	defer resp.Body.Close()
	if resp.StatusCode != http.StatusOK {
		// An error fails the task. It goes to the log, and not to the caller.
		return fmt.Errorf("the model's endpoint answered %s", resp.Status)
	}
	return copyAnswer(t, resp.Body)
}

// conversation is the latest exchanges of the turn's context, then its message.
// Each exchange is a stored task, so the conversation outlives a restart.
func conversation(ctx context.Context, t *parley.Turn) ([]chatMessage, error) {
	earlier, err := t.Earlier(ctx, 20)
	if err != nil {
		return nil, err
	}
	var messages []chatMessage
	for _, task := range earlier {
		if task.GetStatus().GetState() == a2a.StateCompleted {
			messages = append(messages,
				chatMessage{"user", a2a.TextOf(task.GetHistory()[0].GetParts())},
				chatMessage{"assistant", a2a.ArtifactText(task)})
		}
	}
	return append(messages, chatMessage{"user", t.Text()}), nil
}

// copyAnswer writes each piece of text in a stream of chat completion chunks.
func copyAnswer(w io.Writer, events io.Reader) error {
	lines := bufio.NewScanner(events)
	lines.Buffer(nil, 1<<20)
	for lines.Scan() {
		data, ok := strings.CutPrefix(lines.Text(), "data:")
		if !ok {
			continue
		}
		if strings.TrimSpace(data) == "[DONE]" {
			return nil
		}
		var chunk struct {
			Choices []struct{ Delta chatMessage }
			Error   *struct{ Message string }
		}
		if err := json.Unmarshal([]byte(data), &chunk); err != nil {
			return err
		}
		if chunk.Error != nil {
			return fmt.Errorf("the model failed: %s", chunk.Error.Message)
		}
		for _, choice := range chunk.Choices {
			if _, err := io.WriteString(w, choice.Delta.Content); err != nil {
				return err
			}
		}
	}
	return errors.Join(errors.New("the model's answer broke off"), lines.Err())
}
