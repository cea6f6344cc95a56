package cli

import (
	"bytes"
	"io"
	"os"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// maxInput bounds a file or stdin that is read whole.
const maxInput = 256 << 20

// readFile reads a file that an argument names, or stdin for "-".
func (a *app) readFile(path string) ([]byte, error) {
	source := a.Stdin
	if path != "-" {
		file, err := os.Open(path)
		if err != nil {
			return nil, usagef("%v", err)
		}
		defer file.Close()
		source = file
	}
	data, err := io.ReadAll(io.LimitReader(source, maxInput+1))
	switch {
	case err != nil:
		return nil, usagef("%v", err)
	case len(data) > maxInput:
		return nil, usagef("%s is larger than %d MiB", inputName(path), maxInput>>20)
	}
	return data, nil
}

// readText is readFile for text. It returns UTF-8 with no byte order mark.
func (a *app) readText(path string) ([]byte, error) {
	data, err := a.readFile(path)
	if err != nil {
		return nil, err
	}
	return decodeText(inputName(path), data)
}

func decodeText(name string, data []byte) ([]byte, error) {
	text, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	if err != nil || !utf8.Valid(text) || bytes.IndexByte(text, 0) >= 0 {
		return nil, &failure{Code: codeUsage, Message: name + " is not UTF-8 text", Hint: "save it as UTF-8"}
	}
	return text, nil
}

// unixLines ends each line with a newline, since the parsers of .env, Cedar and
// PEM files do not take a carriage return for the end of one.
func unixLines(text []byte) []byte {
	return []byte(strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(string(text)))
}

func inputName(path string) string {
	if path == "-" {
		return "stdin"
	}
	return path
}
