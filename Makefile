SHELL := bash
.SHELLFLAGS := -eu -o pipefail -c
.DEFAULT_GOAL := help

BUF := go tool -modfile=tools/buf.mod buf
GOLANGCI_LINT_VERSION := 2.12.2
GOLANGCI_LINT ?= go run github.com/golangci/golangci-lint/v2/cmd/golangci-lint@v$(GOLANGCI_LINT_VERSION)
# The race detector needs a C compiler.
RACE ?= $(if $(filter 1,$(shell go env CGO_ENABLED)),-race)

.PHONY: help test test-interop test-generate generate check-generate lint bench

help: ## List the targets.
	@grep -E '^[a-z-]+:.*## ' Makefile | sed -E 's/:.*## /\t/' | expand -t 18

test: ## Run the tests. Needs only Go; set PARLEY_TEST_POSTGRES for PostgreSQL's too.
	go test $(RACE) ./...

test-interop: ## Test against the official SDKs. Needs Node 20.
	cd interop && go test ./...

generate: ## Generate all that the protos and the settings determine.
	$(BUF) generate
	go generate ./...

check-generate: generate ## Fail if generated files are out of date.
	@test -z "$$(git status --porcelain)" || { git status --short; echo "run make generate, and commit the result"; exit 1; }

lint: ## Lint the protos and the Go code.
	$(BUF) lint
	$(GOLANGCI_LINT) run ./...
	cd interop && $(GOLANGCI_LINT) run ./...

bench: ## Compare Parley with the official SDKs. ARGS=-h lists the choices.
	cd interop && go run ./bench $(ARGS)
