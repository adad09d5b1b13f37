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
	// NodeCutOff runs and answers, but reaches no other node, and so has no quorum.
	NodeCutOff NodeState = "cut-off"
	// NodeInMaintenance is online, but HA moves its guests away and none onto it.
	NodeInMaintenance NodeState = "maintenance"
)

// SetNodeState puts a node in a state, out of whichever it was in.
func (s *Sim) SetNodeState(name string, state NodeState) (err error) {
	if !slices.Contains([]NodeState{NodeUp, NodeDown, NodeCutOff, NodeInMaintenance}, state) {
		return fmt.Errorf("a node cannot be %q: choose %s, %s, %s or %s", state, NodeUp, NodeDown, NodeCutOff, NodeInMaintenance)
	}
	s.cluster.Do(func() {
		if err = s.cluster.CheckNode(name); err != nil {
			return
		}
		node := s.cluster.FindNode(name)
		node.CutOff, node.Maintenance = state == NodeCutOff, state == NodeInMaintenance
		if online := state != NodeDown; online != node.Online {
			s.cluster.SetOnline(node, online)
		}
	})
	return err
}
