package e2e

import (
	"testing"

	"terraform.local/pve/proxmox/e2e/harness"
)

func TestAPlanShowsOnlyWhatChanges(t *testing.T) {
	e := harness.New(t)
	goldenTemplate(e)
	e.Config(runningVM("cores = 1\ncloud_init { user = \"ops\" }") + boxContainer("tty = 1")).Apply()

	plan := e.Edit("cores = 1", "cores = 2").Edit("ops", "dev").Edit("tty = 1", "tty = 2").Plan()
	plan.ExpectWarning("will restart")
	plan.Rendered().ExpectText("Restart: for cores").ExpectNoText("password_wo").ExpectNoText("ipv6_address")
	plan.Apply().ExpectNoWarning("will restart")

	e.Edit("cores = 2", "cores = 2\ndescription = \"new\"").Plan().Rendered().ExpectNoText("Restart")
	e.Edit("cores = 2", "cores = 1\nallow_restart = false").Plan().ExpectPlannedAction(web, "pending", "cores")

	// Without a refresh the first plan looks like the second, and must still warn.
	e.Edit("tty = 2", "tty = 1").Apply("-refresh=false").ExpectWarning("will restart")
}

func TestAnIgnoredAttributeIsNoLineToRecord(t *testing.T) {
	e := harness.New(t)
	e.Config(webVM("running = false\nsockets = 1\nlifecycle { ignore_changes = [cores, sockets] }")).Apply()
	e.Guest(e.ID).Set("cores=2", "sockets=2", "cpuunits=50")
	e.ExpectEmptyPlan()

	e.Edit("sockets = 1", "sockets = 1\ncpu_units = 50").Converge().ExpectOnly(harness.Update, web).ExpectNoWrites()
	e.Edit("\ncpu_units = 50", "").Converge()
	e.Guest(e.ID).Expect("cores=2", "sockets=2", "cpuunits=")
}
