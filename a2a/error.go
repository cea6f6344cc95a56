package a2a

import (
	"errors"
	"fmt"
	"net/http"
	"time"
)

// A Code is a kind of error. Its value is the JSON-RPC error code. A Code is
// itself an error, so that errors.Is(err, a2a.ErrTaskNotFound) holds for an
// [Error] of that kind from any version and transport.
type Code int32 //nolint:errname // The constants are the sentinels; the type classifies them.

// The errors of A2A.
const (
	ErrTaskNotFound                   Code = -32001
	ErrTaskNotCancelable              Code = -32002
	ErrPushNotificationNotSupported   Code = -32003
	ErrUnsupportedOperation           Code = -32004
	ErrContentTypeNotSupported        Code = -32005
	ErrInvalidAgentResponse           Code = -32006
	ErrExtendedAgentCardNotConfigured Code = -32007
	ErrExtensionSupportRequired       Code = -32008
	ErrVersionNotSupported            Code = -32009
)

// The errors of JSON-RPC, which the other transports have too.
const (
	ErrParse          Code = -32700
	ErrInvalidRequest Code = -32600
	ErrMethodNotFound Code = -32601
	ErrInvalidParams  Code = -32602
	ErrInternal       Code = -32603
)

// The errors that A2A leaves to the transport. They have their HTTP status on
// JSON-RPC too, and numbers outside the range that JSON-RPC reserves.
const (
	ErrUnauthenticated  Code = -31401
	ErrPermissionDenied Code = -31403
	ErrTooLarge         Code = -31413
	ErrRateLimited      Code = -31429
	ErrUnavailable      Code = -31503
	// ErrOverloaded is the 503 of a server that is full, and so did nothing.
	ErrOverloaded Code = -31529
)

// The gRPC status codes that errors map to.
const (
	grpcInvalidArgument    = 3
	grpcNotFound           = 5
	grpcPermissionDenied   = 7
	grpcResourceExhausted  = 8
	grpcFailedPrecondition = 9
	grpcUnimplemented      = 12
	grpcInternal           = 13
	grpcUnavailable        = 14
	grpcUnauthenticated    = 16
)

type codeInfo struct {
	reason, text string
	http         int
	grpc         uint32
}

var codes = map[Code]codeInfo{
	ErrTaskNotFound:                   {"TASK_NOT_FOUND", "task not found", http.StatusNotFound, grpcNotFound},
	ErrTaskNotCancelable:              {"TASK_NOT_CANCELABLE", "task cannot be canceled", http.StatusBadRequest, grpcFailedPrecondition},
	ErrPushNotificationNotSupported:   {"PUSH_NOTIFICATION_NOT_SUPPORTED", "push notifications are not supported", http.StatusBadRequest, grpcFailedPrecondition},
	ErrUnsupportedOperation:           {"UNSUPPORTED_OPERATION", "operation is not supported", http.StatusBadRequest, grpcFailedPrecondition},
	ErrContentTypeNotSupported:        {"CONTENT_TYPE_NOT_SUPPORTED", "content type is not supported", http.StatusBadRequest, grpcInvalidArgument},
	ErrInvalidAgentResponse:           {"INVALID_AGENT_RESPONSE", "invalid agent response", http.StatusInternalServerError, grpcInternal},
	ErrExtendedAgentCardNotConfigured: {"EXTENDED_AGENT_CARD_NOT_CONFIGURED", "extended agent card is not configured", http.StatusBadRequest, grpcFailedPrecondition},
	ErrExtensionSupportRequired:       {"EXTENSION_SUPPORT_REQUIRED", "a required extension is missing", http.StatusBadRequest, grpcFailedPrecondition},
	ErrVersionNotSupported:            {"VERSION_NOT_SUPPORTED", "version is not supported", http.StatusBadRequest, grpcFailedPrecondition},
	ErrParse:                          {"PARSE_ERROR", "invalid JSON", http.StatusBadRequest, grpcInvalidArgument},
	ErrInvalidRequest:                 {"INVALID_REQUEST", "invalid request", http.StatusBadRequest, grpcInvalidArgument},
	ErrMethodNotFound:                 {"METHOD_NOT_FOUND", "method not found", http.StatusNotFound, grpcUnimplemented},
	ErrInvalidParams:                  {"INVALID_PARAMS", "invalid params", http.StatusBadRequest, grpcInvalidArgument},
	ErrInternal:                       {"INTERNAL_ERROR", "internal error", http.StatusInternalServerError, grpcInternal},
	ErrUnauthenticated:                {"UNAUTHENTICATED", "authentication is required", http.StatusUnauthorized, grpcUnauthenticated},
	ErrPermissionDenied:               {"PERMISSION_DENIED", "permission denied", http.StatusForbidden, grpcPermissionDenied},
	ErrTooLarge:                       {"REQUEST_TOO_LARGE", "request is too large", http.StatusRequestEntityTooLarge, grpcResourceExhausted},
	ErrRateLimited:                    {"RATE_LIMITED", "too many requests", http.StatusTooManyRequests, grpcResourceExhausted},
	ErrUnavailable:                    {"UNAVAILABLE", "agent is unavailable", http.StatusServiceUnavailable, grpcUnavailable},
	ErrOverloaded:                     {"OVERLOADED", "agent is overloaded", http.StatusServiceUnavailable, grpcResourceExhausted},
}

// info treats a code of another server's own as an internal error.
func (c Code) info() codeInfo {
	if info, ok := codes[c]; ok {
		return info
	}
	return codes[ErrInternal]
}

// Error returns a short description, such as "task not found".
func (c Code) Error() string { return c.info().text }

// Reason returns the code's name in a google.rpc.ErrorInfo, such as "TASK_NOT_FOUND".
func (c Code) Reason() string { return c.info().reason }

// HTTPStatus returns the status of a REST reply with this code.
func (c Code) HTTPStatus() int { return c.info().http }

// GRPCCode returns the status code of a gRPC reply with this code.
func (c Code) GRPCCode() uint32 { return c.info().grpc }

// CodeForReason is the inverse of [Code.Reason].
func CodeForReason(reason string) (Code, bool) {
	for code, info := range codes {
		if info.reason == reason {
			return code, true
		}
	}
	return 0, false
}

// An Error is a refusal or a failure that is meant for the caller. All of it
// goes on the wire.
type Error struct {
	Code    Code
	Message string
	// Metadata is that of the reply's google.rpc.ErrorInfo.
	Metadata map[string]string
	// RetryAfter, if not zero, is how long to wait before trying again.
	RetryAfter time.Duration
	// Challenge, if not empty, is the reply's WWW-Authenticate header.
	Challenge string
}

// Errorf returns an [Error] whose message is formatted as by [fmt.Sprintf].
func Errorf(code Code, format string, args ...any) *Error {
	return &Error{Code: code, Message: fmt.Sprintf(format, args...)}
}

// Error returns the message, or without one the code's description.
func (e *Error) Error() string {
	if e.Message == "" {
		return e.Code.Error()
	}
	return e.Message
}

// Unwrap returns the code.
func (e *Error) Unwrap() error { return e.Code }

// AsError returns what a caller may be told of err: the [Error] or [Code] in
// its chain and true, or else a bare [ErrInternal] and false.
func AsError(err error) (*Error, bool) {
	if e, ok := errors.AsType[*Error](err); ok {
		return e, true
	}
	if code, ok := errors.AsType[Code](err); ok {
		return &Error{Code: code, Message: code.Error()}, true
	}
	return &Error{Code: ErrInternal, Message: ErrInternal.Error()}, false
}
