// Command genschema writes the JSON Schema of the settings file to the path it is given.
package main

import (
	"log"
	"os"

	"github.com/parley-a2a/parley/internal/config"
)

func main() {
	if len(os.Args) != 2 {
		log.Fatal("usage: genschema FILE")
	}
	schema, err := config.Schema()
	if err == nil {
		err = os.WriteFile(os.Args[1], schema, 0o644) //nolint:gosec // A committed, public file.
	}
	if err != nil {
		log.Fatal(err)
	}
}
