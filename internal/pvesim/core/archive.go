package core

import (
	"regexp"
	"strconv"
	"time"

	"terraform.local/pve/proxmox/internal/pvesim/api"
)

// Archive is what a backup holds.
type Archive struct {
	Type GuestType
	// Config is the text of the guest's file, without snapshots and pending changes.
	Config string
	// Disks are the volumes that were included, by slot.
	Disks map[string]ArchivedDisk
	// Firewall gives a guest the firewall that the original had. It is nil if that had none.
	Firewall func(c *Cluster, id int)
}

// ArchivedDisk is a volume as it was when it was backed up. Storage is "" for a path on the node.
type ArchivedDisk struct {
	Snapshot
	Storage, Format string
}

var backupSnapshot = regexp.MustCompile(`^backup/((vm|ct)/(\d+)/\d{4}-\d\d-\d\dT\d\d:\d\d:\d\dZ)$`)

// parseBackupSnapshot reads the name of a backup on a Proxmox Backup Server.
func (v *VolumeName) parseBackupSnapshot(name string) error {
	match := backupSnapshot.FindStringSubmatch(name)
	if match == nil {
		return api.Failf("unable to parse PBS volume name '%s'", name)
	}
	v.Content, v.Name, v.Format = "backup", match[1], "pbs-"+match[2]
	v.Owner, _ = strconv.Atoi(match[3])
	return nil
}

// PutArchive stores a backup under a volume id.
func (w *Worker) PutArchive(id string, archive *Archive, made time.Time) (*Volume, error) {
	v, err := w.PutFile(id, SmallFile([]byte(archive.Config)))
	if err == nil {
		v.Archive, v.Created = archive, made
	}
	return v, err
}

// OpenArchive finds a backup. A file that was not made as one holds nothing.
func (w *Worker) OpenArchive(id string) (*Volume, error) {
	name, err := w.ParseVolume(id)
	if err != nil {
		return nil, err
	}
	if _, err := w.ActiveStorage(name.Storage.ID); err != nil {
		return nil, err
	}
	switch v := w.FindVolume(id); {
	case v == nil:
		return nil, api.Failf("volume '%s' does not exist", id)
	case v.Archive == nil:
		return nil, api.Failf("ERROR: archive contains no configuration file")
	default:
		return v, nil
	}
}
