package connection

// SSH says how to log in to the nodes.
type SSH struct {
	Username, Password string
	// PrivateKey is PEM text.
	PrivateKey  string
	Agent       bool
	AgentSocket string
	Port        int
	// KnownHosts is a file's path, or empty for the user's own.
	KnownHosts string
	// HostKeys are further public keys or fingerprints to trust.
	HostKeys []string
	// Nodes gives "host" or "host:port" by node name.
	Nodes map[string]string
}
