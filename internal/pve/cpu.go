package pve

import (
	"context"
	"errors"
	"slices"
	"strings"
)

// CustomCPU starts the name of every CPU model that the cluster defines itself.
const CustomCPU = "custom-"

// CustomCPUIn returns the custom CPU model that an entry of a guest's config names, or "".
func CustomCPUIn(key, text string) string {
	if model := ParseProps(text).Get("", "cputype"); key == "cpu" && strings.HasPrefix(model, CustomCPU) {
		return model
	}
	return ""
}

// CPUModels returns the CPU models of both architectures that the caller sees on a node, sorted and cached.
func (c *Client) CPUModels(ctx context.Context, node string) (names []string, _ error) {
	type row struct{ Name Text }
	list := func(params Params) ([]string, error) {
		return cachedList(ctx, c, Path("nodes", node, "capabilities", "qemu", "cpu"), params, aboutSetup, func(r row) string { return string(r.Name) }, strings.Compare)
	}
	for _, arch := range []string{"x86_64", "aarch64"} {
		models, err := list(Params{"arch": {arch}})
		if errors.Is(err, ErrInvalidParameters) { // An older release has one list.
			return list(nil)
		} else if err != nil {
			return nil, err
		}
		names = append(names, models...)
	}
	return slices.Compact(slices.Sorted(slices.Values(names))), nil
}
