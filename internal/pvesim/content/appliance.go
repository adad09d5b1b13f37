package content

import (
	"terraform.local/pve/proxmox/internal/pvesim/api"
	"terraform.local/pve/proxmox/internal/pvesim/core"
	"terraform.local/pve/proxmox/internal/pvesim/image"
)

// Every node lists one appliance, which the fixture's web server has as a copy of a sample.
const (
	applianceName   = "tiny-1-default_1.0-1_amd64.tar.gz"
	applianceSample = "tiny-ct.tar.gz"
	applianceURL    = "http://" + image.Host + "/" + applianceName
)

func applianceSum(algorithm string) string {
	return image.Checksum(image.Samples()[applianceSample].File, algorithm)
}

func applianceRoutes(rt *core.Router) {
	const path = "/nodes/{node}/aplinfo"
	rt.Get(path, core.Anyone, nil, func(*core.Request) (any, error) {
		return []api.Object{{
			"template": applianceName, "package": "tiny-1-default", "os": "tiny-1", "version": "1.0-1", "architecture": "amd64", "type": "lxc", "section": "system",
			"headline": "BusyBox test template", "description": "The same archive as tiny-ct.tar.gz.", "infopage": "http://" + image.Host + "/",
			"source": "http://download.proxmox.com/images", "location": applianceURL, "sha512sum": applianceSum("sha512"), "md5sum": applianceSum("md5"),
		}}, nil
	})
	rt.Post(path, mayAddFiles, api.Schema{"storage": api.Storage().Required(), "template": api.String().MaxLen(255).Required()}, downloadAppliance)
}

func downloadAppliance(r *core.Request) (any, error) {
	if r.Params["template"] != applianceName {
		return nil, api.BadParamf("template", "no such template")
	}
	storage, err := r.EnabledStorage(r.Params["storage"])
	if err != nil {
		return nil, err
	}
	if !storage.Holds("vztmpl") {
		return nil, api.Failf("storage '%s' does not support templates", storage.ID)
	}
	name, err := r.ParseVolume(storage.ID + ":vztmpl/" + applianceName)
	if err != nil {
		return nil, err
	}
	return r.Fork("download", applianceName, func(w *core.Worker) error {
		return runDownload(w, name, api.Params{"url": applianceURL, "checksum-algorithm": "sha512", "checksum": applianceSum("sha512")})
	}).UPID, nil
}
