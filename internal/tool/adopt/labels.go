package adopt

import (
	"cmp"
	"fmt"
	"regexp"
	"strconv"
	"strings"
)

var notInLabel = regexp.MustCompile(`[^a-z0-9]+`)

func slug(text string) string {
	return strings.Trim(notInLabel.ReplaceAllString(strings.ToLower(text), "_"), "_")
}

// assignLabels names each resource after its guest's name or its id. The guests come first among the candidates.
func assignLabels(candidates []*candidate) {
	taken, ofGuest := map[string]bool{}, map[int]string{}
	for _, c := range candidates {
		prefix, suffix, name := c.resource.Name, 2, slug(c.id)
		if c.isGuest {
			prefix, suffix, name = "guest", c.guest, cmp.Or(slug(c.state.Get("name").Text()), c.id)
		} else if owner := ofGuest[c.guest]; owner != "" {
			name = strings.Replace(name, strconv.Itoa(c.guest), owner, 1)
		}
		if name == "" || name[0] <= '9' {
			name = slug(prefix + "_" + name)
		}
		for c.label = name; taken[c.address()]; suffix++ {
			c.label = fmt.Sprintf("%s_%d", name, suffix)
		}
		if taken[c.address()] = true; c.isGuest {
			ofGuest[c.guest] = c.label
		}
	}
}
