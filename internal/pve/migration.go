package pve

import (
	"regexp"
	"slices"
	"strings"
)

var (
	// logPrefix is the time and the mark with which a line of a migration's log starts.
	logPrefix = regexp.MustCompile(`^(?:\d{4}-\d\d-\d\d \d\d:\d\d:\d\d )?(ERROR: )?(?:migration aborted \(duration [\d:]+\): |online migrate failure - )?`)
	// progress matches what the commands that copy a volume print when all is well.
	progress = regexp.MustCompile(`records (?:in|out)$|\) copied, |^Formatting |^command .* failed`)
)

// migrationCause finds in a failed migration's log why it failed, as its exit status never says. It returns "" if there is no error in it.
func migrationCause(log []string) string {
	var earlier []string
	for _, line := range log {
		prefix := logPrefix.FindStringSubmatch(line)
		text := line[len(prefix[0]):]
		if prefix[1] == "" {
			earlier = append(earlier, text)
			continue
		}
		// Some errors only point at the lines before them.
		var details []string
		switch {
		case strings.HasSuffix(text, "check log"):
			details = slices.DeleteFunc(earlier, func(line string) bool { return !strings.HasPrefix(line, "can't migrate") })
		case strings.HasPrefix(text, "remote command failed"):
			details = slices.DeleteFunc(earlier, func(line string) bool { return !strings.HasPrefix(line, "[") })
		case strings.Contains(text, "failed: exit code"):
			earlier = slices.DeleteFunc(earlier, progress.MatchString)
			text, _, _ = strings.Cut(text, " - command ")
			details = append([]string{text}, earlier[max(0, len(earlier)-1):]...)
		}
		if len(details) > 0 {
			return strings.Join(details, "; ")
		}
		return text
	}
	return ""
}
