package job

import (
	"testing"
	"time"
)

func TestScheduleGivesItsNextRun(t *testing.T) {
	friday := time.Date(2026, 1, 2, 10, 7, 0, 0, time.UTC)
	for schedule, want := range map[string]string{
		"daily":               "2026-01-03 00:00",
		"*/15":                "2026-01-02 10:15",
		"mon..fri 02:30":      "2026-01-05 02:30",
		"Sat,Sunday 8..17:45": "2026-01-03 08:45",
		"2,22:30":             "2026-01-02 22:30",
		"sat *-8..14 15:00":   "2026-01-10 15:00",
		"quarterly":           "2026-04-01 00:00",
		"2-29 1:00 UTC":       "2028-02-29 01:00",
	} {
		cal, ok := parseCalendar(schedule)
		if !ok {
			t.Errorf("%q was refused", schedule)
			continue
		}
		if next, _ := cal.next(friday); next.Format("2006-01-02 15:04") != want {
			t.Errorf("%q runs next at %v, want %s", schedule, next, want)
		}
	}
}

func TestMalformedSchedulesAreRefused(t *testing.T) {
	for _, schedule := range []string{"", "often", "24:00", "0 2 * * *", "*/0", "mon 1:00 2:00", "13-1", "1:60"} {
		if _, ok := parseCalendar(schedule); ok {
			t.Errorf("%q was accepted", schedule)
		}
	}
}
