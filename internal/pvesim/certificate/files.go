package certificate

import (
	"crypto/ecdsa"
	"crypto/rsa"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"fmt"
	"net/netip"
	"regexp"
	"strings"
	"time"

	"terraform.local/pve/proxmox/internal/pvesim/api"
	"terraform.local/pve/proxmox/internal/pvesim/core"
	"terraform.local/pve/proxmox/internal/pvesim/httpd"
)

// pair is a chain of certificates and its key, as PEM.
type pair struct{ chain, key string }

func firstOf(chain string) *x509.Certificate {
	block, _ := pem.Decode([]byte(chain))
	if block == nil {
		return nil
	}
	certificate, _ := x509.ParseCertificate(block.Bytes)
	return certificate
}

// proxies has the custom certificate that each node's proxy read when it last started.
type proxies struct{ presented map[string]*tls.Certificate }

func (*proxies) KeptOnNodes() {}

// Presented returns the certificate with which a node answers.
func Presented(c *core.Cluster, node string) *tls.Certificate {
	if custom := core.State[proxies](c).presented[node]; custom != nil {
		return custom
	}
	return httpd.ProcessIdentity().Certificate
}

// Fingerprint is that of a node's certificate file, even if its proxy has yet to read that.
func Fingerprint(c *core.Cluster, node string) string {
	if custom := firstOf(stateOf(c).custom[node].chain); custom != nil {
		return httpd.Fingerprint(custom)
	}
	return c.Fingerprint
}

// restartProxy returns at once. The old workers go on answering for a while.
func restartProxy(w *core.Worker) {
	c, node := w.Cluster, w.Node
	c.After(c.Scaled(5*time.Second), func() {
		presented, custom := core.State[proxies](c).presented, stateOf(c).custom[node]
		delete(presented, node)
		if loaded, err := tls.X509KeyPair([]byte(custom.chain), []byte(custom.key)); err == nil {
			presented[node] = &loaded
		}
	})
}

// install leaves the old files in place if it fails. An empty key keeps the node's.
func install(w *core.Worker, files pair, force bool) error {
	old, exists := stateOf(w.Cluster).custom[w.Node]
	if exists && !force {
		return api.Failf("Custom certificate file exists but force flag is not set.\n")
	}
	if files.key == "" {
		files.key = old.key
	}
	if _, err := tls.X509KeyPair([]byte(files.chain), []byte(files.key)); err != nil {
		return api.Failf("Setting certificate files failed - 1000: key does not match the certificate (chain) ()\n\n")
	}
	stateOf(w.Cluster).custom[w.Node] = files
	return nil
}

// pemFormat accepts any text before the first block, and only white space between and after them.
func pemFormat(label, repeat string) api.Format {
	blocks := regexp.MustCompile(fmt.Sprintf(`^(-----BEGIN %s-----\s*([0-9A-Za-z+/]+\s*\n)*[0-9A-Za-z+/]*={0,2}\s*\n-----END %[1]s-----\s*)%s$`, label, repeat))
	return api.Satisfying(func(text string) bool { return blocks.MatchString(text[max(0, strings.Index(text, "-----BEGIN ")):]) }, "not a valid PEM-formatted string.")
}

var mayModify = core.Need("/nodes/{node}", "Sys.Modify")

func fileRoutes(rt *core.Router) {
	const custom = "/nodes/{node}/certificates/custom"
	rt.Get("/nodes/{node}/certificates/info", core.Anyone, nil, func(r *core.Request) (any, error) {
		own := httpd.ProcessIdentity()
		rows := []api.Object{info("pve-root-ca.pem", firstOf(own.CA)), info("pve-ssl.pem", own.Certificate.Leaf)}
		if files, exists := stateOf(r.Cluster).custom[r.Node]; exists {
			rows = append(rows, info(customFile, firstOf(files.chain)))
		}
		return rows, nil
	})
	upload := api.Schema{
		"certificates": api.String().Format(pemFormat("CERTIFICATE", "+")).Required(), "key": api.String().Format(pemFormat(".*?", "")),
		"force": api.Bool(), "restart": api.Bool(),
	}
	rt.Post(custom, mayModify, upload, func(r *core.Request) (any, error) {
		if _, exists := stateOf(r.Cluster).custom[r.Node]; !exists && !r.Params.Bool("key") {
			return nil, api.BadParamf("key", "Attempted to upload custom certificate without (existing) key.")
		}
		if err := install(r.Worker, pair{r.Params["certificates"], r.Params["key"]}, r.Params.Bool("force")); err != nil {
			return nil, err
		}
		if r.Params.Bool("restart") {
			restartProxy(r.Worker)
		}
		return info(customFile, firstOf(r.Params["certificates"])), nil
	})
	rt.Delete(custom, mayModify, api.Schema{"restart": api.Bool()}, func(r *core.Request) (any, error) {
		if delete(stateOf(r.Cluster).custom, r.Node); r.Params.Bool("restart") {
			restartProxy(r.Worker)
		}
		return nil, nil
	})
}

const customFile = "pveproxy-ssl.pem"

func info(file string, c *x509.Certificate) api.Object {
	names := append([]string{}, c.DNSNames...)
	for _, address := range c.IPAddresses {
		parsed, _ := netip.AddrFromSlice(address)
		names = append(names, parsed.Unmap().StringExpanded())
	}
	row := api.Object{
		"filename": file, "fingerprint": httpd.Fingerprint(c), "pem": httpd.PEM(c), "san": names,
		"subject": oneLine(c.Subject), "issuer": oneLine(c.Issuer), "notbefore": c.NotBefore.Unix(), "notafter": c.NotAfter.Unix(),
	}
	switch key := c.PublicKey.(type) {
	case *rsa.PublicKey:
		row["public-key-type"], row["public-key-bits"] = "rsaEncryption", key.N.BitLen()
	case *ecdsa.PublicKey:
		row["public-key-type"], row["public-key-bits"] = "id-ecPublicKey", key.Params().BitSize
	}
	return row
}

// oneLine prints a name as OpenSSL does.
func oneLine(name pkix.Name) (text string) {
	for _, part := range name.Names {
		text += "/" + pkix.RDNSequence{{part}}.String()
	}
	return text
}
