package mapping

import (
	"fmt"
	"slices"
	"strings"

	"terraform.local/pve/proxmox/internal/pvesim/api"
	"terraform.local/pve/proxmox/internal/pvesim/core"
)

// pciDevice is a device that every node has. Ids are hexadecimal, without 0x.
type pciDevice struct {
	path, class, id, subsystem string
	name, subsystemName        string
	iommuGroup                 int
}

var vendors = map[string]string{"8086": "Intel Corporation", "10de": "NVIDIA Corporation"}

var pciDevices = []pciDevice{
	{"0000:00:00.0", "060000", "8086:29c0", "8086:0000", "82G33/G31/P35/P31 Express DRAM Controller", "", 0},
	{"0000:01:00.0", "030200", "10de:1eb8", "10de:12a2", "TU104GL [Tesla T4]", "", 1},
	{"0000:02:00.0", "020000", "8086:1521", "8086:0001", "I350 Gigabit Network Connection", "Ethernet Server Adapter I350-T4", 2},
	{"0000:02:00.1", "020000", "8086:1521", "8086:0001", "I350 Gigabit Network Connection", "Ethernet Server Adapter I350-T4", 3},
}

// usbDevice is a device that every node has, on bus 1. The hub has port 0.
type usbDevice struct {
	port, class               int
	id, manufacturer, product string
}

var usbDevices = []usbDevice{
	{0, 9, "1d6b:0002", "Linux", "xHCI Host Controller"},
	{2, 0, "0781:5581", "SanDisk", "Ultra"},
	{3, 2, "10c4:ea60", "Silicon Labs", "CP2102 USB to UART Bridge Controller"},
}

func hardwareRoutes(rt *core.Router) {
	scan := api.Schema{"pci-class-blacklist": api.String().List(nil), "verbose": api.Bool()}
	rt.Get("/nodes/{node}/hardware/pci", core.NeedAny("/", "Sys.Audit", "Sys.Modify"), scan, func(r *core.Request) (any, error) {
		hidden, rows := api.SplitList(r.Params.Or("pci-class-blacklist", "05;06;0b")), []api.Object{}
		for _, device := range pciDevices {
			if !slices.ContainsFunc(hidden, func(class string) bool { return strings.HasPrefix(device.class, class) }) {
				rows = append(rows, device.object(r.Params.BoolOr("verbose", true)))
			}
		}
		return rows, nil
	})
	rt.Get("/nodes/{node}/hardware/usb", core.Need("/", "Sys.Modify"), nil, func(*core.Request) (any, error) {
		rows := make([]api.Object, len(usbDevices))
		for i, device := range usbDevices {
			vendor, product, _ := strings.Cut(device.id, ":")
			rows[i] = api.Object{
				"busnum": 1, "devnum": i + 1, "level": min(device.port, 1), "port": max(device.port-1, 0), "speed": "480",
				"class": device.class, "vendid": vendor, "prodid": product, "manufacturer": device.manufacturer, "product": device.product,
			}
			if device.port > 0 {
				rows[i]["usbpath"] = fmt.Sprint(device.port)
			}
		}
		return rows, nil
	})
}

func (d pciDevice) object(verbose bool) api.Object {
	object := api.Object{"id": d.path, "class": "0x" + d.class, "iommugroup": d.iommuGroup, "vendor": "0x" + d.id[:4], "device": "0x" + d.id[5:]}
	if verbose {
		object["vendor_name"], object["device_name"] = vendors[d.id[:4]], d.name
		object["subsystem_vendor_name"] = vendors[d.subsystem[:4]]
		if d.subsystemName != "" {
			object["subsystem_device_name"] = d.subsystemName
		}
		object["subsystem_vendor"], object["subsystem_device"] = "0x"+d.subsystem[:4], "0x"+d.subsystem[5:]
	}
	return object
}

// matchPCI compares one of a mapping's devices with the hardware.
func matchPCI(name string, mapping, device api.Params) error {
	for i, path := range strings.Split(device["path"], ";") {
		if !strings.Contains(path, ".") {
			path += ".0"
		}
		at := slices.IndexFunc(pciDevices, func(d pciDevice) bool { return d.path == path })
		if at < 0 {
			return api.Failf("pci device '%s' not found", path)
		}
		found := pciDevices[at]
		for _, prop := range []struct{ key, have, want string }{
			{"id", found.id, device["id"]},
			{"iommugroup", fmt.Sprint(found.iommuGroup), device["iommugroup"]},
			{"mdev", "0", mapping.Or("mdev", "0")},
			{"subsystem-id", found.subsystem, device["subsystem-id"]},
		} {
			switch {
			case prop.key == "iommugroup" && i > 0:
			case prop.want == "":
				return api.Failf("missing expected property '%s' for device '%s'", prop.key, path)
			case prop.want != prop.have:
				return api.Failf("'%s' does not match for '%s' (%s != %s)", prop.key, name, prop.have, prop.want)
			}
		}
	}
	return nil
}

func matchUSB(name string, _, device api.Params) error {
	for _, found := range usbDevices {
		atPath := device["path"] == fmt.Sprintf("1-%d", found.port)
		switch {
		case found.id == device["id"] && (atPath || !device.Has("path")):
			return nil
		case atPath:
			return api.Failf("'id' does not match for '%s' (%s != %s)", name, found.id, device["id"])
		}
	}
	return api.Failf("usb device '%s' not found", device.Or("path", device["id"]))
}
