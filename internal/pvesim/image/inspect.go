// Package image inspects uploaded and downloaded files, and describes the
// images of the fixture.
package image

import (
	"archive/tar"
	"bufio"
	"bytes"
	"crypto"
	_ "crypto/md5"  //nolint:gosec // PVE offers this checksum.
	_ "crypto/sha1" //nolint:gosec // PVE offers this checksum.
	"crypto/sha256"
	_ "crypto/sha512" // Registers SHA-384 and SHA-512.
	"encoding/binary"
	"encoding/hex"
	"fmt"
	"hash"
	"io"

	"terraform.local/pve/proxmox/internal/pvesim/api"
	"terraform.local/pve/proxmox/internal/pvesim/core"
)

// kept is how much of a file stays in memory.
const kept = 4 << 20

const (
	sector     = 512
	qcow2Magic = "QFI\xfb"
	vmdkMagic  = "KDMV"
)

var algorithms = map[string]crypto.Hash{
	"md5": crypto.MD5, "sha1": crypto.SHA1, "sha224": crypto.SHA224,
	"sha256": crypto.SHA256, "sha384": crypto.SHA384, "sha512": crypto.SHA512,
}

// recorder measures a stream and keeps its beginning.
type recorder struct {
	file          *core.File
	sha256, named hash.Hash
}

func (r *recorder) Write(p []byte) (int, error) {
	r.file.Size += int64(len(p))
	r.file.Data = append(r.file.Data, p[:min(len(p), kept-len(r.file.Data))]...)
	r.sha256.Write(p)
	if r.named != nil {
		r.named.Write(p)
	}
	return len(p), nil
}

// Inspect reads a stream to its end and describes it. algorithm may name a
// checksum to compute besides SHA-256.
func Inspect(stream io.Reader, algorithm string) (*core.File, error) {
	file := &core.File{}
	sink := &recorder{file: file, sha256: sha256.New()}
	if named, ok := algorithms[algorithm]; ok {
		file.Algorithm, sink.named = algorithm, named.New()
	}
	source := bufio.NewReaderSize(io.TeeReader(stream, sink), 64<<10)
	if header, _ := source.Peek(sector); len(header) == sector && string(header[257:262]) == "ustar" {
		file.Members = inspectArchive(source)
	}
	if _, err := io.Copy(io.Discard, source); err != nil {
		return nil, fmt.Errorf("reading the file: %w", err)
	}
	file.SHA256 = hex.EncodeToString(sink.sha256.Sum(nil))
	if sink.named != nil {
		file.Checksum = hex.EncodeToString(sink.named.Sum(nil))
	}
	readHeader(file)
	return file, nil
}

// inspectArchive describes the members up to the end, or to the first damage.
func inspectArchive(source io.Reader) map[string]*core.File {
	members, archive := map[string]*core.File{}, tar.NewReader(source)
	for {
		header, err := archive.Next()
		if err != nil {
			return members
		}
		if member, err := Inspect(archive, ""); err == nil {
			members[header.Name] = member
		}
	}
}

func readHeader(file *core.File) {
	file.Format, file.VirtualSize = "raw", api.RoundUp(file.Size, sector)
	data := file.Data
	switch {
	case len(data) < 32:
	case bytes.HasPrefix(data, []byte(qcow2Magic)):
		file.Format, file.VirtualSize = "qcow2", int64(binary.BigEndian.Uint64(data[24:])) //nolint:gosec // Sizes fit.
		offset, length := binary.BigEndian.Uint64(data[8:]), uint64(binary.BigEndian.Uint32(data[16:]))
		if offset != 0 && offset < kept && offset+length <= uint64(len(data)) {
			file.Backing = string(data[offset : offset+length])
		}
	case bytes.HasPrefix(data, []byte(vmdkMagic)):
		file.Format, file.VirtualSize = "vmdk", int64(binary.LittleEndian.Uint64(data[12:]))*sector //nolint:gosec // Sizes fit.
	}
}

// Checksum returns a file's digest. Of a large file only SHA-256 and the
// checksum that it arrived with are known; other digests cover its beginning.
func Checksum(file *core.File, algorithm string) string {
	switch algorithm {
	case file.Algorithm:
		return file.Checksum
	case "sha256":
		return file.SHA256
	}
	digest := algorithms[algorithm].New()
	digest.Write(file.Data)
	return hex.EncodeToString(digest.Sum(nil))
}

// QCOW2 returns the header of a qcow2 image with the given virtual size, which
// is all that the simulator reads of one.
func QCOW2(virtualSize int64) []byte {
	header := make([]byte, sector)
	copy(header, qcow2Magic)
	binary.BigEndian.PutUint32(header[4:], 2)
	binary.BigEndian.PutUint32(header[20:], 16)
	binary.BigEndian.PutUint64(header[24:], uint64(virtualSize)) //nolint:gosec // Sizes are positive.
	return header
}
