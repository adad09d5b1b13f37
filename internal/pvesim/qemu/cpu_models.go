package qemu

import (
	"maps"
	"slices"
	"strings"

	"terraform.local/pve/proxmox/internal/pvesim/api"
	"terraform.local/pve/proxmox/internal/pvesim/core"
	"terraform.local/pve/proxmox/internal/pvesim/guest"
	"terraform.local/pve/proxmox/internal/pvesim/section"
)

const customPrefix = "custom-"

type customModelFile struct{ section.File }

// customModels returns the cluster's own CPU models, by their names without the prefix.
func customModels(c *core.Cluster) section.File {
	state := core.State[customModelFile](c)
	if state.File == nil {
		state.File = section.File{}
	}
	return state.File
}

// reportableModels leaves out the x86-64 levels, which are PVE's own additions to a model of QEMU.
func reportableModels() []string {
	names := strings.Fields(strings.Join(slices.Collect(maps.Values(cpuModels)), " "))
	slices.SortFunc(names, func(a, b string) int { return strings.Compare(strings.ToLower(a), strings.ToLower(b)) })
	return slices.DeleteFunc(names, func(name string) bool { return strings.HasPrefix(name, "x86-64-") })
}

// CPUModelRoutes declares the calls for custom CPU models, which came with PVE 9.
func CPUModelRoutes(rt *core.Router) {
	if rt.Version < core.PVE9 {
		return
	}
	const all = "/cluster/qemu/custom-cpu-models"
	const one, aclPath = all + "/{cputype}", "/mapping/cpu/{cputype}"
	keys := cpuKeys.With(api.Schema{"cputype": text.Format(api.ConfigID).MaxLen(40).Required(), "reported-model": api.Enum(reportableModels()...)})
	shown := func(file section.File, name string) api.Object {
		return keys.JSON(withKeys(file[name], api.Params{"cputype": customPrefix + name, "digest": file.Digest()}))
	}
	rt.Get(all, core.Anyone, nil, func(r *core.Request) (any, error) {
		rows, file := []api.Object{}, customModels(r.Cluster)
		for _, name := range file.IDs() {
			if seesModel(r, name) {
				rows = append(rows, shown(file, name))
			}
		}
		return rows, nil
	})
	mayRead := core.Either(core.Need(aclPath, "Mapping.Audit"), core.Need(aclPath, "Mapping.Use"), core.Need(aclPath, "Mapping.Modify"))
	rt.Get(one, mayRead, nil, func(r *core.Request) (any, error) {
		name, file := strings.TrimPrefix(r.Params["cputype"], customPrefix), customModels(r.Cluster)
		if file[name] == nil {
			return nil, api.Failf("Custom cputype '%s' not found", name)
		}
		model := shown(file, name)
		maps.DeleteFunc(model, func(key string, _ any) bool { return file[name][key] == "0" })
		return model, nil
	})
	rt.Post(all, core.Need("/mapping/cpu", "Mapping.Modify"), keys.With(api.Schema{"reported-model": keys["reported-model"].Required()}),
		editingModels(func(file section.File, name string, p api.Params) error {
			if file[name] != nil {
				return api.Failf("custom CPU model '%s' already exists", name)
			}
			file[name] = p
			return nil
		}))
	rt.Put(one, core.Need(aclPath, "Mapping.Modify"), keys.With(api.Schema{"digest": api.Digest(), "delete": text.List(api.ConfigID)}), editingModels(updateModel))
	rt.Delete(one, core.Need(aclPath, "Mapping.Modify"), nil, editingModels(func(file section.File, name string, _ api.Params) error {
		err := guest.FailIf(file[name] == nil, "custom CPU model '%s' does not exist", name)
		delete(file, name)
		return err
	}))
}

func seesModel(r *core.Request, name string) bool {
	return r.CheckAny("/mapping/cpu/"+name, "Mapping.Audit", "Mapping.Use", "Mapping.Modify") == nil
}

func withKeys(model, more api.Params) api.Params {
	model = maps.Clone(model)
	maps.Copy(model, more)
	return model
}

func editingModels(edit func(file section.File, name string, p api.Params) error) core.Handler {
	return func(r *core.Request) (any, error) {
		name := strings.TrimPrefix(r.Params.Take("cputype"), customPrefix)
		return nil, r.WithClusterLock("file-virtual-guest_cpu-models_conf", func() error { return edit(customModels(r.Cluster), name, r.Params) })
	}
}

func updateModel(file section.File, name string, p api.Params) error {
	removed := api.SplitList(p.Take("delete"))
	if err := guest.First(
		guest.Each(removed, func(key string) error {
			return guest.FailIf(key == "cputype" || key == "reported-model", "cannot delete '%s'", key)
		}),
		core.CheckDigest(p.Take("digest"), file.Digest()),
		guest.FailIf(file[name] == nil, "custom CPU model '%s' does not exist", name),
	); err != nil {
		return err
	}
	file[name] = withKeys(file[name], p)
	maps.DeleteFunc(file[name], func(key, _ string) bool { return slices.Contains(removed, key) })
	return nil
}

// customModelRows lists the custom models among a node's capabilities.
func customModelRows(r *core.Request) (rows []api.Object) {
	for name, model := range customModels(r.Cluster) {
		for vendor, models := range cpuModels {
			if guest.Among(model["reported-model"], models) && (vendor == "ARM") == (r.Params["arch"] == "aarch64") && (seesModel(r, name) || r.Can("/nodes", "Sys.Audit")) {
				rows = append(rows, api.Object{"name": customPrefix + name, "vendor": vendor, "custom": 1})
			}
		}
	}
	return rows
}

// checkCustomModel fails unless a custom model that the request gives a VM exists, and the caller may use it or the VM has it already.
func (v vm) checkCustomModel(p, existing api.Params) error {
	model := guest.ReadProps(p["cpu"], "cputype")["cputype"]
	switch name, custom := strings.CutPrefix(model, customPrefix); {
	case !custom:
		return nil
	case customModels(v.Cluster)[name] == nil:
		return api.BadParamf("cpu", "invalid format - Custom cputype '%s' not found\n", name)
	case guest.ReadProps(existing["cpu"], "cputype")["cputype"] == model:
		return nil
	default:
		return v.Check("/mapping/cpu/"+name, "Mapping.Use")
	}
}
