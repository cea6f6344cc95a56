// Command agents runs one of five agents, each written in the file of its name.
// To start a program of your own from one, copy that file.
//
//	go run ./examples/agents NAME [flags]
package main

import (
	"fmt"
	"os"
)

var programs = map[string]func(){
	"llm":     llmMain,
	"job":     jobMain,
	"submit":  submitMain,
	"booking": bookingMain,
	"panel":   panelMain,
	"mounted": mountedMain,
}

func main() {
	if len(os.Args) < 2 || programs[os.Args[1]] == nil {
		fmt.Fprintln(os.Stderr, "usage: agents llm|job|submit|booking|panel|mounted [flags]")
		os.Exit(2)
	}
	os.Args = os.Args[1:]
	programs[os.Args[0]]()
}
