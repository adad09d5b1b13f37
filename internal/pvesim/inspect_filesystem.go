package pvesim

// FileSystem is what a container finds on a volume.
type FileSystem struct {
	// Size is 0 if Proxmox has made none there.
	Size int64
	// RootUID is the node's user that owns the top folder.
	RootUID int
}

// FileSystem returns that of a volume.
func (s *Sim) FileSystem(id string) (fs FileSystem) {
	s.cluster.Do(func() {
		for _, v := range s.cluster.AllVolumes() {
			if v.ID != id {
				continue
			}
			if fs = (FileSystem{v.FileSystemSize, v.RootUID}); v.Format == "subvol" {
				fs.Size = v.Size
			}
		}
	})
	return fs
}
