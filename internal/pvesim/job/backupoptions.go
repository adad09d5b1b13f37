package job

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"terraform.local/pve/proxmox/internal/pvesim/api"
	"terraform.local/pve/proxmox/internal/pvesim/core"
	"terraform.local/pve/proxmox/internal/pvesim/section"
	"terraform.local/pve/proxmox/internal/pvesim/storagedef"
)

var (
	fleecing    = api.Schema{"enabled": api.Bool().DefaultKey(), "storage": api.Storage()}
	performance = api.Schema{"max-workers": api.Int().Range(1, 256), "pbs-entries-max": api.Int().Min(1)}
	guestList   = api.String().List(api.GuestID)
	natural     = api.Int().Min(0)
)

// propertyStrings are written as text and read as objects.
var propertyStrings = map[string]func(string) (api.Params, error){
	"fleecing": fleecing.Parse, "performance": performance.Parse, "prune-backups": storagedef.ParseRetention,
}

var backupProps = section.Declare(api.Schema{
	"schedule": scheduleProp, "comment": api.String().MaxLen(512),
	"vmid": guestList, "exclude": guestList, "pool": api.String(), "node": api.Node(), "storage": api.Storage(),
	"mode": api.Enum("snapshot", "suspend", "stop"), "compress": api.Enum("0", "1", "gzip", "lzo", "zstd"),
	"pigz": api.Int(), "zstd": api.Int(), "bwlimit": natural, "lockwait": natural, "stopwait": natural, "ionice": natural.Max(8),
	"tmpdir": api.String(), "dumpdir": api.String(), "script": api.String(), "exclude-path": api.Array(api.String()),

	"mailto":                    api.String().List(api.EmailOrUsername),
	"mailnotification":          api.Enum("always", "failure"),
	"notification-mode":         api.Enum("auto", "legacy-sendmail", "notification-system"),
	"notes-template":            api.String().MaxLen(1024).Requires("storage"),
	"protected":                 api.Bool().Requires("storage"),
	"pbs-change-detection-mode": api.Enum("legacy", "data", "metadata"),
	"prune-backups":             storagedef.RetentionProp,
	"performance":               api.String().Format(performance.Check),
	"fleecing": api.String().Format(func(text string) error {
		settings, err := fleecing.Parse(text)
		if err == nil && settings.Bool("enabled") && !settings.Has("storage") {
			return api.Failf("'storage' parameter is required when 'enabled' is set")
		}
		return err
	}),
}, api.Bool(), "enabled repeat-missed all stdexcludes quiet stop remove")

var backupTable = section.Table{
	Props: backupProps,
	Types: map[string]section.Options{"vzdump": section.Takes(strings.Join(slices.Collect(maps.Keys(backupProps)), " "))},
}

// legacySchedule declares the older way to give a schedule.
var legacySchedule = api.Schema{
	"starttime": api.String().Pattern(`\d{1,2}:\d{1,2}`),
	"dow":       api.String().List(api.Matching(`mon|tue|wed|thu|fri|sat|sun`, "invalid day '%s'")).Requires("starttime"),
}

// backupSettings checks what the caller may set, and returns it as options.
func backupSettings(r *core.Request) (api.Params, error) {
	settings := maps.Clone(r.Params)
	delete(settings, "id")
	delete(settings, "delete")
	if err := checkBackupRights(r); err != nil {
		return nil, err
	}
	start, days := settings.Take("starttime"), strings.Join(api.SplitList(settings.Take("dow")), ",")
	switch {
	case start == "":
	case settings.Has("schedule"):
		return nil, api.BadParamf("starttime", "'starttime' and 'schedule' cannot both be set")
	case days == "" || days == "mon,tue,wed,thu,fri,sat,sun":
		settings["schedule"] = start
	default:
		settings["schedule"] = days + " " + start
	}
	return settings, nil
}

func checkBackupRights(r *core.Request) error {
	for _, name := range []string{"tmpdir", "dumpdir", "script"} {
		if !r.IsRoot() && (r.Params.Has(name) || slices.Contains(r.Params.List("delete"), name)) {
			return api.BadParamf(name, "Only root may set this option.")
		}
	}
	if settings, _ := fleecing.Parse(r.Params["fleecing"]); settings.Has("storage") {
		if err := r.Check("/storage/"+settings["storage"], "Datastore.AllocateSpace"); err != nil {
			return err
		}
	}
	if pool := r.Params["pool"]; pool != "" {
		if err := r.CheckPool(pool); err != nil {
			return err
		}
		return r.Check("/pool/"+pool, "VM.Backup")
	}
	return nil
}

// checkTarget demands the right to the job's storage, which need not exist.
func checkTarget(r *core.Request, job api.Params) error {
	if job.Has("dumpdir") && !r.IsRoot() {
		return api.FailAt("API2/Backup.pm", 85, "only root@pam may edit jobs with a 'dumpdir' option.")
	}
	return r.Check("/storage/"+job.Or("storage", "local"), "Datastore.Allocate")
}

// checkSelection checks how a job picks its guests. Excluding some implies all.
func checkSelection(job api.Params, complete bool) error {
	for _, name := range []string{"all", "exclude", "pool"} {
		if job.Bool(name) && job.Bool("vmid") {
			return api.BadParamf(name, "option conflicts with option 'vmid'")
		}
	}
	if err := checkNotes(job["notes-template"]); err != nil {
		return err
	}
	if job.Has("exclude") && !job.Bool("pool") {
		job["all"] = "1"
	}
	if complete && !slices.ContainsFunc([]string{"all", "stop", "pool", "vmid"}, job.Bool) {
		return api.BadParamf("vmid", "property is missing")
	}
	return nil
}

var (
	noteEscape   = regexp.MustCompile(`\\(.)`)
	noteVariable = regexp.MustCompile(`\{\{([^\s{}]+)\}\}`)
)

func checkNotes(template string) error {
	if strings.Contains(template, "\n") {
		return api.BadParamf("notes-template", "contains a line feed\n")
	}
	var unknown []string
	for _, at := range noteEscape.FindAllStringSubmatchIndex(template, -1) {
		if char := template[at[2]:at[3]]; char != "n" && char != `\` {
			unknown = append(unknown, fmt.Sprintf(`escape sequence '\%s' at char %d`, char, at[0]))
		}
	}
	for _, at := range noteVariable.FindAllStringSubmatchIndex(template, -1) {
		if name := template[at[2]:at[3]]; !slices.Contains([]string{"cluster", "guestname", "node", "vmid"}, name) {
			unknown = append(unknown, fmt.Sprintf("variable '%s' at char %d", name, at[1]-len(name)))
		}
	}
	if unknown != nil {
		return api.BadParamf("notes-template", "found unknown: %s\n", strings.Join(unknown, ", "))
	}
	return nil
}

// RunParams declares the parameters of a backup that is taken at once.
func RunParams() api.Schema {
	params := maps.Clone(backupProps)
	for _, name := range []string{"schedule", "comment", "enabled", "repeat-missed"} {
		delete(params, name)
	}
	return params
}

// CheckRun checks those parameters, and the caller's right to them.
func CheckRun(r *core.Request) error {
	if err := checkBackupRights(r); err != nil {
		return err
	}
	return checkSelection(r.Params, true)
}
