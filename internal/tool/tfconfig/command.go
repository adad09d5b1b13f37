package tfconfig

import (
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/mattn/go-shellwords"
	"github.com/shirou/gopsutil/v4/process"
)

// Command is a run of the CLI, as far as it matters to the provider. Its zero reads the files of `tofu plan`.
type Command struct {
	// Terraform says that the CLI is the one that ignores .tofu files.
	Terraform bool
	// Destroys and SavedPlan say that the run makes nothing from the files as they are now.
	Destroys, SavedPlan bool
	// PrintsPlan says that it shows a plan.
	PrintsPlan            bool
	applies, skipsRefresh bool
	variables             []flag
}

// AppliesAfterRefresh reports whether the run is an apply whose plan refreshes each resource first.
func (c Command) AppliesAfterRefresh() bool { return c.applies && !c.skipsRefresh }

// DestroysAfterRefresh reports whether the run refreshes all resources, and then plans their destruction with a new provider process.
func (c Command) DestroysAfterRefresh() bool { return c.Destroys && !c.skipsRefresh }

type flag struct{ name, value string }

// flagsWithValue may have their value in the next argument.
var flagsWithValue = []string{
	"var", "var-file", "target", "target-file", "exclude", "exclude-file", "replace", "invoke", "out", "generate-config-out",
	"parallelism", "lock-timeout", "state", "state-out", "backup", "deprecation", "json-into",
}

// ParentCommand returns the run that started this process. Nothing in the plugin protocol tells a provider of it.
func ParentCommand() Command {
	parent := process.Process{Pid: int32(os.Getppid())}
	// Where the system does not tell, the run counts as a plain plan.
	program, _ := parent.Exe()
	args, _ := parent.CmdlineSlice()
	return ParseCommand(program, args[min(1, len(args)):])
}

// ParseCommand reads the CLI's arguments, together with those that TF_CLI_ARGS adds.
func ParseCommand(program string, args []string) Command {
	c := Command{Terraform: strings.HasPrefix(filepath.Base(program), "terraform")}
	at := slices.IndexFunc(args, func(arg string) bool { return !strings.HasPrefix(arg, "-") })
	if at < 0 {
		return c
	}
	name := args[at]
	added, _ := shellwords.Parse(os.Getenv("TF_CLI_ARGS_"+name) + " " + os.Getenv("TF_CLI_ARGS")) // The CLI has parsed them already.
	args = slices.Concat(added, args[at+1:])
	c.Destroys, c.applies = name == "destroy", name == "apply"
	c.PrintsPlan = name == "plan" || name == "apply" || name == "show"
	for i := 0; i < len(args); i++ {
		if !strings.HasPrefix(args[i], "-") {
			c.SavedPlan = name == "apply"
			continue
		}
		key, value, joined := strings.Cut(strings.TrimLeft(args[i], "-"), "=")
		if !joined && slices.Contains(flagsWithValue, key) && i+1 < len(args) {
			i++
			value = args[i]
		}
		switch key {
		case "var", "var-file":
			c.variables = append(c.variables, flag{key, value})
		case "destroy":
			on, _ := strconv.ParseBool(value)
			c.Destroys = on || !joined
		case "refresh":
			on, _ := strconv.ParseBool(value)
			c.skipsRefresh = c.skipsRefresh || joined && !on
		}
	}
	return c
}

// Inputs returns what the run gives the root module's variables. Of several sources the last counts, in the CLI's order.
// A source that cannot be read is passed over, and its error returned. The CLI may have read it from a pipe.
func (c Command) Inputs(root *Module) (inputs map[string]hclsyntax.Expression, unread []error) {
	inputs = map[string]hclsyntax.Expression{}
	hasType := map[string]bool{}
	for _, block := range root.Blocks("variable") {
		constraint := Argument(block.Body, "type")
		hasType[block.Labels[0]] = constraint != nil && !slices.Equal(Names(constraint), []string{"string"})
	}
	var code embedded
	set := func(name, text, place string) {
		if inputs[name] = stringAt(text, start(place)); hasType[name] {
			inputs[name] = code.expression(text, start(place))
		}
	}
	for name := range hasType {
		if text, found := os.LookupEnv("TF_VAR_" + name); found {
			set(name, text, "TF_VAR_"+name)
		}
	}
	for _, source := range slices.Concat(automaticFiles(root.Dir), c.variables) {
		if source.name == "var" {
			name, text, _ := strings.Cut(source.value, "=")
			set(name, text, "-var "+name)
		} else if err := readInputs(inputs, root.Resolve(source.value)); err != nil {
			unread = append(unread, err)
		}
	}
	if code.err != nil {
		unread = append(unread, code.err)
	}
	return inputs, unread
}

func automaticFiles(dir string) (files []flag) {
	entries, _ := os.ReadDir(dir) // It has just been loaded.
	var later []flag
	for _, entry := range entries {
		switch name := entry.Name(); {
		case name == "terraform.tfvars" || name == "terraform.tfvars.json":
			files = append(files, flag{"var-file", name})
		case endsIn(name, ".auto.tfvars", ".auto.tfvars.json"):
			later = append(later, flag{"var-file", name})
		}
	}
	return append(files, later...)
}

func readInputs(inputs map[string]hclsyntax.Expression, path string) error {
	if !strings.HasSuffix(path, ".json") {
		file, err := parseFile(path)
		if err != nil {
			return err
		}
		for name, attribute := range file.Body.Attributes {
			inputs[name] = attribute.Expr
		}
		return nil
	}
	document, err := readJSON(path)
	for name, pair := range members(document) {
		inputs[name] = fromJSON(pair.Value, stringAt)
	}
	return err
}
