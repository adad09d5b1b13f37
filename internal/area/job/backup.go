package job

import (
	"slices"
	"strings"

	"terraform.local/pve/proxmox/internal/contract"
	"terraform.local/pve/proxmox/internal/engine/object"
	"terraform.local/pve/proxmox/internal/option"
)

var selectors = []string{"vm_ids", "pool", "all"}

// Backup is a backup job.
var Backup = &object.Resource{
	Name: "backup_job", Noun: "Backup job", Identity: object.Named("name"),
	List: object.ListAt("/cluster/backup", "{id}"), Peers: object.PeersByID([]string{"backup_job"}, "id"),
	Doc: "A scheduled backup of some guests, chosen by one of `vm_ids`, `pool` and `all`. Without any `keep_` attribute the storage's retention applies. " +
		"For other options that are left out each node's `vzdump.conf` decides, which by default means `snapshot` mode, no compression, and pruning. Destroying the job keeps its backups.",
	Store: object.Endpoint{Path: "/cluster/backup", Param: "id", Arrays: []string{"exclude-path"}, Needs: map[string]string{"notes-template": "storage", "protected": "storage"}},
	MutuallyExclusive: append(object.RetentionExclusions(),
		[2]string{"vm_ids", "pool"}, [2]string{"vm_ids", "all"}, [2]string{"pool", "all"}, [2]string{"vm_ids", "exclude"}, [2]string{"pool", "exclude"}),
	Rows: backupRows, Check: checkBackup, Review: reviewIgnored, Provides: contract.RefBackupJob,
	Uses: func(job option.Value) []contract.Ref {
		return []contract.Ref{
			{Kind: contract.RefStorage, Name: job.Get("storage").Text()}, {Kind: contract.RefStorage, Name: job.Get("fleecing_storage").Text()},
			{Kind: contract.RefPool, Name: job.Get("pool").Text()},
		}
	},
}

var backupRows = append(option.Rows{
	object.Name("name").Required().Check(object.AtMost(50)).Doc("The job's id in Proxmox."),
	object.Schedule().Required(),
	object.Storage("storage").Doc("Where the backups go. Without it each node's `vzdump.conf` decides, which by default means `local`."),
	option.Set("vm_ids", option.GuestID("")).Key("vmid").Doc("The guests to back up."),
	object.Pool("pool").Doc("The pool whose guests to back up."),
	option.Bool("all").Doc("Whether to back up every guest."),
	option.Set("exclude", option.GuestID("")).Doc("With `all`, the guests to leave out."),
	object.Node("node").Doc("Limits the job to the guests on this node."),
	object.On("enabled").Initial(option.Of(true)).Doc("Whether the job runs."),
	object.Comment().Check(object.AtMost(512)),
	option.Enum("mode", "snapshot", "suspend", "stop").Doc("How a running guest is held still."),
	option.Enum("compress", "none", "lzo", "gzip", "zstd").Normalize(compression).Coded(
		func(v option.Value) string { return strings.Replace(compression(v.Text()), "none", "0", 1) },
		func(text string) option.Value { return option.Of(compression(text)) }).Doc("How backup files are compressed. A backup server always uses zstd."),
	option.Bool("repeat_missed").Key("repeat-missed").Doc("Whether to catch up on a run that was missed."),
	option.Bool("protected").Doc("Whether the backups are protected from pruning and removal. Needs `storage`."),
	object.Line("notes_template").Key("notes-template").Check(object.AtMost(1024)).
		Pattern(`([^\\{]|\\[n\\]|\{\{(cluster|guestname|node|vmid)\}\}|\{[^{]|\{$)*`, `text whose only variables are {{cluster}}, {{guestname}}, {{node}} and {{vmid}}, and whose only escapes are \n and \\`).
		Doc("The note on each backup, with `{{cluster}}`, `{{guestname}}`, `{{node}}` and `{{vmid}}` filled in. Needs `storage`."),
	object.Explicit("prune").Key("remove").Doc("Whether to prune older backups after each run."),
	option.Enum("notification_mode", "auto", "legacy-sendmail", "notification-system").Key("notification-mode").Doc("How the outcome is reported."),
	option.Set("mail_to", option.String("").Pattern(object.MailUser+`(@`+object.MailDomain+`)?`, "an email address or a user's name")).Key("mailto").Doc("Who gets an email, in place of the notification system. It does not go with `notification_mode = \"notification-system\"`."),
	option.Enum("mail_notification", "always", "failure").Key("mailnotification").Doc("When `mail_to` gets an email. `failure` needs `mail_to`, and does not limit the notification system."),
	option.Int("bandwidth_limit").Key("bwlimit").Min(0).Doc("The limit in KiB/s, or 0 for none."),
	option.Int("ionice").Range(0, 8).Doc("The I/O priority under the BFQ scheduler, from 0 (highest) to 8 (idle)."),
	option.Int("pigz").Min(0).Doc("With `compress = \"gzip\"`, its threads: 0 for plain gzip, 1 for half of the cores."),
	option.Int("zstd_threads").Key("zstd").Min(0).Doc("With `compress = \"zstd\"`, its threads, or 0 for half of the cores."),
	option.Int("lock_wait").Key("lockwait").Min(0).Doc("The minutes to wait for another backup on the node to end."),
	option.Int("stop_wait").Key("stopwait").Min(0).Doc("With `mode = \"stop\"`, the minutes to wait for a guest to stop."),
	option.Int("max_workers").Key("performance").Sub("max-workers").Range(1, 256).Doc("The I/O workers for each VM."),
	option.Int("pbs_entries_max").Key("performance").Sub("pbs-entries-max").Min(1).Doc("How many of a container's files a backup to a backup server holds in memory."),
	option.Enum("pbs_change_detection_mode", "legacy", "data", "metadata").Key("pbs-change-detection-mode").Doc("How a container's changed files are found, on a backup server."),
	option.Bool("fleecing").Key("fleecing").Sub("enabled").Doc("Whether a VM's old data is cached on `fleecing_storage`, so that a slow target does not stall it."),
	object.Storage("fleecing_storage").Key("fleecing").Sub("storage").Doc("The storage for the cache of `fleecing`."),
	object.Explicit("standard_excludes").Key("stdexcludes").Doc("Whether to leave out a container's temporary files and logs."),
	option.List("exclude_paths", object.Line("")).Key("exclude-path").Joined("\n").Coded(nil,
		func(text string) option.Value { return option.TextsOf(strings.Split(text, "\n")...) }).Doc("Shell patterns of a container's files to leave out."),
	object.Line("script").RootOnly().Doc("The path of a hook script on the nodes."),
	object.Line("tmp_dir").Key("tmpdir").RootOnly().Doc("The directory for temporary files."),
}, object.Retention()...)

// compression names the two choices that PVE spells as numbers.
func compression(text string) string {
	switch text {
	case "0":
		return "none"
	case "1":
		return "lzo"
	}
	return strings.ToLower(text)
}

func checkBackup(config option.Value) contract.Problems {
	given := func(name string) bool { return object.Given(config.Get(name)) }
	if !slices.ContainsFunc(selectors, given) {
		return contract.Invalid("vm_ids", "or an alternative is required: name the guests with vm_ids, pool or all = true")
	}
	return slices.Concat(
		object.Requires(config, "exclude", "all"), object.Requires(config, "fleecing", "fleecing_storage"),
		object.Requires(config, "notes_template", "storage"), object.Requires(config, "protected", "storage"))
}
