package pve

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"mime/multipart"
	"net/http"
)

// Upload is a file to put on a storage. It overwrites one of the same name.
type Upload struct {
	Node, Storage string
	Content       ContentType
	Name          string
	// ChecksumAlgorithm and Checksum, if set, are verified by the node.
	ChecksumAlgorithm, Checksum string
	// Size is the exact number of bytes that Open yields.
	Size int64
	// Open is called for each attempt. The client closes what it returns.
	Open func() (io.ReadCloser, error)
}

// Store uploads a file and waits until the node has copied it into place.
func (c *Client) Store(ctx context.Context, file Upload) error {
	task, err := c.Upload(ctx, file)
	if err != nil {
		return err
	}
	// The copy writes under the final name. Stopping it would leave half a
	// file, and leaving it would leave one that nobody knows of.
	_, err = c.Wait(context.WithoutCancel(ctx), task)
	return err
}

// Upload streams a file to a node and returns the task that copies it into
// place, for Wait.
func (c *Client) Upload(ctx context.Context, file Upload) (UPID, error) {
	body, err := newUploadBody(file)
	if err != nil {
		return UPID{}, err
	}
	return c.start(ctx, request{method: http.MethodPost, path: Path("nodes", file.Node, "storage", file.Storage, "upload"), upload: body})
}

// explainHangUp finds out whether an upload broke off because it was refused.
// Proxmox hangs up on one that it refuses, and the reason is lost if the file
// is still being sent. The same call without a file gets it, and stores nothing.
func (c *Client) explainHangUp(ctx context.Context, req request, err error) error {
	if e, ok := errors.AsType[*Error](err); !ok || e.Status != 0 || !e.Is(ErrOutcomeUnknown) || ctx.Err() != nil {
		return err
	}
	req.upload = nil
	if _, reason := c.deliver(ctx, req); errors.Is(reason, ErrForbidden) || errors.Is(reason, ErrUnauthenticated) {
		return reason
	}
	return err
}

// uploadBody is the multipart frame around a file. It is built beforehand
// because Proxmox needs a Content-Length.
type uploadBody struct {
	file        Upload
	head, tail  []byte
	contentType string
}

func newUploadBody(file Upload) (*uploadBody, error) {
	var frame bytes.Buffer
	w := multipart.NewWriter(&frame)
	// Proxmox reads the fields in this order only.
	for _, field := range [][2]string{{"content", string(file.Content)}, {"checksum-algorithm", file.ChecksumAlgorithm}, {"checksum", file.Checksum}} {
		if field[1] == "" {
			continue
		}
		if err := w.WriteField(field[0], field[1]); err != nil {
			return nil, err
		}
	}
	if _, err := w.CreateFormFile("filename", file.Name); err != nil {
		return nil, err
	}
	split := frame.Len()
	if err := w.Close(); err != nil {
		return nil, err
	}
	return &uploadBody{file: file, head: frame.Bytes()[:split], tail: frame.Bytes()[split:], contentType: w.FormDataContentType()}, nil
}

func (b *uploadBody) attach(req *http.Request) error {
	content, err := b.file.Open()
	if err != nil {
		return fmt.Errorf("cannot read the file to upload as %s: %w", b.file.Name, err)
	}
	req.Body = struct {
		io.Reader
		io.Closer
	}{io.MultiReader(bytes.NewReader(b.head), &sizedReader{content, b.file.Size}, bytes.NewReader(b.tail)), content}
	req.ContentLength = int64(len(b.head)+len(b.tail)) + b.file.Size
	req.Header.Set("Content-Type", b.contentType)
	return nil
}

// sizedReader fails when a file is not as long as announced, before the frame
// is closed, so that no cut-off file is stored.
type sizedReader struct {
	content io.Reader
	left    int64
}

func (r *sizedReader) Read(p []byte) (int, error) {
	n, err := r.content.Read(p)
	r.left -= int64(n)
	if r.left < 0 || r.left > 0 && err == io.EOF {
		return 0, errors.New("the file changed its size while it was being uploaded")
	}
	return n, err
}
