package a2a

import (
	"encoding/json"
	"fmt"
	"strings"
	"unicode/utf8"

	"google.golang.org/protobuf/types/known/structpb"

	a2av1 "github.com/parley-a2a/parley/gen/a2a/v1"
)

// NewMessage returns a caller's message with a new id.
func NewMessage(parts ...*Part) *Message {
	return &Message{MessageId: NewID(), Role: a2av1.Role_ROLE_USER, Parts: parts}
}

// Text returns a text part. Bytes that are not UTF-8 become U+FFFD.
func Text(text string) *Part {
	return &Part{Content: &a2av1.Part_Text{Text: valid(text)}}
}

// File returns a part that holds a file. It keeps content, without copying it.
func File(name, mediaType string, content []byte) *Part {
	return &Part{Content: &a2av1.Part_Raw{Raw: content}, Filename: valid(name), MediaType: valid(mediaType)}
}

// FileURL returns a part that points to a file.
func FileURL(name, mediaType, url string) *Part {
	return &Part{Content: &a2av1.Part_Url{Url: valid(url)}, Filename: valid(name), MediaType: valid(mediaType)}
}

// Data returns a data part that holds value as [json.Marshal] writes it. A2A
// carries numbers as float64, so put an integer beyond 2^53 in a string.
func Data(value any) (*Part, error) {
	encoded, err := json.Marshal(value)
	data := &structpb.Value{}
	if err == nil {
		err = data.UnmarshalJSON(encoded)
	}
	if err != nil {
		return nil, fmt.Errorf("a2a: data part: %w", err)
	}
	return &Part{Content: &a2av1.Part_Data{Data: data}}, nil
}

// TextOf returns the text parts among parts, with a newline between each two.
func TextOf(parts []*Part) string {
	texts := make([]string, 0, 4)
	for _, part := range parts {
		if text, ok := part.GetContent().(*a2av1.Part_Text); ok {
			texts = append(texts, text.Text)
		}
	}
	return strings.Join(texts, "\n")
}

// ArtifactText returns the text of a task's artifacts, with a newline between each
// two that have any. Nothing comes between the parts of one artifact, since other
// servers keep each streamed chunk as a part.
func ArtifactText(task *Task) string {
	var texts []string
	for _, artifact := range task.GetArtifacts() {
		var text strings.Builder
		for _, part := range artifact.GetParts() {
			text.WriteString(part.GetText())
		}
		if text.Len() > 0 {
			texts = append(texts, text.String())
		}
	}
	return strings.Join(texts, "\n")
}

func valid(text string) string {
	if utf8.ValidString(text) { // Far quicker than ToValidUTF8's own scan.
		return text
	}
	return strings.ToValidUTF8(text, "\uFFFD")
}
