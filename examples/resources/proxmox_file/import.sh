# The node, then the volume id. The node may be left out for a shared storage or a single node.
terraform import proxmox_file.debian pve/local:import/debian-13-genericcloud-amd64.qcow2
