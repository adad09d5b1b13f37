data "proxmox_replication_job" "database" {
  vm_id = 100
}

output "replica_node" {
  value = data.proxmox_replication_job.database.target
}
