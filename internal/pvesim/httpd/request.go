// Package httpd is the HTTP layer of a simulated node: it authenticates and
// decodes requests and encodes replies the way pveproxy does.
package httpd

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"mime"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"terraform.local/pve/proxmox/internal/pvesim/access"
	"terraform.local/pve/proxmox/internal/pvesim/api"
	"terraform.local/pve/proxmox/internal/pvesim/core"
)

// Prefix starts the path of every API call.
const Prefix = "/api2/json"

const maxBody = 512 << 10

var uploadPath = regexp.MustCompile(`^/nodes/[^/]+/storage/([^/]+)/upload$`)

// Call is a decoded request.
type Call struct {
	// Node is the node that received it.
	Node         string
	Method, Path string
	User         string
	Input        api.Input
	Upload       *core.File
}

// Decode authenticates a request and reads its parameters. If the HTTP layer
// refuses it, the call is incomplete and there is a reply.
func Decode(c *core.Cluster, node string, req *http.Request) (Call, *Reply) {
	path, isAPI := strings.CutPrefix(asLatin1(req.URL.Path), Prefix)
	call := Call{Node: node, Method: req.Method, Path: path, Input: api.Input{}}
	switch {
	case !slices.Contains([]string{http.MethodGet, http.MethodPost, http.MethodPut, http.MethodDelete}, req.Method):
		return call, &Reply{Status: http.StatusNotImplemented, Reason: fmt.Sprintf("method '%s' not available", req.Method)}
	case isChunked(req):
		return call, plain(http.StatusNotImplemented, "chunked transfer encoding not supported")
	case !isAPI:
		return call, plain(http.StatusInternalServerError, fmt.Sprintf("no such file '%s'", req.URL.Path))
	}
	var upload []string
	if req.Method == http.MethodPost {
		upload = uploadPath.FindStringSubmatch(path)
	}
	var err error
	c.Do(func() { call.User, err = authenticate(c, req, call, upload) })
	if err != nil {
		refusal := api.AsError(err)
		return call, &Reply{Status: refusal.Status, Reason: firstLine(refusal.Message), Delayed: true}
	}
	query := decodeForm(req.URL.RawQuery)
	delete(query, "_dc")
	if req.ContentLength > 0 && upload != nil {
		call.Input = query
		return call, call.readUpload(req)
	}
	if req.ContentLength > 0 {
		if refusal := call.readBody(req); refusal != nil {
			return call, refusal
		}
	}
	maps.Copy(call.Input, query)
	return call, nil
}

// asLatin1 takes each byte for a character. PVE decodes only parameters as UTF-8.
func asLatin1(text string) string {
	characters := make([]rune, len(text))
	for i, b := range []byte(text) {
		characters[i] = rune(b)
	}
	return string(characters)
}

// isChunked also covers a request that was handed over in process, and that
// Go's client would have sent in chunks.
func isChunked(req *http.Request) bool {
	return len(req.TransferEncoding) > 0 || req.ContentLength <= 0 && req.Body != nil && req.Body != http.NoBody
}

func authenticate(c *core.Cluster, req *http.Request, call Call, upload []string) (string, error) {
	if access.IsPublic(call.Method, call.Path) {
		return "", nil
	}
	header := req.Header.Get("Authorization")
	creds := access.Credentials{
		Ticket:    authValue(req.Header.Get("Cookie")+" "+header, "PVEAuthCookie"),
		Token:     authValue(header, "PVEAPIToken"),
		CSRF:      req.Header.Get("CSRFPreventionToken"),
		NeedsCSRF: call.Method != http.MethodGet && upload == nil,
	}
	user, err := access.Authenticate(c, creds)
	if err == nil && upload != nil {
		err = c.Worker(call.Node, user).Check(core.ACLPath("/storage/"+upload[1]), "Datastore.AllocateTemplate")
	}
	return user, err
}

// authValue finds "name=value" or "name value" in a header.
func authValue(header, name string) string {
	_, rest, found := strings.Cut(header, name)
	if !found || !strings.HasPrefix(rest, "=") && !strings.HasPrefix(rest, " ") {
		return ""
	}
	value, _, _ := strings.Cut(rest[1:], ";")
	return asLatin1(unescape(strings.TrimSpace(value)))
}

func (call *Call) readBody(req *http.Request) *Reply {
	contentType := req.Header.Get("Content-Type")
	mediaType, _, _ := mime.ParseMediaType(contentType)
	switch {
	case call.Method != http.MethodPost && call.Method != http.MethodPut:
		return plain(http.StatusNotImplemented, fmt.Sprintf("Unexpected content for method '%s'", call.Method))
	case req.ContentLength > maxBody:
		return plain(http.StatusNotImplemented, "for data too large")
	case mediaType != "" && mediaType != "application/x-www-form-urlencoded" && mediaType != "application/json":
		return plain(http.StatusVariantAlsoNegotiates, fmt.Sprintf("upload 'Content-Type '%s' not implemented", contentType))
	}
	body, err := io.ReadAll(req.Body)
	if err != nil {
		return &Reply{Status: http.StatusBadRequest, Reason: "Bad Request"}
	}
	if mediaType != "application/json" {
		call.Input = decodeForm(string(body))
		return nil
	}
	decoder := json.NewDecoder(bytes.NewReader(body))
	decoder.UseNumber()
	var fields map[string]any
	if err := decoder.Decode(&fields); err != nil {
		return plain(http.StatusInternalServerError, "malformed JSON string: "+err.Error()+"\n")
	}
	for name, value := range fields {
		call.Input[name] = numbersAsText(value)
	}
	return nil
}

// numbersAsText drops the difference between numbers and strings, as Perl does.
func numbersAsText(value any) any {
	switch typed := value.(type) {
	case json.Number:
		if strings.Contains(typed.String(), ".") && !strings.ContainsAny(typed.String(), "eE") {
			return strings.TrimSuffix(strings.TrimRight(typed.String(), "0"), ".")
		}
		return typed.String()
	case []any:
		for i, item := range typed {
			typed[i] = numbersAsText(item)
		}
	}
	return value
}

// decodeForm reads a query or a form. Unlike Go, PVE also splits at
// semicolons, and cuts a value at a second equals sign.
func decodeForm(text string) api.Input {
	input := api.Input{}
	for pair := range strings.FieldsFuncSeq(text, func(r rune) bool { return r == '&' || r == ';' }) {
		parts := strings.Split(strings.ReplaceAll(pair, "+", " "), "=")
		name := unescape(parts[0])
		if len(parts) == 1 {
			input[name] = nil
			continue
		}
		value := unescape(parts[1])
		switch earlier := input[name].(type) {
		case string:
			input[name] = []any{earlier, value}
		case []any:
			input[name] = append(earlier, value)
		default:
			input[name] = value
		}
	}
	return input
}

var escape = regexp.MustCompile(`%[0-9a-fA-F]{2}`)

// unescape decodes valid percent escapes and leaves the others.
func unescape(text string) string {
	if decoded, err := url.PathUnescape(text); err == nil {
		return decoded
	}
	return escape.ReplaceAllStringFunc(text, unescape)
}
