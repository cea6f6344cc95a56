package ca2a

import (
	"bytes"
	"encoding/hex"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

const (
	// maxInteger is the largest whole number that no other rounds to in a double.
	maxInteger = 1<<53 - 1
	// maxText bounds, in bytes, each id, capability, nonce and challenge.
	maxText = 1024
)

// canonical returns a value's RFC 8785 bytes.
func canonical(value any) ([]byte, error) {
	data, err := json.Marshal(value)
	if err != nil {
		return nil, err
	}
	err = (*jsontext.Value)(&data).Canonicalize()
	return data, err
}

// decodeIntegers decodes JSON in which every number must be written as an integer.
func decodeIntegers(data []byte) (value any, err error) {
	if err := json.Unmarshal(data, &value); err != nil {
		return nil, fmt.Errorf("invalid JSON: %w", err)
	}
	decoder := jsontext.NewDecoder(bytes.NewBuffer(data))
	for token, err := decoder.ReadToken(); err == nil; token, err = decoder.ReadToken() {
		if token.Kind() == '0' && strings.ContainsAny(token.String(), ".eE") {
			return nil, fmt.Errorf("%.80s must be written as an integer, not as %.40s", decoder.StackPointer(), token)
		}
	}
	return value, nil
}

// orNull returns nil for empty text.
func orNull(text string) any {
	if text == "" {
		return nil
	}
	return text
}

// An object reads the members of a decoded JSON object, and keeps the first fault.
type object struct {
	members map[string]any
	err     error
}

func objectOf(value any) *object {
	members, ok := value.(map[string]any)
	if !ok {
		return &object{err: errors.New("must be an object")}
	}
	return &object{members: members}
}

func (o *object) require(ok bool, name, rule string) {
	if !ok && o.err == nil {
		o.err = fmt.Errorf("%.80s %s", name, rule)
	}
}

func (o *object) has(name string) bool {
	_, ok := o.members[name]
	return ok
}

func (o *object) only(names ...string) {
	for name := range o.members {
		o.require(slices.Contains(names, name), name, "is not a known member")
	}
}

func (o *object) text(name string) string {
	text, _ := o.members[name].(string)
	o.require(isText(text), name, textRule)
	return text
}

// nullableText returns "" for null. The member must be present.
func (o *object) nullableText(name string) string {
	o.require(o.has(name), name, "must be present, even if null")
	if o.members[name] == nil {
		return ""
	}
	return o.text(name)
}

func (o *object) texts(name string) []string {
	items, ok := o.members[name].([]any)
	o.require(ok, name, "must be an array")
	texts := make([]string, len(items))
	for i, item := range items {
		texts[i], ok = item.(string)
		o.require(ok, name, "must hold only strings")
	}
	return texts
}

func (o *object) integer(name string) int64 {
	number, ok := o.members[name].(float64)
	o.require(ok && number == math.Trunc(number) && 0 <= number && number <= maxInteger, name, integerRule)
	return int64(number)
}

// time returns the zero time if the member is absent.
func (o *object) time(name string) time.Time {
	if !o.has(name) {
		return time.Time{}
	}
	return time.Unix(o.integer(name), 0)
}

const (
	textRule    = "must be a string of 1 to 1024 bytes"
	integerRule = "must be a whole number from 0 to 2^53-1"
)

func isText(text string) bool { return text != "" && len(text) <= maxText && utf8.ValidString(text) }

// fromHex returns nil unless text is size bytes in lower-case hex.
func fromHex(text string, size int) []byte {
	if len(text) != 2*size || strings.ToLower(text) != text {
		return nil
	}
	data, err := hex.DecodeString(text)
	if err != nil {
		return nil
	}
	return data
}

func sorted(texts []string) []string {
	if slices.IsSorted(texts) {
		return texts
	}
	return slices.Sorted(slices.Values(texts))
}
