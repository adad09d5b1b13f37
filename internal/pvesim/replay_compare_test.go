package pvesim_test

import (
	"encoding/json"
	"fmt"
	"maps"
	"reflect"
	"regexp"
	"slices"
	"strings"
)

// What may differ from a recording. An area adds its own from its own test file.
var (
	// measured are the keys of times, usage figures and facts about the recording
	// node. Only their JSON types are compared, and only where they are not text.
	measured = wordSet(`ctime starttime endtime snaptime next-run time localtime timestamp uptime pid pstart
		cpu mem memhost disk diskread diskwrite netin netout used avail used_fraction
		loadavg freemem free_mem total_mem last_update major_page_faults minor_page_faults`)
	// measuredObjects is the same for keys that count only where they hold an object.
	measuredObjects = wordSet(`cpuinfo current-kernel memory rootfs swap blockstat statistics`)
	// measuredText is the same for text.
	measuredText = wordSet(`ctime ssl_fingerprint kversion`)
	// unordered are the keys of comma-separated sets.
	unordered = wordSet(`content nodes resources`)
	// optional are the keys that a reply has or lacks depending on the moment.
	optional = wordSet(`idle_time_ns`)
	// chance names the steps ("scenario/12") whose recorded body is one of several
	// that PVE gives, each with the reason. Only their status is compared.
	chance = map[string]string{
		"ha-stop-then-migrate/3":  "a running container's figures depend on the node's kernel and runtime",
		"ha-stop-then-migrate/10": "the same",
	}

	// lagging are the keys of a guest's row that the status loop fills in.
	lagging = wordSet(`name status template uptime maxcpu maxmem maxdisk cpu mem memhost disk netin netout diskread diskwrite`)

	// randomText matches values that PVE makes up: task ids, generated MACs, UUIDs and digests.
	randomText = regexp.MustCompile(`UPID:[\w-]+(:[0-9A-F]{8,9}){3}:[^:]*:[^:]*:[^:]*:|BC:24:11(:[0-9A-F]{2}){3}|` +
		`\b[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}\b|\b[0-9a-f]{40}\b`)
	taskNumbers = regexp.MustCompile(`(:[0-9A-F]{8,9}){3}`)
	// noise matches parts of texts that differ from run to run and are never quoted back.
	noise = []*regexp.Regexp{
		regexp.MustCompile(`'mount /dev/\S+`), // The kernel numbers its devices as they come.
		regexp.MustCompile(`ctime=\d+|state-suspend-[\d-]+|pveupload-[0-9a-f]+|\.tmp(_dwnl)?\.\d+|\$5\$[\w./]+\$[\w./]+`),
		regexp.MustCompile(` at /usr/share/perl5/\S+ line \d+(, <\w+> line \d+)?\.`),
	}
)

func wordSet(words string) map[string]bool {
	set := map[string]bool{}
	for word := range strings.FieldsSeq(words) {
		set[word] = true
	}
	return set
}

// trial returns a copy on which a comparison leaves no trace.
func (r *replay) trial() *replay {
	scratch := *r
	scratch.bound = maps.Clone(r.bound)
	return &scratch
}

func (r *replay) compare(s *step, got *outcome) []string {
	c := &comparison{replay: r}
	c.values("status", "", float64(s.Status), float64(got.Status))
	c.values("reason", "", s.Reason, got.Reason)
	switch {
	case s.Status != got.Status:
		c.differ("body", s.Body, got.Body)
	case chance[fmt.Sprintf("%s/%d", r.name, s.index)] != "":
	case strings.Contains(s.Path, "/tasks/") && strings.HasSuffix(s.Path, "/log") && s.Status == 200:
		// The simulator's logs do not imitate the output of PVE's tools.
		c.shapes("body", s.Body, got.Body)
	default:
		c.values("body", "", s.Body, got.Body)
		if s.Task != nil && got.Task != nil {
			c.values("task", "", s.Task.ExitStatus, got.Task.ExitStatus)
		}
	}
	if len(c.differences) == 0 {
		return nil
	}
	return []string{fmt.Sprintf("step %d: %s %s %s (%s)\n%s", s.index, s.Method, s.Path, brief(s.Params), s.Note, strings.Join(c.differences, "\n"))}
}

type comparison struct {
	*replay
	differences []string
}

func (c *comparison) differ(at string, want, got any) {
	c.differences = append(c.differences, fmt.Sprintf("  %s:\n    recorded  %s\n    simulated %s", at, brief(want), brief(got)))
}

func brief(value any) string {
	text, _ := json.Marshal(value)
	return fmt.Sprintf("%.600s", text)
}

func (c *comparison) values(at, key string, want, got any) {
	text, isText := want.(string)
	// The total of a task list counts the tasks of earlier scenarios.
	_, isObject := want.(map[string]any)
	if measured[key] && !isText || measuredObjects[key] && isObject || measuredText[key] || at == "body.total" || text == redacted {
		c.shapes(at, want, got)
		return
	}
	if reflect.TypeOf(want) != reflect.TypeOf(got) {
		c.differ(at, want, got)
		return
	}
	switch want := want.(type) {
	case map[string]any:
		c.objects(at, want, as[map[string]any](got), c.values)
	case []any:
		c.lists(at, want, as[[]any](got))
	case string:
		c.texts(at, key, want, as[string](got))
	default:
		if want != got {
			c.differ(at, want, got)
		}
	}
}

func as[T any](value any) T {
	typed, _ := value.(T)
	return typed
}

func (c *comparison) shapes(at string, want, got any) {
	wantList, gotList := as[[]any](want), as[[]any](got)
	switch {
	case reflect.TypeOf(want) != reflect.TypeOf(got):
		c.differ(at, want, got)
	case len(wantList) > 0 && len(gotList) > 0:
		c.shapes(at+"[0]", wantList[0], gotList[0])
	default:
		c.objects(at, as[map[string]any](want), as[map[string]any](got), func(at, _ string, want, got any) { c.shapes(at, want, got) })
	}
}

func (c *comparison) objects(at string, want, got map[string]any, each func(at, key string, want, got any)) {
	keys := slices.AppendSeq(slices.Collect(maps.Keys(want)), maps.Keys(got))
	slices.Sort(keys)
	guestRow := want["vmid"] != nil && want["node"] != nil && want["id"] != nil
	for _, key := range slices.Compact(keys) {
		_, recorded := want[key]
		_, simulated := got[key]
		switch {
		case guestRow && lagging[key] && !c.listInStep:
		case key == "size" && want["content"] == "backup": // The simulator compresses nothing.
			c.shapes(at+"."+key, want[key], got[key])
		case recorded && simulated:
			each(at+"."+key, key, want[key], got[key])
		case optional[key]:
		case recorded:
			c.differ(at+"."+key, want[key], "(absent)")
		default:
			c.differ(at+"."+key, "(absent)", got[key])
		}
	}
}

// lists ignores order: PVE's is random, and rows whose order matters carry their position.
func (c *comparison) lists(at string, want, got []any) {
	if len(want) != len(got) {
		c.differ(at, want, got)
		return
	}
	unmatched := slices.Clone(got)
	var rest []any
	for _, item := range want {
		i := slices.IndexFunc(unmatched, func(candidate any) bool { return c.distance(item, candidate) == 0 })
		if i < 0 {
			rest = append(rest, item)
			continue
		}
		c.values(at+"[]", "", item, unmatched[i])
		unmatched = slices.Delete(unmatched, i, i+1)
	}
	for _, item := range rest {
		c.values(at+"[]", "", item, slices.MinFunc(unmatched, func(a, b any) int { return c.distance(item, a) - c.distance(item, b) }))
	}
}

func (c *comparison) distance(want, got any) int {
	scratch := &comparison{replay: c.trial()}
	scratch.values("", "", want, got)
	return len(scratch.differences)
}

func (c *comparison) texts(at, key, want, got string) {
	if masked(key, want) != masked(key, got) {
		c.differ(at, want, got)
		return
	}
	simulated := randomText.FindAllString(got, -1)
	for i, recorded := range randomText.FindAllString(want, -1) {
		if !c.bind(recorded, simulated[i]) {
			c.differ(at+" (kept on one side, made anew on the other)", want, got)
		}
	}
}

// bind pairs two random values. A MAC or UUID must keep its partner, so that
// one which PVE keeps is kept and one which it renews is renewed.
func (c *comparison) bind(recorded, simulated string) bool {
	if strings.HasPrefix(recorded, "UPID:") || !strings.ContainsAny(recorded, ":-") {
		c.bound[recorded] = simulated
		return true
	}
	if partner, ok := c.bound[recorded]; ok {
		return partner == simulated
	}
	taken := slices.Contains(slices.Collect(maps.Values(c.bound)), simulated)
	c.bound[recorded] = simulated
	return !taken
}

func masked(key, text string) string {
	text = randomText.ReplaceAllStringFunc(text, func(random string) string {
		if strings.HasPrefix(random, "UPID:") {
			return taskNumbers.ReplaceAllString(random, "")
		}
		return fmt.Sprintf("<random %d>", len(random))
	})
	for _, pattern := range noise {
		text = pattern.ReplaceAllString(text, "<noise>")
	}
	if unordered[key] {
		return strings.Join(slices.Sorted(strings.SplitSeq(text, ",")), ",")
	}
	return text
}
