#!/bin/sh
# Needs gpush on the PATH, and no GPU or driver.
set -eu
cd "$(dirname "$0")"
gpush lint .
gpush test
