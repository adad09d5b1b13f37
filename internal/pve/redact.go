package pve

import (
	"net/url"
	"regexp"
	"slices"
	"strings"
)

// Hiding anything shorter would garble ordinary words, and so give it away.
const shortestSecret = 6

var secretParam = regexp.MustCompile(`password|secret|token$|^key$|-key$|keyring|tfa-challenge|(^|-)data$|headers$`)

// secretsOf lists what an error about req must not repeat, should the server
// or a gateway echo it.
func (c *Client) secretsOf(req request) []string {
	secrets := slices.Clone(c.secrets)
	if req.ticket != nil {
		secrets = append(secrets, req.ticket.Value, req.ticket.CSRF)
	}
	for name, values := range req.params {
		if secretParam.MatchString(name) {
			secrets = append(secrets, values...)
		}
	}
	if u, err := url.Parse(req.params.Get("url")); err == nil {
		password, _ := u.User.Password()
		secrets = append(secrets, u.User.String(), password, u.RawQuery)
	}
	return secrets
}

// Redact hides secrets in a text. One that is too short to be told from ordinary words stays.
func Redact(text string, secrets ...string) string {
	for _, secret := range secrets {
		if len(secret) >= shortestSecret {
			text = strings.ReplaceAll(text, secret, "***")
		}
	}
	return text
}

// redactText also hides the login and query of any URL: the log of a download
// shows those of its redirects too.
func redactText(text string, secrets []string) string {
	text = Redact(text, secrets...)
	return urlQuery.ReplaceAllString(urlLogin.ReplaceAllString(text, "://***@"), "$1?***")
}

var (
	urlLogin = regexp.MustCompile(`://[^/\s]+@`)
	urlQuery = regexp.MustCompile(`(://[^\s?]+)\?[^\s'"]+`)
)

func (e *Error) redact(secrets []string) {
	e.Message = redactText(e.Message, secrets)
	for name, text := range e.Params {
		e.Params[name] = redactText(text, secrets)
	}
	for i, line := range e.Log {
		e.Log[i] = redactText(line, secrets)
	}
}
