# shellcheck shell=bash disable=SC2034
# Where berth-builder fetches and unpacks an OCI image, which then takes the place of all this.
inputs+=("${BASH_SOURCE[0]}")
description='Used by builds that start from an OCI image'
packages=(ca-certificates skopeo umoci)

customize() { :; }
