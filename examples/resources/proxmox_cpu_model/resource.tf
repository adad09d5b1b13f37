# A VM uses it with cpu_type = proxmox_cpu_model.fleet.id.
resource "proxmox_cpu_model" "fleet" {
  name       = "fleet"
  base_model = "EPYC-Rome"
  flags      = ["+invtsc", "-xsaves"]
}
