package provider

import (
	"encoding/pem"
	"errors"
	"net/http/httptest"
	"os"
	"strings"
	"testing"

	"github.com/hashicorp/terraform-plugin-framework/provider"
	"github.com/hashicorp/terraform-plugin-framework/tfsdk"
	"github.com/hashicorp/terraform-plugin-go/tftypes"

	"terraform.local/pve/proxmox/internal/contract"
	"terraform.local/pve/proxmox/internal/pve"
	"terraform.local/pve/proxmox/internal/pvesim"
)

// configureWith configures a provider with the given arguments, and with only
// the given variables in its environment.
func configureWith(t *testing.T, env map[string]string, values map[string]any) (*contract.Run, provider.ConfigureResponse) {
	t.Helper()
	for _, variable := range os.Environ() {
		if name, _, _ := strings.Cut(variable, "="); strings.HasPrefix(name, "PROXMOX_VE_") || strings.HasPrefix(name, "PM_") {
			t.Setenv(name, "")
		}
	}
	for name, value := range env {
		t.Setenv(name, value)
	}
	p := &proxmox{}
	var described provider.SchemaResponse
	p.Schema(t.Context(), provider.SchemaRequest{}, &described)
	object := described.Schema.Type().TerraformType(t.Context()).(tftypes.Object)
	attributes := map[string]tftypes.Value{}
	for name, typ := range object.AttributeTypes {
		attributes[name] = tftypes.NewValue(typ, values[name])
	}
	var resp provider.ConfigureResponse
	p.Configure(t.Context(), provider.ConfigureRequest{Config: tfsdk.Config{Schema: described.Schema, Raw: tftypes.NewValue(object, attributes)}}, &resp)
	return p.run.Load(), resp
}

func environmentOf(sim *pvesim.Sim) map[string]string {
	return map[string]string{"PROXMOX_VE_ENDPOINT": sim.Endpoint(), "PROXMOX_VE_API_TOKEN": pvesim.Token, "PROXMOX_VE_INSECURE": "true"}
}

func TestConfiguringMakesNoRequest(t *testing.T) {
	sim := pvesim.Start(t, pvesim.Options{})
	run, resp := configureWith(t, environmentOf(sim), map[string]any{"username": pvesim.RootUser, "password": pvesim.RootPassword, "max_restarts": 2})
	if run == nil || len(sim.Requests()) > 0 {
		t.Fatalf("diagnostics %v, requests %v", resp.Diagnostics, sim.Requests())
	}
	if _, err := run.Client.Version(t.Context()); err != nil {
		t.Fatal(err)
	}
	if user := sim.Requests()[1].User; user != pvesim.RootUser || run.MaxRestarts != 2 || run.SSH != nil {
		t.Errorf("acts as %s, with %d restarts and SSH %v", user, run.MaxRestarts, run.SSH)
	}
}

func TestAWrittenInsecureFalseBeatsTheEnvironment(t *testing.T) {
	sim := pvesim.Start(t, pvesim.Options{})
	run, _ := configureWith(t, environmentOf(sim), map[string]any{"insecure": false})
	_, err := run.Client.Version(t.Context())
	if cert, ok := errors.AsType[*pve.CertificateError](err); !ok || cert.Fingerprint != sim.Fingerprint() {
		t.Errorf("got %v, want the certificate refused", err)
	}
}

func TestInsecureDoesNotTurnOffAFingerprintOrAnAuthority(t *testing.T) {
	sim, stranger := pvesim.Start(t, pvesim.Options{}), httptest.NewTLSServer(nil)
	defer stranger.Close()
	for name, value := range map[string]string{
		"PROXMOX_VE_FINGERPRINT":    pve.Fingerprint(stranger.Certificate()),
		"PROXMOX_VE_CA_CERTIFICATE": string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: stranger.Certificate().Raw})),
	} {
		env := environmentOf(sim)
		env[name] = value
		run, _ := configureWith(t, env, nil)
		_, err := run.Client.Version(t.Context())
		if _, refused := errors.AsType[*pve.CertificateError](err); !refused || len(sim.Requests()) > 0 {
			t.Errorf("with %s: got %v, want the certificate refused", name, err)
		}
	}
}

func TestUnknownCredentialsNeverFallBackToTheEnvironment(t *testing.T) {
	sim := pvesim.Start(t, pvesim.Options{})
	for name, blocks := range map[string]bool{"endpoint": true, "api_token": true, "headers": true, "max_requests": false, "ssh": false} {
		sim.ClearRequests()
		run, resp := configureWith(t, environmentOf(sim), map[string]any{name: tftypes.UnknownValue})
		if run == nil {
			t.Fatalf("%s: %v", name, resp.Diagnostics)
		}
		_, err := run.Client.Version(t.Context())
		if run.Unknown != blocks || errors.Is(err, contract.ErrUnknownArguments) != blocks || (len(sim.Requests()) == 0) != blocks {
			t.Errorf("%s: unknown %t, error %v, requests %v", name, run.Unknown, err, sim.Requests())
		}
	}
}

func TestABadArgumentIsNamed(t *testing.T) {
	run, resp := configureWith(t, nil, map[string]any{"endpoint": "pve.test", "api_token": "only-the-secret"})
	if run != nil || len(resp.Diagnostics) != 1 {
		t.Fatalf("got %v, want one error", resp.Diagnostics)
	}
	if d := resp.Diagnostics[0]; !strings.Contains(d.Summary(), "api_token") || !strings.Contains(d.Detail(), "user@realm!name=secret") {
		t.Errorf("got %s: %s", d.Summary(), d.Detail())
	}
}
