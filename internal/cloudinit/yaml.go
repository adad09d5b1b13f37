package cloudinit

import (
	"bytes"
	"errors"
	"fmt"

	"go.yaml.in/yaml/v3"
)

// marshal writes a document with every string value quoted. cloud-init reads
// YAML 1.1, in which bare words such as no, 010 or a MAC are not strings.
func marshal[T metaData | vendorConfig | networkConfig](document T) ([]byte, error) {
	var root yaml.Node
	err := root.Encode(document)
	quoteValues(&root)
	var out bytes.Buffer
	enc := yaml.NewEncoder(&out)
	enc.SetIndent(2)
	if err := errors.Join(err, enc.Encode(&root), enc.Close()); err != nil {
		return nil, fmt.Errorf("encoding cloud-init settings: %w", err)
	}
	return out.Bytes(), nil
}

func quoteValues(n *yaml.Node) {
	// The encoder takes the string "<<" for a merge key, wherever it stands.
	if n.Kind == yaml.ScalarNode && (n.Tag == "!!str" || n.Tag == "!!merge") {
		n.Tag, n.Style = "!!str", yaml.DoubleQuotedStyle
	}
	for i, child := range n.Content {
		if isKey := n.Kind == yaml.MappingNode && i%2 == 0; !isKey {
			quoteValues(child)
		}
	}
}
