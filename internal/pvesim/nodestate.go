package pvesim

import (
	"fmt"
	"slices"
)

// NodeState is the condition that a node is in.
type NodeState string

// The states of a node.
const (
	// NodeUp is a healthy member of the cluster.
	NodeUp NodeState = "up"
	// NodeDown has died with its guests and tasks. Other nodes answer 595 for it, and its own endpoint hangs up.
	NodeDown NodeState = "down"
	// NodeDying stays in the first seconds of NodeDown: other nodes still list it as online, and answer 596 for it.
	NodeDying NodeState = "dying"
	// NodeCutOff runs and answers, but reaches no other node. It has no quorum, and reads the cluster's configuration as it was.
	NodeCutOff NodeState = "cut-off"
	// NodeWithoutCorosync is NodeCutOff where only corosync's network has failed, so that API requests still pass between the nodes.
	NodeWithoutCorosync NodeState = "no-corosync"
	// NodeInMaintenance is online, but HA moves its guests away and none onto it.
	NodeInMaintenance NodeState = "maintenance"
)

// NodeStates lists the states of a node.
func NodeStates() []NodeState {
	return []NodeState{NodeUp, NodeDown, NodeDying, NodeCutOff, NodeWithoutCorosync, NodeInMaintenance}
}

// SetNodeState puts a node in a state, out of whichever it was in.
func (s *Sim) SetNodeState(name string, state NodeState) (err error) {
	if !slices.Contains(NodeStates(), state) {
		return fmt.Errorf("a node cannot be %q: choose one of %v", state, NodeStates())
	}
	s.cluster.Do(func() {
		node := s.cluster.FindNode(name)
		if node == nil {
			err = fmt.Errorf("there is no node %q: choose one of %v", name, s.Nodes())
			return
		}
		node.JustDied, node.KeepsRoute, node.Maintenance = state == NodeDying, state == NodeWithoutCorosync, state == NodeInMaintenance
		s.cluster.SetCutOff(node, state == NodeCutOff || state == NodeWithoutCorosync)
		if online := state != NodeDown && state != NodeDying; online != node.Online {
			s.cluster.SetOnline(node, online)
			return
		}
		for _, hook := range s.cluster.Hooks.NodeChanged {
			hook(node)
		}
	})
	return err
}
