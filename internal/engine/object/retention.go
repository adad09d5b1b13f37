package object

import (
	"terraform.local/pve/proxmox/internal/option"
)

var retentionPeriods = []struct{ name, doc string }{
	{"last", "of the newest backups"}, {"hourly", "hours' last backups"}, {"daily", "days' last backups"},
	{"weekly", "weeks' last backups"}, {"monthly", "months' last backups"}, {"yearly", "years' last backups"},
}

// Retention declares how many backups of each guest are kept, as storages and backup jobs both say it.
func Retention() option.Rows {
	const key = "prune-backups"
	rows := option.Rows{option.Bool("keep_all").Key(key).Sub("keep-all").Doc("Whether to keep every backup.")}
	for _, period := range retentionPeriods {
		rows = append(rows, option.Int("keep_"+period.name).Key(key).Sub("keep-"+period.name).Min(0).Default(option.Of(0)).Doc("How many "+period.doc+" to keep."))
	}
	return rows
}

// RetentionExclusions sets keep_all against every count.
func RetentionExclusions() [][2]string {
	var pairs [][2]string
	for _, period := range retentionPeriods {
		pairs = append(pairs, [2]string{"keep_all", "keep_" + period.name})
	}
	return pairs
}
