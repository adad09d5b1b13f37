package content

import (
	"strings"

	"terraform.local/pve/proxmox/internal/pvesim/api"
	"terraform.local/pve/proxmox/internal/pvesim/core"
)

const (
	hostLabel  = `[a-zA-Z\d]([a-zA-Z\d-]*[a-zA-Z\d])?`
	repoPart   = `[a-z\d]+(([._]|__|-*)[a-z\d]+)*`
	repository = `(` + hostLabel + `(\.` + hostLabel + `)*(:\d+)?/)?` + repoPart + `(/` + repoPart + `)*`

	// missingTag is the one tag that the imaginary registry does not have.
	missingTag = ":missing"
)

func registryRoutes(rt *core.Router) {
	mayFetch := core.Need("/nodes/{node}", "Sys.AccessNetwork")
	rt.Post(storagePath+"/oci-registry-pull", core.All(mayAddFiles, mayFetch), api.Schema{
		"reference": api.String().Pattern(repository + `:\w[\w.-]{0,127}`).Required(), "filename": api.String().MinLen(1).MaxLen(255),
	}, pullImage)
}

// pullImage asks no registry: it makes up an OCI archive for the reference.
func pullImage(r *core.Request) (any, error) {
	if err := fileStorage(r, "vztmpl"); err != nil {
		return nil, err
	}
	reference := r.Params["reference"]
	name, err := r.ParseVolume(r.Params["storage"] + ":vztmpl/" + safeName(r.Params.Or("filename", reference)) + ".tar")
	if err != nil {
		return nil, err
	}
	if r.FindVolume(name.ID) != nil {
		return nil, api.Failf("refusing to override existing file '%s'", name.Name)
	}
	return r.Fork("ociregistrypull", name.Name, func(w *core.Worker) error {
		if strings.HasSuffix(reference, missingTag) {
			w.Logf("initializing source docker://%s: manifest unknown", reference)
			return api.Failf("command 'skopeo copy docker://%s oci-archive:%s.tmp.%d' failed: exit code 2", reference, name.Path(), w.Task.PID)
		}
		archive := core.SmallFile([]byte(reference))
		archive.Size, archive.Members = 4*api.MiB, map[string]*core.File{"oci-layout": core.SmallFile([]byte(`{"imageLayoutVersion":"1.0.0"}`))}
		_, err := w.PutFile(name.ID, archive)
		return err
	}).UPID, nil
}
