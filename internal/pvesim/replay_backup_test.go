package pvesim_test

import "regexp"

// An archive's name has the time at which it was made.
func init() {
	randomText = regexp.MustCompile(randomText.String() + `|\d{4}_\d\d_\d\d-\d\d_\d\d_\d\d`)
}
