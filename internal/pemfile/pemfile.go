// Package pemfile reads certificates and keys as editors save them.
package pemfile

import (
	"bytes"
	"os"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// Read returns a file as UTF-8 without byte order marks. Package pem would
// silently pass over the block after one, in files joined by cat too.
func Read(path string) ([]byte, error) {
	data, err := os.ReadFile(path)
	if err == nil {
		data, _, err = transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	}
	return bytes.ReplaceAll(data, []byte("\ufeff"), nil), err
}
