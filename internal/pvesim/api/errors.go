// Package api holds the stateless rules of the Proxmox VE API: its errors,
// parameter schemas, value formats and property strings.
package api

import (
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
)

// Object is a JSON object in a reply. PVE does not type its replies, and the
// simulator has to reproduce that.
type Object = map[string]any

// Error is a failure as PVE reports it.
type Error struct {
	// Status is the HTTP status of a typed exception. It is 0 for a plain
	// failure, which is answered with 500.
	Status int
	// Message is the exact text, with its final newline if it has one.
	Message string
	// Params maps each rejected parameter to the reason.
	Params map[string]string
}

// Error renders the failure as PVE does when it quotes it in another message
// or in a task's status, less the final newline.
func (e *Error) Error() string {
	var text strings.Builder
	if e.Status != 0 {
		fmt.Fprintf(&text, "%d ", e.Status)
	}
	text.WriteString(strings.TrimSuffix(e.Message, "\n"))
	for _, name := range slices.Sorted(maps.Keys(e.Params)) {
		fmt.Fprintf(&text, "\n%s: %s", name, e.Params[name])
	}
	return text.String()
}

// HTTPStatus is the status of the reply that carries the failure.
func (e *Error) HTTPStatus() int {
	if e.Status == 0 {
		return http.StatusInternalServerError
	}
	return e.Status
}

// Failf is a plain failure: a 500, or the status of a task. It adds the final
// newline. Quoting another error with %v flattens it, as PVE does.
func Failf(format string, args ...any) error {
	return &Error{Message: fmt.Sprintf(format, args...) + "\n"}
}

// FailAt is a failure to which Perl appends its origin, such as
// "Storage/LvmThinPlugin.pm" and a line.
func FailAt(module string, line int, text string) error {
	return Failf("%s at /usr/share/perl5/PVE/%s line %d.", text, module, line)
}

// BadParamf is a 400 for one parameter. It adds no newline to the reason.
func BadParamf(name, format string, args ...any) error {
	return BadParams(map[string]string{name: fmt.Sprintf(format, args...)})
}

// BadParams is a 400 for several parameters.
func BadParams(reasons map[string]string) error {
	return &Error{Status: http.StatusBadRequest, Message: "Parameter verification failed.\n", Params: reasons}
}

// Forbidden is a 403. The detail, if any, is put in parentheses.
func Forbidden(detail string) error {
	if detail != "" {
		detail = " (" + detail + ")"
	}
	return &Error{Status: http.StatusForbidden, Message: "Permission check failed" + detail + "\n"}
}

// AsError gives the reply for any error. One that wraps a typed exception in
// more text becomes a 500.
func AsError(err error) *Error {
	if typed, ok := errors.AsType[*Error](err); ok && typed.Error() == err.Error() {
		return typed
	}
	return &Error{Message: err.Error() + "\n"}
}
