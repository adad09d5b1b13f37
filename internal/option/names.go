package option

import "slices"

// Except returns the texts that are not among the others, in their order.
func Except(texts, others []string) []string {
	return slices.DeleteFunc(slices.Clone(texts), func(text string) bool { return slices.Contains(others, text) })
}

// FirstSet returns the first of the names under which the object has a value, or "".
func (v Value) FirstSet(names []string) string {
	for _, name := range names {
		if v.Get(name).IsSet() {
			return name
		}
	}
	return ""
}
