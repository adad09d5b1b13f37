terraform import proxmox_acl.auditors /vms,auditors,PVEAuditor
