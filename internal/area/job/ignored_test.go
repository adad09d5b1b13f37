package job_test

import (
	"net/http"
	"testing"

	"terraform.local/pve/proxmox/internal/area/areatest"
	"terraform.local/pve/proxmox/internal/option"
	"terraform.local/pve/proxmox/internal/pvesim"
)

const makeBackupServer = "POST /storage storage=vault type=pbs server=192.0.2.6 datastore=main username=pve@pbs password=secret"

func nightly(attributes string) string {
	return `{"name": "nightly", "schedule": "02:30", "all": true, ` + attributes + `}`
}

func planNightly(r *areatest.Rig, attributes string) areatest.Diagnostics {
	return r.Resource("backup_job").PlanRun(areatest.Value(nightly(attributes))).Diags
}

func TestMailThatWouldNeverBeSentStopsThePlan(t *testing.T) {
	r := areatest.Simple(t)
	r.Refuses("backup_job", nightly(`"storage": "local", "mail_notification": "failure"`), "mail_notification has no effect without mail_to")
	r.Refuses("backup_job", nightly(`"mail_to": ["root"], "notification_mode": "notification-system"`), "mail_to has no effect without")
	r.Quiet(planNightly(r, `"mail_notification": "failure", "mail_to": "?"`))
	r.Quiet(planNightly(r, `"mail_notification": "always"`))
}

func TestASettingThatProxmoxIgnoresIsNamed(t *testing.T) {
	r := areatest.Simple(t)
	r.Admin(makeBackupServer)
	for attributes, words := range map[string]string{
		`"pigz": 4`:                             `pigz has no effect without compress = "gzip"`,
		`"zstd_threads": 4, "compress": "gzip"`: `zstd_threads has no effect without compress = "zstd"`,
		`"stop_wait": 30`:                       `stop_wait has no effect without mode = "stop"`,
		`"fleecing_storage": "local-lvm"`:       "fleecing_storage has no effect without fleecing = true",
		`"storage": "local", "pbs_change_detection_mode": "data"`:   "pbs_change_detection_mode has no effect on the storage local",
		`"storage": "local", "pbs_entries_max": 9`:                  "pbs_entries_max has no effect on",
		`"storage": "vault", "compress": "gzip"`:                    "compress has no effect on the storage vault",
		`"storage": "vault", "compress": "zstd", "zstd_threads": 4`: "zstd_threads has no effect on",
	} {
		diags := planNightly(r, attributes)
		if r.Says(diags, "WARNING", words); len(diags) > 1 {
			t.Errorf("%s: %s", attributes, areatest.Render(diags))
		}
	}
	r.Quiet(planNightly(r, `"storage": "vault", "compress": "zstd", "fleecing": false, "fleecing_storage": "local-lvm"`))
}

func TestANodesOwnDefaultsCanGiveASettingItsEffect(t *testing.T) {
	r := areatest.New(t, pvesim.Options{Nodes: 2}, areatest.AsToken)
	r.Sim.SetBackupDefaults("pve2", pvesim.Params{"mailto": "root", "compress": "gzip"})
	r.Quiet(planNightly(r, `"mail_notification": "failure", "pigz": 4`))
	r.Says(planNightly(r, `"mail_notification": "failure", "node": "pve"`), "ERROR", "without mail_to")

	r.Sim.Inject(pvesim.Fault{Kind: pvesim.FailBefore, Path: "/vzdump/defaults", Status: http.StatusForbidden})
	r.Says(planNightly(r, `"mail_notification": "failure", "node": "pve"`), "WARNING", "without mail_to", "could not be read")
}

func TestTextThatProxmoxWouldTrimOrDropSettles(t *testing.T) {
	r := areatest.New(t, pvesim.Options{Nodes: 2}, areatest.AsToken)
	r.Resource("backup_job").Converge(areatest.Value(nightly(`"exclude_paths": [" /var/a ", "", "/b\n"]`)))
	r.Holds("/cluster/backup/nightly", `"exclude-path":["/var/a","/b"]`)

	// Proxmox would take "0" for no schedule, and replicate every quarter of an hour.
	r.Admin("POST /storage storage=tank type=zfspool pool=tank", areatest.MakeVM+" scsi0=tank:1")
	r.Resource("replication_job").Converge(areatest.Value(`{"vm_id": 100, "target": "pve2"}`).With(option.Of("0"), "schedule"))
	r.Holds("/cluster/replication/100-0", `"schedule":"00"`)
}
