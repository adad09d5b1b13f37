package file_test

import (
	"net/http"
	"strings"
	"testing"

	"terraform.local/pve/proxmox/internal/area/areatest"
	"terraform.local/pve/proxmox/internal/pvesim"
)

// appliance is the one that the simulator lists.
const appliance = "tiny-1-default_1.0-1_amd64.tar.gz"

func TestAnApplianceIsCheckedAgainstTheListUnderAnyName(t *testing.T) {
	r := areatest.Simple(t)
	own := r.Writes(func() { apply(t, r.Resource("file"), onLocal(`"url": "Appliance://%s"`, appliance)) })
	other := r.Writes(func() {
		apply(t, r.Resource("file"), onLocal(`"url": "appliance://%s", "name": "tiny.tar.gz"`, appliance))
	})
	if len(own) != 1 || !strings.Contains(own[0], "/aplinfo") || len(other) != 1 || !strings.Contains(other[0], "sha512") {
		t.Errorf("under its own name it takes %q, and under another %q", own, other)
	}
	r.Holds("/nodes/pve/storage/local/content content=vztmpl", "vztmpl/"+appliance, "vztmpl/tiny.tar.gz")
}

func TestAnApplianceTakesThePlaceOfAnotherFileOfItsName(t *testing.T) {
	r := areatest.Simple(t)
	r.Admin("POST /nodes/pve/storage/local/download-url content=vztmpl filename=" + appliance + " url=" + newSite(t).URL + "/other.tar.gz")
	apply(t, r.Resource("file"), onLocal(`"url": "appliance://%s", "overwrite": true`, appliance))
	r.Has(r.Data("file", `{"node": "pve", "storage": "local", "name": "`+appliance+`"}`), `{"size_bytes": 1072589}`)
}

func TestAWrongApplianceIsFoundInThePlan(t *testing.T) {
	r := areatest.Simple(t)
	const where = `{"node": "pve", "storage": "local", "url": "appliance://`
	r.Refuses("file", where+`debian-13"}`, "whole name")
	r.Refuses("file", where+appliance+`", "checksum": "md5:`+strings.Repeat("0", 32)+`"}`, "Remove checksum")
	r.Refuses("file", where+appliance+`", "content_type": "iso"}`, "is a container template")
	r.Says(r.Resource("file").Plan(areatest.Value(where+`tiny-1-default_0.9-1_amd64.tar.gz"}`)).Diags, "but "+appliance, "pveam update")
}

func TestTimeoutsEndATransfer(t *testing.T) {
	r := areatest.Simple(t)
	r.Sim.Inject(pvesim.Fault{Kind: pvesim.HangBefore, Method: http.MethodPost, Path: "aplinfo"})
	r.Says(r.Resource("file").Apply(onLocal(`"url": "appliance://%s", "timeouts": {"create": "300ms"}`, appliance)), "ERROR", "raise it in the resource's timeouts")
}
