package file

import (
	"bufio"
	"bytes"
	"cmp"
	"compress/bzip2"
	"errors"
	"io"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"
	"github.com/ulikunitz/xz"
)

const (
	gzipMagic   = "\x1f\x8b"
	magicLength = 4
	blockSize   = 64 << 10
)

// unpacked is a stream with its compression, if it had any, removed.
type unpacked struct {
	*bufio.Reader
	wasPacked bool
	close     func()
}

// unpack goes by the bytes and not by the name, which URLs often lack.
func unpack(r io.Reader) (unpacked, error) {
	in := bufio.NewReaderSize(r, blockSize)
	head, err := in.Peek(10)
	if err != nil && err != io.EOF { //nolint:errorlint // Readers return io.EOF itself.
		return unpacked{}, err
	}
	out := unpacked{Reader: in, close: func() {}}
	var plain io.Reader
	switch {
	case bytes.HasPrefix(head, []byte("\xfd7zXZ\x00")):
		plain, err = xz.NewReader(in)
	case bytes.HasPrefix(head, []byte(gzipMagic+"\x08")):
		members := gzipMembers{in: in, member: new(gzip.Reader)}
		plain, err = members, members.next()
	case bytes.HasPrefix(head, []byte("BZh")) && bytes.HasSuffix(head, []byte("1AY&SY")):
		plain, err = bzip2.NewReader(in), nil
	// pzstd starts its output with a skippable frame.
	case bytes.HasPrefix(head, []byte("\x28\xb5\x2f\xfd")) || bytes.HasPrefix(head, []byte("\x50\x2a\x4d\x18")):
		var decoder *zstd.Decoder
		if decoder, err = zstd.NewReader(in, zstd.WithDecoderConcurrency(1), zstd.WithDecoderLowmem(true)); err == nil {
			plain, out.close = decoder, decoder.Close
		}
	default:
		return out, nil
	}
	out.Reader, out.wasPacked = bufio.NewReaderSize(&untilTrailer{streams: plain}, blockSize), true
	return out, err
}

// gzipMembers reads members for as long as one follows, as gunzip does.
type gzipMembers struct {
	in     *bufio.Reader
	member *gzip.Reader
}

func (g gzipMembers) next() error {
	if magic, err := g.in.Peek(len(gzipMagic)); string(magic) != gzipMagic {
		return cmp.Or(err, io.EOF)
	}
	defer g.member.Multistream(false)
	return g.member.Reset(g.in)
}

func (g gzipMembers) Read(p []byte) (int, error) {
	n, err := g.member.Read(p)
	if errors.Is(err, io.EOF) {
		err = g.next()
	}
	return n, err
}

// untilTrailer ends where a complete stream is followed by something else than another, such as OpenWrt's signature.
type untilTrailer struct {
	streams io.Reader
	ended   bool
}

func (u *untilTrailer) Read(p []byte) (int, error) {
	if u.ended {
		return 0, io.EOF
	}
	n, err := u.streams.Read(p)
	// The libraries for bzip2 and xz export no error for it.
	if u.ended = errors.Is(err, zstd.ErrMagicMismatch) || errors.Is(err, bzip2.StructuralError("bad magic value in continuation file")) ||
		err != nil && err.Error() == "xz: invalid header magic bytes"; u.ended {
		err = io.EOF
	}
	return n, err
}

// formatOf names the format of a disk image that starts with head.
func formatOf(head []byte) string {
	switch {
	case bytes.HasPrefix(head, []byte("QFI\xfb")):
		return "qcow2"
	case bytes.HasPrefix(head, []byte("KDMV")):
		return "vmdk"
	}
	return "raw"
}
