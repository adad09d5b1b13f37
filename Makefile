# The provider's source address. Leave the host out for the public registries. See docs/publishing.md.
ADDRESS := terraform.local/pve/proxmox
VERSION ?= $(shell sed -n 's/^var Version = "\(.*\)"/\1/p' internal/provider/release.go)

# The CLIs ignore an address's case, and look for a program that is named after its last part.
override ADDRESS := $(or $(shell echo '$(ADDRESS)' | tr A-Z a-z | grep -Ex '([a-z0-9.:-]+/)?[a-z0-9-]+/proxmox'),\
	$(error ADDRESS is "$(ADDRESS)", but must be NAMESPACE/proxmox or HOST/NAMESPACE/proxmox))
PROVIDER := terraform.local/pve/proxmox/internal/provider
LINK := -X $(PROVIDER).Address=$(ADDRESS) -X $(PROVIDER).Version=$(VERSION)
export ADDRESS VERSION LINK
GOBUILD := go build -trimpath -ldflags '-s -w $(LINK)'

# Prints a program's path, first installing it into .tools/ if it is not on PATH.
TOOL := go run ./scripts/tool

# The CLI that the demo and the end-to-end tests drive: tofu, terraform or a path.
# For the tests, terraform is the pinned version, and adds those of what only it has.
CLI ?= tofu
# A pattern that selects tests, as for go test -run.
RUN ?=
PACKAGES ?= ./...
# "outside" adds the tests that need outside programs.
TAGS ?=
# Tests spend part of their time waiting, so more of them, and more packages, run at once than two cores would get.
PARALLEL ?= 6
TERRAFORM = $(filter terraform,$(CLI))
GOTEST = cli=$$($(TOOL) $(if $(TERRAFORM),-pinned) '$(CLI)') && E2E_CLI="$$cli" go test -count=1 -vet=off -tags '$(TAGS) $(TERRAFORM)' -parallel $(PARALLEL)

.PHONY: build bundle install demo test race testacc bench lint docs snapshot states check-generated check-install dist clean

build:
	$(GOBUILD) -o bin/terraform-provider-proxmox .
	$(GOBUILD) -o bin/pvetf ./cmd/pvetf

# Lays bin/ out as a pvetf-bundle archive is.
bundle: build
	rm -rf bin/bundle && mkdir bin/bundle
	cp LICENSE bin/pvetf bin/bundle
	cp bin/terraform-provider-proxmox bin/bundle/terraform-provider-proxmox_v$(VERSION)

install: bundle
	@gobin=$$(go env GOBIN) gopath=$$(go env GOPATH) && bin/bundle/pvetf install --bin-dir "$${gobin:-$${gopath%%:*}/bin}"

demo: build
	@cli=$$($(TOOL) '$(CLI)') && scripts/demo.sh "$$cli"

test:
	$(GOTEST) -p 4 -timeout 40m -run '$(RUN)' $(PACKAGES)

# GOFLAGS also reaches the provider that the end-to-end tests build, and GORACE makes a race there fail its test.
# SWEEPS are left to make test: they are slow, and apply one resource at a time.
SWEEPS := FaultSweep|RandomEdits|EveryOptionIsSet|AKilledEditEnds|HardSequences|AChangeOfNodeAndStorage|SameRepliesOnBothPaths
race: export GOFLAGS += -race
race: export GORACE = halt_on_error=1
race:
	$(GOTEST) -p 4 -skip '$(SWEEPS)' ./internal/pve ./internal/contract ./internal/provider ./internal/engine/... ./e2e/engine
	$(GOTEST) -run 'ParallelClones|FiftyGuests|MaxRestarts|CtrlC|ATeamsEnvironment' ./e2e

# Tests named TestAcc... need only the API, so they also run on the cluster that PROXMOX_VE_* names. See e2e/README.md.
# Those named TestAccCluster... need three nodes; NODES=1 leaves them out.
testacc: PARALLEL = 2
testacc:
	export E2E_CLUSTER=1 && $(GOTEST) -timeout 3h -v -run '^TestAcc.*($(RUN))' $(if $(filter 1,$(NODES)),-skip '^TestAccCluster') -p 1 ./e2e ./e2e/engine

# make bench BENCH='-mirror DIR -sizes 10,100' runs the peers in DIR too. BENCH=-help lists the flags.
bench: build
	cli=$$($(TOOL) '$(CLI)') && go run ./bench -cli "$$cli" $(BENCH)

lint:
	lint=$$($(TOOL) golangci-lint) && "$$lint" run --allow-serial-runners
	go vet -tags outside,terraform ./...

docs: build
	scripts/set-address.sh
	scripts/docs.sh docs

# Records the schema, so that a later change cannot drop or retype an attribute unnoticed.
snapshot: SNAPSHOT = e2e/testdata/schema.txt
snapshot:
	$(GOTEST) -run '^TestSchemaKeepsItsAttributes$$' ./e2e -args -snapshot='$(CURDIR)/$(SNAPSHOT)'

# Saves states of this version under e2e/testdata/releases, which every later version must open with an empty plan.
# It refuses a version that has a folder there.
states:
	$(GOTEST) -run '^TestStatesOfEveryRelease' ./e2e -args -release='$(VERSION)'

check-generated: build
	scripts/check-generated.sh

# Tries the bundle and the mirror with both CLIs, on Linux. DIST=dist tries what make dist wrote, in place of bin/.
check-install: bundle
	tofu=$$($(TOOL) tofu) && terraform=$$($(TOOL) terraform) && DIST='$(DIST)' scripts/check-install.sh "$$tofu" "$$terraform"

# Builds the release archives into dist/ and a network mirror into dist/mirror/, and publishes nothing.
dist: build
	goreleaser=$$($(TOOL) goreleaser) && "$$goreleaser" release --snapshot --clean
	cp terraform-registry-manifest.json dist/terraform-provider-proxmox_$(VERSION)_manifest.json
	cd dist && $$(command -v sha256sum || echo shasum -a 256) pvetf*.zip pvetf*.tar.gz >pvetf_$(VERSION)_checksums.txt
	bin/pvetf mirror dist dist/mirror

clean:
	rm -rf bin dist .tools
