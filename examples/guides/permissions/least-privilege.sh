pveum role add TerraformGuests --privs VM.Allocate,VM.Audit,VM.Clone,VM.Migrate,VM.PowerMgmt,VM.GuestAgent.Audit,VM.GuestAgent.FileRead,VM.Config.CDROM,VM.Config.Cloudinit,VM.Config.CPU,VM.Config.Disk,VM.Config.HWType,VM.Config.Memory,VM.Config.Network,VM.Config.Options,Pool.Audit
pveum role add TerraformNodes --privs Sys.Audit,Sys.AccessNetwork

pvesm add dir team-a-files --path /srv/team-a-files --content import,iso,vztmpl
pveum pool add team-a
pveum user add team-a@pve
pveum acl modify /pool/team-a --roles TerraformGuests --users team-a@pve
pveum acl modify /storage/local-lvm --roles PVEDatastoreUser --users team-a@pve
pveum acl modify /storage/team-a-files --roles PVEDatastoreAdmin --users team-a@pve
pveum acl modify /sdn/zones/localnetwork/vmbr0 --roles PVESDNUser --users team-a@pve
pveum acl modify /nodes --roles TerraformNodes --users team-a@pve

pveum user token add team-a@pve terraform --privsep 0
