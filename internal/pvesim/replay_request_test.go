package pvesim_test

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"mime/multipart"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"terraform.local/pve/proxmox/internal/pvesim"
	"terraform.local/pve/proxmox/internal/pvesim/image"
)

const redacted = "<redacted>"

func (r *replay) request(s *step) *http.Request {
	params := r.params(s)
	target, body, contentType := r.sim.NodeEndpoint(cmp.Or(s.Via, pvesim.FirstNode))+"/api2/json"+r.path(s.Path), []byte(nil), "application/x-www-form-urlencoded"
	switch {
	case s.Encoding == "json":
		body, _ = json.Marshal(params)
		contentType = "application/json"
	case s.Encoding == "multipart":
		body, contentType = multipartBody(s, params)
	case s.Encoding == "" && (s.Method == http.MethodGet || s.Method == http.MethodDelete):
		target += "?" + formOf(params).Encode()
	default:
		body = []byte(formOf(params).Encode())
	}
	req, err := http.NewRequestWithContext(r.t.Context(), s.Method, target, bytes.NewReader(body))
	if err != nil {
		r.t.Fatal(err)
	}
	req.Header.Set("Content-Type", contentType)
	if s.Chunked {
		req.TransferEncoding = []string{"chunked"}
	}
	r.authorize(req, s.As)
	return req
}

func (r *replay) path(recorded string) string {
	parts := strings.Split(recorded, "/")
	for i, part := range parts {
		if plain, _ := url.PathUnescape(part); r.bound[plain] != "" {
			parts[i] = url.PathEscape(r.bound[plain])
		}
	}
	return strings.Join(parts, "/")
}

// params puts the simulator's random values, and passwords, in place of the recorded ones.
func (r *replay) params(s *step) map[string]any {
	params := map[string]any{}
	for name, value := range s.Params {
		params[name] = value
		if value == redacted {
			params[name] = password(s, name)
		} else if text, ok := value.(string); ok {
			params[name] = randomText.ReplaceAllStringFunc(text, func(random string) string {
				if r.bound[random] == "" {
					r.bound[random] = random
				}
				return r.bound[random]
			})
		}
	}
	return params
}

// password makes up one that fits the recorded result, since the real one was removed.
func password(s *step, param string) string {
	user, _ := s.Params["username"].(string)
	switch {
	case s.Status == http.StatusUnauthorized:
		return "wrong-password"
	case strings.Contains(fmt.Sprint(s.Body), param+":value must be at least"):
		return "abc"
	case strings.HasPrefix(user, "root"):
		return pvesim.RootPassword
	}
	return pvesim.Password
}

func formOf(params map[string]any) url.Values {
	form := url.Values{}
	for name, value := range params {
		items, isList := value.([]any)
		if !isList {
			items = []any{value}
		}
		for _, item := range items {
			form.Add(name, fmt.Sprint(item))
		}
	}
	return form
}

// multipartBody uploads a stand-in of the recorded size, and rewrites the
// step to expect the stand-in's checksum.
func multipartBody(s *step, params map[string]any) (body []byte, contentType string) {
	data := make([]byte, s.File.Size)
	if sample, ok := image.Samples()[s.File.Content]; ok {
		copy(data, sample.File.Data)
		checksums := strings.NewReplacer(sample.File.SHA256, fmt.Sprintf("%x", sha256.Sum256(data)))
		if text, ok := params["checksum"].(string); ok {
			params["checksum"] = checksums.Replace(text)
		}
		if s.Task != nil {
			s.Task.ExitStatus = checksums.Replace(s.Task.ExitStatus)
		}
	} else {
		copy(data, strings.Replace(strings.TrimPrefix(s.File.Content, "text: "), " and a newline", "\n", 1))
	}
	var buffer bytes.Buffer
	form := multipart.NewWriter(&buffer)
	addFile := func() {
		part, _ := form.CreateFormFile("filename", s.File.Filename)
		_, _ = part.Write(data)
	}
	if s.File.Position == "first" {
		addFile()
	}
	for _, name := range s.paramOrder {
		_ = form.WriteField(name, fmt.Sprint(params[name]))
	}
	if s.File.Position != "first" {
		addFile()
	}
	_ = form.Close()
	return buffer.Bytes(), form.FormDataContentType()
}

// UnmarshalJSON also keeps the order of the parameters, which matters in an upload.
func (s *step) UnmarshalJSON(text []byte) error {
	type fields step
	var raw struct{ Params json.RawMessage }
	if err := json.Unmarshal(text, (*fields)(s)); err != nil {
		return err
	}
	err := json.Unmarshal(text, &raw)
	s.paramOrder = slices.SortedFunc(maps.Keys(s.Params), func(a, b string) int {
		return bytes.Index(raw.Params, []byte(`"`+a+`":`)) - bytes.Index(raw.Params, []byte(`"`+b+`":`))
	})
	return err
}

func (r *replay) authorize(req *http.Request, caller string) {
	tokens := map[string]string{
		"user-token": pvesim.Token, "root-token": pvesim.RootToken,
		"unprivileged-token": r.newToken, "limited-token": r.newToken, "new-token": r.newToken,
		"wrong-secret": pvesim.Token + "0", "unknown-token": pvesim.User + "!nope=secret", "token-without-secret": pvesim.User + "!tf",
	}
	switch caller {
	case "none":
	case "invalid-ticket":
		req.Header.Set("Cookie", "PVEAuthCookie=PVE:root@pam:00000000::AAAA")
	case "user":
		r.logIn(req, pvesim.User, pvesim.Password)
	case "root", "root-no-csrf":
		if r.logIn(req, pvesim.RootUser, pvesim.RootPassword); caller != "root" {
			req.Header.Del("CSRFPreventionToken")
		}
	default:
		if tokens[caller] == "" {
			r.t.Fatalf("there is no token for the caller %q", caller)
		}
		req.Header.Set("Authorization", "PVEAPIToken="+tokens[caller])
	}
}

func (r *replay) logIn(req *http.Request, user, password string) {
	var session struct{ Ticket, CSRFPreventionToken string }
	data := r.sim.MustCall(r.t, http.MethodPost, "/access/ticket", pvesim.Params{"username": user, "password": password})
	if err := json.Unmarshal(data, &session); err != nil {
		r.t.Fatal(err)
	}
	req.Header.Set("Cookie", "PVEAuthCookie="+session.Ticket)
	req.Header.Set("CSRFPreventionToken", session.CSRFPreventionToken)
}

func (r *replay) send(req *http.Request) *outcome {
	resp, err := r.sim.Transport().RoundTrip(req)
	if err != nil {
		return &outcome{Reason: err.Error()}
	}
	defer func() { _ = resp.Body.Close() }()
	text, _ := io.ReadAll(resp.Body)
	got := &outcome{Status: resp.StatusCode, Reason: resp.Status[len("200 "):]}
	if json.Unmarshal(text, &got.Body) != nil {
		got.Body = string(text)
	}
	return got
}
