#!/bin/bash
# tools.sh GROUP... installs what is missing for `make dist` (dist) or for the tests of
# deploy/ (test), on Debian 12 as root. What is not Debian's goes into .tools/.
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

for group in "${@:-dist}"; do
	case $group in
	dist)
		debian gcc-aarch64-linux-gnu libc6-dev-arm64-cross
		conda sysroots sysroot_linux-64=2.28 sysroot_linux-aarch64=2.28
		[[ -x .tools/bin/nfpm ]] || GOBIN=$PWD/.tools/bin go install github.com/goreleaser/nfpm/v2/cmd/nfpm@v2.45.2
		;;
	test)
		debian slurmctld slurmd slurm-client munge iproute2 jq qemu-user rpm buildah etcd-server openssl shellcheck zsh fish
		conda kubernetes kubernetes-server=1.34 kubernetes-client=1.34
		;;
	*)
		echo "usage: deploy/tools.sh [dist] [test]" >&2
		exit 2
		;;
	esac
done
