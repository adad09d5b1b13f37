package content

import (
	"encoding/xml"
	"path"
	"strings"

	"terraform.local/pve/proxmox/internal/pvesim/api"
	"terraform.local/pve/proxmox/internal/pvesim/core"
)

// The resource types of an OVF descriptor.
const (
	ovfCPU    = 3
	ovfMemory = 4
	ovfDisk   = 17
)

var ovfBuses = map[int]string{5: "ide", 6: "scsi", 20: "sata"}

type ovfItem struct {
	ID       string `xml:"InstanceID"`
	Type     int    `xml:"ResourceType"`
	Quantity string `xml:"VirtualQuantity"`
	Parent   string `xml:"Parent"`
	Address  string `xml:"AddressOnParent"`
	Resource string `xml:"HostResource"`
}

type ovfEnvelope struct {
	Files []struct {
		ID   string `xml:"id,attr"`
		Name string `xml:"href,attr"`
	} `xml:"References>File"`
	Disks []struct {
		ID   string `xml:"diskId,attr"`
		File string `xml:"fileRef,attr"`
	} `xml:"DiskSection>Disk"`
	Name  string    `xml:"VirtualSystem>Name"`
	Items []ovfItem `xml:"VirtualSystem>VirtualHardwareSection>Item"`
}

func importRoutes(rt *core.Router) {
	rt.Get(storagePath+"/import-metadata", core.Anyone, api.Schema{"volume": api.String().Required()}, withVolume(importMetadata))
}

// importMetadata reports an appliance's name, processors, memory and disks.
func importMetadata(r *core.Request, name core.VolumeName) (any, error) {
	v, err := accessibleVolume(r, name)
	if err != nil {
		return nil, err
	}
	if v.Format != "ova" {
		return nil, api.Failf("invalid format '%s'", v.Format)
	}
	var envelope ovfEnvelope
	if err := xml.Unmarshal(descriptor(v.File).Data, &envelope); err != nil {
		return nil, api.Failf("parser error : %v", err)
	}
	settings, disks := api.Object{"ostype": "other"}, api.Object{}
	if envelope.Name != "" {
		settings["name"] = strings.ReplaceAll(envelope.Name, " ", "-")
	}
	for _, item := range envelope.Items {
		switch item.Type {
		case ovfCPU:
			settings["cores"] = api.Int().JSON(item.Quantity)
		case ovfMemory:
			settings["memory"] = api.Int().JSON(item.Quantity)
		case ovfDisk:
			file := envelope.fileOf(item)
			if member := v.File.Members[file]; member != nil {
				disks[envelope.slotOf(item)] = api.Object{"volid": v.ID + "/" + file, "size": member.VirtualSize}
			}
		}
	}
	return api.Object{
		"type": "vm", "source": "import/" + v.Name, "create-args": settings, "disks": disks, "net": api.Object{},
		"warnings": []api.Object{{"type": "ova-needs-extracting"}},
	}, nil
}

func (e ovfEnvelope) fileOf(item ovfItem) string {
	for _, disk := range e.Disks {
		for _, file := range e.Files {
			if disk.ID == path.Base(item.Resource) && file.ID == disk.File {
				return file.Name
			}
		}
	}
	return ""
}

func (e ovfEnvelope) slotOf(item ovfItem) string {
	for _, controller := range e.Items {
		if controller.ID == item.Parent {
			return ovfBuses[controller.Type] + item.Address
		}
	}
	return "scsi" + item.Address
}
