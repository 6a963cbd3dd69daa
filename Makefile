# `make demo` and `make test` do their own set-up. Pinned tools go in .tools/.
#
#   make e2e TESTS='-k hooks' WORKERS=0    some end-to-end tests, one at a time
#   make e2e DAVIT=target/release/davit    test a binary that is already built
#   make sdks SDKS=python                  one of the SDKs that `make sdks` writes to sdk/: python, nodejs, go, java or dotnet
#   make test-sdks                         the examples of every language, with the current Pulumi CLI
#   make test-sdks CHARTS=folder           also checks the typed package of each chart with mypy and tsc
#   make test-terraform                    the OpenTofu tests, with Terraform
#   make dist TARGETS=darwin-arm64         the archives in dist/; by default for all targets, or for DAVIT
#   make test-dist PROFILE=dev             installing from those archives, and the Windows binary under Wine
#   make test-upgrades CHARTS=folder       upgrades end as installs do; needs VALUES=folder, and takes NAMES=file
#   make test-histories PURE=1000 API=50   seeded histories in memory and against an API server; SEED=n is the first
#   make fuzz FUZZERS=yaml                 the fuzzers; by default yaml, template, set and selector, for FUZZ_SECONDS=600
#   make record-state NAME=version         test data for later versions: what this one, or DAVIT, leaves behind
#   make bench CHARTS=folder               the benchmarks below; also takes VALUES=folder, NAMES=file and RUNS=3
#   make bench-render CHARTS=folder        rendering, against Helm
#   make bench-installs CHARTS=folder      installs and empty plans, against helm_release
#   make bench-fleet                       the life of a release on a cluster 80 ms away, against helm_release
#   make bench-scale                       releases of up to 10,000 objects, and 2,000 against helm_release
#   make bench-floor                       `pulumi up` against a provider that does nothing
#   make bench-latency                     time from a last status change to the reported completion
#   make bench-status                      requests and time of `davit status -A` over 100 releases
#   make bench-commands                    time of lint, report, status, history and rollback, on 10 and 2,000 objects

CARGO ?= cargo
WORKERS ?= 6
TESTS ?=
RUNS ?= 3
PROFILE ?= release
FUZZERS ?= yaml template set selector
FUZZ_SECONDS ?= 600
SDKS ?= python nodejs go java dotnet

TOOLS := $(CURDIR)/.tools/env/bin
EXTRAS := $(CURDIR)/.tools/extras/bin
PYTHON_CONFIG := sdk-tests/pyproject.toml
PYTHON_FILES := sdk-tests examples bench fuzz lint package provider/crates/template/tests/tables/record.py \
	provider/crates/chart/tests/schemas/record.py
GO_FILES := examples/go sdk-tests/pulumi-tools sdk-tests/sdks
TYPESCRIPT_FILES := examples/typescript/index.ts sdk-tests/sdks/drivers/driver.ts
BIOME := npx --yes @biomejs/biome@2.6.9 check --indent-style=space --line-width=120
SCRIPTS := .ci/run package/sign examples/demo sdk-tests/setup sdk-tests/cluster/cluster provider/crates/chart/tests/golden/record

ifndef DAVIT
DAVIT := $(or $(CARGO_TARGET_DIR),target)/debug/davit
BINARY := build
endif
RELEASE_DAVIT := $(abspath $(if $(BINARY),$(dir $(DAVIT))../release/davit,$(DAVIT)))
WITH_TOOLS := PATH="$(TOOLS):$$PATH" DAVIT="$(abspath $(DAVIT))"

.PHONY: build demo test lint unit e2e test-terraform test-faults test-histories test-upgrades fuzz record-state sdks test-sdks dist test-dist bench bench-build bench-render bench-installs bench-fleet bench-scale bench-floor bench-latency bench-status bench-commands format schema tools cluster-tools rust-tools
.NOTPARALLEL:

build:
	$(CARGO) build --workspace --locked

demo: cluster-tools $(BINARY)
	$(WITH_TOOLS) examples/demo

test: lint unit test-histories e2e

lint: tools rust-tools
	$(CARGO) fmt --all --check
	rustfmt --check --edition 2024 fuzz/fuzz_targets/*.rs
	"$(TOOLS)/python" lint/imports.py
	$(CARGO) clippy --workspace --all-targets --locked -- -D warnings
	@if grep -rnE 'cfg(_attr)?\(.*(unix|windows|target_)|std::os::' provider schema --include='*.rs' \
		--exclude-dir=os --exclude-dir=tests --exclude=tests.rs; then echo "Move this to davit-os"; exit 1; fi
	$(CARGO) clippy --package davit-os --target aarch64-apple-darwin --target x86_64-pc-windows-gnu --locked -- -D warnings
	"$(EXTRAS)/actionlint" -shellcheck "$(TOOLS)/shellcheck" .github/workflows/*.yml
	"$(TOOLS)/cargo-deny" --locked check --hide-inclusion-graph bans licenses sources
	"$(TOOLS)/ruff" check --config $(PYTHON_CONFIG) $(PYTHON_FILES)
	"$(TOOLS)/ruff" format --check --config $(PYTHON_CONFIG) $(PYTHON_FILES)
	"$(TOOLS)/shellcheck" $(SCRIPTS)
	cd sdk-tests && "$(TOOLS)/mypy"
	MYPYPATH=sdk-tests "$(TOOLS)/mypy" --strict bench fuzz lint package
	$(if $(shell command -v gofmt),gofmt -d $(GO_FILES),@echo "Go is not installed, so its files are not linted")
	$(if $(shell command -v npx),$(BIOME) $(TYPESCRIPT_FILES),@echo "Node.js is not installed, so TypeScript is not linted")

unit: tools
	$(CARGO) test --workspace --locked
	"$(TOOLS)/python" -m pytest --quiet lint

# The tests mostly wait for the cluster, so more workers than cores pay off.
e2e: cluster-tools $(BINARY)
	$(WITH_TOOLS) "$(TOOLS)/python" -m pytest sdk-tests --numprocesses $(WORKERS) $(TESTS)

# `make test` runs sdk-tests/test_terraform_itself.py alone with Terraform.
test-terraform: cluster-tools $(BINARY)
	$(WITH_TOOLS) TERRAFORM="$(EXTRAS)/terraform" "$(TOOLS)/python" -m pytest sdk-tests -k terraform \
		--numprocesses $(WORKERS) $(TESTS)

# A fault at every step of an install, an upgrade and a destroy. `make test` runs a sample.
test-faults: cluster-tools $(BINARY)
	$(WITH_TOOLS) DAVIT_FAULTS=all "$(TOOLS)/python" -m pytest sdk-tests/test_faults.py --numprocesses 16 $(TESTS)

# With no counts this is a quick sample.
test-histories: tools
	$(WITH_TOOLS) DAVIT_TEST_NODE=sim PYTHONPATH=sdk-tests "$(TOOLS)/python" -m harness.cluster \
		$(CARGO) test --workspace --locked --tests --quiet -- --include-ignored the_laws_hold_in_seeded_histories

# An upgrade between two values cases of a chart must end as an install does. `make test` runs a sample.
test-upgrades: tools $(BINARY)
	$(WITH_TOOLS) DAVIT_TEST_NODE=sim PYTHONPATH=sdk-tests "$(TOOLS)/python" bench/upgrades.py $(CHART_FLAGS) \
		$(if $(NAMES),--names "$(NAMES)")

# The fuzzers need a C++ compiler. With no sanitizer they build on stable Rust, and the crates have no unsafe code.
# Each corpus is kept in fuzz/corpus, and an input that fails goes to fuzz/artifacts.
CARGO_FUZZ := $(CURDIR)/.tools/fuzz/bin/cargo-fuzz

$(CARGO_FUZZ):
	$(CARGO) install --debug --locked --root .tools/fuzz cargo-fuzz@0.13.2

fuzz: $(CARGO_FUZZ)
	cp Cargo.lock fuzz
	python3 fuzz/seed.py
	for fuzzer in $(FUZZERS); do \
		"$(CARGO_FUZZ)" run --sanitizer none --release --debug-assertions --codegen-units 16 $$fuzzer -- \
			-max_total_time=$(FUZZ_SECONDS) -timeout=10 -max_len=2048 || exit; \
	done

record-state: cluster-tools $(BINARY)
	$(WITH_TOOLS) PYTHONPATH=sdk-tests "$(TOOLS)/python" -m harness.released "$(or $(NAME),$(error name the version: make $@ NAME=version))"

# Pulumi's SDK generators, its current CLI and its hosts for YAML and Java are built from pinned Go modules.
CURRENT := $(CURDIR)/.tools/current
GO_TOOLS := sdk-tests/pulumi-tools
GO_IN_TOOLS := go -C $(GO_TOOLS)
CONDA = $(or $(shell command -v micromamba || command -v mamba),$(MAMBA_EXE),$(CONDA_EXE),conda)
PULUMI_VERSION = $(shell $(GO_IN_TOOLS) list -m -f '{{.Version}}' github.com/pulumi/pulumi/pkg/v3)

$(CURRENT)/bin/generate-sdk: $(GO_TOOLS)/go.mod $(wildcard $(GO_TOOLS)/generate-sdk/*.go)
	$(GO_IN_TOOLS) build -o "$@" ./generate-sdk
	@touch "$@"

$(CURRENT)/bin/generate-java-dotnet: $(GO_TOOLS)/java-dotnet/go.mod $(wildcard $(GO_TOOLS)/java-dotnet/generate-sdk/*.go)
	$(GO_IN_TOOLS)/java-dotnet build -o "$@" ./generate-sdk
	@touch "$@"

$(CURRENT)/bin/pulumi: $(GO_TOOLS)/go.mod
	$(GO_IN_TOOLS) build -o "$@" -ldflags "-X github.com/pulumi/pulumi/sdk/v3/go/common/version.Version=$(PULUMI_VERSION)" \
		github.com/pulumi/pulumi/pkg/v3/cmd/pulumi
	@touch "$@"

$(CURRENT)/bin/pulumi-language-yaml: $(GO_TOOLS)/yaml/go.mod
	$(GO_IN_TOOLS)/yaml build -o "$@" github.com/pulumi/pulumi-yaml/cmd/pulumi-language-yaml
	@touch "$@"

$(CURRENT)/bin/pulumi-language-java: $(GO_TOOLS)/java-dotnet/go.mod
	$(GO_IN_TOOLS)/java-dotnet build -o "$@" github.com/pulumi/pulumi-java/pkg/cmd/pulumi-language-java
	@touch "$@"

$(CURRENT)/dotnet/lib/dotnet/dotnet:
	"$(CONDA)" create --yes --quiet --prefix "$(CURRENT)/dotnet" --override-channels --channel conda-forge dotnet-sdk=8.0.408

# The generated TypeScript needs a @pulumi/pulumi that no longer runs on Node.js 20.
$(CURRENT)/node/bin/node:
	"$(CONDA)" create --yes --quiet --prefix "$(CURRENT)/node" --override-channels --channel conda-forge nodejs=22.22.3

sdks: $(SDKS:%=sdk/.%-made)

sdk/.nodejs-made: | $(CURRENT)/node/bin/node
sdk/.nodejs-made: export PATH := $(CURRENT)/node/bin:$(PATH)

sdk/.%-made: schema/schema.json $(CURRENT)/bin/generate-sdk
	rm -rf sdk/$*
	"$(CURRENT)/bin/generate-sdk" $* $< sdk/$*
	$(if $(filter nodejs,$*),cd sdk/nodejs && npm install --prefer-offline --no-audit --no-fund && npm run build && cp package.json bin)
	@touch $@

sdk/.java-made sdk/.dotnet-made: sdk/.%-made: schema/schema.json $(CURRENT)/bin/generate-java-dotnet
	rm -rf sdk/$*
	"$(CURRENT)/bin/generate-java-dotnet" $* $< sdk/$*
	@touch $@

$(CURRENT)/venv/.made: sdk/.python-made examples/python/requirements.txt | tools
	"$(TOOLS)/python" -m venv "$(@D)"
	cd examples/python && "$(@D)/bin/pip" install --quiet --disable-pip-version-check --requirement requirements.txt
	@touch "$@"

test-sdks: $(addprefix $(CURRENT)/bin/,pulumi pulumi-language-yaml pulumi-language-java) $(CURRENT)/dotnet/lib/dotnet/dotnet
test-sdks: cluster-tools $(BINARY) sdks $(CURRENT)/venv/.made
	$(GO_IN_TOOLS) vet ./...
	$(GO_IN_TOOLS)/java-dotnet vet ./...
	$(WITH_TOOLS) PULUMI="$(CURRENT)/bin/pulumi" DAVIT_TEST_CHARTS="$(CHARTS)" "$(TOOLS)/python" -m pytest \
		sdk-tests/sdks sdk-tests/test_pulumi_options.py --numprocesses $(WORKERS) $(TESTS)

dist:
	$(if $(BINARY),@sdk-tests/setup cross)
	PATH="$$PATH:$(CURDIR)/.tools/cross/bin" CARGO="$(CARGO)" python3 package/dist.py \
		$(if $(BINARY),--profile $(PROFILE) $(TARGETS),--binary "$(DAVIT)")

# The tests get the archive's binary. With CHARTS and VALUES, Windows and Linux must render those charts alike too.
test-dist: TARGETS = host windows-amd64
test-dist: cluster-tools dist
	@sdk-tests/setup wine
	tar -xzf "$$(ls -t dist/davit-v*-linux-$(if $(filter aarch64,$(shell uname -m)),arm64,amd64).tar.gz | head -1)" -C .tools davit
	PATH="$(TOOLS):$$PATH" DAVIT="$(CURDIR)/.tools/davit" DAVIT_TEST_DIST="$(CURDIR)/dist" CARGO="$(CARGO)" \
		DAVIT_TEST_CHARTS="$(CHARTS)" DAVIT_TEST_VALUES="$(VALUES)" \
		"$(TOOLS)/python" -m pytest sdk-tests/test_install.py sdk-tests/test_publishing.py sdk-tests/test_windows.py $(TESTS)

# The benchmarks measure a release build, unless DAVIT names a binary. One that misses its target stops no other.
BENCH := PATH="$(TOOLS):$$PATH" DAVIT="$(RELEASE_DAVIT)" PYTHONPATH=sdk-tests "$(TOOLS)/python"
CHART_FLAGS = "$(or $(CHARTS),$(error name a folder of charts: make $@ CHARTS=folder))" $(if $(VALUES),--values "$(VALUES)")

bench:
	@: $(CHART_FLAGS)
	$(MAKE) --keep-going bench-render bench-installs bench-fleet bench-scale bench-floor bench-latency bench-status \
		bench-commands

bench-build: tools
	$(if $(BINARY),$(CARGO) build --release --locked --package davit)

bench-render: bench-build
	$(BENCH) bench/compare.py $(CHART_FLAGS) --runs $(RUNS) --helm "$(TOOLS)/helm" --davit "$(RELEASE_DAVIT)"

bench-installs: bench-build
	DAVIT_TEST_NODE=sim $(BENCH) bench/installs.py $(CHART_FLAGS) --runs $(RUNS) $(if $(NAMES),--names "$(NAMES)")

bench-fleet: bench-build
	DAVIT_TEST_NODE=sim $(BENCH) bench/fleet.py --runs $(RUNS)

bench-scale: bench-build
	DAVIT_TEST_NODE=sim $(BENCH) bench/scale.py --runs $(RUNS)

bench-floor: bench-build
	DAVIT_TEST_NODE=sim $(BENCH) bench/floor.py --runs $(RUNS)

bench-status: bench-build
	DAVIT_TEST_NODE=sim $(BENCH) bench/status.py --runs $(RUNS)

bench-commands: bench-build
	DAVIT_TEST_NODE=sim $(BENCH) bench/commands.py --runs $(RUNS)

bench-latency: bench-build cluster-tools
	$(BENCH) bench/latency.py

format: tools rust-tools
	$(CARGO) fmt --all
	rustfmt --edition 2024 fuzz/fuzz_targets/*.rs
	"$(TOOLS)/ruff" format --config $(PYTHON_CONFIG) $(PYTHON_FILES)

schema:
	DAVIT_WRITE_SCHEMA=1 $(CARGO) test --package davit-schema-generator

tools:
	@sdk-tests/setup tools

cluster-tools: tools
	@$(WITH_TOOLS) sdk-tests/setup system

rust-tools:
	@sdk-tests/setup rust
