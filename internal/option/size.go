package option

import (
	"fmt"
	"math"
	"regexp"
	"strconv"
	"strings"
)

// Size is the size of a volume in bytes.
type Size int64

// The units, all powers of 1024 as in PVE.
const (
	KiB Size = 1 << (10 * (iota + 1))
	MiB
	GiB
	TiB
	PiB
)

var sizePattern = regexp.MustCompile(`^(\d+(?:\.\d*)?|\.\d+) *(?:([KMGTP])(?:I?B|I)?)?$`)

// ParseSize reads a size as users write it: "50G", "1.5T", "50GiB", "50 GB" or
// "50g". A bare number is GiB. The result is rounded up to whole KiB, PVE's smallest step.
func ParseSize(text string) (Size, error) {
	size, ok := parseSize(text, GiB)
	if !ok || size == 0 {
		return 0, fmt.Errorf(`must be a size above zero such as "50G", "512M" or "1.5T", not %q`, text)
	}
	return (size + KiB - 1) / KiB * KiB, nil
}

// ParseStoredSize reads a size as PVE prints it, where a bare number is bytes.
func ParseStoredSize(text string) (Size, bool) { return parseSize(text, 1) }

func parseSize(text string, unit Size) (Size, bool) {
	match := sizePattern.FindStringSubmatch(strings.ToUpper(strings.TrimSpace(text)))
	if match == nil {
		return 0, false
	}
	if match[2] != "" {
		unit = KiB << (10 * strings.Index("KMGTP", match[2]))
	}
	bytes := math.Ceil(number(match[1]) * float64(unit))
	if bytes > float64(8*PiB) { // beyond this a float64 skips bytes
		return 0, false
	}
	return Size(bytes), true
}

// String prints the size in the largest unit up to T that divides it.
func (s Size) String() string {
	for i, unit := range []Size{TiB, GiB, MiB} {
		if s > 0 && s%unit == 0 {
			return strconv.FormatInt(int64(s/unit), 10) + "TGM"[i:i+1]
		}
	}
	return Of(float64(s)/float64(KiB)).text + "K"
}

// InGiB prints the size as PVE takes it for a new volume.
func (s Size) InGiB() string { return Of(float64(s) / float64(GiB)).text }

// VolumeSize declares a size.
func VolumeSize(name string) *Option {
	return String(name).
		Normalize(func(text string) string {
			if size, err := ParseSize(text); err == nil {
				return size.String()
			}
			return text
		}).
		Check(func(v Value) error {
			_, err := ParseSize(v.text)
			return err
		})
}

// Size returns a value of a VolumeSize row, and 0 if it is left out.
func (v Value) Size() Size {
	if v.text == "" {
		return 0
	}
	size, _ := ParseSize(v.text)
	return size
}
