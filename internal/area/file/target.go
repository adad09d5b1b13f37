package file

import (
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"

	"terraform.local/pve/proxmox/internal/pve"
)

// ContentTypes lists what a file can be stored as.
var ContentTypes = []pve.ContentType{pve.ContentImport, pve.ContentISO, pve.ContentTemplate, pve.ContentSnippets}

// Target is where a file is stored.
type Target struct {
	Node, Storage string
	Content       pve.ContentType
	Name          string
}

// ID returns the file's volume id.
func (t Target) ID() pve.VolumeID {
	return pve.VolumeID(t.Storage + ":" + string(t.Content) + "/" + t.Name)
}

func targetAt(node, volume string) Target {
	id := pve.VolumeID(volume)
	return Target{Node: node, Storage: id.Storage(), Content: id.FileContent(), Name: id.FileName()}
}

// TargetOf returns the target that a volume id names on a node.
func TargetOf(node, volume string) (Target, error) {
	id, err := pve.ParseVolumeID(volume)
	t := targetAt(node, string(id))
	if err != nil || !slices.Contains(ContentTypes, t.Content) || t.ID() != id || strings.Trim(t.Name, ".") == "" {
		return Target{}, fmt.Errorf(`%q is not a file's volume id, such as "local:iso/debian.iso" or "local:import/debian.qcow2"`, volume)
	}
	return t, nil
}

const maxNameLength = 240 // leaves room for a temporary name within the usual 255 bytes

var (
	unsafeCharacter = regexp.MustCompile(`[^a-zA-Z0-9_.-]`)
	packedSuffix    = regexp.MustCompile(`(?i)\.(xz|gz|zst|bz2)$`)
	archiveSuffix   = regexp.MustCompile(`(?i)\.(?:tar(?:\.(gz|xz|zst|bz2))?|t(gz|xz|zst))$`)
	contentBySuffix = map[string]pve.ContentType{
		".qcow2": pve.ContentImport, ".qcow2c": pve.ContentImport, ".raw": pve.ContentImport, ".vmdk": pve.ContentImport,
		".ova": pve.ContentImport, ".img": pve.ContentImport, ".iso": pve.ContentISO,
		".yaml": pve.ContentSnippets, ".yml": pve.ContentSnippets, ".json": pve.ContentSnippets, ".cfg": pve.ContentSnippets,
		".ign": pve.ContentSnippets, ".txt": pve.ContentSnippets, ".sh": pve.ContentSnippets, ".pl": pve.ContentSnippets,
		".py": pve.ContentSnippets, ".ps1": pve.ContentSnippets,
	}
)

// inferContent returns the content type that a file's name implies.
func inferContent(name string) (pve.ContentType, error) {
	if archiveSuffix.MatchString(name) {
		return pve.ContentTemplate, nil
	}
	if content, ok := contentBySuffix[strings.ToLower(path.Ext(packedSuffix.ReplaceAllString(name, "")))]; ok {
		return content, nil
	}
	return "", fmt.Errorf(`the name %q does not say what kind of file this is. Set name to one that ends in .qcow2, .raw, .vmdk, .ova, .iso or .tar.zst, or set content_type = "snippets"`, name)
}

// storedName returns the name under which Proxmox accepts and lists a file.
// imageFormat is asked only for a disk image named .img, which may be anything.
func storedName(name string, content pve.ContentType, imageFormat func() string) (string, error) {
	if strings.ContainsAny(name, `/\`) {
		return "", fmt.Errorf("the name %q holds a directory, and Proxmox keeps files in none. Use the file's own name", name)
	}
	name = unsafeCharacter.ReplaceAllString(name, "_")
	if name == "" || name[0] == '.' || len(name) > maxNameLength {
		return "", fmt.Errorf("Proxmox cannot list a file named %q. Set name to at most %d characters, the first not a dot", name, maxNameLength)
	}
	unpacked := packedSuffix.ReplaceAllString(name, "")
	suffix := path.Ext(unpacked)
	stem := strings.TrimSuffix(unpacked, suffix)
	wrongSuffix := func(allowed string) error {
		return fmt.Errorf("Proxmox takes %s content only under a name that ends in %s, which %q does not. Change name or content_type", content, allowed, name)
	}
	switch suffix = strings.ToLower(suffix); content {
	case pve.ContentImport:
		switch suffix {
		case ".img":
			return stem + "." + imageFormat(), nil
		case ".qcow2c":
			return stem + ".qcow2", nil
		case ".qcow2", ".raw", ".vmdk", ".ova":
			return stem + suffix, nil
		}
		return "", wrongSuffix(".qcow2, .raw, .vmdk or .ova")
	case pve.ContentISO:
		if suffix != ".iso" && suffix != ".img" {
			return "", wrongSuffix(".iso or .img")
		}
		return unpacked, nil
	case pve.ContentTemplate:
		m := archiveSuffix.FindStringSubmatch(name)
		if m == nil {
			return "", wrongSuffix(".tar, .tar.gz, .tar.xz, .tar.zst or .tar.bz2")
		}
		return strings.TrimSuffix(name, m[0]) + strings.TrimSuffix(".tar."+strings.ToLower(m[1]+m[2]), "."), nil
	default:
		return name, nil
	}
}

// unpacks reports whether Proxmox needs this content uncompressed.
func unpacks(content pve.ContentType) bool {
	return content == pve.ContentImport || content == pve.ContentISO
}
