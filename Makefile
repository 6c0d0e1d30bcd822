VERSION ?= $(shell git describe --tags --always --dirty 2>/dev/null || echo devel)
PREFIX ?= /usr/local

# .ci/tools.sh installs these, for `make kernels`, `make check-kernels` and `make lint`.
CUDA_OLDEST ?= $(CURDIR)/.tools/cuda12.0
CUDA_NEWEST ?= $(CURDIR)/.tools/cuda12.9
GOLANGCI_LINT ?= $(firstword $(wildcard .tools/lint/bin/golangci-lint) golangci-lint)
export NVCC ?= $(CUDA_OLDEST)/bin/nvcc -I$(CUDA_OLDEST)/targets/x86_64-linux/include

# go-nvml's headers warn of their own deprecated functions.
export CGO_CFLAGS ?= -O2 -g -Wno-deprecated-declarations

.PHONY: build demo test test-race test-nodes test-released fuzz lint kernels check-kernels bench defects install clean

build:
	go build -ldflags '-X main.version=$(VERSION)' -o bin/gpush ./cmd/gpush

demo: build
	@echo 'A one-minute burn-in of a simulated node with four H100s, played in a few seconds.'
	bin/gpush --sim=h100x4 scripts/burnin.star duration=1m
	@echo; echo 'Next, give it a bad GPU:  bin/gpush --sim --fault sm-wrong:gpu=3 burnin'
	@echo 'Or explore at the prompt: bin/gpush --sim'

# Tests that use a GPU need it to themselves, so on a machine with one the packages take turns.
TURNS = $(if $(wildcard /dev/nvidiactl),-p 1)

test:
	go test $(TURNS) -timeout 30m ./...

test-race:
	go test $(TURNS) -race -short -timeout 30m ./...

# The property test at length: random nodes with random faults.
NODES ?= 1000
test-nodes:
	go test ./internal/run -run 'TestRandomNodes|TestRandomLinkFaults' -timeout 2h -rapid.checks $(NODES) -v

# The released Go names, recipes and reports, against this tree.
test-released:
	.ci/released.sh

FUZZTIME ?= 10s
fuzz:
	grep -r --include='*_test.go' --exclude-dir=.tools -o '^func Fuzz\w*' . | while IFS=': ' read -r file _ name; do \
		go test "$$(dirname "$$file")" -run '^$$' -fuzz "^$$name$$" -fuzztime $(FUZZTIME) || exit; done

lint: build
	go vet ./...
	$(GOLANGCI_LINT) run ./...
	bin/gpush lint scripts bench examples
	shellcheck -x .ci/run .ci/*.sh bench/*.sh cudart/kernels/*.sh deploy/*/*.sh deploy/slurm/*

kernels:
	cudart/kernels/build.sh cudart/kernels/ptx

check-kernels:
	PTXAS=$(CUDA_NEWEST)/bin/ptxas cudart/kernels/check.sh

bench: build
	go build -o bin/ranks ./bench/ranks
	bench/run.sh bin/gpush bin/ranks
	go test ./builtins -run '^$$' -bench Launch
	go test ./bench/ranks -run '^$$' -bench Top -benchtime 1x

# Plants defects in the kernels on a real GPU, and scores what gpush catches. bin/defects.log has a line for each.
defects:
	go build -o bin/defects ./bench/defects
	bin/defects -log bin/defects.log $(DEFECTS)

install: build
	deploy/package/install.sh bin/gpush '$(DESTDIR)$(PREFIX)'

clean:
	rm -rf bin dist

include deploy/deploy.mk
