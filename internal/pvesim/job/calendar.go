package job

import (
	"slices"
	"strconv"
	"strings"
	"time"

	"terraform.local/pve/proxmox/internal/pvesim/api"
)

// span is the values from first to last, in steps.
type span struct{ first, last, step int }

// field is one part of a date or time. Empty, it matches anything.
type field []span

func (f field) matches(n int) bool {
	return len(f) == 0 || slices.ContainsFunc(f, func(s span) bool { return n >= s.first && n <= s.last && (n-s.first)%s.step == 0 })
}

// calendar is a schedule: "[weekdays] [[year-]month-day] [[hour:]minute[:second]] [UTC]".
type calendar struct{ weekday, year, month, day, hour, minute, second field }

var shorthands = map[string]string{
	"minutely": "*:*", "hourly": "*:0", "daily": "0:0", "weekly": "mon", "monthly": "*-1", "quarterly": "1,4,7,10-1",
	"semiannually": "1,7-1", "semi-annually": "1,7-1", "yearly": "1-1", "annually": "1-1",
}

var weekdays = []string{"monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday"}

var scheduleProp = api.String().MaxLen(128).Format(func(text string) error {
	if _, ok := parseCalendar(text); !ok {
		return api.Failf("invalid calendar event '%s' - unable to parse calendar event\n", text)
	}
	return nil
})

func parseCalendar(text string) (cal calendar, ok bool) {
	text = strings.TrimSuffix(strings.TrimSpace(text), " UTC")
	if long, isShort := shorthands[text]; isShort {
		text = long
	}
	parts := strings.Fields(text)
	zero := field{{0, 0, 1}}
	cal, ok = calendar{hour: zero, minute: zero, second: zero}, len(parts) > 0
	read := func(into *field, text string, lowest, highest int) {
		f, valid := parseField(text, lowest, highest)
		*into, ok = f, ok && valid
	}
	if ok && parts[0][0] >= 'A' {
		read(&cal.weekday, numberWeekdays(parts[0]), 0, 6)
		parts = parts[1:]
	}
	if len(parts) > 0 && strings.Contains(parts[0], "-") {
		date := strings.SplitN(parts[0], "-", 3)
		if len(date) == 3 {
			read(&cal.year, date[0], 0, 2199)
		}
		read(&cal.month, date[len(date)-2], 1, 12)
		read(&cal.day, date[len(date)-1], 1, 31)
		parts = parts[1:]
	}
	if len(parts) > 0 {
		clock := strings.SplitN(parts[0], ":", 3)
		if len(clock) == 1 {
			clock = []string{"*", clock[0]}
		}
		read(&cal.hour, clock[0], 0, 23)
		read(&cal.minute, clock[1], 0, 59)
		read(&cal.second, append(clock, "0")[2], 0, 59)
	}
	return cal, ok && len(parts) <= 1
}

func numberWeekdays(text string) string {
	var pairs []string
	for i, name := range weekdays {
		pairs = append(pairs, name, strconv.Itoa(i), name[:3], strconv.Itoa(i))
	}
	return strings.NewReplacer(pairs...).Replace(strings.ToLower(text))
}

// parseField reads a list of "*", "n" or "n..m", each perhaps with "/step".
func parseField(text string, lowest, highest int) (f field, ok bool) {
	ok = true
	number := func(text string, lowest int) int {
		n, err := strconv.ParseUint(text, 10, 16)
		ok = ok && err == nil && int(n) >= lowest && int(n) <= highest
		return int(n)
	}
	for item := range strings.SplitSeq(text, ",") {
		bounds, step, repeats := strings.Cut(item, "/")
		first, last, isRange := strings.Cut(bounds, "..")
		s := span{lowest, highest, 1}
		if bounds != "*" {
			s.first = number(first, lowest)
			if isRange {
				s.last = number(last, s.first)
			} else if !repeats {
				s.last = s.first
			}
		}
		if repeats {
			s.step = number(step, 1)
		}
		f = append(f, s)
	}
	return f, ok
}

// next returns the first moment after now that the schedule names, looking
// eight years ahead, which covers any 29 February.
func (cal calendar) next(now time.Time) (time.Time, bool) {
	t, end := now.UTC().Truncate(time.Second).Add(time.Second), now.AddDate(8, 0, 0)
	for t.Before(end) {
		var skip time.Duration
		switch {
		case !cal.year.matches(t.Year()) || !cal.month.matches(int(t.Month())) || !cal.day.matches(t.Day()) || !cal.weekday.matches((int(t.Weekday())+6)%7):
			skip = 24 * time.Hour
		case !cal.hour.matches(t.Hour()):
			skip = time.Hour
		case !cal.minute.matches(t.Minute()):
			skip = time.Minute
		case !cal.second.matches(t.Second()):
			skip = time.Second
		default:
			return t, true
		}
		t = t.Truncate(skip).Add(skip)
	}
	return time.Time{}, false
}
