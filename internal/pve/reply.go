package pve

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net/http"
	"strconv"
	"strings"
)

// Statuses of the proxy between nodes.
const (
	statusNoRoute     = 595 // could not connect: nothing was sent
	statusProxyBroken = 596 // this and above: the hop broke or timed out
)

// Reply holds the top-level fields of a successful reply.
type Reply map[string]json.RawMessage

// Decode decodes one field into out. A missing field leaves out as it is.
func (r Reply) Decode(field string, out any) error {
	raw, ok := r[field]
	if !ok {
		return nil
	}
	if err := json.Unmarshal(raw, out); err != nil {
		return fmt.Errorf("cannot read %q in the reply: %w", field, err)
	}
	return nil
}

func readReply(endpoint Endpoint, resp *http.Response, body []byte) (Reply, *Error) {
	var reply Reply
	isJSON := json.Unmarshal(body, &reply) == nil
	status := resp.StatusCode
	_, hasData := reply["data"]
	if status == http.StatusOK && isJSON && hasData {
		return reply, nil
	}
	e := &Error{Status: status}
	if status < http.StatusBadRequest || status == http.StatusNotFound && !hasData {
		// Proxmox has a 404 only for notifications, so this must never pass for a missing object.
		e.Message = fmt.Sprintf("%s did not answer like a Proxmox VE API (HTTP %d)", endpoint, status)
		e.Advice = "Check endpoint; Proxmox serves https on port 8006. If an access gateway asks for a login, pass its credentials in headers."
		if status == http.StatusOK {
			e.kinds = []error{ErrOutcomeUnknown}
		}
		return nil, e
	}

	e.Message = errorText(resp, reply, body)
	// Details that cannot be read leave the message to speak for itself.
	_ = reply.Decode("errors", &e.Params)
	for name, text := range e.Params {
		e.Params[name] = strings.TrimSpace(text)
	}
	switch {
	case status == statusNoRoute:
		e.kinds, e.Advice = []error{ErrUnreachable, ErrOffline}, adviceOffline
	case status == http.StatusTooManyRequests:
		e.kinds, e.transient = []error{ErrUnreachable}, true
		e.Advice = "A gateway limits the rate of requests. Lower max_requests."
	case status == statusProxyBroken && strings.Contains(e.Message, "certificate verify failed"):
		e.kinds, e.Advice = []error{errNodeDistrusted, ErrUnreachable, ErrOffline}, adviceDistrusted
	case status >= statusProxyBroken:
		e.kinds, e.transient, e.Advice = []error{ErrOutcomeUnknown, ErrOffline}, true, adviceUnknown
	case isGatewayFault(status):
		e.kinds, e.transient, e.endpointDown, e.Advice = []error{ErrOutcomeUnknown}, true, true, adviceUnknown
	default:
		e.classify()
	}
	return nil, e
}

// isGatewayFault covers reverse proxies, and the 52x of tunnel services.
func isGatewayFault(status int) bool {
	return status >= http.StatusBadGateway && status <= http.StatusGatewayTimeout || status >= 520 && status <= 530
}

// errorText looks where the versions of Proxmox put it: the body's message,
// the status line, a plain body.
func errorText(resp *http.Response, reply Reply, body []byte) string {
	var message string
	if reply.Decode("message", &message) == nil && strings.TrimSpace(message) != "" {
		return strings.TrimSpace(message)
	}
	reason := strings.TrimSpace(strings.TrimPrefix(resp.Status, strconv.Itoa(resp.StatusCode)))
	if reason != "" && reason != http.StatusText(resp.StatusCode) {
		return reason
	}
	if text := strings.TrimSpace(string(body)); reply == nil && text != "" && text[0] != '<' && len(text) <= 1000 {
		return text
	}
	return strings.TrimSpace(fmt.Sprintf("HTTP %d %s", resp.StatusCode, cmp.Or(reason, http.StatusText(resp.StatusCode))))
}
