package convert

import "testing"

func TestADefaultCountsOnlyIfTheVersionIsSure(t *testing.T) {
	for _, c := range []struct {
		constraint, since, until string
		want                     bool
	}{
		{"0.66.3", "", "0.84.99", true},
		{"~> 0.66.0", "", "0.84.99", true},
		{"~> 0.66", "", "0.84.99", false},
		{">= 0.50, < 0.70", "0.50.0", "0.84.99", true},
		{"", "2.9.13", "", false},
		{"= 3.0.1-rc10", "3.0.1-rc4", "", true},
		{"3.0.1-rc3", "3.0.1-rc4", "", false},
	} {
		if got := (versions{}).narrowed(c.constraint).Within(c.since, c.until); got != c.want {
			t.Errorf("%q within %q and %q is %t", c.constraint, c.since, c.until, got)
		}
	}
}
