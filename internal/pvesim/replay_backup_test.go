package pvesim_test

import "regexp"

// An archive's name has the time at which it was made, and a restore's folder has its process id.
func init() {
	randomText = regexp.MustCompile(randomText.String() + `|\d{4}_\d\d_\d\d-\d\d_\d\d_\d\d`)
	noise = append(noise, regexp.MustCompile(`vzdumptmp\d+`))
}
