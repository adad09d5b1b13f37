package volume

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"debug/elf"
	"encoding/binary"
	"errors"
)

// ownerTemplate returns the archive that a temporary owner is created from. Proxmox makes no container without one.
func ownerTemplate() ([]byte, error) {
	program, err := idleProgram()
	var packed bytes.Buffer
	zipped := gzip.NewWriter(&packed)
	archive := tar.NewWriter(zipped)
	for _, folder := range []string{"dev/", "etc/", "proc/", "sbin/", "sys/"} {
		err = errors.Join(err, archive.WriteHeader(&tar.Header{Typeflag: tar.TypeDir, Name: folder, Mode: 0o755}))
	}
	err = errors.Join(err, archive.WriteHeader(&tar.Header{Name: "sbin/init", Mode: 0o755, Size: int64(len(program))}))
	_, failure := archive.Write(program)
	err = errors.Join(err, failure, archive.Close(), zipped.Close())
	return packed.Bytes(), err
}

// idleProgram returns a Linux program for x86-64 that sleeps until it is killed. A container runs only as long as its init does.
func idleProgram() ([]byte, error) {
	code := [...]byte{
		0xb8, 34, 0, 0, 0, // mov eax, 34: the system call pause
		0x0f, 0x05, // syscall
		0xeb, 0xf7, // jmp to the mov
	}
	const address, headerSize, segmentSize = 0x400000, 64, 56
	const size = uint64(headerSize + segmentSize + len(code))
	return binary.Append(nil, binary.LittleEndian, struct {
		Header  elf.Header64
		Segment elf.Prog64
		Code    [len(code)]byte
	}{
		elf.Header64{
			Ident: [elf.EI_NIDENT]byte{0x7f, 'E', 'L', 'F', byte(elf.ELFCLASS64), byte(elf.ELFDATA2LSB), byte(elf.EV_CURRENT)},
			Type:  uint16(elf.ET_EXEC), Machine: uint16(elf.EM_X86_64), Version: uint32(elf.EV_CURRENT),
			Entry: address + headerSize + segmentSize, Phoff: headerSize, Ehsize: headerSize, Phentsize: segmentSize, Phnum: 1,
		},
		elf.Prog64{Type: uint32(elf.PT_LOAD), Flags: uint32(elf.PF_R | elf.PF_X), Vaddr: address, Filesz: size, Memsz: size, Align: 0x1000},
		code,
	})
}
