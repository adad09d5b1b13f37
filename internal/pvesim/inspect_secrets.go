package pvesim

import (
	"terraform.local/pve/proxmox/internal/pvesim/access"
	"terraform.local/pve/proxmox/internal/pvesim/metric"
	"terraform.local/pve/proxmox/internal/pvesim/notification"
)

// RealmPassword returns the password with which a realm binds to its directory.
func (s *Sim) RealmPassword(realm string) (password string) {
	s.cluster.Do(func() { password = access.RealmPassword(s.cluster, realm) })
	return password
}

// MetricToken returns the token of an InfluxDB server.
func (s *Sim) MetricToken(server string) (token string) {
	s.cluster.Do(func() { token = metric.Token(s.cluster, server) })
	return token
}

// TargetSecrets returns a notification target's password or token, or a webhook's secrets as they were sent, on a line each.
func (s *Sim) TargetSecrets(target string) (secrets string) {
	s.cluster.Do(func() { secrets = notification.Secrets(s.cluster, target) })
	return secrets
}
