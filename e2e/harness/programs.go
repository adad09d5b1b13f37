package harness

// Programs returns the paths of pvetf and of the CLI, for a test that runs a script of its own.
func (e *Env) Programs() (pvetf, cli string) {
	e.t.Helper()
	pvetf, err := buildPvetf()
	e.must(err)
	return pvetf, e.tools.cli
}
