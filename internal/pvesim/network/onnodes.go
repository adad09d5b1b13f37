package network

// KeptOnNodes implements core.OnNodes: each node has its own /etc/network/interfaces.
func (*state) KeptOnNodes() {}
