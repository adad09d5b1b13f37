package httpd

import (
	"fmt"
	"io"
	"mime"
	"mime/multipart"
	"net/http"
	"slices"
	"strings"

	"terraform.local/pve/proxmox/internal/pvesim/image"
)

// uploadFields are the text fields that PVE understands, in the only order in
// which it does.
var uploadFields = []string{"content", "checksum-algorithm", "checksum"}

// readUpload streams a multipart body. Fields after the file are ignored.
func (call *Call) readUpload(req *http.Request) *Reply {
	contentType := req.Header.Get("Content-Type")
	mediaType, options, _ := mime.ParseMediaType(contentType)
	if mediaType != "multipart/form-data" || options["boundary"] == "" {
		return plain(http.StatusInternalServerError, fmt.Sprintf("upload 'Content-Type '%s' not implemented\n", contentType))
	}
	failed := plain(http.StatusInternalServerError, "upload failed")
	parts, previous, understood := multipart.NewReader(req.Body, options["boundary"]), -1, true
	for {
		part, err := parts.NextRawPart()
		if err != nil {
			return failed
		}
		if part.FileName() != "" {
			if !understood {
				return failed
			}
			return call.readFile(part)
		}
		position := slices.Index(uploadFields, part.FormName())
		if understood = position >= 0; !understood {
			continue
		}
		if position < previous {
			return &Reply{Status: http.StatusBadRequest, Reason: "Bad Request"}
		}
		value, err := io.ReadAll(io.LimitReader(part, maxBody))
		if err != nil {
			return failed
		}
		call.Input[part.FormName()], previous = strings.TrimSpace(string(value)), position
	}
}

func (call *Call) readFile(part *multipart.Part) *Reply {
	if part.FormName() != "filename" {
		return plain(http.StatusInternalServerError, fmt.Sprintf("wrong field name '%s' for file upload, expected 'filename'", part.FormName()))
	}
	algorithm, _ := call.Input["checksum-algorithm"].(string)
	file, err := image.Inspect(part, algorithm)
	if err != nil {
		return plain(http.StatusInternalServerError, "upload failed")
	}
	file.Name = strings.TrimSpace(part.FileName())
	call.Input["filename"], call.Upload = file.Name, file
	return nil
}
