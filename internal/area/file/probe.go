package file

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"terraform.local/pve/proxmox/internal/pve"
)

// Probe returns an error if the origin's URL is known to give no file, by any route that Put would try.
func (m *Manager) Probe(ctx context.Context, o Origin, t Target) error {
	if o.ociReference() != "" {
		return m.probeImage(ctx, o.ociReference(), t.Node)
	}
	if o.isAppliance() {
		return m.probeAppliance(ctx, o, t.Node)
	}
	var byNode int
	if nodeCanDownload(o, t) {
		if byNode = m.askNode(ctx, o, t.Node); byNode == http.StatusOK {
			return nil
		}
	}
	err := o.ask(ctx)
	answer, answered := errors.AsType[statusError](err)
	// A node that will not download it can still tell a wrong address from one that only this machine cannot reach. It logs what it is asked.
	if err != nil && !answered && !nodeCanDownload(o, t) && o.String() == o.URL {
		byNode = m.askNode(ctx, o, t.Node)
	}
	switch {
	case err == nil:
	case answered && isMissing(answer.code):
		return fmt.Errorf("asking for %s: %w", o, err)
	case answered && isDenied(answer.code) && (byNode == 0 || byNode == noConnection || isDenied(byNode)): // Object stores say so of what they lack.
		return fmt.Errorf("asking for %s: %w", o, err)
	case isMissing(byNode):
		return fmt.Errorf("asking for %s from node %s: the server answered %d %s", o, t.Node, byNode, http.StatusText(byNode))
	case byNode == noConnection && !answered:
		return fmt.Errorf("neither node %s nor this machine can ask for %s: %w", t.Node, o, err)
	}
	return nil
}

func isMissing(status int) bool { return status == http.StatusNotFound || status == http.StatusGone }

func isDenied(status int) bool {
	return status == http.StatusUnauthorized || status == http.StatusForbidden
}

// noConnection stands for the status of a server that was not reached.
const noConnection = -1

var nodeAnswer = regexp.MustCompile(`invalid server response: '(\d+) ?(Can't connect)?`)

// askNode returns the status that the node gets for a HEAD request, or 0 if it does not tell.
func (m *Manager) askNode(ctx context.Context, o Origin, node string) int {
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	params, err := o.nodeParams()
	if err != nil {
		return 0
	}
	if err = m.client.Get(ctx, pve.Path("nodes", node, "query-url-metadata"), params, nil); err == nil {
		return http.StatusOK
	}
	match := nodeAnswer.FindStringSubmatch(err.Error())
	switch {
	case match == nil:
		return 0
	case match[2] != "":
		return noConnection
	}
	status, _ := strconv.Atoi(match[1])
	return status
}

// probeImage looks for an OCI image among the tags of its repository.
func (m *Manager) probeImage(ctx context.Context, reference, node string) error {
	at := strings.LastIndex(reference, ":")
	repository, tag := reference[:at], reference[at+1:]
	var tags []pve.Text
	switch err := m.client.Get(ctx, pve.Path("nodes", node, "query-oci-repo-tags"), pve.Params{"reference": {repository}}, &tags); {
	case err != nil && strings.Contains(err.Error(), "skopeo"), errors.Is(err, pve.ErrInvalidParameters):
		return fmt.Errorf("node %s cannot list the tags of %s: %w", node, repository, err)
	case len(tags) > 0 && !slices.Contains(tags, pve.Text(tag)):
		return fmt.Errorf("the repository %s has no tag %q", repository, tag)
	}
	return nil
}
