resource "proxmox_metric_server" "influx" {
  name   = "influx"
  server = "influx.example.com"
  port   = 8086

  influxdb {
    protocol     = "https"
    organization = "lab"
    bucket       = "proxmox"

    token_wo         = var.influx_token
    token_wo_version = 1
  }
}

variable "influx_token" {
  type      = string
  ephemeral = true
}
