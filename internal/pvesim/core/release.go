package core

// Release is the State that sets an earlier point release apart from the one that Version models.
type Release struct {
	// Is83 says that a PVE8 is 8.3.
	Is83 bool
}
