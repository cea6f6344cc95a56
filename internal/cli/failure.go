package cli

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/parley-a2a/parley/a2a"
	"github.com/parley-a2a/parley/ca2a"
)

const (
	exitOK          = 0
	exitFailed      = 1
	exitUsage       = 2
	exitUnreachable = 3
	exitAuth        = 4
	exitTimeout     = 5
	exitInterrupted = 130
)

// The CLI specification's codes for failures that the protocol does not name,
// and one of Parley's.
const (
	codeCardInvalid        = "A2ACLI_ERR_CARD_INVALID"
	codeInternal           = "A2ACLI_ERR_INTERNAL"
	codeUsage              = "A2ACLI_ERR_USAGE"
	codeCardNotFound       = "A2ACLI_ERR_CARD_NOT_FOUND"
	codeUnreachable        = "A2ACLI_ERR_UNREACHABLE"
	codeCredentialsMissing = "A2ACLI_ERR_CREDENTIALS_MISSING" //nolint:gosec // An error's name.
	codeAuthFailed         = "A2ACLI_ERR_AUTH_FAILED"
	codeTimeout            = "A2ACLI_ERR_TIMEOUT"
	codeInterrupted        = "PARLEY_ERR_INTERRUPTED"
)

// exitCodes holds the exit codes other than exitFailed.
var exitCodes = map[string]int{
	codeUsage:              exitUsage,
	codeCardNotFound:       exitUnreachable,
	codeUnreachable:        exitUnreachable,
	codeCredentialsMissing: exitAuth,
	codeAuthFailed:         exitAuth,
	codeTimeout:            exitTimeout,
	codeInterrupted:        exitInterrupted,
}

// A failure is an error as the user sees it. A command may return any error;
// it returns a failure to choose the code or to give a hint.
type failure struct {
	Code    string `json:"code"`
	Message string `json:"message"`
	// Hint says what to do about it.
	Hint    string `json:"hint"`
	A2ACode *int32 `json:"a2aCode"`
}

func (f *failure) Error() string { return f.Message }

// usagef reports a fault in the arguments or in a file that they name.
func usagef(format string, args ...any) error {
	return &failure{Code: codeUsage, Message: fmt.Sprintf(format, args...)}
}

func asFailure(err error) *failure {
	if f, ok := errors.AsType[*failure](err); ok {
		return f
	}
	if refusal, ok := ca2a.AsError(err); ok {
		return &failure{Code: refusal.Code, Message: refusal.Message}
	}
	f := &failure{Code: codeInternal, Message: err.Error()}
	switch e, isProtocol := a2a.AsError(err); {
	case errors.Is(err, context.Canceled):
		f.Code, f.Message = codeInterrupted, "interrupted"
	case errors.Is(err, context.DeadlineExceeded):
		f.Code, f.Message, f.Hint = codeTimeout, "timed out", "raise --timeout to wait longer"
	case isProtocol:
		f.Code, f.A2ACode = protocolName(e.Code), new(int32(e.Code))
	}
	return f
}

// protocolName returns a code's name in the specification, such as TaskNotFoundError.
func protocolName(code a2a.Code) string {
	if code == a2a.ErrParse {
		return "JSONParseError"
	}
	var name strings.Builder
	for word := range strings.SplitSeq(strings.TrimSuffix(code.Reason(), "_ERROR"), "_") {
		name.WriteString(word[:1] + strings.ToLower(word[1:]))
	}
	return name.String() + "Error"
}

// report shows an error and returns the exit code for it.
func (a *app) report(cmd *cobra.Command, err error) int {
	if errors.Is(err, errReported) {
		return exitFailed
	}
	f := asFailure(err)
	if f.Code == codeUsage && f.Hint == "" {
		f.Hint = fmt.Sprintf("see %q", cmd.CommandPath()+" --help")
	}
	if a.lines = true; a.output != jsonOutput || a.printJSON(map[string]*failure{"error": f}) != nil {
		a.printFailure(f)
	}
	if exit, ok := exitCodes[f.Code]; ok {
		return exit
	}
	return exitFailed
}

func (a *app) printFailure(f *failure) {
	line := f.Message
	if f.Hint != "" {
		line += "; " + f.Hint
	}
	a.notef("Error: %s (%s)", line, f.Code)
}
