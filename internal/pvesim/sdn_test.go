package pvesim_test

import "testing"

func TestOnlyAZonesContentShowsThatItsBridgeIsMissing(t *testing.T) {
	onCluster(t, threeNodes, func(c cluster) {
		c.do("POST /cluster/sdn/zones", "zone=vl", "type=vlan", "bridge=vmbr99")
		c.do("POST /cluster/sdn/vnets", "vnet=vl1", "zone=vl", "tag=5")
		c.do("PUT /cluster/sdn")
		c.expectIn(c.do("GET /nodes/pve2/tasks", "typefilter=srvreload", "limit=1"), `"status":"OK"`)
		c.expectIn(c.do("GET /nodes/pve2/sdn/zones/vl/content"), `[{"status":"error","statusmsg":"missing vmbr99","vnet":"vl1"}]`)
	})
}
