package storage_test

import (
	"testing"

	"terraform.local/pve/proxmox/internal/area/areatest"
	"terraform.local/pve/proxmox/internal/area/storage"
)

func TestEveryKeyOfProxmoxHasAnAttributeOrAReason(t *testing.T) {
	areatest.RunKeys(t, storage.Area(), areatest.Reasons{"storage": {
		"storage":                         "is the name",
		"authsupported":                   "belongs to no type of storage",
		"mkdir":                           "has given way to create-base-path and create-subdirs",
		"content-dirs":                    "stays as it is found, because a change hides the files that are there",
		"master-pubkey":                   "stays as it is found, because the recovery of backups depends on it",
		`bwlimit(\..*)?|saferemove[-_].*`: "only sets a pace, and stays as it is found",
	}})
}
