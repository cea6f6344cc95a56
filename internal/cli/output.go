package cli

import (
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"unicode"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"golang.org/x/term"
)

type outputMode string

const (
	textOutput outputMode = "text"
	jsonOutput outputMode = "json"
)

func (m *outputMode) String() string { return string(*m) }
func (*outputMode) Type() string     { return "format" }

func (m *outputMode) Set(value string) error {
	mode := outputMode(strings.ToLower(value))
	if mode != textOutput && mode != jsonOutput {
		return errors.New("must be text or json")
	}
	*m = mode
	return nil
}

// A wireValue is a protocol type, which encodes itself.
type wireValue interface{ AppendJSON(dst []byte) []byte }

// printJSON writes a protocol type or any other value to stdout.
func (a *app) printJSON(value any) error {
	if wire, ok := value.(wireValue); ok {
		value = jsontext.Value(wire.AppendJSON(nil))
	}
	options := []json.Options{json.Deterministic(true), jsontext.AllowInvalidUTF8(true)}
	if !a.lines {
		options = append(options, jsontext.WithIndent("  "))
	}
	data, err := json.Marshal(value, options...)
	if err != nil {
		return err
	}
	// In JSON such characters occur only in strings, where an escape means the same.
	a.print(printable(string(data)) + "\n")
	return a.unwritten
}

// field writes "Label: value" to stdout, or nothing if the value is empty.
// A value of several lines goes below its label, and a blank line ends it.
func (a *app) field(label, value string) {
	switch value = strings.TrimRight(printable(value), "\n"); {
	case value == "":
	case strings.Contains(value, "\n"):
		a.print(oneLine(label) + ":\n" + value + "\n\n")
	default:
		a.print(oneLine(label) + ": " + value + "\n")
	}
}

// line is field for a value that belongs on one line.
func (a *app) line(label, value string) { a.field(label, oneLine(value)) }

// print writes to stdout text that is already printable.
// The first failure, as of a full disk, fails the command when it ends.
func (a *app) print(text string) {
	if a.unwritten == nil {
		_, a.unwritten = io.WriteString(a.Stdout, text)
	}
}

// notef writes one line to stderr.
func (a *app) notef(format string, args ...any) {
	_, _ = fmt.Fprintln(a.Stderr, oneLine(fmt.Sprintf(format, args...)))
}

// printable spells out the characters with which text could control a
// terminal or reorder what it shows. It keeps newlines and tabs.
func printable(text string) string {
	var out strings.Builder
	out.Grow(len(text))
	for i, r := range text {
		switch {
		case r == '\r' && (i+1 == len(text) || text[i+1] == '\n'):
		case controlsTerminal(r):
			fmt.Fprintf(&out, `\u%04x`, r)
		default:
			out.WriteRune(r)
		}
	}
	return out.String()
}

func controlsTerminal(r rune) bool {
	const lre, rlo, lri, pdi = 0x202a, 0x202e, 0x2066, 0x2069
	return unicode.IsControl(r) && r != '\n' && r != '\t' || lre <= r && r <= rlo || lri <= r && r <= pdi
}

// oneLine is printable text on one line.
func oneLine(text string) string { return strings.Join(strings.Fields(printable(text)), " ") }

func isTerminal(stream any) bool {
	file, ok := stream.(*os.File)
	return ok && term.IsTerminal(descriptor(file))
}

func descriptor(file *os.File) int { return int(file.Fd()) }
