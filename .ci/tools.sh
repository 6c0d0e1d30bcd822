#!/bin/bash
# tools.sh GROUP... installs what is missing, on Debian 12 as root, for `make kernels`
# (kernels), `make lint` and the tests that would skip (check), `make dist` (dist) or the
# tests of deploy/ (deploy). What is not Debian's goes into .tools/.
set -euo pipefail
cd "$(dirname "$0")/.."

debian() {
	[[ $(dpkg-query -W -f '${db:Status-Status}\n' "$@" 2>/dev/null | grep -c '^installed') -eq $# ]] && return
	apt-get update -qq
	DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "$@"
}

conda() {
	local prefix=$PWD/.tools/$1
	shift
	[[ $(cat "$prefix/.installed" 2>/dev/null) == "$*" ]] && return
	command -v micromamba >/dev/null || { echo "micromamba is needed to install $*" >&2; exit 1; }
	rm -rf "$prefix"
	micromamba create -q -y -p "$prefix" --override-channels -c conda-forge "$@"
	echo "$*" >"$prefix/.installed"
}

for group; do
	case $group in
	kernels)
		debian g++
		conda cuda12.0 cuda-version=12.0 cuda-nvcc-tools=12.0 cuda-nvcc-impl=12.0 cuda-cudart-dev_linux-64 cuda-cccl
		conda cuda12.9 cuda-version=12.9 cuda-nvcc-tools cuda-nvdisasm cuda-cudart-dev_linux-64 cuda-crt-dev_linux-64 cuda-nvrtc-dev libcublas-dev libcusolver-dev nccl
		;;
	check)
		debian chromium shellcheck jq
		[[ -x .tools/bin/apidiff ]] || GOBIN=$PWD/.tools/bin go install golang.org/x/exp/cmd/apidiff@v0.0.0-20261121134650-e1094eeca1b5
		conda lint golangci-lint=2.12
		;;
	dist)
		debian gcc-aarch64-linux-gnu libc6-dev-arm64-cross
		conda sysroots sysroot_linux-64=2.28 sysroot_linux-aarch64=2.28
		[[ -x .tools/bin/nfpm ]] || GOBIN=$PWD/.tools/bin go install github.com/goreleaser/nfpm/v2/cmd/nfpm@v2.45.2
		;;
	deploy)
		debian slurmctld slurmd slurm-client munge iproute2 jq qemu-user rpm buildah etcd-server openssl zsh fish
		conda kubernetes kubernetes-server=1.34 kubernetes-client=1.34
		;;
	*)
		echo "usage: .ci/tools.sh [kernels] [check] [dist] [deploy]" >&2
		exit 2
		;;
	esac
done
