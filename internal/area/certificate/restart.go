package certificate

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"

	"terraform.local/pve/proxmox/internal/contract"
	"terraform.local/pve/proxmox/internal/pve"
)

const (
	// restartPatience is how long an apply waits for the endpoint to present a new certificate.
	restartPatience = 30 * time.Second
	// restartGap is how long a busy proxy takes to restart. Being told to restart again meanwhile can end it, and leave its old workers in place.
	restartGap = 10 * time.Second
)

// change runs a write that replaces the certificate which a node presents. If that node is the endpoint, it returns only when
// the old certificate is out of use, so that the next run need not trust it.
func change(ctx context.Context, run *contract.Run, n node, write func() error) (warnings contract.Problems, err error) {
	ledgerOf(run).replaced.Store(n.presents(), n.name)
	err = run.Client.ChangingCertificate(func() error {
		if err := write(); err != nil {
			return err
		}
		warnings = awaitRestart(ctx, run, n)
		return nil
	})
	return warnings, err
}

// awaitRestart only waits, and so fails nothing.
func awaitRestart(ctx context.Context, run *contract.Run, before node) contract.Problems {
	now, err := readNode(ctx, run.Client, before.name)
	if err != nil || now.presents() == before.presents() {
		return nil
	}
	if now.custom == nil {
		ledgerOf(run).removedAt.Store(now.name, time.Now())
	}
	patient, cancel := context.WithTimeout(ctx, restartPatience)
	defer cancel()
	var isOld bool
	err = pve.Poll(patient, func() (bool, error) {
		at, err := run.Client.PresenterAt(patient, run.Client.Endpoint())
		if err == nil {
			isOld = at == pve.Presenter{Fingerprint: before.presents(), Node: before.name}
		}
		return !isOld, err
	})
	if !isOld || !errors.Is(err, context.DeadlineExceeded) {
		return nil
	}
	return contract.Problems{{Summary: "the endpoint still presents the old certificate", Detail: fmt.Sprintf(
		"Unless %s is a reverse proxy with a copy of it, run `systemctl restart pveproxy` on node %s.", run.Client.Endpoint(), before.name)}}
}

// awaitGap waits until the restart is over with which the run has removed a node's certificate.
func awaitGap(ctx context.Context, run *contract.Run, node string) error {
	stored, _ := ledgerOf(run).removedAt.Load(node)
	removed, _ := stored.(time.Time)
	return pve.Poll(ctx, func() (bool, error) { return time.Since(removed) > restartGap, nil })
}

// writeCustom uploads or removes a custom certificate. After a lost reply it writes again only if the node still has the same one.
func writeCustom(ctx context.Context, client *pve.Client, before node, method string, params pve.Params) error {
	return pve.Retry(ctx, pve.RetryPolicy(), func() error {
		_, failure := client.Do(ctx, method, pve.Path("nodes", before.name, "certificates", "custom"), params.SetBool("restart", true))
		if !errors.Is(failure, pve.ErrOutcomeUnknown) {
			return failure
		}
		return unlessChanged(ctx, client, before, failure)
	})
}

func remove(ctx context.Context, client *pve.Client, n node) error {
	return writeCustom(ctx, client, n, http.MethodDelete, pve.Params{})
}

// unlessChanged drops the failure of a write that has changed the node's certificate all the same.
func unlessChanged(ctx context.Context, client *pve.Client, before node, failure error) error {
	switch now, err := readIdleNode(ctx, client, before.name); {
	case err != nil:
		return unsure{errors.Join(failure, err)}
	case now.presents() != before.presents():
		return nil
	}
	return failure
}

// unsure is a failure after which a node may have another certificate. It hides its cause's kinds, so that no other try follows it.
type unsure struct{ error }

func isUnsure(err error) bool {
	_, found := errors.AsType[unsure](err)
	return found
}
