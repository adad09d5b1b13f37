package notification

import (
	"encoding/base64"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"time"
	"unicode"

	"terraform.local/pve/proxmox/internal/pvesim/api"
)

const day = `(mon|tue|wed|thu|fri|sat|sun|monday|tuesday|wednesday|thursday|friday|saturday|sunday)`

var (
	pair      = api.Schema{"name": api.String().Required(), "value": api.String()}
	fieldRule = regexp.MustCompile(`^(exact|regex):(\w[\w.-]*)=(.*)$`)
	dailySpan = regexp.MustCompile(`(?i)^(?:` + day + `(?:\.\.` + day + `)?(?:,` + day + `(?:\.\.` + day + `)?)*\s*)?(?P<from>[\d:]+)\s*-\s*(?P<to>[\d:]+)$`)
	httpURL   = regexp.MustCompile(`^https?://([a-zA-Z0-9.-]+|\[[0-9a-fA-F:.]+\])(:\d{1,5})?(/.*)?$`)
)

func pairOf(text string) api.Params {
	parsed, _ := pair.Parse(text)
	return parsed
}

// keepSecrets gives each secret that an update sends without a value the one that it has.
func keepSecrets(entry, params api.Params) error {
	secrets, old := params.Array("secret"), entry.Array("secret")
	for i, secret := range secrets {
		if sent := pairOf(secret); !sent.Has("value") {
			at := slices.IndexFunc(old, func(other string) bool { return pairOf(other)["name"] == sent["name"] })
			if at < 0 {
				return fail(http.StatusBadRequest, "secret '%s' not known", sent["name"])
			}
			secrets[i] = old[at]
		}
	}
	if secrets != nil {
		params["secret"] = strings.Join(secrets, "\x00")
	}
	return nil
}

// normalize returns a parameter as PVE prints it once it has parsed it.
func normalize(key, text string) (_ string, err error) {
	items := strings.Split(text, "\x00")
	for i, item := range items {
		switch key {
		case "match-field":
			item, err = normalFieldRule(item)
		case "match-severity":
			item, err = normalSeverities(item)
		case "match-calendar":
			err = checkDailySpan(item)
		case "header", "secret":
			err = checkPair(key, item)
		}
		if err != nil {
			return "", err
		}
		items[i] = strings.TrimSpace(item)
	}
	return strings.Join(items, "\x00"), nil
}

func trimmedList(text string) []string {
	items := strings.Split(text, ",")
	for i, item := range items {
		items[i] = strings.TrimSpace(item)
	}
	return items
}

func normalFieldRule(text string) (string, error) {
	switch parts := fieldRule.FindStringSubmatch(text); {
	case parts == nil:
		return "", api.Failf("could not apply filter: invalid match-field statement: %s", text)
	case parts[1] == "exact":
		return "exact:" + parts[2] + "=" + strings.Join(trimmedList(parts[3]), ","), nil
	default:
		if _, err := regexp.Compile(parts[3]); err != nil {
			return "", api.Failf("could not apply filter: invalid regex: %v", err)
		}
		return text, nil
	}
}

func normalSeverities(text string) (string, error) {
	for _, severity := range trimmedList(text) {
		if !slices.Contains([]string{"info", "notice", "warning", "error", "unknown"}, severity) {
			return "", api.Failf("invalid severity %s", severity)
		}
	}
	return strings.Join(trimmedList(text), ","), nil
}

func checkDailySpan(text string) error {
	invalid, parts := api.Failf("could not parse schedule: unable to parse daily duration at '%s'", text), dailySpan.FindStringSubmatch(text)
	if parts == nil {
		return invalid
	}
	var ends []time.Time
	for _, name := range []string{"from", "to"} {
		clock := parts[dailySpan.SubexpIndex(name)]
		if !strings.Contains(clock, ":") {
			clock += ":0"
		}
		end, err := time.Parse("15:4", clock)
		if err != nil {
			return invalid
		}
		ends = append(ends, end)
	}
	if ends[0].After(ends[1]) {
		return invalid
	}
	return nil
}

func checkPair(key, text string) error {
	parsed, err := pair.Parse(text)
	if err != nil {
		return api.Failf("%v", err)
	}
	if _, err := base64.StdEncoding.DecodeString(parsed["value"]); err != nil {
		return fail(http.StatusBadRequest, "%s '%s' does not have valid base64 encoded data", key, parsed["name"])
	}
	return nil
}

// checkWritable has the limits that PVE holds an entry to only as it writes the file.
func checkWritable(name string, entry api.Params) error {
	const failed = "could not serialize configuration: writing \"notifications.cfg\" failed: "
	tooLong := func(text string) bool { return len(text) > 64 }
	switch {
	case len(name) > 32 || len([]rune(entry["comment"])) > 128 || slices.ContainsFunc(entry.Array("mailto"), tooLong):
		return api.Failf(failed+"verify section '%s' failed - a value is too long", name)
	case entry.Has("url") && !httpURL.MatchString(entry["url"]):
		return api.Failf(failed+"verify section '%s' failed - url: value does not match the regex pattern", name)
	}
	for key, text := range entry {
		if strings.ContainsFunc(strings.ReplaceAll(text, "\x00", ""), unicode.IsControl) {
			return api.Failf(failed+"detected unexpected control character in section '%s' key '%s'", name, key)
		}
	}
	return nil
}
