package config

import (
	"flag"
	"fmt"
	"log/slog"
	"reflect"
	"strings"
	"time"
)

// Register adds a flag for each setting to flags. Their values are read and
// checked by [LoadEnv].
func Register(flags *flag.FlagSet) {
	for _, f := range fields {
		flags.Var(&flagValue{field: f}, f.key, fmt.Sprintf("%s [$%s]", f.help, f.env))
	}
}

// Defaults returns the settings of a server that is given none.
func Defaults() Settings {
	var s Settings
	for _, f := range fields {
		if f.def != "" {
			_ = f.set(&s, f.def) // LoadEnv checks them again.
		}
	}
	return s
}

// LoadEnv resolves the settings, with the variables that getenv returns. A flag
// wins over code, code over a variable, a variable over the file, and the file
// over the default. An empty variable counts as unset.
//
// flags may be nil; otherwise it was given to [Register] and has been parsed.
// The functions in code may run twice, each time on fresh settings.
func LoadEnv(getenv func(string) string, flags *flag.FlagSet, code ...func(*Settings) error) (Settings, error) {
	s := Defaults()
	if err := s.override(getenv, flags, code); err != nil {
		return s, err
	}
	if path := s.Config; path != "" {
		s = Defaults()
		if err := s.readFile(path); err != nil {
			return s, err
		}
		if err := s.override(getenv, flags, code); err != nil {
			return s, err
		}
	}
	return s, s.validate()
}

// Set reads text into the setting with the given key.
func (s *Settings) Set(key, text string) error {
	for _, f := range fields {
		if f.key == key {
			if err := f.set(s, text); err != nil {
				return fmt.Errorf("%s: %w", key, err)
			}
			return nil
		}
	}
	return fmt.Errorf("there is no setting %q", key)
}

// override applies everything that wins over the file.
func (s *Settings) override(getenv func(string) string, flags *flag.FlagSet, code []func(*Settings) error) error {
	for _, f := range fields {
		if text := getenv(f.env); strings.TrimSpace(text) != "" {
			if err := f.set(s, text); err != nil {
				return fmt.Errorf("%s: %w", f.env, err)
			}
		}
	}
	for _, apply := range code {
		if err := apply(s); err != nil {
			return err
		}
	}
	if flags == nil {
		return nil
	}
	for _, f := range fields {
		registered := flags.Lookup(f.key)
		if registered == nil {
			continue
		}
		if value, ok := registered.Value.(*flagValue); ok && value.given {
			if err := f.set(s, value.text); err != nil {
				return fmt.Errorf("--%s: %w", f.key, err)
			}
		}
	}
	return nil
}

// A flagValue only remembers its text: package flag would print a bad one,
// secret or not.
type flagValue struct {
	field *field
	text  string
	given bool
}

func (v *flagValue) Set(text string) error {
	if v.given && v.field.isList() {
		text = v.text + "," + text
	}
	v.text, v.given = text, true
	return nil
}

func (v *flagValue) String() string {
	if v.field == nil {
		return ""
	}
	return v.field.def
}

func (v *flagValue) IsBoolFlag() bool { return v.field.typ.Kind() == reflect.Bool }

// Type names the value in the help of a command that uses pflag.
func (v *flagValue) Type() string {
	switch v.field.typ {
	case reflect.TypeFor[time.Duration]():
		return "duration"
	case reflect.TypeFor[Bytes]():
		return "size"
	case reflect.TypeFor[slog.Level]():
		return "level"
	}
	if v.field.isList() {
		return "list"
	}
	return v.field.typ.String()
}
