package contract

// Texts returns the items of an attribute that is a list of strings.
func (s PeerState) Texts(name string) []string { return s.attributes.Get(name).Texts() }
