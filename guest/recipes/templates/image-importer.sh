# shellcheck shell=bash disable=SC2034
# The template in which berth-builder fetches and unpacks an OCI image. The image then replaces it.
inputs+=("${BASH_SOURCE[0]}")
description='Used by builds that start from an OCI image'
packages=(ca-certificates skopeo umoci)

customize() { :; }
