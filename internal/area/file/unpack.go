package file

import (
	"bufio"
	"bytes"
	"compress/bzip2"
	"io"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"
	"github.com/ulikunitz/xz"
)

const (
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
	case bytes.HasPrefix(head, []byte("\x1f\x8b\x08")):
		plain, err = gzip.NewReader(in)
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
	out.Reader, out.wasPacked = bufio.NewReaderSize(plain, blockSize), true
	return out, err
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
