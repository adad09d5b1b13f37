package option

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
)

// Family is a run of slots, such as scsi0 to scsi30.
type Family struct {
	Prefix string
	Count  int
}

// Slot returns the family's slot with the number.
func (f Family) Slot(number int) string { return f.Prefix + strconv.Itoa(number) }

// Has reports whether the slot is one of the family's.
func (f Family) Has(slot string) bool {
	prefix, number := SplitSlot(slot)
	return prefix == f.Prefix && number >= 0 && number < f.Count && slot == f.Slot(number)
}

func (f Family) String() string { return fmt.Sprintf("%s to %s", f.Slot(0), f.Slot(f.Count-1)) }

// SplitSlot returns a slot's family prefix and number, or -1 if it ends in none.
func SplitSlot(slot string) (string, int) {
	end := len(slot)
	for end > 0 && slot[end-1] >= '0' && slot[end-1] <= '9' {
		end--
	}
	if end == len(slot) {
		return slot, -1
	}
	number, _ := strconv.Atoi(slot[end:])
	return slot[:end], number
}

// Bus returns a slot's family prefix.
func Bus(slot string) string {
	prefix, _ := SplitSlot(slot)
	return prefix
}

// CompareSlots orders names so that scsi2 comes before scsi10.
func CompareSlots(a, b string) int {
	prefixA, numberA := SplitSlot(a)
	prefixB, numberB := SplitSlot(b)
	return cmp.Or(cmp.Compare(prefixA, prefixB), cmp.Compare(numberA, numberB), cmp.Compare(a, b))
}

// HasSlot reports whether a map keyed by slot takes the slot.
func (o *Option) HasSlot(slot string) bool {
	return slices.ContainsFunc(o.Spec.Slots, func(f Family) bool { return f.Has(slot) })
}

// KeyOf returns the PVE key of a slot in a map keyed by slot.
func (o *Option) KeyOf(slot string) string {
	if o.Spec.Key == "" {
		return slot
	}
	_, number := SplitSlot(slot)
	return o.Spec.Key + strconv.Itoa(number)
}

// SlotOf is the inverse of KeyOf. It reports false for a key that is not one of this map's.
func (o *Option) SlotOf(key string) (string, bool) {
	if o.Spec.Key == "" {
		return key, o.HasSlot(key)
	}
	prefix, number := SplitSlot(key)
	slot := o.Spec.Slots[0].Slot(number)
	return slot, prefix == o.Spec.Key && o.HasSlot(slot)
}

// Occupies reports whether the config has this group's kind of device under the key.
func (o *Option) Occupies(config Config, key string) bool {
	value, present := config[key]
	return present && (o.Spec.Holds == nil || o.Spec.Holds(value))
}

// FitsBus reports whether the device under the key has this option.
func (o *Option) FitsBus(key string) bool {
	return o.Spec.Buses == nil || slices.Contains(o.Spec.Buses, Bus(key))
}
