data "proxmox_metric_server" "influx" {
  name = "influx"
}

output "metrics_bucket" {
  value = data.proxmox_metric_server.influx.influxdb.bucket
}
