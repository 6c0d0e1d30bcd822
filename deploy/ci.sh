#!/bin/bash
# Builds the packages and tests them, the Slurm files and the Kubernetes files, on Debian 12 as root.
set -euo pipefail
cd "$(dirname "$0")/.."
.ci/tools.sh dist test
make lint-deploy test-dist test-slurm test-kubernetes
