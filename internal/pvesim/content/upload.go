package content

import (
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/google/uuid"

	"terraform.local/pve/proxmox/internal/pvesim/api"
	"terraform.local/pve/proxmox/internal/pvesim/core"
	"terraform.local/pve/proxmox/internal/pvesim/image"
)

var (
	fileParams = api.Schema{
		"content":            api.Enum("iso", "vztmpl", "import").Format(contentType).Required(),
		"filename":           api.String().MaxLen(255).Required(),
		"checksum":           api.String().Requires("checksum-algorithm"),
		"checksum-algorithm": api.Enum("md5", "sha1", "sha224", "sha256", "sha384", "sha512").Requires("checksum"),
	}
	unsafeInName = regexp.MustCompile(`[^a-zA-Z0-9_.-]`)
)

func uploadRoutes(rt *core.Router) {
	rt.Post(storagePath+"/upload", mayAddFiles, fileParams.With(api.Schema{"tmpfilename": api.String().Pattern(`/var/tmp/pveupload-[0-9a-f]+`)}), upload)
}

// safeName drops any directory and replaces unusual characters.
func safeName(name string) string {
	name = strings.TrimSuffix(name, "\n")
	return unsafeInName.ReplaceAllString(name[strings.LastIndexAny(name, `/\`)+1:], "_")
}

// destination is the volume that an upload or a download will write.
func destination(r *core.Request) (core.VolumeName, error) {
	content, file := r.Params["content"], safeName(r.Params["filename"])
	name, err := r.ParseVolume(r.Params["storage"] + ":" + content + "/" + file)
	switch {
	case content == "import" && (err != nil || name.Format == "ovf" || name.Format != "ova" && core.State[core.Release](r.Cluster).Is83):
		return name, api.BadParamf("filename", "invalid filename or wrong extension")
	case err != nil, r.Version == core.PVE8 && path.Ext(file) == ".tar":
		return name, api.BadParamf("filename", "wrong file extension")
	}
	return name, nil
}

// upload overwrites an existing file. Its task runs on the node that received
// the request, which copies the file on to the target.
func upload(r *core.Request) (any, error) {
	storage, err := r.EnabledStorage(r.Params["storage"])
	switch {
	case err != nil:
		return nil, err
	case !storage.FileBased():
		return nil, api.Failf("can't upload to storage type '%s'", storage.Type)
	case r.Upload == nil:
		return nil, api.Failf("missing temporary file name")
	}
	name, err := destination(r)
	if err != nil {
		return nil, err
	}
	if !storage.Holds(name.Content) {
		return nil, api.Failf("storage '%s' does not support '%s' content", storage.ID, name.Content)
	}
	if _, err := r.ActiveStorage(storage.ID); err != nil {
		return nil, err
	}
	spooled := "/var/tmp/pveupload-" + strings.ReplaceAll(uuid.NewString(), "-", "")
	return r.On(r.Entry).Fork("imgcopy", "", func(w *core.Worker) error {
		w.Logf("starting file import from: %s", spooled)
		if err := verifyChecksum(r.Upload, r.Params, ""); err != nil {
			return err
		}
		if err := verifyContents(r.Upload, name, spooled); err != nil {
			return err
		}
		w.Logf("target node: %s\ntarget file: %s\nfile size is: %d", r.Node, name.Path(), r.Upload.Size)
		if _, err := w.On(r.Node).PutFile(name.ID, r.Upload); err != nil {
			return err
		}
		w.Logf("finished file import successfully")
		return nil
	}).UPID, nil
}

func verifyChecksum(file *core.File, params api.Params, suffix string) error {
	if !params.Bool("checksum") {
		return nil
	}
	if got := image.Checksum(file, params["checksum-algorithm"]); !strings.EqualFold(got, params["checksum"]) {
		return api.Failf("checksum mismatch: got '%s' != expect '%s'%s", got, params["checksum"], suffix)
	}
	return nil
}

// verifyContents refuses a file that is not what its name says, or that would
// read other files of the node. at is its temporary path.
func verifyContents(file *core.File, name core.VolumeName, at string) error {
	switch {
	case name.Format == "ova" && file.Members == nil:
		return api.Failf("command 'tar -t -f %s' failed: exit code 2", at)
	case name.Format == "ova" && descriptor(file) == nil:
		return api.Failf("ova archive has no .ovf file inside")
	case name.Format == "qcow2" && file.Format != "qcow2":
		return api.Failf("qemu-img: Could not open '%s': Image is not in qcow2 format", at)
	case name.Format == "vmdk" && file.Format != "vmdk":
		return api.Failf("qemu-img: Could not open '%s': invalid VMDK image descriptor", at)
	case file.Backing != "" && (name.Content == "iso" || name.Format == "qcow2"):
		return api.Failf("backing file not allowed for untrusted image '%s'!", at)
	}
	return nil
}

// descriptor returns the OVF file inside an OVA, or nil.
func descriptor(archive *core.File) *core.File {
	for _, name := range slices.Sorted(maps.Keys(archive.Members)) {
		if path.Ext(name) == ".ovf" {
			return archive.Members[name]
		}
	}
	return nil
}
