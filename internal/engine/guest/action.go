package guest

// Action is a step that interrupts the guest or touches a volume. An apply takes it only if the plan listed it.
type Action struct {
	Key ActionKey
	// Text is its line in planned_actions.
	Text string
}

// ActionKey is the same whenever an action is planned. It travels from plan to apply in private state.
type ActionKey struct {
	Kind ActionKind `json:"kind"`
	// What is the slot or volume concerned, and To where it goes.
	What string `json:"what,omitempty"`
	To   string `json:"to,omitempty"`
}

// ActionKind is what an action does.
type ActionKind string

// The kinds of action.
const (
	ActionRestart    ActionKind = "restart"
	ActionShutdown   ActionKind = "shutdown"
	ActionMigrate    ActionKind = "migrate"
	ActionTemplate   ActionKind = "template"
	ActionReattach   ActionKind = "reattach"
	ActionDetach     ActionKind = "detach"
	ActionDelete     ActionKind = "delete"
	ActionChangeSlot ActionKind = "change-slot"
	ActionMove       ActionKind = "move"
)
