package httpd

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net/http"
	"strings"

	"terraform.local/pve/proxmox/internal/pvesim/api"
	"terraform.local/pve/proxmox/internal/pvesim/core"
)

// Reply is an HTTP response. PVE puts error texts in the status line, which
// net/http's server cannot do.
type Reply struct {
	Status int
	Reason string
	Body   []byte
	JSON   bool
	// Delayed marks a refused login, which PVE holds back for three seconds.
	Delayed bool
}

func firstLine(text string) string {
	line, _, _ := strings.Cut(text, "\n")
	return strings.TrimRight(line, "\r")
}

func plain(status int, text string) *Reply {
	return &Reply{Status: status, Reason: firstLine(text), Body: []byte(text)}
}

// Execute runs a call and encodes its result. The caller holds the cluster's mutex.
func Execute(c *core.Cluster, router *core.Router, call Call) *Reply {
	r := &core.Request{Worker: c.Worker(call.Node, call.User), Entry: call.Node, Method: call.Method, Path: call.Path, Upload: call.Upload}
	data, err := router.Serve(r, maps.Clone(call.Input))
	if err != nil {
		return Failure(api.AsError(err))
	}
	body := api.Object{"data": data}
	for name, value := range r.Extra {
		if value != any(0) && value != any("") {
			body[name] = value
		}
	}
	return encode(http.StatusOK, "OK", body)
}

// Failure is the reply that carries an error.
func Failure(failure *api.Error) *Reply {
	status := failure.HTTPStatus()
	if status >= core.StatusNoRoute {
		return &Reply{Status: status, Reason: firstLine(failure.Message)}
	}
	body := api.Object{"data": nil, "message": failure.Message}
	if len(failure.Params) > 0 {
		body["errors"] = failure.Params
	}
	reply := encode(status, firstLine(failure.Message), body)
	reply.Delayed = status == http.StatusUnauthorized
	return reply
}

func encode(status int, reason string, body api.Object) *Reply {
	var text bytes.Buffer
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(body); err != nil {
		return plain(http.StatusInternalServerError, err.Error())
	}
	return &Reply{Status: status, Reason: reason, Body: bytes.TrimSpace(text.Bytes()), JSON: true}
}

// Response converts the reply for a client, or for writing to a connection.
func (r *Reply) Response(req *http.Request) *http.Response {
	header := http.Header{"Server": {"pve-api-daemon/3.0"}, "Cache-Control": {"max-age=0"}}
	if r.JSON {
		header.Set("Content-Type", "application/json;charset=UTF-8")
	}
	return &http.Response{
		Status: fmt.Sprintf("%d %s", r.Status, r.Reason), StatusCode: r.Status,
		Proto: "HTTP/1.1", ProtoMajor: 1, ProtoMinor: 1,
		Header: header, Body: io.NopCloser(bytes.NewReader(r.Body)), ContentLength: int64(len(r.Body)),
		Close: r.Status >= http.StatusBadRequest, Request: req,
	}
}
