package pve

import "testing"

func TestTheSizeOfAnInactiveQcow2VolumeFollowsFromItsLogicalVolume(t *testing.T) {
	const mib, extent = 1 << 20, 4 << 20
	// What `qemu-img measure` says for each size in MiB: as a volume is first made, and as it is made again by a snapshot.
	for size, measured := range map[int64][2]int64{
		1: {1376256, 1703936}, 8: {8716288, 9043968}, 100: {105185280, 105512960}, 1024: {1074135040, 1074397184},
		1536: {1611071488, 1611399168}, 32 << 10: {34365243392, 34364981248}, 102912: {107927764992, 107926388736},
		1 << 20: {1099679662080, 1099663147008}, 16 << 20: {17594870988800, 17594602487808},
	} {
		for _, bytes := range measured {
			if v := (volumeRow{UpperBound: Int((bytes + extent - 1) / extent * extent)}).volume(); v.Size != size*mib || !v.Estimated {
				t.Errorf("%d MiB in %d bytes reads as %+v", size, bytes, v)
			}
		}
	}
}
