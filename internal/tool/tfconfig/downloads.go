package tfconfig

import (
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"io/fs"
	"maps"
	"net/url"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/hashicorp/go-version"
)

// A Package is a repository or an archive that the CLI has downloaded. It holds one module or several.
type Package struct {
	// Address is where it came from, without credentials. Version is the registry's version or the Git ref, or "".
	Name, Address, Version string
	Dir                    string
	// Files says where each file or link is, by its path in the package. Those of Git and the CLI are left out.
	Files map[string]string
	// Home is the directory that a copy has to be in, because Terragrunt runs in a copy of it, or "".
	Home string
}

// installed is an entry of the CLI's list of modules. Root is the folder of its package.
type installed struct{ Key, Source, Version, Dir, Root string }

// readManifest returns what init has installed for a root module, by the path of names such as "a.b".
func readManifest(dir, dataDir string) map[string]installed {
	root := &Module{Dir: dir}
	folder := filepath.Join(root.Resolve(dataDir), "modules")
	var manifest struct{ Modules []installed }
	text, _ := Read(filepath.Join(folder, "modules.json"))
	_ = json.Unmarshal([]byte(strings.TrimPrefix(text, "\uFEFF")), &manifest) // Before init there is none.
	byKey := map[string]installed{}
	for _, entry := range manifest.Modules {
		entry.Dir, entry.Root = root.Resolve(entry.Dir), filepath.Join(folder, entry.Key)
		byKey[entry.Key] = entry
	}
	return byKey
}

var (
	sourcePattern = regexp.MustCompile(`^((?:[^/?]*://)?[^?]*?)(?://([^?]*))?(?:\?(.*))?$`)
	credentials   = regexp.MustCompile(`(https?://)[^/]*@`)
	fileEnding    = regexp.MustCompile(`\.(git|zip|tar\.\w+|tgz|txz|tbz2)$`)
)

// splitSource takes ADDRESS//SUBDIR?ref=REF apart.
func splitSource(source string) (address, subdir, ref string) {
	parts := append(sourcePattern.FindStringSubmatch(source), "", "", "", "")
	query, _ := url.ParseQuery(parts[3]) // The CLI reports a malformed one.
	return parts[1], parts[2], cmp.Or(query.Get("ref"), query.Get("tag"))
}

func (i installed) name() string {
	address, _, _ := splitSource(i.Source)
	if i.Version != "" { // A registry's address ends in NAME/PROVIDER.
		address = path.Dir(address)
	}
	return fileEnding.ReplaceAllString(path.Base(address), "")
}

// serves reports whether the download is what the call asks for now. The CLI records a source in a spelling of its own,
// so only the parts that it keeps are compared.
func (i installed) serves(call *Call) bool {
	if _, err := os.Stat(i.Dir); err != nil {
		return false
	}
	wanted, err := version.NewConstraint(Literal(Argument(call.Block.Body, "version")))
	if have, _ := version.NewVersion(i.Version); err == nil && have != nil && !wanted.Check(have) {
		return false
	}
	_, subdir, ref := splitSource(i.Source)
	_, wantedSubdir, wantedRef := splitSource(call.Source)
	return call.Source == "" || ref == wantedRef && strings.Contains(strings.ToLower(call.Source), strings.ToLower(i.name())) &&
		strings.Contains(call.Source, subdir) && (wantedSubdir == "" || path.Clean(wantedSubdir) == path.Clean(subdir))
}

// A site is where the CLI runs for a root module.
type site struct {
	manifest map[string]installed
	home     string
	// prefixes holds the paths of names below which the manifest has an entry, and followed the modules that were reached.
	prefixes map[string]bool
	followed map[*Module]bool
}

func newSite(dir, dataDir, home string) site {
	at := site{manifest: readManifest(dir, dataDir), home: home, prefixes: map[string]bool{}, followed: map[*Module]bool{}}
	for key := range at.manifest {
		for i := range key {
			if key[i] == '.' {
				at.prefixes[key[:i+1]] = true
			}
		}
	}
	return at
}

// downloads adds the downloaded modules to those that a loader has read. The CLI downloads a package again for each
// call; here the first download stands for all that are equal, so that a module knows all its callers.
type downloads struct {
	*loader
	packages map[string]*Package
}

// follow links the calls of a module, which the path of names in prefix leads to through the modules above.
func (d downloads) follow(m *Module, at site, prefix string, above []*Module) error {
	// The paths to a module can double with each level, and only those in the manifest can lead to something new.
	if slices.Contains(above, m) || at.followed[m] && !at.prefixes[prefix] {
		return nil
	}
	at.followed[m] = true
	for _, call := range m.Calls {
		key := prefix + call.Block.Labels[0]
		if entry, found := at.manifest[key]; call.IsRemote() && found && entry.serves(call) {
			if err := d.link(call, entry, at.home); err != nil {
				return err
			}
		}
		if call.Child == nil {
			continue
		}
		if m.Package != nil && call.Child.Package == nil {
			call.Child.Package, at.followed[call.Child] = m.Package, false
		}
		if in := call.Child.Package; in != nil && !Within(in.Dir, call.Child.Dir) {
			return fmt.Errorf("%s:%d: the source of this downloaded module lies outside its package; run `tofu get -update`", call.File.Path, call.Block.TypeRange.Start.Line)
		}
		if len(above) >= maxModuleDepth {
			return call.tooDeep()
		}
		if err := d.follow(call.Child, at, key+".", append(above, m)); err != nil {
			return err
		}
	}
	return nil
}

func (d downloads) link(call *Call, entry installed, home string) (err error) {
	var in *Package
	dir := filepath.Join(call.Parent.Dir, entry.Source) // OpenTofu lets a variable give a local source.
	if !isLocalSource(entry.Source) {
		if in, err = d.packageOf(entry, home); err != nil {
			return err
		}
		dir = filepath.Join(in.Dir, Relative(identityOf(entry.Root), identityOf(entry.Dir)))
	}
	child, err := d.load(dir, "")
	switch {
	case err != nil:
		return err
	case call.Child == nil:
		if !child.Root && child.Callers == nil { // An absolute source may name a module that is known as a local one.
			child.Package = in
		}
		call.Child, child.Callers = child, append(child.Callers, call)
	case call.Child != child && home == "":
		return fmt.Errorf("%s:%d: the root modules have downloaded different versions of this module; run `tofu get -update` in each", call.File.Path, call.Block.TypeRange.Start.Line)
	}
	return nil
}

func (d downloads) packageOf(entry installed, home string) (*Package, error) {
	address, _, ref := splitSource(entry.Source)
	p := &Package{Name: entry.name(), Address: credentials.ReplaceAllString(address, "$1"), Version: cmp.Or(entry.Version, ref), Dir: entry.Root, Home: home, Files: map[string]string{}}
	digest, files := sha256.New(), os.DirFS(p.Dir)
	err := fs.WalkDir(files, ".", func(name string, file fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		foreign := file.Name() == ".git" || file.Name() == ".terraform"
		if foreign && file.IsDir() {
			return fs.SkipDir
		}
		if foreign || file.IsDir() {
			return nil
		}
		p.Files[filepath.FromSlash(name)] = filepath.Join(p.Dir, name)
		// The CLI fills the folder for a second call from that of the first, and leaves out hidden files.
		if file.Type().IsRegular() && !strings.Contains("/"+name, "/.") {
			var content []byte
			content, err = fs.ReadFile(files, name)
			fmt.Fprintln(digest, name, sha256.Sum256(content))
		}
		return err
	})
	if err != nil {
		return nil, unreadable(p.Dir, err)
	}
	key := fmt.Sprintf("%q %x", []string{p.Address, p.Version, home}, digest.Sum(nil))
	d.packages[key] = cmp.Or(d.packages[key], p)
	maps.Copy(d.packages[key].Files, p.Files)
	return d.packages[key], nil
}
