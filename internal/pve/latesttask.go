package pve

import "context"

// LatestTask returns a node's newest task of a type, for one guest or with 0 for any. It is zero if there is none that the
// caller may see: those of other logins take Sys.Audit on the node.
func (c *Client) LatestTask(ctx context.Context, node, taskType string, vmid int) (OwnTask, error) {
	params := Params{"source": {"all"}, "typefilter": {taskType}, "limit": {"1"}}
	if vmid != 0 {
		params.SetInt("vmid", vmid)
	}
	var tasks []OwnTask
	if err := c.Get(ctx, Path("nodes", node, "tasks"), params, &tasks); err != nil || len(tasks) == 0 {
		return OwnTask{}, err
	}
	return tasks[0], nil
}
