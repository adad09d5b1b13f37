package e2e

import (
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	tfjson "github.com/hashicorp/terraform-json"

	"terraform.local/pve/proxmox/e2e/harness"
)

var snapshotPath = flag.String("snapshot", "", "write the schema snapshot to this file")

const snapshotHeader = "# Each attribute that users may rely on, and its type. make snapshot writes this file."

func TestSchemaKeepsItsAttributes(t *testing.T) {
	e := harness.New(t)
	var all tfjson.ProviderSchemas
	if err := json.Unmarshal([]byte(e.Run("providers", "schema", "-json").ExpectSuccess().Stdout), &all); err != nil {
		t.Fatal(err)
	}
	provider := all.Schemas[harness.Source]

	lines := blockLines("provider", provider.ConfigSchema.Block)
	for name, schema := range provider.ResourceSchemas {
		lines = append(lines, blockLines(name, schema.Block)...)
		// The CLI hands another provider's state of the same type name to ours only if our version is higher.
		if schema.Version < 100 {
			t.Errorf("%s has schema version %d, want 100 or more", name, schema.Version)
		}
	}
	for name, schema := range provider.DataSourceSchemas {
		lines = append(lines, blockLines("data."+name, schema.Block)...)
	}
	for name, schema := range provider.EphemeralResourceSchemas {
		lines = append(lines, blockLines("ephemeral."+name, schema.Block)...)
	}
	lines = append(lines, snapshotHeader)
	slices.Sort(lines)

	recorded, err := os.ReadFile("testdata/schema.txt")
	if err != nil {
		t.Fatal(err)
	}
	for line := range strings.Lines(string(recorded)) {
		if line = strings.TrimSpace(line); !slices.Contains(lines, line) {
			t.Errorf("%q is gone or has another type, which breaks users' configurations and state. "+
				"If it was never released, delete its line from testdata/schema.txt.", line)
		}
	}

	if *snapshotPath != "" && !t.Failed() {
		if err := os.WriteFile(*snapshotPath, []byte(strings.Join(lines, "\n")+"\n"), 0o644); err != nil {
			t.Fatal(err)
		}
	}
}

func blockLines(path string, block *tfjson.SchemaBlock) []string {
	lines := attributeLines(path, block.Attributes)
	for name, nested := range block.NestedBlocks {
		lines = append(lines, fmt.Sprintf("%s.%s %s block", path, name, nested.NestingMode))
		lines = append(lines, blockLines(path+"."+name, nested.Block)...)
	}
	return lines
}

func attributeLines(path string, attributes map[string]*tfjson.SchemaAttribute) []string {
	var lines []string
	for name, attribute := range attributes {
		if nested := attribute.AttributeNestedType; nested != nil {
			lines = append(lines, fmt.Sprintf("%s.%s %s object", path, name, nested.NestingMode))
			lines = append(lines, attributeLines(path+"."+name, nested.Attributes)...)
			continue
		}
		kind, _ := attribute.AttributeType.MarshalJSON() // it came from JSON
		lines = append(lines, fmt.Sprintf("%s.%s %s", path, name, strings.ReplaceAll(string(kind), `"`, "")))
	}
	return lines
}
