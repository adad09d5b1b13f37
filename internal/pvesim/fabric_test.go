package pvesim_test

import "testing"

func TestReadingAFabricIgnoresParametersThatItDoesNotKnow(t *testing.T) {
	onCluster(t, threeNodes, func(c cluster) {
		c.do("POST /cluster/sdn/fabrics/fabric", "id=core", "protocol=ospf", "area=0", "ip_prefix=10.9.0.0/24")
		c.do("POST /cluster/sdn/fabrics/node/core", "node_id=pve", "protocol=ospf", "ip=10.9.0.1", "interfaces=name=eno2")
		c.expectIn(c.do("GET /cluster/sdn/fabrics/fabric/core", "pending=1"), `"ip_prefix":"10.9.0.0/24"`)
		c.expectIn(c.do("GET /cluster/sdn/fabrics/node/core/pve", "pending=1"), `"ip":"10.9.0.1"`)
	})
}
